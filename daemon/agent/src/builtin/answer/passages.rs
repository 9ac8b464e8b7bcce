//! Finds the lines of docs and settings that best match a question's words.

use anyhow::Result;
use devhelp_workspace::docs::{is_ci, read_all};
use indexmap::IndexSet;

use super::question::{Question, Term, stems};
use super::repository::{Quote, Repository, Standing, name_of, standing};
use crate::context::AgentContext;

/// How many of the best matches by keywords are kept, and so compared by meaning.
const MAX_PASSAGES: usize = 8;
const MAX_PASSAGE_LINES: usize = 5;
/// A line's paragraph counts towards it this far up and down.
const MAX_NEIGHBOUR_DISTANCE: usize = 2;
const MAX_TASK_FILES: usize = 8;
/// The share of a question's main terms that a passage must have.
const MIN_COVERAGE: f32 = 0.6;
const MAX_SCORE_GAP: f32 = 0.3;

// What a term is worth in each place. In the line itself it is worth 1.
const HEADING_WORTH: f32 = 0.85;
const NEIGHBOUR_WORTH: f32 = 0.6;
const FILE_NAME_WORTH: f32 = 0.5;
/// What the most important doc earns. Later files earn a half of it, a third, and so on.
const FIRST_DOC_BONUS: f32 = 0.1;
const SIMILARITY_WORTH: f32 = 0.2;

/// The usual settings files, relative to a project's folder. They are not searched for, so no walk is needed.
const SETTINGS_FILES: &str = ".env.example .env.sample .env.dist .env.template Procfile Dockerfile compose.yml compose.yaml \
    docker-compose.yml docker-compose.yaml CMakeLists.txt meson_options.txt pyproject.toml Cargo.toml config.py \
    settings.py config/database.yml .editorconfig src/main/resources/application.properties \
    src/main/resources/application.yml appsettings.json";

pub struct Passage {
    pub quote: Quote,
    pub has_all_terms: bool,
    score: f32,
}

/// A line that has one of the question's terms.
struct Candidate {
    page: usize,
    line_index: usize,
    /// What each term of the subject is worth there.
    worths: Vec<f32>,
}

struct Page {
    file: String,
    text: String,
    is_prose: bool,
}

/// The best passages, best first.
pub fn find(repository: &Repository, question: &Question) -> Vec<Passage> {
    if question.asks_what_this_is() {
        return introduction(repository).into_iter().collect();
    }
    let subject = &question.subject;
    let pages = pages(repository);
    let mut line_counts = vec![0_usize; subject.len()];
    let mut candidates = Vec::new();
    for (position, page) in pages.iter().enumerate() {
        candidates.extend(page.candidates(position, subject, &mut line_counts));
    }

    // A term that few lines have says more about where the answer is.
    let rarity = |count: usize| 1.0 / (1.0 + 0.25 * (count.max(1) as f32).ln());
    let weights: Vec<f32> = subject
        .iter()
        .zip(line_counts)
        .map(|(term, count)| term.weight() * rarity(count))
        .collect();
    let mut scored: Vec<(f32, Candidate)> = Vec::new();
    for candidate in candidates {
        let earned: f32 = candidate
            .worths
            .iter()
            .zip(&weights)
            .map(|(worth, weight)| worth * weight)
            .sum();
        let mut score = earned / weights.iter().sum::<f32>() + FIRST_DOC_BONUS / (1.0 + candidate.page as f32);
        if repository.is_here(&pages[candidate.page].file) {
            score += FIRST_DOC_BONUS;
        }
        scored.push((score, candidate));
    }
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));

    let min_score = scored.first().map_or(0.0, |(best, _)| best - MAX_SCORE_GAP);
    let mut passages: Vec<Passage> = Vec::new();
    for (score, candidate) in scored {
        if score < min_score || passages.len() == MAX_PASSAGES {
            break;
        }
        let page = &pages[candidate.page];
        let is_near = |shown: &Passage| {
            shown.quote.file == page.file && shown.quote.line.abs_diff(candidate.line_index + 1) <= MAX_PASSAGE_LINES
        };
        if !passages.iter().any(is_near) {
            passages.push(Passage {
                quote: page.quote_around(candidate.line_index),
                has_all_terms: coverage(subject, &candidate.worths) == 1.0,
                score,
            });
        }
    }
    passages
}

