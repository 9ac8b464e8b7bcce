//! Finds the passages of docs and code that best answer a question.
//!
//! Candidates are found by keywords. If the embedding model is available, the best of them are also compared by meaning.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::docs::{is_doc, read_all};
use devhelp_workspace::files::search::search;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::view::View;
use devhelp_workspace::words::terms;
use parking_lot::Mutex;

use crate::Embedder;

const MAX_RESULTS: usize = 3;
/// How many of the best keyword matches are also compared by meaning.
const MAX_CANDIDATES: usize = 12;
const MAX_QUERY_TERMS: usize = 12;
const MAX_PASSAGE_LINES: usize = 6;
const MAX_PASSAGE_BYTES: usize = 400;
const MAX_SOURCE_LINE_BYTES: usize = 200;
const MAX_MATCHES_PER_FILE: usize = 40;

/// The stems of words that only phrase a question, as in "where is it defined", and are not its subject.
const QUESTION_STEMS: [&str; 8] = ["live", "locat", "find", "defin", "kept", "store", "work", "use"];
/// What a term earns, on top of its own 1, for being in a passage's title.
const TITLE_BONUS: f32 = 0.3;
/// What the passages of the most important doc earn. Later docs earn a half of it, a third, and so on.
const FIRST_DOC_BONUS: f32 = 0.1;
/// A line of code ranks below a passage of docs that matches equally well.
const SOURCE_PENALTY: f32 = 0.1;

pub struct Passage {
    pub file: String,
    pub line: usize,
    pub text: String,
    score: f32,
}

/// Returns the best few passages, best first.
///
/// If `include_source` is set, source files are searched too, which costs a pass over the whole workspace.
pub async fn best_passages(
    index: &Arc<WorkspaceIndex>,
    view: &View,
    embedder: Option<&Arc<Embedder>>,
    question: &str,
    include_source: bool,
) -> Result<Vec<Passage>> {
    let query_terms: BTreeSet<String> = terms(question)
        .into_iter()
        .filter(|term| !QUESTION_STEMS.contains(&term.as_str()))
        .take(MAX_QUERY_TERMS)
        .collect();
    if query_terms.is_empty() {
        return Ok(Vec::new());
    }

    let index = index.clone();
    let view = view.clone();
    let keyword_search = tokio::task::spawn_blocking(move || {
        let mut candidates = search_docs(&index, &query_terms);
        if include_source {
            candidates.extend(search_source(&view, &query_terms));
        }
        keep_best(&mut candidates, MAX_CANDIDATES);
        candidates
    });
    let mut passages = keyword_search.await?;

    if let Some(embedder) = embedder
        && passages.len() > 1
    {
        let texts = passages
            .iter()
            .map(|passage| format!("{} {}", passage.file, passage.text))
            .collect();
        let similarities = embedder.similarities(question, texts).await?;
        for (passage, similarity) in passages.iter_mut().zip(similarities) {
            passage.score += similarity;
        }
    }
    keep_best(&mut passages, MAX_RESULTS);
    Ok(passages)
}

fn keep_best(passages: &mut Vec<Passage>, count: usize) {
    passages.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then_with(|| (&a.file, a.line).cmp(&(&b.file, b.line)))
    });
    passages.truncate(count);
}

/// Returns the share of the query's terms that a passage has, plus a bonus for those in its title.
///
/// Returns `None` unless the passage has more than half of the terms.
fn keyword_score(query_terms: &BTreeSet<String>, title: &str, text: &str) -> Option<f32> {
    let is_majority = |count: usize| count * 2 > query_terms.len();

    // A stem is nearly always the start of its word, so a substring search rules out most passages without stemming.
    let lowercase = format!("{title} {text}").to_lowercase();
    let possible_count = query_terms
        .iter()
        .filter(|term| lowercase.contains(stem_prefix(term)))
        .count();
    if !is_majority(possible_count) {
        return None;
    }

    let title_terms = terms(title);
    let text_terms = terms(text);
    let title_count = query_terms.iter().filter(|term| title_terms.contains(term)).count();
    let found_count = query_terms
        .iter()
        .filter(|term| title_terms.contains(term) || text_terms.contains(term))
        .count();
    if !is_majority(found_count) {
        return None;
    }
    Some((found_count as f32 + TITLE_BONUS * title_count as f32) / query_terms.len() as f32)
}

