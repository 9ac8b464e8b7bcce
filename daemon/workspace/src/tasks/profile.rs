//! What each task is, in the concepts of the [`vocabulary`]: what its name says, what it runs and where it lives.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::Task;
use super::vocabulary::{self, Kind};
use crate::shell::scan;
use crate::words::{is_listed, words};

/// The start of a task's code says what it is for. A long script goes on to run everything.
const MAX_CODE_BYTES: usize = 1500;
/// Such as the `and` of `lint-and-test`.
const MAX_JOINING_WORD_LENGTH: usize = 3;
/// The arguments of these programs are text or paths, and name nothing that runs.
const INERT_PROGRAMS: [&str; 11] = [
    "echo", "printf", "rm", "rimraf", "mkdir", "cp", "mv", "which", "command", "cd", "grep",
];
/// A word that holds one of these makes the next word something that the command leaves out.
const EXCLUDING_WORDS: [&str; 4] = ["not", "--ignore", "--exclude", "--skip"];
/// If one task of a project runs one of these, the project's other tasks belong to it too.
const PROJECT_CONCEPTS: [&str; 9] = [
    "frontend", "django", "flask", "fastapi", "next", "rails", "laravel", "spring", "phoenix",
];

const SUITES: [&str; 2] = ["e2e", "integration"];
const WORDS_FOR_ALL_MEMBERS: &str = "turbo lerna run-many -r --recursive --workspaces foreach";
const NODE_RUNNERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// A list of concepts. The packages of a monorepo repeat the same few texts, so their lists are shared.
pub type Concepts = Arc<[String]>;

pub struct Profile {
    pub name: Concepts,
    /// The words of the name that are filler in a request, such as the `main` of `deploy-main`.
    pub name_filler: Concepts,
    /// What the words of the name stand for, as `web` does for "frontend" and `eslint` for "lint".
    pub hinted: Concepts,
    /// What the task's programs are and do, including those of the tasks that it calls.
    pub runs: Concepts,
    /// The first clause of the description.
    pub summary: Concepts,
    /// The folders above the task's own.
    pub parent_folders: Concepts,
    /// The task's own folder and its package.
    pub place: Concepts,
    /// What the words of `place` stand for.
    pub hinted_place: Concepts,
    /// The names and choices of the parameters.
    pub params: Concepts,
    /// The kind of project that the task belongs to, such as a frontend or a Django site.
    pub project: Concepts,
    /// Whether this is JavaScript in the folder of a project in another language, as for a Rails site's assets.
    pub is_second_language: bool,
}

pub struct Profiles {
    /// One for each task, in the catalog's order.
    pub of_tasks: Vec<Profile>,
    /// The concepts in the names of tasks.
    pub named: HashSet<String>,
    /// The concepts that the tasks' folders and packages say or stand for.
    pub places: HashSet<String>,
    /// The words of the repository's own name that mean nothing else.
    pub repository_name: Vec<String>,
    /// The words of task names, folders and choices, as they are written.
    pub words: HashSet<String>,
}

/// Reads each distinct text once, since stemming is slow.
#[derive(Default)]
struct Reader {
    texts: HashMap<String, Concepts>,
    task_names: HashMap<String, (Concepts, Concepts)>,
    code: HashMap<String, Concepts>,
    meanings: HashMap<Concepts, Concepts>,
    words: HashSet<String>,
}

impl Profiles {
    pub(super) fn new(root: &Path, tasks: &[Task]) -> Self {
        let mut reader = Reader::default();
        let by_name: HashMap<(&str, &str, &str), &Task> = tasks
            .iter()
            .map(|task| ((task.runner, task.dir.as_str(), task.name.as_str()), task))
            .collect();

        let mut of_tasks = Vec::new();
        for task in tasks {
            let called = task
                .calls
                .iter()
                .filter_map(|name| by_name.get(&(task.runner, task.dir.as_str(), name.as_str())));
            of_tasks.push(reader.profile(task, called.copied()));
        }
        add_members_work(tasks, &mut of_tasks);
        add_projects(tasks, &mut of_tasks);

        let mut named = HashSet::new();
        let mut places = HashSet::new();
        for profile in &of_tasks {
            named.extend(profile.name.iter().cloned());
            places.extend(profile.place.iter().chain(profile.hinted_place.iter()).cloned());
        }
        let mut repository_name = vocabulary::concepts(&root.file_name().unwrap_or_default().to_string_lossy());
        repository_name.retain(|concept| vocabulary::entry(concept).is_none());
        Self {
            repository_name,
            of_tasks,
            named,
            places,
            words: reader.words,
        }
    }
}

