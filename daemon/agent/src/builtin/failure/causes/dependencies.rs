//! Dependencies that are not installed. A module counts only if the project lists it, since it may be a typo.

use devhelp_workspace::tasks::Task;

use super::{Cause, Context};
use crate::builtin::selection::join;
use crate::builtin::setup::Ecosystem;

/// In a monorepo, only this many projects are searched for a package.
const MAX_PROJECTS: usize = 30;
const VIRTUALENVS: [&str; 2] = [".venv", "venv"];
/// Modules and programs that come in a package of another name.
const PACKAGES: [(&str, &str); 12] = [
    ("yaml", "pyyaml"),
    ("PIL", "pillow"),
    ("bs4", "beautifulsoup4"),
    ("cv2", "opencv"),
    ("sklearn", "scikit-learn"),
    ("jwt", "pyjwt"),
    ("attr", "attrs"),
    ("MySQLdb", "mysqlclient"),
    ("rest_framework", "djangorestframework"),
    ("corsheaders", "django-cors-headers"),
    ("django-admin", "django"),
    ("tsc", "typescript"),
];

pub fn missing_module(context: &Context, ecosystem: Ecosystem, name: &str) -> Option<Cause> {
    if ecosystem == Ecosystem::Python
        && let Some(cause) = inactive_virtualenv(context, name, |env| has_module(context, env, name))
    {
        return Some(cause);
    }
    let dirs = context.dirs();
    if ecosystem == Ecosystem::Node
        && dirs
            .iter()
            .any(|dir| context.repo.has(dir, &format!("node_modules/{name}")))
    {
        return None;
    }
    listed_package(context, ecosystem, name)
}

/// For a program that one of the project's packages brings.
pub fn missing_program(context: &Context, program: &str) -> Option<Cause> {
    for (folder, ecosystem) in [
        ("node_modules/", Ecosystem::Node),
        ("venv/bin/", Ecosystem::Python),
        ("vendor/bin/", Ecosystem::Php),
    ] {
        if program.contains(folder) && !context.repo.has(&context.dir, program) {
            return Some(not_installed(context, ecosystem));
        }
    }
    if program.contains('/') {
        return None;
    }

    let in_node_modules = format!("node_modules/.bin/{program}");
    if context.dirs().iter().any(|dir| context.repo.has(dir, &in_node_modules)) {
        let finding = format!("{program} is installed in node_modules, which is not on the PATH.");
        return Some(Cause::new(finding).then_type(Some(format!("npx {program}"))));
    }
    let has_program = |env: &str| context.repo.has(env, &format!("bin/{program}"));
    inactive_virtualenv(context, program, has_program)
}

/// For a program that has the name of one of the project's packages, or that one of its Node.js scripts starts.
pub fn listed_program(context: &Context, program: &str) -> Option<Cause> {
    for ecosystem in [Ecosystem::Node, Ecosystem::Python, Ecosystem::Ruby] {
        if let Some(cause) = listed_package(context, ecosystem, program) {
            return Some(cause);
        }
    }
    // Which package brings a program, as `@angular/cli` brings `ng`, is only known once it is installed.
    let is_script = |task: &Task| task.file.ends_with("package.json") && context.is_below(task);
    let scripts = context.nearest_tasks(is_script);
    let is_in_script = scripts
        .iter()
        .any(|task| task.body.split_whitespace().any(|word| word == program));
    let is_installed = context.dirs().iter().any(|dir| context.repo.has(dir, "node_modules"));
    if is_installed || !is_in_script {
        return None;
    }
    let cause = Cause::new(format!("{program} is missing, and there is no node_modules yet."));
    Some(then_install(
        context,
        cause,
        install_tasks(context, Ecosystem::Node).first().copied(),
    ))
}

pub fn not_installed(context: &Context, ecosystem: Ecosystem) -> Cause {
    let cause = Cause::new("The dependencies are not installed.".to_owned());
    let tasks = install_tasks(context, ecosystem);
    then_install(context, cause, tasks.first().copied())
}