/// Drops a stem's last letter, which stemming may have changed, but keeps at least three bytes.
fn stem_prefix(stem: &str) -> &str {
    let length = stem.len().saturating_sub(1).max(3);
    &stem[..stem.floor_char_boundary(length)]
}

fn search_docs(index: &WorkspaceIndex, query_terms: &BTreeSet<String>) -> Vec<Passage> {
    // The catalog's docs include YAML files, such as CI workflows, which are not prose.
    let docs = read_all(&index.root, &index.catalog.docs).filter(|(file, _)| !file.ends_with("ml"));
    let mut passages = Vec::new();
    for (rank, (file, text)) in docs.enumerate() {
        let doc_bonus = FIRST_DOC_BONUS / (1.0 + rank as f32);
        let lines: Vec<&str> = text.lines().collect();
        for paragraph in paragraphs(&lines) {
            let title = format!("{file} {}", paragraph.heading);
            if let Some(score) = keyword_score(query_terms, &title, &paragraph.lines.join(" ")) {
                passages.push(Passage {
                    file: file.to_owned(),
                    line: paragraph.first_line,
                    text: paragraph.opening_text(),
                    score: score + doc_bonus,
                });
            }
        }
    }
    passages
}

struct Paragraph<'a> {
    /// The latest Markdown heading, which may be the paragraph's own first line.
    heading: &'a str,
    /// The number of the first line, counted from 1.
    first_line: usize,
    lines: &'a [&'a str],
}

impl Paragraph<'_> {
    fn opening_text(&self) -> String {
        let line_count = self.lines.len().min(MAX_PASSAGE_LINES);
        let mut text = self.lines[..line_count].join("\n");
        text.truncate(text.floor_char_boundary(MAX_PASSAGE_BYTES));
        text
    }
}

/// Splits a doc at its blank lines. A heading that stands alone is not a paragraph.
fn paragraphs<'a>(doc_lines: &'a [&'a str]) -> Vec<Paragraph<'a>> {
    let mut paragraphs = Vec::new();
    let mut heading = "";
    let mut first_line = 1;
    let mut is_in_code_fence = false;
    for lines in doc_lines.split(|line| line.trim().is_empty()) {
        if let Some(first) = lines.first()
            && first.starts_with('#')
            && !is_in_code_fence
        {
            heading = first;
        }
        for line in lines {
            if line.trim_start().starts_with("```") {
                is_in_code_fence = !is_in_code_fence;
            }
        }
        if !lines.is_empty() && lines != [heading] {
            paragraphs.push(Paragraph {
                heading,
                first_line,
                lines,
            });
        }
        first_line += lines.len() + 1;
    }
    paragraphs
}

/// Returns the best line of each source file that has a match.
fn search_source(view: &View, query_terms: &BTreeSet<String>) -> Vec<Passage> {
    // Stemming turns a final `y` into `i`, so the pattern leaves that letter out.
    let alternatives: Vec<String> = query_terms
        .iter()
        .map(|term| regex::escape(term.trim_end_matches('i')))
        .collect();
    let pattern = format!("(?i){}", alternatives.join("|"));

    let passages = Mutex::new(Vec::new());
    // If the search fails, the passages from the docs are still an answer.
    let _ = search(
        view,
        &view.workspace.root,
        &pattern,
        None,
        MAX_MATCHES_PER_FILE,
        |matches| {
            let file = view.workspace.relative(matches.path);
            if !is_doc(file.as_ref())
                && let Some(passage) = best_line(&file, &matches.lines, query_terms)
            {
                passages.lock().push(passage);
            }
        },
    );
    passages.into_inner()
}

/// Returns the best of a file's matching lines. Of two equally good lines, the earlier wins.
fn best_line(file: &str, numbered_lines: &[(u64, Vec<u8>)], query_terms: &BTreeSet<String>) -> Option<Passage> {
    let mut best: Option<Passage> = None;
    for (number, line) in numbered_lines {
        if line.len() > MAX_SOURCE_LINE_BYTES {
            continue;
        }
        let text = String::from_utf8_lossy(line).trim().to_owned();
        let Some(match_score) = keyword_score(query_terms, file, &text) else {
            continue;
        };
        let score = match_score - SOURCE_PENALTY;
        if best.as_ref().is_none_or(|best| score > best.score) {
            best = Some(Passage {
                file: file.to_owned(),
                line: *number as usize,
                text,
                score,
            });
        }
    }
    best
}
