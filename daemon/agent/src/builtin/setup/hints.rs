//! The commands that CI, the devcontainer and the guides for contributors run. They only ever refine a step.

use devhelp_workspace::docs::{Invocation, SnippetSource};
use devhelp_workspace::shell;
use devhelp_workspace::tasks::Catalog;

/// How the names of the docs that address contributors start, in lower case.
const GUIDE_NAMES: [&str; 7] = [
    "readme",
    "contribut",
    "develop",
    "hacking",
    "install",
    "building",
    "testing",
];

pub struct Hint {
    /// `FILE:LINE`
    pub source: String,
    pub dir: String,
    /// What tells one job of CI from another. `None` outside CI.
    pub job: Option<String>,
    pub file: String,
    pub invocation: Invocation,
}

impl Hint {
    /// The words after `subcommand`, if the hint runs that subcommand of `program`.
    pub fn arguments_of(&self, program: &str, subcommand: &str) -> Option<&[String]> {
        let mut words = &self.invocation.arguments[..];
        if self.invocation.program == "uv" && program == "pip" && words.first().is_some_and(|word| word == "pip") {
            words = &words[1..];
        } else if self.invocation.program != program {
            return None;
        }
        let (first, rest) = words.split_first()?;
        (first == subcommand).then_some(rest)
    }

    pub fn runs_tests(&self) -> bool {
        let is_test_word = |word: &str| matches!(word.split(':').next(), Some("test" | "tests" | "pytest"));
        let is_test_runner = |word: &str| ["pytest", "unittest", "ctest", "jest", "vitest", "mocha"].contains(&word);
        let Invocation { program, arguments, .. } = &self.invocation;
        if arguments.iter().any(|word| word == "install" || word == "sync") {
            return false;
        }
        let mut operands = self.invocation.operands();
        is_test_runner(program) || operands.any(|word| is_test_word(word) || is_test_runner(word))
    }
}

pub fn read(catalog: &Catalog) -> Vec<Hint> {
    let mut hints = Vec::new();
    for snippet in catalog.snippets() {
        let is_ci = snippet.source == SnippetSource::Ci;
        let name = snippet.file.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_near_root = snippet.file.matches('/').count() <= 1;
        let is_guide = is_near_root && GUIDE_NAMES.iter().any(|start| name.starts_with(start));
        if !is_ci && !is_guide {
            continue;
        }
        for command in &snippet.commands {
            hints.extend(command.invocations().into_iter().map(|invocation| Hint {
                source: format!("{}:{}", snippet.file, command.line),
                dir: command.dir.clone(),
                job: is_ci.then(|| format!("{} {}", snippet.file, snippet.headings.join(" "))),
                file: snippet.file.clone(),
                invocation,
            }));
        }
    }

    for task in catalog.tasks.iter().filter(|task| task.runner == "devcontainer") {
        for line in shell::logical_lines(&task.body) {
            hints.extend(Invocation::all_in(&line).into_iter().map(|invocation| Hint {
                source: task.source(),
                dir: task.dir.clone(),
                job: None,
                file: task.file.clone(),
                invocation,
            }));
        }
    }
    hints
}

/// What the first job of CI that runs the tests in `dir` does there, up to and with that run.
pub fn test_job<'a>(hints: &'a [Hint], dir: &str) -> Vec<&'a Hint> {
    let is_test_run = |hint: &Hint| hint.job.is_some() && hint.dir == dir && hint.runs_tests();
    let Some(end) = hints.iter().position(is_test_run) else {
        return Vec::new();
    };
    let is_in_job = |hint: &&Hint| hint.job == hints[end].job && hint.dir == dir;
    hints[..=end].iter().filter(is_in_job).collect()
}

/// The test job's commands in `dir`, and then the guides' and the devcontainer's.
pub fn for_contributors<'a>(hints: &'a [Hint], dir: &str) -> Vec<&'a Hint> {
    let mut found = test_job(hints, dir);
    found.extend(hints.iter().filter(|hint| hint.job.is_none() && hint.dir == dir));
    found
}
