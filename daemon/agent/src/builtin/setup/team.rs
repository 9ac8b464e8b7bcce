//! Finds the team's own task or script for setting up, and checks that it does that job and no other.

use devhelp_proto::text::command_line;
use devhelp_workspace::install_hint::for_tool;
use devhelp_workspace::shell::{self, scan};
use devhelp_workspace::tasks::{self, Task};
use devhelp_workspace::words::{is_listed, words};

use super::projects::{Ecosystem, Project, Repository};
use super::step::{Done, Kind, Step};
use super::{hazards, outward, pip, plan, python, remote};

/// The words of such a task's name, the most telling name first.
const NAMES: [&str; 15] = [
    "setup",
    "bootstrap",
    "dev setup",
    "setup dev",
    "dev install",
    "install dev",
    "develop",
    "dev env",
    "devenv",
    "init",
    "install deps",
    "install dependencies",
    "deps",
    "dependencies",
    "install",
];
/// A task with one of these words changes the machine, destroys data, reaches a server, or waits for a person.
const UNFIT_WORDS: &str = "sudo brew apt apt-get dnf yum pacman docker docker-compose podman kubectl ssh heroku curl wget \
    -g --global --user --system --break-system-packages db:reset db:drop db:wipe db:migrate:reset db:setup db:schema:load migrate:fresh \
    migrate:refresh ecto.reset ecto.drop dropdb reset flush read runserver createsuperuser";
const INSTALL_WORDS: &str = "install ci i sync check fetch download mod restore deps.get";
const SKIP_SERVER: &str = "--skip-server";

pub struct TeamSetup {
    pub steps: Vec<Step>,
    pub writes_dotenv: bool,
    pub migrates: bool,
    installed: Vec<(Ecosystem, String)>,
}

impl TeamSetup {
    pub fn installs(&self, project: &Project) -> bool {
        self.installed.contains(&(project.ecosystem, project.dir.to_owned()))
    }
}

pub fn find(repo: &Repository, projects: &[Project], notes: &mut Vec<String>) -> Option<TeamSetup> {
    let mut tasks = repo.tasks_in(".");
    tasks.retain(|task| !task.is_standard && task.params.iter().all(|param| param.default.is_some()));
    for name in NAMES {
        for task in tasks.iter().filter(|task| words(task.base_name()).join(" ") == name) {
            // npm runs a script named `install` as a part of every install.
            let is_hook = name == "install" && Ecosystem::of_runner(task.runner) == Some(Ecosystem::Node);
            let Some(setup) = consider(repo, projects, task).filter(|_| !is_hook) else {
                continue;
            };
            match objection(repo, task) {
                Some(reason) => notes.push(format!("`{}` is left out, since {reason}.", command_line(&task.argv))),
                None => return Some(setup),
            }
        }
    }
    None
}

/// Why a task that would do the job is not safe to run.
fn objection(repo: &Repository, task: &Task) -> Option<String> {
    let commands = outward::commands_of(repo, task);
    if outward::migrates(&commands)
        && let Some(setting) = remote::database_for(repo, &task.dir, &commands)
    {
        return Some(format!("it migrates, and {setting}"));
    }
    let reason = outward::reason(repo, task)?;
    // Most teams' setups migrate, which is safe for a local database that is not wiped first.
    let is_plain = !is_unfit(&commands) && !remote::names_other_stage(&commands);
    if is_plain && outward::only_migrates(repo, task) {
        return None;
    }
    Some(format!("it seems to reach outside the workspace: {reason}"))
}

fn consider(repo: &Repository, projects: &[Project], task: &Task) -> Option<TeamSetup> {
    let code = repo.code_of(task);
    let code_words = split(&code);
    let installed: Vec<&Project> = projects
        .iter()
        .filter(|project| installs(repo, project, &code_words))
        .collect();
    // What `devhelp.toml` calls its setup need not show what it installs.
    let is_declared = task.declared.as_ref().is_some_and(|declared| !declared.background);
    let is_declared_setup = is_declared && ["setup", "bootstrap"].contains(&task.name.as_str());
    if !is_declared_setup && (installed.is_empty() || !is_fit(repo, &code, &installed)) {
        return None;
    }

    // The plain install does without a runner such as `just`.
    let is_manager = installed.iter().any(|project| project.task.runner == task.runner);
    let has_runner = |program: &String| is_manager || program.contains('/') || repo.turn.is_installed(program);
    if !is_declared_setup && !task.argv.first().is_some_and(has_runner) {
        return None;
    }

    let mut args = Vec::new();
    if code.contains(SKIP_SERVER) && task.runner == "script" {
        args.push(SKIP_SERVER.to_owned());
    }
    let mut step = Step::task(Kind::Install, task, args);
    if outward::only_migrates(repo, task) {
        step.run_as_command(repo);
    }
    step.ecosystem = None;
    step.done = when_done(repo, task, &installed);
    step.migrates = outward::migrates(&outward::commands_of(repo, task));
    let mut steps = Vec::new();
    for project in &installed {
        python::keep_environment_in_project(&mut step, project);
        if python::uses_pip(project) {
            step.set_variable("PIP_REQUIRE_VIRTUALENV", "true");
            step.ecosystem = Some(Ecosystem::Python);
            steps.push(pip::environment_step(repo, project));
        } else {
            step.programs
                .extend(Step::task(Kind::Install, project.task, Vec::new()).programs);
        }
    }

    let writes_dotenv =
        code_words.contains(&".env") && plan::env_example(repo, ".").is_some_and(|name| code.contains(name));
    if repo.has(".", ".env") && hazards::may_overwrite_dotenv(&code) && !step.is_done(repo.turn) {
        return None;
    }
    // Once the task is done, later migrations need a step of their own.
    let migrates = step.migrates && !step.is_done(repo.turn);
    steps.push(step);
    let installed = installed
        .iter()
        .map(|project| (project.ecosystem, project.dir.to_owned()));
    Some(TeamSetup {
        steps,
        writes_dotenv,
        migrates,
        installed: installed.collect(),
    })
}

