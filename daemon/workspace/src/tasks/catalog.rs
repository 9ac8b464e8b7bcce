//! All the tasks of one workspace, each with an id of its own.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use devhelp_proto::exit::BadInput;

use super::calls::CalleeIndex;
use super::declared::{self, Declarations, Rules};
use super::guards::Guards;
use super::keywords::{KeywordIndex, Ranked};
use super::{Task, discover};
use crate::docs;
use crate::tasks::{Mention, Mentions};

const SUGGESTIONS: usize = 5;

pub struct Catalog {
    pub tasks: Vec<Task>,
    /// Task files that could not be read. Each costs only its own tasks.
    pub problems: Vec<String>,
    /// Relative to the workspace, the most telling first.
    pub docs: Vec<String>,
    root: PathBuf,
    rules: Result<Rules, BadInput>,
    keywords: OnceLock<KeywordIndex>,
    callee_index: OnceLock<CalleeIndex>,
    guards: OnceLock<Guards>,
}

impl Catalog {
    /// Also returns each file that was read or looked for, since a change to any of them outdates the catalog.
    pub fn new(
        root: &Path,
        Declarations { rules, mut tasks }: Declarations,
        task_files: &[String],
        docs: Vec<String>,
    ) -> (Self, Vec<PathBuf>) {
        let mut found = discover::discover(root, task_files);
        found
            .problems
            .splice(..0, rules.as_ref().err().map(BadInput::to_string));
        found.consulted.push(root.join(declared::FILE));
        let docs = docs::most_telling(docs);
        found.consulted.extend(docs.iter().map(|doc| root.join(doc)));
        tasks.extend(found.tasks);
        assign_ids(&mut tasks);
        mark_wrapped(&mut tasks);
        let catalog = Self {
            tasks,
            problems: found.problems,
            docs,
            root: root.to_owned(),
            rules,
            keywords: OnceLock::new(),
            callee_index: OnceLock::new(),
            guards: OnceLock::new(),
        };
        (catalog, found.consulted)
    }

    /// The variables and paths that any task declares as its secrets.
    pub fn declared_secrets(&self) -> impl Iterator<Item = &str> {
        self.tasks
            .iter()
            .map_while(|task| task.declared.as_ref())
            .flat_map(|declared| &declared.secrets)
            .map(String::as_str)
    }

    /// An error when `devhelp.toml` is broken: what it hides and forbids is then unknown, so nothing may run.
    pub fn rules(&self) -> Result<&Rules, BadInput> {
        self.rules.as_ref().map_err(Clone::clone)
    }

    /// By id, by `RUNNER:DIR:NAME`, or by a name that only one task has in the user's directory `here`.
    pub fn find(&self, wanted: &str, here: &str) -> Result<&Task, String> {
        let wanted = wanted.strip_prefix("./").unwrap_or(wanted);
        if let Some(task) = self.tasks.iter().find(|task| task.id == wanted) {
            return Ok(task);
        }
        let is_meant = |task: &&Task| {
            wanted.ends_with(&task.name)
                && ((task.name == wanted && task.dir == here)
                    || wanted == short_id(task)
                    || wanted == format!("{}:{}", task.runner, short_id(task))
                    || wanted == format!("{}:{}:{}", task.runner, task.dir, task.name))
                || (task.dir == here && task.aliases.iter().any(|alias| alias == wanted))
        };
        match self.tasks.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [task] => Ok(task),
            [] => Err(self.unknown(wanted, here)),
            ref several => Err(format!(
                "`{wanted}` names several tasks. Use one of: {}",
                usages(several)
            )),
        }
    }

    /// The tasks that share a word with the query, best first.
    pub fn rank(&self, query: &str, here: &str) -> Vec<Ranked<'_>> {
        self.keywords().rank(&self.tasks, query, here)
    }

    /// Built on first use, since running a task by its id needs none of it.
    pub fn keywords(&self) -> &KeywordIndex {
        let build = || KeywordIndex::new(&self.tasks, Mentions::find(&self.root, &self.docs, &self.tasks));
        self.keywords
            .get()
            .unwrap_or_else(|| tokio::task::block_in_place(|| self.keywords.get_or_init(build)))
    }

    pub(super) fn callee_index(&self) -> &CalleeIndex {
        self.callee_index.get_or_init(|| CalleeIndex::new(&self.tasks))
    }

    pub(super) fn guards(&self) -> &Guards {
        self.guards
            .get_or_init(|| Guards::new(&self.tasks, self.callee_index()))
    }

    pub fn mentions_of(&self, task: &Task) -> &[Mention] {
        self.tasks
            .element_offset(task)
            .map_or(&[], |position| self.keywords().mentions.of(position))
    }

    pub fn listed(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| !task.private)
    }

    fn unknown(&self, wanted: &str, here: &str) -> String {
        let is_typo = |task: &&Task| task.is_within_typos(wanted, 2);
        let mut seen = HashSet::new();
        let near = self
            .listed()
            .filter(is_typo)
            .chain(self.rank(wanted, here).into_iter().map(|ranked| ranked.task));
        let near: Vec<&Task> = near.filter(|task| seen.insert(&task.id)).take(SUGGESTIONS).collect();
        let mut said = format!("there is no task `{wanted}`. ");
        // It may well be in a file that could not be read.
        for problem in self.problems.iter().take(SUGGESTIONS) {
            said += &format!("Skipped {}. ", problem.trim_end_matches('.'));
        }
        match &near[..] {
            [] => said + "`devhelp tasks` lists them",
            near => format!("{said}Nearest: {}", usages(near)),
        }
    }
}

