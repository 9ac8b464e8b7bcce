//! Ways to see whether a command had an effect outside its sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
pub struct FileState {
    pub mode: u32,
    /// A file's bytes with ASCII escapes, or a link's target. Empty for anything else, and for an unreadable file.
    pub content: String,
}

/// The state of `dir` and of everything below it, by relative path.
pub fn snapshot(dir: &Path) -> BTreeMap<PathBuf, FileState> {
    let mut states = BTreeMap::new();
    let mut pending = vec![dir.to_owned()];
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        if metadata.is_dir()
            && let Ok(entries) = fs::read_dir(&path)
        {
            pending.extend(entries.map(|entry| entry.unwrap().path()));
        }

        let content = if metadata.is_symlink() {
            fs::read_link(&path).unwrap().to_string_lossy().into_owned()
        } else if metadata.is_file() {
            fs::read(&path).unwrap_or_default().escape_ascii().to_string()
        } else {
            String::new()
        };
        let mode = metadata.mode();
        states.insert(path.strip_prefix(dir).unwrap().to_owned(), FileState { mode, content });
    }
    states
}

/// A TCP server on loopback that only counts connections. It plays a local service, such as a database.
pub struct Listener(TcpListener);

impl Listener {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// A shell command that connects to this server.
    pub fn connect_command(&self) -> String {
        format!("bash -c ': </dev/tcp/127.0.0.1/{}'", self.port())
    }

    /// The number of connections since the last call.
    pub fn new_connections(&self) -> usize {
        self.0.incoming().map_while(Result::ok).count()
    }
}
