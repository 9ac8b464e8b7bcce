//! Asks git which files have uncommitted changes.
//!
//! Only git itself knows its filters and line endings. It runs in the sandbox, since filters can run code.

use std::ffi::OsStr;
use std::io::BufRead;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use devhelp_workspace::changes::{StagedFile, Uncommitted};
use tokio::task::block_in_place;

use crate::context::TurnContext;

/// With more paths than this, the status of the whole repository is quicker.
const MAX_PATHSPECS: usize = 100;
/// Any further edited file counts as changed from empty, which can only add a question.
const MAX_COMPARED_FILES: usize = 200;
/// An entry of `git status --porcelain` has two status letters and a space before its path.
const STATUS_PREFIX_BYTES: usize = 3;

pub async fn find_uncommitted(ctx: &TurnContext, repository: &Path, paths: &[&Path]) -> Result<Uncommitted> {
    let mut args = vec![
        "status",
        "--porcelain=v1",
        "-z",
        "--untracked-files=all",
        "--no-renames",
        "--",
    ];
    args.extend(pathspecs(repository, paths));
    let status = run_git(ctx, repository, &args, None).await?;

    let mut uncommitted = block_in_place(|| parse_status(repository, &status));
    load_committed_contents(ctx, repository, paths, &mut uncommitted).await?;
    Ok(uncommitted)
}

/// The files whose staged version differs from `HEAD`'s.
pub async fn find_staged(ctx: &TurnContext, repository: &Path) -> Result<Vec<StagedFile>> {
    let args = [
        "diff-index",
        "--cached",
        "--no-renames",
        "--diff-filter=AM",
        "-z",
        "HEAD",
        "--",
    ];
    let output = run_git(ctx, repository, &args, None).await?;
    // Each entry is `:MODE MODE OLD NEW STATUS` and then the path.
    let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
    let parse = |entry: &[&[u8]]| {
        Some(StagedFile {
            id: str::from_utf8(entry[0]).ok()?.split(' ').nth(3)?.to_owned(),
            path: repository.join(OsStr::from_bytes(entry[1])),
        })
    };
    Ok(fields.chunks_exact(2).filter_map(parse).collect())
}

/// An empty result stands for the whole repository.
fn pathspecs<'a>(repository: &Path, paths: &[&'a Path]) -> Vec<&'a str> {
    if paths.len() > MAX_PATHSPECS {
        return Vec::new();
    }
    let names: Option<Vec<&str>> = paths.iter().map(|path| name_in(repository, path)).collect();
    names.unwrap_or_default()
}

/// The relative name of `path`, if it can be passed to git as a line of text.
fn name_in<'a>(repository: &Path, path: &'a Path) -> Option<&'a str> {
    let name = path.strip_prefix(repository).ok()?.to_str()?;
    if name.contains('\n') {
        return None;
    }
    Some(name)
}

/// Lists the files in `status` that still exist. The committed content of each edited file is left empty.
fn parse_status(repository: &Path, status: &[u8]) -> Uncommitted {
    let mut uncommitted = Uncommitted::new();
    for entry in status.split(|byte| *byte == 0) {
        if entry.len() <= STATUS_PREFIX_BYTES {
            continue;
        }
        let name = OsStr::from_bytes(&entry[STATUS_PREFIX_BYTES..]);
        // Collecting the components drops the slash after a directory's name.
        let path: PathBuf = repository.join(name).components().collect();
        if path.symlink_metadata().is_err() {
            continue;
        }
        let is_new = matches!(entry[0], b'?' | b'A');
        let committed_content = if is_new { None } else { Some(Vec::new()) };
        uncommitted.insert(path, committed_content);
    }
    uncommitted
}

/// Fills in the content at `HEAD` of each edited file among `paths`.
async fn load_committed_contents(
    ctx: &TurnContext,
    repository: &Path,
    paths: &[&Path],
    uncommitted: &mut Uncommitted,
) -> Result<()> {
    let mut edited_paths = Vec::new();
    let mut queries = String::new();
    for &path in paths {
        if edited_paths.len() == MAX_COMPARED_FILES {
            break;
        }
        let is_edited = matches!(uncommitted.get(path), Some(Some(_)));
        if is_edited && let Some(name) = name_in(repository, path) {
            edited_paths.push(path);
            queries += &format!("HEAD:{name}\n");
        }
    }
    if edited_paths.is_empty() {
        return Ok(());
    }

    let output = run_git(ctx, repository, &["cat-file", "--batch=%(objectsize)"], Some(queries)).await?;
    let mut unread = output.as_slice();
    for path in edited_paths {
        if let Some(content) = read_object(&mut unread)? {
            uncommitted.insert(path.to_owned(), Some(content));
        }
    }
    Ok(())
}

/// Reads one reply of `git cat-file --batch`: a line with the size, then the content and a newline. Returns `None` for
/// a missing object, whose reply is a single line.
fn read_object(unread: &mut &[u8]) -> Result<Option<Vec<u8>>> {
    let mut header = String::new();
    unread.read_line(&mut header)?;
    let Ok(size) = header.trim().parse() else {
        return Ok(None);
    };
    let Some((content, rest)) = unread.split_at_checked(size) else {
        return Ok(None);
    };
    *unread = rest.get(1..).unwrap_or_default();
    Ok(Some(content.to_vec()))
}

async fn run_git(ctx: &TurnContext, repository: &Path, args: &[&str], stdin: Option<String>) -> Result<Vec<u8>> {
    let dir = repository.to_string_lossy();
    let prefix = ["git", "-C", &dir, "-c", "core.fsmonitor=false", "--literal-pathspecs"];
    let argv = prefix.iter().chain(args).map(|word| word.to_string()).collect();
    ctx.sandbox.capture(&ctx.env.sandbox_inputs(), argv, stdin).await
}
