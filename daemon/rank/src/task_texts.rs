//! Describes each task by a few short texts, and embeds those texts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use anyhow::Result;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::tasks::glossary::{self, Meaning};
use devhelp_workspace::tasks::{Mentions, Task};
use devhelp_workspace::words::words;
use indexmap::IndexSet;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::embedder::{Embedder, Vector, similarity};

const BATCH_SIZE: usize = 16;
/// Batches are smaller once no request waits for them, because a new request shares the CPU with the running batch.
const BACKGROUND_BATCH_SIZE: usize = 4;
/// Texts are sorted by length only within groups of this size, so that the most important are still embedded first.
const SORT_GROUP_SIZE: usize = BATCH_SIZE * 6;

const MAX_DESCRIPTION_BYTES: usize = 160;
const MAX_MENTIONS: usize = 2;
const MAX_COMMAND_LINES: usize = 4;
const MAX_COMMAND_WORDS: usize = 10;
/// Comments and shell options say nothing about what a task runs.
const IGNORED_LINE_PREFIXES: [&str; 3] = ["#", "//", "set "];

// A text's similarity to a query is multiplied by a weight, which says how reliably that kind of text describes a task.
const DESCRIPTION_WEIGHT: f32 = 1.0;
const GLOSSARY_WEIGHT: f32 = 0.95;
const NAME_WEIGHT: f32 = 0.95;
const MENTION_WEIGHT: f32 = 0.95;
const COMMANDS_WEIGHT: f32 = 0.9;
const EXAMPLE_REQUEST_WEIGHT: f32 = 0.8;
/// A task's first glossary meanings come from its name and say the most, so each later one weighs less by this factor.
const LATER_MEANING_FACTOR: f32 = 0.85;

/// The texts of each workspace's tasks. An entry is kept for as long as the index that it was made from.
#[derive(Default)]
pub struct TaskTextCache {
    entries: Mutex<Vec<(Weak<WorkspaceIndex>, Arc<TaskTexts>)>>,
}

impl TaskTextCache {
    pub fn get_or_build(&self, index: &Arc<WorkspaceIndex>) -> Arc<TaskTexts> {
        let mut entries = self.entries.lock();
        entries.retain(|(owner, _)| owner.strong_count() > 0);
        if let Some((_, texts)) = entries.iter().find(|(owner, _)| owner.as_ptr() == Arc::as_ptr(index)) {
            return texts.clone();
        }
        let texts = Arc::new(TaskTexts::new(&index.catalog.tasks, &index.catalog.keywords().mentions));
        entries.push((Arc::downgrade(index), texts.clone()));
        texts
    }
}

pub struct TaskTexts {
    /// The distinct texts, in the order in which they are embedded.
    texts: Vec<EmbeddedText>,
    /// The texts of each task, in the order of the catalog's tasks.
    by_task: Vec<Vec<WeightedText>>,
    embedding_started: AtomicBool,
    embedding_finished: Notify,
}

struct EmbeddedText {
    text: String,
    /// This is empty until the embedding thread reaches the text.
    vector: OnceLock<Vector>,
}

#[derive(Clone)]
struct WeightedText {
    /// A position in [`TaskTexts::texts`].
    position: usize,
    weight: f32,
}

/// A task that is not private, with the parts that its texts are made of.
struct ListedTask<'a> {
    /// The task's position in the catalog.
    position: usize,
    task: &'a Task,
    /// The task's name, as words separated by spaces.
    name: String,
    meanings: Vec<&'static Meaning>,
}

struct TaskTextsBuilder {
    texts: IndexSet<String>,
    by_task: Vec<Vec<WeightedText>>,
}

impl TaskTexts {
    fn new(tasks: &[Task], mentions: &Mentions) -> Self {
        let listed_tasks = listed_tasks(tasks);
        let mut builder = TaskTextsBuilder {
            texts: IndexSet::new(),
            by_task: vec![Vec::new(); tasks.len()],
        };

        // Each kind of text is added for all tasks before the next kind, so that the most useful are embedded first.
        for listed in &listed_tasks {
            builder.add_description(listed);
        }
        for listed in &listed_tasks {
            builder.add_glossary_meanings(listed);
        }
        for listed in &listed_tasks {
            builder.add_name_and_example_requests(listed);
        }
        for listed in &listed_tasks {
            builder.add_mentions(listed, mentions);
        }
        for listed in &listed_tasks {
            builder.add_commands(listed);
        }

        let texts = builder.texts.into_iter().map(|text| EmbeddedText {
            text,
            vector: OnceLock::new(),
        });
        Self {
            texts: texts.collect(),
            by_task: builder.by_task,
            embedding_started: AtomicBool::new(false),
            embedding_finished: Notify::new(),
        }
    }

    /// The first call starts a thread that embeds the texts, and waits for it until `deadline`. Later calls return at
    /// once.
    pub async fn start_embedding(
        self: &Arc<Self>,
        index: &Arc<WorkspaceIndex>,
        embedder: &Arc<Embedder>,
        deadline: Instant,
    ) {
        if self.embedding_started.swap(true, Ordering::Relaxed) {
            return;
        }
        let finished = self.embedding_finished.notified();

        let texts = self.clone();
        let index = index.clone();
        let embedder = embedder.clone();
        std::thread::spawn(move || {
            if let Err(error) = texts.embed_all(&index, &embedder, deadline) {
                tracing::warn!("cannot embed the tasks: {error:#}");
            }
            texts.embedding_finished.notify_waiters();
        });

        if timeout_at(deadline, finished).await.is_err() {
            tracing::debug!(
                texts = self.texts.len(),
                "ranking before all the tasks' texts are embedded"
            );
        }
    }

