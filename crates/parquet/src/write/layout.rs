//! Everything about a file but its rows, and how that changes when columns do.

use std::iter::once;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use keepone_base::parallel::both;
use keepone_base::{Error, ReadAhead, Result, Sink, Source};
use keepone_format::{Layout, Writer};
use keepone_values::{Zone, find_field};
use twox_hash::XxHash3_128;

use super::sources::{LeafSource, leaf_sources};
use super::style::Style;
use super::writer::ParquetWriter;
use crate::Parquet;
use crate::fault::{Outcome, in_file, unsupported};
use crate::footer_keys::{self, Change, Limits};
use crate::metadata::ids::{column, element, file, physical};
use crate::metadata::{Description, Footer};
use crate::pages::{Chunk, FIRST_READ, PageFormat};
use crate::schema::{Shape, with_fields};
use crate::thrift::{Record, Value};
use crate::values::Values;

pub const CREATED_BY: &str = concat!("keepone version ", env!("CARGO_PKG_VERSION"));
/// Hive reads INT96 as an instant, as Spark does, only if the writer's name starts like this.
const CREATED_OUTSIDE_UTC_BY: &str = concat!(
    "parquet-mr-compatible keepone version ",
    env!("CARGO_PKG_VERSION")
);

/// Writers leave a Bloom filter out of some chunks, so a few are looked at.
const SAMPLED_ROW_GROUPS: usize = 4;
/// Every new chunk repeats a column's categories, so a longer list is not kept.
const MAX_CATEGORY_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct ParquetLayout {
    pub description: Arc<Description>,
    /// One for each leaf.
    pub(super) styles: Arc<[Style]>,
    /// The dictionaries that readers take for a list of categories, by column.
    categories: Vec<(usize, Arc<Values>)>,
    /// The columns whose stored values may have a narrower type.
    widened: Vec<usize>,
    pub(super) limits: Limits,
    pub format: Parquet,
    signature: String,
}

impl ParquetLayout {
    pub fn like(file: &Footer, format: Parquet) -> Outcome<Self> {
        if let Some(index) = &file.range_index {
            return Err(unsupported(format_args!(
                "pandas stored its index {} as a range in the footer, where it would slide onto other rows; \
                 make it a column with pandas.read_parquet(file).to_parquet(file, index=True)",
                index.name
            )));
        }
        let mut groups: Vec<usize> = (0..file.row_groups.len()).collect();
        groups.sort_by_key(|&group| file.row_groups[group].rows == 0);
        groups.truncate(SAMPLED_ROW_GROUPS);
        let styles = styles_of(file, &groups)?;
        let categories = categories_of(file, &groups)?;
        Ok(Self::new(
            file.description.clone(),
            styles,
            categories,
            format,
        ))
    }

    pub fn for_new_table(schema: &SchemaRef, format: Parquet) -> Result<Self> {
        let root = Record::default().with(element::NAME, "schema");
        let created_by = if format.is_outside_utc {
            CREATED_OUTSIDE_UTC_BY
        } else {
            CREATED_BY
        };
        let footer = Record::default()
            .with(file::VERSION, 1)
            .with(file::SCHEMA, Value::list([root]))
            .with(file::CREATED_BY, created_by)
            .with(file::COLUMN_ORDERS, Value::list::<Record>([]));
        let empty = in_file("the new table", || Description::parse(footer))?;
        let empty = Self::new(Arc::new(empty), Vec::new(), Vec::new(), format);
        empty.with_fields(schema.fields(), Vec::new())
    }

    fn new(
        description: Arc<Description>,
        styles: Vec<Style>,
        categories: Vec<(usize, Arc<Values>)>,
        format: Parquet,
    ) -> Self {
        Self {
            signature: signature(&description, &categories),
            limits: description.declarations.limits(),
            description,
            styles: styles.into(),
            categories,
            widened: Vec::new(),
            format,
        }
    }

    /// Where the leaves get their values from in a block with this description, if they can.
    pub(super) fn sources(&self, stored: &Description) -> Option<Vec<LeafSource>> {
        let mut added = self
            .schema()
            .fields()
            .iter()
            .skip(stored.schema.columns.len());
        if !added.all(|field| field.is_nullable()) {
            return None;
        }
        let is_widened = |column| self.widened.contains(&column);
        leaf_sources(&self.description.schema, &stored.schema, is_widened)
    }

