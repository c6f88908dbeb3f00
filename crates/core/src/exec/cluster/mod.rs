//! The steps as tasks, for a cluster to run. Not a stable interface: it serves `keepone.spark`.
//!
//! The [`Driver`] is the executor. It describes each [`Job`] as a row of stages. The [`Cluster`] runs
//! a [`Task`] for each place in each stage, and shuffles their messages from one stage to the next.
//! A message holds what would wait in a buffer on one machine.
//!
//! Every attempt of a task sends the same rows to the same tasks, since all read files that do not
//! change, and what it stages is named in a single message. So attempts may be repeated and mixed.

mod driver;
mod task;

mod frame;
mod job_spec;
mod task_result;

mod job;
mod message;
mod partitioner;
mod rejects;

pub use driver::Driver;
pub use frame::{Frame, write_frame};
pub use job::{Cluster, Host, Job};
pub use task::Task;
