//! What a repository's docs and CI workflows say: around each task's command, and in answer to a question.

use std::path::Path;

use devhelp_base::files::read_text;

const MOST_FILES: usize = 400;
const MOST_BYTES: usize = 4 << 20;

/// `path` is relative to the workspace.
pub fn is_doc(path: &Path) -> bool {
    const HISTORIES: [&str; 7] = [
        "changelog",
        "changes",
        "history",
        "news",
        "license",
        "licence",
        "code_of_conduct",
    ];
    let ending = path.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    match ending {
        "md" | "mdx" | "rst" | "adoc" => {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
            !HISTORIES.iter().any(|name| stem.starts_with(name))
        }
        "yml" | "yaml" => {
            path.starts_with(".github/workflows")
                || path.starts_with(".circleci")
                || path == Path::new(".gitlab-ci.yml")
        }
        _ => false,
    }
}

/// Keeps the files most likely to tell a newcomer how to work here, best first.
pub fn most_telling(mut files: Vec<String>) -> Vec<String> {
    const FOR_CONTRIBUTORS: [&str; 8] = [
        "readme",
        "contribut",
        "develop",
        "agents",
        "hacking",
        "testing",
        "setup",
        "deploy",
    ];
    files.sort_by_cached_key(|file| {
        let name = file.to_lowercase();
        let is_for_contributors = FOR_CONTRIBUTORS
            .iter()
            .any(|mark| name.rsplit('/').next().is_some_and(|name| name.contains(mark)));
        (
            file.matches('/').count() + if is_for_contributors { 0 } else { 2 },
            name,
        )
    });
    files.truncate(MOST_FILES);
    files
}

pub fn read_all<'a>(root: &'a Path, files: &'a [String]) -> impl Iterator<Item = (&'a str, String)> {
    // A link could lead to a secret file, or out of the workspace.
    let real = files.iter().filter(|file| !root.join(file).is_symlink());
    real.filter_map(|file| Some((file.as_str(), read_text(&root.join(file)).ok()?)))
        .scan(0, |bytes, (file, text)| {
            *bytes += text.len();
            (*bytes - text.len() < MOST_BYTES).then_some((file, text))
        })
}
