//! Rejects on their way from a task to the driver. They may be many, so they go through a file in the staging folder.

use keepone_base::Result;
use keepone_runtime::Runtime;
use keepone_store::Stat;
use keepone_table::OpenTable;
use serde::{Deserialize, Serialize};

use crate::pipeline::load::{Piece, Rejects};

#[derive(Serialize, Deserialize)]
pub struct SentRejects {
    url: String,
    stat: Stat,
    /// With their places in that file.
    pieces: Vec<Piece>,
}

impl SentRejects {
    /// `None` if there are none. Each attempt of a task writes a file of its own.
    pub fn send(table: &OpenTable, rejects: &Rejects) -> Result<Option<Self>> {
        let mut pieces = rejects.pieces();
        if pieces.is_empty() {
            return Ok(None);
        }
        let name = format!("rejects-{}", uuid::Uuid::new_v4().simple());
        let location = table.session.stager()?.scratch(&name);
        let mut file = location.store.create(&location.path, None)?;
        let mut size = 0;
        for piece in &mut pieces {
            let text = rejects.text_of(piece)?;
            file.write(&text)?;
            piece.bytes = size..size + text.len() as u64;
            size = piece.bytes.end;
        }
        Ok(Some(Self {
            url: location.to_string(),
            stat: file.finish()?,
            pieces,
        }))
    }

    /// Adds those of a split to the run's.
    pub fn receive(&self, runtime: &Runtime, split: u32, rejects: &Rejects) -> Result<()> {
        let location = runtime.storage.locate(&self.url)?;
        let source = location.store.open(&location.path, &self.stat);
        for piece in &self.pieces {
            let (_, part, row) = piece.start;
            let text = source.read(piece.bytes.clone())?;
            rejects.add_text(&piece.file, (split, part, row), piece.lines, &text)?;
        }
        Ok(())
    }
}
