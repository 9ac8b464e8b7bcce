//! Learns what secret files held in earlier commits, before a git command can print it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::extract::secret_values_in_file;
use super::hidden_files::{MAX_HIDDEN_FILE_BYTES, MAX_HIDDEN_TOTAL_BYTES, add_whole_content};
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;
use crate::secrets::mask::ValueSet;
use crate::secrets::parse::decode::decode_file;
use crate::secrets::{Masker, Origin, SecretFiles};
use crate::stamp::Stamp;

/// The git subcommands and options that print an old version of a file, or put one in the work tree.
const HISTORY_ARGUMENTS: &str = "annotate archive blame cat-file checkout diff diff-tree format-patch grep log reflog \
    reset restore revert show stash switch whatchanged worktree -p -v --patch --verbose";
/// Lists the files that the newest commits changed. Standard input names the commits to leave out.
const LIST_CHANGES_SCRIPT: &str = "exec git -C \"$1\" log --all --reflog --stdin --ignore-missing -n 5000 --root -c \
    --raw --no-abbrev --no-renames --no-relative --no-show-signature --no-color --format=%H -z";
/// Prints the objects that standard input names, up to `$2` bytes in all.
const PRINT_OBJECTS_SCRIPT: &str = "GIT_NO_LAZY_FETCH=1 git -C \"$1\" cat-file --batch | head -c \"$2\"";
const MAX_VERSIONS: usize = 2000;
const MAX_CACHED_REPOSITORIES: usize = 16;

static HISTORY_CACHE: LazyLock<Mutex<HashMap<PathBuf, Arc<History>>>> = LazyLock::new(Mutex::default);

/// What has been read of one repository, so that only new commits are read next time.
#[derive(Clone, Default)]
struct History {
    /// The `hidden` patterns that were in force, which decide which files count as secret.
    patterns: Vec<String>,
    /// The stamps of git's own files, from [`git_state_stamps`].
    stamps: Vec<Option<Stamp>>,
    commits: HashSet<String>,
    blobs: HashSet<String>,
    value_sets: Vec<Arc<ValueSet>>,
}

/// The versions of secret files to read. Each key is a name that `git cat-file` accepts, and each value is the file's
/// path relative to the workspace.
type Versions = IndexMap<String, PathBuf>;

/// Runs a command in the sandbox with the given input, and returns what it printed.
pub trait RunConfined: Sync {
    fn run(&self, argv: Vec<String>, stdin: String) -> impl Future<Output = Result<Vec<u8>>> + Send;
}

/// Learns the old versions of secret files if `command`, which is about to run in `dir`, may reveal them.
pub async fn learn_history(
    masker: &Masker,
    sandbox: &impl RunConfined,
    index: &WorkspaceIndex,
    command: &str,
    dir: &Path,
) {
    if !may_reveal_history(command) {
        return;
    }
    let is_involved = |nested: &&PathBuf| {
        let name = nested.file_name().unwrap_or_default().to_string_lossy();
        dir.starts_with(nested) || command.contains(&*name)
    };
    let nested_repositories = index.nested_repositories.iter().filter(is_involved);

    for repository in std::iter::once(&index.root).chain(nested_repositories) {
        match current_history(sandbox, index, repository).await {
            Ok(history) => {
                for set in &history.value_sets {
                    masker.learn_set(set.clone());
                }
            }
            // Going on is safe, because the command's own git cannot read the history either.
            Err(error) => tracing::debug!("cannot read the history: {}", masker.mask(&format!("{error:#}"))),
        }
    }
}

fn may_reveal_history(command: &str) -> bool {
    command
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .skip_while(|word| *word != "git")
        .any(|word| HISTORY_ARGUMENTS.split(' ').any(|argument| argument == word))
}

/// The history of `repository`, from the cache, extended with any new commits.
async fn current_history(
    sandbox: &impl RunConfined,
    index: &WorkspaceIndex,
    repository: &Path,
) -> Result<Arc<History>> {
    let Some(git) = GitDirs::of(repository) else {
        return Ok(Arc::default());
    };
    let Ok(secret_files) = &index.secret_files else {
        return Ok(Arc::default());
    };

    let tracked_secrets = tracked_secret_paths(index, repository);
    let stamps = git_state_stamps(&git, &tracked_secrets);
    let patterns = secret_files.configured_patterns();
    let cached = cached_history(repository, &patterns);
    if cached.stamps == stamps {
        return Ok(cached);
    }
    let mut history = History {
        patterns,
        stamps,
        ..History::clone(&cached)
    };

    let commits_to_skip = history.commits.iter().map(|commit| format!("^{commit}\n")).collect();
    let listing = run_git_script(sandbox, repository, LIST_CHANGES_SCRIPT, commits_to_skip).await?;
    let prefix = repository.strip_prefix(&index.root)?;
    // The staged and the committed versions come first, however old the commit that made them.
    let mut versions = staged_and_committed_versions(&tracked_secrets, repository, prefix)?;
    tokio::task::block_in_place(|| history.read_listing(&listing, prefix, secret_files, &mut versions));

    if !versions.is_empty() {
        let names = versions.keys().map(|name| format!("{name}\n")).collect();
        let objects = run_git_script(sandbox, repository, PRINT_OBJECTS_SCRIPT, names).await?;
        tokio::task::block_in_place(|| history.read_objects(&objects, &versions, secret_files));
    }

    let history = Arc::new(history);
    cache_history(repository, history.clone());
    Ok(history)
}

