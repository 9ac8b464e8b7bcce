//! Opening and reading files that a repository or a user supplies.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use devhelp_proto::limits::MIB;
use serde::{Deserialize, Serialize};

const LARGEST_DEFINITION_FILE: usize = 8 * MIB;

/// A file as the model knows it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileVersion {
    /// From the workspace's root, with no links.
    pub path: String,
    pub digest: String,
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
        .take(LARGEST_DEFINITION_FILE as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_DEFINITION_FILE {
        let said = format!("larger than the limit of {} MiB", LARGEST_DEFINITION_FILE / MIB);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, said));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
