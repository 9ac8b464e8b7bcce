//! Finds where placeholders ended up in what a command wrote.

use std::collections::VecDeque;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devhelp_base::files::{open_regular, read_text};
use devhelp_workspace::changes::{change_time, loose_objects_for};
use devhelp_workspace::folders::Folder;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::secrets::PLACEHOLDER;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::RunDir;
use super::withheld::stand_ins_with_placeholders;
use crate::process::Launch;

/// A big build must not wait long for this check, so the check is limited, and reads the smallest files first.
const MAX_VISITED_ENTRIES: usize = 20_000;
const MAX_READ_BYTES: u64 = 32 << 20;
const MAX_UNPACKED_BYTES: usize = 8 << 20;

const COMPILER_OUTPUT_EXTENSIONS: [&str; 7] = ["a", "d", "o", "obj", "pyc", "rlib", "rmeta"];
/// The folders below `target` that hold only Cargo's intermediate files.
const CARGO_INTERNAL_DIRS: [&str; 3] = [".fingerprint", "incremental", "deps"];

/// Where placeholders ended up. The paths are those of the real workspace.
#[derive(Default)]
pub struct PlaceholderLeaks {
    /// Copies of a stand-in, which have been removed from the overlay.
    pub copies: Vec<PathBuf>,
    /// Files that have gained a placeholder.
    pub with_placeholder: Vec<PathBuf>,
    /// A stand-in was put into git, as `git add -f` and `git stash --all` do.
    pub is_in_git: bool,
    /// Some content with a placeholder was put into git.
    pub has_placeholder_in_git: bool,
}

struct WrittenFile {
    /// The file in the overlay's upper directory.
    upper: PathBuf,
    real: PathBuf,
    size: u64,
}

/// Call this after the command has ended.
/// Copies of a stand-in are removed: they would look like backups of the real file.
pub fn find_placeholder_leaks(launch: &Launch, run_dir: &mut RunDir, index: &WorkspaceIndex) -> PlaceholderLeaks {
    let mut placeholder_leaks = PlaceholderLeaks::default();
    let stand_ins: Vec<&str> = stand_ins_with_placeholders(launch)
        .map(|(_, text)| text.as_str())
        .collect();
    let mut variables = launch.env.iter();
    if stand_ins.is_empty() && !variables.any(|(_, value)| has_placeholder(value.as_encoded_bytes())) {
        return placeholder_leaks;
    }

    let workspace_dirs = run_dir
        .layers
        .iter()
        .filter(|layer| layer.real.starts_with(&index.root))
        .map(|layer| (layer.upper.clone(), layer.real.clone()))
        .collect();
    for WrittenFile { upper, real, .. } in written_files(workspace_dirs, run_dir.started) {
        if run_dir.hidden.contains(&real) {
            continue;
        }
        let content = read_up_to(&upper, MAX_READ_BYTES);
        let is_copy = stand_ins.iter().any(|text| text.as_bytes() == content);
        if is_copy && fs::remove_file(&upper).is_ok() {
            if real.exists() {
                run_dir.hidden.push(real.clone());
            }
            placeholder_leaks.copies.push(real);
        } else if has_placeholder(&content) && !has_placeholder(read_text(&real).unwrap_or_default().as_bytes()) {
            placeholder_leaks.with_placeholder.push(real);
        }
    }

    if let Some(objects) = new_objects_dir(run_dir, &index.root) {
        placeholder_leaks.is_in_git = stand_ins
            .iter()
            .any(|text| loose_objects_for(&objects, text.as_bytes()).any(|object| object.exists()));
        placeholder_leaks.has_placeholder_in_git = any_object_has(PLACEHOLDER.as_bytes(), &objects, run_dir.started);
    }
    placeholder_leaks
}

/// The files written since `started`, smallest first. `pending` holds upper directories, each with its real path.
fn written_files(mut pending: VecDeque<(PathBuf, PathBuf)>, started: SystemTime) -> Vec<WrittenFile> {
    let mut files = Vec::new();
    let mut visited = 0;
    while let Some((upper_dir, real_dir)) = pending.pop_front() {
        let entries = fs::read_dir(&upper_dir).into_iter().flatten().flatten();
        for entry in entries.take(MAX_VISITED_ENTRIES - visited) {
            visited += 1;
            let upper = entry.path();
            let real = real_dir.join(entry.file_name());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if !is_skipped_dir(&real) {
                    pending.push_back((upper, real));
                }
            } else if !is_compiler_output(&upper)
                && let Ok(metadata) = entry.metadata()
                && metadata.is_file()
                && change_time(&metadata) >= started
            {
                let size = metadata.len();
                files.push(WrittenFile { upper, real, size });
            }
        }
    }

    files.sort_by_key(|file| file.size);
    let mut total_bytes = 0;
    let mut within_limit = Vec::new();
    for file in files {
        total_bytes += file.size;
        if total_bytes > MAX_READ_BYTES {
            break;
        }
        within_limit.push(file);
    }
    within_limit
}

fn is_skipped_dir(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default();
    let is_cargo_internal =
        CARGO_INTERNAL_DIRS.iter().any(|internal| name == *internal) && dir.iter().any(|part| part == "target");
    name == ".git" || Folder::named(name) == Some(Folder::Dependencies) || is_cargo_internal
}

fn is_compiler_output(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    COMPILER_OUTPUT_EXTENSIONS.iter().any(|compiled| extension == *compiled)
}

/// Empty if the file cannot be read.
fn read_up_to(path: &Path, max_bytes: u64) -> Vec<u8> {
    let mut content = Vec::new();
    if let Ok(file) = open_regular(path) {
        let _ = file.take(max_bytes).read_to_end(&mut content);
    }
    content
}

fn has_placeholder(content: &[u8]) -> bool {
    memchr::memmem::find(content, PLACEHOLDER.as_bytes()).is_some()
}

/// Whether the command put `text` into git, in a file or in a commit's message.
pub(crate) fn is_in_new_git_objects(run_dir: &RunDir, root: &Path, text: &[u8]) -> bool {
    new_objects_dir(run_dir, root).is_some_and(|objects| any_object_has(text, &objects, run_dir.started))
}

/// Where the overlay has the objects that git wrote, if it wrote any.
fn new_objects_dir(run_dir: &RunDir, root: &Path) -> Option<PathBuf> {
    let git = GitDirs::of(root)?;
    let objects = run_dir.upper_path(&git.common)?.join("objects");
    objects.exists().then_some(objects)
}

/// `git add` and `git commit` write loose objects, which are zlib streams. A pack is not one, and yields nothing.
fn any_object_has(text: &[u8], objects: &Path, started: SystemTime) -> bool {
    let mut remaining_bytes = MAX_UNPACKED_BYTES;
    let dirs = VecDeque::from([(objects.to_owned(), PathBuf::new())]);
    for object in written_files(dirs, started) {
        let compressed = read_up_to(&object.upper, remaining_bytes as u64);
        let content =
            decompress_to_vec_zlib_with_limit(&compressed, remaining_bytes).unwrap_or_else(|partial| partial.output);
        if memchr::memmem::find(&content, text).is_some() {
            return true;
        }
        remaining_bytes = remaining_bytes.saturating_sub(content.len());
        if remaining_bytes == 0 {
            break;
        }
    }
    false
}
