//! Finds the passages of docs and code that best answer a question.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use devhelp_workspace::docs::{is_doc, read_all};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::view::View;
use devhelp_workspace::words::terms;
use parking_lot::Mutex;

use crate::Embedder;

const MOST_SHOWN: usize = 3;
/// How many of the best by keywords are also judged by meaning.
const MOST_COMPARED: usize = 12;
const MOST_LINES: usize = 6;
const LONGEST_TEXT: usize = 400;

pub struct Passage {
    pub file: String,
    pub line: usize,
    pub text: String,
    score: f32,
}

/// With `in_code`, source files are searched too, which costs a pass over the workspace.
pub async fn best_passages(
    index: &Arc<WorkspaceIndex>,
    view: &View,
    embedder: Option<&Arc<Embedder>>,
    question: &str,
    in_code: bool,
) -> Result<Vec<Passage>> {
    const ONLY_ASKING: [&str; 8] = ["live", "locat", "find", "defin", "kept", "store", "work", "use"];
    let wanted: BTreeSet<String> = terms(question)
        .into_iter()
        .filter(|term| !ONLY_ASKING.contains(&term.as_str()))
        .take(12)
        .collect();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let (index, view) = (index.clone(), view.clone());
    let searching = tokio::task::spawn_blocking(move || {
        let mut passages = in_docs(&index, &wanted);
        passages.extend(in_code.then(|| in_source(&view, &wanted)).into_iter().flatten());
        keep_best(&mut passages, MOST_COMPARED);
        passages
    });
    let mut passages = searching.await?;
    if let Some(embedder) = embedder.filter(|_| passages.len() > 1) {
        let texts = passages
            .iter()
            .map(|passage| format!("{} {}", passage.file, passage.text))
            .collect();
        passages
            .iter_mut()
            .zip(embedder.similarities(question, texts).await?)
            .for_each(|(passage, similarity)| passage.score += similarity);
    }
    keep_best(&mut passages, MOST_SHOWN);
    Ok(passages)
}

fn keep_best(passages: &mut Vec<Passage>, most: usize) {
    passages.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then_with(|| (&a.file, a.line).cmp(&(&b.file, b.line)))
    });
    passages.truncate(most);
}

/// The share of the wanted terms in a text, and a little for those in its title. `None` if half or more are missing.
fn score(wanted: &BTreeSet<String>, title: &str, text: &str) -> Option<f32> {
    // A stem is nearly always the start of its word, and looking for that spares stemming every passage.
    let lowercase = format!("{title} {text}").to_lowercase();
    let starts = wanted
        .iter()
        .filter(|term| lowercase.contains(&term[..term.floor_char_boundary(term.len().saturating_sub(1).max(3))]));
    (starts.count() * 2 > wanted.len()).then_some(())?;
    let (in_title, in_text) = (terms(title), terms(text));
    let titled = wanted.iter().filter(|term| in_title.contains(term)).count();
    let found = wanted
        .iter()
        .filter(|term| in_title.contains(term) || in_text.contains(term))
        .count();
    (found * 2 > wanted.len()).then(|| (found as f32 + 0.3 * titled as f32) / wanted.len() as f32)
}

fn in_docs(index: &WorkspaceIndex, wanted: &BTreeSet<String>) -> Vec<Passage> {
    let mut passages = Vec::new();
    for (rank, (file, text)) in read_all(&index.root, &index.catalog.docs)
        .filter(|(file, _)| !file.ends_with("ml"))
        .enumerate()
    {
        let (lines, mut heading, mut start) = (text.lines().collect::<Vec<_>>(), "", 0);
        let mut in_fence = false;
        for paragraph in lines.split(|line| line.trim().is_empty()) {
            if let Some(first) = paragraph.first().filter(|first| first.starts_with('#') && !in_fence) {
                heading = first;
            }
            in_fence ^= paragraph
                .iter()
                .filter(|line| line.trim_start().starts_with("```"))
                .count()
                % 2
                == 1;
            let is_only_heading = paragraph == [heading];
            if let Some(score) = score(wanted, &format!("{file} {heading}"), &paragraph.join(" "))
                .filter(|_| !paragraph.is_empty() && !is_only_heading)
            {
                let text = paragraph[..paragraph.len().min(MOST_LINES)].join("\n");
                let text = text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned();
                passages.push(Passage {
                    file: file.to_owned(),
                    line: start + 1,
                    text,
                    score: score + 0.1 / (1.0 + rank as f32),
                });
            }
            start += paragraph.len() + 1;
        }
    }
    passages
}

/// The best line of each source file.
fn in_source(view: &View, wanted: &BTreeSet<String>) -> Vec<Passage> {
    const LONGEST_LINE: usize = 200;
    const MOST_LINES_PER_FILE: usize = 40;
    let any_term = wanted
        .iter()
        .map(|term| regex::escape(term.trim_end_matches('i')))
        .collect::<Vec<_>>()
        .join("|");
    let found = Mutex::new(Vec::new());
    let _ = devhelp_workspace::files::search::search(
        view,
        &view.workspace.root,
        &format!("(?i){any_term}"),
        None,
        MOST_LINES_PER_FILE,
        |matches| {
            let file = view.workspace.relative(matches.path);
            let lines = matches
                .lines
                .iter()
                .filter(|(_, line)| line.len() <= LONGEST_LINE && !is_doc(file.as_ref()));
            let passages = lines.filter_map(|(number, line)| {
                let text = String::from_utf8_lossy(line).trim().to_owned();
                Some(Passage {
                    score: score(wanted, &file, &text)? - 0.1,
                    file: file.clone(),
                    line: *number as usize,
                    text,
                })
            });
            let best = passages.rev().max_by(|a, b| a.score.total_cmp(&b.score));
            found.lock().extend(best);
        },
    );
    found.into_inner()
}
