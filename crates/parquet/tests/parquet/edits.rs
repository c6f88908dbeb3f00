use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::{cast, interleave};
use arrow::datatypes::{DataType, Decimal128Type};
use bytes::Bytes;
use fastrand::Rng;
use keepone_format::Edits;
use keepone_parquet::Parquet;
use parquet::arrow::arrow_reader::RowSelection;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::WriterVersion;

use crate::support::*;
use crate::{random, truth};

fn random_edits(rng: &mut Rng, old: &RecordBatch) -> Edits {
    let len = old.num_rows() as u32;
    let replaced = random::some_rows(rng, len);
    let dropped: Vec<u32> = random::some_rows(rng, len)
        .into_iter()
        .filter(|row| *row > 0 && !replaced.contains(row))
        .collect();
    let sources = [
        Some(random::rows(rng, old.schema_ref(), replaced.len())),
        Some(pick(old, replaced.iter().map(|_| rng.u32(0..len)))),
        Some(pick(old, replaced.clone())),
        None,
    ];
    let values: Vec<_> = (0..old.num_columns())
        .map(|column| Some(rng.choice(&sources)?.as_ref()?.column(column).clone()))
        .collect();
    Edits {
        dropped,
        replaced,
        values,
    }
}

/// The rows that the edits leave.
fn edited(old: &RecordBatch, edits: &Edits) -> RecordBatch {
    let column = |(old, new): (&ArrayRef, &Option<ArrayRef>)| {
        let source = |row| {
            let replacement = edits.replaced.binary_search(&row).ok();
            replacement
                .filter(|_| new.is_some())
                .map_or((0, row as usize), |at| (1, at))
        };
        let sources: Vec<_> = (0..old.len() as u32)
            .filter(|row| edits.dropped.binary_search(row).is_err())
            .map(source)
            .collect();
        interleave(&[old, new.as_ref().unwrap_or(old)], &sources).unwrap()
    };
    let columns = old.columns().iter().zip(&edits.values).map(column);
    RecordBatch::try_new(old.schema(), columns.collect()).unwrap()
}

fn assert_holds(file: &Bytes, expected: &RecordBatch) {
    assert_eq!(foreign_rows(file).columns(), expected.columns());
    assert_eq!(rows(file).columns(), expected.columns());
    truth::check(file);
    let tail = expected.num_rows() * 2 / 3..expected.num_rows();
    let selection = RowSelection::from_consecutive_ranges([tail.clone()].into_iter(), tail.end);
    let skipped = drain(foreign_reader(file).with_row_selection(selection));
    assert_eq!(
        skipped.columns(),
        expected.slice(tail.start, tail.len()).columns()
    );
}

/// Each leaf's codec, and whether it has statistics, the two indexes and a Bloom filter.
fn features(file: &Bytes) -> Vec<(Compression, [bool; 4])> {
    let metadata = metadata(file);
    let features = metadata.row_group(0).columns().iter().map(|chunk| {
        let [offsets, bounds] =
            [chunk.offset_index_offset(), chunk.column_index_offset()].map(|at| at.is_some());
        let filter = chunk.bloom_filter_offset().is_some()
            && chunk.column_type() != parquet::basic::Type::BOOLEAN;
        (
            chunk.compression(),
            [chunk.statistics().is_some(), offsets, bounds, filter],
        )
    });
    features.collect()
}

#[test]
fn patching_encoding_and_folding_all_give_the_edited_rows_and_true_metadata() {
    for seed in 0..80 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let (schema, len) = (random::schema(rng), rng.usize(1..300));
        let mut held = random::rows(rng, &schema, len);
        let mut file = foreign(&held, random::style(rng, &schema));
        for _ in 0..2 {
            let edits = random_edits(rng, &held);
            let expected = edited(&held, &edits);
            let opened = open(&file);
            let folded = try_write(&*opened.layout().unwrap(), |writer| {
                writer.fold(&*opened.block(0)?, &edits)
            });
            let outputs = [
                folded.unwrap(),
                try_copy(Parquet::general_only(), &file, &edits).unwrap(),
                copy(&file, &edits),
            ];
            for output in &outputs {
                assert_holds(output, &expected);
                for ((codec, has), (old_codec, had)) in
                    features(output).into_iter().zip(features(&file))
                {
                    assert!(
                        codec == old_codec && has.iter().zip(had).all(|(&has, had)| has || !had),
                        "{has:?} {had:?}"
                    );
                }
                assert_eq!(
                    open(output).layout().unwrap().signature(),
                    opened.layout().unwrap().signature()
                );
            }
            (file, held) = (outputs[2].clone(), expected);
        }
    }
}