impl Reader {
    fn profile<'a>(&mut self, task: &Task, called: impl Iterator<Item = &'a Task>) -> Profile {
        // The last word of a team's task is its name, which is no program.
        let launcher = match &task.argv[..] {
            [launcher @ .., name] if !task.is_standard && *name == task.name => launcher,
            argv => argv,
        };
        let mut code = format!("{}\n{}", launcher.join(" "), start_of(task.code()));
        for other in called {
            if code.len() < 2 * MAX_CODE_BYTES {
                code.extend(["\n", start_of(other.code())]);
            }
        }

        let (parents, folder) = task.dir.rsplit_once('/').unwrap_or(("", &task.dir));
        let params: Vec<&str> = task
            .params
            .iter()
            .flat_map(|param| param.choices.iter().chain([&param.name]))
            .map(String::as_str)
            .collect();
        let (name, name_filler) = self.task_name(task.base_name());
        let mut place = self.name(&format!("{folder} / {}", task.package));
        // The root's package is named for the whole repository, as `django-react-starter` is.
        if task.dir == "." {
            place = place
                .iter()
                .filter(|word| vocabulary::entry(word).is_none())
                .cloned()
                .collect();
        }
        // A service's description ends with its image, by which people also ask for it.
        let summary = match &task.description {
            Some(description) if task.runner == "compose" => self.text(description),
            _ => self.text(task.split_description().0),
        };
        let runs = self
            .code
            .entry(code)
            .or_insert_with_key(|code| concepts_of_code(code))
            .clone();
        let mut hinted = self.meanings(&name);
        if runs_all_checks(&runs) {
            hinted = [&hinted[..], &["check".to_owned(), "ci".to_owned()]].concat().into();
        }
        Profile {
            hinted,
            name,
            name_filler,
            runs,
            summary,
            parent_folders: self.name(parents),
            hinted_place: self.meanings(&place),
            place,
            params: self.name(&params.join(" / ")),
            project: Concepts::default(),
            is_second_language: false,
        }
    }

    fn meanings(&mut self, concepts: &Concepts) -> Concepts {
        let read = |concepts: &Concepts| {
            let entries = concepts.iter().filter_map(|concept| vocabulary::entry(concept));
            let meanings = entries.flat_map(|entry| entry.hints_at.iter().chain(&entry.implies));
            meanings.cloned().collect()
        };
        self.meanings.entry(concepts.clone()).or_insert_with_key(read).clone()
    }

    /// The name's concepts, and its filler.
    fn task_name(&mut self, name: &str) -> (Concepts, Concepts) {
        if let Some(known) = self.task_names.get(name) {
            return known.clone();
        }
        let mut filler = words(name);
        self.words.extend(filler.iter().cloned());
        filler.retain(|word| word.len() > MAX_JOINING_WORD_LENGTH && vocabulary::concepts(word).is_empty());
        let read = (vocabulary::concepts_of_name(name).into(), filler.into());
        self.task_names.entry(name.to_owned()).or_insert(read).clone()
    }

    fn name(&mut self, text: &str) -> Concepts {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        self.words.extend(words(text));
        self.text(text)
    }

    fn text(&mut self, text: &str) -> Concepts {
        let read = |text: &String| vocabulary::concepts(text).into();
        self.texts.entry(text.to_owned()).or_insert_with_key(read).clone()
    }
}

/// Whether a task is what people run before they push, whatever it is called.
fn runs_all_checks(runs: &[String]) -> bool {
    let does = |action: &str| runs.iter().any(|concept| concept == action);
    does("test") && does("lint") && (does("typecheck") || does("format")) && !does("fix")
}

fn start_of(code: &str) -> &str {
    &code[..code.floor_char_boundary(MAX_CODE_BYTES)]
}

fn concepts_of_code(code: &str) -> Concepts {
    let code = code.to_lowercase();
    let mut concepts = Vec::new();
    for command in commands_of(&code) {
        concepts.extend(vocabulary::concepts_of_command(&command));
        // A path or a tag such as `e2e_test.sh` shows which suites run.
        let mut named = command.iter().flat_map(|word| word.split(['_', '-', '.', ':']));
        concepts.extend(named.find(|word| SUITES.contains(word)).map(str::to_owned));
    }
    concepts.sort();
    concepts.dedup();
    concepts.into()
}

