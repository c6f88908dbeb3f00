use std::ops::Range;
use std::sync::Arc;

use crate::{Result, Sink, Source};

/// Makes one copy of ranges that follow each other in a file, because a server copies only long ones.
///
/// A copy is put off while the next may continue it. So a file must end with a write.
pub struct JoiningSink<'a> {
    sink: &'a mut dyn Sink,
    waiting: Option<(Arc<dyn Source>, Range<u64>)>,
}

impl<'a> JoiningSink<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            waiting: None,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.finish_copy()?;
        self.sink.write(bytes)
    }

    pub fn copy(&mut self, source: &Arc<dyn Source>, range: Range<u64>) -> Result<()> {
        match &mut self.waiting {
            Some((earlier, waiting))
                if Arc::ptr_eq(earlier, source) && waiting.end == range.start =>
            {
                waiting.end = range.end;
            }
            _ => {
                self.finish_copy()?;
                self.waiting = Some((source.clone(), range));
            }
        }
        Ok(())
    }

    /// Makes the copy that was put off, if there is one.
    pub fn finish_copy(&mut self) -> Result<()> {
        match self.waiting.take() {
            Some((source, range)) => self.sink.copy(source.as_ref(), range),
            None => Ok(()),
        }
    }
}
