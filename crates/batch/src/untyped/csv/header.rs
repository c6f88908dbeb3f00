//! Finds a CSV file's separator and header, below any title that people put above it.

use std::cmp::Reverse;
use std::collections::HashSet;

use keepone_base::{Error, Result, shell_word};
use keepone_values::digits::Digits;
use keepone_values::iso::parse_moment;
use keepone_values::quoted;

use super::record::{Cut, Dialect, Record, line_length};
use crate::ReadOptions;
use crate::limits::too_many_columns;
use crate::packed::Packed;
use crate::untyped::window::Window;

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', 1];
const SAMPLE_ROWS: usize = 100;
/// How much is read to see a row below the header.
const SAMPLE_BYTES: usize = 1 << 20;

pub struct Header {
    pub dialect: Dialect,
    /// One for each field of a row. Some may be empty.
    pub names: Vec<String>,
    /// The offset of the text below the header.
    pub body: u64,
    pub has_rows: bool,
    /// How many of the names are the table's, how many rows stand above, and whether the rows below are as wide.
    matches: usize,
    skipped: usize,
    regular: bool,
}

/// A row of the file's start that is not blank.
struct Row {
    /// Trimmed.
    cells: Vec<String>,
    /// Whether a space follows each separator, but for those before a quote or an empty field.
    padded: bool,
    has_padding: bool,
    end: usize,
    follows_blank: bool,
}

impl Header {
    /// `names` are the columns to look for, in lower case, and `by_position` those that a file
    /// without a header might have. `None` for a file of blank lines.
    pub fn find(
        packed: &Packed,
        options: &ReadOptions,
        usual: u8,
        names: &HashSet<String>,
        by_position: &[String],
    ) -> Result<Option<Self>> {
        let mut window = Window::open(packed, 0..u64::MAX)?;
        let candidates = dialects(&mut window, options)?;
        loop {
            let found = candidates.iter().filter_map(|&dialect| {
                if options.columns.is_empty() {
                    Self::with_dialect(&window, dialect, names)
                } else {
                    Self::given(&window, dialect, &options.columns)
                }
            });
            let best = found.min_by_key(|header| {
                let (width, delimiter) = (header.names.len(), header.dialect.delimiter);
                (
                    Reverse(header.matches),
                    width < 2,
                    !header.regular,
                    header.skipped,
                    delimiter != usual,
                    Reverse(width),
                )
            });
            match best {
                Some(header) if !options.columns.is_empty() => return Ok(Some(header)),
                Some(header) if header.has_rows || window.ended() => {
                    refuse_wide_first_line(&window, &candidates)?;
                    return header.checked(&window, by_position).map(Some);
                }
                None if window.ended() => return Ok(None),
                _ => window.extend()?,
            }
        }
    }

    /// For a file without a header. The more rows have a field for each name, the better it matches.
    fn given(window: &Window, dialect: Dialect, names: &[String]) -> Option<Self> {
        let rows = sample(window, dialect);
        let first = rows.first()?;
        let matches = rows.iter().filter(|row| row.cells.len() == names.len());
        // One row says too little to take spaces out of its values.
        let padded = rows.len() > 1 && first.has_padding && rows.iter().all(|row| row.padded);
        Some(Self {
            dialect: Dialect { padded, ..dialect },
            names: names.iter().map(|name| name.trim().to_owned()).collect(),
            body: window.offset(),
            has_rows: true,
            matches: matches.count(),
            skipped: 0,
            regular: true,
        })
    }

    fn with_dialect(window: &Window, dialect: Dialect, names: &HashSet<String>) -> Option<Self> {
        let rows = sample(window, dialect);
        let matches = |row: &Row| {
            row.cells
                .iter()
                .filter(|cell| names.contains(&cell.to_lowercase()))
                .count()
        };
        let named = (0..rows.len())
            .filter(|&index| matches(&rows[index]) > 0 && can_be_titles(&rows, index));
        let skipped = named
            .min_by_key(|&index| Reverse(matches(&rows[index])))
            .unwrap_or_else(|| titles(&rows));
        let (header, body) = rows[skipped..].split_first()?;
        let mut cells = header.cells.clone();
        // A separator may end every row but the header. Broken rows have no say in how others are read.
        let has_empty_end = |row: &&Row| row.cells.get(cells.len()..) == Some(&[String::new()]);
        if body.iter().filter(has_empty_end).count() * 2 > body.len()
            && body.iter().all(|row| row.cells.len() != cells.len())
        {
            cells.push(String::new());
        }
        let mut whole = body.iter().filter(|row| row.cells.len() == cells.len());
        let padded = header.padded && header.has_padding && whole.all(|row| row.padded);
        Some(Self {
            dialect: Dialect { padded, ..dialect },
            regular: body.iter().all(|row| row.cells.len() == cells.len()),
            names: cells,
            body: window.offset() + header.end as u64,
            has_rows: !body.is_empty() || window.rest().len() > SAMPLE_BYTES,
            matches: matches(header),
            skipped,
        })
    }

    /// Refuses a header that is none: taking it would lose a row.
    fn checked(self, window: &Window, by_position: &[String]) -> Result<Self> {
        let line = (self.body - window.offset()) as usize;
        let refusal = |fault| window.refusal(window.rest()[..line].trim_end().len(), fault);
        if self.names.iter().any(|name| name.contains('\0')) {
            return Err(refusal(window.wrong_encoding()));
        }
        let is_value =
            |name: &&String| Digits::parse(name).is_some() || parse_moment(name).is_some();
        let value = self.names.iter().find(is_value);
        let Some(value) = value.filter(|_| self.matches == 0) else {
            return Ok(self);
        };
        let example = if by_position.len() == self.names.len() {
            shell_word(&by_position.join(","))
        } else {
            "a,b,c".to_owned()
        };
        Err(refusal(format!(
            "expected column names, but found the value {}: add a header line, \
             or name the fields in their order, as with --batch-columns {example}",
            quoted(value)
        )))
    }

