//! Reads a file from its end, in chunks of whole lines.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const CHUNK_BYTES: u64 = 64 << 10;

pub struct ReverseReader {
    file: File,
    /// Everything before this offset is still to be read.
    unread_end: u64,
}

impl ReverseReader {
    pub fn new(file: File) -> io::Result<Self> {
        let unread_end = file.metadata()?.len();
        Ok(Self { file, unread_end })
    }

    /// The lines just before those of the last call, in the file's order. Returns `None` at the start of the file.
    pub fn previous_chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.unread_end == 0 {
            return Ok(None);
        }

        let mut size = CHUNK_BYTES;
        loop {
            let start = self.unread_end.saturating_sub(size);
            let mut chunk = vec![0; (self.unread_end - start) as usize];
            self.file.read_exact_at(&mut chunk, start)?;
            if start == 0 {
                self.unread_end = 0;
                return Ok(Some(chunk));
            }

            // The chunk may start in the middle of a line, which is left for the next call.
            if let Some(newline) = memchr::memchr(b'\n', &chunk[..chunk.len() - 1]) {
                self.unread_end = start + newline as u64 + 1;
                chunk.drain(..=newline);
                return Ok(Some(chunk));
            }
            // One line is longer than the chunk.
            size *= 2;
        }
    }
}
