//! Walks one record of JSON, and hands out its values as the text that they are written in. Numbers
//! keep their digits that way, and nothing is copied.

use std::borrow::Cow;

use keepone_values::{MAX_NESTING, quoted};

/// The error says what is wrong with the text.
pub type Scanned<T> = Result<T, String>;

#[derive(Clone)]
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            depth: 0,
        }
    }

    /// How many bytes are behind it.
    pub fn offset(&self) -> usize {
        self.at
    }

    /// The next byte that is no space.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if !matches!(byte, b' ' | b'\t' | b'\r' | b'\n') {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    /// Passes this byte, if it is next.
    pub fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, byte: u8) -> Scanned<()> {
        if self.take(byte) {
            return Ok(());
        }
        Err(self.fault())
    }

    /// An object's key as it is written, without its quotes. It passes the colon too.
    pub fn key(&mut self) -> Scanned<&'a str> {
        self.expect(b'"')?;
        let start = self.at;
        self.pass_string()?;
        let key = &self.text[start..self.at - 1];
        self.expect(b':')?;
        Ok(key)
    }

    /// Calls `member` with each key of an object. It must pass that key's value.
    pub fn object(&mut self, member: impl FnMut(&mut Self, &'a str) -> Scanned<()>) -> Scanned<()> {
        self.expect(b'{')?;
        if self.take(b'}') {
            return Ok(());
        }
        self.members(member)
    }

    /// Like [`object`](Self::object), from a key inside one.
    pub fn members(
        &mut self,
        mut member: impl FnMut(&mut Self, &'a str) -> Scanned<()>,
    ) -> Scanned<()> {
        loop {
            let key = self.key()?;
            member(self, key)?;
            if !self.take(b',') {
                return self.expect(b'}');
            }
        }
    }

    /// Calls `item` before each item of a list. It must pass that item.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Scanned<()>) -> Scanned<()> {
        self.expect(b'[')?;
        if self.take(b']') {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.take(b',') {
                return self.expect(b']');
            }
        }
    }

    /// The text of the next value, with any quotes.
    pub fn value(&mut self) -> Scanned<&'a str> {
        let first = self.peek();
        let start = self.at;
        match first {
            Some(b'"') => {
                self.at += 1;
                self.pass_string()?;
            }
            Some(open @ (b'{' | b'[')) => self.pass_nested(open)?,
            _ => self.pass_literal()?,
        }
        Ok(&self.text[start..self.at])
    }

    pub fn skip(&mut self) -> Scanned<()> {
        self.value().map(drop)
    }

    fn pass_nested(&mut self, open: u8) -> Scanned<()> {
        if self.depth == MAX_NESTING {
            return Err(format!("a value is nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        if open == b'{' {
            self.object(|scanner, _| scanner.skip())?;
        } else {
            self.list(Self::skip)?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// From behind a string's opening quote to behind its closing one.
    fn pass_string(&mut self) -> Scanned<()> {
        let bytes = self.text.as_bytes();
        let mut at = self.at;
        while let Some(length) = bytes.get(at..).and_then(quote_or_backslash) {
            if bytes[at + length] == b'"' {
                self.at = at + length + 1;
                return Ok(());
            }
            at += length + 2;
        }
        self.at = bytes.len();
        Err(self.fault())
    }

    fn pass_literal(&mut self) -> Scanned<()> {
        let rest = &self.text.as_bytes()[self.at..];
        let is_numeric =
            |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        self.at += match rest {
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => 4,
            [b'f', b'a', b'l', b's', b'e', ..] => 5,
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
                rest.iter().take_while(is_numeric).count()
            }
            _ => return Err(self.fault()),
        };
        Ok(())
    }

    /// For whatever is next, which should not be.
    #[cold]
    pub fn fault(&self) -> String {
        match self.text[self.at..].trim_ascii() {
            "" => "the record ends too soon: it is truncated".to_owned(),
            rest => format!("this is not valid JSON, at {}", quoted(rest)),
        }
    }
}

/// Most strings are short, so the first words are searched without the cost of setting up `memchr`.
fn quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let zero_bytes = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    let mut searched = 0;
    for word in bytes.as_chunks().0.iter().take(4) {
        let word = u64::from_le_bytes(*word);
        let found = zero_bytes(word ^ (ONES * u64::from(b'"')))
            | zero_bytes(word ^ (ONES * u64::from(b'\\')));
        if found != 0 {
            return Some(searched + found.trailing_zeros() as usize / 8);
        }
        searched += 8;
    }
    memchr::memchr2(b'"', b'\\', &bytes[searched..]).map(|at| searched + at)
}

/// A string without its quotes, with its escapes left as they are. Any other value stays whole.
pub fn unquoted(value: &str) -> &str {
    let inside = value
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inside.unwrap_or(value)
}

/// What a string says. Any other value is its own text.
pub fn text_of(value: &str) -> Scanned<Cow<'_, str>> {
    let inside = unquoted(value);
    if inside.len() == value.len() || !inside.contains('\\') {
        return Ok(inside.into());
    }
    serde_json::from_str::<String>(value)
        .map(Cow::Owned)
        .map_err(|_| format!("{} has an escape that is no character", quoted(value)))
}

/// What a key or a name says that has lost its quotes already.
pub fn name_of(written: &str) -> Scanned<String> {
    text_of(&format!("\"{written}\"")).map(Cow::into_owned)
}

/// The items of a list. The error is for any other value.
pub fn items_of(value: &str) -> Scanned<Vec<&str>> {
    let mut items = Vec::new();
    let scanned = Scanner::new(value).list(|scanner| scanner.value().map(|item| items.push(item)));
    scanned.map_err(|_| format!("{} is not a list", quoted(value)))?;
    Ok(items)
}

/// The keys, as they are written, and the values of an object. The error is for any other value.
pub fn members_of(value: &str) -> Scanned<Vec<(&str, &str)>> {
    let mut members = Vec::new();
    let scanned = Scanner::new(value)
        .object(|scanner, key| scanner.value().map(|value| members.push((key, value))));
    scanned.map_err(|_| format!("{} is not an object", quoted(value)))?;
    Ok(members)
}
