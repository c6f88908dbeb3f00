//! What a command asks of an executor.

use keepone_base::Result;
use keepone_table::FileId;

use crate::pipeline::index::IndexProbe;
use crate::pipeline::load::BatchSize;
use crate::pipeline::outcome::Outcome;
use crate::pipeline::outline::Outline;
use crate::pipeline::plan::{Footers, PlannedMerge, Work};
use crate::pipeline::scan::ScanTargets;

/// Runs the steps whose cost grows with the number of rows or files. It commits nothing.
pub trait Executor: Sync {
    /// Whether loading may write into the table's state, so that even a dry run must open it to write.
    fn stages_batch(&self) -> bool {
        false
    }

    /// Reads the batch far enough to number the partitions that it reaches, and gives `probe` its keys.
    fn load<'a>(
        &'a self,
        merge: &'a PlannedMerge,
        probe: Option<&IndexProbe>,
    ) -> Result<Box<dyn LoadedBatch + 'a>>;

    /// Reads the footers of some listed files, which ascend.
    fn read_footers(&self, work: Work, files: &[FileId]) -> Result<Footers>;

    /// Carries out a plan that has no batch, on all listed files: scans, resolves and writes.
    fn run(&self, work: Work, footers: &Footers) -> Result<Outcome>;
}

/// A batch that an executor has loaded.
pub trait LoadedBatch {
    fn size(&self) -> BatchSize;

    /// For a plan that needs one.
    fn outline(&self, work: Work) -> Result<Outline>;

    /// Merges it into the listed files: scans `targets`, resolves and writes.
    fn merge(
        self: Box<Self>,
        work: Work,
        targets: &ScanTargets,
        footers: &Footers,
    ) -> Result<Outcome>;
}
