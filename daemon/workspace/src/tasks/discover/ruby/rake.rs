//! Rake's tasks. A Rakefile is a Ruby program, so this goes by the usual forms and by indentation.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use super::{gem_argv, rails_argv};
use crate::shell::scan;
use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::formats::pattern;
use crate::tasks::discover::source::Source;
use crate::tasks::discover::variables::inherit_from_callees;

pub const RAKE: Runner = Runner {
    matches: |dir, name| {
        RAKEFILES.contains(&name)
            || (name.ends_with(".rake") && dir.iter().any(|part| part == "tasks" || part == "rakelib"))
    },
    read,
};

const RAKEFILES: [&str; 4] = ["Rakefile", "rakefile", "Rakefile.rb", "rakefile.rb"];
/// A task's name repeats each namespace around it, so deeper ones would take quadratic memory.
const MAX_NAMESPACE_DEPTH: usize = 16;

/// Each call that defines a task, with the task's name unless the call gives one, and a description.
const HELPERS: [(&str, &str, &str); 8] = [
    ("Rake::TestTask.new", "test", "Run the tests"),
    ("Minitest::TestTask.create", "test", "Run the tests"),
    ("RSpec::Core::RakeTask.new", "spec", "Run the tests (specs) with RSpec"),
    ("Cucumber::Rake::Task.new", "cucumber", "Run the Cucumber features"),
    ("RuboCop::RakeTask.new", "rubocop", "Lint the Ruby code with RuboCop"),
    ("YARD::Rake::YardocTask.new", "yard", "Build the documentation"),
    ("RDoc::Task.new", "rdoc", "Build the documentation"),
    ("Rake::RDocTask.new", "rdoc", "Build the documentation"),
];
/// Each library that defines a task when it is required, with the task's name and a description.
const LIBRARIES: [(&str, &str, &str); 3] = [
    ("bundler/gem_tasks", "build", "Build the gem"),
    ("bundler/gem_tasks", "release", "Tag the version and publish the gem"),
    ("standard/rake", "standard", "Lint the Ruby code with Standard"),
];

