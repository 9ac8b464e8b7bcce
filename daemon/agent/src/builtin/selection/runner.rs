//! The test runners, and which of them runs a file.

use devhelp_workspace::tasks::{Task, vocabulary};
use devhelp_workspace::words::words;

use super::language::{Language, subject_words};
use super::launch::{Launch, depth_of, join, nearest, strings, tasks_above};
use super::lookup::Target;
use super::syntax::{build_systems, cargo, compiled, javascript, scripting};
use super::{Repository, folder_of, is_below, is_listed};

/// Gives the arguments that select the targets, and may change the command that they are added to.
type Syntax = for<'a> fn(&Repository<'a>, &mut Launch<'a>, &[Target]) -> Option<Vec<String>>;

pub struct Runner {
    /// The commands that start it, separated by commas.
    tools: &'static str,
    languages: &'static [Language],
    /// The concepts by which an order can ask for it.
    pub concepts: &'static str,
    pub syntax: Syntax,
    /// The arguments for one test and for one file, with placeholders.
    pub usage: [&'static str; 2],
    /// Its options, each as `CONCEPT=OPTION`.
    flags: &'static str,
}

const fn runner(
    tools: &'static str,
    languages: &'static [Language],
    concepts: &'static str,
    syntax: Syntax,
    usage: [&'static str; 2],
    flags: &'static str,
) -> Runner {
    Runner {
        tools,
        languages,
        concepts,
        syntax,
        usage,
        flags,
    }
}

const JS: &[Language] = &[Language::JavaScript];
const PYTHON: &[Language] = &[Language::Python];
const RUBY: &[Language] = &[Language::Ruby];
const ANY: &[Language] = &[
    Language::Bazel,
    Language::C,
    Language::Go,
    Language::Jvm,
    Language::Python,
    Language::Rust,
    Language::JavaScript,
];

/// Of two runners of one project, the earlier is preferred.
#[rustfmt::skip]
static RUNNERS: [Runner; 24] = [
    runner("pytest", PYTHON, "pytest python", scripting::pytest, ["FILE::TEST_NAME", "FILE"], "verbose=-v coverage=--cov"),
    runner("manage.py test", PYTHON, "django python", scripting::unittest, ["APP.MODULE.CLASS.TEST_NAME", "APP.MODULE"], "verbose=-v2"),
    runner("unittest", PYTHON, "unittest python", scripting::unittest, ["MODULE.CLASS.TEST_NAME", "MODULE"], "verbose=-v"),
    runner("go test", &[Language::Go], "go", compiled::go, ["-run '^TestName$' ./PACKAGE", "./PACKAGE"], "verbose=-v race=-race coverage=-cover"),
    runner("cargo test", &[Language::Rust], "rust cargo", cargo::arguments, ["TEST_NAME", "--test FILE_STEM"], ""),
    runner("vitest", JS, "vitest js", javascript::vitest, ["FILE -t 'TEST NAME'", "FILE"], "verbose=--reporter=verbose coverage=--coverage"),
    runner("jest,react-scripts test,craco test", JS, "jest js", javascript::jest, ["FILE -t 'TEST NAME'", "FILE"], "verbose=--verbose coverage=--coverage"),
    runner("mocha", JS, "mocha js", javascript::mocha, ["FILE --grep 'TEST NAME'", "FILE"], ""),
    runner("node --test,tsx --test,borp", JS, "js", javascript::node, ["--test-name-pattern='TEST NAME' FILE", "FILE"], ""),
    runner("bun test", JS, "bun js", javascript::bun, ["FILE -t 'TEST NAME'", "FILE"], "coverage=--coverage"),
    runner("ava", JS, "ava js", javascript::ava, ["FILE --match='TEST NAME'", "FILE"], "verbose=--verbose"),
    runner("deno test", JS, "deno js", javascript::deno, ["FILE --filter 'TEST NAME'", "FILE"], "coverage=--coverage"),
    runner("playwright test", JS, "playwright e2e js", javascript::playwright, ["FILE -g 'TEST NAME'", "FILE"], ""),
    runner("cypress run", JS, "cypress e2e js", javascript::cypress, ["--spec FILE", ""], ""),
    runner("rspec", RUBY, "rspec ruby rails", scripting::by_line, ["FILE:LINE", "FILE"], "verbose=-fd"),
    runner("rails test", RUBY, "minitest ruby rails", scripting::by_line, ["FILE:LINE", "FILE"], "verbose=-v"),
    runner("ruby -Itest", RUBY, "minitest ruby", scripting::minitest, ["FILE -n TEST_NAME", "FILE"], ""),
    runner("artisan test,pest,phpunit,simple-phpunit", &[Language::Php], "phpunit pest php laravel", scripting::phpunit, ["--filter TEST_NAME", "FILE"], ""),
    runner("mvn test,mvnw test", &[Language::Jvm], "maven jvm junit", compiled::maven, ["-Dtest='CLASS#METHOD'", "-Dtest=CLASS"], ""),
    runner("gradle test,gradlew test", &[Language::Jvm], "gradle jvm junit", compiled::gradle, ["--tests CLASS.METHOD", "--tests CLASS"], "verbose=--info"),
    runner("dotnet test", &[Language::CSharp], "dotnet", compiled::dotnet, ["--filter 'FullyQualifiedName~CLASS.METHOD'", "--filter 'FullyQualifiedName~CLASS'"], ""),
    runner("mix test", &[Language::Elixir], "elixir exunit", scripting::by_line, ["FILE:LINE", "FILE"], "verbose=--trace coverage=--cover"),
    runner("ctest", &[Language::C, Language::CMake], "cmake ctest", build_systems::ctest, ["-R TEST_NAME", ""], "verbose=-V"),
    runner("meson test", &[Language::C, Language::Meson], "meson", build_systems::meson, ["TEST_NAME", ""], "verbose=-v"),
];
/// Bazel runs any language, and is preferred for a file beside a test rule.
static BAZEL: Runner = runner(
    "bazel test",
    ANY,
    "bazel",
    build_systems::bazel,
    ["//PACKAGE:TARGET --test_filter=TEST_NAME", "//PACKAGE:TARGET"],
    "verbose=--test_output=all",
);

/// A text in a JavaScript test, the tool that it shows, and that tool's package.
const IMPORTS: [(&str, &str, &str); 8] = [
    ("@playwright/test", "playwright test", "@playwright/test"),
    ("from 'vitest'", "vitest", "vitest"),
    ("node:test", "node --test", ""),
    ("bun:test", "bun test", ""),
    ("Deno.test", "deno test", ""),
    ("@jest/globals", "jest", "jest"),
    ("'ava'", "ava", "ava"),
    ("({ page", "playwright test", "@playwright/test"),
];
/// A task with one of these in its name or among its options does more than run the tests once.
const SPECIAL_WORDS: &str = "watch watchall coverage cov update debug inspect ui ci headed bench";

fn all() -> impl Iterator<Item = &'static Runner> {
    RUNNERS.iter().chain([&BAZEL])
}

pub fn is_concept(concept: &str) -> bool {
    all().any(|runner| is_listed(concept, runner.concepts))
}

impl Runner {
    pub fn flag(&self, concept: &str) -> Option<&'static str> {
        let mut flags = self.flags.split(' ').filter_map(|flag| flag.split_once('='));
        flags.find(|(own, _)| *own == concept).map(|(_, flag)| flag)
    }

