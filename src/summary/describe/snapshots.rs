//! What snapshots cost, and how each engine reads them.

use std::collections::BTreeMap;
use std::time::Duration;

use keepone_core::SnapshotCost;

use crate::summary::words::size;

/// `places` has each format's location, by its name.
pub fn snapshots(places: &BTreeMap<String, String>, cost: &SnapshotCost) -> String {
    let mut parts = vec![what_they_cost(cost)];
    if let Some(folder) = places.get("delta") {
        parts.push(delta(folder));
    }
    if let Some(metadata) = places.get("iceberg") {
        parts.push(iceberg(metadata));
    }
    parts.join("\n\n")
}

fn what_they_cost(cost: &SnapshotCost) -> String {
    let retention = humantime::format_duration(Duration::from_secs(cost.retained_seconds));
    let files = if cost.copies {
        format!(
            "Snapshots hold a second copy of the table, {}. Each commit copies its new files, and \
             no longer its old ones.",
            size(cost.copied_bytes)
        )
    } else {
        "Snapshots hold hard links to the table's files, which take no room.".to_owned()
    };
    format!(
        "{files}\nEach stays readable for {retention} after the next one, and so keeps replaced \
         files for that long."
    )
}

fn delta(folder: &str) -> String {
    let path = python_text(folder);
    let readers = [
        (
            "DuckDB",
            format!("SELECT * FROM delta_scan({})", sql_text(folder)),
        ),
        ("Polars", format!("pl.scan_delta({path})")),
        ("deltalake", format!("DeltaTable({path})")),
        (
            "Spark",
            format!("spark.read.format(\"delta\").load({path})"),
        ),
    ];
    with_readers("As a Delta table:", &readers)
}

fn iceberg(metadata: &str) -> String {
    // The table's folder leads to its newest metadata file, through the version hint.
    let (folder, _) = metadata.rsplit_once("/metadata/").unwrap_or((metadata, ""));
    let path = python_text(folder);
    let table = format!("StaticTable.from_metadata({path})");
    let readers = [
        (
            "DuckDB",
            format!("SELECT * FROM iceberg_scan({})", sql_text(folder)),
        ),
        ("Polars", format!("pl.scan_iceberg({table})")),
        ("pyiceberg", table),
        (
            "Spark",
            format!("spark.read.format(\"iceberg\").load({path})"),
        ),
    ];
    with_readers("As an Iceberg table:", &readers)
}

fn with_readers(heading: &str, readers: &[(&str, String)]) -> String {
    let mut text = heading.to_owned();
    for (engine, call) in readers {
        text += &format!("\n  {engine:<10} {call}");
    }
    text
}

/// Python reads JSON's strings as its own.
fn python_text(text: &str) -> String {
    serde_json::json!(text).to_string()
}

fn sql_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
