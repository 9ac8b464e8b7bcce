//! Downloads the embedding model into the standard Hugging Face cache.
//!
//! The `hf-hub` crate would read the daemon's environment, where proxy and CA settings have to be the caller's.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devhelp_base::audit::AuditLog;
use devhelp_base::caller::Caller;
use reqwest::{Method, Response, Url};
use serde_json::json;

use super::Progress;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// The weights last, so that the small files have shown that the hub answers.
const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const LARGEST_FILE: u64 = 256 << 20;
const IDLE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 5;

/// What a download needs from the daemon.
pub trait Downloads: Sync {
    fn audit(&self) -> &AuditLog;
    /// A client with the caller's proxy and certificate settings, which gives up after `idle` without data.
    fn http_client(&self, caller: &Caller, url: &Url, idle: Duration) -> Result<reqwest::Client>;
}

#[derive(PartialEq, Eq)]
pub struct Hub {
    endpoint: String,
    /// The model's own folder in the cache.
    folder: PathBuf,
    pub is_offline: bool,
}

impl Hub {
    pub fn of(caller: &Caller) -> Option<Self> {
        let path = |name| caller.var(name).map(|path| caller.expand(path, &caller.dir));
        let cache_home = || path("XDG_CACHE_HOME").or(caller.home().map(|home| home.join(".cache")));
        let cache = path("HF_HUB_CACHE").or_else(|| {
            Some(
                path("HF_HOME")
                    .or_else(|| Some(cache_home()?.join("huggingface")))?
                    .join("hub"),
            )
        })?;
        Some(Self {
            endpoint: caller
                .var("HF_ENDPOINT")
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .to_owned(),
            folder: cache.join(format!("models--{}", MODEL.replace('/', "--"))),
            is_offline: caller
                .var("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())),
        })
    }

    pub fn cached(&self) -> Option<PathBuf> {
        let snapshot = self
            .folder
            .join("snapshots")
            .join(fs::read_to_string(self.folder.join("refs/main")).ok()?.trim());
        FILES
            .iter()
            .all(|file| snapshot.join(file).exists())
            .then_some(snapshot)
    }
}

/// Returns the snapshot's folder.
pub async fn fetch(
    hub: &Hub,
    downloads: &impl Downloads,
    caller: &Caller,
    progress: &mut impl Progress,
) -> Result<PathBuf> {
    let endpoint = Url::parse(&hub.endpoint).context("HF_ENDPOINT is not a URL")?;
    let host = endpoint.origin().ascii_serialization();
    downloads.audit().record(
        "downloading",
        [json!({"file": MODEL, "from": host, "actor": "devhelp"})],
    )?;
    let fetching = async {
        let mut commit = None;
        for file in FILES {
            let url = Url::parse(&format!("{}/{MODEL}/resolve/main/{file}", hub.endpoint))?;
            // Mirrors name a file only in answer to HEAD, which is how the official client asks.
            let (_, named) = request(Method::HEAD, url.clone(), downloads, caller).await?;
            let commit = commit.get_or_insert(named.commit.context("it does not name the model's revision")?);
            let (response, _) = request(Method::GET, url, downloads, caller).await?;
            let blob = save(hub, response, named.digest, progress).await?;
            let snapshot = hub.folder.join("snapshots").join(commit);
            fs::create_dir_all(&snapshot)?;
            let _ = fs::remove_file(snapshot.join(file));
            std::os::unix::fs::symlink(format!("../../blobs/{blob}"), snapshot.join(file))?;
        }
        fs::create_dir_all(hub.folder.join("refs"))?;
        fs::write(hub.folder.join("refs/main"), commit.unwrap_or_default())?;
        hub.cached().context("its files are not in the cache")
    };
    fetching
        .await
        .with_context(|| format!("cannot download it from {host}"))
}

/// What the hub says of a file before it redirects to the file's store.
#[derive(Default)]
struct Named {
    commit: Option<String>,
    digest: Option<String>,
}

async fn request(
    method: Method,
    mut url: Url,
    downloads: &impl Downloads,
    caller: &Caller,
) -> Result<(Response, Named)> {
    let mut named = Named::default();
    for _ in 0..=MOST_REDIRECTS {
        let response = downloads
            .http_client(caller, &url, IDLE)?
            .request(method.clone(), url.clone())
            .send()
            .await?
            .error_for_status()?;
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        // These become file names.
        let hex = |name| {
            header(name)
                .map(|value| value.trim_start_matches("W/").trim_matches('"'))
                .filter(|value| value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        named.commit = named.commit.or(hex("x-repo-commit").map(str::to_owned));
        named.digest = named.digest.or(hex("x-linked-etag").or(hex("etag")).map(str::to_owned));
        match header("location").filter(|_| response.status().is_redirection()) {
            Some(next) => url = url.join(next)?,
            None => return Ok((response, named)),
        }
    }
    bail!("it redirects more than {MOST_REDIRECTS} times")
}

/// Returns the blob's name. It appears in the cache only once it is whole.
async fn save(
    hub: &Hub,
    mut response: Response,
    digest: Option<String>,
    progress: &mut impl Progress,
) -> Result<String> {
    const WORTH_A_BAR: u64 = 5 << 20;
    let blobs = hub.folder.join("blobs");
    fs::create_dir_all(&blobs)?;
    let partial = blobs.join("devhelp.incomplete");
    // Held to the end, since daemons of several homes can share one cache.
    let mut file = fs::File::options().append(true).create(true).open(&partial)?;
    file.try_lock().context("another devhelp is downloading it")?;
    file.set_len(0)?;
    let (total, mut done) = (response.content_length().unwrap_or(0), 0);
    let mut sha256 = ring::digest::Context::new(&ring::digest::SHA256);
    while let Some(chunk) = response.chunk().await? {
        let before = done;
        done += chunk.len() as u64;
        ensure!(done <= LARGEST_FILE, "a file is larger than the model's can be");
        file.write_all(&chunk)?;
        sha256.update(&chunk);
        if total > WORTH_A_BAR && before * 50 / total != done * 50 / total {
            progress.report(done, total).await;
        }
    }
    let actual: String = sha256
        .finish()
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    // Small files are named by git's hash instead.
    let name = digest.unwrap_or(actual.clone());
    ensure!(name.len() != actual.len() || name == actual, "a file arrived damaged");
    file.sync_all()?;
    fs::rename(partial, blobs.join(&name))?;
    Ok(name)
}
