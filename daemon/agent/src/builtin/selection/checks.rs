//! Lints, formats or typechecks one file or folder with the project's own tool.

use devhelp_proto::text::visible;

use super::language::extension_of;
use super::launch::{Launch, depth_of, nearest, strings, tasks_above};
use super::order::{Job, Order};
use super::{Miss, Repository, Selected, folder_of, is_below, is_listed, own_task, paths, tie};
use crate::builtin::step::Step;

struct Checker {
    /// A program with its subcommands.
    tool: &'static str,
    extensions: &'static str,
    /// The options for each job that it can do.
    jobs: &'static [(Job, &'static str)],
    /// The Node package that shows that a project uses it, if no task does.
    package: &'static str,
}

const WEB: &str = "js jsx mjs cjs ts tsx mts cts vue svelte astro";
const WEB_AND_DATA: &str = "js jsx mjs cjs ts tsx mts cts vue svelte astro css scss less json jsonc md mdx yaml yml \
    html graphql";
const LINTS: &[(Job, &str)] = &[(Job::Lint, "")];
const LINTS_AND_FIXES: &[(Job, &str)] = &[(Job::Lint, ""), (Job::FixLint, "--fix")];
const FORMATS: &[(Job, &str)] = &[(Job::Format, ""), (Job::CheckFormat, "--check")];
const TYPECHECKS: &[(Job, &str)] = &[(Job::Typecheck, "")];
/// The options that say whether a tool writes.
const MODES: &str = "--fix --write -w --check --list-different -l --diff --dry-run --test -a -A --autocorrect --apply \
    --unsafe --check-formatted --verify-no-changes";

const fn checker(
    tool: &'static str,
    extensions: &'static str,
    jobs: &'static [(Job, &'static str)],
    package: &'static str,
) -> Checker {
    Checker {
        tool,
        extensions,
        jobs,
        package,
    }
}

/// Of two tools of one project, the earlier is preferred.
#[rustfmt::skip]
const CHECKERS: &[Checker] = &[
    checker("ruff check", "py pyi", LINTS_AND_FIXES, ""),
    checker("ruff format", "py pyi", FORMATS, ""),
    checker("black", "py pyi", FORMATS, ""),
    checker("flake8", "py", LINTS, ""),
    checker("pylint", "py", LINTS, ""),
    checker("mypy", "py pyi", TYPECHECKS, ""),
    checker("pyright", "py pyi", TYPECHECKS, ""),
    checker("eslint", WEB, LINTS_AND_FIXES, "eslint"),
    checker("prettier", WEB_AND_DATA, &[(Job::Format, "--write"), (Job::CheckFormat, "--check")], "prettier"),
    checker("biome check", WEB_AND_DATA, &[(Job::Lint, ""), (Job::FixLint, "--write")], "@biomejs/biome"),
    checker("biome lint", WEB_AND_DATA, &[(Job::Lint, ""), (Job::FixLint, "--write")], ""),
    checker("biome format", WEB_AND_DATA, &[(Job::Format, "--write"), (Job::CheckFormat, "")], "@biomejs/biome"),
    checker("oxlint", WEB, LINTS_AND_FIXES, "oxlint"),
    checker("oxfmt", WEB_AND_DATA, FORMATS, "oxfmt"),
    checker("xo", WEB, LINTS_AND_FIXES, "xo"),
    checker("standard", WEB, LINTS_AND_FIXES, ""),
    checker("stylelint", "css scss less", LINTS_AND_FIXES, "stylelint"),
    checker("deno lint", WEB, LINTS_AND_FIXES, ""),
    checker("deno fmt", WEB_AND_DATA, FORMATS, ""),
    checker("deno check", WEB, TYPECHECKS, ""),
    checker("golangci-lint run", "go", LINTS_AND_FIXES, ""),
    checker("go vet", "go", LINTS, ""),
    checker("go fmt", "go", &[(Job::Format, "-w"), (Job::CheckFormat, "-d")], ""),
    checker("cargo fmt", "rs", FORMATS, ""),
    checker("cargo clippy", "rs", LINTS, ""),
    checker("rubocop", "rb rake", &[(Job::Lint, ""), (Job::FixLint, "-a"), (Job::Format, "-a")], ""),
    checker("standardrb", "rb rake", &[(Job::Lint, ""), (Job::FixLint, "--fix"), (Job::Format, "--fix")], ""),
    checker("phpcs", "php", LINTS, ""),
    checker("pint", "php", &[(Job::Lint, "--test"), (Job::CheckFormat, "--test"), (Job::FixLint, ""), (Job::Format, "")], ""),
    checker("php-cs-fixer fix", "php", &[(Job::Lint, "--dry-run"), (Job::CheckFormat, "--dry-run"), (Job::FixLint, ""), (Job::Format, "")], ""),
    checker("phpstan analyse", "php", &[(Job::Typecheck, ""), (Job::Lint, "")], ""),
    checker("mix format", "ex exs heex", &[(Job::Format, ""), (Job::CheckFormat, "--check-formatted")], ""),
    checker("mix credo", "ex exs", LINTS, ""),
    checker("dotnet format", "cs", &[(Job::Format, "--include"), (Job::CheckFormat, "--verify-no-changes --include")], ""),
];
const CLANG_FORMAT: Checker = checker(
    "clang-format",
    "c cc cpp cxx h hpp",
    &[(Job::Format, "-i"), (Job::CheckFormat, "--dry-run --Werror")],
    "",
);

