//! A landing folder: which of its files are new to a table, and the record of those that it has taken.

mod folder;
mod intake;
mod taken;

pub use folder::LandingFolder;
pub use intake::{Intake, LandedFile, Options, Receipt};