fn orders(len: i64) -> RecordBatch {
    table([
        ("id", Arc::new(Int64Array::from_iter_values(0..len))),
        (
            "note",
            Arc::new(StringArray::from_iter_values(
                (0..len).map(|id| format!("secret {id:05} of {}", id * 7919 % 1000)),
            )),
        ),
    ])
}

fn order(id: i64, note: &str) -> RecordBatch {
    table([
        ("id", Arc::new(Int64Array::from(vec![id]))),
        ("note", Arc::new(StringArray::from(vec![note]))),
    ])
}

#[test]
fn unchanged_chunks_and_pages_keep_their_bytes() {
    let style = properties()
        .set_dictionary_enabled(false)
        .set_compression(Compression::SNAPPY)
        .set_write_batch_size(100);
    let file = foreign(
        &orders(1000),
        style
            .set_data_page_row_count_limit(100)
            .set_write_page_header_statistics(true),
    );
    let (edited, metadata) = (
        copy(&file, &replacing(&[450], &order(450, "new"))),
        metadata(&file),
    );
    let survives = |leaf: usize| -> Vec<bool> {
        let pages = metadata.offset_index().unwrap()[0][leaf]
            .page_locations()
            .iter();
        pages
            .map(|page| {
                contains(
                    &edited,
                    &file[page.offset as usize..][..page.compressed_page_size as usize],
                )
            })
            .collect()
    };
    assert_eq!(survives(0), [true; 10]);
    assert_eq!(
        survives(1),
        (0..10).map(|page| page != 4).collect::<Vec<_>>()
    );
}

#[test]
fn a_removed_value_is_nowhere_in_the_file() {
    for dictionary in [true, false] {
        let style = properties()
            .set_dictionary_enabled(dictionary)
            .set_write_batch_size(50)
            .set_data_page_row_count_limit(50);
        let file = foreign(&orders(200), style);
        let edited = copy(
            &file,
            &Edits {
                dropped: vec![0, 70],
                ..replacing(&[199], &order(199, "secret 00100"))
            },
        );
        for gone in ["secret 00000", "secret 00070", "secret 00199"] {
            assert!(
                contains(&file, gone.as_bytes()) && !contains(&edited, gone.as_bytes()),
                "{gone}"
            );
        }
    }
}

#[test]
fn a_sort_order_is_claimed_only_as_far_as_it_still_holds() {
    let by = |column_idx| SortingColumn {
        column_idx,
        descending: false,
        nulls_first: true,
    };
    let file = foreign(
        &orders(10),
        properties().set_sorting_columns(Some(vec![by(0), by(1)])),
    );
    let sorted_by = |edits| {
        metadata(&copy(&file, &edits))
            .row_group(0)
            .sorting_columns()
            .map_or(0, Vec::len)
    };
    assert_eq!(sorted_by(dropping(&[3])), 2);
    assert_eq!(sorted_by(replacing(&[3], &order(3, "a"))), 1);
    assert_eq!(sorted_by(replacing(&[3], &order(99, "a"))), 0);
}