pub fn select<'a>(repository: &Repository<'a>, order: &Order, job: Job) -> Result<Selected<'a>, Miss> {
    let mut meanings = Vec::new();
    for typed in &order.paths {
        meanings.push(paths::resolve(repository, order, typed)?);
    }
    let mut words = order.subject.iter().map(|&at| &order.words[at]);
    if let (true, [name], None) = (meanings.is_empty(), &order.names[..], words.clone().next()) {
        meanings.push(paths::ending_in(repository, &name.typed));
    } else if let (true, [at]) = (meanings.is_empty() && order.names.is_empty(), &order.subject[..]) {
        meanings.push(paths::ending_in(repository, &order.words[*at]));
    } else if !order.names.is_empty() || !words.all(|word| meanings.concat().iter().any(|path| path.contains(word))) {
        return Err(Miss::NoSelection);
    }
    if meanings.is_empty() || !order.flags.is_empty() {
        return Err(Miss::NoSelection);
    }

    let mut steps = Vec::new();
    for paths in &meanings {
        match &paths[..] {
            [path] => steps.extend(steps_for(repository, order, job, path)?),
            _ if order.paths.is_empty() => return Err(Miss::NoSelection),
            several => {
                return tie(several
                    .iter()
                    .filter_map(|path| steps_for(repository, order, job, path).ok()));
            }
        }
    }
    Ok(Selected::Steps(steps))
}

fn steps_for<'a>(repository: &Repository<'a>, order: &Order, job: Job, path: &str) -> Result<Vec<Step<'a>>, Miss> {
    let is_folder = repository.env.workspace().root.join(path).is_dir();
    if let Some(step) = own_task(repository, path, job) {
        return Ok(vec![step]);
    }
    let files = match is_folder {
        true => repository.files_where(|file| is_below(file, path)),
        false => vec![path],
    };
    let suits = |checker: &&Checker| {
        let is_asked_for = order
            .context
            .iter()
            .all(|concept| checker.tool.contains(concept.as_str()));
        let has_job = checker.jobs.iter().any(|(own, _)| *own == job);
        is_asked_for && has_job && count_for(checker, &files) > 0
    };

    let mut found = Vec::new();
    for checker in CHECKERS.iter().chain([&CLANG_FORMAT]).filter(suits) {
        found.extend(launch_of(repository, checker, path).map(|launch| (checker, launch)));
    }
    // A folder goes to the tool for most of its files.
    let rank = |(checker, launch): &(&Checker, Launch)| {
        let count = if is_folder { count_for(checker, &files) } else { 0 };
        std::cmp::Reverse((count, launch.task.is_some(), depth_of(&launch.dir)))
    };
    let Some((checker, mut launch)) = found.into_iter().min_by_key(rank) else {
        if is_folder {
            return Err(Miss::NoSelection);
        }
        return Err(Miss::NotFound(format!(
            "devhelp knows no tool of this project that does that for {} alone, so nothing ran. \
            `devhelp tasks` lists the tasks for the whole project.",
            visible(path)
        )));
    };

    let mut args = mode_options(checker, &mut launch, job);
    let own_files = files
        .iter()
        .filter(|file| is_listed(extension_of(file), checker.extensions));
    let operands: Vec<&str> = match checker.tool {
        "cargo fmt" | "clang-format" | "mix format" => own_files.copied().collect(),
        _ => vec![path],
    };
    args.extend(match checker.tool {
        "cargo clippy" => Vec::new(),
        // These read a whole package.
        "go vet" | "golangci-lint run" if is_folder => vec![format!("./{}/...", launch.relative(path))],
        "go vet" | "golangci-lint run" => vec![format!("./{}", launch.relative(folder_of(path))).replace("./.", ".")],
        _ => operands.iter().map(|operand| launch.relative(operand)).collect(),
    });
    Ok(launch.steps(repository, args))
}