    fn embed_all(&self, index: &Arc<WorkspaceIndex>, embedder: &Embedder, deadline: Instant) -> Result<()> {
        for group in self.texts.chunks(SORT_GROUP_SIZE) {
            // A batch costs as much as its longest text, so texts of similar length go together.
            let mut by_length: Vec<&EmbeddedText> = group.iter().collect();
            by_length.sort_by_key(|entry| entry.text.len());

            let batch_size = if Instant::now() < deadline {
                BATCH_SIZE
            } else {
                BACKGROUND_BATCH_SIZE
            };
            for batch in by_length.chunks(batch_size) {
                // If only this thread still holds the index, no request will use these texts again.
                if Arc::strong_count(index) == 1 {
                    return Ok(());
                }
                let texts: Vec<&str> = batch.iter().map(|entry| entry.text.as_str()).collect();
                for (entry, vector) in batch.iter().zip(embedder.embed_in_background(&texts)?) {
                    let _ = entry.vector.set(vector);
                }
            }
        }
        Ok(())
    }

    /// Returns, for each task in the catalog, the weighted similarity to `query` of each text that is embedded so far.
    pub fn similarities_by_task(&self, query: &[f32]) -> Vec<Vec<f32>> {
        let similarities: Vec<Option<f32>> = self
            .texts
            .iter()
            .map(|entry| entry.vector.get().map(|vector| similarity(query, vector)))
            .collect();
        let weighted = |text: &WeightedText| Some(similarities[text.position]? * text.weight);
        self.by_task
            .iter()
            .map(|texts| texts.iter().filter_map(weighted).collect())
            .collect()
    }
}

fn listed_tasks(tasks: &[Task]) -> Vec<ListedTask<'_>> {
    tasks
        .iter()
        .enumerate()
        .filter(|(_, task)| !task.private)
        .map(|(position, task)| ListedTask {
            position,
            task,
            name: words(task.base_name()).join(" "),
            meanings: glossary::meanings(task),
        })
        .collect()
}

impl TaskTextsBuilder {
    fn add_description(&mut self, listed: &ListedTask) {
        let description = listed
            .task
            .description
            .clone()
            .unwrap_or_else(|| command_words(listed.task));
        let start = &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
        self.add_after_name(listed, start, DESCRIPTION_WEIGHT);
    }

    fn add_glossary_meanings(&mut self, listed: &ListedTask) {
        if !listed.meanings.is_empty() {
            self.add_after_name(listed, &glossary::joined(&listed.meanings), GLOSSARY_WEIGHT);
        }
    }

    fn add_name_and_example_requests(&mut self, listed: &ListedTask) {
        self.add(listed, listed.name.clone(), NAME_WEIGHT);
        for (rank, meaning) in (0..).zip(&listed.meanings) {
            let weight = EXAMPLE_REQUEST_WEIGHT * LATER_MEANING_FACTOR.powi(rank);
            for request in &meaning.requests {
                self.add(listed, request.to_string(), weight);
            }
        }
    }

    /// Adds what the docs say where they mention the task, if that is more than one word.
    fn add_mentions(&mut self, listed: &ListedTask, mentions: &Mentions) {
        let phrases = mentions
            .of(listed.position)
            .iter()
            .filter(|mention| mention.context.contains(' '));
        for mention in phrases.take(MAX_MENTIONS) {
            self.add_after_name(listed, &mention.context, MENTION_WEIGHT);
        }
    }

    /// A task with no description is skipped, because its commands already stand in for the description.
    fn add_commands(&mut self, listed: &ListedTask) {
        if listed.task.description.is_some() && !listed.task.is_standard {
            self.add_after_name(listed, &command_words(listed.task), COMMANDS_WEIGHT);
        }
    }

    fn add_after_name(&mut self, listed: &ListedTask, text: &str, weight: f32) {
        self.add(listed, format!("{}: {text}", listed.name), weight);
    }

    fn add(&mut self, listed: &ListedTask, text: String, weight: f32) {
        let (position, _) = self.texts.insert_full(text);
        self.by_task[listed.position].push(WeightedText { position, weight });
    }
}

/// Returns the first distinct words of what a task runs, and of the names of the tasks that it calls.
fn command_words(task: &Task) -> String {
    let code = task.code();
    let is_ignored =
        |line: &str| line.is_empty() || IGNORED_LINE_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
    let lines: Vec<&str> = code
        .lines()
        .map(str::trim)
        .filter(|line| !is_ignored(line))
        .take(MAX_COMMAND_LINES)
        .collect();

    let text = format!("{} {}", lines.join(" "), task.calls.join(" "));
    let distinct_words: IndexSet<String> = words(&text).into_iter().filter(|word| word.len() > 1).collect();
    let first_words: Vec<String> = distinct_words.into_iter().take(MAX_COMMAND_WORDS).collect();
    first_words.join(" ")
}
