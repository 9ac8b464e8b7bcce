//! Ranks by meaning: each task has a few short texts, and counts as near as the nearest few of them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use anyhow::Result;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::glossary::{self, Meaning};
use devhelp_workspace::tasks::keywords::{nearness, sort_with_variety};
use devhelp_workspace::tasks::{Mentions, Ranked, Task};
use devhelp_workspace::words::{terms, words};
use indexmap::IndexSet;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::embedder::{Embedder, Vector, similarity};

/// The first answer waits this long for the tasks' embeddings. The rest are made in the background.
const PATIENCE: Duration = Duration::from_millis(1500);
const BATCH: usize = 16;
/// A request shares the processor with the batch in progress.
const BACKGROUND_BATCH: usize = 4;
const MOST_MENTIONS: usize = 2;
/// One near text can be chance, and far ones say nothing against a task.
const NEAREST_TEXTS: usize = 3;
/// How much the best keyword match adds to a similarity.
const KEYWORD_WEIGHT: f32 = 0.3;
/// About what one word of a request scores when a task's own words hold it.
const SCORE_OF_A_TERM: f32 = 2.0;

pub struct TaskTexts {
    /// Distinct, and the tasks' own words first, since those matter most.
    texts: Vec<(String, OnceLock<Vector>)>,
    /// For each task, its texts and how far each is to be believed.
    of_task: Vec<Vec<(usize, f32)>>,
    is_started: AtomicBool,
    done: Notify,
}

/// The texts of each workspace's tasks, kept for as long as the index that they were made from.
#[derive(Default)]
pub struct TaskTextCache(parking_lot::Mutex<Vec<(Weak<WorkspaceIndex>, Arc<TaskTexts>)>>);

impl TaskTextCache {
    fn of(&self, index: &Arc<WorkspaceIndex>) -> Arc<TaskTexts> {
        let mut cache = self.0.lock();
        cache.retain(|(owner, _)| owner.strong_count() > 0);
        if let Some((_, texts)) = cache.iter().find(|(owner, _)| owner.as_ptr() == Arc::as_ptr(index)) {
            return texts.clone();
        }
        let texts = Arc::new(TaskTexts::new(&index.catalog.tasks, &index.catalog.keywords().mentions));
        cache.push((Arc::downgrade(index), texts.clone()));
        texts
    }
}

impl TaskTexts {
    fn new(tasks: &[Task], mentions: &Mentions) -> Self {
        let meanings: Vec<Vec<&Meaning>> = tasks.iter().map(glossary::meanings).collect();
        let (mut texts, mut of_task) = (IndexSet::new(), vec![Vec::new(); tasks.len()]);
        let listed = || tasks.iter().enumerate().filter(|(_, task)| !task.private);
        let mut add =
            |position: usize, text: String, belief| of_task[position].push((texts.insert_full(text).0, belief));
        let name = |task: &Task| words(task.telling_name()).join(" ");
        for (position, task) in listed() {
            let about = task.description.clone().unwrap_or_else(|| commands(task));
            add(
                position,
                format!("{}: {}", name(task), &about[..about.floor_char_boundary(160)]),
                1.0,
            );
        }
        for (position, task) in listed().filter(|(position, _)| !meanings[*position].is_empty()) {
            add(
                position,
                format!("{}: {}", name(task), glossary::joined(&meanings[position])),
                0.95,
            );
        }
        for (position, task) in listed() {
            add(position, name(task), 0.95);
            // The first meanings come from its name, and say most.
            for (meaning, later) in meanings[position].iter().zip(0..) {
                meaning
                    .requests
                    .iter()
                    .for_each(|request| add(position, request.to_string(), 0.8 * 0.85f32.powi(later)));
            }
        }
        for (position, task) in listed() {
            for mention in mentions
                .of(position)
                .iter()
                .filter(|mention| mention.context.contains(' '))
                .take(MOST_MENTIONS)
            {
                add(position, format!("{}: {}", name(task), mention.context), 0.95);
            }
        }
        for (position, task) in listed().filter(|(_, task)| task.description.is_some() && !task.is_standard) {
            add(position, format!("{}: {}", name(task), commands(task)), 0.9);
        }
        let texts = texts.into_iter().map(|text| (text, OnceLock::new())).collect();
        Self {
            texts,
            of_task,
            is_started: AtomicBool::new(false),
            done: Notify::new(),
        }
    }