    /// What the dictionary of each of this leaf's chunks must start with.
    pub(super) fn categories(&self, leaf: usize) -> Option<&Arc<Values>> {
        let columns = &self.description.schema.columns;
        let mut all = self.categories.iter();
        let (_, categories) = all.find(|(column, _)| columns[*column].leaves.start == leaf)?;
        Some(categories)
    }

    /// The layout for these columns, of which those at `widened` have changed, and any last ones are new.
    fn with_fields(&self, wanted: &[FieldRef], widened: Vec<usize>) -> Result<Self> {
        let old = &self.description;
        let description = in_file("the new columns", || {
            let mut new = Description::parse(with_fields(old, wanted)?)?;
            new.schema.learn_meanings(wanted);
            let change = Change::Columns {
                old: old.schema.arrow.fields(),
                new: new.schema.arrow.fields(),
            };
            Description::parse(footer_keys::revised(new.record.clone(), change)?)
        })?;

        let is_widened = |column| widened.contains(&column);
        let sources =
            leaf_sources(&description.schema, &old.schema, is_widened).ok_or_else(|| {
                Error::refused("the new columns would change how the stored ones are read")
            })?;
        let for_new_leaf = self
            .styles
            .first()
            .map_or_else(Style::default, |style| style.for_added_column());
        let style = |source: &LeafSource| {
            let mut style = match source {
                LeafSource::Same(stored) => return self.styles[*stored],
                LeafSource::Absent => for_new_leaf,
                LeafSource::Converted(conversion) => conversion.style(&self.styles),
            };
            if old.origin.descends_from_fastparquet() {
                style.dictionary = None;
            }
            style
        };
        let styles = sources.iter().map(style).collect();

        let mut categories = self.categories.clone();
        categories.retain(|(column, _)| {
            let new = description.schema.arrow.field(*column);
            new.data_type() == old.schema.arrow.field(*column).data_type()
        });
        let mut layout = Self::new(Arc::new(description), styles, categories, self.format);
        layout.widened = [&self.widened[..], &widened].concat();
        Ok(layout)
    }
}

impl Layout for ParquetLayout {
    fn schema(&self) -> &SchemaRef {
        &self.description.schema.arrow
    }

    fn schema_in(&self, zone: Zone) -> SchemaRef {
        self.description.with_instants(self.schema(), zone)
    }

    fn signature(&self) -> &str {
        &self.signature
    }

    fn extension(&self) -> &str {
        ".parquet"
    }

    /// The Julian calendar has leap days that no Arrow date stands for.
    fn round_trips(&self) -> bool {
        self.description
            .schema
            .leaves
            .iter()
            .all(|leaf| leaf.calendar.is_none())
    }

    fn with_columns(&self, added: &[FieldRef]) -> Result<Arc<dyn Layout>> {
        let mut wanted = self.schema().fields().to_vec();
        for field in added {
            if self.schema().field_with_name(field.name()).is_ok() {
                return Err(Error::refused(format_args!(
                    "column {} exists already",
                    field.name()
                )));
            }
            wanted.push(Arc::new(field.as_ref().clone().with_nullable(true)));
        }
        Ok(Arc::new(self.with_fields(&wanted, Vec::new())?))
    }

    fn with_types(&self, widened: &[FieldRef]) -> Result<Arc<dyn Layout>> {
        let mut wanted = self.schema().fields().to_vec();
        let mut columns = Vec::new();
        for field in widened {
            let column = find_field(&wanted, field.name()).ok_or_else(|| {
                Error::refused(format_args!("there is no column {} to widen", field.name()))
            })?;
            let stored_name = wanted[column].name();
            wanted[column] = Arc::new(field.as_ref().clone().with_name(stored_name));
            columns.push(column);
        }
        Ok(Arc::new(self.with_fields(&wanted, columns)?))
    }

    fn writer<'a>(&self, sink: &'a mut dyn Sink) -> Result<Box<dyn Writer + 'a>> {
        Ok(Box::new(ParquetWriter::new(self.clone(), sink)?))
    }
}