fn usages(tasks: &[&Task]) -> String {
    tasks.iter().map(|task| task.usage()).collect::<Vec<_>>().join(", ")
}

fn short_id(task: &Task) -> String {
    match (task.dir.as_str(), task.runner) {
        (".", _) | (_, declared::RUNNER) => task.name.clone(),
        (dir, "script") => format!("{dir}/{}", task.name),
        (dir, _) => format!("{dir}:{}", task.name),
    }
}

/// Of tasks that share a name, a declared one keeps it, or else the only one that the team wrote.
/// The others get their runner in front.
fn assign_ids(tasks: &mut [Task]) {
    let precedence = |task: &Task| {
        if task.declared.is_some() {
            0
        } else {
            1 + usize::from(task.is_standard)
        }
    };
    let mut users = HashMap::<String, [usize; 3]>::new();
    for task in tasks.iter_mut() {
        task.id = short_id(task);
        users.entry(task.id.clone()).or_default()[precedence(task)] += 1;
    }
    for task in tasks
        .iter_mut()
        .filter(|task| users[&task.id][..=precedence(task)].iter().sum::<usize>() > 1)
    {
        task.id = format!("{}:{}", task.runner, task.id);
    }
    // A script `web:build` at the root, and `build` in `web/`.
    let below: HashSet<String> = tasks
        .iter()
        .filter(|task| task.dir != ".")
        .map(|task| task.id.clone())
        .collect();
    for task in tasks
        .iter_mut()
        .filter(|task| task.dir == "." && below.contains(&task.id))
    {
        task.id = format!("{}:.:{}", task.runner, task.name);
    }
}

fn mark_wrapped(tasks: &mut [Task]) {
    let is_plain =
        |task: &Task| task.runner == "script" || (task.is_standard && !task.installs && task.runner != "compose");
    // Each word, and each pair of words, that the team's tasks of a directory run.
    let mut run = HashSet::new();
    let with_plain: HashSet<&str> = tasks
        .iter()
        .filter(|task| is_plain(task))
        .map(|task| task.dir.as_str())
        .collect();
    for task in tasks
        .iter()
        .filter(|task| !is_plain(task) && !task.private && with_plain.contains(task.dir.as_str()))
    {
        let words: Vec<&str> = task
            .body
            .split_whitespace()
            .chain(task.expanded.split_whitespace())
            .map(|word| word.trim_start_matches(['@', '.', '/']))
            .collect();
        run.extend(
            words
                .iter()
                .map(|word| (&*task.dir, *word, ""))
                .chain(words.windows(2).map(|pair| (&*task.dir, pair[0], pair[1]))),
        );
    }
    let is_wrapped = |task: &Task| match task.runner {
        "script" => run.contains(&(&*task.dir, &*task.name, "")),
        "pytest" => run.contains(&(&*task.dir, "pytest", "")),
        _ => task.argv.get(1).is_some_and(|command| {
            run.contains(&(&*task.dir, task.argv[0].trim_start_matches(['.', '/']), &**command))
        }),
    };
    let wrapped: Vec<bool> = tasks.iter().map(|task| is_plain(task) && is_wrapped(task)).collect();
    tasks
        .iter_mut()
        .zip(wrapped)
        .for_each(|(task, is_wrapped)| task.is_wrapped = is_wrapped);
}
