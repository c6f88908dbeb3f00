//! The steps that commands take for what a table remembers of its keys.

use std::time::SystemTime;

use keepone_base::Result;
use keepone_commit::{Access, ReadSet, Transaction};
use serde_json::json;
use tracing::info;

use super::retry;
use crate::exec::LoadedBatch;
use crate::pipeline::plan::PlannedMerge;
use crate::pipeline::resolve::Memory;
use crate::pipeline::stopwatch::Stopwatch;
use crate::remembered::Manifest;
use crate::table::Table;

/// Gives the plan the outline of its loaded batch, if it needs one.
pub fn outline(plan: &PlannedMerge, batch: &dyn LoadedBatch) -> Result<()> {
    let work = plan.work();
    // Even without an outline, so that facts of another rule are refused before the scan.
    let memory = Memory::open(work)?;
    if !work.plan.needs_outline() {
        return Ok(());
    }
    let mut watch = Stopwatch::start();
    let mut outline = batch.outline(work)?;
    if let Some(memory) = memory {
        memory.complete(&mut outline)?;
    }
    let key_changes = outline.key_changes.len();
    info!(key_changes, sought = outline.sought.len(), time = ?watch.lap(), "outline");
    plan.set_outline(outline);
    Ok(())
}

/// Commits the table's facts without those that have expired. False if none has.
pub fn drop_expired(table: &Table) -> Result<bool> {
    retry::on_existing(table, Access::Write, |_, _, (_, session)| {
        let Some(manifest) = Manifest::of(&session)? else {
            return Ok(false);
        };
        let Some(update) = manifest.without_expired(&session, SystemTime::now())? else {
            return Ok(false);
        };
        let mut transaction = Transaction {
            operation: "vacuum".to_owned(),
            summary: json!({}),
            ..Transaction::default()
        };
        update.add_to(&mut transaction);
        session.commit_within(transaction, ReadSet::WholeTable)?;
        Ok(true)
    })
}
