//! The tools that a Node.js package installs, and that none of its scripts runs.

use super::Task;
use super::formats::read_jsonc;
use super::package_json::exec_with;
use super::source::Source;
use super::tool::{Row, Tool};

/// Each tool, with its task. Its package and its program have its name.
const TOOLS: [(&str, Row); 4] = [
    ("vitest", ("test", "run", "Run the tests with Vitest")),
    ("jest", ("test", "", "Run the tests with Jest")),
    ("eslint", ("lint", ".", "Lint the code with ESLint")),
    ("prettier", ("format", "--write .", "Format the code with Prettier")),
];
const PRISMA_TASKS: [Row; 2] = [
    ("migrate", "migrate dev", "Apply the database migrations"),
    ("generate", "generate", "Generate the Prisma client"),
];
/// Plain tsc cannot read these frameworks' files.
const FRAMEWORKS_WITH_OWN_CHECKER: [&str; 4] = ["vue", "nuxt", "svelte", "astro"];

pub struct Package<'a> {
    pub source: &'a Source<'a>,
    /// The text of `package.json`.
    pub text: &'a str,
    pub manager: &'a str,
    pub scripts: &'a [Task],
    pub is_workspace_member: bool,
}

impl Package<'_> {
    pub fn tool_tasks(&self) -> Vec<Task> {
        let mut tasks = Vec::from_iter(self.typecheck_task());
        if self.depends_on("prisma") && self.source.has_file("prisma/schema.prisma") {
            for row @ (name, ..) in PRISMA_TASKS {
                if !self.has_script_for(name, &format!("prisma {name}")) {
                    tasks.extend(self.tool("prisma").tasks(&[row]));
                }
            }
        }
        // A workspace's members are linted and formatted from its root.
        if !self.is_workspace_member {
            for (tool, row @ (name, ..)) in TOOLS {
                if self.depends_on(tool) && !self.has_script_for(name, tool) {
                    tasks.extend(self.tool(tool).tasks(&[row]));
                }
            }
        }
        tasks
    }

    fn typecheck_task(&self) -> Option<Task> {
        let has_own_checker = FRAMEWORKS_WITH_OWN_CHECKER.iter().any(|name| self.depends_on(name));
        if !self.depends_on("typescript") || has_own_checker || self.scripts.iter().any(checks_types) {
            return None;
        }
        let (config, _) = read_jsonc(&self.source.relative("tsconfig.json")?).ok()?;
        // A file that only refers to others has no code of its own to check.
        let only_refers = config.get("references").is_some() && config["files"].as_array().is_some_and(Vec::is_empty);
        let args = if only_refers { "--build" } else { "--noEmit" };
        Some(
            self.tool("tsc")
                .task("typecheck", args, "Typecheck the TypeScript code"),
        )
    }

    fn tool(&self, name: &'static str) -> Tool<'_> {
        Tool::new(self.source, name, &exec_with(self.manager, name))
    }

    fn depends_on(&self, package: &str) -> bool {
        self.text.contains(&format!("\"{package}\":"))
    }

    fn has_script_for(&self, job: &str, command: &str) -> bool {
        let does_job = |script: &Task| script.name.contains(job) || script.body.contains(command);
        self.scripts.iter().any(does_job)
    }
}

fn checks_types(script: &Task) -> bool {
    let is_named_so = script.name.contains("type") && script.name.contains("check");
    is_named_so || ["tsc", "types"].contains(&script.name.as_str()) || script.body.contains("--noEmit")
}
