//! Ways to see whether a command had an effect outside its sandbox.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Every path below `dir`, with its mode and its content or link target.
pub fn snapshot(dir: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata().unwrap();
        let content = match fs::read_link(&path) {
            Ok(target) => target.to_string_lossy().into_owned(),
            Err(_) if metadata.is_file() => fs::read(&path).unwrap_or_default().escape_ascii().to_string(),
            Err(_) => String::new(),
        };
        if metadata.is_dir() {
            pending.extend(
                fs::read_dir(&path)
                    .into_iter()
                    .flatten()
                    .map(|entry| entry.unwrap().path()),
            );
        }
        found.insert(path.strip_prefix(dir).unwrap().to_owned(), (metadata.mode(), content));
    }
    found
}

/// Stands for a local database.
pub struct Listener(TcpListener);

impl Listener {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    /// A bash line that connects to it.
    pub fn call(&self) -> String {
        format!(
            "bash -c ': </dev/tcp/127.0.0.1/{}'",
            self.0.local_addr().unwrap().port()
        )
    }

    /// How many have connected since the last look.
    pub fn calls(&self) -> usize {
        self.0.incoming().map_while(Result::ok).count()
    }
}
