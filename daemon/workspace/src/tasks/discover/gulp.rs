//! The tasks of Gulp and Grunt.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::{LineIndex, pattern};
use super::package_json::exec_argv;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| runner_of(name).is_some(),
    read,
};

/// Each form has one group, for the task's name. The last group is the rest of the line.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r#"[ \t]*(?:gulp\.task|task|grunt\.registerTask)\(\s*["']([\w:-]+)["']"#,
        r"(?:module\.)?exports\.(\w+)\s*=",
        r"export (?:const|(?:async )?function) (\w+)",
    ];
    pattern(&format!(r"(?m)^(?:{})(.*)", forms.join("|")))
});

fn runner_of(file_name: &str) -> Option<&'static str> {
    match file_name {
        "gulpfile.js" | "gulpfile.mjs" | "gulpfile.cjs" | "Gulpfile.js" => Some("gulp"),
        "Gruntfile.js" | "gruntfile.js" => Some("grunt"),
        _ => None,
    }
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let Some(runner) = runner_of(source.name()) else {
        return Ok(Vec::new());
    };
    let text = source.text()?;
    let lines = LineIndex::new(&text);
    let program = exec_argv(source, runner);

    let mut tasks = Vec::new();
    for found in DEFINITION.captures_iter(&text) {
        let (_, [name, rest]) = found.extract();
        tasks.push(Task {
            body: rest.to_owned(),
            is_default: name == "default",
            ..source.task(runner, &program, name, lines.line_at(found.get_match().start()))
        });
    }
    Ok(tasks)
}
