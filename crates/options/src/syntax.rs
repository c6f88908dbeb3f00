//! How the values of options are written as text, and the kinds of field that hold them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;

/// One way to write a value.
pub trait Syntax: Copy + Send + Sync + 'static {
    type Value;

    /// The error says what was expected.
    fn parse(self, text: &str) -> Result<Self::Value, String>;

    /// Text that `parse` reads as this value.
    fn print(self, value: &Self::Value) -> String;

    /// How a report shows the value.
    fn json(self, value: &Self::Value) -> Value {
        self.print(value).into()
    }

    /// The words that are values, if there are only a few.
    fn choices(self) -> Vec<&'static str> {
        Vec::new()
    }

    /// What the Python keyword takes. `python/keepone/_types.py` defines the names.
    fn python_type(self) -> String {
        "str".to_owned()
    }
}

/// A field that can hold what a [`Syntax`] gives.
pub trait Slot<V> {
    /// Whether a second value joins the first, and does not replace it.
    const REPEATS: bool = false;

    fn put(&mut self, value: V);

    /// What was put. None for an option that was not given.
    fn values(&self) -> Vec<V>;
}

impl<V: Clone> Slot<V> for Option<V> {
    fn put(&mut self, value: V) {
        *self = Some(value);
    }

    fn values(&self) -> Vec<V> {
        self.iter().cloned().collect()
    }
}

impl<V: Clone> Slot<V> for Vec<V> {
    const REPEATS: bool = true;

    fn put(&mut self, value: V) {
        self.push(value);
    }

    fn values(&self) -> Vec<V> {
        self.clone()
    }
}

impl Slot<usize> for usize {
    fn put(&mut self, value: usize) {
        *self = value;
    }

    fn values(&self) -> Vec<usize> {
        vec![*self]
    }
}

/// How a switch that is given prints. No command line can hold this text, so it is no other option's value.
pub const SWITCHED_ON: &str = "\0";

/// An option without a value.
#[derive(Clone, Copy)]
pub struct Switch;

impl Syntax for Switch {
    type Value = ();

    fn parse(self, _: &str) -> Result<(), String> {
        Ok(())
    }

    fn print(self, (): &()) -> String {
        SWITCHED_ON.to_owned()
    }

    fn json(self, (): &()) -> Value {
        true.into()
    }

    fn python_type(self) -> String {
        "bool".to_owned()
    }
}

impl Slot<()> for bool {
    fn put(&mut self, (): ()) {
        *self = true;
    }

    fn values(&self) -> Vec<()> {
        if *self { vec![()] } else { Vec::new() }
    }
}

