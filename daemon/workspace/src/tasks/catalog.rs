//! All the tasks of one workspace, and the ways to look one up.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use devhelp_proto::exit::BadInput;

use super::calls::CalleeIndex;
use super::declared::{self, Declarations, Rules};
use super::discover::{Discovered, discover};
use super::documented::add_documented;
use super::guards::Guards;
use super::ids::{assign_ids, is_primary, short_id};
use super::keywords::{KeywordIndex, Ranked};
use super::profile::Profiles;
use super::runner_args::WILDCARD;
use super::wrapped::mark_wrapped;
use super::{Access, Mention, Mentions, Task};
use crate::docs::{self, Snippet};
use crate::layer::LayeredTree;

// Limits on the message for an unknown task.
const MAX_SUGGESTIONS: usize = 5;
const MAX_PROBLEMS_SHOWN: usize = 5;
const MAX_TYPOS: usize = 2;

pub struct Catalog {
    /// The declared tasks, and then the discovered ones.
    pub tasks: Vec<Task>,
    /// A message for each task file that could not be read. Such a file costs only its own tasks.
    pub problems: Vec<String>,
    /// The docs' paths, relative to the workspace, the most relevant first.
    pub docs: Vec<String>,
    root: PathBuf,
    rules: Result<Rules, BadInput>,
    // These are built on first use, so that discovery stays fast in a large monorepo.
    snippets: OnceLock<Vec<Snippet>>,
    keywords: OnceLock<KeywordIndex>,
    profiles: OnceLock<Profiles>,
    callee_index: OnceLock<CalleeIndex>,
    guards: OnceLock<Guards>,
}

impl Catalog {
    /// Also returns each file that was read or looked for, since a change to any of them outdates the catalog.
    pub fn new(
        root: &Path,
        tree: &LayeredTree,
        declarations: Declarations,
        task_files: &[String],
        doc_files: Vec<String>,
    ) -> (Self, Vec<PathBuf>) {
        let Declarations { rules, mut tasks } = declarations;
        let Discovered {
            tasks: discovered,
            mut problems,
            mut consulted,
        } = discover(root, tree, task_files);
        tracing::debug!(
            declared = tasks.len(),
            discovered = discovered.len(),
            problems = problems.len(),
            "read the tasks"
        );
        if let Err(problem) = &rules {
            problems.insert(0, problem.to_string());
        }

        tasks.extend(discovered);
        assign_ids(&mut tasks);
        mark_wrapped(&mut tasks);

        let docs = docs::most_relevant(doc_files);
        add_documented(root, &docs, &mut tasks);
        consulted.push(root.join(declared::TASK_FILE));
        consulted.extend(docs.iter().map(|doc| root.join(doc)));

        let catalog = Self {
            tasks,
            problems,
            docs,
            rules,
            ..Self::empty(root)
        };
        (catalog, consulted)
    }

    pub(crate) fn empty(root: &Path) -> Self {
        Self {
            tasks: Vec::new(),
            problems: Vec::new(),
            docs: Vec::new(),
            root: root.to_owned(),
            rules: Err(BadInput("no task file has been read".to_owned())),
            snippets: OnceLock::new(),
            keywords: OnceLock::new(),
            profiles: OnceLock::new(),
            callee_index: OnceLock::new(),
            guards: OnceLock::new(),
        }
    }

    /// The variables and paths that any task declares as its secrets.
    pub fn declared_secrets(&self) -> impl Iterator<Item = &str> {
        self.tasks
            .iter()
            .map_while(|task| task.declared.as_ref())
            .flat_map(|declared| &declared.secrets)
            .map(String::as_str)
    }

    /// Fails when `devhelp.toml` is broken. What the file hides and forbids is then unknown, so nothing may run.
    pub fn rules(&self) -> Result<&Rules, BadInput> {
        self.rules.as_ref().map_err(Clone::clone)
    }

    /// Finds a task by its id, by `RUNNER:DIR:NAME`, or by a name that only one task has in the user's directory `here`.
    pub fn find(&self, wanted: &str, here: &str) -> Result<&Task, String> {
        let wanted = wanted.strip_prefix("./").unwrap_or(wanted);
        if let Some(task) = self.tasks.iter().find(|task| task.id == wanted) {
            return Ok(task);
        }
        let mut candidates: Vec<&Task> = self
            .tasks
            .iter()
            .filter(|task| is_known_as(task, wanted, here))
            .collect();
        // Neither a newly supported tool nor an edit to a doc may make another task's name ambiguous.
        let rank = |task: &Task| (task.declared.is_none() && !is_primary(task), task.is_documented());
        let best = candidates.iter().map(|task| rank(task)).min();
        candidates.retain(|task| Some(rank(task)) == best);
        match candidates[..] {
            [task] => Ok(task),
            [] => Err(self.unknown_task_message(wanted, here)),
            _ => Err(format!(
                "`{wanted}` names several tasks. Use one of: {}",
                usages(&candidates)
            )),
        }
    }

