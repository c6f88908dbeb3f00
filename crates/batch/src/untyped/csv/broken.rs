//! Where a row ends whose quotes are wrong.
//!
//! A quote that is left open may have begun a value of several lines. To go on at the next line could
//! then make rows of that value, and to go on after it could swallow rows. So such a row is set aside
//! only if nothing suggests that it has more than one line.

use super::record::line_length;

pub enum End {
    /// Its length, with the line break.
    At(usize),
    /// The text is too short to tell.
    Beyond,
    Unknown,
}

/// `text` starts with the row, whose fault is in the field that starts at `field`. With `ended`, no
/// more text follows.
pub fn end_of_misquoted_row(text: &str, field: usize, ended: bool, delimiter: u8) -> End {
    let length = field + line_length(&text[field..]);
    if text[length..].trim().is_empty() {
        return if ended { End::At(length) } else { End::Beyond };
    }
    let rest_of_line = text[field..length].trim_end().as_bytes();
    let is_quote = |byte: &u8| *byte == b'"';
    let last = rest_of_line.iter().rposition(is_quote).unwrap_or(0);
    let opens = |at: usize| at == 0 || rest_of_line[..at].trim_ascii_end().ends_with(&[delimiter]);
    let ends_field = rest_of_line
        .get(last + 1)
        .is_none_or(|&next| next == delimiter);
    let is_balanced = rest_of_line.iter().filter(|byte| is_quote(byte)).count() % 2 == 0;
    // As in `"a ""b""`, a doubled quote closes nothing.
    let is_doubled = rest_of_line[..last].ends_with(b"\"");
    if !opens(last) && (is_balanced || ends_field && !is_doubled) {
        End::At(length)
    } else {
        End::Unknown
    }
}
