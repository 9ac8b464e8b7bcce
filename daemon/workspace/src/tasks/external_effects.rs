//! Guesses whether a discovered task has effects outside the workspace. Approving such a task lifts the sandbox.

use indexmap::IndexSet;

use super::calls::Callee;
use super::{Catalog, Task, is_in};
use crate::shell::{self, scan};
use crate::words::words;

/// Words in a task's name that say that its work is elsewhere.
const EXTERNAL_NAME_WORDS: [&str; 12] = [
    "deploy",
    "undeploy",
    "redeploy",
    "publish",
    "release",
    "migrate",
    "rollback",
    "rollout",
    "push",
    "upload",
    "provision",
    "promote",
];
/// A name with one of these words is about checking or building something, as in `build-release`.
const LOCAL_NAME_WORDS: [&str; 7] = ["build", "test", "tests", "check", "lint", "notes", "bench"];

/// Programs whose work is elsewhere, whatever their arguments.
const EXTERNAL_PROGRAMS: &str = "kubectl oc helmfile skaffold tilt argocd kind minikube docker docker-compose podman pulumi \
    ansible-playbook aws gcloud gsutil az doctl heroku flyctl vercel netlify serverless ssh scp sudo systemctl goreleaser \
    semantic-release twine vagrant";
/// Groups of programs, each with the subcommands without which those programs are harmless.
const EXTERNAL_SUBCOMMANDS: [(&str, &str); 9] = [
    (
        "npm pnpm yarn bun cargo poetry uv gem changeset lerna mvn mvnw gradle gradlew",
        "publish deploy",
    ),
    ("git", "push"),
    ("helm", "install upgrade uninstall rollback push"),
    (
        "terraform tofu terragrunt cdk sam wrangler fly firebase",
        "apply destroy deploy plan publish",
    ),
    (
        "manage.py prisma alembic rails rake sqlx diesel flyway drizzle-kit knex",
        "migrate upgrade db:migrate db:drop db:reset db:schema:load push migration",
    ),
    ("mix", "ecto.migrate ecto.rollback ecto.drop ecto.reset hex.publish"),
    ("php artisan", "migrate:fresh migrate:refresh db:wipe"),
    ("dotnet", "database push"),
    ("gh", "release pr workflow"),
];

/// These words decide nothing. They only choose the lines that a question shows first.
const DESTRUCTIVE_WORDS: [&str; 17] = [
    "down",
    "rm",
    "rmi",
    "rb",
    "prune",
    "delete",
    "destroy",
    "drop",
    "dropdb",
    "truncate",
    "reset",
    "purge",
    "flushall",
    "uninstall",
    "terminate",
    "--delete",
    "--force",
];

/// Words that may come before the program that does the work.
const COMMAND_PREFIXES: [&str; 18] = [
    "if",
    "then",
    "else",
    "do",
    "!",
    "exec",
    "time",
    "env",
    "xargs",
    "npx",
    "bunx",
    "python",
    "python3",
    "bundle",
    "run",
    "dlx",
    "cross-env",
    "--",
];
/// Package managers, which may either do the work or start the program that does.
const WRAPPERS: [&str; 5] = ["uv", "poetry", "pnpm", "yarn", "pipenv"];
const INTERPRETERS: [&str; 10] = [
    "sh", "bash", "zsh", ".", "source", "node", "tsx", "ruby", "perl", "sudo",
];

/// How many words after a program are searched for its subcommand.
const MAX_SUBCOMMAND_DISTANCE: usize = 3;

