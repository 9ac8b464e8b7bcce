//! Finds the code blocks of the docs that show how to do what a question asks.

use devhelp_proto::text::{command_line, visible};
use devhelp_workspace::docs::{Snippet, SnippetCommand, SnippetSource, last_sentence};
use devhelp_workspace::tasks::vocabulary::{self, Kind};
use devhelp_workspace::words::words;

use super::question::{Question, Term, stems};
use super::repository::{Quote, Repository, Standing, folder_of, name_of, standing};
use crate::builtin::invocation::Invocation;

const MAX_BLOCKS: usize = 2;
/// Snippets come in the order of their files' relevance, so those beyond this many matter least.
const MAX_SNIPPETS: usize = 1000;
const MAX_BLOCK_LINES: usize = 20;
/// A block is cut at the top if the command that answers would come later than this.
const MAX_LINES_BEFORE_COMMAND: usize = 5;
/// The share of a question's main needs that a block must meet.
const MIN_COVERAGE: f32 = 0.6;
const MIN_SCORE: f32 = 0.6;
const MAX_SCORE_GAP: f32 = 0.3;

// What a need is worth in each place. In the command itself it is worth 1.
const HEADING_WORTH: f32 = 0.95;
const INTRO_WORTH: f32 = 0.8;
const OUTER_WORTH: f32 = 0.6;
/// What each place adds that is not a need's best.
const AGREEMENT_SHARE: f32 = 0.25;
const MINOR_NEED_WEIGHT: f32 = 0.35;
/// What each concept of a heading or command costs that the question does not have.
const EXTRA_CONCEPT_PENALTY: f32 = 0.04;

pub struct Block {
    pub quote: Quote,
    heading: String,
    /// Where the command runs.
    dir: String,
    score: f32,
}

/// One thing that an answer should be about.
struct Need {
    concept: String,
    terms: Vec<Term>,
    is_main: bool,
}

/// A text as concepts and as plain stems. Each catches words that the other misses.
struct Meaning {
    concepts: Vec<String>,
    stems: Vec<String>,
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
        format!("{}\n{}", visible(&title), repository.indented(&self.quote.text))
    }
}

/// The best blocks, best first. One that only repeats `task` is left out.
pub fn find(repository: &Repository, question: &Question, task: Option<&Invocation>) -> Vec<Block> {
    let needs = needs_of(question);
    if !needs.iter().any(|need| need.is_main) {
        return Vec::new();
    }
    let snippets = repository.catalog().snippets().iter().take(MAX_SNIPPETS);
    let mut blocks: Vec<Block> = snippets
        .filter_map(|snippet| best_of(repository, snippet, &needs))
        .collect();
    blocks.sort_by(|a, b| b.score.total_cmp(&a.score));

    let min_score = blocks
        .first()
        .map_or(0.0, |best| best.score - MAX_SCORE_GAP)
        .max(MIN_SCORE);
    let mut shown_texts: Vec<String> = task.iter().map(|task| command_line(&task.task.argv)).collect();
    let mut best = Vec::new();
    for block in blocks.into_iter().take_while(|block| block.score >= min_score) {
        let text = block.quote.text.trim().trim_start_matches("$ ");
        if best.len() < MAX_BLOCKS && !shown_texts.iter().any(|shown| shown == text) {
            shown_texts.push(text.to_owned());
            best.push(block);
        }
    }
    best
}

fn needs_of(question: &Question) -> Vec<Need> {
    let all_words = words(question.text);
    let mut needs: Vec<Need> = Vec::new();
    for found in vocabulary::terms(&all_words) {
        let span = &all_words[found.words];
        let is_in_span = |term: &&Term| span.contains(&term.word) || span.concat() == term.word;
        let terms: Vec<Term> = question.subject.iter().filter(is_in_span).cloned().collect();
        let kind = vocabulary::kind(&found.concept);
        let is_known = needs.iter().any(|need| need.concept == found.concept);
        if is_known || (terms.is_empty() && kind != Kind::Action) {
            continue;
        }
        let is_minor = kind == Kind::Optional || (span.len() == 1 && terms.iter().all(Term::is_minor_word));
        needs.push(Need {
            concept: found.concept,
            terms,
            is_main: !is_minor,
        });
    }

    // "How do I run this?" asks how to start it.
    let is_only_a_place =
        |need: &Need| !need.is_main || ["server", "frontend", "backend", "api"].contains(&&*need.concept);
    if question.has("run running") && needs.iter().all(is_only_a_place) {
        needs.push(Need {
            concept: "serve".to_owned(),
            terms: Vec::new(),
            is_main: true,
        });
    }
    if !needs.iter().any(|need| need.is_main) {
        for need in &mut needs {
            need.is_main = true;
        }
    }
    needs
}

