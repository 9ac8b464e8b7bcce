//! A package manager's commands for looking after the dependencies that it has installed.

use super::Task;
use super::source::Source;
use super::tool::Tool;

/// The arguments for each job. They are empty where the manager has no command for it.
struct Manager {
    name: &'static str,
    outdated: &'static str,
    update: &'static str,
    tree: &'static str,
    audit: &'static str,
}

const fn manager(name: &'static str, [outdated, update, tree, audit]: [&'static str; 4]) -> Manager {
    Manager {
        name,
        outdated,
        update,
        tree,
        audit,
    }
}

#[rustfmt::skip]
const MANAGERS: [Manager; 16] = [
    manager("npm", ["outdated", "update", "ls --all", "audit"]),
    manager("pnpm", ["outdated", "update", "list", "audit"]),
    manager("yarn", ["outdated", "upgrade", "list", "audit"]),
    manager("bun", ["outdated", "update", "pm ls --all", "audit"]),
    manager("deno", ["outdated", "outdated --update", "", ""]),
    manager("uv", ["tree --outdated --depth 1", "sync --upgrade", "tree", ""]),
    manager("poetry", ["show --outdated", "update", "show --tree", ""]),
    manager("pdm", ["outdated", "update", "list --tree", ""]),
    manager("pipenv", ["update --outdated", "update", "graph", ""]),
    manager("pip", ["-m pip list --outdated", "", "", ""]),
    manager("bundle", ["outdated", "update", "", ""]),
    manager("composer", ["outdated", "update", "show --tree", "audit"]),
    manager("cargo", ["update --dry-run", "update", "tree", ""]),
    manager("go", ["list -u -m all", "get -u ./...", "mod graph", ""]),
    manager("mix", ["hex.outdated", "deps.update --all", "deps.tree", ""]),
    manager("dotnet", ["list package --outdated", "", "list package --include-transitive", "list package --vulnerable"]),
];
const PNPM_WORKSPACE: Manager = manager("pnpm", ["outdated -r", "update -r", "list -r", "audit"]);
/// Yarn 2 dropped most of the commands of Yarn 1.
const MODERN_YARN: Manager = manager("yarn", ["", "", "info --all --name-only", "npm audit --all"]);
const INSTALL_NAMES: [&str; 5] = ["install", "fetch", "download", "restore", "deps.get"];

pub const OUTDATED: &str = "List the outdated dependencies";
pub const TREE: &str = "Show the dependency tree";
pub const AUDIT: &str = "Check the dependencies for known vulnerabilities";

pub fn is_plain_install(task: &Task) -> bool {
    task.is_standard && task.installs && INSTALL_NAMES.contains(&task.name.as_str())
}

/// The tasks that go with `install`, which `project` defines.
pub fn tasks(project: &Source, install: &Task) -> Vec<Task> {
    let Some(manager) = manager_of(project, install) else {
        return Vec::new();
    };
    let tool = Tool::new(project, install.runner, &install.argv[..1]);
    let jobs = [
        ("outdated", manager.outdated, OUTDATED),
        ("update-deps", manager.update, "Update all the dependencies"),
        ("deps-tree", manager.tree, TREE),
        ("audit", manager.audit, AUDIT),
    ];
    let mut tasks = Vec::new();
    for (name, args, description) in jobs {
        if !args.is_empty() {
            tasks.push(Task {
                downloads: name == "update-deps",
                ..tool.task(name, args, description)
            });
        }
    }
    if ["uv", "poetry", "pdm", "pipenv"].contains(&manager.name) {
        let lock = tool.task("lock", "lock", "Update the lockfile after a change to the dependencies");
        tasks.push(lock.downloading());
    }
    tasks
}

fn manager_of(project: &Source, install: &Task) -> Option<&'static Manager> {
    match install.runner {
        "pnpm" if project.has_file("pnpm-workspace.yaml") => Some(&PNPM_WORKSPACE),
        "yarn" if project.has_file(".yarnrc.yml") => Some(&MODERN_YARN),
        // The folder has several solutions, and dotnet would refuse to choose.
        "dotnet" if install.argv.len() > 2 => None,
        runner => MANAGERS.iter().find(|manager| manager.name == runner),
    }
}