fn listed_package(context: &Context, ecosystem: Ecosystem, name: &str) -> Option<Cause> {
    let package = PACKAGES.iter().find(|(known, _)| *known == name);
    let package = package.map_or(name, |(_, package)| package);
    let listing_in = |dir: &str, files: Vec<String>| {
        let mut files = files.into_iter();
        let file = files.find(|file| lists(&context.repo.text(dir, file), ecosystem, name, package))?;
        Some(join(dir, &file))
    };
    let cause = |file: String| Cause::new(format!("The dependencies are not installed: {file} lists {package}."));

    let tasks = install_tasks(context, ecosystem);
    for task in &tasks {
        let mut files = manifests(ecosystem);
        // pip installs only from the files that its command names.
        if task.runner == "pip" {
            files = Vec::from_iter(task.argv.iter().filter(|word| word.ends_with(".txt")).cloned());
            if task.argv.iter().any(|word| word == "-e") {
                files.extend(manifests(ecosystem));
            }
        }
        if let Some(file) = listing_in(&task.dir, files) {
            // The last of a folder's pip tasks also installs what the tests need.
            let mut fullest = tasks
                .iter()
                .filter(|other| other.dir == task.dir && other.runner == task.runner);
            return Some(then_install(context, cause(file), fullest.next_back().copied()));
        }
    }

    // A member of a workspace has a manifest of its own, and is installed from above.
    let file = context
        .dirs()
        .into_iter()
        .find_map(|dir| listing_in(dir, manifests(ecosystem)))?;
    let task = tasks.into_iter().find(|task| context.is_below(task));
    Some(then_install(context, cause(file), task))
}

fn install_tasks<'a>(context: &Context<'a>, ecosystem: Ecosystem) -> Vec<&'a Task> {
    let mut tasks = context.nearest_tasks(|task| task.installs && Ecosystem::of_runner(task.runner) == Some(ecosystem));
    tasks.truncate(MAX_PROJECTS);
    tasks
}

fn then_install(context: &Context, cause: Cause, task: Option<&Task>) -> Cause {
    match task {
        // Without a virtual environment, pip would install into the system's Python.
        Some(task) if task.runner != "pip" || virtualenvs(context).next().is_some() => cause.then_run(task),
        _ => cause.then_type(Some("devhelp setup".to_owned())),
    }
}

fn manifests(ecosystem: Ecosystem) -> Vec<String> {
    let names: &[&str] = match ecosystem {
        Ecosystem::Node => &["package.json"],
        Ecosystem::Python => &["pyproject.toml", "requirements.txt", "Pipfile", "setup.py", "setup.cfg"],
        Ecosystem::Ruby => &["Gemfile"],
        _ => &[],
    };
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn lists(manifest: &str, ecosystem: Ecosystem, name: &str, package: &str) -> bool {
    if ecosystem == Ecosystem::Node {
        let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap_or_default();
        let is_in = |table: &str| !manifest[table][name].is_null() || !manifest[table][package].is_null();
        return is_in("dependencies") || is_in("devDependencies");
    }
    // `python-dotenv` brings `dotenv`, and `psycopg2-binary` brings `psycopg2`.
    let normalize = |text: &str| format!("-{}-", text.to_lowercase().replace('_', "-"));
    let wanted = normalize(package);
    let code = manifest
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', '[']));
    let mut words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_'));
    words.any(|word| normalize(word).contains(&wanted))
}

/// The project's virtual environments, relative to the root.
fn virtualenvs<'a>(context: &'a Context) -> impl Iterator<Item = String> + 'a {
    let candidates = context
        .dirs()
        .into_iter()
        .flat_map(|dir| VIRTUALENVS.map(|name| join(dir, name)));
    candidates.filter(|env| context.repo.has(env, "pyvenv.cfg"))
}

fn inactive_virtualenv(context: &Context, name: &str, has_it: impl Fn(&str) -> bool) -> Option<Cause> {
    let env = virtualenvs(context).find(|env| has_it(env))?;
    let script = match context.repo.caller.var("SHELL") {
        Some(shell) if shell.ends_with("fish") => "bin/activate.fish",
        _ => "bin/activate",
    };
    let finding = format!("{name} is installed in {env}, which the command did not use.");
    Some(Cause::new(finding).then_type(Some(format!("source {}", context.typed_path(&env, script)))))
}

fn has_module(context: &Context, env: &str, name: &str) -> bool {
    let repo = &context.repo;
    repo.names_in(env, "lib").iter().any(|python| {
        let module = format!("lib/{python}/site-packages/{name}");
        repo.has(env, &module) || repo.has(env, &format!("{module}.py"))
    })
}