/// Of the chunk's first data page. A server is asked for its header and the dictionary's together.
fn first_page_format(chunk: Chunk) -> Outcome<Option<PageFormat>> {
    let source = ReadAhead::new(chunk.file.source.clone());
    let data_start = chunk.meta.count(column::DATA_PAGE_OFFSET).unwrap_or(0);
    if source.is_remote() && !chunk.is_read_whole() && data_start > chunk.range.start {
        let fetch = |start: u64| source.expect(once(start..start + FIRST_READ));
        let dictionary_start = chunk.range.start;
        both(true, || fetch(dictionary_start), || fetch(data_start))?;
    }
    let chunk = chunk.read_through(&source);
    let page = chunk.walk().next(&chunk)?;
    let codec = chunk.codec()?;
    Ok(page.map(|page| PageFormat::of(&page, codec)))
}

/// The writer's choices for each leaf, as these row groups show them.
fn styles_of(file: &Footer, groups: &[usize]) -> Outcome<Vec<Style>> {
    let mut styles = vec![Style::default(); file.description.schema.leaves.len()];
    let Some((&first, others)) = groups.split_first().filter(|_| !styles.is_empty()) else {
        return Ok(styles);
    };
    let chunk = Chunk::new(file, first, 0)?;
    let pages = first_page_format(chunk)?.unwrap_or(styles[0].format);
    for (leaf, style) in styles.iter_mut().enumerate() {
        *style = Style::of(&Chunk::new(file, first, leaf)?, pages)?;
        for &group in others {
            style.bloom_filter |= Style::of(&Chunk::new(file, group, leaf)?, pages)?.bloom_filter;
        }
    }
    Ok(styles)
}

fn categories_of(file: &Footer, groups: &[usize]) -> Outcome<Vec<(usize, Arc<Values>)>> {
    let description = &file.description;
    let Some(&group) = groups
        .first()
        .filter(|&&group| file.row_groups[group].rows > 0)
    else {
        return Ok(Vec::new());
    };
    let names = description
        .declarations
        .fixed_categories(&description.origin);
    let mut categories = Vec::new();
    for (column, node) in description.schema.columns.iter().enumerate() {
        if !matches!(node.shape, Shape::Leaf) || !names.contains(node.field.name()) {
            continue;
        }
        let chunk = Chunk::new(file, group, node.leaves.start)?;
        let page = chunk.dictionary_page()?;
        if page.is_some_and(|page| page.uncompressed_size <= MAX_CATEGORY_BYTES) {
            categories.push((column, chunk.dictionary()?));
        }
    }
    Ok(categories)
}

/// A digest of all that decides what a stored value means to any reader.
fn signature(file: &Description, categories: &[(usize, Arc<Values>)]) -> String {
    let schema = &file.schema;
    let mut digest = XxHash3_128::new();
    let mut add = |part: &[u8]| {
        digest.write(&(part.len() as u64).to_le_bytes());
        digest.write(part);
    };

    for node in &schema.columns {
        add(node.outline().as_bytes());
    }
    for leaf in &schema.leaves {
        let storage = (leaf.physical, leaf.width, leaf.max_def, leaf.max_rep);
        add(format!("{:?} {storage:?} {:?}", leaf.path, leaf.annotation).as_bytes());
    }
    for element in file.record.list(file::SCHEMA).iter().skip(1) {
        let field_id = element
            .record()
            .and_then(|record| record.int(element::FIELD_ID));
        add(&field_id.unwrap_or(-1).max(-1).to_le_bytes());
    }

    let has_int96 = schema
        .leaves
        .iter()
        .any(|leaf| leaf.physical == physical::INT96);
    let shifts_zone = has_int96 && file.origin.is_parquet_mr();
    add(format!("{} {shifts_zone}", file.origin.markers()).as_bytes());
    for claim in file.declarations.claims(&file.origin) {
        add(&claim);
    }
    for (column, entries) in categories {
        let name = schema.columns[*column].field.name();
        if file.declarations.is_ordered(&file.origin, name) {
            add(&entries.data);
        }
    }
    format!("parquet-{:032x}", digest.finish_128())
}
