//! How a project starts a tool, read from the tasks that run it.

use std::collections::BTreeMap;

use devhelp_workspace::docs::is_assignment;
use devhelp_workspace::shell;
use devhelp_workspace::tasks::{Task, exec_with, without_missing_wrapper};

use super::language::{has_known_extension, subject_words};
use super::{Repository, folder_of, is_below, is_listed, name_of};
use crate::builtin::invocation::Invocation;
use crate::builtin::step::{Program, Step};

const NODE_MANAGERS: &str = "npm pnpm yarn bun";
/// These runners add a task's arguments to the end of its script.
const SCRIPT_RUNNERS: &str = "npm pnpm yarn bun deno composer";
/// A script may start its tool through one of these, which are then left out.
const WRAPPERS: &str = "cross-env env npx bunx pnpm yarn exec nyc c8 @php";
/// The value of one of these options is a path, and still no operand.
const PATH_OPTIONS: &str = "-c --config -r --require --import --loader --file --ignore --exclude --ignore-path \
    --ignore-pattern --root --dir --rootDir --project --test-dir -C --configuration --cache-location --ext --cov";

#[derive(Clone)]
pub struct Launch<'a> {
    /// The task that this was read from.
    pub task: Option<&'a Task>,
    /// Whether the task with more arguments is this command with them.
    pub is_task_usable: bool,
    pub dir: String,
    /// The tool with its options, and without the paths that the task gives it.
    pub argv: Vec<String>,
    /// The paths and globs that the task gives the tool.
    pub operands: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The file that shows that the project uses the tool.
    pub source: String,
}

/// The tasks of the folders that hold `path`, those of the nearest folder first.
pub fn tasks_above<'a>(repository: &Repository<'a>, path: &str) -> Vec<&'a Task> {
    let tasks = repository.catalog().tasks.iter();
    let mut tasks: Vec<&Task> = tasks.filter(|task| is_below(path, &task.dir)).collect();
    tasks.sort_by_key(|task| std::cmp::Reverse(depth_of(&task.dir)));
    tasks
}

/// A recipe of just or Task in `dir` that ends by running `tool` with the recipe's own arguments, and nothing else.
pub fn forwarding_task<'a>(repository: &Repository<'a>, dir: &str, tool: &str) -> Option<&'a Task> {
    let forwards = |task: &&Task| {
        let line = task
            .body
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .unwrap_or_default();
        let last_parameter = task.params.last().map_or(".CLI_ARGS", |param| &param.name);
        let compact = line.replace("{{ ", "{{").replace(" }}", "}}");
        let words = strings(&compact);
        let rest = end_of(tool, &words).map(|end| &words[end..]);
        let Some([options @ .., last]) = rest else {
            return false;
        };
        let is_placeholder =
            *last == format!("{{{{{last_parameter}}}}}") || (task.runner == "just" && last == "\"$@\"");
        is_placeholder && task.params.len() <= 1 && options.iter().all(|word| word.starts_with('-'))
    };
    let tasks = repository.catalog().listed();
    let mut recipes = tasks.filter(|task| task.dir == dir && is_listed(task.runner, "just task"));
    recipes.find(|task| {
        forwards(task)
            && subject_words(&task.name)
                .iter()
                .all(|word| is_listed(word, "py python"))
    })
}

pub fn depth_of(dir: &str) -> usize {
    if dir == "." { 0 } else { dir.split('/').count() }
}

/// The nearest file of this name in a folder that holds `path`.
pub fn nearest(repository: &Repository, path: &str, name: &str) -> Option<String> {
    let mut dir = path;
    loop {
        let file = join(dir, name);
        if repository.env.workspace().root.join(&file).is_file() {
            return Some(file);
        }
        if dir == "." {
            return None;
        }
        dir = folder_of(dir);
    }
}

pub fn join(dir: &str, name: &str) -> String {
    if dir == "." {
        name.to_owned()
    } else {
        format!("{dir}/{name}")
    }
}

