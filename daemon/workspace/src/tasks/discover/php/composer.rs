//! Composer's scripts, and the tools that a project installs with it.

use serde_json::Value;

use super::console::framework_tasks;
use crate::tasks::Task;
use crate::tasks::discover::Runner;
use crate::tasks::discover::formats::{KeyLines, entries, read_jsonc, referenced_task, strings};
use crate::tasks::discover::lockfiles::install_task;
use crate::tasks::discover::source::Source;
use crate::tasks::discover::tool::{Row, Tool};

pub const COMPOSER: Runner = Runner {
    matches: |_, name| name == "composer.json",
    read,
};

/// What follows `pre-` or `post-` in the names of Composer's events. It runs those scripts by itself.
const EVENTS: &str = "install-cmd update-cmd status-cmd archive-cmd autoload-dump root-package-install \
    create-project-cmd operations-exec package-install package-update package-uninstall file-download command-run \
    pool-create";

struct Program {
    name: &'static str,
    packages: &'static [&'static str],
    tasks: &'static [Row],
}

/// Pest is built on PHPUnit, so only the first of these that a project has runs its tests.
const TEST_RUNNERS: [Program; 2] = [
    Program {
        name: "pest",
        packages: &["pestphp/pest"],
        tasks: &[("test", "", "Run the PHP tests with Pest")],
    },
    Program {
        name: "phpunit",
        packages: &["phpunit/phpunit", "symfony/test-pack"],
        tasks: &[("test", "", "Run the PHP tests with PHPUnit")],
    },
];
const CHECKERS: [Program; 8] = [
    Program {
        name: "pint",
        packages: &["laravel/pint"],
        tasks: &[
            ("format", "", "Format the PHP code with Pint"),
            ("lint", "--test", "Check the code style with Pint"),
        ],
    },
    Program {
        name: "php-cs-fixer",
        packages: &["friendsofphp/php-cs-fixer", "php-cs-fixer/shim"],
        tasks: &[
            ("format", "fix", "Format the PHP code with PHP CS Fixer"),
            ("lint", "fix --dry-run --diff", "Check the code style with PHP CS Fixer"),
        ],
    },
    Program {
        name: "phpcs",
        packages: &["squizlabs/php_codesniffer"],
        tasks: &[("lint", "", "Lint the PHP code with PHP_CodeSniffer")],
    },
    Program {
        name: "phpcbf",
        packages: &["squizlabs/php_codesniffer"],
        tasks: &[("lint-fix", "", "Fix the code style with PHP_CodeSniffer")],
    },
    Program {
        name: "rector",
        packages: &["rector/rector", "driftingly/rector-laravel"],
        tasks: &[("rector", "", "Refactor the PHP code with Rector")],
    },
    Program {
        name: "behat",
        packages: &["behat/behat"],
        tasks: &[("features", "", "Run the Behat feature tests")],
    },
    Program {
        name: "phpstan",
        packages: &["phpstan/phpstan", "larastan/larastan", "nunomaduro/larastan"],
        tasks: &[("typecheck", "analyse", "Run static analysis with PHPStan")],
    },
    Program {
        name: "psalm",
        packages: &["vimeo/psalm"],
        tasks: &[("typecheck", "", "Run static analysis with Psalm")],
    },
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (manifest, text) = read_jsonc(source)?;
    let mut tasks = script_tasks(source, &manifest, &text);
    // The packages of a monorepo are installed and tested from its root.
    let has_lockfile = source.has_file("composer.lock");
    if !has_lockfile && source.nearest_above(&["composer.json"]).is_some() {
        return Ok(tasks);
    }
    if !has_lockfile {
        tasks.push(install_task(source, "composer install"));
    }
    if manifest.get("autoload").is_some() {
        let composer = Tool::on_path(source, "composer");
        tasks.push(composer.task("autoload", "dump-autoload", "Regenerate or dump the autoloader"));
    }

    let requires = |package: &str| {
        ["require", "require-dev"]
            .iter()
            .any(|key| manifest[key].get(package).is_some())
    };
    let is_used = |program: &&Program| program.packages.iter().any(|package| requires(package));
    tasks.extend(framework_tasks(source, requires));

    let mut programs: Vec<&Program> = CHECKERS.iter().filter(is_used).collect();
    let test_runner = TEST_RUNNERS.iter().find(is_used);
    // Laravel's own `test` starts the test runner, and people ask for it by either name.
    match tasks
        .iter_mut()
        .find(|task| task.runner == "artisan" && task.name == "test")
    {
        Some(test) => test.expanded = format!("{}\n{}", test.body, test_runner.map_or("", |program| program.name)),
        None => programs.extend(test_runner),
    }
    let bin_dir = manifest["config"]["bin-dir"].as_str().unwrap_or("vendor/bin");
    for program in programs {
        let path = format!("{}/{}", bin_dir.trim_end_matches('/'), program.name);
        tasks.extend(Tool::new(source, program.name, &[path]).tasks(program.tasks));
    }
    Ok(tasks)
}

fn script_tasks(source: &Source, manifest: &Value, text: &str) -> Vec<Task> {
    let lines = KeyLines::new(text, "scripts");
    let mut tasks = Vec::new();
    for (name, script) in entries(&manifest["scripts"]) {
        // Symfony Flex keeps a map of its own among the scripts.
        if is_event(name) || script.is_object() {
            continue;
        }
        let commands = strings(script);
        let references = commands.iter().filter_map(|command| command.strip_prefix('@'));
        tasks.push(Task {
            description: manifest["scripts-descriptions"][name].as_str().map(str::to_owned),
            body: commands.join("\n"),
            calls: references.filter_map(referenced_task).collect(),
            separates_args: true,
            ..source.task("composer", &["composer", "run"], name, lines.line_of(name))
        });
    }
    tasks
}

fn is_event(name: &str) -> bool {
    let event = name.strip_prefix("pre-").or(name.strip_prefix("post-"));
    EVENTS.split_whitespace().any(|known| Some(known) == event)
}