/// The words of each command that does work, without folders, versions, values of flags and whatever it leaves out.
pub fn commands_of(code: &str) -> Vec<Vec<&str>> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut commands = Vec::new();
    for command in lines.flat_map(scan::commands) {
        let mut command_words = Vec::new();
        let mut is_excluded = false;
        for word in scan::fragments(command, "\"'()") {
            if !is_excluded {
                command_words.push(bare_word(word));
            }
            is_excluded = EXCLUDING_WORDS.contains(&word);
        }
        if command_words
            .first()
            .is_some_and(|program| !INERT_PROGRAMS.contains(program))
        {
            commands.push(command_words);
        }
    }
    commands
}

/// The `--cov` of `--cov=app`, and the `staticcheck` of `honnef.co/go/tools/cmd/staticcheck@latest`.
fn bare_word(word: &str) -> &str {
    let word = word.trim_start_matches('@');
    let without_value = word.split(['=', '@']).next().unwrap_or_default();
    without_value.rsplit('/').next().unwrap_or_default()
}

/// A root task such as `turbo run lint` runs what the packages' tasks of that name run.
fn add_members_work(tasks: &[Task], profiles: &mut [Profile]) {
    let mut runs_by_name = HashMap::<&str, BTreeSet<String>>::new();
    for (task, profile) in tasks.iter().zip(&*profiles) {
        if task.dir != "." && NODE_RUNNERS.contains(&task.runner) {
            let runs = runs_by_name.entry(&task.name).or_default();
            let new = Vec::from_iter(profile.runs.iter().filter(|concept| !runs.contains(*concept)).cloned());
            runs.extend(new);
        }
    }
    for (task, profile) in tasks.iter().zip(profiles).filter(|(task, _)| task.dir == ".") {
        let code = Vec::from_iter(task.code().split_whitespace());
        let is_for_all = code.iter().any(|word| is_listed(word, WORDS_FOR_ALL_MEMBERS))
            && !code.iter().any(|word| word.starts_with("--filter") || *word == "-F");
        if is_for_all {
            let members = code.iter().filter_map(|word| runs_by_name.get(word)).flatten();
            let runs = BTreeSet::from_iter(profile.runs.iter().chain(members).cloned());
            profile.runs = runs.into_iter().collect();
        }
    }
}

/// A folder can hold two projects, such as a Laravel site and its Vite frontend, so JavaScript is kept apart.
fn add_projects(tasks: &[Task], profiles: &mut [Profile]) {
    let is_js = |profile: &Profile| profile.runs.iter().any(|concept| concept == "js");
    let mut by_project = HashMap::<(&str, bool), Vec<String>>::new();
    let mut dirs_of_other_languages = HashSet::new();
    for (task, profile) in tasks.iter().zip(&*profiles) {
        if task.is_standard && !is_js(profile) && profile.does("test") {
            dirs_of_other_languages.insert(task.dir.as_str());
        }
        let known = by_project.entry((&task.dir, is_js(profile))).or_default();
        for concept in profile.runs.iter() {
            if PROJECT_CONCEPTS.contains(&concept.as_str()) && !known.contains(concept) {
                known.push(concept.clone());
            }
        }
    }

    // A command-line tool has a `cargo run` too, but no "API" to start.
    let shows_service = |(task, profile): (&Task, &Profile)| {
        is_listed(task.runner, "compose procfile")
            || profile.runs.iter().any(|own| is_listed(own, "serve db js"))
            || task.about().contains("server")
    };
    let has_signs_of_service = tasks.iter().zip(&*profiles).any(shows_service);
    let mut shared = HashMap::<(&str, bool), Concepts>::new();
    for (project, mut concepts) in by_project {
        let is_service = !concepts.is_empty() || has_signs_of_service;
        if is_service && !concepts.iter().any(|concept| concept == "frontend") {
            concepts.extend(["backend".to_owned(), "api".to_owned()]);
        }
        shared.insert(project, concepts.into());
    }
    for (task, profile) in tasks.iter().zip(profiles) {
        profile.project = shared[&(task.dir.as_str(), is_js(profile))].clone();
        profile.is_second_language =
            NODE_RUNNERS.contains(&task.runner) && dirs_of_other_languages.contains(task.dir.as_str());
    }
}

impl Profile {
    /// Whether the task's name or one of its programs says `concept`.
    pub fn does(&self, concept: &str) -> bool {
        self.name.iter().chain(self.runs.iter()).any(|own| own == concept)
    }

    /// The actions among the things that the task runs.
    pub fn actions(&self) -> impl Iterator<Item = &String> {
        self.runs
            .iter()
            .filter(|concept| vocabulary::kind(concept) == Kind::Action)
    }
}