fn tracked_secret_paths<'a>(index: &'a WorkspaceIndex, repository: &Path) -> Vec<&'a PathBuf> {
    let mut tracked = index.tracked.lookup();
    let paths = index.secret_paths.iter();
    paths
        .filter(|path| path.starts_with(repository) && tracked.holds(path))
        .collect()
}

/// Stamps that change with every commit, fetch and stash.
fn git_state_stamps(git: &GitDirs, tracked_secrets: &[&PathBuf]) -> Vec<Option<Stamp>> {
    let mut stamps = Vec::new();
    for name in ["refs/heads", "packed-refs", "objects/pack", "logs/refs/stash"] {
        stamps.push(Stamp::of(&git.common.join(name)));
    }
    for name in ["HEAD", "logs/HEAD", "FETCH_HEAD"] {
        stamps.push(Stamp::of(&git.own.join(name)));
    }
    // What is staged matters only if a secret file is tracked.
    if !tracked_secrets.is_empty() {
        stamps.push(Stamp::of(&git.own.join("index")));
    }
    stamps
}

/// The cached history, or an empty one if it was read under other patterns.
fn cached_history(repository: &Path, patterns: &[String]) -> Arc<History> {
    match HISTORY_CACHE.lock().get(repository) {
        Some(history) if history.patterns == patterns => history.clone(),
        _ => Arc::default(),
    }
}

fn cache_history(repository: &Path, history: Arc<History>) {
    let mut cache = HISTORY_CACHE.lock();
    if cache.len() >= MAX_CACHED_REPOSITORIES {
        cache.clear();
    }
    cache.insert(repository.to_owned(), history);
}

/// Git runs in the sandbox, because a repository's config can make git run the repository's code.
async fn run_git_script(sandbox: &impl RunConfined, repository: &Path, script: &str, stdin: String) -> Result<Vec<u8>> {
    let mut argv = ["/bin/sh", "-c", script, "sh"].map(str::to_owned).to_vec();
    argv.push(repository.to_string_lossy().into_owned());
    argv.push(MAX_HIDDEN_TOTAL_BYTES.to_string());
    sandbox.run(argv, stdin).await
}

/// `prefix` is the path of `repository` relative to the workspace.
fn staged_and_committed_versions(files: &[&PathBuf], repository: &Path, prefix: &Path) -> Result<Versions> {
    let mut versions = Versions::new();
    for file in files.iter().take(MAX_VERSIONS / 4) {
        let relative = file.strip_prefix(repository)?;
        let Some(name) = relative.to_str() else { continue };
        // `git cat-file` reads one name a line.
        if name.contains('\n') {
            continue;
        }
        for revision in [":0", "HEAD"] {
            versions.insert(format!("{revision}:{name}"), prefix.join(relative));
        }
    }
    Ok(versions)
}

impl History {
    /// Reads the output of [`LIST_CHANGES_SCRIPT`], and adds the unread blobs of secret files to `versions`.
    ///
    /// Each field ends in a zero byte. A field is a commit id, or `:MODE MODE BLOB BLOB STATUS` with a path in the
    /// next.
    fn read_listing(&mut self, listing: &[u8], prefix: &Path, secret_files: &SecretFiles, versions: &mut Versions) {
        // An id of all zeros stands for a file that does not exist.
        let is_object_id = |word: &&str| word.len() >= 40 && word.contains(|c| c != '0');
        let mut is_secret_by_name: HashMap<&[u8], bool> = HashMap::new();

        let mut fields = listing.split(|byte| *byte == 0);
        while let Some(field) = fields.next() {
            let text = String::from_utf8_lossy(field);
            let ids = text.split_whitespace().filter(is_object_id);
            let is_commit = !text.trim_start().starts_with(':');
            if is_commit {
                self.commits.extend(ids.map(str::to_owned));
                continue;
            }

            let name = fields.next().unwrap_or_default();
            if versions.len() >= MAX_VERSIONS {
                continue;
            }
            let path = || prefix.join(OsStr::from_bytes(name));
            let is_secret = *is_secret_by_name
                .entry(name)
                .or_insert_with(|| secret_files.covers(&path(), false));
            if is_secret {
                for id in ids.filter(|id| !self.blobs.contains(*id)) {
                    versions.insert(id.to_owned(), path());
                }
            }
        }
    }

    /// Reads the output of [`PRINT_OBJECTS_SCRIPT`], and keeps the secrets of each new blob.
    ///
    /// For each version there is a line `ID TYPE SIZE` and then the content, or a line that ends in `missing`.
    fn read_objects(&mut self, mut output: &[u8], versions: &Versions, secret_files: &SecretFiles) {
        let mut values = ValueSet::default();
        for path in versions.values() {
            let Some(line_end) = memchr::memchr(b'\n', output) else {
                break;
            };
            let header = String::from_utf8_lossy(&output[..line_end]);
            output = &output[line_end + 1..];
            let header_fields: Vec<&str> = header.split(' ').collect();
            let [id, kind, size_field] = header_fields[..] else {
                continue;
            };
            let Ok(size) = size_field.parse::<usize>() else {
                continue;
            };

            let content = &output[..size.min(output.len()).min(MAX_HIDDEN_FILE_BYTES)];
            output = output.get(size + 1..).unwrap_or_default();
            if kind != "blob" || self.blobs.contains(id) {
                continue;
            }
            self.blobs.insert(id.to_owned());

            let text = decode_file(content).unwrap_or_default();
            values.add_all(&secret_values_in_file(path, &text, Origin::SecretFile));
            if secret_files.matches_hidden_pattern(path) {
                add_whole_content(&text, &mut values);
            }
        }
        if !values.is_empty() {
            self.value_sets.push(Arc::new(values));
        }
    }
}
