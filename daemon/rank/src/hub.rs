//! Where the embedding model is on the Hugging Face hub, and in the standard local cache of the hub.
//!
//! In the cache, `blobs/` holds files named by their digest, `snapshots/COMMIT/` holds links to those under the files'
//! real names, and `refs/main` names the current commit.

use std::path::PathBuf;
use std::{fs, io};

use devhelp_base::caller::Caller;

pub const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const CONFIG_FILE: &str = "config.json";
pub const TOKENIZER_FILE: &str = "tokenizer.json";
pub const WEIGHTS_FILE: &str = "model.safetensors";
/// The files in download order. The large weights come last, once the small files have shown that the hub answers.
pub const MODEL_FILES: [&str; 3] = [CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE];
const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

/// A caller's Hugging Face settings.
#[derive(Clone, PartialEq, Eq)]
pub struct Hub {
    pub(crate) endpoint: String,
    /// The model's own directory in the cache.
    model_dir: PathBuf,
    pub is_offline: bool,
}

impl Hub {
    /// Reads the settings from the caller's environment. Returns `None` if that gives no place for the cache.
    pub fn of(caller: &Caller) -> Option<Self> {
        let endpoint = caller.var("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT);
        let offline_setting = caller.var("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
        Some(Self {
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            model_dir: cache_dir(caller)?.join(format!("models--{}", MODEL.replace('/', "--"))),
            is_offline: matches!(offline_setting.as_str(), "1" | "on" | "yes" | "true"),
        })
    }

    /// Returns the directory of the cached snapshot, if that has all of the model's files.
    pub fn cached(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.model_dir.join("refs/main")).ok()?;
        let snapshot = self.snapshot_dir(commit.trim());
        let is_complete = MODEL_FILES.iter().all(|file| snapshot.join(file).exists());
        is_complete.then_some(snapshot)
    }

    pub(crate) fn blobs_dir(&self) -> PathBuf {
        self.model_dir.join("blobs")
    }

    pub(crate) fn link_into_snapshot(&self, commit: &str, file: &str, blob_name: &str) -> io::Result<()> {
        let snapshot = self.snapshot_dir(commit);
        fs::create_dir_all(&snapshot)?;
        let link = snapshot.join(file);
        // An interrupted download may have left a link behind.
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(format!("../../blobs/{blob_name}"), link)
    }

    pub(crate) fn set_current_commit(&self, commit: &str) -> io::Result<()> {
        fs::create_dir_all(self.model_dir.join("refs"))?;
        fs::write(self.model_dir.join("refs/main"), commit)
    }

    fn snapshot_dir(&self, commit: &str) -> PathBuf {
        self.model_dir.join("snapshots").join(commit)
    }
}

fn cache_dir(caller: &Caller) -> Option<PathBuf> {
    let path_in = |variable| caller.var(variable).map(|path| caller.expand(path, &caller.dir));
    if let Some(hub_cache) = path_in("HF_HUB_CACHE") {
        return Some(hub_cache);
    }
    if let Some(hf_home) = path_in("HF_HOME") {
        return Some(hf_home.join("hub"));
    }
    let user_cache = match path_in("XDG_CACHE_HOME") {
        Some(dir) => dir,
        None => caller.home()?.join(".cache"),
    };
    Some(user_cache.join("huggingface/hub"))
}
