//! Works out whom a doc or a section is written for: those who work on the repository, or the users of its product.

use std::path::Path;

use crate::docs::{Invocation, Snippet, SnippetSource, is_ci};
use crate::tasks::Task;
use crate::words::words;

// Discovery reads these files each time that the index is built.
const MAX_DOC_FILES: usize = 8;
const MAX_CI_FILES: usize = 6;
const MAX_FILE_BYTES: u64 = 128 << 10;

/// How the names of the docs for contributors start.
const CONTRIBUTOR_DOCS: &str = "contribut develop hacking testing building agents setup";
/// These folders hold docs about the repository's root.
const DOC_FOLDERS: [&str; 4] = [".", "docs", "doc", ".github"];
/// How the words start that mark a section for contributors.
const CONTRIBUTOR_WORDS: &str =
    "develop contribut test build compil lint format local hacking debug migrat coverage benchmark source";
const USER_WORDS: &str = "usage example tutorial api cli option feature faq reference recipe demo integration";
/// A workflow or a job with one of these in its name is CI's own business, or needs credentials that only CI has.
const PLUMBING_WORDS: &str = "release publish deploy upload label stale triage notify bot dependabot renovate \
    changelog backport bump update sync codeql scorecard sponsor translat issue";
const CHECK_WORDS: &str = "ci test lint check build main";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Contributors,
    /// A README's section that could be for either, such as "Getting started".
    Anyone,
    Users,
    /// CI's plumbing.
    Nobody,
}

impl Audience {
    pub fn of(snippet: &Snippet) -> Self {
        if snippet.source == SnippetSource::Ci {
            let mut names = snippet.headings.iter().chain([&snippet.intro]);
            // In "Test (release)", the word is only the profile of a build.
            let is_plumbing = names.any(|name| has_word(name, PLUMBING_WORDS) && !has_word(name, "test lint"));
            return if is_plumbing { Self::Nobody } else { Self::Contributors };
        }
        if is_contributor_doc(&snippet.file) {
            return Self::Contributors;
        }
        // The outermost heading is the project's name, unless it is the only one.
        let title_count = usize::from(snippet.headings.len() > 1);
        let mut audience = Self::Anyone;
        for heading in &snippet.headings[title_count..] {
            if has_word(heading, CONTRIBUTOR_WORDS) && audience != Self::Users {
                return Self::Contributors;
            }
            if has_word(heading, USER_WORDS) {
                audience = Self::Users;
            }
        }
        audience
    }

    /// Whether the command shows off the repository's own product, which may itself be a developers' tool.
    pub fn is_product(self, root: &Path, snippet: &Snippet, invocation: &Invocation) -> bool {
        let is_program = |name: &str| name.eq_ignore_ascii_case(&invocation.program);
        let folder = root.file_name().and_then(|name| name.to_str());
        let title = snippet.headings.first().map(String::as_str);
        self != Self::Contributors && (folder.is_some_and(is_program) || title.is_some_and(is_program))
    }
}

/// The few docs and workflows that tasks are taken from. `doc_files` has the most relevant first.
pub fn files_to_read(root: &Path, doc_files: &[String], tasks: &[Task]) -> Vec<String> {
    let is_small = |file: &&String| {
        root.join(file)
            .metadata()
            .is_ok_and(|meta| meta.len() <= MAX_FILE_BYTES)
    };
    let is_about_project = |file: &&String| {
        let (folder, name) = file.rsplit_once('/').unwrap_or((".", file));
        // A translation such as `README.de.md` repeats the same commands.
        let is_readme = name
            .split('.')
            .next()
            .is_some_and(|stem| stem.eq_ignore_ascii_case("readme"))
            && name.matches('.').count() <= 1;
        (is_readme || is_contributor_doc(file))
            && (DOC_FOLDERS.contains(&folder) || tasks.iter().any(|task| task.dir == folder))
    };
    let docs = doc_files.iter().filter(|file| !is_ci(file)).filter(is_about_project);

    let mut workflows: Vec<&String> = doc_files.iter().filter(|file| is_ci(file)).collect();
    workflows.sort_by_key(|file| !has_word(file, CHECK_WORDS));
    let workflows = workflows.into_iter().filter(is_small).take(MAX_CI_FILES);
    docs.filter(is_small)
        .take(MAX_DOC_FILES)
        .chain(workflows)
        .cloned()
        .collect()
}

fn is_contributor_doc(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or(file).to_lowercase();
    // In a folder of docs, "Testing" or "Setup" is as likely a chapter of the users' manual.
    let is_in_manual = file.starts_with("doc");
    let is_ambiguous = name.starts_with("testing") || name.starts_with("setup");
    CONTRIBUTOR_DOCS.split(' ').any(|start| name.starts_with(start)) && !(is_in_manual && is_ambiguous)
}

/// Whether a word of `text` starts with one of the space-separated `starts`. One of three letters or fewer must be whole.
fn has_word(text: &str, starts: &str) -> bool {
    let matches = |word: &str, start: &str| word == start || (start.len() > 3 && word.starts_with(start));
    words(text)
        .iter()
        .any(|word| starts.split_whitespace().any(|start| matches(word, start)))
}
