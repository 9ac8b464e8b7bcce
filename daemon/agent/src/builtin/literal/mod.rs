//! Recognises a request that is a command line, which runs as it was typed.

mod english;
mod tools;

use std::path::Path;

use devhelp_gate::{Escalation, RequestEnv, change_dir};
use devhelp_workspace::docs::{self, is_assignment};
use devhelp_workspace::install_hint::is_installed;
use devhelp_workspace::shell::{self, Operator};
use devhelp_workspace::tasks::{Task, vocabulary};

use super::invocation::Invocation;
use super::order::is_listed;
use super::step::{Program, Step};

/// These have something to run when they are given no task.
const RUNNERS_WITH_DEFAULT: &str = "tox nox";
const INTERPRETERS: &str = "python python3 sh bash zsh php ruby node perl";
/// The shell would expand these.
const EXPANDING_CHARACTERS: [char; 5] = ['$', '*', '?', '~', '{'];

/// What stands around a command's words.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    Alone,
    /// Other commands, joined by `&&`, `|` or the like.
    Script,
    Backticks,
}

/// Returns `None` if the text is not plainly a command line.
pub fn steps<'a>(env: &'a RequestEnv, here: &str, text: &str) -> Option<Vec<Step<'a>>> {
    let (line, is_quoted) = command_line_in(env, text);
    // A command in backticks within a sentence is being talked about, and an arrow is no redirection.
    if !is_quoted && (line.contains('`') || line.split(' ').any(|word| is_listed(word, "-> --> => ==>"))) {
        return None;
    }
    let script = shell::parse(line);
    let has_shell_syntax = !script.is_simple_list
        || script.commands.iter().any(|command| {
            !command.redirections.is_empty() || !matches!(command.terminator, Operator::And | Operator::Sequence)
        });

    let setting = match script.commands.len() {
        _ if is_quoted => Setting::Backticks,
        1 => Setting::Alone,
        _ => Setting::Script,
    };

    let mut steps = Vec::new();
    let mut dir = here.to_owned();
    for command in &script.commands {
        match &command.words[..] {
            [cd, folder] if cd == "cd" => dir = folder_in_workspace(env, &dir, folder)?,
            // The first command speaks for a whole pipeline.
            [program, arguments @ ..] if has_shell_syntax && !steps.is_empty() => {
                if !is_quoted && english::is_among(program, arguments) {
                    return None;
                }
            }
            words => steps.push(step(env, &dir, words, setting)?),
        }
    }
    // An apostrophe in English reads as a quote that is never closed.
    if steps.is_empty() || (!script.is_simple_list && line.matches('\'').count() % 2 == 1) {
        return None;
    }
    if has_shell_syntax || line.contains(';') || line.contains(EXPANDING_CHARACTERS) {
        return Some(vec![program(["sh", "-c", line].map(str::to_owned).to_vec(), here)]);
    }
    Some(steps)
}

/// The text without a leading "run" or prompt sign, and whether it stood in quotes.
fn command_line_in<'t>(env: &RequestEnv, text: &'t str) -> (&'t str, bool) {
    let mut line = text.trim();
    for opener in ["please ", "can you ", "just ", "run ", "execute ", "$ "] {
        let is_program = opener == "just "
            && line.split(' ').nth(1).is_some_and(|word| {
                env.catalog()
                    .tasks
                    .iter()
                    .any(|task| task.runner == "just" && task.name == word)
            });
        if !is_program {
            line = line.strip_prefix(opener).unwrap_or(line).trim_start();
        }
    }
    for closer in ["?", " please", " pls", " for me", " again"] {
        // Without "can you", a question mark makes a question.
        if closer != "?" || text.starts_with("can you ") {
            line = line.strip_suffix(closer).unwrap_or(line).trim_end();
        }
    }
    let inside = ['`', '"', '\''].into_iter().find_map(|quote| {
        let inside = line.strip_prefix(quote)?.strip_suffix(quote)?;
        (!inside.contains(quote)).then_some(inside)
    });
    match inside {
        Some(inside) => (inside, line.starts_with('`')),
        None if line.ends_with('?') => ("", false),
        None => (line, false),
    }
}

