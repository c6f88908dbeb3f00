//! Kerberos, through the system's GSSAPI library.
//!
//! The library is loaded at its first use, so keepone builds and runs where it is not installed.
//!
//! Internal to keepone. Programs use `keepone-core`.

#[allow(unsafe_code)]
mod gssapi;
mod identity;

pub use gssapi::{Context, Step};
pub use identity::Identity;
