//! The test runners, linters, formatters and type checkers that a Python project uses.

use super::environment::{python_argv, tool};
use super::project::Project;
use super::pytest::pytest_task;
use crate::tasks::Task;
use crate::tasks::discover::tool::Tool;
use crate::tasks::discover::upkeep::AUDIT;

pub fn tasks(project: &Project) -> Vec<Task> {
    let mut tasks = tests(project);
    tasks.extend(linters_and_formatters(project));
    tasks.extend(type_checkers(project));
    tasks.extend(scanners(project));
    tasks
}

fn scanners(project: &Project) -> Vec<Task> {
    let source = project.source;
    let mut tasks = Vec::new();
    if project.depends_on("bandit") {
        let folder = project.code_folder().unwrap_or(".".to_owned());
        let mut args = vec!["-r", &folder];
        // Bandit reads pyproject.toml only when told to.
        if !project.pyproject["tool"]["bandit"].is_null() {
            args.extend(["-c", "pyproject.toml"]);
        }
        let description = "Scan the code for security problems with Bandit";
        tasks.push(tool(source, "bandit").task_with("security", &args, description));
    }
    if project.depends_on("pip-audit") {
        tasks.push(tool(source, "pip-audit").task("audit", "", AUDIT));
    }
    if project.uses("codespell", &[]) {
        tasks.push(tool(source, "codespell").task("spelling", "", "Check the spelling with codespell"));
    }
    tasks
}

fn tests(project: &Project) -> Vec<Task> {
    let source = project.source;
    let uses_pytest = project.uses("pytest", &["pytest.ini", "conftest.py", "tests/conftest.py"])
        || ["pyproject.toml", "tox.ini"]
            .iter()
            .any(|file| source.text_of(file).contains("pytest"));
    if !uses_pytest {
        return Vec::from_iter(unittest_task(project).or_else(|| django_coverage_task(project)));
    }

    // Where a config file names pytest, that file's task is read first and replaces this one.
    let mut tasks = vec![Task {
        yields_id: true,
        ..pytest_task(source)
    }];
    if project.depends_on("pytest-cov") {
        tasks.push(tool(source, "pytest").task("coverage", "--cov", "Measure the test coverage"));
    } else if project.depends_on("coverage") {
        tasks.push(tool(source, "coverage").task("coverage", "run -m pytest", "Measure the test coverage"));
    }
    tasks
}

fn django_coverage_task(project: &Project) -> Option<Task> {
    let source = project.source;
    let is_measured = source.has_file("manage.py") && project.uses("coverage", &[".coveragerc"]);
    is_measured.then(|| tool(source, "coverage").task("coverage", "run manage.py test", "Measure the test coverage"))
}

fn unittest_task(project: &Project) -> Option<Task> {
    let source = project.source;
    // Django's tests need its settings, which only its own runner loads.
    if source.has_file("manage.py") {
        return None;
    }
    let is_test_file = |name: &String| name.starts_with("test") && name.ends_with(".py");
    let folder = ["tests", "test", "."]
        .into_iter()
        .find(|folder| source.sorted_names_in(folder).iter().any(is_test_file))?;

    // From the project's directory, unittest looks only into packages.
    let args = if folder == "." || source.has_file(&format!("{folder}/__init__.py")) {
        "-m unittest".to_owned()
    } else {
        format!("-m unittest discover -s {folder}")
    };
    let python = Tool::new(source, "unittest", &python_argv(source));
    Some(python.task("test", &args, "Run the Python unit tests with unittest"))
}

fn linters_and_formatters(project: &Project) -> Vec<Task> {
    let source = project.source;
    let uses_black = project.uses("black", &[]);
    let mut tasks = Vec::new();

    let uses_ruff = project.uses("ruff", &["ruff.toml", ".ruff.toml"]);
    if uses_ruff {
        let ruff = tool(source, "ruff");
        tasks.push(ruff.task("lint", "check .", "Lint the Python code with ruff"));
        tasks.push(ruff.task("lint-fix", "check --fix .", "Fix the lint errors that ruff can fix"));
        // Many projects lint with ruff and leave formatting to black.
        if !uses_black || !project.pyproject["tool"]["ruff"]["format"].is_null() {
            tasks.push(ruff.task("format", "format .", "Format the Python code with ruff"));
            tasks.push(ruff.task("format-check", "format --check .", "Check the formatting with ruff"));
        }
    }
    if uses_black {
        let black = tool(source, "black");
        tasks.push(black.task("format", ".", "Format the Python code with black"));
        tasks.push(black.task("format-check", "--check .", "Check the formatting with black"));
    }
    if project.uses("isort", &[".isort.cfg"]) {
        tasks.push(tool(source, "isort").task("sort-imports", ".", "Sort the Python imports with isort"));
    }
    // A project that has moved to ruff often keeps its old settings.
    if project.depends_on("flake8") || (!uses_ruff && project.uses("flake8", &[".flake8"])) {
        // Unlike the other linters, flake8 looks into a virtual environment.
        let has_environment = source.has_any_file(&[".venv/pyvenv.cfg", "venv/pyvenv.cfg"]);
        let has_own_list = [".flake8", "setup.cfg", "tox.ini"]
            .iter()
            .any(|file| source.text_of(file).contains("exclude"));
        let args = if has_environment && !has_own_list {
            "--extend-exclude=.venv,venv"
        } else {
            ""
        };
        tasks.push(tool(source, "flake8").task("lint", args, "Lint the Python code with flake8"));
    }
    if project.uses("pylint", &[".pylintrc", "pylintrc"]) {
        let folder = project.code_folder().unwrap_or(".".to_owned());
        let args = ["--recursive=y", &folder];
        tasks.push(tool(source, "pylint").task_with("lint", &args, "Lint the Python code with pylint"));
    }
    tasks
}

fn type_checkers(project: &Project) -> Vec<Task> {
    let source = project.source;
    let mut tasks = Vec::new();
    if project.uses("mypy", &["mypy.ini", ".mypy.ini"]) {
        let folder = project.code_folder().unwrap_or(".".to_owned());
        let args: &[&str] = if mypy_knows_its_files(project) { &[] } else { &[&folder] };
        tasks.push(tool(source, "mypy").task_with("typecheck", args, "Typecheck the Python code with mypy"));
    }
    if project.uses("pyright", &["pyrightconfig.json"]) {
        tasks.push(tool(source, "pyright").task("typecheck", "", "Typecheck the Python code with pyright"));
    }
    if project.depends_on("basedpyright") {
        tasks.push(tool(source, "basedpyright").task("typecheck", "", "Typecheck the Python code with basedpyright"));
    }
    if project.uses("ty", &["ty.toml"]) {
        tasks.push(tool(source, "ty").task("typecheck", "check", "Typecheck the Python code with ty"));
    }
    tasks
}

/// Whether mypy's settings say what to check. A path on its command line would replace that.
fn mypy_knows_its_files(project: &Project) -> bool {
    const KEYS: [&str; 3] = ["files", "packages", "modules"];
    if KEYS.iter().any(|key| !project.pyproject["tool"]["mypy"][key].is_null()) {
        return true;
    }
    ["mypy.ini", ".mypy.ini", "setup.cfg"].iter().any(|file| {
        let text = project.source.text_of(file);
        text.lines()
            .skip_while(|line| line.trim() != "[mypy]")
            .skip(1)
            .take_while(|line| !line.starts_with('['))
            .filter_map(|line| line.split_once('='))
            .any(|(key, _)| KEYS.contains(&key.trim()))
    })
}