    pub fn usual_tool(&self) -> &'static str {
        self.tools.split(',').next().unwrap_or_default()
    }

    fn launch<'a>(&self, repository: &Repository, task: &'a Task) -> Option<Launch<'a>> {
        let mut tools = self.tools.split(',');
        tools.find_map(|tool| Launch::of_task(repository, task, tool))
    }

    fn is(&self, tool: &str) -> bool {
        self.tools.split(',').any(|own| own == tool)
    }
}

/// The runners that the tasks of `dir` and of the folders above it start.
pub fn above<'a>(repository: &Repository<'a>, dir: &str) -> Vec<(&'static Runner, Launch<'a>)> {
    let mut tasks = tasks_above(repository, dir);
    tasks.retain(|task| subject_words(&task.name).is_empty());
    let started_by = |task| all().find_map(|runner| Some((runner, runner.launch(repository, task)?)));
    tasks.into_iter().filter_map(started_by).collect()
}

/// The runner of a test file, and how the file's project starts it.
pub fn for_file<'a>(repository: &Repository<'a>, file: &str) -> Option<(&'static Runner, Launch<'a>)> {
    let language = Language::of(file)?;
    let imported = imported_tool(repository, file, language);
    // Minitest has specs too.
    let helper = || nearest(repository, file, "spec_helper.rb").map(|helper| repository.read(&helper));
    let is_rspec = file.ends_with("_spec.rb") && !helper().is_some_and(|helper| helper.contains("minitest/autorun"));
    let is_built_by_bazel = ["BUILD.bazel", "BUILD"]
        .iter()
        .any(|name| repository.read(&join(folder_of(file), name)).contains("_test("));
    let suits = |runner: &&Runner| match imported {
        Some((tool, _)) => runner.is(tool),
        None if language == Language::Ruby => runner.is("rspec") == is_rspec,
        None => true,
    };
    let runners = all().filter(|runner| runner.languages.contains(&language));
    let runners: Vec<&Runner> = runners.filter(suits).collect();

    let mut found = Vec::new();
    for task in tasks_above(repository, file) {
        for (position, runner) in runners.iter().enumerate() {
            if let Some(launch) = runner.launch(repository, task) {
                let is_unlikely = imported.is_none() && is_unlikely(repository, runner, &launch);
                let is_bazels = is_built_by_bazel && runner.is("bazel test");
                let nearness = std::cmp::Reverse((is_bazels, depth_of(&task.dir)));
                found.push((
                    (is_unlikely, nearness, misfit(&launch, file), position),
                    *runner,
                    launch,
                ));
            }
        }
    }
    let (runner, mut launch) = match found.into_iter().min_by_key(|(rank, ..)| *rank) {
        Some((_, runner, launch)) => (runner, launch),
        None => without_task(repository, file, language, imported)?,
    };
    launch.remove("--watch --watchAll --ui -u --update --updateSnapshot");
    Some((runner, launch))
}

