//! Opening and reading files that a repository or a user supplies.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use devhelp_proto::limits::MIB;
use serde::{Deserialize, Serialize};

const MAX_TEXT_FILE_BYTES: usize = 8 * MIB;

/// Identifies the content of a file as a model last read or wrote it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileVersion {
    /// The path relative to the workspace root, with symbolic links resolved.
    pub path: String,
    pub digest: String,
}

/// A picture for a model. Nothing in it can be masked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

/// Opens a regular file. A FIFO or a device, which could block for ever, is an error.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// Reads a task file or an instruction file, as UTF-8 unless its byte order mark says otherwise.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_regular(path)?
        .take(MAX_TEXT_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_TEXT_FILE_BYTES {
        let message = format!("larger than the limit of {} MiB", MAX_TEXT_FILE_BYTES / MIB);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}
