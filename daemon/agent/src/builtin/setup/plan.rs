//! Puts a repository's steps in order.

use devhelp_gate::Escalation;
use devhelp_workspace::git::config;

use super::projects::{Ecosystem, Project, Repository};
use super::step::{Done, Kind, Step};
use super::{builds, database, django, outward, python, services, team, test_run};
use crate::builtin::selection::join;

const ENV_EXAMPLES: [&str; 7] = [
    ".env.example",
    ".env.sample",
    ".env.template",
    ".env.dist",
    "env.example",
    "example.env",
    "sample.env",
];

pub struct Plan {
    pub steps: Vec<Step>,
    /// A sentence on each thing that the plan leaves out on purpose.
    pub notes: Vec<String>,
}

pub fn make(repo: &Repository) -> Plan {
    let (projects, has_more) = repo.projects();
    let mut notes = Vec::new();
    if has_more {
        notes.push(format!(
            "Only the first {} projects are set up. For another, run `devhelp setup` in its folder.",
            projects.len()
        ));
    }
    let tests = test_run::steps(repo, &projects);
    let team = team::find(repo, &projects, &mut notes);

    let mut steps = Vec::from_iter(submodules(repo));
    if !team.as_ref().is_some_and(|team| team.writes_dotenv) {
        steps.extend(dotenv_files(repo, &projects));
    }
    steps.extend(services::step(repo));
    let is_left_to_team = |project: &Project| team.as_ref().is_some_and(|team| team.installs(project));
    for project in &projects {
        if !is_left_to_team(project) {
            steps.extend(install(repo, project, &tests));
        }
    }
    let team_migrates = team.as_ref().is_some_and(|team| team.migrates);
    steps.extend(team.into_iter().flat_map(|team| team.steps));
    steps.extend(builds::steps(repo, &projects, &tests));
    if !team_migrates {
        steps.extend(database::steps(repo, &projects, &mut notes));
    }

    steps.extend(
        projects
            .iter()
            .filter_map(|project| django::static_files(repo, project)),
    );
    steps.extend(tests);
    for step in &mut steps {
        step.needs = repo.task_of(step).map(|task| repo.needs_of(task)).unwrap_or_default();
        outward::restrict(repo, step, &mut notes);
    }
    notes.dedup();
    Plan { steps, notes }
}

fn submodules(repo: &Repository) -> Option<Step> {
    let entries = config::parse(&repo.text(".", ".gitmodules"))?;
    let mut paths = entries.iter().filter(|entry| entry.key == "path");
    // Git leaves an empty folder for a submodule that it has not fetched. An entry with no folder is a leftover.
    let is_unfetched = |path: &str| repo.has(".", path) && repo.names_in(".", path).is_empty();
    if !paths.any(|entry| entry.value.as_deref().is_some_and(is_unfetched)) {
        return None;
    }
    let argv = ["git", "submodule", "update", "--init", "--recursive"];
    Some(Step::command(repo, Kind::Prepare, ".", &argv, ".gitmodules".to_owned()))
}

fn dotenv_files(repo: &Repository, projects: &[Project]) -> Vec<Step> {
    let mut dirs = vec!["."];
    dirs.extend(projects.iter().map(|project| project.dir));
    dirs.sort_unstable();
    dirs.dedup();

    let mut steps = Vec::new();
    for dir in dirs {
        let Some(example) = env_example(repo, dir) else {
            continue;
        };
        // With `-n`, a `.env` that is made while the question waits stays too.
        let argv = ["cp", "-n", example, ".env"];
        let mut step = Step::command(repo, Kind::Prepare, dir, &argv, join(dir, example));
        step.request.escalate = Some(Escalation::Write);
        step.done = Done::IfExists(repo.path(dir, ".env"));
        steps.push(step);
    }
    steps
}

pub fn env_example(repo: &Repository, dir: &str) -> Option<&'static str> {
    ENV_EXAMPLES.into_iter().find(|name| !repo.text(dir, name).is_empty())
}

fn install(repo: &Repository, project: &Project, tests: &[Step]) -> Vec<Step> {
    if project.ecosystem == Ecosystem::Python {
        return python::steps(repo, project, tests);
    }
    if !project.task.installs {
        return Vec::new();
    }
    let mut step = Step::task(Kind::Install, project.task, Vec::new());
    step.done = when_installed(repo, project);
    vec![step]
}

pub fn when_installed(repo: &Repository, project: &Project) -> Done {
    let paths = |names: &[&str]| repo.paths(project.dir, names);
    let (manifests, outputs): (&[&str], &[&str]) = match project.ecosystem {
        Ecosystem::Python => (
            &["pyproject.toml", "Pipfile", "setup.py", "setup.cfg"],
            &[".venv", "venv"],
        ),
        Ecosystem::Node => (&["package.json"], &["node_modules", ".pnp.cjs"]),
        Ecosystem::Ruby => (&["Gemfile"], &[]),
        Ecosystem::Php => (&["composer.json"], &["vendor"]),
        Ecosystem::Rust => (&["Cargo.lock"], &[]),
        Ecosystem::Go => (&["go.sum"], &[]),
        Ecosystem::Elixir => (&["mix.lock"], &["deps"]),
        Ecosystem::Deno => (&["deno.lock"], &[]),
        Ecosystem::Jvm | Ecosystem::Dotnet | Ecosystem::Native => return Done::Unknown,
    };
    let mut inputs = paths(manifests);
    inputs.push(repo.root.join(&project.task.file));

    let markers = paths(match project.task.runner {
        "npm" => &["node_modules/.package-lock.json"],
        "pnpm" => &["node_modules/.modules.yaml"],
        "yarn" => &[
            "node_modules/.yarn-integrity",
            "node_modules/.yarn-state.yml",
            ".pnp.cjs",
        ],
        "composer" => &["vendor/autoload.php"],
        _ => &[],
    });
    // A project with nothing to install gets no marker, and one that commits its `.pnp.cjs` has it from the start.
    let mut tracked = repo.turn.env.index.tracked.lookup();
    if markers.iter().any(|marker| marker.exists() && !tracked.holds(marker)) {
        return Done::IfMarked { inputs, markers };
    }
    Done::IfFresh {
        inputs,
        outputs: paths(outputs),
    }
}
