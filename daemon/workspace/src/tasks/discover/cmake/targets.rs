//! The targets that one `CMakeLists.txt` defines, each as the task of building it.

use std::sync::LazyLock;

use regex::Regex;

use crate::tasks::discover::formats::{LineIndex, pattern};
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::Tool;
use crate::tasks::{Task, is_in};

/// A list with more programs and libraries than this has one for each test or sample.
const MAX_COMPILED_TARGETS: usize = 6;
/// The targets of a large project's deeper folders would bury its other tasks.
const MAX_FOLDER_DEPTH: usize = 2;
/// A target of one of these kinds compiles nothing.
const EMPTY_KINDS: &str = "ALIAS IMPORTED INTERFACE UNKNOWN";

static CUSTOM_TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^[ \t]*add_custom_target\s*\(\s*([\w.-]+)(\s[^)]*)?\)"));
static COMPILED_TARGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^[ \t]*add_(executable|library)\s*\(\s*(\w[\w.+-]*)([\s)][^)]*)"));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"COMMENT\s+"([^"$\n]+)""#));

/// `list` is seen from the outermost project's directory.
pub fn tasks(list: &Source) -> Vec<Task> {
    if list.path_from(list.dir()).matches('/').count() > MAX_FOLDER_DEPTH {
        return Vec::new();
    }
    let text = list.shared_text();
    let mut tasks = custom_targets(list, &text);
    let compiled = compiled_targets(list, &text);
    if compiled.len() <= MAX_COMPILED_TARGETS {
        tasks.extend(compiled);
    }
    tasks.into_iter().map(|task| task.needing("configure")).collect()
}

fn custom_targets(list: &Source, text: &str) -> Vec<Task> {
    let lines = LineIndex::new(text);
    let mut tasks = Vec::new();
    for target in CUSTOM_TARGET.captures_iter(text) {
        let line = lines.line_at(target.get_match().start());
        let body = target.get(2).map_or("", |rest| rest.as_str().trim());
        tasks.push(Task {
            description: COMMENT.captures(body).map(|found| found[1].to_owned()),
            body: body.to_owned(),
            ..list.task("cmake", &["cmake", "--build", "build", "--target"], &target[1], line)
        });
    }
    tasks
}

fn compiled_targets(list: &Source, text: &str) -> Vec<Task> {
    let cmake = Tool::on_path(list, "cmake");
    let lines = LineIndex::new(text);
    let mut tasks = Vec::new();
    for target in COMPILED_TARGET.captures_iter(text) {
        let (_, [kind, name, rest]) = target.extract();
        // The tests are built by the task that runs them.
        let is_test = name.to_lowercase().contains("test");
        if is_test || rest.split_whitespace().any(|word| is_in(EMPTY_KINDS, word)) {
            continue;
        }
        let description = format!("Compile only the {name} {}", kind.to_lowercase());
        let args = ["--build", "build", "--target", name];
        tasks.push(Task {
            line: lines.line_at(target.get_match().start()),
            ..cmake.task_with(&format!("build:{name}"), &args, &description)
        });
    }
    tasks
}
