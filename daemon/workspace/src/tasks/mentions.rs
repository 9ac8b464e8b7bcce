//! Finds where docs and CI workflows run a task, and what the text around that says.

use std::collections::HashMap;
use std::path::Path;

use super::Task;
use super::paths::resolve;
use crate::docs::{Invocation, Snippet, SnippetCommand, SnippetSource, last_sentence, plain_text};

/// The limit holds for the docs and for CI separately.
const MAX_MENTIONS_PER_TASK: usize = 4;
const MAX_CONTEXT_BYTES: usize = 180;
/// How many of a command's arguments are searched for a task's name.
const MAX_ARGUMENTS: usize = 16;
/// These run every task that their arguments name.
const TAKE_SEVERAL_TASKS: [&str; 8] = ["make", "just", "task", "rake", "gradle", "mvn", "nox", "tox"];

pub struct Mention {
    pub file: String,
    pub line: usize,
    /// What the doc says about the command, such as its heading and the sentence before it. It may be empty.
    pub context: String,
    pub is_ci: bool,
}

/// The mentions of each task, by the task's position in the catalog.
#[derive(Default)]
pub struct Mentions(HashMap<usize, Vec<Mention>>);

impl Mentions {
    pub fn find(snippets: &[Snippet], tasks: &[Task]) -> Self {
        let mut mentions = Self::default();
        if snippets.is_empty() {
            return mentions;
        }
        // A task that was made from a doc's command fits that command best, and must not take the mention from others.
        let indexes = [
            CommandIndex::new(tasks, |task| !task.is_documented()),
            CommandIndex::new(tasks, Task::is_documented),
        ];
        for snippet in snippets {
            for command in &snippet.commands {
                for position in indexes.iter().flat_map(|index| index.tasks_run_by(command)) {
                    let mention = Mention {
                        file: snippet.file.clone(),
                        line: command.line,
                        context: context_of(snippet, command),
                        is_ci: snippet.source == SnippetSource::Ci,
                    };
                    mentions.add(position, mention);
                }
            }
        }
        mentions
    }

    /// The mentions of the task at `position` in the catalog.
    pub fn of(&self, position: usize) -> &[Mention] {
        self.0.get(&position).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, position: usize, mention: Mention) {
        let known = self.0.entry(position).or_default();
        let alike: Vec<&Mention> = known.iter().filter(|other| other.is_ci == mention.is_ci).collect();
        let says_something_new =
            !mention.context.is_empty() && alike.iter().all(|other| other.context != mention.context);
        if alike.is_empty() || (says_something_new && alike.len() < MAX_MENTIONS_PER_TASK) {
            known.push(mention);
        }
    }
}

/// The command's comment, or else the name of its step, or else its heading and the sentence nearest to it.
fn context_of(snippet: &Snippet, command: &SnippetCommand) -> String {
    let heading = snippet.headings.last().map_or("", String::as_str);
    let context = if !command.comment.is_empty() {
        command.comment.clone()
    } else if snippet.source == SnippetSource::Ci && !snippet.intro.is_empty() {
        snippet.intro.clone()
    } else {
        format!("{heading}: {}", last_sentence(&snippet.intro))
    };
    plain_text(&context, MAX_CONTEXT_BYTES)
}

/// Finds tasks by the commands that run them. It knows only each task's argv, so it works for any runner.
pub(super) struct CommandIndex<'a> {
    /// The key is a program and the last name among its arguments, or an empty name.
    groups: HashMap<(String, String), Vec<Group<'a>>>,
}

/// The tasks that have the same command, each in another directory.
struct Group<'a> {
    invocation: Invocation,
    is_script: bool,
    /// The position of the task that is nearest the root.
    first: usize,
    /// The position of the task for each directory and each package's name.
    by_place: HashMap<&'a str, usize>,
}

impl<'a> CommandIndex<'a> {
    pub fn new(tasks: &'a [Task], is_wanted: fn(&Task) -> bool) -> Self {
        let mut index = Self { groups: HashMap::new() };
        for (position, task) in tasks.iter().enumerate().filter(|(_, task)| is_wanted(task)) {
            let Some(invocation) = Invocation::of(&task.argv) else {
                continue;
            };
            if task.is_default {
                let mut bare = invocation.clone();
                bare.arguments.clear();
                index.add(bare, position, task);
            }
            index.add(invocation, position, task);
        }
        index
    }

    fn add(&mut self, invocation: Invocation, position: usize, task: &'a Task) {
        let last_name = names(&invocation).last().unwrap_or_default().to_owned();
        let groups = self.groups.entry((invocation.program.clone(), last_name)).or_default();
        let known = groups.iter().position(|group| group.invocation == invocation);
        let at = known.unwrap_or(groups.len());
        if known.is_none() {
            groups.push(Group {
                invocation,
                is_script: task.runner == "script",
                first: position,
                by_place: HashMap::new(),
            });
        }
        groups[at].by_place.entry(&task.dir).or_insert(position);
        if !task.package.is_empty() {
            groups[at].by_place.entry(&task.package).or_insert(position);
        }
    }

