//! Finds where placeholders ended up in what a command wrote.

use std::collections::VecDeque;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use devhelp_base::files::{open_regular, read_text};
use devhelp_workspace::changes::loose_objects_for;
use devhelp_workspace::folders::Folder;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::secrets::PLACEHOLDER;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::RunDir;
use super::withheld::dotenv_stand_ins;
use crate::process::Launch;

/// A big build must not wait long for this, so it reads only so much, and the smallest files first.
const MOST_ENTRIES: usize = 20_000;
const MOST_READ: u64 = 32 << 20;
const MOST_UNPACKED: usize = 8 << 20;

/// Paths are those of the real workspace.
#[derive(Default)]
pub struct Spread {
    /// Copies of a stand-in, which have been taken out of the view.
    pub copies: Vec<PathBuf>,
    pub with_placeholder: Vec<PathBuf>,
    /// A stand-in was put into git, as `git add -f` and `git stash --all` do.
    pub is_in_git: bool,
    /// Some other content with a placeholder was.
    pub has_placeholder_in_git: bool,
}

struct Written {
    staged: PathBuf,
    real: PathBuf,
    size: u64,
}

/// Call once the command has ended. A copy of a stand-in would pass for a backup of the real file.
pub fn check_spread(launch: &Launch, run_dir: &mut RunDir, index: &WorkspaceIndex) -> Spread {
    let stand_ins: Vec<&str> = dotenv_stand_ins(launch).map(|(_, text)| text.as_str()).collect();
    let mut spread = Spread::default();
    if stand_ins.is_empty()
        && !launch
            .env
            .iter()
            .any(|(_, value)| holds_placeholder(value.as_encoded_bytes()))
    {
        return spread;
    }
    let layers = run_dir
        .layers
        .iter()
        .filter(|layer| layer.real.starts_with(&index.root));
    let written = written_below(
        layers.map(|layer| (layer.upper.clone(), layer.real.clone())).collect(),
        run_dir,
    );
    for Written { staged, real, .. } in written {
        if run_dir.hidden.contains(&real) {
            continue;
        }
        let content = read(&staged, MOST_READ);
        if stand_ins.iter().any(|text| text.as_bytes() == content) && fs::remove_file(&staged).is_ok() {
            if real.exists() {
                run_dir.hidden.push(real.clone());
            }
            spread.copies.push(real);
        } else if holds_placeholder(&content) && !holds_placeholder(read_text(&real).unwrap_or_default().as_bytes()) {
            spread.with_placeholder.push(real);
        }
    }
    if let Some(objects) = new_objects(run_dir, &index.root) {
        spread.is_in_git = stand_ins
            .iter()
            .any(|text| loose_objects_for(&objects, text.as_bytes()).any(|object| object.exists()));
        spread.has_placeholder_in_git = any_object_holds_placeholder(&objects, run_dir);
    }
    spread
}

/// The files that this run wrote, smallest first. `pending` has directories of the view, each with its real path.
fn written_below(mut pending: VecDeque<(PathBuf, PathBuf)>, run_dir: &RunDir) -> Vec<Written> {
    const COMPILED: [&str; 7] = ["a", "d", "o", "obj", "pyc", "rlib", "rmeta"];
    let mut files = Vec::new();
    let mut seen = 0;
    while let Some((staged_dir, real_dir)) = pending.pop_front() {
        for entry in fs::read_dir(&staged_dir)
            .into_iter()
            .flatten()
            .flatten()
            .take(MOST_ENTRIES - seen)
        {
            seen += 1;
            let name = entry.file_name();
            let staged = entry.path();
            let real = real_dir.join(&name);
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_installed = matches!(Folder::named(&name), Some(Folder::Dependencies));
                let is_compilers = [".fingerprint", "incremental", "deps"].iter().any(|it| name == *it);
                if name != ".git" && !is_installed && !(is_compilers && real.iter().any(|part| part == "target")) {
                    pending.push_back((staged, real));
                }
            } else if !COMPILED
                .iter()
                .any(|ending| staged.extension().is_some_and(|it| it == *ending))
                && let Ok(file) = entry.metadata()
                && file.is_file()
                && file.modified().is_ok_and(|time| time >= run_dir.started)
            {
                files.push(Written {
                    staged,
                    real,
                    size: file.len(),
                });
            }
        }
    }
    files.sort_by_key(|file| file.size);
    let mut total = 0;
    files.retain(|file| {
        total += file.size;
        total <= MOST_READ
    });
    files
}

fn read(file: &Path, most: u64) -> Vec<u8> {
    let mut content = Vec::new();
    let _ = open_regular(file).and_then(|file| file.take(most).read_to_end(&mut content));
    content
}

fn holds_placeholder(content: &[u8]) -> bool {
    memchr::memmem::find(content, PLACEHOLDER.as_bytes()).is_some()
}

/// Where the view has the objects that git wrote.
fn new_objects(run_dir: &RunDir, root: &Path) -> Option<PathBuf> {
    let git = GitDirs::of(root)?;
    let in_view = run_dir
        .layers
        .iter()
        .find_map(|layer| Some(layer.upper.join(git.common.strip_prefix(&layer.real).ok()?)))?;
    Some(in_view.join("objects")).filter(|objects| objects.exists())
}

/// `git add` and `git commit` write loose objects, which are zlib streams. A pack is none, and yields nothing.
fn any_object_holds_placeholder(objects: &Path, run_dir: &RunDir) -> bool {
    let mut room = MOST_UNPACKED;
    for object in written_below(VecDeque::from([(objects.to_owned(), PathBuf::new())]), run_dir) {
        let packed = read(&object.staged, room as u64);
        let content = decompress_to_vec_zlib_with_limit(&packed, room).unwrap_or_else(|cut| cut.output);
        if holds_placeholder(&content) {
            return true;
        }
        room = room.saturating_sub(content.len());
        if room == 0 {
            break;
        }
    }
    false
}
