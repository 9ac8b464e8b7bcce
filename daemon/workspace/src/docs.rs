//! Chooses and reads a repository's docs and CI workflows.

use std::path::Path;

use devhelp_base::files::read_text;

const MAX_FILES: usize = 400;
const MAX_TOTAL_BYTES: usize = 4 << 20;

/// A file whose name starts with one of these says nothing about how to work in the repository.
const IRRELEVANT_NAMES: [&str; 7] = [
    "changelog",
    "changes",
    "history",
    "news",
    "license",
    "licence",
    "code_of_conduct",
];
/// A file whose name holds one of these is written for contributors.
const CONTRIBUTOR_NAMES: [&str; 8] = [
    "readme",
    "contribut",
    "develop",
    "agents",
    "hacking",
    "testing",
    "setup",
    "deploy",
];

/// Whether the file at `path`, which is relative to the workspace, is a doc or a CI workflow.
pub fn is_doc(path: &Path) -> bool {
    let extension = path
        .extension()
        .and_then(|extension| extension.to_str())
        .unwrap_or_default();
    match extension {
        "md" | "mdx" | "rst" | "adoc" => {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
            !IRRELEVANT_NAMES.iter().any(|name| stem.starts_with(name))
        }
        "yml" | "yaml" => {
            path.starts_with(".github/workflows")
                || path.starts_with(".circleci")
                || path == Path::new(".gitlab-ci.yml")
        }
        _ => false,
    }
}

/// Keeps the files that are most likely to tell a newcomer how to work here, best first.
pub fn most_relevant(mut files: Vec<String>) -> Vec<String> {
    files.sort_by_cached_key(|file| {
        let lowercase = file.to_lowercase();
        (relevance_rank(&lowercase), lowercase)
    });
    files.truncate(MAX_FILES);
    files
}

/// Lower is better. A file that is not written for contributors ranks as if it were two directories deeper.
fn relevance_rank(lowercase_path: &str) -> usize {
    let depth = lowercase_path.matches('/').count();
    let name = lowercase_path.rsplit('/').next().unwrap_or_default();
    if CONTRIBUTOR_NAMES.iter().any(|part| name.contains(part)) {
        depth
    } else {
        depth + 2
    }
}

/// Each file's path and text, read one at a time until [`MAX_TOTAL_BYTES`] is reached. Unreadable files are skipped.
pub fn read_all<'a>(root: &'a Path, files: &'a [String]) -> impl Iterator<Item = (&'a str, String)> {
    let mut unread = files.iter();
    let mut bytes_read = 0;
    std::iter::from_fn(move || {
        while bytes_read < MAX_TOTAL_BYTES {
            let file = unread.next()?;
            let path = root.join(file);
            // A link could lead to a secret file, or out of the workspace.
            if !path.is_symlink()
                && let Ok(text) = read_text(&path)
            {
                bytes_read += text.len();
                return Some((file.as_str(), text));
            }
        }
        None
    })
}
