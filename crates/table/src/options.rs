use std::time::Duration;

use keepone_options::{Bucketing, FolderStyle, RowLimit, TableFormat};
use serde::{Deserialize, Serialize};

/// What the caller says about a table. `keepone_core::Table` declares and explains each of these.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TableOptions {
    pub location: String,
    pub state: Option<String>,
    pub partitions: Option<String>,
    pub partition_by: Option<String>,
    pub folders: Option<FolderStyle>,
    pub format: Option<TableFormat>,
    pub schema: Option<String>,
    pub delimiter: Option<u8>,
    pub collection_delimiter: Option<u8>,
    pub map_key_delimiter: Option<u8>,
    pub escape: Option<u8>,
    pub null_marker: Option<String>,
    pub header_lines: Option<u32>,
    pub target_file_size: Option<u64>,
    pub time_zone: Option<String>,
    pub bucket_by: Vec<String>,
    pub buckets: Option<u32>,
    pub bucketing: Option<Bucketing>,
    pub sorted_by: Vec<String>,
    pub retain: Option<u32>,
    pub retain_for: Option<Duration>,
    pub max_removed: Option<RowLimit>,
    pub align: bool,
    pub wait: Option<Duration>,
    pub skip_catalog: bool,
    pub dry_run: bool,
    /// The options replace the remembered description, as under `set`. Otherwise they must agree with it.
    pub may_redescribe: bool,
}
