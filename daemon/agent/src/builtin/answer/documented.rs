//! Finds the code blocks of the docs that show how to do what a question asks.

use devhelp_proto::text::visible;
use devhelp_workspace::docs::{Snippet, SnippetSource, last_sentence};
use devhelp_workspace::words::is_listed;

use super::meaning::{INTRO_WORTH, Meaning, Need, OUTER_WORTH, TITLE_WORTH, is_specific, score};
use super::pattern::Pattern;
use super::question::Question;
use super::repository::{Quote, Repository, Standing, folder_of, name_of, standing};
use super::term::any_needle;

/// Snippets come in the order of their files' relevance. After this many, only those with a word of the question are
/// scored, and as many again at most.
const MAX_SNIPPETS: usize = 250;
const MAX_BLOCK_LINES: usize = 40;
/// A block is cut at the top if the command that answers would come later than this.
const MAX_LINES_BEFORE_COMMAND: usize = 7;
/// Code that is not shell is judged by this much of its start.
const MAX_CODE_BYTES: usize = 400;
const NOT_SHELL_PENALTY: f32 = 0.35;
/// These programs only prepare for the command that does the job.
const CHORES: &str = "cd echo git ls mkdir sudo";
const CHORE_PENALTY: f32 = 0.3;

pub struct Block {
    pub quote: Quote,
    pub score: f32,
    pub is_from_ci: bool,
    heading: String,
    /// For a command within prose, the sentence that says when it applies.
    sentence: String,
    /// Where the command runs.
    dir: String,
}

impl Block {
    pub fn show(&self, repository: &Repository) -> String {
        let mut title = format!("{}:{}", self.quote.file, self.quote.line);
        if !self.heading.is_empty() {
            title += &format!(" ({})", self.heading);
        }
        if self.dir != "." && !self.quote.text.contains("cd ") {
            title += &format!(", in {}", self.dir);
        }
        let code = repository.indented(&self.quote.text);
        format!(
            "{}\n{code}{}",
            visible(&title),
            repository.indented(&self.sentence).trim_start()
        )
    }
}

pub fn find(repository: &Repository, question: &Question, needs: &[Need]) -> Vec<Block> {
    let snippets = repository.catalog().snippets();
    let (first, rest) = snippets.split_at(snippets.len().min(MAX_SNIPPETS));
    let needle = Pattern::new(&any_needle(&question.subject));
    let has_needle = |snippet: &&Snippet| {
        let mut texts = snippet.headings.iter().chain([&snippet.intro, &snippet.text]);
        texts.any(|text| needle.is_in(text))
    };
    first
        .iter()
        .chain(rest.iter().filter(has_needle).take(MAX_SNIPPETS))
        .filter(|snippet| standing(&snippet.file) != Standing::Foreign)
        .filter_map(|snippet| best_of(repository, snippet, needs, question.has("add change edit write")))
        .collect()
}

/// Scores a snippet by the best of its commands. Code that is not shell is scored as a whole.
fn best_of(repository: &Repository, snippet: &Snippet, needs: &[Need], asks_to_edit: bool) -> Option<Block> {
    let (own_heading, outer_headings) = match snippet.headings.split_last() {
        Some((last, outer)) => (last.as_str(), outer.join(" ")),
        None => ("", String::new()),
    };
    let heading = Meaning::of_heading(own_heading);
    let intro = Meaning::of(last_sentence(&snippet.intro));
    let outer = Meaning::of(&format!("{outer_headings} {} {}", snippet.file, snippet.intro));
    let context = [(&heading, TITLE_WORTH), (&intro, INTRO_WORTH), (&outer, OUTER_WORTH)];

    let intro_says_so = intro.meets_any(needs) && (heading.meets_any(needs) || is_specific(needs));
    // "Add a route" is not answered by any command that has the word "route".
    if asks_to_edit && !is_specific(needs) && !heading.meets_any(needs) && !intro.meets_any(needs) {
        return None;
    }
    let mut best: Option<(f32, usize, &str)> = None;
    for command in &snippet.commands {
        let code = Meaning::of_command(&command.text, &format!("{} {}", command.comment, command.dir));
        // A heading speaks for a block below it, but not for each command that its prose or its CI job has in passing.
        let is_in_passing = snippet.source != SnippetSource::Block && !code.meets_any(needs) && !intro_says_so;
        let Some(mut score) = score(needs, &code, &context).filter(|_| !is_in_passing) else {
            continue;
        };
        if is_listed(command.text.split(' ').next().unwrap_or_default(), CHORES) {
            score -= CHORE_PENALTY;
        }
        if best.is_none_or(|(best_score, ..)| score > best_score) {
            best = Some((score, command.line, &command.dir));
        }
    }
    if snippet.commands.is_empty() && (heading.meets_any(needs) || intro.meets_any(needs)) {
        let code = Meaning::of_code(&snippet.text[..snippet.text.floor_char_boundary(MAX_CODE_BYTES)]);
        best = score(needs, &code, &context).map(|score| (score - NOT_SHELL_PENALTY, snippet.line, "."));
    }
    let (score, line, dir) = best?;

    let lines_before = line.saturating_sub(snippet.line);
    let skipped = lines_before.saturating_sub(MAX_LINES_BEFORE_COMMAND);
    let lines: Vec<&str> = snippet.text.lines().skip(skipped).collect();
    let mut text = lines[..lines.len().min(MAX_BLOCK_LINES)].join("\n");
    if skipped > 0 {
        text.insert_str(0, "…\n");
    }
    if lines.len() > MAX_BLOCK_LINES {
        text += "\n…";
    }
    let is_in_sentence =
        snippet.source == SnippetSource::Inline && snippet.intro.len() > snippet.text.len() + "``.".len();
    let sentence = if is_in_sentence { snippet.intro.as_str() } else { "" };
    Some(Block {
        quote: Quote::new(&snippet.file, snippet.line + skipped, &text),
        score: score + prior(repository, snippet) - heading.title_penalty(needs),
        is_from_ci: snippet.source == SnippetSource::Ci,
        heading: own_heading.to_owned(),
        sentence: sentence.to_owned(),
        dir: dir.to_owned(),
    })
}

/// What a snippet's kind and file add to its score.
fn prior(repository: &Repository, snippet: &Snippet) -> f32 {
    let by_source = match snippet.source {
        SnippetSource::Block => 0.05,
        SnippetSource::Inline => 0.0,
        SnippetSource::Ci => -0.5,
    };
    let name = name_of(&snippet.file).to_lowercase();
    let is_for_contributors = ["readme", "contribut", "develop", "getting"]
        .iter()
        .any(|start| name.starts_with(start));
    let by_file = if repository.is_here(&snippet.file) {
        0.3
    } else if standing(&snippet.file) == Standing::Test && !snippet.file.starts_with("doc") {
        -0.3
    } else if is_for_contributors && is_listed(folder_of(&snippet.file), ". doc docs .github") {
        0.1
    } else {
        0.0
    };
    by_source + by_file
}
