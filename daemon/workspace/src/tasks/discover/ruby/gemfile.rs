//! The commands of Rails, and of the gems that a project tests and lints with.

use super::{gem_argv, rails_argv};
use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::lockfiles::install_task;
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::{Row, Tool};
use crate::tasks::discover::upkeep::AUDIT;

pub const GEMFILE: Runner = Runner {
    matches: |_, name| name == "Gemfile",
    read,
};

const RAILS_TASKS: [Row; 5] = [
    ("server", "server", "Start the Rails development server"),
    ("console", "console", "Open the Rails console"),
    ("routes", "routes", "List the routes"),
    ("tmp:clear", "tmp:clear", "Clear the cache and the temporary files"),
    ("log:clear", "log:clear", "Clear the log files"),
];
#[rustfmt::skip]
const DATABASE_TASKS: [Row; 13] = [
    ("db:migrate", "db:migrate", "Apply the database migrations"),
    ("db:migrate:status", "db:migrate:status", "Show the migration status"),
    ("db:rollback", "db:rollback", "Roll back the last migration"),
    ("db:create", "db:create", "Create the database"),
    ("db:prepare", "db:prepare", "Set up the database, or migrate it if it exists"),
    ("db:seed", "db:seed", "Seed the database"),
    ("db:reset", "db:reset", "Reset the database, dropping all its data"),
    ("db:drop", "db:drop", "Drop the database"),
    ("db:migrate:redo", "db:migrate:redo", "Redo the last migration"),
    ("db:schema:load", "db:schema:load", "Load the schema into the database, dropping all its data"),
    ("db:test:prepare", "db:test:prepare", "Set up the test database"),
    ("db:console", "dbconsole", "Open a SQL shell on the database"),
    ("generate:migration", "generate migration", "Create a new migration"),
];
/// Each task that a gem brings, after that gem and its program.
#[rustfmt::skip]
const GEM_TASKS: [(&str, &str, Row); 8] = [
    ("brakeman", "brakeman", ("security", "", "Scan the code for security problems with Brakeman")),
    ("bundler-audit", "bundle-audit", ("audit", "check --update", AUDIT)),
    ("sidekiq", "sidekiq", ("worker", "", "Start the Sidekiq worker for background jobs")),
    ("good_job", "good_job", ("worker", "start", "Start the GoodJob worker for background jobs")),
    ("cucumber-rails", "cucumber", ("features", "", "Run the Cucumber feature tests")),
    ("erb_lint", "erb_lint", ("lint:erb", "--lint-all", "Lint the ERB templates")),
    ("sorbet", "srb", ("typecheck", "tc", "Typecheck the Ruby code with Sorbet")),
    ("yard", "yard", ("docs", "doc", "Generate the API documentation with YARD")),
];
const RUBOCOP_TASKS: [Row; 2] = [
    ("lint", "", "Lint the Ruby code with RuboCop"),
    (
        "format",
        "-a",
        "Format the Ruby code, and fix the lint errors that RuboCop safely can",
    ),
];
const STANDARD_TASKS: [Row; 2] = [
    ("lint", "", "Lint the Ruby code with Standard"),
    ("format", "--fix", "Format the Ruby code with Standard"),
];
const JEKYLL_TASKS: [Row; 2] = [
    ("serve", "serve", "Serve the Jekyll site locally"),
    ("build", "build", "Build the Jekyll site"),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let has_gem = |name: &str| text.lines().filter_map(gem_name).any(|gem| gem == name);
    let gem = |program| Tool::new(source, program, &gem_argv(source, program));
    // Minitest's specs have a spec_helper.rb too.
    let uses_rspec = has_gem("rspec")
        || has_gem("rspec-rails")
        || source.has_file(".rspec")
        || source.text_of("spec/spec_helper.rb").to_lowercase().contains("rspec");

    let mut tasks = rails_tasks(source, uses_rspec);
    if tasks.is_empty() && source.has_file("config.ru") {
        tasks.push(gem("rackup").task("server", "", "Start the development server with Rack"));
    }
    if !source.has_file("Gemfile.lock") {
        tasks.push(install_task(source, "bundle install"));
    }
    if uses_rspec {
        tasks.push(gem("rspec").task("test", "", "Run the tests (specs) with RSpec"));
    }
    if source.has_file("Appraisals") {
        let args = if uses_rspec { "rspec" } else { "rake test" };
        let description = "Run the tests against all the supported versions of the gems";
        tasks.push(gem("appraisal").task("appraisal", args, description));
    }
    if has_gem("standard") || source.has_file(".standard.yml") {
        tasks.extend(gem("standardrb").tasks(&STANDARD_TASKS));
    } else if has_gem("rubocop") || source.has_file(".rubocop.yml") {
        tasks.extend(gem("rubocop").tasks(&RUBOCOP_TASKS));
    }
    for (name, program, row) in GEM_TASKS {
        if has_gem(name) {
            tasks.extend(gem(program).tasks(&[row]));
        }
    }
    if (has_gem("jekyll") || has_gem("github-pages")) && source.has_file("_config.yml") {
        tasks.extend(gem("jekyll").tasks(&JEKYLL_TASKS));
    }
    Ok(tasks)
}

/// The `rails` of `gem "rails", "~> 8.0"`.
fn gem_name(line: &str) -> Option<&str> {
    line.trim().strip_prefix("gem")?.split(['"', '\'']).nth(1)
}

fn rails_tasks(source: &Source, uses_rspec: bool) -> Vec<Task> {
    let Some(program) = rails_argv(source) else {
        return Vec::new();
    };
    let rails = Tool::new(source, "rails", &program);
    let mut tasks = rails.tasks(&RAILS_TASKS);
    if !uses_rspec || source.has_file("test/test_helper.rb") {
        tasks.push(rails.task("test", "test", "Run the Rails tests"));
    }
    if source.has_file("test/application_system_test_case.rb") {
        tasks.push(rails.task("test:system", "test:system", "Run the system tests in a browser"));
    }
    if source.has_any_file(&["config/database.yml", "db/schema.rb", "db/structure.sql", "db/seeds.rb"]) {
        tasks.extend(rails.tasks(&DATABASE_TASKS));
    }
    if source.text_of("bin/jobs").contains("SolidQueue") {
        let jobs = Tool::new(source, "rails", &["bin/jobs"]);
        tasks.push(jobs.task("worker", "", "Start the Solid Queue worker for background jobs"));
    }
    if source.has_file("config/initializers/assets.rb") {
        tasks.push(rails.task("assets:precompile", "assets:precompile", "Compile the assets"));
    }
    tasks
}