/// A name at the start of a call's arguments: a string with nothing filled in, a symbol, or a hash's key.
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[ (]\s*(?::?["']([\w:.-]+)["']|:(\w+)|(\w+):\s)"#));

/// An open `namespace` block. Its name is `None` if it is computed.
struct Namespace<'a> {
    indent: usize,
    name: Option<&'a str>,
}

struct Definition {
    name: String,
    description: Option<String>,
    prerequisites: Vec<String>,
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let Some(rakefile) = source.nearest(&RAKEFILES) else {
        return Ok(Vec::new());
    };
    let project = source.seen_from(rakefile.dir());
    let program = rails_argv(&project).unwrap_or_else(|| gem_argv(&project, "rake"));

    let mut tasks = IndexMap::<String, Task>::new();
    let mut namespaces = Vec::<Namespace>::new();
    let mut description = None;
    // The position and the indentation of the task whose block is being read.
    let mut open_task: Option<(usize, usize)> = None;

    for (index, line) in source.text()?.lines().enumerate() {
        let code = line.trim();
        if code.is_empty() || code.starts_with('#') {
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        if let Some((position, task_indent)) = open_task
            && indent > task_indent
        {
            tasks[position].body += &format!("{code}\n");
            continue;
        }
        open_task = None;
        while namespaces.pop_if(|open| open.indent >= indent).is_some() {}

        if let Some(args) = arguments_of(code, "namespace") {
            let name = first_name(args).filter(|_| namespaces.len() < MAX_NAMESPACE_DEPTH);
            namespaces.push(Namespace { indent, name });
        } else if let Some(args) = arguments_of(code, "desc") {
            description = string_literal(args);
        }

        for definition in definitions(code) {
            let written_description = description.take();
            let Some(prefix) = prefix_of(&namespaces) else {
                continue;
            };
            // Rake adds a second definition to the first.
            let name = format!("{prefix}{}", definition.name);
            let entry = tasks.entry(name.clone());
            open_task = Some((entry.index(), indent));
            let task = entry.or_insert_with(|| project.task("rake", &program, &name, index + 1));
            task.description = task
                .description
                .take()
                .or(written_description)
                .or(definition.description);
            task.body += &format!("{code}\n");
            for prerequisite in definition.prerequisites {
                // Rake looks in the task's namespace first, and then outside it.
                if !prefix.is_empty() {
                    task.calls.push(format!("{prefix}{prerequisite}"));
                }
                task.calls.push(prerequisite);
            }
        }
    }
    let mut tasks: Vec<Task> = tasks.into_values().collect();
    for task in &mut tasks {
        task.is_default = task.name == "default";
        task.variables = variables_in(&task.body);
    }
    inherit_from_callees(&mut tasks);
    Ok(tasks)
}

/// The variables that a task reads from `ENV`, where Rake puts each `NAME=value` of its command line.
fn variables_in(body: &str) -> Vec<String> {
    static READ: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bENV(?:\[|\.fetch\()\s*["'](\w+)["']"#));
    let mut names: IndexSet<&str> = READ
        .captures_iter(body)
        .map(|found| found.extract::<1>().1[0])
        .collect();
    if body.contains("Rake::TestTask") {
        names.extend(["TEST", "TESTOPTS"]);
    } else if body.contains("RSpec::Core::RakeTask") {
        names.extend(["SPEC", "SPEC_OPTS"]);
    }
    names.into_iter().map(str::to_owned).collect()
}

/// What follows `method` in a line that calls it.
fn arguments_of<'a>(code: &'a str, method: &str) -> Option<&'a str> {
    code.strip_prefix(method).filter(|rest| rest.starts_with([' ', '(']))
}

fn first_name(args: &str) -> Option<&str> {
    Some(NAME.captures(args)?.iter().skip(1).flatten().next()?.as_str())
}

fn string_literal(args: &str) -> Option<String> {
    let literal = args.trim_start_matches([' ', '(']);
    let quote = literal.chars().next().filter(|first| ['"', '\''].contains(first))?;
    literal.split(quote).nth(1).map(str::to_owned)
}

/// The `db:seed:` of a task inside those two namespaces.
fn prefix_of(namespaces: &[Namespace]) -> Option<String> {
    let mut prefix = String::new();
    for namespace in namespaces {
        prefix += namespace.name?;
        prefix.push(':');
    }
    Some(prefix)
}

fn definitions(code: &str) -> Vec<Definition> {
    let known = |name: &str, description: &str| Definition {
        name: name.to_owned(),
        description: Some(description.to_owned()),
        prerequisites: Vec::new(),
    };

    if let Some(args) = arguments_of(code, "task").or(arguments_of(code, "multitask")) {
        return Vec::from_iter(first_name(args).map(|name| Definition {
            name: name.to_owned(),
            description: None,
            prerequisites: prerequisites(args, name),
        }));
    }
    for (call, default_name, description) in HELPERS {
        let Some(args) = code.strip_prefix(call) else {
            continue;
        };
        let has_computed_name = args.starts_with('(') && !args.starts_with("()");
        return match first_name(args) {
            Some(name) => vec![known(name, description)],
            None if has_computed_name => Vec::new(),
            None => vec![known(default_name, description)],
        };
    }
    let required = arguments_of(code, "require").and_then(string_literal);
    LIBRARIES
        .iter()
        .filter(|(library, ..)| required.as_deref() == Some(library))
        .map(|(_, name, description)| known(name, description))
        .collect()
}

/// The words between a task's name and its block.
fn prerequisites(args: &str, name: &str) -> Vec<String> {
    scan::fragments(args, "\"'()[],=>")
        .take_while(|word| !["do", "{", "#"].contains(word))
        .map(|word| word.trim_matches(':'))
        .filter(|word| !word.is_empty() && !word.starts_with('%') && *word != name)
        .map(str::to_owned)
        .collect()
}