    fn embed_all(&self, embedder: &Embedder, awaited_until: Instant, is_still_wanted: impl Fn() -> bool) -> Result<()> {
        // A batch costs as much as its longest text, so texts of like length go together.
        for stretch in self.texts.chunks(BATCH * 6) {
            let mut stretch: Vec<_> = stretch.iter().collect();
            stretch.sort_by_key(|(text, _)| text.len());
            let size = if Instant::now() < awaited_until {
                BATCH
            } else {
                BACKGROUND_BATCH
            };
            for batch in stretch.chunks(size).take_while(|_| is_still_wanted()) {
                let vectors =
                    embedder.embed_lasting(&batch.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>())?;
                batch
                    .iter()
                    .zip(vectors)
                    .for_each(|((_, slot), vector)| drop(slot.set(vector)));
            }
        }
        Ok(())
    }
}

/// The first words of what an undescribed task runs, and the tasks that it calls.
fn commands(task: &Task) -> String {
    const MOST_WORDS: usize = 10;
    let body = task.code();
    let code: String = body
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !["#", "//", "set "].iter().any(|start| line.starts_with(start)))
        .take(4)
        .flat_map(|line| [line, " "])
        .collect();
    let found: IndexSet<String> = words(&format!("{code} {}", task.calls.join(" ")))
        .into_iter()
        .filter(|word| word.len() > 1)
        .collect();
    found.into_iter().take(MOST_WORDS).collect::<Vec<_>>().join(" ")
}

/// Every listed task, best first.
pub async fn rank_by_meaning<'a>(
    index: &'a Arc<WorkspaceIndex>,
    embedder: &Arc<Embedder>,
    query: &str,
    here: &str,
) -> Result<Vec<Ranked<'a>>> {
    let deadline = Instant::now() + PATIENCE;
    let (tasks, keywords) = (&index.catalog.tasks, index.catalog.keywords());
    let wanted = embedder.embed_now(vec![query.to_owned()]).await?.remove(0);
    let passages = tokio::task::block_in_place(|| embedder.task_texts.of(index));
    let done = passages.done.notified();
    if !passages.is_started.swap(true, Ordering::Relaxed) {
        let (index, embedder, passages) = (index.clone(), embedder.clone(), passages.clone());
        std::thread::spawn(move || {
            if let Err(error) = passages.embed_all(&embedder, deadline, || Arc::strong_count(&index) > 1) {
                tracing::warn!("cannot embed the tasks: {error:#}");
            }
            passages.done.notify_waiters();
        });
        let _ = timeout_at(deadline, done).await;
    }

    let similarities: Vec<Option<f32>> = passages
        .texts
        .iter()
        .map(|(_, vector)| Some(similarity(&wanted, vector.get()?)))
        .collect();
    let mut ranked: Vec<Ranked> = keywords.score_all(tasks, query, here).collect();
    // One shared word in a long request is often chance, and must not count as much as a full match.
    let least = SCORE_OF_A_TERM * terms(query).len().max(2) as f32;
    let full_marks = ranked.iter().map(|ranked| ranked.score).fold(least, f32::max);
    for (ranked, texts) in ranked.iter_mut().zip(&passages.of_task) {
        let mut own: Vec<f32> = texts
            .iter()
            .filter_map(|(text, belief)| Some(similarities[*text]? * belief))
            .collect();
        own.sort_by(|a, b| b.total_cmp(a));
        own.truncate(NEAREST_TEXTS);
        ranked.similarity = own.first().map(|nearest| nearest.max(0.0));
        let meaning = own.iter().sum::<f32>() / own.len().max(1) as f32;
        ranked.score = (meaning + KEYWORD_WEIGHT * ranked.score / full_marks) * nearness(ranked, here);
    }
    ranked.retain(|ranked| !ranked.task.private && ranked.score > 0.0);
    sort_with_variety(&mut ranked);
    Ok(ranked)
}