/// Any text. It holds the Python type, since some keywords also take paths or lists.
#[derive(Clone, Copy)]
pub struct TextAs(pub &'static str);

pub const TEXT: TextAs = TextAs("str");

impl Syntax for TextAs {
    type Value = String;

    fn parse(self, text: &str) -> Result<String, String> {
        Ok(text.to_owned())
    }

    fn print(self, text: &String) -> String {
        text.clone()
    }

    fn python_type(self) -> String {
        self.0.to_owned()
    }
}

/// A whole number.
#[derive(Clone, Copy)]
pub struct Number<N>(PhantomData<N>);

pub fn number<N>() -> Number<N> {
    Number(PhantomData)
}

impl<N> Syntax for Number<N>
where
    N: FromStr<Err: Display> + Display + Copy + Send + Sync + 'static,
{
    type Value = N;

    fn parse(self, text: &str) -> Result<N, String> {
        text.parse().map_err(|error: N::Err| error.to_string())
    }

    fn print(self, number: &N) -> String {
        number.to_string()
    }

    fn json(self, number: &N) -> Value {
        serde_json::from_str(&number.to_string()).unwrap_or_default()
    }

    fn python_type(self) -> String {
        "int".to_owned()
    }
}

impl Slot<NonZeroUsize> for Option<usize> {
    fn put(&mut self, value: NonZeroUsize) {
        *self = Some(value.get());
    }

    fn values(&self) -> Vec<NonZeroUsize> {
        self.and_then(NonZeroUsize::new).into_iter().collect()
    }
}

/// A number of bytes, as `512MiB`.
#[derive(Clone, Copy)]
pub struct Size;

impl Syntax for Size {
    type Value = u64;

    fn parse(self, text: &str) -> Result<u64, String> {
        match text.parse::<bytesize::ByteSize>() {
            Ok(size) if size.as_u64() > 0 => Ok(size.as_u64()),
            _ => Err("expected a size above zero, such as 512MiB or 2GB".to_owned()),
        }
    }

    fn print(self, bytes: &u64) -> String {
        if bytes.is_multiple_of(1 << 20) {
            format!("{}MiB", bytes >> 20)
        } else {
            bytes.to_string()
        }
    }

    fn python_type(self) -> String {
        "Size".to_owned()
    }
}

/// A length of time, as `30s` or `7d`.
#[derive(Clone, Copy)]
pub struct Period;

impl Syntax for Period {
    type Value = Duration;

    fn parse(self, text: &str) -> Result<Duration, String> {
        humantime::parse_duration(text)
            .map_err(|_| "expected a length of time with its unit, such as 30s, 12h or 7d".into())
    }

    fn print(self, period: &Duration) -> String {
        humantime::format_duration(*period).to_string()
    }
}

/// A [`Period`], or `forever`.
#[derive(Clone, Copy)]
pub struct PeriodOrForever;

impl Syntax for PeriodOrForever {
    type Value = Duration;

    fn parse(self, text: &str) -> Result<Duration, String> {
        if text == "forever" {
            return Ok(Duration::MAX);
        }
        Period
            .parse(text)
            .map_err(|expected| expected + ", or forever")
    }

    fn print(self, period: &Duration) -> String {
        if *period == Duration::MAX {
            return "forever".to_owned();
        }
        Period.print(period)
    }
}

/// A separator, as itself or as Hive's DDL and shells spell those that are hard to type.
#[derive(Clone, Copy)]
pub struct Byte;

impl Syntax for Byte {
    type Value = u8;

    fn parse(self, text: &str) -> Result<u8, String> {
        let code = |prefix, radix| u8::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
        let byte = match text.as_bytes() {
            [byte] => Some(*byte),
            b"\\t" | b"tab" => Some(b'\t'),
            b"\\\\" => Some(b'\\'),
            _ => code("\\x", 16).or(code("\\u", 16)).or(code("\\", 8)),
        };
        byte.ok_or_else(|| {
            r"expected one ASCII character, or a code such as \t, \001 or \x01".into()
        })
    }

    fn print(self, byte: &u8) -> String {
        if byte.is_ascii_graphic() {
            char::from(*byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    }
}

/// One of some words, each of which stands for a value.
#[derive(Clone, Copy)]
pub struct Choice<V: 'static>(pub &'static [(&'static str, V)]);

impl<V: Copy + PartialEq + Send + Sync> Syntax for Choice<V> {
    type Value = V;

    fn parse(self, text: &str) -> Result<V, String> {
        match self.0.iter().find(|(word, _)| *word == text) {
            Some((_, value)) => Ok(*value),
            None => Err(format!("expected one of {}", self.choices().join(", "))),
        }
    }

    fn print(self, value: &V) -> String {
        let choice = self.0.iter().find(|(_, other)| other == value);
        choice.map_or("", |(word, _)| word).to_owned()
    }

    fn choices(self) -> Vec<&'static str> {
        self.0.iter().map(|(word, _)| *word).collect()
    }

    fn python_type(self) -> String {
        let words: Vec<String> = self.0.iter().map(|(word, _)| format!("{word:?}")).collect();
        format!("Literal[{}]", words.join(", "))
    }
}

/// Names between commas, as `id, day`. In backticks a name may have any character, a backtick doubled.
#[derive(Clone, Copy)]
pub struct ColumnList;

/// The names that one use of a [`ColumnList`] option gives.
pub struct ColumnNames(Vec<String>);

impl Syntax for ColumnList {
    type Value = ColumnNames;

    fn parse(self, text: &str) -> Result<ColumnNames, String> {
        let names: Vec<String> = split_items(text)
            .into_iter()
            .map(|item| unquote(item.trim()))
            .collect();
        if names.iter().any(String::is_empty) {
            return Err("expected a column name".to_owned());
        }
        Ok(ColumnNames(names))
    }

    fn print(self, ColumnNames(names): &ColumnNames) -> String {
        column_list(names)
    }

    fn json(self, ColumnNames(names): &ColumnNames) -> Value {
        names.clone().into()
    }

    fn python_type(self) -> String {
        "Columns".to_owned()
    }
}

/// Names as an option takes them.
pub fn column_list(names: &[String]) -> String {
    let quote = |name: &String| {
        let is_misread = name.contains([',', '`']) || name.trim() != name;
        if is_misread && !starts_with_cast(name) {
            format!("`{}`", name.replace('`', "``"))
        } else {
            name.clone()
        }
    };
    names.iter().map(quote).collect::<Vec<_>>().join(",")
}

/// Splits at the commas that are neither in backticks nor in the parentheses of a cast.
fn split_items(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    let mut depth = 0;
    for (index, character) in text.char_indices() {
        match character {
            '`' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' if starts_with_cast(&text[start..]) => depth += 1,
            ')' if depth > 0 => depth -= 1,
            ',' if depth == 0 => {
                items.push(&text[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    items
}

pub(crate) fn starts_with_cast(item: &str) -> bool {
    item.split_once('(')
        .is_some_and(|(word, _)| word.trim().eq_ignore_ascii_case("cast"))
}

pub(crate) fn unquote(item: &str) -> String {
    let quoted = item
        .strip_prefix('`')
        .and_then(|rest| rest.strip_suffix('`'));
    match quoted {
        Some(name) => name.replace("``", "`"),
        None => item.to_owned(),
    }
}

impl Slot<ColumnNames> for Vec<String> {
    const REPEATS: bool = true;

    fn put(&mut self, ColumnNames(names): ColumnNames) {
        self.extend(names);
    }

    fn values(&self) -> Vec<ColumnNames> {
        if self.is_empty() {
            return Vec::new();
        }
        vec![ColumnNames(self.clone())]
    }
}

impl Slot<ColumnNames> for Option<Vec<String>> {
    const REPEATS: bool = true;

    fn put(&mut self, ColumnNames(names): ColumnNames) {
        self.get_or_insert_default().extend(names);
    }

    fn values(&self) -> Vec<ColumnNames> {
        self.iter().cloned().map(ColumnNames).collect()
    }
}

/// `KEY=VALUE`.
#[derive(Clone, Copy)]
pub struct KeyValue;

impl Syntax for KeyValue {
    type Value = (String, String);

    /// Never fails, because the message would show the text, which may be a secret. The store
    /// refuses a key that it does not know.
    fn parse(self, text: &str) -> Result<Self::Value, String> {
        let (key, value) = text.split_once('=').unwrap_or(("", text));
        Ok((key.trim().to_owned(), value.to_owned()))
    }

    fn print(self, (key, value): &Self::Value) -> String {
        format!("{key}={value}")
    }

    fn python_type(self) -> String {
        "Mapping[str, str]".to_owned()
    }
}

impl Slot<(String, String)> for BTreeMap<String, String> {
    const REPEATS: bool = true;

    fn put(&mut self, (key, value): (String, String)) {
        self.insert(key, value);
    }

    fn values(&self) -> Vec<(String, String)> {
        self.clone().into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_printed_is_read_back() {
        for byte in 0..=u8::MAX {
            assert_eq!(Byte.parse(&Byte.print(&byte)), Ok(byte));
        }
        for size in [1, 1000, 1 << 20, (1 << 30) + 1] {
            assert_eq!(Size.parse(&Size.print(&size)), Ok(size));
        }
        let names = ["id", "a,b", "`", " x"].map(str::to_owned);
        assert_eq!(ColumnList.parse(&column_list(&names)).unwrap().0, names);
    }
}
