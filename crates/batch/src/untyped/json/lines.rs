//! JSON Lines in which some lines are broken.
//!
//! In an array, or in an object of several lines, nothing tells where the next row starts: an object
//! further on may as well be a value of the broken row. There, a fault still refuses the file.

use keepone_base::Result;
use keepone_values::quoted;

use super::value::{Object, fault};
use crate::untyped::window::{BOM, Window};

/// What the window starts with.
pub enum Line<'a> {
    /// An object, and its length.
    Row(Object<'a>, usize),
    /// Its length without the line break, and its fault.
    Broken(usize, String),
    /// A part of something that has several lines.
    Unfinished,
    /// The window ends too soon to tell.
    Beyond,
}

/// Whether a file starts with an array of rows. A line such as `[1, 2]` is none.
pub fn starts_with_array(window: &mut Window) -> Result<bool> {
    while !window.ended()
        && window
            .rest()
            .trim_start_matches(['[', ' ', '\t', '\r', '\n'])
            .len()
            < 4
    {
        window.extend()?;
    }
    let inside = window
        .rest()
        .trim_start()
        .strip_prefix('[')
        .map(str::trim_start);
    Ok(inside.is_some_and(|inside| {
        inside.is_empty() || inside.starts_with(['{', ']']) || inside.starts_with("null")
    }))
}

/// `text` starts with no space. With `ended`, no more text follows.
pub fn first_line(text: &str, ended: bool) -> Line<'_> {
    // Some programs write no line breaks at all, so a sound object is taken without looking for one.
    match Object::leading_strictly(text) {
        Some(Ok((object, length)))
            if after_filler(&text[length..]).starts_with(['\n', '\r', '{']) =>
        {
            return Line::Row(object, length);
        }
        Some(Ok((object, length))) if after_filler(&text[length..]).is_empty() => {
            return if ended {
                Line::Row(object, length)
            } else {
                Line::Beyond
            };
        }
        Some(Err(error)) if error.is_eof() && !ended => return Line::Beyond,
        _ => {}
    }

    let (line, after) = split_line(text);
    if !ended && split_line(after.trim_start()).1.is_empty() {
        return Line::Beyond;
    }
    let error = match Object::leading(line) {
        Some(Ok((object, length))) => {
            let rest = after_filler(&line[length..]);
            if rest.is_empty() || rest.starts_with(['{', '\u{feff}']) || rest.starts_with("null") {
                return Line::Row(object, length);
            }
            let reason = format!(
                "this is not valid JSON: {} follows the object",
                quoted(rest)
            );
            return Line::Broken(line.len(), reason);
        }
        Some(Err(error)) => error,
        None => return Line::Unfinished,
    };
    let is_in_string = error.is_eof() && fault(&error).ends_with("string");
    if line.starts_with('{') && !is_in_string && continues(line, after) {
        return Line::Unfinished;
    }
    if !line.starts_with('{') && is_bracket_of_other_lines(line) {
        return Line::Unfinished;
    }
    Line::Broken(
        line.len(),
        format!("this is not valid JSON: {}", fault(&error)),
    )
}

/// Whether the text `after` a line looks like more of its object, and not like a row of its own.
fn continues(line: &str, after: &str) -> bool {
    let content = after.trim_start();
    let is_indented = after[..after.len() - content.len()].ends_with([' ', '\t']);
    let next = split_line(content.strip_prefix(BOM).unwrap_or(content))
        .0
        .trim_end();
    let is_member = next.starts_with('"') && next.contains(':');
    let is_item = line.trim_end().ends_with(['[', ':']) && (next == "{" || next.ends_with("},"));
    !next.is_empty() && (is_indented || is_member || is_item || next.starts_with(['}', ']', ',']))
}

/// Whether a line opens or closes a list or an object around other lines, which are then no rows.
fn is_bracket_of_other_lines(line: &str) -> bool {
    let line = line.trim_end_matches([' ', '\t', ',', ';']);
    line.ends_with(['[', '{']) || line.bytes().all(|byte| b"]} ".contains(&byte))
}

fn after_filler(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', ','])
}

/// The first line, and the text from its line break on.
fn split_line(text: &str) -> (&str, &str) {
    text.split_at(memchr::memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len()))
}
