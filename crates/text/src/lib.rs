//! Tables of Hive text (LazySimpleSerDe) and of CSV. Files are spliced by line and never printed
//! again, so whatever an edit does not set keeps its bytes.
//!
//! Internal to keepone. Programs use `keepone-core`.

mod block;
mod codec;
mod decode;
mod dialect;
mod edit;
mod fields;
mod file;
mod foreign;
mod head;
mod layout;
mod lines;
mod options;
mod output;
mod print;
mod runs;
mod scalars;
mod search;
mod stream;
mod times;
mod types;
mod writer;

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::SchemaRef;
use keepone_base::{BadValue, Error, Result, Source};
use keepone_format::{DataFile, Format, Layout};
use keepone_values::Zone;

pub use codec::Codec;
pub use lines::MAX_LINE_BYTES;
pub use options::TextOptions;

use crate::dialect::Dialect;
use crate::file::TextFile;
use crate::layout::TextLayout;
use crate::print::Printer;

/// The text format of one table.
pub struct Text {
    dialect: Arc<Dialect>,
    schema: Option<SchemaRef>,
    doubt_delimiter: bool,
}

impl Text {
    /// Only CSV with a header can do without a schema: each file's header then names string columns.
    pub fn new(options: TextOptions, schema: Option<SchemaRef>) -> Result<Text> {
        Self::in_zone(options, schema, Zone::UTC)
    }

    /// Like [`new`](Self::new), for a table whose wall-clock times are those of this zone.
    pub fn in_zone(options: TextOptions, schema: Option<SchemaRef>, zone: Zone) -> Result<Text> {
        let mut dialect = Dialect::new(options)?;
        dialect.zone = zone;
        let schema = schema
            .map(|schema| types::stored_schema(&dialect, schema.fields()))
            .transpose()?;
        if schema.is_none() && !dialect.has_names() {
            return Err(Error::refused(
                "these files do not name their columns: give --schema, as 'id bigint, note string'",
            ));
        }
        Ok(Text {
            dialect: Arc::new(dialect),
            schema,
            doubt_delimiter: true,
        })
    }

    /// Accepts files whose first lines hold no delimiter. A table that began with one column and
    /// was given more has such files.
    pub fn trusting_delimiter(self) -> Text {
        Text {
            doubt_delimiter: false,
            ..self
        }
    }
}

impl Format for Text {
    fn open(&self, source: Arc<dyn Source>) -> Result<Arc<dyn DataFile>> {
        Ok(Arc::new(TextFile::open(self, source)?))
    }

    fn new_layout(&self, schema: &SchemaRef) -> Result<Arc<dyn Layout>> {
        let schema = types::stored_schema(&self.dialect, schema.fields())?;
        Ok(Arc::new(TextLayout::new(
            self.dialect.clone(),
            schema,
            None,
            Default::default(),
        )))
    }

    fn check_values(&self, column: &dyn Array) -> Result<(), BadValue> {
        Printer::new(&self.dialect, column, false).check()
    }
}
