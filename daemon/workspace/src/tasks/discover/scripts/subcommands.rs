//! The subcommands of a shell script that is a team's task runner, as in `./run test`.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::shell::scan;
use crate::tasks::discover::description;
use crate::tasks::discover::formats::pattern;
use crate::tasks::{Task, is_in};

pub const RUNNER_NAME: &str = "shell";
/// What teams call such a script, with or without `.sh`.
const SCRIPT_NAMES: &str = "run dev do make manage task tasks Taskfile x";

static FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:function\s+([\w:.-]+)\s*(?:\(\))?|([\w:.-]+)\s*\(\))\s*\{\s*$"));
/// A line that runs the script's arguments as a command, as `"${@:-help}"` does.
static RUNS_ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:time )?"?\$(?:@|\{@(?::-[^}]*)?\})"?\s*$"#));
static CASE_ON_ARGUMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^case\s+"?\$\{?(?:1|(?i:cmd|command|action))(?::?-[^}]*)?\}?"?\s+in\b"#));
static ARM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*"?([a-z][\w:.-]*)"?(?:\s*\|[^)]*)?\)(.*)"#));

/// A function, or an arm of a `case`.
struct Block<'a> {
    name: &'a str,
    /// The index of its first line.
    start: usize,
    lines: Vec<&'a str>,
}

pub fn may_have_subcommands(dir: &Path, name: &str) -> bool {
    dir.as_os_str().is_empty() && is_in(SCRIPT_NAMES, name.trim_end_matches(".sh"))
}

/// A task for each subcommand of `script`, and a private one for each function that those may call.
pub fn tasks(script: &Task) -> Vec<Task> {
    let lines: Vec<&str> = script.body.lines().collect();
    let functions = functions(&lines);
    let runs_functions = lines.iter().any(|line| RUNS_ARGUMENTS.is_match(line));
    let arms = if runs_functions { Vec::new() } else { arms(&lines) };
    if !runs_functions && arms.is_empty() {
        return Vec::new();
    }

    let task = |block: &Block, is_subcommand: bool| {
        let mut body = block.lines.join("\n");
        // The function of an arm's own name is that arm's work.
        if !runs_functions && let Some(namesake) = functions.iter().find(|function| function.name == block.name) {
            body = namesake.lines.join("\n") + "\n" + &body;
        }
        let is_function = |word: &&str| functions.iter().any(|function| function.name == *word);
        let code = body.lines().filter(|line| !line.starts_with('#'));
        let calls = code.flat_map(|line| scan::fragments(line, ";&|()")).filter(is_function);
        Task {
            name: block.name.to_owned(),
            runner: RUNNER_NAME,
            dir: script.dir.clone(),
            argv: [&script.argv[..], &[block.name.to_owned()]].concat(),
            description: describe(block, &lines),
            file: script.file.clone(),
            line: block.start + 1,
            calls: calls.map(str::to_owned).collect(),
            body,
            private: !is_subcommand || block.name.starts_with('_'),
            ..Task::default()
        }
    };
    let mut tasks: Vec<Task> = arms.iter().map(|arm| task(arm, true)).collect();
    tasks.extend(functions.iter().map(|function| task(function, runs_functions)));
    tasks
}

fn functions<'a>(lines: &[&'a str]) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    let mut rest = lines.iter().enumerate();
    while let Some((start, line)) = rest.next() {
        if let Some(name) = FUNCTION.captures(line).and_then(|found| found.get(1).or(found.get(2))) {
            let body = rest.by_ref().take_while(|(_, line)| !line.starts_with('}'));
            blocks.push(Block {
                name: name.as_str(),
                start,
                lines: body.map(|(_, line)| line.trim()).collect(),
            });
        }
    }
    blocks
}

/// The arms of the outermost `case` on the first argument.
fn arms<'a>(lines: &[&'a str]) -> Vec<Block<'a>> {
    let from_case = lines
        .iter()
        .enumerate()
        .skip_while(|(_, line)| !CASE_ON_ARGUMENT.is_match(line));
    let mut blocks = Vec::new();
    let mut open: Option<Block> = None;
    let mut nested_cases = 0;
    for (index, line) in from_case.skip(1).take_while(|(_, line)| !line.starts_with("esac")) {
        let mut code = line.trim();
        if open.is_none()
            && nested_cases == 0
            && let Some(found) = ARM.captures(line)
        {
            let (_, [name, rest]) = found.extract();
            code = rest.trim();
            open = Some(Block {
                name,
                start: index,
                lines: Vec::new(),
            });
        }
        nested_cases += i32::from(code.starts_with("case ")) - i32::from(code.starts_with("esac"));
        if let Some(block) = &mut open {
            block
                .lines
                .extend(Some(code.trim_end_matches(';').trim_end()).filter(|code| !code.is_empty()));
        }
        if nested_cases == 0 && code.ends_with(";;") {
            blocks.extend(open.take());
        }
    }
    blocks.extend(open);
    blocks
}

/// The comment that opens the block, or else the one above it.
fn describe(block: &Block, lines: &[&str]) -> Option<String> {
    let is_comment = |line: &&&str| line.trim_start().starts_with('#') && !line.starts_with("#!");
    let inside = block.lines.iter().take_while(is_comment).count();
    let above = lines[..block.start].iter().rev().take_while(is_comment).count();
    description::of_target(&block.lines[..inside])
        .or_else(|| description::of_target(&lines[block.start - above..block.start]))
}
