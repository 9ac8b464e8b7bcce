//! Downloads the embedding model into the standard Hugging Face cache.
//!
//! The `hf-hub` crate is not used because it reads the daemon's environment, and the proxy and certificate settings
//! must be the caller's.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devhelp_base::audit::{AuditEvent, AuditLog, Origin};
use devhelp_base::caller::Caller;
use devhelp_base::masked::{Exemption, Masked};
use reqwest::{Method, Response, Url};
use ring::digest;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::hub::{Hub, MODEL, MODEL_FILES};

const MAX_FILE_BYTES: u64 = 256 << 20;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
/// Progress is reported only for a file that is larger than this.
const PROGRESS_THRESHOLD_BYTES: u64 = 5 << 20;
const PROGRESS_STEPS: u64 = 50;
const MIN_HASH_DIGITS: usize = 32;
const PARTIAL_FILE: &str = "devhelp.incomplete";

/// What a download needs from the daemon.
pub trait Downloads: Sync {
    fn audit(&self) -> &AuditLog;
    /// Returns a client with the caller's proxy and certificate settings, which gives up after `idle` without data.
    fn http_client(&self, caller: &Caller, url: &Url, idle: Duration) -> Result<reqwest::Client>;
}

/// Receives the progress of a download, in bytes.
pub trait Progress: Send {
    fn report(&mut self, done: u64, total: u64) -> impl Future<Output = ()> + Send;
}

/// What the hub says about a file before it redirects to the server that stores the file.
#[derive(Default)]
struct FileMetadata {
    commit: Option<String>,
    digest: Option<String>,
}

/// Returns the directory of the downloaded snapshot.
pub async fn download_model(
    hub: &Hub,
    downloads: &impl Downloads,
    caller: &Caller,
    progress: &mut impl Progress,
) -> Result<PathBuf> {
    let endpoint = Url::parse(&hub.endpoint).context("HF_ENDPOINT is not a URL")?;
    let host = endpoint.origin().ascii_serialization();
    let details = json!({"file": MODEL, "from": host});
    let origin = Origin {
        actor: Some("devhelp".to_owned()),
        ..Origin::default()
    };
    downloads.audit().record(
        AuditEvent::Downloading,
        &origin,
        Masked::exempt(details, Exemption::OwnWords),
    )?;

    download_files(hub, downloads, caller, progress)
        .await
        .with_context(|| format!("cannot download it from {host}"))
}

async fn download_files(
    hub: &Hub,
    downloads: &impl Downloads,
    caller: &Caller,
    progress: &mut impl Progress,
) -> Result<PathBuf> {
    // All files go into the snapshot of the commit that the first one names.
    let mut first_commit = None;
    for file in MODEL_FILES {
        let url = Url::parse(&format!("{}/{MODEL}/resolve/main/{file}", hub.endpoint))?;
        // Mirrors give the metadata only in answer to HEAD, which is how the official client asks for it.
        let (_, metadata) = follow_redirects(Method::HEAD, url.clone(), downloads, caller).await?;
        let file_commit = metadata.commit.context("it does not name the model's revision")?;
        let commit = first_commit.get_or_insert(file_commit).clone();

        let (response, _) = follow_redirects(Method::GET, url, downloads, caller).await?;
        let blob_name = save_blob(hub.blobs_dir(), response, metadata.digest, progress).await?;
        let hub = hub.clone();
        spawn_blocking(move || hub.link_into_snapshot(&commit, file, &blob_name)).await??;
    }

    let hub = hub.clone();
    spawn_blocking(move || {
        hub.set_current_commit(&first_commit.unwrap_or_default())?;
        hub.cached().context("its files are not in the cache")
    })
    .await?
}

/// Returns the final response, and the first metadata that any response on the way gave.
async fn follow_redirects(
    method: Method,
    mut url: Url,
    downloads: &impl Downloads,
    caller: &Caller,
) -> Result<(Response, FileMetadata)> {
    let mut metadata = FileMetadata::default();
    for _ in 0..=MAX_REDIRECTS {
        let client = downloads.http_client(caller, &url, IDLE_TIMEOUT)?;
        let response = client
            .request(method.clone(), url.clone())
            .send()
            .await?
            .error_for_status()?;
        if metadata.commit.is_none() {
            metadata.commit = hash_header(&response, "x-repo-commit");
        }
        if metadata.digest.is_none() {
            metadata.digest = hash_header(&response, "x-linked-etag").or_else(|| hash_header(&response, "etag"));
        }
        match header_text(&response, "location") {
            Some(location) if response.status().is_redirection() => url = url.join(location)?,
            _ => return Ok((response, metadata)),
        }
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

fn header_text<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads a header that holds a hash. Only hexadecimal digits are accepted, because the value becomes a file name.
fn hash_header(response: &Response, name: &str) -> Option<String> {
    let value = header_text(response, name)?.trim_start_matches("W/").trim_matches('"');
    let is_hash = value.len() >= MIN_HASH_DIGITS && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| value.to_owned())
}

/// Saves a response's body in `blobs_dir`, and returns the blob's name. The blob appears only once it is complete.
async fn save_blob(
    blobs_dir: PathBuf,
    response: Response,
    expected_digest: Option<String>,
    progress: &mut impl Progress,
) -> Result<String> {
    let partial_path = blobs_dir.join(PARTIAL_FILE);
    let dir = blobs_dir.clone();
    let mut file = spawn_blocking(move || open_partial_file(&dir)).await??;
    let sha256 = write_body(response, &mut file, progress).await?;

    // The hub names small files by git's shorter hash, so only a digest of the same length can be compared.
    let blob_name = expected_digest.unwrap_or_else(|| sha256.clone());
    ensure!(
        blob_name.len() != sha256.len() || blob_name == sha256,
        "a file arrived damaged"
    );

    let blob_path = blobs_dir.join(&blob_name);
    spawn_blocking(move || {
        file.sync_all()?;
        fs::rename(partial_path, blob_path)
    })
    .await??;
    Ok(blob_name)
}

/// The file stays locked for as long as it is open, because the daemons of several homes can share one cache.
fn open_partial_file(blobs_dir: &Path) -> Result<File> {
    fs::create_dir_all(blobs_dir)?;
    let file = File::options()
        .append(true)
        .create(true)
        .open(blobs_dir.join(PARTIAL_FILE))?;
    file.try_lock().context("another devhelp is downloading it")?;
    file.set_len(0)?;
    Ok(file)
}

/// Writes a response's body to `file`, and returns the body's SHA-256 in hexadecimal.
async fn write_body(mut response: Response, file: &mut File, progress: &mut impl Progress) -> Result<String> {
    let total_bytes = response.content_length().unwrap_or(0);
    let mut received_bytes = 0;
    let mut reported_step = 0;
    let mut sha256 = digest::Context::new(&digest::SHA256);
    while let Some(chunk) = response.chunk().await? {
        received_bytes += chunk.len() as u64;
        ensure!(
            received_bytes <= MAX_FILE_BYTES,
            "a file is larger than the model's can be"
        );
        file.write_all(&chunk)?;
        sha256.update(&chunk);

        if total_bytes > PROGRESS_THRESHOLD_BYTES {
            let step = received_bytes * PROGRESS_STEPS / total_bytes;
            if step != reported_step {
                reported_step = step;
                progress.report(received_bytes, total_bytes).await;
            }
        }
    }
    Ok(sha256
        .finish()
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}