pub fn strings(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

impl<'a> Launch<'a> {
    pub fn program(dir: &str, argv: Vec<String>, source: &str) -> Self {
        Self {
            task: None,
            is_task_usable: false,
            dir: dir.to_owned(),
            argv,
            operands: Vec::new(),
            env: BTreeMap::new(),
            source: source.to_owned(),
        }
    }

    /// How `task` starts `tool`, which is a program with its subcommands, such as `go test`.
    pub fn of_task(repository: &Repository, task: &'a Task, tool: &str) -> Option<Self> {
        let is_script = !task.is_standard && is_listed(task.runner, SCRIPT_RUNNERS);
        // A Mix alias has the name of the command that it adds to.
        let is_alias = task.runner == "mix" && !task.is_standard;
        let is_direct = task.is_standard || is_alias || (task.declared.is_some() && task.params.is_empty());
        let mut launch = Self::program(&task.dir, Vec::new(), &task.source());
        launch.task = Some(task);

        let (mut words, is_last) = if is_script && task.body.contains(tool.split(' ').next()?) {
            let commands = shell::parse(&task.body).commands;
            let position = commands
                .iter()
                .rposition(|command| end_of(tool, &command.words).is_some())?;
            let is_last = position + 1 == commands.len() && commands[position].redirections.is_empty();
            (launch.unwrap_script(task, &commands[position].words), is_last)
        } else if is_direct {
            (task.argv.clone(), task.declared.is_none())
        } else {
            return None;
        };
        let end = end_of(tool, &words)?;
        // To most tools `-c` names a config file.
        if tool == "prettier" {
            words
                .iter_mut()
                .filter(|word| *word == "-c")
                .for_each(|word| *word = "--check".to_owned());
        }
        if let Some(declared) = &task.declared {
            launch.env.clone_from(&declared.env);
        }

        launch.argv = words[..end].to_vec();
        for (position, word) in words.iter().enumerate().skip(end) {
            if launch.is_operand(repository, word, &words[position - 1]) {
                launch.operands.push(word.clone());
            } else {
                launch.argv.push(word.clone());
            }
        }
        launch.is_task_usable = is_last && launch.operands.is_empty();
        // Only a shell could fill in a variable.
        let has_variable = launch
            .argv
            .iter()
            .chain(launch.env.values())
            .any(|word| word.contains('$'));
        (launch.is_task_usable || !is_script || !has_variable).then_some(launch)
    }

    /// A tool that a `package.json` above `path` depends on, though no script runs it.
    pub fn of_node_dependency(repository: &Repository, path: &str, package: &str, tool: &str) -> Option<Self> {
        let mut manifest = nearest(repository, path, "package.json")?;
        while !repository.read(&manifest).contains(&format!("\"{package}\":")) {
            let dir = folder_of(&manifest);
            if dir == "." {
                return None;
            }
            manifest = nearest(repository, folder_of(dir), "package.json")?;
        }
        let tasks = tasks_above(repository, path);
        let manager = tasks.iter().find(|task| is_listed(task.runner, NODE_MANAGERS));
        let (program, subcommand) = tool.split_once(' ').unwrap_or((tool, ""));
        let mut argv = exec_with(manager.map_or("npm", |task| task.runner), program);
        argv.extend(strings(subcommand));
        Some(Self::program(folder_of(&manifest), argv, &manifest))
    }

    /// Makes a script's command one that runs outside the script, where the package's programs are not on the PATH.
    fn unwrap_script(&mut self, task: &Task, words: &[String]) -> Vec<String> {
        let mut rest = words;
        let mut is_wrapped = false;
        while let [first, others @ ..] = rest {
            if is_assignment(first) {
                let (name, value) = first.split_once('=').unwrap_or_default();
                self.env.insert(name.to_owned(), value.to_owned());
            } else if is_listed(first, WRAPPERS) || (is_wrapped && first.starts_with('-')) {
                is_wrapped = true;
            } else {
                break;
            }
            rest = others;
        }
        let Some((program, args)) = rest.split_first() else {
            return Vec::new();
        };
        let mut argv = match task.runner {
            _ if program.contains('/') || is_listed(program, "node bun deno php") => vec![program.clone()],
            "composer" if program == "artisan" => strings("php artisan"),
            "composer" => vec![format!("vendor/bin/{program}")],
            "deno" => vec![program.clone()],
            manager => exec_with(manager, program),
        };
        argv.extend_from_slice(args);
        argv
    }

    fn is_operand(&self, repository: &Repository, word: &str, previous: &str) -> bool {
        if word.starts_with('-') || is_listed(previous, PATH_OPTIONS) {
            return false;
        }
        let is_folder = || repository.env.workspace().root.join(&self.dir).join(word).is_dir();
        word.contains('*') || word.ends_with("...") || has_known_extension(word) || is_folder()
    }

    pub fn has(&self, list: &str) -> bool {
        self.argv.iter().any(|word| is_listed(word, list))
    }

    /// Takes words out of the command, which the task then no longer stands for.
    pub fn remove(&mut self, list: &str) {
        if self.has(list) {
            self.argv.retain(|word| !is_listed(word, list));
            self.is_task_usable = false;
        }
    }

    /// Puts another word, such as a subcommand, in the place of `old`.
    pub fn replace(&mut self, old: &str, new: &str) {
        if let Some(word) = self.argv.iter_mut().rfind(|word| *word == old) {
            *word = new.to_owned();
            self.is_task_usable = false;
        }
    }

    /// `path` as the tool takes it. It never starts as an option does.
    pub fn relative(&self, path: &str) -> String {
        let below = path.strip_prefix(&self.dir).and_then(|rest| rest.strip_prefix('/'));
        match below {
            _ if path == self.dir => ".".to_owned(),
            Some(below) if self.dir != "." => as_operand(below),
            _ => as_operand(path),
        }
    }

    /// The steps that run the tool with `args`. A declared task's `needs` come first.
    pub fn steps(&self, repository: &Repository<'a>, args: Vec<String>) -> Vec<Step<'a>> {
        if let Some(task) = self.task
            && self.is_task_usable
        {
            return vec![Step::Task(Invocation { task, args })];
        }
        let declared = self.task.and_then(|task| task.declared.as_ref());
        let mut steps = Vec::new();
        for need in declared.iter().flat_map(|declared| &declared.needs) {
            let task = repository.catalog().find(need, ".");
            steps.extend(task.map(|task| Step::Task(Invocation { task, args: Vec::new() })));
        }
        let env = repository.env;
        let argv = [self.argv.clone(), args].concat();
        steps.push(Step::Program(Program {
            argv: without_missing_wrapper(argv, &env.workspace().root.join(&self.dir), &env.caller),
            dir: self.dir.clone(),
            env: self.env.clone(),
            escalate: None,
        }));
        steps
    }
}

fn as_operand(path: &str) -> String {
    if path.starts_with(['-', '@', '+']) {
        format!("./{path}")
    } else {
        path.to_owned()
    }
}

/// The position after the last word of `tool` in a command. Options may stand between its words.
fn end_of(tool: &str, words: &[String]) -> Option<usize> {
    let mut parts = tool.split(' ');
    let program = parts.next()?;
    let is_program = |word: &String| name_of(word).trim_end_matches(".js").trim_start_matches('_') == program;
    let start = words.iter().position(is_program)?;
    // In `npm run jest` or `rimraf .cache/jest`, nothing starts the tool.
    let launcher = words[..start].iter().find(|word| !is_assignment(word));
    let is_script_name =
        start > 0 && words[start - 1] == "run" && launcher.is_some_and(|word| is_listed(word, NODE_MANAGERS));
    if is_script_name || launcher.is_some_and(|word| is_listed(word, "rm rimraf echo cp mkdir cd tsc turbo nx lerna")) {
        return None;
    }
    let mut end = start + 1;
    for part in parts {
        let distance = words[end..].iter().position(|word| word == part)?;
        // `bun run test` is not `bun test`.
        if distance > 0 && !words[end].starts_with(['-', '+']) {
            return None;
        }
        end += distance + 1;
    }
    Some(end)
}
