//! A file's bytes behind their compression and their encoding.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use keepone_base::{Error, Result, Source, SourceReader, lock};
use keepone_text::Codec;

/// Follows the name of a compressed file, where a message is about its contents.
pub const UNPACKED: &str = " (unpacked)";

pub type Stream = Box<dyn Read + Send>;

#[derive(Clone)]
pub struct Packed {
    source: Arc<dyn Source>,
    codec: Option<Codec>,
    /// Where it is not UTF-8.
    encoding: Option<&'static Encoding>,
}

impl Packed {
    pub fn open(source: Arc<dyn Source>) -> Result<Self> {
        let magic = source.read(0..source.size().min(10))?;
        let codec = Codec::from_magic(&magic)
            .or(Codec::from_name(source.name()))
            .filter(|_| !magic.is_empty());
        Ok(Self {
            source,
            codec,
            encoding: None,
        })
    }

    /// The same file as UTF-8. A byte-order mark at the start of `head` overrides the `label`.
    pub fn decoded(self, head: &[u8], label: Option<&str>) -> Result<Self> {
        let named = label.map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                let examples = "utf-8, utf-16le, windows-1252, latin1, shift_jis or gbk";
                Error::refused(format_args!(
                    "--batch-encoding {label} is not an encoding: give one like {examples}"
                ))
            })
        });
        let encoding = Encoding::for_bom(head)
            .map(|(encoding, _)| encoding)
            .or(named.transpose()?);
        Ok(Self {
            encoding: encoding.filter(|&encoding| encoding != UTF_8),
            ..self
        })
    }

    pub fn name(&self) -> &str {
        self.source.name()
    }

    pub fn is_transcoded(&self) -> bool {
        self.encoding.is_some()
    }

    /// The size of a file that can be read from any offset at once.
    pub fn plain_size(&self) -> Option<u64> {
        (self.codec.is_none() && self.encoding.is_none()).then(|| self.source.size())
    }

    pub fn unreadable(&self, cause: &(dyn std::error::Error + 'static)) -> Error {
        Error::unreadable(self.name(), cause)
    }

    /// A range of the unpacked bytes, or as much of it as there is.
    pub fn stream(&self, range: Range<u64>) -> Result<Stream> {
        if let Some(size) = self.plain_size() {
            return Ok(Box::new(SourceReader::new(
                self.source.clone(),
                range.start.min(size)..range.end.min(size),
            )));
        }
        let stored = SourceReader::whole(self.source.clone());
        let mut stream: Stream = match self.codec {
            Some(codec) => codec.decoder(stored),
            None => Box::new(stored),
        };
        if self.encoding.is_some() {
            stream = Box::new(
                DecodeReaderBytesBuilder::new()
                    .encoding(self.encoding)
                    .build(stream),
            );
        }
        io::copy(&mut stream.by_ref().take(range.start), &mut io::sink())
            .map_err(|error| self.unreadable(&error))?;
        Ok(Box::new(stream.take(range.end - range.start)))
    }

    pub fn head(&self, length: u64) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        self.stream(0..length)?
            .read_to_end(&mut head)
            .map_err(|error| self.unreadable(&error))?;
        Ok(head)
    }

    /// For Hive text, whose reader unpacks what a file's name declares.
    pub fn into_text_source(self) -> Result<Arc<dyn Source>> {
        if self.encoding.is_none() && self.codec == Codec::from_name(self.name()) {
            return Ok(self.source);
        }
        self.into_source()
    }

    /// The unpacked bytes, for formats that jump about. A packed file goes through a temporary one.
    pub fn into_source(self) -> Result<Arc<dyn Source>> {
        if self.plain_size().is_some() {
            return Ok(self.source);
        }
        let name = format!("{}{UNPACKED}", self.name());
        let mut file = tempfile::tempfile().map_err(|error| no_room(&name, error))?;
        let (mut stream, mut buffer, mut size) = (self.stream(0..u64::MAX)?, vec![0; 1 << 16], 0);
        while let count @ 1.. = stream
            .read(&mut buffer)
            .map_err(|error| self.unreadable(&error))?
        {
            io::Write::write_all(&mut file, &buffer[..count])
                .map_err(|error| no_room(&name, error))?;
            size += count as u64;
        }
        Ok(Arc::new(Unpacked {
            name,
            size,
            file: Mutex::new(file),
        }))
    }
}

fn no_room(name: &str, error: io::Error) -> Error {
    Error::storage(format_args!(
        "cannot keep {name} in the temporary folder: {error}; nothing changed"
    ))
    .caused_by(error)
}

struct Unpacked {
    name: String,
    size: u64,
    file: Mutex<File>,
}

impl Source for Unpacked {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range)?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let mut file = lock(&self.file);
        let read = file
            .seek(SeekFrom::Start(range.start))
            .and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes.into())
            .map_err(|error| no_room(&self.name, error))
    }
}
