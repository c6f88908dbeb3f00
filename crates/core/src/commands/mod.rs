//! The commands. Each is a short page that takes the steps of `pipeline` in order, once, whichever
//! executor runs them.

mod check;
mod compact;
mod dedupe;
mod delete;
mod describe;
mod index;
mod ingest;
mod log;
mod merge;
mod set;
mod sql;

mod rejecting;
mod remembering;
mod replan;
mod retry;
mod steps;