/// Breaks near ties by meaning, if the embedding model is available.
pub async fn order_by_meaning(ctx: &AgentContext, question: &Question<'_>, passages: &mut [Passage]) -> Result<()> {
    if passages.len() < 2 {
        return Ok(());
    }
    let Some(embedder) = ctx.embedder().await? else {
        return Ok(());
    };
    let texts = passages.iter().map(|passage| passage.quote.text.clone()).collect();
    let similarities = embedder.similarities(question.text, texts).await?;
    for (passage, similarity) in passages.iter_mut().zip(similarities) {
        passage.score += SIMILARITY_WORTH * similarity;
    }
    passages.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(())
}

/// The first paragraph of the README that is prose, and not a title or a row of badges.
fn introduction(repository: &Repository) -> Option<Passage> {
    let mut pages = pages(repository).into_iter();
    let page = pages.find(|page| page.file.to_lowercase().starts_with("readme"))?;
    let is_sentence = |line: &str| !line.starts_with(['#', '<', '!', '[', '.', ' ']) && line.split(' ').count() > 4;
    let index = page.text.lines().position(is_sentence)?;
    Some(Passage {
        quote: page.quote_around(index),
        has_all_terms: true,
        score: 1.0,
    })
}

fn pages(repository: &Repository) -> Vec<Page> {
    let catalog = repository.catalog();
    let view = &repository.env.view;
    let mut pages = Vec::new();
    for (file, text) in read_all(&view.workspace.root, &catalog.docs) {
        if !is_ci(file) && standing(file) != Standing::Foreign && !view.secret_files.covers(file.as_ref(), false) {
            pages.push(Page {
                file: file.to_owned(),
                text,
                is_prose: true,
            });
        }
    }

    let is_near = |dir: &str| dir == "." || dir == repository.here;
    let near_tasks = catalog
        .tasks
        .iter()
        .filter(|task| is_near(&task.dir) && !task.is_standard);
    let mut files: IndexSet<String> = near_tasks.map(|task| task.file.clone()).collect();
    files.truncate(MAX_TASK_FILES);
    for dir in [repository.here.as_str(), "."] {
        let prefix = if dir == "." { String::new() } else { format!("{dir}/") };
        files.extend(SETTINGS_FILES.split_whitespace().map(|name| format!("{prefix}{name}")));
    }
    for file in files.into_iter().filter(|file| !catalog.docs.contains(file)) {
        pages.push(Page {
            text: repository.read(&file),
            file,
            is_prose: false,
        });
    }
    pages
}

fn coverage(subject: &[Term], worths: &[f32]) -> f32 {
    let main_worths = || subject.iter().zip(worths).filter(|(term, _)| !term.is_minor);
    main_worths().filter(|(_, worth)| **worth > 0.0).count() as f32 / main_worths().count().max(1) as f32
}

