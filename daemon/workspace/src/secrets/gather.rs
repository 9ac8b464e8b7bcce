//! Collects the secret values of the caller's variables and the workspace's files.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_base::config::{Config, key_variables};
use devhelp_base::files::open_regular;
use devhelp_proto::bad_input;
use devhelp_proto::limits::MIB;
use parking_lot::Mutex;

use super::encoded::text_of;
use super::files::is_promising;
use super::known::{Certainty, Known, Value};
use super::values::{Origin, in_file, in_variable, whole_content};
use super::{Masker, is_dotenv};
use crate::folders::Folder;
use crate::git::{GitDirs, IgnoreRules};
use crate::index::WorkspaceIndex;
use crate::layer::OverlayLayer;
use crate::stamp::Stamp;

const MOST_FILES: usize = 500;
const LARGEST_FILE: usize = 256 << 10;
/// A request waits while files are parsed, so each kind of file gets only so many bytes in all.
const SECRET_FILES_IN_ALL: usize = 4 * MIB;
const OTHER_FILES_IN_ALL: usize = MIB;
const LARGEST_DOTENV: usize = 8 * MIB;
/// What a team hides can be a whole data set. This much of each file is known, and this much in all.
pub const HIDDEN_PER_FILE: usize = 2 * MIB;
pub const HIDDEN_IN_ALL: usize = 8 * MIB;

/// What has been read, so that the next request only compares stamps.
static PARSED: LazyLock<Mutex<HashMap<(PathBuf, Origin), Parsed>>> = LazyLock::new(Mutex::default);
/// By workspace, for the files in `hidden` that git tracks.
static HIDDEN: LazyLock<Mutex<HashMap<PathBuf, Hidden>>> = LazyLock::new(Mutex::default);

type Parsed = (Stamp, Arc<[Value]>);
type Hidden = (Vec<(PathBuf, Option<Stamp>)>, Arc<Known>);

pub fn gather(caller: &Caller, config: &Config, index: &Arc<WorkspaceIndex>) -> Result<Masker> {
    let masker = Masker::for_workspace(index);
    let declared: Vec<&str> = index.catalog.declared_secrets().chain(key_variables(config)).collect();
    for (name, value) in &caller.env {
        masker.learn(&in_variable(
            name,
            &value.to_string_lossy(),
            declared.contains(&name.as_str()),
        ));
    }
    if let Some(file) = learn_workspace(&masker, caller, index) {
        let limit = LARGEST_DOTENV / MIB;
        bad_input!(
            "{} is larger than the limit of {limit} MiB, so its values cannot be masked. Shorten or move it",
            file.display()
        );
    }
    Ok(masker)
}

/// Reads the files that are new or have changed. Returns a `.env` file that is too large to read whole, if there is one.
pub fn learn_workspace(masker: &Masker, caller: &Caller, index: &WorkspaceIndex) -> Option<PathBuf> {
    let handed_over = index
        .catalog
        .declared_secrets()
        .map(|it| caller.expand(caller.var(it).unwrap_or(it), &index.root));
    let (dotenvs, others): (Vec<PathBuf>, Vec<PathBuf>) =
        index.secret_paths.iter().cloned().partition(|it| is_dotenv(it));
    let mut too_large = None;
    for file in handed_over.chain(dotenvs).flat_map(files_at) {
        let is_whole = learn_file(masker, &file, Origin::SecretFile, LARGEST_DOTENV);
        if !is_whole && is_dotenv(&file) {
            too_large = Some(file);
        }
    }
    let others = others.into_iter().flat_map(files_at).take(MOST_FILES);
    learn_within(
        masker,
        others.map(|file| (file, Origin::SecretFile)),
        SECRET_FILES_IN_ALL,
    );
    let repositories = std::iter::once(&index.root).chain(&index.nested_repositories);
    for config in repositories
        .filter_map(|root| GitDirs::of(root))
        .flat_map(|git| git.configs())
    {
        learn_file(masker, &config, Origin::Settings, LARGEST_FILE);
    }
    let ignored = index.ignored_files().into_iter().map(|file| {
        let origin = origin_of_ignored(&file, index);
        (file, origin)
    });
    let uncommitted = index.uncommitted_settings().into_iter().map(|file| {
        let is_code = Origin::of_ignored_file(&file) == Origin::Code;
        (file, if is_code { Origin::Code } else { Origin::Uncommitted })
    });
    learn_within(masker, ignored.chain(uncommitted), OTHER_FILES_IN_ALL);
    learn_hidden(masker, index);
    too_large
}