    /// The tasks that a discovered task needs first, in order.
    pub fn needed_by<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        task.needs.iter().filter_map(move |name| {
            self.tasks
                .iter()
                .find(|other| other.name == *name && other.runner == task.runner && other.dir == task.dir)
        })
    }

    /// The tasks that share a word with the query, best first.
    pub fn rank(&self, query: &str, here: &str) -> Vec<Ranked<'_>> {
        self.keywords().rank(&self.tasks, query, here)
    }

    /// The first call reads the docs from disk. Running a task by its id needs none of this.
    pub fn keywords(&self) -> &KeywordIndex {
        if let Some(index) = self.keywords.get() {
            return index;
        }
        let build = || KeywordIndex::new(&self.tasks, Mentions::find(self.snippets(), &self.tasks));
        tokio::task::block_in_place(|| self.keywords.get_or_init(build))
    }

    /// The code in the docs and in CI, that of the most relevant file first. The first call reads the files.
    pub fn snippets(&self) -> &[Snippet] {
        if let Some(snippets) = self.snippets.get() {
            return snippets;
        }
        let read = || docs::read_snippets(&self.root, &self.docs);
        tokio::task::block_in_place(|| self.snippets.get_or_init(read))
    }

    /// What each task is, for matching it to a request.
    pub fn profiles(&self) -> &Profiles {
        self.profiles.get_or_init(|| Profiles::new(&self.root, &self.tasks))
    }

    pub(super) fn callee_index(&self) -> &CalleeIndex {
        self.callee_index.get_or_init(|| CalleeIndex::new(&self.tasks))
    }

    pub(super) fn guards(&self) -> &Guards {
        self.guards
            .get_or_init(|| Guards::new(&self.tasks, self.callee_index()))
    }

    /// Where the docs run `task`, which must be a reference into [`Self::tasks`] rather than a copy.
    pub fn mentions_of(&self, task: &Task) -> &[Mention] {
        match self.tasks.element_offset(task) {
            Some(position) => self.keywords().mentions.of(position),
            None => &[],
        }
    }

    /// A task in one line, with what runs before it and what it may do.
    pub fn line_for_model(&self, task: &Task) -> String {
        let mut notes = Vec::new();
        let needs: Vec<&str> = match &task.declared {
            Some(declared) => declared.needs.iter().map(String::as_str).collect(),
            None => self.needed_by(task).map(|needed| needed.id.as_str()).collect(),
        };
        if !needs.is_empty() {
            notes.push(format!("first runs {}", needs.join(", ")));
        }
        if task.installs
            && task.argv.starts_with(&["python3", "-m", "pip"].map(str::to_owned))
            && self.find("venv", &task.dir).is_ok()
        {
            notes.push("run the task venv first, unless an environment is active".to_owned());
        }
        let access = match &task.declared {
            Some(declared) if declared.access == Access::Write => Some("has lasting effects, and asks"),
            Some(declared) if declared.background => Some("starts a job"),
            Some(declared) if declared.network => Some("has the network"),
            None if task.installs => Some("installs, with the network, and asks"),
            None if self.external_effects_reason(task).is_some() => Some("may have lasting effects, and asks"),
            _ => None,
        };
        notes.extend(access.map(str::to_owned));
        task.for_model(&notes)
    }

    /// The tasks that are not private.
    pub fn listed(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| !task.private)
    }

    fn unknown_task_message(&self, wanted: &str, here: &str) -> String {
        let mut message = format!("there is no task `{wanted}`. ");
        // The task may well be in a file that could not be read.
        for problem in self.problems.iter().take(MAX_PROBLEMS_SHOWN) {
            message += &format!("Skipped {}. ", problem.trim_end_matches('.'));
        }

        let suggestions = self.suggestions_for(wanted, here);
        if suggestions.is_empty() {
            format!("{message}`devhelp tasks` lists them")
        } else {
            format!("{message}Nearest: {}", usages(&suggestions))
        }
    }

    fn suggestions_for(&self, wanted: &str, here: &str) -> Vec<&Task> {
        let fits_wildcard = |task: &Task| {
            let prefix = task.id.split(WILDCARD).next().unwrap_or_default();
            task.has_wildcards() && wanted.starts_with(prefix)
        };
        let spelled_alike = self
            .listed()
            .filter(|task| task.is_within_typos(wanted, MAX_TYPOS) || fits_wildcard(task));
        let related = self.rank(wanted, here).into_iter().map(|ranked| ranked.task);

        let mut suggestions = Vec::new();
        let mut suggested_ids = HashSet::new();
        for task in spelled_alike.chain(related) {
            if suggested_ids.insert(&task.id) {
                suggestions.push(task);
            }
            if suggestions.len() == MAX_SUGGESTIONS {
                break;
            }
        }
        suggestions
    }
}

/// Whether `wanted`, typed in the directory `here`, is one of the task's names other than its id.
fn is_known_as(task: &Task, wanted: &str, here: &str) -> bool {
    if task.dir == here && (task.name == wanted || task.aliases.iter().any(|alias| alias == wanted)) {
        return true;
    }
    // Every qualified form ends in the name. Checking that first spares formatting them for each task.
    if !wanted.ends_with(&task.name) {
        return false;
    }
    let short_id = short_id(task);
    wanted == short_id
        || wanted == format!("{}:{short_id}", task.runner)
        || wanted == format!("{}:{}:{}", task.runner, task.dir, task.name)
}

fn usages(tasks: &[&Task]) -> String {
    tasks.iter().map(|task| task.usage()).collect::<Vec<_>>().join(", ")
}