fn folder_in_workspace(env: &RequestEnv, dir: &str, folder: &str) -> Option<String> {
    let root = &env.workspace().root;
    let path = change_dir(&root.join(dir), folder);
    let relative = path.strip_prefix(root).ok().filter(|_| path.is_dir())?.to_str()?;
    Some(if relative.is_empty() { "." } else { relative }.to_owned())
}

fn step<'a>(env: &'a RequestEnv, dir: &str, words: &[String], setting: Setting) -> Option<Step<'a>> {
    let assignment_count = words.iter().take_while(|word| is_assignment(word)).count();
    let (name, arguments) = words[assignment_count..].split_first()?;
    if setting != Setting::Backticks && english::is_among(name, arguments) {
        return None;
    }
    if let Some(task) = short_form(env, dir, words) {
        return Some(Step::Task(Invocation { task, args: Vec::new() }));
    }
    let is_runner_here = |task: &Task| task.runner == name && task.dir == dir;
    if arguments.is_empty() && is_listed(name, RUNNERS_WITH_DEFAULT) && env.catalog().tasks.iter().any(is_runner_here) {
        return Some(program(words.to_vec(), dir));
    }
    // For one word, such as "phpunit", the team's task of that name goes first.
    if words.len() == 1
        && setting == Setting::Alone
        && !name.contains('/')
        && env
            .catalog()
            .tasks
            .iter()
            .any(|task| !task.is_standard && task.name == *name)
    {
        return None;
    }
    let task = (assignment_count == 0).then(|| as_task(env, dir, words)).flatten();
    let has_flag = arguments
        .iter()
        .any(|word| word.starts_with('-') || is_assignment(word));
    let has_path = arguments.iter().any(|word| word.contains(['/', '.', ':']));
    let is_english_verb = english::is_verb(name);
    // "Test & deploy" is no job in the background.
    let is_marked =
        setting == Setting::Backticks || (setting == Setting::Script && (!is_english_verb || has_flag || has_path));
    let is_known_subcommand = arguments.first().is_some_and(|subcommand| {
        tools::has_subcommand(name, subcommand) || (!is_english_verb && is_documented(env, name, subcommand))
    });
    let is_command = is_marked
        || is_known_subcommand
        || (assignment_count > 0 && (!is_english_verb || !arguments.is_empty()))
        || (!is_english_verb && (has_flag || has_path));

    if let Some((invocation, extra)) = task {
        // "Pytest backend" and "make test verbose" have words that may be English.
        let are_arguments = extra.iter().all(|word| !word.chars().all(char::is_alphabetic));
        if are_arguments || is_command || has_flag {
            return Some(Step::Task(invocation));
        }
        if is_listed(name, "make just task") && extra.iter().all(|word| has_task(env, dir, name, word)) {
            return Some(program(words.to_vec(), dir));
        }
    }
    let is_runner_with_flag = is_listed(name, "make just task find") && has_flag;
    let is_runnable = if name.contains('/') {
        is_executable(&env.workspace().root.join(dir).join(name))
    } else {
        // For a known tool that is missing, the failed run says how to install it.
        let is_known = is_known_subcommand || tools::is_known(name);
        (is_command || is_runner_with_flag) && (is_known || is_installed(name, &env.caller))
    };
    let can_work = is_marked || tools::has_project(env, dir, name, arguments);
    (is_runnable && can_work).then(|| program(words.to_vec(), dir))
}

