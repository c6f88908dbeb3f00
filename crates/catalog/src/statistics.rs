//! Statistics that a commit makes wrong. Hive answers `count(*)` from those marked accurate.

use crate::objects::Definition;

const OF_HIVE: [&str; 6] = [
    "COLUMN_STATS_ACCURATE",
    "numRows",
    "rawDataSize",
    "numFiles",
    "numFilesErasureCoded",
    "totalSize",
];
/// What Glue's crawlers count. Athena and Redshift plan queries by them.
const OF_CRAWLERS: [&str; 4] = ["averageRecordSize", "objectCount", "recordCount", "sizeKey"];
const OF_SPARK: &str = "spark.sql.statistics.";
pub const LAST_CHANGE: &str = "transient_lastDdlTime";

pub fn is_statistic(parameter: &str) -> bool {
    OF_HIVE.contains(&parameter)
        || OF_CRAWLERS.contains(&parameter)
        || parameter.starts_with(OF_SPARK)
}

pub fn has_any(definition: &Definition) -> bool {
    definition.parameters.keys().any(|name| is_statistic(name))
}

/// Once it is altered so, a metastore counts files and bytes afresh and stamps the time.
pub fn clear(definition: &mut Definition) {
    let parameters = &mut definition.parameters;
    parameters.retain(|name, _| !is_statistic(name) && name != LAST_CHANGE);
}