    /// The positions of the tasks that a line of shell runs, with or without further arguments.
    pub fn tasks_run_by(&self, command: &SnippetCommand) -> Vec<usize> {
        let mut dir = command.dir.clone();
        let mut positions = Vec::new();
        for mut invocation in command.invocations() {
            invocation.arguments.truncate(MAX_ARGUMENTS);
            if invocation.program == "cd" {
                dir = resolve(&command.dir, invocation.operands().next().unwrap_or("."));
            } else {
                positions.extend(self.tasks_invoked(&invocation, &dir));
            }
        }
        positions
    }

    fn tasks_invoked(&self, invocation: &Invocation, dir: &str) -> Vec<usize> {
        let takes_several = TAKE_SEVERAL_TASKS.contains(&invocation.program.as_str());
        let mut matches = Vec::new();
        for name in names(invocation).flat_map(|name| name.split(',')) {
            matches.extend(self.best_match(invocation, name, dir));
        }
        // `pytest tests/unit` runs the task `pytest`, but `make unknown` does not run the default goal.
        if matches.is_empty() && (!takes_several || only_option_values(invocation)) {
            matches.extend(self.best_match(invocation, "", dir));
        }
        if !takes_several {
            matches = Vec::from_iter(matches.into_iter().max_by_key(|(fit, _)| *fit));
        }
        matches.into_iter().map(|(_, position)| position).collect()
    }

    /// Of the tasks whose last name is `name`, the one that fits the invocation best, and how well.
    fn best_match(&self, invocation: &Invocation, name: &str, dir: &str) -> Option<(Fit, usize)> {
        let groups = self.groups.get(&(invocation.program.clone(), name.to_owned()))?;
        // Of equals, `max_by_key` takes the last, and the first is wanted.
        let matching = groups.iter().rev().filter(|group| group.is_run_by(invocation));
        let fits = matching.map(|group| {
            let nearby = group.task_near(invocation, dir);
            let fit = (nearby.is_some(), group.likeness(invocation));
            (fit, nearby.unwrap_or(group.first))
        });
        fits.max_by_key(|(fit, _)| *fit)
    }
}

/// Whether a task is where the command runs, and then how alike their arguments are.
type Fit = (bool, isize);

impl Group<'_> {
    fn is_run_by(&self, invocation: &Invocation) -> bool {
        if self.is_script {
            // The script `script/test` is not the shell's `test`.
            let (own, written) = (Path::new(&self.invocation.path), Path::new(&invocation.path));
            return written.ends_with(own) || (own.ends_with(written) && written.extension().is_some());
        }
        let Some(subcommand) = names(&self.invocation).next() else {
            return true;
        };
        let is_given =
            |name: &str| names(invocation).any(|word| word == name || word.split(',').any(|part| part == name));
        let is_in_place = TAKE_SEVERAL_TASKS.contains(&invocation.program.as_str())
            || subcommand_candidates(invocation).contains(&subcommand);
        is_in_place && names(&self.invocation).all(is_given)
    }

    /// How many of the task's arguments the invocation has, less how many it lacks.
    fn likeness(&self, invocation: &Invocation) -> isize {
        let own = self.invocation.arguments.iter();
        own.map(|word| if invocation.arguments.contains(word) { 1 } else { -1 })
            .sum()
    }

    /// The task in the folder or package that the command names, or else in the nearest directory at or above `dir`.
    fn task_near(&self, invocation: &Invocation, dir: &str) -> Option<usize> {
        for place in option_values(invocation) {
            let as_folder = resolve(dir, place);
            if let Some(position) = self.by_place.get(as_folder.as_str()).or(self.by_place.get(place)) {
                return Some(*position);
            }
        }
        let program = resolve(dir, invocation.path.trim_start_matches('/'));
        let mut folders = Path::new(&program).ancestors().skip(1).filter_map(Path::to_str);
        let position = folders.find_map(|folder| self.by_place.get(folder));
        position.or(self.by_place.get(".")).copied()
    }
}

/// The arguments that may name a task. Paths such as `./...` do not.
fn names(invocation: &Invocation) -> impl Iterator<Item = &str> {
    invocation.operands().filter(|word| !word.starts_with('.'))
}

/// Whether the word after `word` may be its value, as in `-C web` and Yarn's `workspace web`.
fn may_take_value(word: &str) -> bool {
    (word.starts_with('-') && !word.contains('=')) || word == "workspace"
}

fn option_values(invocation: &Invocation) -> Vec<&str> {
    let mut values = Vec::new();
    let mut previous = "";
    for word in &invocation.arguments {
        if word.starts_with('-') {
            values.extend(word.split_once('=').map(|(_, value)| value));
        } else if may_take_value(previous) {
            values.push(word.as_str());
        }
        previous = word;
    }
    values
}

fn only_option_values(invocation: &Invocation) -> bool {
    let values = option_values(invocation);
    names(invocation).all(|name| values.contains(&name))
}

/// The names up to the first that cannot be an option's value. One of them is the subcommand.
fn subcommand_candidates(invocation: &Invocation) -> Vec<&str> {
    let values = option_values(invocation);
    let mut candidates = Vec::new();
    for name in names(invocation) {
        candidates.push(name);
        if !values.contains(&name) && !may_take_value(name) {
            break;
        }
    }
    candidates
}