/// The task of a command that people type without its end: `yarn` installs, and `go test` needs `./...` where the
/// folder has no code of its own.
fn short_form<'a>(env: &'a RequestEnv, dir: &str, words: &[String]) -> Option<&'a Task> {
    let rest = match words {
        [program] if is_listed(program, "yarn bundle") => "install",
        [program, _] if program == "go" && !has_go_files(&env.workspace().root.join(dir)) => "./...",
        _ => return None,
    };
    let is_it = |task: &&Task| task.dir == dir && task.argv.strip_prefix(words).is_some_and(|own| own == [rest]);
    env.catalog().tasks.iter().find(is_it)
}

fn has_go_files(dir: &Path) -> bool {
    let mut entries = dir.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "go"))
}

fn is_documented(env: &RequestEnv, program: &str, subcommand: &str) -> bool {
    let mut documented = env.catalog().tasks.iter().filter(|task| task.is_documented());
    documented.any(|task| task.argv.windows(2).any(|pair| pair == [program, subcommand]))
}

fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

fn has_task(env: &RequestEnv, dir: &str, runner: &str, name: &str) -> bool {
    let is_it = |task: &Task| task.runner == runner && task.dir == dir && task.name == name;
    env.catalog().tasks.iter().any(is_it)
}

/// The task that has this command, so that its trust, needs and environment apply, and the words left after it.
fn as_task<'a>(env: &'a RequestEnv, dir: &str, words: &[String]) -> Option<(Invocation<'a>, Vec<String>)> {
    let typed = docs::Invocation::of(words)?;
    // A launcher such as `sudo` or `uv run --with` is part of what was typed, and only the task's own may be added.
    let program_position = usize::from(is_listed(&words[0], INTERPRETERS));
    let has_launcher = words.get(program_position)?.trim_start_matches("./") != typed.path;

    let mut found: Vec<(&Task, &[String])> = Vec::new();
    for task in env.catalog().tasks.iter().filter(|task| task.dir == dir) {
        let extra = match words.strip_prefix(&task.argv[..]) {
            Some(extra) => Some(extra),
            None if has_launcher => None,
            None => arguments_after(task, &typed, words),
        };
        found.extend(extra.map(|extra| (task, extra)));
    }
    found.retain(|(task, extra)| extra.is_empty() || task.declared.is_none());
    let (task, extra) = found.into_iter().min_by_key(|(_, extra)| extra.len())?;

    let args = match extra {
        [separator, args @ ..] if task.separates_args && separator == "--" => args,
        [_, ..] if task.separates_args => return None,
        args => args,
    };
    let invocation = Invocation {
        task,
        args: args.to_vec(),
    };
    Some((invocation, extra.to_vec()))
}

/// What is left of `typed` after the task's own command, where the two spell that differently.
fn arguments_after<'t>(task: &Task, typed: &'t docs::Invocation, words: &[String]) -> Option<&'t [String]> {
    let own = docs::Invocation::of(&task.argv)?;
    let is_same_program = if typed.program == "npm" {
        // `npm ci` is not `npm install`, and neither is `pnpm install`.
        own.path == typed.path && !task.installs && !words.iter().any(|word| word == "ci" || word == "install")
    } else {
        own.program == typed.program && (own.path == typed.path || !typed.path.contains('/'))
    };
    // The `test` of "test the parser" does not mean the script `bin/test`.
    let is_bare_script_name = task.runner == "script" && !typed.path.contains(['/', '.']);
    let has_variables = task.argv[0] == "env";
    if !is_same_program || is_bare_script_name || has_variables {
        return None;
    }
    typed.arguments.strip_prefix(&own.arguments[..])
}

fn program<'a>(mut argv: Vec<String>, dir: &str) -> Step<'a> {
    let words: Vec<&str> = argv.iter().flat_map(|word| word.split(' ')).collect();
    let installs = vocabulary::concepts_of_command(&words).contains(&"dependencies".to_owned());
    if is_assignment(&argv[0]) {
        argv.insert(0, "env".to_owned());
    }
    Step::Program(Program {
        argv,
        dir: dir.to_owned(),
        escalate: installs.then_some(Escalation::Network),
        ..Program::default()
    })
}
