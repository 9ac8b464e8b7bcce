//! Guesses whether a discovered task reaches outside the workspace. A yes to such a task lifts the sandbox.

use indexmap::IndexSet;

use super::calls::Callee;
use super::{Catalog, Task, shell};
use crate::words::words;

const NAMES: [&str; 12] = [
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
/// A name with one of these is about checking or building the thing, as in `build-release`.
const ONLY_ABOUT_IT: [&str; 7] = ["build", "test", "tests", "check", "lint", "notes", "bench"];

/// Programs whose work is elsewhere, whatever their arguments.
const PROGRAMS: &str = "kubectl oc helmfile skaffold tilt argocd kind minikube docker docker-compose podman pulumi \
    ansible-playbook aws gcloud gsutil az doctl heroku flyctl vercel netlify serverless ssh scp sudo systemctl goreleaser \
    semantic-release twine vagrant";
/// Programs that are harmless without one of these words after them.
const SUBCOMMANDS: [(&str, &str); 6] = [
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
        "migrate upgrade db:migrate db:drop db:reset push migration",
    ),
    ("gh", "release pr workflow"),
];

/// These decide nothing. They only say which lines a question shows first.
const DESTROYING: [&str; 17] = [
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

const LEAD_INS: [&str; 18] = [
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
const WRAPPERS: [&str; 5] = ["uv", "poetry", "pnpm", "yarn", "pipenv"];

impl Catalog {
    /// Why the task looks outward, completing "it seems to reach outside the workspace: …".
    pub fn looks_outward(&self, task: &Task) -> Option<String> {
        if let Some(word) = outward_word(task.telling_name()) {
            return Some(format!("its name says {word}"));
        }
        let mut parts = self.with_called(task);
        let scripts: Vec<&Task> = self.tasks.iter().filter(|task| task.runner == "script").collect();
        let is_named = |script: &&Task| {
            parts.iter().any(|part| {
                [&part.body, &part.expanded]
                    .iter()
                    .any(|code| names(code, &part.dir, script))
            })
        };
        let named: Vec<&Task> = scripts.into_iter().filter(is_named).collect();
        parts.extend(named);
        if let Some(part) = parts.iter().find(|part| part.confirms) {
            return Some(format!("{} asks before it runs {}", part.runner, part.name));
        }
        // A continued line can start with a program that the line before only wraps.
        let written = parts
            .iter()
            .flat_map(|part| part.body.lines().chain(part.expanded.lines()));
        let lines = parts
            .iter()
            .flat_map(|part| lines_of(part))
            .chain(written.map(|line| line.trim().to_owned()));
        let telling = lines.filter(|line| reaches_out(line));
        telling
            .min_by_key(|line| !destroys(line))
            .map(|line| format!("it runs `{line}`"))
    }

    /// Every line that seems to destroy something or to reach outside, in whatever `argv` leads to. The worst are first.
    pub fn risky_lines(&self, id: &str, argv: &[String]) -> Vec<String> {
        let Ok(task) = self.find(id, ".") else {
            return Vec::new();
        };
        let mut parts = IndexSet::new();
        for call in self.reached(task, argv, |_| true) {
            if let Callee::Task(position) = call.callee {
                parts.insert(position);
            }
        }
        let lines = parts.into_iter().flat_map(|position| lines_of(&self.tasks[position]));
        let mut risky: IndexSet<String> = lines.filter(|line| reaches_out(line) || destroys(line)).collect();
        risky.sort_by_cached_key(|line| (!destroys(line), !reaches_out(line)));
        risky.into_iter().collect()
    }
}

/// The word of a task's name that says that its work is elsewhere.
pub fn outward_word(name: &str) -> Option<String> {
    let name = words(name);
    if name.iter().any(|word| ONLY_ABOUT_IT.contains(&word.as_str())) {
        return None;
    }
    name.into_iter().find(|word| NAMES.contains(&word.as_str()))
}

fn lines_of(task: &Task) -> Vec<String> {
    [shell::lines(&task.body), shell::lines(&task.expanded)].concat()
}

fn destroys(line: &str) -> bool {
    let commands = shell::split(line.trim_start_matches(['@', '-', '+']));
    let mut words = commands
        .iter()
        .filter(|words| !["echo", "printf"].contains(&&*words[0]))
        .flatten();
    // A quoted word can hold a whole command, as for ssh or psql.
    words.any(|word| {
        word.split([' ', ':'])
            .any(|part| DESTROYING.iter().any(|verb| verb.eq_ignore_ascii_case(part)))
    })
}

/// Whether code that runs in `dir` starts the script.
fn names(code: &str, dir: &str, script: &Task) -> bool {
    let is_break = |c: char| c.is_whitespace() || "\"'`;&|<>=@".contains(c);
    code.match_indices(&script.name).any(|(at, name)| {
        let way = code[..at]
            .rsplit(is_break)
            .next()
            .unwrap_or_default()
            .trim_start_matches(['(', '-', '+']);
        // A variable most likely stands for the task's own directory or the root.
        let (way, starts) = way.rsplit_once([')', '}', '$']).map_or((way, [dir, dir]), |(_, rest)| {
            (rest.split_once('/').map_or("", |(_, way)| way), [dir, "."])
        });
        let leads_there = |start: &str| {
            let mut place = Vec::new();
            for part in start
                .split('/')
                .chain(way.split('/'))
                .filter(|part| !["", "."].contains(part))
            {
                if part == ".." {
                    place.truncate(place.len().saturating_sub(1))
                } else {
                    place.push(part)
                }
            }
            place.into_iter().eq(script.dir.split('/').filter(|part| *part != "."))
        };
        code[at + name.len()..]
            .chars()
            .next()
            .is_none_or(|next| is_break(next) || next == ')')
            && starts.into_iter().any(leads_there)
            && is_started(&code[..at])
    })
}

/// Whether the word that `before` runs into is a program, and not a file for one such as `shellcheck`.
fn is_started(before: &str) -> bool {
    const INTERPRETERS: [&str; 10] = [
        "sh", "bash", "zsh", ".", "source", "node", "tsx", "ruby", "perl", "sudo",
    ];
    let command = before.rsplit(['\n', ';', '&', '|', '`']).next().unwrap_or_default();
    let earlier = command
        .rsplit_once(char::is_whitespace)
        .map_or("", |(earlier, _)| earlier);
    let mut words = earlier
        .split_whitespace()
        .map(|word| word.trim_start_matches(['@', '+', '(', '"', '\'']));
    words.all(|word| {
        let program = word.rsplit('/').next().unwrap_or_default();
        word.starts_with(['-', '$'])
            || word.contains('=')
            || [&INTERPRETERS[..], &LEAD_INS, &WRAPPERS]
                .iter()
                .any(|list| list.contains(&program))
    })
}

fn reaches_out(line: &str) -> bool {
    let is_in = |list: &str, word: &str| list.split_ascii_whitespace().any(|known| known == word);
    let code = line.trim_start().trim_start_matches(['@', '-', '+']);
    !code.starts_with('#')
        && code.split([';', '&', '|', '(', '`']).any(|command| {
            let words = command.split_whitespace().filter(|word| !word.contains('='));
            let words: Vec<&str> = words
                .map(|word| {
                    word.trim_matches(['"', '\'', ')'])
                        .rsplit('/')
                        .next()
                        .unwrap_or_default()
                })
                .collect();
            let lead = words
                .iter()
                .take_while(|word| LEAD_INS.contains(word) || WRAPPERS.contains(word))
                .count();
            (0..words.len().min(lead + 1)).any(|at| {
                let has_subcommand =
                    |subcommands: &str| words[at + 1..].iter().take(3).any(|word| is_in(subcommands, word));
                is_in(PROGRAMS, words[at])
                    || SUBCOMMANDS
                        .iter()
                        .any(|(programs, subcommands)| is_in(programs, words[at]) && has_subcommand(subcommands))
            })
        })
}

#[cfg(test)]
mod tests {
    use super::reaches_out;

    #[test]
    fn only_a_command_counts_and_not_a_mention() {
        for line in [
            "@kustomize build . | kubectl apply -f -",
            "X=1 ./bin/helm upgrade app",
            "uv run python manage.py migrate",
            "pnpm -r publish",
        ] {
            assert!(reaches_out(line), "{line}");
        }
        for line in [
            "echo use docker instead",
            "# kubectl apply",
            "helm lint .",
            "go test ./docker/...",
            "git status",
            "cargo build --release",
        ] {
            assert!(!reaches_out(line), "{line}");
        }
    }
}
