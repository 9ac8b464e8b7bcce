//! Reads the code in a repository's docs and CI workflows, and the shell commands in that code.

mod asciidoc;
mod ci;
mod commands;
mod files;
mod invocation;
mod markdown;
mod page;
mod places;
mod recognize;
mod rst;
mod yaml;

use std::path::Path;

use files::Format;
pub use files::{is_ci, is_doc, most_relevant, read_all};
pub use invocation::{Invocation, is_assignment};
use page::Page;
pub use page::{last_sentence, plain_text};

const MAX_SNIPPETS_PER_FILE: usize = 500;

/// A piece of code in a doc, or the script of a CI step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snippet {
    /// The file, relative to the workspace.
    pub file: String,
    /// The line on which the code starts.
    pub line: usize,
    pub source: SnippetSource,
    /// The headings above the code, outermost first. For CI, the names of the workflow and the job.
    pub headings: Vec<String>,
    /// The paragraph before a block, the sentence that holds inline code, or the name of a CI step.
    pub intro: String,
    /// The code as it is written, without its indentation.
    pub text: String,
    /// This is empty if the code is not shell, or is only for Windows.
    pub commands: Vec<SnippetCommand>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SnippetSource {
    Block,
    /// Code within a sentence or a table. It is a snippet only if it looks like a command.
    Inline,
    Ci,
}

/// One line of shell. A `cd` at its start is left out, and shows in [`Self::dir`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SnippetCommand {
    pub line: usize,
    /// Where the command runs, relative to the workspace, which is `.`. An earlier command may have to create it.
    pub dir: String,
    /// The line without its prompt and comment, and with its continuations joined. A loop, an `if`, a here-document or
    /// a quoted string that spans lines is one command, and keeps its line breaks.
    pub text: String,
    /// The program and its arguments, if the text is one simple command that runs the same without a shell.
    pub argv: Option<Vec<String>>,
    /// The comment after the command, or else above it.
    pub comment: String,
    /// Whether something must be filled in first, such as `<name>`, `${{ matrix.os }}`, `YOUR_KEY` or `path/to/file`.
    pub has_placeholder: bool,
}

impl SnippetCommand {
    /// What each simple command of the line runs.
    pub fn invocations(&self) -> Vec<Invocation> {
        Invocation::all_in(&self.text)
    }
}

/// The snippets of `files`, which are relative to `root`, in order.
pub fn read_snippets(root: &Path, files: &[String]) -> Vec<Snippet> {
    read_all(root, files)
        .flat_map(|(file, text)| snippets_in(root, file, &text))
        .collect()
}

/// The snippets in `text`, which is the content of `file`. `root` is used only to see which paths exist.
pub fn snippets_in(root: &Path, file: &str, text: &str) -> Vec<Snippet> {
    let text = text.replace("\r\n", "\n");
    let mut page = Page::new(root, file);
    match Format::of(Path::new(file)) {
        Some(Format::Markdown) => markdown::read(&text, &mut page),
        Some(Format::Mdx) => markdown::read_mdx(&text, &mut page),
        Some(Format::ReStructuredText) => rst::read(&text, &mut page),
        // A file with no extension is often Markdown.
        Some(Format::PlainText) if text.contains("\n```") => markdown::read(&text, &mut page),
        Some(Format::PlainText) => rst::read_plain_text(&text, &mut page),
        Some(Format::AsciiDoc) => asciidoc::read(&text, &mut page),
        Some(Format::Ci(service)) => return ci::read(root, file, service, &text),
        None => {}
    }
    page.snippets
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FILES: [&str; 6] = [
        "README.md",
        "README.mdx",
        "README.rst",
        "README.adoc",
        "README",
        ".gitlab-ci.yml",
    ];
    const PIECES: &str = r#"(```|```sh|::|\.\. code:: sh|----|\[source,sh\]|a:|script:|- |\$ |make|cd |#|<<|['"\\&|(é= ]|\n|\n\n|    ){0,40}"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_reads_the_same_with_either_line_ending(text in PIECES) {
            let root = Path::new("/nonexistent");
            for file in FILES {
                let snippets = snippets_in(root, file, &text);
                prop_assert_eq!(&snippets, &snippets_in(root, file, &text.replace('\n', "\r\n")));
                for command in snippets.iter().flat_map(|snippet| &snippet.commands) {
                    prop_assert!(command.line >= 1 && !command.text.is_empty());
                }
            }
        }
    }
}
