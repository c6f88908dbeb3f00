//! A client for the Thrift interface of the Hive Metastore, from 2.3 to 4.
//!
//! A table or a partition is kept as the server sent it, so altering one keeps the fields that this
//! crate has never heard of.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod address;
mod client;
mod connection;
mod failover;
mod objects;
mod record;
mod sasl;
mod settings;
mod site;
mod tls;

pub use address::Address;
pub use client::Client;
pub use objects::{Column, Definition, Parameters, Partition, Table};
