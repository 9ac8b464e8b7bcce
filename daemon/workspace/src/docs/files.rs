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
const CONTRIBUTOR_NAMES: [&str; 10] = [
    "readme",
    "install",
    "building",
    "contribut",
    "develop",
    "agents",
    "hacking",
    "testing",
    "setup",
    "deploy",
];

/// The names, in lower case, of the docs that often have no extension, or `.txt`.
const PLAIN_TEXT_NAMES: [&str; 8] = [
    "readme",
    "install",
    "hacking",
    "contributing",
    "building",
    "developing",
    "development",
    "testing",
];
/// CI ranks after the contributors' docs of the root and of the folders in it.
const CI_RANK: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Markdown,
    Mdx,
    ReStructuredText,
    AsciiDoc,
    PlainText,
    Ci(CiService),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CiService {
    GitHub,
    GitLab,
    Circle,
    Travis,
}

impl Format {
    /// The format of the file at `path`, which is relative to the workspace, if it is a doc or a CI workflow.
    pub fn of(path: &Path) -> Option<Self> {
        let stem = path.file_stem()?.to_str()?;
        let is_plain_text_name = || PLAIN_TEXT_NAMES.iter().any(|name| stem.eq_ignore_ascii_case(name));
        let format = match path.extension().unwrap_or_default().to_str()? {
            "md" | "markdown" => Self::Markdown,
            "mdx" => Self::Mdx,
            "rst" => Self::ReStructuredText,
            "adoc" | "asciidoc" => Self::AsciiDoc,
            "txt" if is_plain_text_name() => Self::PlainText,
            // In lower case, `install` is a script.
            "" if is_plain_text_name() && stem.starts_with(char::is_uppercase) => Self::PlainText,
            "yml" | "yaml" => return CiService::of(path).map(Self::Ci),
            _ => return None,
        };
        let stem = stem.to_lowercase();
        let is_irrelevant = IRRELEVANT_NAMES.iter().any(|name| stem.starts_with(name));
        (!is_irrelevant).then_some(format)
    }
}

impl CiService {
    fn of(path: &Path) -> Option<Self> {
        if path.starts_with(".github/workflows") {
            Some(Self::GitHub)
        } else if path.starts_with(".circleci") {
            Some(Self::Circle)
        } else if path == Path::new(".gitlab-ci.yml") {
            Some(Self::GitLab)
        } else if path == Path::new(".travis.yml") {
            Some(Self::Travis)
        } else {
            None
        }
    }
}

/// Whether the file at `path`, which is relative to the workspace, is a doc or a CI workflow.
pub fn is_doc(path: &Path) -> bool {
    Format::of(path).is_some()
}

/// Whether the file at `path`, which is relative to the workspace, is a CI workflow.
pub fn is_ci(path: &str) -> bool {
    matches!(Format::of(Path::new(path)), Some(Format::Ci(_)))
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
    if is_ci(lowercase_path) {
        return CI_RANK;
    }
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