fn imported_tool(repository: &Repository, file: &str, language: Language) -> Option<(&'static str, &'static str)> {
    if language != Language::JavaScript {
        return None;
    }
    if file.contains(".cy.") || file.split('/').any(|part| part == "cypress") {
        return Some(("cypress run", "cypress"));
    }
    let text = repository.read(file).replace('"', "'");

    let (_, tool, package) = IMPORTS.into_iter().find(|(mark, ..)| text.contains(mark))?;
    Some((tool, package))
}

/// Playwright and Cypress run only their own tests, and pytest runs Django's only if it is told the settings.
fn is_unlikely(repository: &Repository, runner: &Runner, launch: &Launch) -> bool {
    if !runner.is("pytest") {
        return is_listed("e2e", runner.concepts);
    }
    let read = |name: &str| repository.read(&join(&launch.dir, name));
    let names_settings = |name: &str| {
        ["DJANGO_SETTINGS_MODULE", "--ds"]
            .iter()
            .any(|key| read(name).contains(key))
    };
    let configs = ["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "conftest.py"];
    read("manage.py").contains("django") && !configs.into_iter().any(names_settings)
}

/// Orders the tasks that start a runner, the best for a file first. Fields are compared from first to last.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    is_for_others: bool,
    is_special: bool,
    by_name: u8,
    is_discovered: bool,
    is_second_choice: bool,
    has_special_option: bool,
}

fn misfit(launch: &Launch, file: &str) -> Misfit {
    let Some(task) = launch.task else {
        return Default::default();
    };
    let own_words = subject_words(&task.name);
    let is_special = own_words.iter().any(|word| is_listed(word, SPECIAL_WORDS));
    let mut options = launch.argv.iter().filter(|word| word.starts_with("--"));
    let has_special_option = options.any(|option| is_listed(&words(option).concat(), SPECIAL_WORDS));

    let covers = |operand: &String| {
        let fixed = operand.split(['*', '{']).next().unwrap_or_default();
        let fixed = fixed.trim_start_matches("./").trim_end_matches("...");
        fixed == "." || launch.relative(file).starts_with(fixed)
    };
    let is_for_others = !launch.operands.is_empty() && !launch.operands.iter().any(covers);

    // `test:e2e` is the task for `test/app.e2e-spec.ts`, and `test` for most others.
    let path_concepts = vocabulary::concepts(&launch.relative(file));
    let is_in_path = |word: &String| vocabulary::concepts(word).iter().any(|own| path_concepts.contains(own));
    let by_name = match &own_words[..] {
        [] => 1,
        own if own.iter().all(is_in_path) => 0,
        [only] if only == "unit" => 2,
        _ => 3,
    };
    // Laravel's script only wraps `artisan test`, where Deno's holds the permissions that the tests need.
    let is_second_choice = task.is_standard == (task.runner == "deno");
    Misfit {
        is_for_others,
        is_special,
        by_name,
        is_discovered: task.declared.is_none(),
        is_second_choice,
        has_special_option,
    }
}

/// The runner of a file that no task runs.
fn without_task<'a>(
    repository: &Repository<'a>,
    file: &str,
    language: Language,
    imported: Option<(&str, &str)>,
) -> Option<(&'static Runner, Launch<'a>)> {
    let beside = |manifest: &str, command: &str| {
        let manifest = nearest(repository, file, manifest)?;
        Some(Launch::program(folder_of(&manifest), strings(command), &manifest))
    };
    let installed = |tool, package| Some((tool, Launch::of_node_dependency(repository, file, package, tool)?));
    let (tool, launch) = match (language, imported) {
        (_, Some((tool, ""))) => (
            tool,
            beside("package.json", tool).unwrap_or(Launch::program(".", strings(tool), file)),
        ),
        (_, Some((tool, package))) => installed(tool, package)?,
        (Language::JavaScript, None) => ["vitest", "jest", "mocha"]
            .into_iter()
            .find_map(|tool| installed(tool, tool))?,
        (Language::Ruby, _) if !repository.read(file).contains("RSpec") => {
            let bare = Launch::program(".", strings("ruby -Ilib -Itest"), file);
            (
                "ruby -Itest",
                beside("Gemfile", "bundle exec ruby -Ilib -Itest").unwrap_or(bare),
            )
        }
        (Language::Python, _) => {
            let uses_unittest = repository.read(file).contains("unittest");
            let tool = if uses_unittest { "unittest" } else { "pytest" };
            (tool, Launch::program(".", strings(&format!("python3 -m {tool}")), file))
        }
        _ => return None,
    };
    let runner = all().find(|runner| runner.is(tool))?;
    is_below(file, &launch.dir).then_some((runner, launch))
}
