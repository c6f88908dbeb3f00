use keepone_core::{Commit, RecoverReport, UndoReport, VacuumReport};

use super::words::{count, dry_run_note, number, setting, size, table};

/// The summary names this many files of a batch.
const FILES_SHOWN: usize = 3;

pub fn history(commits: &[Commit]) -> String {
    if commits.is_empty() {
        return "keepone has made no commit to this table.".to_owned();
    }
    let row = |commit: &Commit| {
        let who = [&commit.user, &commit.host].into_iter().flatten();
        [
            commit.commit.to_string(),
            commit.time.clone(),
            who.cloned().collect::<Vec<_>>().join("@"),
            commit.operation.clone(),
            format!("+{} -{}", commit.files_added, commit.files_removed),
            if commit.undoable { "yes" } else { "" }.to_owned(),
            details(commit),
        ]
    };
    table(
        [
            "commit", "time", "by", "command", "files", "undoable", "details",
        ],
        &[0],
        commits.iter().map(row),
    )
}

/// A line each for a commit's counts, its rule and the files of its batch.
fn details(commit: &Commit) -> String {
    let counts = commit.counts.iter().filter(|(_, value)| **value > 0);
    let counts: Vec<String> = counts
        .map(|(name, value)| format!("{} {}", name.replace('_', " "), number(*value)))
        .collect();
    let rule = commit.rule.iter();
    let rule: Vec<String> = rule
        .map(|(name, value)| format!("{} {}", name.replace('_', "-"), setting(value)))
        .collect();
    let mut lines = vec![counts.join(", "), rule.join(", ")];
    lines.extend(commit.batch_files.iter().take(FILES_SHOWN).cloned());
    if commit.batch_files.len() > FILES_SHOWN {
        lines.push("and more files; --json lists them".to_owned());
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

pub fn undo(report: &UndoReport) -> String {
    format!(
        "Took back commit {}: {} restored, {} removed.{}\n{}",
        report.undone,
        count(report.files_added, "file"),
        number(report.files_removed),
        if report.table_emptied {
            " It had created the table, which now has no file for readers to open."
        } else {
            ""
        },
        report
            .commit
            .map_or(dry_run_note(report.dry_run).to_owned(), |commit| format!(
                "Commit {commit}."
            ))
    )
}

pub fn vacuum(report: &VacuumReport) -> String {
    format!(
        "Deleted {}, {}.\n{}",
        count(report.files_deleted, "retired file"),
        size(report.bytes_freed),
        dry_run_note(report.dry_run)
    )
}

pub fn recover(report: &RecoverReport) -> String {
    match report.commit {
        Some(commit) if report.snapshots_updated => {
            format!("Finished commit {commit}, and brought the snapshots up to date.")
        }
        None if report.snapshots_updated && report.dry_run => {
            format!("The snapshots are out of date.\n{}", dry_run_note(true))
        }
        None if report.snapshots_updated => "Brought the snapshots up to date.".to_owned(),
        Some(commit) => format!("Finished commit {commit}."),
        None if report.interrupted => {
            format!("A commit is unfinished.\n{}", dry_run_note(report.dry_run))
        }
        None => "Nothing to recover.".to_owned(),
    }
}
