//! Where engines look for the bucket in a file's name.

use keepone_options::Bucketing;

use crate::folders::names::is_number;

/// The bucket that the engines of this bucketing take a file for. `None` if the name gives none.
pub fn bucket_in(bucketing: Bucketing, name: &str) -> Option<u32> {
    let digits = match bucketing {
        Bucketing::Spark => of_spark(name),
        _ => of_presto(name).or(of_hive(name)),
    };
    digits?.parse().ok()
}

/// A name that those engines take for a file of this bucket.
pub fn name_of(bucketing: Bucketing, bucket: u32, extension: &str) -> String {
    match bucketing {
        Bucketing::Spark if extension.starts_with(".c0") => {
            format!("part-00000_{bucket:05}{extension}")
        }
        Bucketing::Spark => format!("part-00000_{bucket:05}.c000{extension}"),
        _ => format!("{bucket:06}_0{extension}"),
    }
}

/// The last number that stands between an underscore and a dot or the end, as in `part-0_00003.c000`.
fn of_spark(name: &str) -> Option<&str> {
    let after_underscores = name.rmatch_indices('_').map(|(at, _)| &name[at + 1..]);
    after_underscores
        .filter_map(|rest| rest.split('.').next())
        .find(|digits| is_number(digits))
}

/// The first of two numbers at the start, as in `000003_0_copy_1`. Trino reads it too.
fn of_hive(name: &str) -> Option<&str> {
    let (bucket, rest) = name.split_once('_')?;
    let has_attempt = rest.starts_with(|character: char| character.is_ascii_digit());
    (is_number(bucket) && has_attempt).then_some(bucket)
}

/// `<query id>_bucket-00003`, as Athena and older releases of Presto name them.
fn of_presto(name: &str) -> Option<&str> {
    let (_, rest) = name.split_once("_bucket-")?;
    rest.split(['-', '_', '.']).next()
}
