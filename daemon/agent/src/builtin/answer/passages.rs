//! Finds the lines of docs and settings that best match a question's words.

use std::sync::LazyLock;

use devhelp_workspace::docs::{is_ci, read_all};
use indexmap::IndexSet;
use regex::Regex;

use super::page::{Kind, Page};
use super::pattern::Pattern;
use super::question::Question;
use super::repository::{Quote, Repository, Standing, name_of, standing};
use super::term::{Term, stems};

const MAX_PASSAGES: usize = 6;
/// Only this many of the files that have the question's words are scored line by line.
const MAX_SCORED_FILES: usize = 40;
/// A line's neighbours count towards it this far up and down.
const MAX_NEIGHBOUR_DISTANCE: usize = 2;
const MAX_TASK_FILES: usize = 8;
/// The share of a question's main terms, by weight, that a passage must have.
const MIN_COVERAGE: f32 = 0.6;
/// A passage that scores this much less than the best is left out.
const MAX_SCORE_GAP: f32 = 0.25;

// What a term is worth in each place. In the line itself it is worth 1.
const HEADING_WORTH: f32 = 0.85;
const NEIGHBOUR_WORTH: f32 = 0.6;
const FILE_NAME_WORTH: f32 = 0.5;
/// What a term adds for being both in the line and above it.
const AGREEMENT_SHARE: f32 = 0.2;
/// What a heading earns for having no words but the question's.
const HEADING_BONUS: f32 = 0.2;
/// What the most important doc earns. Later files earn a half of it, a third, and so on.
const FIRST_DOC_BONUS: f32 = 0.1;

/// The usual settings files, relative to a project's folder. They are not searched for, so no walk is needed.
const SETTINGS_FILES: &str = ".env.example .env.sample .env.dist .env.template Procfile Dockerfile compose.yml compose.yaml \
    docker-compose.yml docker-compose.yaml CMakeLists.txt meson_options.txt pyproject.toml Cargo.toml config.py \
    settings.py config/database.yml .editorconfig src/main/resources/application.properties \
    src/main/resources/application.yml appsettings.json";

/// Neither a link's target nor a URL's scheme is what a line is about.
static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\]\([^)]*\)|https?://").expect("the pattern is valid"));

pub struct Passage {
    pub quote: Quote,
    pub has_all_terms: bool,
    /// Whether it has only one word of the question, and its heading has none.
    pub is_in_passing: bool,
    pub is_prose: bool,
    /// Whether it starts with a heading.
    pub is_section: bool,
}

pub struct Source {
    pub file: String,
    text: String,
    is_prose: bool,
}

/// A line that has enough of the question's terms in or around it.
struct Candidate {
    index: usize,
    score: f32,
    has_all_terms: bool,
    is_in_passing: bool,
}

/// The question's terms, with what it takes to find and weigh them.
struct Scorer<'a> {
    subject: &'a [Term],
    needles: Vec<Pattern>,
    weights: Vec<f32>,
}

/// The best passages, best first.
pub fn find(repository: &Repository, question: &Question) -> Vec<Passage> {
    let mut sources = docs(repository, usize::MAX);
    sources.extend(settings(repository));
    let scorer = Scorer::new(&question.subject, &sources);
    let likely = sources.iter().filter(|source| scorer.may_match(source));
    let pages: Vec<Page> = likely.take(MAX_SCORED_FILES).map(Source::page).collect();

    let mut candidates = Vec::new();
    for (position, page) in pages.iter().enumerate() {
        let mut bonus = FIRST_DOC_BONUS / (1.0 + position as f32);
        if repository.is_here(page.file) {
            bonus += FIRST_DOC_BONUS;
        }
        for mut candidate in scorer.candidates(page) {
            candidate.score += bonus;
            candidates.push((page, candidate));
        }
    }
    candidates.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));

    let min_score = candidates.first().map_or(0.0, |(_, best)| best.score - MAX_SCORE_GAP);
    let mut passages: Vec<Passage> = Vec::new();
    for (page, candidate) in candidates {
        if candidate.score < min_score || passages.len() == MAX_PASSAGES {
            break;
        }
        let quote = page.quote_around(candidate.index);
        let repeats = |shown: &Passage| {
            quote
                .text
                .lines()
                .any(|line| shown.quote.text.lines().any(|other| other == line))
        };
        if !passages.iter().any(repeats) {
            passages.push(Passage {
                quote,
                has_all_terms: candidate.has_all_terms,
                is_in_passing: candidate.is_in_passing,
                is_prose: page.is_prose,
                is_section: page.lines[candidate.index].kind == Kind::Heading,
            });
        }
    }
    passages
}

/// Whether the passage speaks of support, or has the very thing that the question asks about in its heading.
pub fn states_support(passage: &Passage, question: &Question) -> bool {
    let support = Pattern::new(r"(?i)support|compatib|tested|works (?:on|with)|requir|available");
    let text = &passage.quote.text;
    // Stems would take "Compiling" for "compilers".
    let heading = text.lines().next().unwrap_or_default().to_lowercase();
    let is_in_heading = |term: &Term| !term.is_minor && heading.contains(term.word.trim_end_matches('s'));
    support.is_in(text) || (passage.is_section && question.subject.iter().any(is_in_heading))
}