impl Catalog {
    /// Why the task seems to have external effects, worded to follow "it seems to reach outside the workspace: ".
    pub fn external_effects_reason(&self, task: &Task) -> Option<String> {
        // In `configure:release`, the word is a type of build.
        let only_configures = task.is_standard && task.name.starts_with("configure:");
        if !only_configures && let Some(word) = external_word_in(task.base_name()) {
            return Some(format!("its name says {word}"));
        }

        let mut involved = self.task_and_callees(task);
        if task.is_documented() {
            // Its name comes from prose, so the names of what it runs say more.
            for call in self.reachable_calls(task, &task.argv, |_| true) {
                let name = match &call.callee {
                    Callee::Task(position) => {
                        involved.push(&self.tasks[*position]);
                        self.tasks[*position].base_name()
                    }
                    Callee::File(path) => file_name(path),
                    Callee::Program { .. } => continue,
                };
                if let Some(word) = external_word_in(name) {
                    return Some(format!("it runs {name}, whose name says {word}"));
                }
            }
        }
        involved.extend(self.scripts_started_by(&involved));
        if let Some(confirming) = involved.iter().find(|task| task.confirms) {
            return Some(format!("{} asks before it runs {}", confirming.runner, confirming.name));
        }

        let mut lines: Vec<String> = involved.iter().flat_map(|task| logical_lines(task)).collect();
        // A continued line can start with a program that the line before only wraps, so it is also read by itself.
        for task in &involved {
            let physical_lines = task.body.lines().chain(task.expanded.lines());
            lines.extend(physical_lines.map(|line| line.trim().to_owned()));
        }
        lines.retain(|line| has_external_effects(line));
        let worst = lines.iter().find(|line| is_destructive(line)).or(lines.first())?;
        Some(format!("it runs `{worst}`"))
    }

    /// The lines that seem destructive or external, in all that running task `id` as `argv` leads to. The worst are first.
    pub fn risky_lines(&self, id: &str, argv: &[String]) -> Vec<String> {
        let Ok(task) = self.find(id, ".") else {
            return Vec::new();
        };
        let mut positions = IndexSet::new();
        for call in self.reachable_calls(task, argv, |_| true) {
            if let Callee::Task(position) = call.callee {
                positions.insert(position);
            }
        }

        let mut risky: IndexSet<String> = positions
            .into_iter()
            .flat_map(|position| logical_lines(&self.tasks[position]))
            .filter(|line| has_external_effects(line) || is_destructive(line))
            .collect();
        risky.sort_by_cached_key(|line| (!is_destructive(line), !has_external_effects(line)));
        risky.into_iter().collect()
    }

    fn scripts_started_by(&self, callers: &[&Task]) -> Vec<&Task> {
        let is_started = |script: &Task| {
            callers.iter().any(|caller| {
                starts_script(&caller.body, &caller.dir, script) || starts_script(&caller.expanded, &caller.dir, script)
            })
        };
        self.tasks
            .iter()
            .filter(|task| task.runner == "script" && is_started(task))
            .collect()
    }
}

/// The word of a task's name, if any, that says that its work is elsewhere.
pub fn external_word_in(name: &str) -> Option<String> {
    let name_words = words(name);
    if name_words.iter().any(|word| LOCAL_NAME_WORDS.contains(&word.as_str())) {
        return None;
    }
    name_words
        .into_iter()
        .find(|word| EXTERNAL_NAME_WORDS.contains(&word.as_str()))
}

fn logical_lines(task: &Task) -> Vec<String> {
    [shell::logical_lines(&task.body), shell::logical_lines(&task.expanded)].concat()
}

fn is_destructive(line: &str) -> bool {
    let script = shell::parse(shell::strip_recipe_prefix(line));
    script.commands.iter().any(|command| match command.words.as_slice() {
        [program, ..] if program == "echo" || program == "printf" => false,
        // A quoted word can hold a whole command, as for ssh or psql.
        words => words
            .iter()
            .flat_map(|word| word.split([' ', ':']))
            .any(is_destructive_word),
    })
}