/// Reads `budget` bytes at most: the likeliest files first, and among those the smallest.
fn learn_within(masker: &Masker, files: impl Iterator<Item = (PathBuf, Origin)>, budget: usize) {
    /// Settings are short, and data is not.
    const SMALL: u64 = 8 << 10;
    let now = SystemTime::now();
    let mut files: Vec<_> = files
        .filter_map(|(file, origin)| Some((Stamp::of(&file)?, file, origin)))
        .collect();
    files.retain(|(stamp, ..)| stamp.size() <= LARGEST_FILE as u64);
    if files.iter().map(|(stamp, ..)| stamp.size()).sum::<u64>() > budget as u64 {
        files.sort_by_cached_key(|(stamp, file, origin)| {
            let is_likely = *origin == Origin::SecretFile || stamp.size() <= SMALL || is_promising(file);
            (!is_likely, stamp.size())
        });
    }
    let mut room = budget;
    for (stamp, file, origin) in files {
        if let Some(left) = room.checked_sub(stamp.size() as usize) {
            room = left;
            learn_version(masker, &file, origin, stamp, now);
        }
    }
}

fn origin_of_ignored(file: &Path, index: &WorkspaceIndex) -> Origin {
    let inside = file.strip_prefix(&index.root).unwrap_or(file);
    let is_built = inside
        .parent()
        .into_iter()
        .flatten()
        .any(|folder| Folder::named(folder).is_some());
    // People keep their own scripts in `bin/` and `build/`.
    let is_script = file
        .extension()
        .is_some_and(|ending| ["sh", "bash", "zsh"].iter().any(|known| ending == *known));
    if is_built && !is_script {
        Origin::Generated
    } else {
        Origin::of_ignored_file(file)
    }
}

/// The same for what a command has written to a view of the workspace.
pub fn learn_view(masker: &Masker, index: &WorkspaceIndex, layers: &[OverlayLayer], rules: &mut Option<IgnoreRules>) {
    let Ok(secret_files) = &index.secret_files else { return };
    let mut files = Vec::new();
    for layer in layers.iter().filter(|layer| layer.real == index.root) {
        for inside in written_files(&layer.upper) {
            let origin = if secret_files.covers(&inside, false) {
                Origin::SecretFile
            } else if !super::may_hold_settings(&inside) {
                continue;
            } else if rules
                .get_or_insert_with(|| IgnoreRules::new(&index.root))
                .ignores(&inside, false)
            {
                origin_of_ignored(&inside, index)
            } else {
                continue;
            };
            files.push((layer.upper.join(inside), origin));
        }
    }
    learn_within(masker, files.into_iter(), OTHER_FILES_IN_ALL);
}

/// The files in a view's upper layer, relative to it, from the top down. A build or an install can write any number of
/// them, so this stays near the top of those.
fn written_files(upper: &Path) -> Vec<PathBuf> {
    const MOST_ENTRIES: usize = 1000;
    const DEPTH_IN_BUILD: usize = 2;
    let mut files = Vec::new();
    let mut pending = VecDeque::from([(PathBuf::new(), usize::MAX)]);
    let mut seen = 0;
    while let Some((dir, depth_left)) = pending.pop_front().filter(|_| seen < MOST_ENTRIES) {
        for entry in std::fs::read_dir(upper.join(&dir))
            .into_iter()
            .flatten()
            .flatten()
            .take(MOST_ENTRIES)
        {
            seen += 1;
            let name = entry.file_name();
            let Ok(kind) = entry.file_type() else { continue };
            if kind.is_file() {
                files.push(dir.join(name));
            } else if kind.is_dir() && depth_left > 1 && name != ".git" && name != "target" {
                match Folder::named(&name) {
                    Some(Folder::Dependencies) => {}
                    Some(Folder::Build) => pending.push_back((dir.join(name), DEPTH_IN_BUILD.min(depth_left - 1))),
                    None => pending.push_back((dir.join(name), depth_left - 1)),
                }
            }
        }
    }
    files
}

