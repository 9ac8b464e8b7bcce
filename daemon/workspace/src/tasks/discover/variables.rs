//! Finds the variables that a user may give a task as `NAME=value`, in the same way for each runner that has them.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::Task;

/// Real tasks read far fewer. The limit keeps a generated file from taking quadratic time.
const MAX_VARIABLES: usize = 24;
/// How many levels of calls a variable is passed down through.
const MAX_CALL_DEPTH: usize = 3;
/// The shell sets these, so a task that reads one does not expect it from the user.
const SHELL_VARIABLES: [&str; 12] = [
    "HOME", "PATH", "PWD", "OLDPWD", "SHELL", "USER", "UID", "IFS", "RANDOM", "TMPDIR", "OSTYPE", "TERM",
];

/// The `names`, and then those that their definitions refer to. `references` gives the names in one definition.
pub fn with_references<'a, I: IntoIterator<Item = &'a str>>(
    names: impl IntoIterator<Item = &'a str>,
    references: impl Fn(&str) -> I,
) -> Vec<&'a str> {
    let mut reached: IndexSet<&str> = names.into_iter().collect();
    let mut next = 0;
    while let Some(&name) = reached.get_index(next)
        && next < MAX_VARIABLES
    {
        reached.extend(references(name));
        next += 1;
    }
    reached.retain(|name| !SHELL_VARIABLES.contains(name));
    reached.into_iter().take(MAX_VARIABLES).collect()
}

/// Adds to each task the variables of the tasks that it calls. All of `tasks` are of one runner and directory.
pub fn inherit_from_callees(tasks: &mut [Task]) {
    for _ in 0..MAX_CALL_DEPTH {
        let by_name: HashMap<String, Vec<String>> = tasks
            .iter()
            .filter(|task| !task.variables.is_empty())
            .map(|task| (task.name.clone(), task.variables.clone()))
            .collect();
        for task in tasks.iter_mut() {
            for name in task.calls.iter().filter_map(|called| by_name.get(called)).flatten() {
                if task.variables.len() < MAX_VARIABLES && !task.variables.contains(name) {
                    task.variables.push(name.clone());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::tasks::discover::discover;

    /// Each task as `NAME: VARIABLES`, with a star after the default's name.
    fn read(file: &str, text: &str) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(file), text).unwrap();
        let tasks = discover(dir.path(), &Default::default(), &[file.to_owned()]).tasks;
        let lines = tasks.iter().map(|task| {
            let star = if task.is_default { "*" } else { "" };
            format!("{}{star}: {}", task.name, task.variables.join(" "))
        });
        lines.collect()
    }

    #[test]
    fn make() {
        let text = "PORT ?= 80\nURL = http://$(HOST):$(PORT)\nREV := $(shell git describe)\n.PHONY: all\n%.o: %.c\n\
            all: serve\nserve:\n\t$(MAKE) x $(URL) $(REV) $$TOKEN $$HOME $@\nloop:\n\tfor ITEM in a; do echo $$ITEM; done\n";
        let expected = ["all*: TOKEN HOST PORT", "serve: TOKEN HOST PORT", "loop: "];
        assert_eq!(read("Makefile", text), expected);
        assert_eq!(read("Makefile", "a:\nb:\n.DEFAULT_GOAL := b\n"), ["a: ", "b*: "]);
    }

    #[test]
    fn just() {
        let text = "host := 'a'\nurl := 'http://' + host\nexport LEVEL := '1'\nget:\n  curl {{ url }} $LEVEL\n\
            ping host:\n  ping {{host}}\n";
        assert_eq!(read("justfile", text), ["get*: url LEVEL host", "ping: "]);
        assert_eq!(read("justfile", "a:\n[default]\nb:\n"), ["a: ", "b*: "]);
        assert_eq!(read("justfile", "a name:\nb:\n"), ["a: ", "b: "]);
    }

    #[test]
    fn taskfile() {
        let text = "vars: {URL: 'http://{{.HOST}}'}\ntasks:\n  default: {deps: [ship]}\n  ship:\n    \
            vars: {FIXED: a, TAG: '{{.TAG | default \"b\"}}'}\n    requires: {vars: [{name: ENV}]}\n    \
            cmd: go {{.FIXED}} {{.URL}} {{.CLI_ARGS}}\n";
        let expected = ["default*: ENV TAG URL HOST", "ship: ENV TAG URL HOST"];
        assert_eq!(read("Taskfile.yml", text), expected);
    }

    #[test]
    fn rake() {
        let text = "task default: :load\ntask :load do\n  puts ENV['FILE'], ENV.fetch(\"COUNT\", 1)\nend\n";
        assert_eq!(read("Rakefile", text), ["default*: FILE COUNT", "load: FILE COUNT"]);
    }
}