/// The words of code in any language, with each program reduced to its file's name.
pub fn split(code: &str) -> Vec<&str> {
    let fragments = scan::fragments(code, "\"'`(),;&|@");
    fragments.map(|word| word.rsplit('/').next().unwrap_or(word)).collect()
}

pub fn is_unfit(code: &str) -> bool {
    split(code).iter().any(|word| is_listed(word, UNFIT_WORDS)) || hazards::wipes_database(code)
}

fn installs(repo: &Repository, project: &Project, code_words: &[&str]) -> bool {
    let folder = project.dir.rsplit('/').next().unwrap_or_default();
    if project.dir != "." && !code_words.contains(&folder) {
        return false;
    }
    let uses_pip = python::uses_pip(project);
    let manager = if uses_pip { "pip" } else { project.task.runner };
    let is_install = |pair: &[&str]| pair[0].trim_end_matches('3') == manager && is_listed(pair[1], INSTALL_WORDS);
    // `cargo install` and `go install` fetch tools, and a Mix alias names its tasks without `mix`.
    let has_install = match manager {
        "cargo" => code_words.windows(2).any(|pair| pair == ["cargo", "fetch"]),
        "go" => code_words.windows(2).any(|pair| pair == ["mod", "download"]),
        "mix" => code_words.contains(&"deps.get"),
        _ => code_words.windows(2).any(is_install),
    };
    if !has_install || project.ecosystem != Ecosystem::Python {
        return has_install;
    }

    // An install for users leaves out what the tests need.
    if uses_pip {
        let names_tests = |word: &&str| words(word).iter().any(|part| is_listed(part, "dev test tests testing"));
        let makes_environment = code_words
            .iter()
            .any(|word| ["venv", "virtualenv", "conda"].contains(word));
        return project.dir == "." && !makes_environment && code_words.iter().any(names_tests);
    }
    let selects = |word: &&str| {
        ["--all-", "--extra", "--group", "--with", "-E", "-G"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let leaves_out = code_words
        .iter()
        .any(|word| is_listed(word, "--no-dev --only --without --prod"));
    !leaves_out && (python::selection(repo, project).0.is_empty() || code_words.iter().any(selects))
}

fn is_fit(repo: &Repository, code: &str, installed: &[&Project]) -> bool {
    let starts_server = (code.contains("bin/dev") || tasks::starts_server(code)) && !code.contains(SKIP_SERVER);
    if starts_server || is_unfit(code) {
        return false;
    }
    // A missing manager stops any plan. A missing extra, such as pre-commit, stops only this one.
    let is_needed_anyway = |program: &str| {
        let is_python = program.starts_with("python") || program.starts_with("pip");
        is_python
            || installed.iter().any(|project| {
                Ecosystem::of_runner(program) == Some(project.ecosystem) && project.task.runner == program
            })
    };
    let is_missing_extra = |program: &String| {
        !is_needed_anyway(program) && !repo.turn.is_installed(program) && for_tool(program, None, repo.caller).is_some()
    };
    let lines = shell::logical_lines(code);
    !lines.iter().any(|line| {
        let commands = shell::parse(shell::strip_recipe_prefix(line)).commands;
        commands
            .iter()
            .filter_map(|command| command.words.first())
            .any(is_missing_extra)
    })
}

fn when_done(repo: &Repository, task: &Task, installed: &[&Project]) -> Done {
    let mut all_inputs = vec![repo.root.join(&task.file)];
    for project in installed {
        let (inputs, outputs) = match plan::when_installed(repo, project) {
            Done::IfFresh { inputs, outputs } => (inputs, outputs),
            Done::IfMarked { inputs, markers } => (inputs, markers),
            Done::Unknown | Done::IfExists(_) => return Done::Unknown,
        };
        if !outputs.is_empty() && !outputs.iter().any(|output| output.exists()) {
            return Done::Unknown;
        }
        all_inputs.extend(inputs);
    }
    Done::IfFresh {
        inputs: all_inputs,
        outputs: Vec::new(),
    }
}