/// The most important first.
pub fn docs(repository: &Repository, max_files: usize) -> Vec<Source> {
    let view = &repository.env.view;
    let mut sources = Vec::new();
    for (file, text) in read_all(&view.workspace.root, &repository.catalog().docs).take(max_files) {
        if !is_ci(file) && standing(file) != Standing::Foreign {
            sources.push(Source {
                file: file.to_owned(),
                text,
                is_prose: true,
            });
        }
    }
    sources
}

fn settings(repository: &Repository) -> Vec<Source> {
    let tasks = repository.catalog().tasks.iter();
    let near_tasks = tasks.filter(|task| repository.is_near(task) && !task.is_standard && !task.is_documented());
    let mut files: IndexSet<String> = near_tasks.map(|task| task.file.clone()).collect();
    files.truncate(MAX_TASK_FILES);
    for dir in [repository.here.as_str(), "."] {
        let prefix = if dir == "." { String::new() } else { format!("{dir}/") };
        files.extend(SETTINGS_FILES.split_whitespace().map(|name| format!("{prefix}{name}")));
    }
    let read = |file: String| Source {
        text: repository.read(&file),
        file,
        is_prose: false,
    };
    files.into_iter().map(read).collect()
}

impl Source {
    pub fn page(&self) -> Page<'_> {
        Page::new(&self.file, &self.text, self.is_prose)
    }
}

impl<'a> Scorer<'a> {
    fn new(subject: &'a [Term], sources: &[Source]) -> Self {
        let needles: Vec<Pattern> = subject.iter().map(|term| Pattern::new(&term.needle())).collect();
        let mut weights = Vec::new();
        for (term, needle) in subject.iter().zip(&needles) {
            // A rare term says more about where the answer is, and a passage that lacks it is about something else.
            let count: usize = sources.iter().map(|source| needle.count_in(&source.text)).sum();
            weights.push(term.weight() / (1.0 + 0.2 * (count.max(1) as f32).ln()));
        }
        Self {
            subject,
            needles,
            weights,
        }
    }

    fn may_match(&self, source: &Source) -> bool {
        let is_there = |term: usize| self.needles[term].is_in(&source.text) || self.needles[term].is_in(&source.file);
        self.coverage(is_there) >= MIN_COVERAGE
    }

    /// The share of the main terms, by weight, whose positions pass `is_found`.
    fn coverage(&self, is_found: impl Fn(usize) -> bool) -> f32 {
        let (mut found, mut total) = (0.0, 0.0);
        for term in (0..self.subject.len()).filter(|term| !self.subject[*term].is_minor) {
            total += self.weights[term];
            if is_found(term) {
                found += self.weights[term];
            }
        }
        if total > 0.0 { found / total } else { 0.0 }
    }

    /// How strongly each term is in `text`.
    fn strengths(&self, text: &str) -> Vec<f32> {
        if !self.needles.iter().any(|needle| needle.is_in(text)) {
            return vec![0.0; self.subject.len()];
        }
        let stems = stems(&LINK.replace_all(text, " "));
        self.subject.iter().map(|term| term.strength_in(&stems)).collect()
    }

    fn candidates(&self, page: &Page) -> Vec<Candidate> {
        let texts = page
            .lines
            .iter()
            .map(|line| if line.kind == Kind::Markup { "" } else { line.text });
        let by_line: Vec<Vec<f32>> = texts.map(|text| self.strengths(text)).collect();
        let in_file_name = self.strengths(name_of(page.file));
        let main_terms: Vec<usize> = (0..self.subject.len())
            .filter(|term| !self.subject[*term].is_minor)
            .collect();

        let mut candidates = Vec::new();
        let mut in_heading = &self.strengths("");
        for (index, in_line) in by_line.iter().enumerate() {
            if page.lines[index].kind == Kind::Heading {
                in_heading = in_line;
            }
            if main_terms.iter().all(|term| in_line[*term] == 0.0) {
                continue;
            }
            // One word in passing says too little, unless the rest of the question is there too.
            if let [only] = main_terms[..]
                && in_heading[only] == 0.0
                && in_line[only] < 1.0
            {
                continue;
            }

            let end = by_line.len().min(index + MAX_NEIGHBOUR_DISTANCE + 1);
            let neighbours = &by_line[index.saturating_sub(MAX_NEIGHBOUR_DISTANCE)..end];
            let mut worths = Vec::new();
            for (term, &own) in in_line.iter().enumerate() {
                let nearby = neighbours.iter().map(|line| line[term]).fold(0.0, f32::max);
                let above = (in_heading[term] * HEADING_WORTH).max(in_file_name[term] * FILE_NAME_WORTH);
                worths.push(own.max(above).max(nearby * NEIGHBOUR_WORTH) + AGREEMENT_SHARE * above.min(own));
            }
            let coverage = self.coverage(|term| worths[term] > 0.0);
            if coverage >= MIN_COVERAGE {
                let earned: f32 = worths
                    .iter()
                    .zip(&self.weights)
                    .map(|(worth, weight)| worth * weight)
                    .sum();
                let mut score = earned / self.weights.iter().sum::<f32>();
                if page.lines[index].kind == Kind::Heading {
                    let word_count = stems(page.lines[index].text).len().max(1);
                    score += HEADING_BONUS * (in_line.iter().sum::<f32>() / word_count as f32).min(1.0);
                }
                candidates.push(Candidate {
                    index,
                    score,
                    has_all_terms: coverage == 1.0,
                    is_in_passing: in_line.iter().filter(|worth| **worth > 0.0).count() == 1
                        && main_terms.len() == 1
                        && in_heading[main_terms[0]] == 0.0,
                });
            }
        }
        candidates
    }
}
