//! The steps that commands are made of. ARCHITECTURE.md walks through them.
//!
//! A step does not know whether it runs alone or as one of many tasks. Each module imports only from
//! those that are declared after it.

pub mod commit;

pub mod outcome;

pub mod provenance;

pub mod write;

pub mod resolve;

pub mod load;

pub mod index;

pub mod scan;

pub mod digests;

pub mod plan;

pub mod outline;

pub mod details;

pub mod candidates;

pub mod column_set;

pub mod keys;

pub mod stopwatch;
