//! Learns what secret files held in earlier commits, before a git command can print it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::encoded::text_of;
use super::gather::{HIDDEN_IN_ALL, HIDDEN_PER_FILE};
use super::known::{Certainty, Known};
use super::values::{Origin, in_file, whole_content};
use super::{Masker, SecretFiles};
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;
use crate::stamp::Stamp;

/// The git commands that print an old version of a file, or put one in the work tree.
const REACHING_BACK: &str = "annotate archive blame cat-file checkout diff diff-tree format-patch grep log reflog reset \
    restore revert show stash switch whatchanged worktree -p -v --patch --verbose";
/// Lists the files that the newest commits changed, but for the commits on standard input.
const LIST: &str = "exec git -C \"$1\" log --all --reflog --stdin --ignore-missing -n 5000 --root -c --raw --no-abbrev \
    --no-renames --no-relative --no-show-signature --no-color --format=%H -z";
const PRINT: &str = "GIT_NO_LAZY_FETCH=1 git -C \"$1\" cat-file --batch | head -c \"$2\"";
const MOST_VERSIONS: usize = 2000;
const MOST_REPOSITORIES: usize = 16;

/// What is known of one repository, so that only new commits are read.
#[derive(Clone, Default)]
struct History {
    /// Which files counted as secret.
    patterns: Vec<String>,
    stamps: Vec<Option<Stamp>>,
    commits: HashSet<String>,
    blobs: HashSet<String>,
    values: Vec<Arc<Known>>,
}

static HISTORIES: LazyLock<Mutex<HashMap<PathBuf, Arc<History>>>> = LazyLock::new(Mutex::default);

/// Runs a command in the sandbox with the given input, and returns what it printed.
pub trait RunConfined: Sync {
    fn run(&self, argv: Vec<String>, stdin: String) -> impl Future<Output = Result<Vec<u8>>> + Send;
}

/// `command` is the text of what is about to run in `dir`.
pub async fn learn_history(
    masker: &Masker,
    sandbox: &impl RunConfined,
    index: &WorkspaceIndex,
    command: &str,
    dir: &Path,
) {
    let words = || command.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let reaches_back = words().any(|word| word == "git")
        && words()
            .skip_while(|word| *word != "git")
            .any(|word| REACHING_BACK.split(' ').any(|known| known == word));
    if !reaches_back {
        return;
    }
    let is_concerned = |nested: &&PathBuf| {
        dir.starts_with(nested) || command.contains(&*nested.file_name().unwrap_or_default().to_string_lossy())
    };
    for repository in std::iter::once(&index.root).chain(index.nested_repositories.iter().filter(is_concerned)) {
        match history(sandbox, index, repository).await {
            Ok(history) => history.values.iter().for_each(|set| masker.learn_set(set.clone())),
            // Then the command's own git is as unable to read it.
            Err(error) => tracing::debug!("cannot read the history: {}", masker.mask(&format!("{error:#}"))),
        }
    }
}

