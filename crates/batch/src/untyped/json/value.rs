//! One level of a JSON value. What is inside stays text, so that numbers keep their digits.

use std::borrow::Cow;
use std::fmt;

use keepone_values::MAX_NESTING;
use serde::Deserialize;
use serde::de::{Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The numbers that JSON lacks, as Python and Java write them all the same.
pub const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
/// The most items in one list, or members in one object.
const MAX_ITEMS: usize = 4_000_000;

pub enum Value<'a> {
    Null,
    /// A number, `true` or `false`.
    Literal(&'a str),
    Text(Cow<'a, str>),
    List(Vec<&'a str>),
    Object(Vec<(Cow<'a, str>, &'a str)>),
}

impl<'a> Value<'a> {
    /// Checks lists, objects and escapes. Whoever takes a literal checks that.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        let text = text.trim_ascii();
        Self::parse_strictly(text).or_else(|error| {
            let masked = Masked::new(text).filter(|masked| masked.text.len() == text.len());
            let masked = masked.ok_or(error)?;
            Ok(match Value::parse_strictly(&masked.text)? {
                Value::List(items) => {
                    Self::List(items.iter().map(|item| masked.original(item)).collect())
                }
                Value::Object(members) => Self::Object(masked.original_members(members)),
                _ => Self::Literal(text),
            })
        })
    }

    fn parse_strictly(text: &'a str) -> serde_json::Result<Self> {
        Ok(match text.as_bytes() {
            b"" | b"null" => Self::Null,
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => {
                Self::Text(text[1..text.len() - 1].into())
            }
            [b'"', ..] => Self::Text(serde_json::from_str::<String>(text)?.into()),
            [b'[', ..] => Self::List(serde_json::from_str::<List>(text)?.0),
            [b'{', ..] => Self::Object(serde_json::from_str::<Object>(text)?.0),
            _ => Self::Literal(text),
        })
    }
}

/// An object's members in their order, with any repeats.
pub struct Object<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    /// The object at the start of `text`, and its length. `None` if there are only spaces.
    pub fn leading(text: &'a str) -> Option<serde_json::Result<(Self, usize)>> {
        let error = match Self::leading_strictly(text)? {
            Ok(found) => return Some(Ok(found)),
            Err(error) => error,
        };
        let Some(masked) = Masked::new(text) else {
            return Some(Err(error));
        };
        let found = Object::leading_strictly(&masked.text)?;
        Some(found.map(|(object, length)| (Self(masked.original_members(object.0)), length)))
    }

    /// Like `leading`, for JSON as its standard has it.
    pub fn leading_strictly(text: &'a str) -> Option<serde_json::Result<(Self, usize)>> {
        let mut objects = serde_json::Deserializer::from_str(text).into_iter();
        let object = objects.next()?;
        Some(object.map(|object| (object, objects.byte_offset())))
    }
}

/// A list or object in which each of [`NON_FINITE`] gave way to an empty list of the same length.
/// serde_json accepts that, and each value is where it was in the original.
struct Masked<'a> {
    original: &'a str,
    text: String,
}

impl<'a> Masked<'a> {
    /// Takes the list or object at the start of `original`. `None` if it has nothing to mask.
    fn new(original: &'a str) -> Option<Self> {
        let mut text = String::new();
        let mut end = original.len();
        let mut depth = 0;
        for (at, byte) in outside_strings(original) {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' if depth > 1 => depth -= 1,
                _ if depth == 0 => return None,
                b']' | b'}' => {
                    end = at + 1;
                    break;
                }
                b'N' | b'I' | b'-' if at >= text.len() => {
                    let rest = &original[at..];
                    if let Some(word) = NON_FINITE.iter().find(|word| rest.starts_with(*word)) {
                        text += &original[text.len()..at];
                        text += &format!("[{}]", " ".repeat(word.len() - 2));
                    }
                }
                _ => {}
            }
        }
        if text.is_empty() {
            return None;
        }
        text += &original[text.len()..end];
        Some(Self { original, text })
    }

    /// For a slice of `text`.
    fn original(&self, value: &str) -> &'a str {
        let start = value.as_ptr().addr() - self.text.as_ptr().addr();
        &self.original[start..start + value.len()]
    }

    fn original_members(&self, members: Vec<(Cow<str>, &str)>) -> Vec<(Cow<'a, str>, &'a str)> {
        let members = members.into_iter();
        members
            .map(|(key, value)| (key.into_owned().into(), self.original(value)))
            .collect()
    }
}

/// The bytes of JSON that are not part of a string, with their offsets.
fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut in_string = false;
    let mut is_escaped = false;
    text.bytes().enumerate().filter(move |&(_, byte)| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if in_string => is_escaped = true,
            b'"' => in_string = !in_string,
            _ => return !in_string,
        }
        false
    })
}

/// Code that walks a value is recursive, so its depth has a limit.
pub fn check_depth(value: &str) -> Result<(), String> {
    if value.len() <= 2 * MAX_NESTING || !value.starts_with(['[', '{']) {
        return Ok(());
    }
    let mut depth = 0_usize;
    for (_, byte) in outside_strings(value) {
        match byte {
            b'[' | b'{' if depth == MAX_NESTING => {
                return Err(format!("is nested more than {MAX_NESTING} deep"));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object for each row")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((Key(key), value)) = members.next_entry::<Key, &RawValue>()? {
            if self.0.len() == MAX_ITEMS {
                let fault = format_args!("an object has more than {MAX_ITEMS} keys");
                return Err(A::Error::custom(fault));
            }
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

struct List<'a>(Vec<&'a str>);

impl<'a> Deserialize<'a> for List<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(List(Vec::new()))
    }
}

impl<'a> Visitor<'a> for List<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            if self.0.len() == MAX_ITEMS {
                let fault = format_args!("a list has more than {MAX_ITEMS} items");
                return Err(A::Error::custom(fault));
            }
            self.0.push(item.get());
        }
        Ok(self)
    }
}

/// An error without its line and column, which count from wherever the parser was started.
pub fn fault(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message
        .rsplit_once(" at line ")
        .map_or(message.as_str(), |(fault, _)| fault)
        .to_owned()
}