fn files_at(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.flatten().take(MOST_FILES).map(|entry| entry.path()).collect(),
        Err(_) => vec![path],
    }
}

/// Returns false if the file is larger than `largest`.
fn learn_file(masker: &Masker, file: &Path, origin: Origin, largest: usize) -> bool {
    let now = SystemTime::now();
    let Some(stamp) = Stamp::of(file) else { return true };
    if stamp.size() > largest as u64 {
        return false;
    }
    learn_version(masker, file, origin, stamp, now);
    true
}

/// `stamp` was taken after `now`.
fn learn_version(masker: &Masker, file: &Path, origin: Origin, stamp: Stamp, now: SystemTime) {
    const MOST_PARSED: usize = 4096;
    if masker.files_read().lock().get(file) == Some(&stamp) {
        return;
    }
    let key = (file.to_owned(), origin);
    let parsed = PARSED
        .lock()
        .get(&key)
        .filter(|(then, _)| *then == stamp)
        .map(|(_, values)| values.clone());
    let parse = || in_file(file, &read_start(file, LARGEST_DOTENV).unwrap_or_default(), origin).into();
    let values = parsed.unwrap_or_else(|| tokio::task::block_in_place(parse));
    masker.learn(&values);
    if stamp.settled_before(now) {
        masker.files_read().lock().insert(file.to_owned(), stamp);
        let mut parsed = PARSED.lock();
        if parsed.len() >= MOST_PARSED {
            parsed.clear();
        }
        parsed.insert(key, (stamp, values));
    }
}

/// The text of a file's first `most` bytes.
fn read_start(file: &Path, most: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_regular(file)?.take(most as u64).read_to_end(&mut bytes)?;
    text_of(&bytes).ok_or(io::ErrorKind::InvalidData.into())
}

pub fn read_dotenv(file: &Path) -> io::Result<String> {
    read_start(file, LARGEST_DOTENV)
}

/// Git has to find a tracked file as it is, so commands can read it. Then all that it says is masked.
fn learn_hidden(masker: &Masker, index: &WorkspaceIndex) {
    const MOST_WORKSPACES: usize = 16;
    let files: Vec<(PathBuf, Option<Stamp>)> = index.tracked_hidden().map(|it| (it.clone(), Stamp::of(it))).collect();
    if files.is_empty() {
        return;
    }
    let known = HIDDEN
        .lock()
        .get(&index.root)
        .filter(|(then, _)| *then == files)
        .map(|(_, set)| set.clone());
    if let Some(set) = known {
        return masker.learn_set(set);
    }
    let now = SystemTime::now();
    let mut smallest_first: Vec<_> = files
        .iter()
        .filter_map(|(file, stamp)| Some((stamp.as_ref()?.size(), file)))
        .collect();
    smallest_first.sort();
    let mut set = Known::default();
    let mut room = HIDDEN_IN_ALL;
    tokio::task::block_in_place(|| {
        for (_, file) in smallest_first {
            let text = read_start(file, HIDDEN_PER_FILE.min(room)).unwrap_or_default();
            room = room.saturating_sub(text.len());
            whole_content(&text).for_each(|part| set.add(part, Certainty::Likely));
        }
    });
    let set = Arc::new(set);
    masker.learn_set(set.clone());
    if files
        .iter()
        .filter_map(|(_, stamp)| *stamp)
        .all(|stamp| stamp.settled_before(now))
    {
        let mut hidden = HIDDEN.lock();
        if hidden.len() >= MOST_WORKSPACES {
            hidden.clear();
        }
        hidden.insert(index.root.clone(), (files, set));
    }
}