async fn history(sandbox: &impl RunConfined, index: &WorkspaceIndex, repository: &Path) -> Result<Arc<History>> {
    let (Some(git), Ok(secret_files)) = (GitDirs::of(repository), &index.secret_files) else {
        return Ok(Arc::default());
    };
    let mut tracked = index.tracked.lookup();
    let tracked: Vec<&PathBuf> = index
        .secret_paths
        .iter()
        .filter(|path| path.starts_with(repository) && tracked.holds(path))
        .collect();
    // A commit, a fetch and a stash each change one of these. What is staged matters only for a secret file.
    let marks = ["refs/heads", "packed-refs", "objects/pack", "logs/refs/stash"].map(|name| git.common.join(name));
    let mut marks = [
        &marks[..],
        &["HEAD", "logs/HEAD", "FETCH_HEAD"].map(|name| git.own.join(name)),
    ]
    .concat();
    if !tracked.is_empty() {
        marks.push(git.own.join("index"));
    }
    let stamps: Vec<Option<Stamp>> = marks.iter().map(|mark| Stamp::of(mark)).collect();
    let patterns = secret_files.configured_patterns();
    let known = HISTORIES
        .lock()
        .get(repository)
        .filter(|known| known.patterns == patterns)
        .cloned()
        .unwrap_or_default();
    if known.stamps == stamps {
        return Ok(known);
    }

    let mut history = History {
        patterns,
        stamps,
        ..History::clone(&known)
    };
    let git = async |script: &str, input: String| {
        let argv = [
            "/bin/sh",
            "-c",
            script,
            "sh",
            &repository.to_string_lossy(),
            &HIDDEN_IN_ALL.to_string(),
        ];
        let argv = argv.map(str::to_owned).to_vec();

        // Confined, because a repository's settings can make git run its code.
        sandbox.run(argv, input).await
    };
    let listing = git(
        LIST,
        history.commits.iter().map(|commit| format!("^{commit}\n")).collect(),
    )
    .await?;
    let prefix = repository.strip_prefix(&index.root)?;
    // The staged and the committed version come first, however old the commit that made them.
    let mut versions = IndexMap::new();
    for path in tracked.into_iter().take(MOST_VERSIONS / 4) {
        let inside = path.strip_prefix(repository)?;
        let Some(name) = inside.to_str().filter(|name| !name.contains('\n')) else {
            continue;
        };
        versions.extend([":0", "HEAD"].map(|place| (format!("{place}:{name}"), prefix.join(inside))));
    }
    tokio::task::block_in_place(|| history.read_listing(&listing, prefix, secret_files, &mut versions));
    if !versions.is_empty() {
        let printed = git(PRINT, versions.keys().map(|name| format!("{name}\n")).collect()).await?;
        tokio::task::block_in_place(|| history.read_versions(&printed, versions.values(), secret_files));
    }
    let history = Arc::new(history);
    let mut histories = HISTORIES.lock();
    if histories.len() >= MOST_REPOSITORIES {
        histories.clear();
    }
    histories.insert(repository.to_owned(), history.clone());
    Ok(history)
}

impl History {
    /// Its fields end in a zero. Each is a commit, or `:MODE MODE BLOB BLOB STATUS` with a path in the next.
    fn read_listing(
        &mut self,
        listing: &[u8],
        prefix: &Path,
        files: &SecretFiles,
        found: &mut IndexMap<String, PathBuf>,
    ) {
        let is_id = |word: &&str| word.len() >= 40 && word.contains(|c| c != '0');
        let mut are_secret: HashMap<&[u8], bool> = HashMap::new();
        let mut fields = listing.split(|byte| *byte == 0);
        while let Some(field) = fields.next() {
            let field = String::from_utf8_lossy(field);
            let ids = field.split_whitespace().filter(is_id);
            if !field.trim_start().starts_with(':') {
                self.commits.extend(ids.map(str::to_owned));
                continue;
            }
            let name = fields.next().unwrap_or_default();
            let path = || prefix.join(OsStr::from_bytes(name));
            if found.len() < MOST_VERSIONS && *are_secret.entry(name).or_insert_with(|| files.covers(&path(), false)) {
                found.extend(
                    ids.filter(|id| !self.blobs.contains(*id))
                        .map(|id| (id.to_owned(), path())),
                );
            }
        }
    }

    /// For each path there is a line `ID TYPE SIZE` and the content, or a line that ends in `missing`.
    fn read_versions<'a>(&mut self, mut printed: &[u8], paths: impl Iterator<Item = &'a PathBuf>, files: &SecretFiles) {
        let mut values = Known::default();
        for path in paths {
            let Some(line_end) = memchr::memchr(b'\n', printed) else {
                break;
            };
            let header = String::from_utf8_lossy(&printed[..line_end]).into_owned();
            printed = &printed[line_end + 1..];
            let [id, kind, size] = header.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let Ok(size) = size.parse::<usize>() else { continue };
            let content = &printed[..size.min(printed.len()).min(HIDDEN_PER_FILE)];
            printed = printed.get(size + 1..).unwrap_or_default();
            if kind != "blob" || !self.blobs.insert(id.to_owned()) {
                continue;
            }
            let text = text_of(content).unwrap_or_default();
            in_file(path, &text, Origin::SecretFile)
                .iter()
                .for_each(|(value, sure)| values.add(value, *sure));
            if files.is_configured(path) {
                whole_content(&text).for_each(|part| values.add(part, Certainty::Likely));
            }
        }
        if !values.is_empty() {
            self.values.push(Arc::new(values));
        }
    }
}
