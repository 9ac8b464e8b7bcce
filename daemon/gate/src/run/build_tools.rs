//! What a command has Cargo, CMake, Meson or Ninja do. What these tools build is tied to its path.

use std::path::PathBuf;

use devhelp_workspace::shell;

use super::terminal::has_any_word;
use crate::plan::Plan;

const TOOLS: [&str; 5] = ["cargo", "cmake", "ctest", "meson", "ninja"];
const CHANGING_WORDS: [&str; 16] = [
    "add",
    "bless",
    "clean",
    "distclean",
    "fix",
    "fmt",
    "format",
    "gen",
    "generate",
    "insta",
    "install",
    "remove",
    "rm",
    "update",
    "vendor",
    "xtask",
];
/// With any other option or word, a build may leave some programs as they are.
const WHOLE_BUILD_WORDS: [&str; 14] = [
    "--build",
    "--config",
    "--locked",
    "--offline",
    "--parallel",
    "--release",
    "--verbose",
    "--workspace",
    "-C",
    "-j",
    "-v",
    "Debug",
    "Release",
    "compile",
];

/// One call of a tool on a build folder.
pub struct BuildCall {
    pub folder: PathBuf,
    /// It brings every program in the folder up to date.
    pub builds_all: bool,
}

/// Whether the command, or its task's name or code, names one of `tools`.
pub fn mentions(plan: &Plan, tools: &[&str]) -> bool {
    let of_task = plan
        .task
        .as_ref()
        .map(|task| format!("{} {}", task.base_name(), task.code()));
    has_any_word(
        &format!("{} {}", of_task.unwrap_or_default(), plan.command.argv.join(" ")),
        tools,
    )
}

pub fn mentions_build_tool(plan: &Plan) -> bool {
    mentions(plan, &TOOLS)
}

pub fn may_change_sources(plan: &Plan) -> bool {
    mentions(plan, &CHANGING_WORDS)
}

/// The call that the command is by itself, if it is one.
pub fn direct_call(plan: &Plan) -> Option<BuildCall> {
    call_of(&plan.command.argv, plan)
}

/// The folders whose programs are all up to date once the command has passed.
pub fn folders_built(plan: &Plan) -> Vec<PathBuf> {
    // A standard task's arguments are only in its argv.
    let own_task = plan
        .task
        .as_ref()
        .filter(|task| !task.is_standard && plan.args.is_empty());
    let commands = shell::parse(own_task.map_or("", |task| task.code())).commands;
    let calls = commands.iter().filter_map(|command| call_of(&command.words, plan));
    let calls = calls.chain(direct_call(plan)).filter(|call| call.builds_all);
    calls.map(|call| call.folder).collect()
}

fn call_of(argv: &[String], plan: &Plan) -> Option<BuildCall> {
    let words: Vec<&str> = argv.iter().map(|word| word.trim_start_matches('@')).collect();
    let value_of = |option: &str| {
        let separate = words.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1]);
        separate.or_else(|| words.iter().find_map(|word| word.strip_prefix(option)))
    };
    let (folder, builds) = match words[..] {
        // With the first two, CMake is a shell. A preset does not tell its folder.
        ["cmake" | "ctest", ..] if ["-E", "-P", "--preset"].iter().any(|option| value_of(option).is_some()) => {
            return None;
        }
        ["cmake", "--build", folder, ..] => (folder, true),
        ["cmake", ..] => (value_of("-B").unwrap_or("."), false),
        ["ctest", ..] => (value_of("--test-dir").unwrap_or("."), false),
        ["ninja", ..] | ["meson", "compile", ..] => (value_of("-C").unwrap_or("."), true),
        ["meson", "test", ..] => (value_of("-C").unwrap_or("."), false),
        ["meson", "setup" | "configure", folder, ..] => (folder, false),
        ["cargo", "build", ..] if words.contains(&"--release") => ("target/release", true),
        ["cargo", "build", ..] => ("target/debug", true),
        _ => return None,
    };
    let narrows_nothing = |word: &&str| {
        let is_job_count = word.trim_start_matches("-j").parse::<u32>().is_ok();
        *word == folder || (*word == "build" && words[0] == "cargo") || is_job_count || WHOLE_BUILD_WORDS.contains(word)
    };
    Some(BuildCall {
        folder: plan.command.dir.join(folder).canonicalize().ok()?,
        builds_all: builds && words[1..].iter().all(narrows_nothing),
    })
}
