//! The steps in this process, on its threads. The batch is read once, and nothing is serialised.

use keepone_base::Result;
use keepone_table::FileId;
use tracing::info;

use super::executor::{Executor, LoadedBatch};
use super::winner_mover::WinnerMover;
use crate::pipeline::candidates::Candidates;
use crate::pipeline::index::IndexProbe;
use crate::pipeline::load::{BatchSize, Loaded, load};
use crate::pipeline::outcome::{Counts, Outcome};
use crate::pipeline::outline::Outline;
use crate::pipeline::plan::{BatchMapping, Footers, Operation, PlannedMerge, Work};
use crate::pipeline::resolve::{Memory, Resolver, RowActions, examine_copies};
use crate::pipeline::scan::{DuplicateScan, RowDrops, RowFilter, ScanTargets, ScanTotals, Scanner};
use crate::pipeline::stopwatch::Stopwatch;
use crate::pipeline::write::{Changes, PartitionEnd, compact, write_files};

pub struct Local;

impl Executor for Local {
    fn load<'a>(
        &'a self,
        merge: &'a PlannedMerge,
        probe: Option<&IndexProbe>,
    ) -> Result<Box<dyn LoadedBatch + 'a>> {
        Ok(Box::new(LocalBatch {
            mapping: &merge.mapping,
            loaded: load(merge.work(), &merge.mapping, &merge.request.rejects, probe)?,
        }))
    }

    fn read_footers(&self, work: Work, files: &[FileId]) -> Result<Footers> {
        Footers::read(work.stored, files)
    }

    fn run(&self, work: Work, _: &Footers) -> Result<Outcome> {
        match work.plan.operation {
            Operation::Delete(_) => delete_matching(work),
            Operation::Compact | Operation::Align => Ok(Outcome {
                changes: compact(work)?,
                ..Outcome::default()
            }),
            _ => remove_duplicates(work),
        }
    }
}

struct LocalBatch<'a> {
    mapping: &'a BatchMapping,
    loaded: Loaded<'a>,
}

impl LoadedBatch for LocalBatch<'_> {
    fn size(&self) -> BatchSize {
        self.loaded.size
    }

    fn outline(&self, work: Work) -> Result<Outline> {
        Outline::of(&self.loaded.candidates, &work.key.order)
    }

    fn merge(self: Box<Self>, work: Work, targets: &ScanTargets, _: &Footers) -> Result<Outcome> {
        let Loaded {
            chunks,
            candidates,
            keys,
            ..
        } = self.loaded;
        let actions = RowActions::new(work.stored.runtime());

        let scanned = scan(work, &candidates, &actions, |scanner| {
            if work.plan.dedupes_stored_rows() {
                DuplicateScan::new(scanner)?.run(&targets.files, Some(&keys.filter))
            } else {
                scanner.find_matches(targets, &keys)
            }
        })?;
        drop(keys);

        let mut resolver = Resolver::new(work);
        resolver.mapping = Some(self.mapping);
        let counts = resolve(work, &resolver, candidates, &actions, scanned)?;

        let changes = Changes::new(work, actions.drops);
        let mut outcome = write(work, &targets.files, &changes, counts, || {
            let given = self.mapping.given();
            let parts = changes.route_batch(work.stored, &actions.routes, chunks, &given)?;
            Changes::route_lent(work.stored, &actions.lent, &given, &parts)?;
            changes.assemble(work, &actions.recipes, parts)
        })?;
        if let Some(memory) = Memory::open(work)? {
            outcome.remembered = Some(memory.update(actions.facts)?);
        }
        Ok(outcome)
    }
}

/// Lets stored rows compete with each other. A check ends with no action, and so writes nothing.
fn remove_duplicates(work: Work) -> Result<Outcome> {
    let runtime = work.stored.runtime();
    let candidates = Candidates::new(runtime);
    let actions = RowActions::new(runtime);

    let scanned = scan(work, &candidates, &actions, |scanner| {
        DuplicateScan::new(scanner)?.run(&work.stored.listing.ids(), None)
    })?;

    let mover = WinnerMover::new(work.stored);
    let moves_winner = |winner: &_, loser: &_| mover.moves(winner, loser);
    let file_sizes = work.stored.listing.file_sizes();
    let mut resolver = Resolver::new(work);
    resolver.moves_winner = &moves_winner;
    resolver.file_sizes = &file_sizes;
    let counts = resolve(work, &resolver, candidates, &actions, scanned)?;

    let changes = Changes::new(work, actions.drops);
    write(work, &[], &changes, counts, || {
        changes.route_stored(work.stored, &actions.routes)
    })
}

/// No rows compete in a delete, so it has nothing to resolve.
fn delete_matching(work: Work) -> Result<Outcome> {
    let mut watch = Stopwatch::start();
    let drops = RowDrops::new(work.stored.runtime());
    let counts = Counts {
        scanned: RowFilter::drop_matching(work, &drops)?,
        ..Counts::default()
    };
    info!(rows = counts.scanned.filtered, time = ?watch.lap(), "scan");
    write(work, &[], &Changes::new(work, drops), counts, || Ok(()))
}

fn scan(
    work: Work,
    candidates: &Candidates,
    actions: &RowActions,
    find_candidates: impl FnOnce(Scanner) -> Result<ScanTotals>,
) -> Result<ScanTotals> {
    let mut watch = Stopwatch::start();
    let scanned = find_candidates(Scanner {
        work,
        candidates,
        drops: &actions.drops,
    })?;
    info!(keys = scanned.all_rows(), files = scanned.rows.len(), time = ?watch.lap(), "scan");
    Ok(scanned)
}

fn resolve(
    work: Work,
    resolver: &Resolver,
    candidates: Candidates,
    actions: &RowActions,
    scanned: ScanTotals,
) -> Result<Counts> {
    let mut watch = Stopwatch::start();
    let linked = Candidates::new(work.stored.runtime());
    let mut resolved = resolver.resolve(candidates, actions, &linked)?;
    resolved.add(resolver.resolve_linked(linked, actions)?);
    let mut counts = Counts {
        scanned,
        resolved,
        ..Counts::default()
    };
    if let Some(digests) = examine_copies(work, &actions.copies)? {
        counts.likeness = digests.likeness()?;
    }
    info!(fates = ?counts.resolved.fates, time = ?watch.lap(), "resolve");
    Ok(counts)
}

/// `route` sends the winners' values into `changes`. `scanned` is as in [`write_files`].
fn write(
    work: Work,
    scanned: &[FileId],
    changes: &Changes,
    mut counts: Counts,
    route: impl FnOnce() -> Result<()>,
) -> Result<Outcome> {
    let mut watch = Stopwatch::start();
    route()?;
    let written = write_files(work, scanned, changes, |partition, files| {
        PartitionEnd::find(work.stored, partition, files)
    })?;
    counts.equal_rows = changes.equal_rows();
    info!(files = written.len(), equal_rows = counts.equal_rows, time = ?watch.lap(), "write");
    Ok(Outcome {
        changes: written,
        counts,
        remembered: None,
    })
}