/// Scores a snippet by the best of its commands. Code that is not shell is scored as a whole.
fn best_of(repository: &Repository, snippet: &Snippet, needs: &[Need]) -> Option<Block> {
    let (own_heading, outer_headings) = match snippet.headings.split_last() {
        Some((last, outer)) => (last.as_str(), outer.join(" ")),
        None => ("", String::new()),
    };
    let heading = Meaning::of_heading(own_heading);
    let intro = Meaning::of(last_sentence(&snippet.intro));
    let outer = Meaning::of(&format!("{outer_headings} {} {}", snippet.file, snippet.intro));
    let context = [(&heading, HEADING_WORTH), (&intro, INTRO_WORTH), (&outer, OUTER_WORTH)];

    let mut best: Option<(f32, usize, &str)> = None;
    for command in &snippet.commands {
        if let Some(score) = score(needs, &Meaning::of_command(command), &context)
            && best.is_none_or(|(best_score, ..)| score > best_score)
        {
            best = Some((score, command.line, &command.dir));
        }
    }
    if snippet.commands.is_empty() {
        let start = &snippet.text[..snippet.text.floor_char_boundary(400)];
        let mut code = Meaning::of(start);
        code.concepts.clear();
        best = score(needs, &code, &context).map(|score| (score - 0.35, snippet.line, "."));
    }
    let (score, line, dir) = best?;

    let extra_concepts = heading.extra_concepts(needs).min(4) as f32;
    let lines_before = line.saturating_sub(snippet.line);
    let skipped = lines_before.saturating_sub(MAX_LINES_BEFORE_COMMAND);
    let lines: Vec<&str> = snippet.text.lines().skip(skipped).collect();
    let mut text = lines[..lines.len().min(MAX_BLOCK_LINES)].join("\n");
    if lines.len() > MAX_BLOCK_LINES {
        text += "\n…";
    }
    Some(Block {
        quote: Quote::new(&snippet.file, snippet.line + skipped, &text),
        heading: own_heading.to_owned(),
        dir: dir.to_owned(),
        score: score + prior(repository, snippet) - EXTRA_CONCEPT_PENALTY * extra_concepts,
    })
}

fn score(needs: &[Need], code: &Meaning, context: &[(&Meaning, f32)]) -> Option<f32> {
    let (mut earned, mut possible) = (0.0, 0.0);
    let (mut main_met, mut main_count) = (0.0, 0.0);
    let mut is_met_nearby = false;
    for need in needs {
        let places = context.iter().copied().chain([(code, 1.0)]);
        let worths: Vec<f32> = places.map(|(place, worth)| worth * place.strength(need)).collect();
        let best = worths.iter().copied().fold(0.0, f32::max);
        let weight = if need.is_main { 1.0 } else { MINOR_NEED_WEIGHT };
        earned += weight * (best + AGREEMENT_SHARE * (worths.iter().sum::<f32>() - best));
        possible += weight;
        if need.is_main {
            main_count += 1.0;
            main_met += if best > 0.0 { 1.0 } else { 0.0 };
            is_met_nearby |= best > OUTER_WORTH;
        }
    }
    let penalty = EXTRA_CONCEPT_PENALTY / 4.0 * code.extra_concepts(needs).min(8) as f32;
    (is_met_nearby && main_met / main_count >= MIN_COVERAGE).then_some(earned / possible - penalty)
}

/// What a snippet's kind and file add to its score.
fn prior(repository: &Repository, snippet: &Snippet) -> f32 {
    let by_source = match snippet.source {
        SnippetSource::Block => 0.05,
        SnippetSource::Inline => 0.0,
        SnippetSource::Ci => -0.5,
    };
    let name = name_of(&snippet.file).to_lowercase();
    let is_for_contributors = ["readme", "contribut", "develop"]
        .iter()
        .any(|start| name.starts_with(start));
    let by_file = if repository.is_here(&snippet.file) {
        0.3
    } else if standing(&snippet.file) >= Standing::Test && !snippet.file.starts_with("doc") {
        -0.3
    } else if is_for_contributors && folder_of(&snippet.file) == "." {
        0.1
    } else {
        0.0
    };
    by_source + by_file
}

impl Meaning {
    fn of(text: &str) -> Self {
        Self {
            concepts: vocabulary::concepts(text),
            stems: stems(text),
        }
    }

    fn of_heading(heading: &str) -> Self {
        let mut meaning = Self::of(heading);
        let lowercase = heading.to_lowercase();
        let is_optional = |concept: &String| vocabulary::kind(concept) == Kind::Optional;
        let is_introduction = ["getting started", "quick start", "quickstart"]
            .iter()
            .any(|title| lowercase.contains(title));
        if is_introduction || lowercase.contains("install") {
            meaning.concepts.push("setup".to_owned());
        }
        if lowercase.contains("run") && meaning.concepts.iter().all(is_optional) {
            meaning.concepts.push("serve".to_owned());
        }
        meaning
    }

    fn of_command(command: &SnippetCommand) -> Self {
        // The words of a URL say nothing about what a command does.
        let lowercase = command.text.to_lowercase();
        let command_words: Vec<&str> = lowercase
            .split_whitespace()
            .filter(|word| !word.contains("://"))
            .collect();
        let mut meaning = Self::of(&format!(
            "{} {} {}",
            command_words.join(" "),
            command.comment,
            command.dir
        ));

        let programs: Vec<&str> = command_words.iter().map(|word| name_of(word)).collect();
        meaning.concepts.extend(vocabulary::concepts_of_command(&programs));
        if matches!(
            programs[..],
            [_, "dev" | "run"] | [_, "run", "dev"] | ["go" | "cargo" | "docker", "run", ..]
        ) {
            meaning.concepts.push("serve".to_owned());
        }
        meaning
    }

    fn strength(&self, need: &Need) -> f32 {
        if self.concepts.contains(&need.concept) {
            return 1.0;
        }
        let strengths = need.terms.iter().map(|term| term.strength_in(&self.stems));
        0.9 * strengths.reduce(f32::min).unwrap_or(0.0)
    }

    fn extra_concepts(&self, needs: &[Need]) -> usize {
        let is_extra = |concept: &&String| {
            vocabulary::kind(concept) != Kind::Optional && !needs.iter().any(|need| need.concept == **concept)
        };
        self.concepts.iter().filter(is_extra).count()
    }
}