impl Page {
    /// Also adds to `line_counts` how many lines have each term.
    fn candidates(&self, page: usize, subject: &[Term], line_counts: &mut [usize]) -> Vec<Candidate> {
        let strengths = |text: &str| -> Vec<f32> {
            let lowercase = text.to_lowercase();
            if !subject.iter().any(|term| term.may_be_in(&lowercase)) {
                return Vec::new();
            }
            let stems = stems(text);
            subject.iter().map(|term| term.strength_in(&stems)).collect()
        };
        let at = |strengths: &[f32], term: usize| strengths.get(term).copied().unwrap_or(0.0);

        let lines: Vec<&str> = self.text.lines().collect();
        let is_heading = self.headings(&lines);
        let by_line: Vec<Vec<f32>> = lines
            .iter()
            .map(|line| if is_markup(line) { Vec::new() } else { strengths(line) })
            .collect();
        let in_file_name = strengths(name_of(&self.file));
        let has_one_main_term = subject.iter().filter(|term| !term.is_minor).count() == 1;

        let mut candidates = Vec::new();
        let mut in_heading: &[f32] = &[];
        for (index, in_line) in by_line.iter().enumerate() {
            if is_heading[index] {
                in_heading = in_line;
            }
            if in_line.iter().all(|strength| *strength == 0.0) {
                continue;
            }
            let neighbours = &by_line
                [index.saturating_sub(MAX_NEIGHBOUR_DISTANCE)..lines.len().min(index + MAX_NEIGHBOUR_DISTANCE + 1)];
            let mut worths = Vec::new();
            for (term, count) in line_counts.iter_mut().enumerate() {
                *count += usize::from(in_line[term] > 0.0);
                let nearby = neighbours.iter().map(|line| at(line, term)).fold(0.0, f32::max);
                let around = (at(in_heading, term) * HEADING_WORTH).max(at(&in_file_name, term) * FILE_NAME_WORTH);
                let best = in_line[term].max(around).max(nearby * NEIGHBOUR_WORTH);
                worths.push(best + 0.2 * around.min(in_line[term]));
            }
            // One word in passing says too little, unless the rest of the question is there too.
            let is_in_passing = has_one_main_term
                && !subject
                    .iter()
                    .enumerate()
                    .any(|(position, term)| !term.is_minor && at(in_heading, position) > 0.0)
                && in_line.iter().any(|strength| *strength < 1.0);
            if coverage(subject, &worths) >= MIN_COVERAGE && !is_in_passing {
                candidates.push(Candidate {
                    page,
                    line_index: index,
                    worths,
                });
            }
        }
        candidates
    }

    /// For each line, whether it is a heading.
    fn headings(&self, lines: &[&str]) -> Vec<bool> {
        let mut is_in_fence = false;
        let mut flags = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            if is_fence(line) {
                is_in_fence = !is_in_fence;
            }
            let is_underlined = lines.get(index + 1).is_some_and(|next| is_underline(next)) && !line.trim().is_empty();
            let is_marked = line.starts_with('#') || line.starts_with("== ") || line.starts_with("=== ");
            flags.push(self.is_prose && !is_in_fence && (is_marked || is_underlined));
        }
        flags
    }

    /// The line with a little of its paragraph. A heading or a line that ends in a colon brings what follows it.
    fn quote_around(&self, index: usize) -> Quote {
        let lines: Vec<&str> = self.text.lines().collect();
        let is_heading = self.headings(&lines);
        let starts_item = |line: &str| line.trim_start().starts_with(['-', '*', '|']);
        let continues = |at: usize| {
            let above = lines[at - 1];
            self.is_prose
                && !above.trim().is_empty()
                && !is_markup(above)
                && !is_heading[at - 1]
                && !starts_item(lines[at])
        };
        let start = if index > 0 && continues(index) {
            index - 1
        } else {
            index
        };

        let mut kept: Vec<&str> = Vec::new();
        let mut is_open = false;
        for (at, line) in lines.iter().enumerate().skip(start) {
            let is_blank = line.trim().is_empty();
            let leads_to_code = lines.get(at + 1).is_some_and(|next| is_fence(next));
            let is_next_section = is_heading[at] && !is_open;
            let has_ended = at > index && (is_next_section || (is_blank && !is_open && !leads_to_code));
            if has_ended || kept.len() == MAX_PASSAGE_LINES {
                break;
            }
            if !is_blank && (at == index || !is_markup(line)) {
                is_open = is_heading[at] || line.trim_end().ends_with(':');
                kept.push(line);
            }
        }
        Quote::new(&self.file, start + 1, &kept.join("\n"))
    }
}

fn is_fence(line: &str) -> bool {
    line.trim_start().starts_with("```")
}

fn is_underline(line: &str) -> bool {
    let line = line.trim_end();
    line.len() > 2 && line.chars().all(|c| "=-~^*".contains(c))
}

/// Whether the line is layout, a picture, a link's definition or an entry of a table of contents.
fn is_markup(line: &str) -> bool {
    let text = line.trim();
    let starts = ["[![", "![", "<img", "<a ", "<p", "</", "<div", "<!--", ".. "];
    let is_contents = text.contains("](#") && text.ends_with(')') && text.starts_with(['-', '*']);
    let is_link_target = text.starts_with('[') && text.contains("]: ");
    is_fence(line)
        || is_underline(line)
        || is_contents
        || is_link_target
        || starts.iter().any(|start| text.starts_with(start))
}
