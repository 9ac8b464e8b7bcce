//! The tools that a Node.js package installs, and that none of its scripts runs.

use super::Task;
use super::formats::read_jsonc;
use super::package_json::exec_with;
use super::source::Source;
use super::tool::{Row, Tool};

/// Each task of a tool, after the tool's package and its program.
#[rustfmt::skip]
const TOOLS: [(&str, &str, Row); 10] = [
    ("vitest", "vitest", ("test", "run", "Run the tests with Vitest")),
    ("jest", "jest", ("test", "", "Run the tests with Jest")),
    ("mocha", "mocha", ("test", "", "Run the tests with Mocha")),
    ("@playwright/test", "playwright", ("e2e", "test", "Run the end-to-end tests with Playwright")),
    ("cypress", "cypress", ("e2e", "run", "Run the end-to-end tests with Cypress")),
    ("eslint", "eslint", ("lint", ".", "Lint the code with ESLint")),
    ("@biomejs/biome", "biome", ("lint", "check", "Lint the code with Biome")),
    ("prettier", "prettier", ("format", "--write .", "Format the code with Prettier")),
    ("@biomejs/biome", "biome", ("format", "format --write", "Format the code with Biome")),
    ("knip", "knip", ("unused", "", "Find unused files, exports and dependencies with Knip")),
];
/// Each task of a database tool, after that tool.
#[rustfmt::skip]
const DATABASE_TOOLS: [(&str, Row); 10] = [
    ("prisma", ("migrate", "migrate dev", "Apply the database migrations")),
    ("prisma", ("generate", "generate", "Generate the Prisma client")),
    ("prisma", ("studio", "studio", "Open Prisma Studio to browse the database")),
    ("prisma", ("db:reset", "migrate reset", "Reset the database, dropping all its data")),
    ("prisma", ("db:seed", "db seed", "Seed the database")),
    ("drizzle-kit", ("migrate", "migrate", "Apply the database migrations")),
    ("drizzle-kit", ("generate:migration", "generate", "Create a new migration")),
    ("drizzle-kit", ("studio", "studio", "Open Drizzle Studio to browse the database")),
    ("knex", ("migrate", "migrate:latest", "Apply the database migrations")),
    ("knex", ("rollback", "migrate:rollback", "Roll back the last database migrations")),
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
        for (tool, row @ (name, args, _)) in DATABASE_TOOLS {
            let job = name.trim_start_matches("db:");
            if self.has_database_tool(tool) && !self.has_script_for(job, &format!("{tool} {args}")) {
                tasks.extend(self.tool(tool).tasks(&[row]));
            }
        }
        // A workspace's members are linted and formatted from its root.
        if !self.is_workspace_member {
            for (package, tool, row @ (name, ..)) in TOOLS {
                if self.depends_on(package) && !self.has_script_for(name, tool) {
                    tasks.extend(self.tool(tool).tasks(&[row]));
                }
            }
        }
        tasks
    }

    fn has_database_tool(&self, tool: &str) -> bool {
        let configs: &[&str] = match tool {
            "prisma" => &["prisma/schema.prisma", "prisma.config.ts"],
            "drizzle-kit" => &["drizzle.config.ts", "drizzle.config.js"],
            _ => &["knexfile.js", "knexfile.ts"],
        };
        self.depends_on(tool) && self.source.has_any_file(configs)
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