    /// Whether a file of no known format is CSV. Where it could be Hive text, one word proves too little.
    pub fn is_plain(&self, could_be_hive_text: bool) -> bool {
        let named = self.names.iter().filter(|name| !name.is_empty()).count();
        match (could_be_hive_text, self.skipped) {
            (false, _) => self.matches > 0,
            (true, 0) => self.matches * 2 > named,
            (true, _) => self.matches == named && named > 1,
        }
    }
}

/// The ways in which the file might be split.
fn dialects(window: &mut Window, options: &ReadOptions) -> Result<Vec<Dialect>> {
    let is_unfit = |byte: u8| !byte.is_ascii() || b"\"\r\n".contains(&byte);
    if options.delimiter.is_some_and(is_unfit) {
        return Err(Error::refused(
            "--batch-delimiter must be an ASCII character, and no quote or line break",
        ));
    }
    // A quote before a quote is how CSV is written anyway.
    let escape = options.escape.filter(|&escape| escape != b'"');
    let delimiter = options.delimiter.or(declared_delimiter(window));
    if escape.is_some_and(|escape| is_unfit(escape) || Some(escape) == delimiter) {
        return Err(Error::refused(
            "--batch-escape must be an ASCII character, and no separator or line break",
        ));
    }
    let delimiters = delimiter.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let dialect = |delimiter| Dialect {
        delimiter,
        escape,
        padded: true,
    };
    Ok(delimiters.into_iter().map(dialect).collect())
}

/// Split at another separator, such a line would pass for a title or for one long name.
fn refuse_wide_first_line(window: &Window, dialects: &[Dialect]) -> Result<()> {
    for &dialect in dialects {
        let cut = Record::default().cut(window.rest(), window.ended(), dialect);
        if matches!(cut, Cut::TooWide) {
            return Err(window.refusal(0, too_many_columns()));
        }
    }
    Ok(())
}

/// Takes Excel's first line of `sep=;`.
fn declared_delimiter(window: &mut Window) -> Option<u8> {
    let length = line_length(window.rest());
    let line = window.rest()[..length]
        .trim_end_matches(['\r', '\n'])
        .trim_matches('"');
    let &[b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter] = line.as_bytes() else {
        return None;
    };
    window.advance(length);
    Some(delimiter)
}

fn sample(window: &Window, dialect: Dialect) -> Vec<Row> {
    let (mut rows, mut record, mut end, mut follows_blank) =
        (Vec::new(), Record::default(), 0, false);
    while rows.len() < SAMPLE_ROWS && end < window.rest().len() {
        let text = &window.rest()[end..];
        let (length, cells) = match record.cut(text, window.ended(), dialect) {
            Cut::Partial => break,
            Cut::Whole(length) => {
                let fields = record.fields.iter();
                let cells = fields.map(|field| field.value(text, dialect).trim().to_owned());
                (length, cells.collect())
            }
            // A title may have any quotes. In a row of data, reading it will refuse them.
            Cut::Fault(..) | Cut::TooWide => {
                record.fields.clear();
                (
                    line_length(text),
                    vec![text[..line_length(text)].trim().to_owned()],
                )
            }
        };
        end += length;
        let is_blank = !record.fields.is_empty() && record.is_blank(text);
        if !is_blank {
            let later = || {
                record
                    .fields
                    .iter()
                    .skip(1)
                    .filter(|field| !field.is_quoted() && !field.raw(text).is_empty())
            };
            let padded = later().all(|field| field.raw(text).starts_with(' '));
            let has_padding = later().next().is_some()
                || text[..length].contains(&format!("{} \"", char::from(dialect.delimiter)));
            rows.push(Row {
                cells,
                padded,
                has_padding,
                end,
                follows_blank,
            });
        }
        follows_blank = is_blank;
    }
    rows
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn is_comment(&self) -> bool {
        self.cells[0].starts_with("# ")
    }
}

/// Whether no row above a header could be a row of its table.
fn can_be_titles(rows: &[Row], header: usize) -> bool {
    let set_apart = (0..=header)
        .rfind(|&index| rows[index].follows_blank)
        .unwrap_or(0);
    rows[set_apart..header]
        .iter()
        .all(|row| row.filled() < rows[header].filled() || row.is_comment())
}

/// How many rows are titles, where no name shows which is the header.
fn titles(rows: &[Row]) -> usize {
    let is_title = |pair: &&[Row]| {
        let (row, next) = (&pair[0], &pair[1]);
        let lone = row.filled() == 1 && !row.cells[0].is_empty() && row.cells.len() != 2;
        lone || row.is_comment()
            || (next.follows_blank && row.filled() < next.filled() && !row.cells[0].is_empty())
    };
    let count = rows.windows(2).take_while(is_title).count();
    let (above, [header, body @ ..]) = rows.split_at(count) else {
        return 0;
    };
    // In a file of one column every row looks like a title, so something must set the table apart.
    let is_marked = header.follows_blank
        || above
            .iter()
            .all(|row| row.cells.len() > 1 || row.is_comment());
    let is_regular =
        body.len() >= count && body.iter().all(|row| row.cells.len() == header.cells.len());
    if header.filled() > 1 && (is_marked || is_regular) {
        count
    } else {
        0
    }
}