#[test]
fn a_new_nan_takes_the_bounds_away_and_a_zero_bound_covers_both_zeros() {
    let floats = |values: &[f64]| table([("x", Arc::new(Float64Array::from(values.to_vec())))]);
    let file = foreign(&floats(&[1.0, 2.0]), properties());
    for format in [Parquet::default(), Parquet::general_only()] {
        let min_after = |value| {
            let metadata =
                metadata(&try_copy(format, &file, &replacing(&[0], &floats(&[value]))).unwrap());
            let chunk = metadata.row_group(0).column(0);
            (
                chunk
                    .statistics()
                    .unwrap()
                    .min_bytes_opt()
                    .map(<[u8]>::to_vec),
                chunk.column_index_offset().is_some(),
            )
        };
        assert_eq!(min_after(f64::NAN), (None, false));
        assert_eq!(min_after(-f64::NAN), (None, false));
        assert_eq!(
            min_after(0.0),
            (Some((-0.0f64).to_le_bytes().to_vec()), true)
        );
        assert_eq!(
            min_after(f64::NEG_INFINITY),
            (Some(f64::NEG_INFINITY.to_le_bytes().to_vec()), true)
        );
    }
}

#[test]
fn repeated_patches_stay_about_as_small_as_encoding_afresh() {
    let (rng, source) = (&mut Rng::with_seed(1), orders(20_000));
    let mut file = foreign(
        &source.slice(0, 2000),
        properties().set_compression(Compression::SNAPPY),
    );
    for _ in 0..10 {
        let replaced: Vec<u32> = (0..2000).filter(|_| rng.u32(0..10) == 0).collect();
        file = copy(
            &file,
            &replacing(
                &replaced,
                &pick(&source, replaced.iter().map(|_| rng.u32(0..20_000))),
            ),
        );
    }
    let afresh = foreign(
        &rows(&file),
        properties().set_compression(Compression::SNAPPY),
    );
    assert!(
        file.len() * 10 < afresh.len() * 11,
        "{} against {}",
        file.len(),
        afresh.len()
    );
}

/// Its pages are long enough for each quicker way to compress them, which depends on how many rows change.
#[test]
fn long_snappy_pages_stay_exact_and_small_through_few_edits_and_many() {
    let rng = &mut Rng::with_seed(1);
    let sales = |rng: &mut Rng, len: usize| {
        let mut numbers = |range: Range<i64>| -> Int64Array {
            let number = |_| (rng.u32(..50) > 0).then(|| rng.i64(range.clone()));
            (0..len).map(number).collect()
        };
        let prices = numbers(-1000..10_000_000).unary::<_, Decimal128Type>(i128::from);
        table([
            ("customer", Arc::new(numbers(0..2_000_000))),
            (
                "price",
                Arc::new(prices.with_precision_and_scale(15, 2).unwrap()),
            ),
            ("note", cast(&numbers(0..1 << 40), &DataType::Utf8).unwrap()),
        ])
    };
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let style = || {
            properties()
                .set_writer_version(version)
                .set_encoding(Encoding::PLAIN)
                .set_dictionary_page_size_limit(40_000)
                .set_compression(Compression::SNAPPY)
        };
        let mut held = sales(rng, 20_000);
        let mut file = foreign(&held, style());
        for one_in in [20, 5000, 20] {
            let changed = (0..held.num_rows() as u32).filter(|_| rng.u32(..one_in) == 0);
            let (dropped, replaced): (Vec<u32>, Vec<u32>) = changed.partition(|row| row % 5 == 0);
            let edits = Edits {
                dropped,
                ..replacing(&replaced, &sales(rng, replaced.len()))
            };
            (file, held) = (copy(&file, &edits), edited(&held, &edits));
            assert_holds(&file, &held);
            assert!(file.len() * 100 < foreign(&held, style()).len() * 105);
        }
    }
}

#[test]
fn edits_that_do_not_fit_are_refused() {
    let file = foreign(&orders(10), properties());
    let both = Edits {
        dropped: vec![3],
        ..replacing(&[3], &order(3, "a"))
    };
    for edits in [
        dropping(&[10]),
        dropping(&[2, 1]),
        replacing(&[1, 2], &order(1, "a")),
        both,
    ] {
        assert!(
            try_copy(Parquet::default(), &file, &edits)
                .unwrap_err()
                .to_string()
                .contains("do not fit")
        );
    }
}