fn is_destructive_word(word: &str) -> bool {
    DESTRUCTIVE_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// This scans rather than parses, so that a command inside quotes, as in `sh -c "cd k8s; kubectl apply"`, counts too.
pub fn has_external_effects(line: &str) -> bool {
    let code = shell::strip_recipe_prefix(line.trim_start());
    !code.starts_with('#') && scan::commands_with_nested(code).any(is_external_command)
}

fn is_external_command(command: &str) -> bool {
    let words: Vec<&str> = command
        .split_whitespace()
        .filter(|word| !word.contains('='))
        .map(|word| file_name(word.trim_matches(['"', '\'', ')'])))
        .collect();
    for (position, program) in words.iter().enumerate() {
        if is_external_program(program, &words[position + 1..]) {
            return true;
        }
        if !may_start_next_word(program) {
            break;
        }
    }
    false
}

fn is_external_program(program: &str, args: &[&str]) -> bool {
    if is_in(EXTERNAL_PROGRAMS, program) {
        return true;
    }
    EXTERNAL_SUBCOMMANDS.iter().any(|(programs, subcommands)| {
        is_in(programs, program)
            && args
                .iter()
                .take(MAX_SUBCOMMAND_DISTANCE)
                .any(|arg| is_in(subcommands, arg))
    })
}

fn may_start_next_word(word: &str) -> bool {
    COMMAND_PREFIXES.contains(&word) || WRAPPERS.contains(&word)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Whether `code`, which runs in `dir`, starts `script`.
///
/// This searches for the script's name and looks around it, since a monorepo has too many scripts to parse for each.
fn starts_script(code: &str, dir: &str, script: &Task) -> bool {
    let is_separator = |c: char| c.is_whitespace() || "\"'`;&|<>=@".contains(c);
    code.match_indices(&script.name).any(|(start, name)| {
        let before = &code[..start];
        let next_char = code[start + name.len()..].chars().next();
        let ends_word = next_char.is_none_or(|c| is_separator(c) || c == ')');
        let path_prefix = before
            .rsplit(is_separator)
            .next()
            .unwrap_or_default()
            .trim_start_matches(['(', '-', '+']);
        ends_word && may_lead_to(&script.dir, dir, path_prefix) && is_in_program_position(before)
    })
}

/// Whether `path`, which may start with a variable, can lead from `dir` to `target_dir`.
fn may_lead_to(target_dir: &str, dir: &str, path: &str) -> bool {
    let Some((_, after_variable)) = path.rsplit_once([')', '}', '$']) else {
        return leads_to(target_dir, dir, path);
    };
    // The variable most likely stands for the task's own directory or the root.
    let rest = after_variable.split_once('/').map_or("", |(_, rest)| rest);
    leads_to(target_dir, dir, rest) || leads_to(target_dir, ".", rest)
}

/// A `..` at the root stays there, since the code may have changed to a subdirectory first.
fn leads_to(target_dir: &str, dir: &str, path: &str) -> bool {
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.into_iter().eq(target_dir.split('/').filter(|part| *part != "."))
}

/// Whether the word in which `before` ends is a program, rather than a file for a program such as `shellcheck`.
fn is_in_program_position(before: &str) -> bool {
    let command = before.rsplit(['\n', ';', '&', '|', '`']).next().unwrap_or_default();
    let earlier_words = command
        .rsplit_once(char::is_whitespace)
        .map_or("", |(earlier, _)| earlier);
    earlier_words
        .split_whitespace()
        .map(|word| word.trim_start_matches(['@', '+', '(', '"', '\'']))
        .all(|word| {
            let program = file_name(word);
            word.starts_with(['-', '$'])
                || word.contains('=')
                || INTERPRETERS.contains(&program)
                || may_start_next_word(program)
        })
}

#[cfg(test)]
mod tests {
    use super::has_external_effects;

    #[test]
    fn only_a_command_counts_and_not_a_mention() {
        for line in [
            "@kustomize build . | kubectl apply -f -",
            "X=1 ./bin/helm upgrade app",
            "uv run python manage.py migrate",
            "pnpm -r publish",
        ] {
            assert!(has_external_effects(line), "{line}");
        }
        for line in [
            "echo use docker instead",
            "# kubectl apply",
            "helm lint .",
            "go test ./docker/...",
            "git status",
            "cargo build --release",
        ] {
            assert!(!has_external_effects(line), "{line}");
        }
    }
}