fn count_for(checker: &Checker, files: &[&str]) -> usize {
    let is_own = |file: &&&str| is_listed(extension_of(file), checker.extensions);
    files.iter().filter(is_own).count()
}

/// Makes the command write or only check, as the job needs. Returns the options to add.
fn mode_options(checker: &Checker, launch: &mut Launch, job: Job) -> Vec<String> {
    let options = checker.jobs.iter().find(|(own, _)| *own == job);
    let wanted = options.map_or("", |(_, options)| options);
    for mode in MODES.split(' ').filter(|mode| !is_listed(mode, wanted)) {
        launch.remove(mode);
    }
    strings(wanted)
        .into_iter()
        .filter(|option| !launch.has(option))
        .collect()
}

fn launch_of<'a>(repository: &Repository<'a>, checker: &Checker, path: &str) -> Option<Launch<'a>> {
    if checker.tool == CLANG_FORMAT.tool {
        let config = nearest(repository, path, ".clang-format")?;
        return Some(Launch::program(folder_of(&config), strings(checker.tool), &config));
    }
    let tasks = tasks_above(repository, path);
    let mut launches = tasks
        .iter()
        .filter_map(|task| Launch::of_task(repository, task, checker.tool));
    let Some(mut launch) = launches.next() else {
        if checker.package.is_empty() {
            return None;
        }
        return Launch::of_node_dependency(repository, path, checker.package, checker.tool);
    };
    // The rest of a script would still check the whole project.
    launch.is_task_usable &= launch
        .task
        .is_some_and(|task| !task.body.contains(['&', ';', '|', '\n']));

    match checker.tool {
        "go fmt" => Some(Launch::program(&launch.dir, strings("gofmt"), &launch.source)),
        // `cargo fmt` formats whole crates, whatever files it is given.
        "cargo fmt" => {
            let argv = vec![
                "rustfmt".to_owned(),
                "--edition".to_owned(),
                rust_edition(repository, path, &launch.dir),
            ];
            Some(Launch::program(&launch.dir, argv, &launch.source))
        }
        "cargo clippy" => {
            let manifest = nearest(repository, path, "Cargo.toml")?;
            Some(Launch::program(
                folder_of(&manifest),
                strings("cargo clippy --all-targets"),
                &manifest,
            ))
        }
        _ => Some(launch),
    }
}

fn rust_edition(repository: &Repository, path: &str, workspace: &str) -> String {
    let edition_of = |place: &str| {
        let manifest: toml::Table = repository
            .read(&nearest(repository, place, "Cargo.toml")?)
            .parse()
            .ok()?;
        let shared = manifest.get("workspace").and_then(|workspace| workspace.get("package"));
        let mut packages = [manifest.get("package"), shared].into_iter().flatten();
        let edition = packages.find_map(|package| package.get("edition")?.as_str()?.parse::<u16>().ok())?;
        Some(edition.to_string())
    };
    edition_of(path)
        .or_else(|| edition_of(workspace))
        .unwrap_or("2015".to_owned())
}
