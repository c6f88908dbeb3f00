//! The real binary on the real disk: what it prints, how it exits, and what it refuses.

mod batches;
mod buckets;
mod changing_columns;
mod deleting;
mod feed_files;
mod help;
mod landing_folders;
mod late_batches;
mod manual;
mod output;
mod python_keywords;
mod refusals;
mod rejects;
mod releases;
mod reports;
mod settings;
mod shell;
mod snapshots;
mod tables;
mod versions;
mod windows;
mod winners;
