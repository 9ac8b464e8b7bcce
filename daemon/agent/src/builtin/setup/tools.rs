//! Finds the tools that the steps need and that are missing, or not in the version that the project wants.

use devhelp_gate::setup::probe_version;
use devhelp_workspace::install_hint::{first_number, for_tool, provider_of};
use devhelp_workspace::toolchain::{self, WantedTool};
use tokio::task::block_in_place;

use super::projects::Repository;
use super::step::Step;
use super::version;

pub struct Problem {
    pub program: String,
    /// A tool in another version often works, so only a missing one stops its steps.
    pub is_missing: bool,
    /// What is wrong, with the version that is wanted and the command that installs it.
    pub message: String,
    /// The part of the message that says which version is wanted. A failure's cause may repeat it.
    pub wish: Option<String>,
}

pub async fn check(repo: &Repository<'_>, steps: &[&Step]) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    let mut checked = Vec::new();
    for step in steps {
        if step.programs.iter().all(|program| checked.contains(&program)) {
            continue;
        }
        let wanted = block_in_place(|| toolchain::wanted(repo.root, &step.dir));
        for program in &step.programs {
            if !checked.contains(&program) {
                checked.push(program);
                problems.extend(check_program(repo, step, program, &wanted).await);
            }
        }
    }
    // Installing Node.js brings npm along.
    problems.dedup_by(|later, earlier| later.message == earlier.message);
    problems
}

async fn check_program(repo: &Repository<'_>, step: &Step, program: &str, all: &[WantedTool]) -> Option<Problem> {
    let tool = match program {
        "npm" => "npm",
        "mvn" => "maven",
        _ if program.starts_with("python3") => "python",
        _ => provider_of(program),
    };
    let wanted = all.iter().find(|wanted| wanted.tool == tool);
    if !repo.turn.is_installed(program) {
        let need = match wanted {
            Some(wanted) => describe_wish(wanted),
            None => format!("{} needs it ({}).", step.label(), step.request.source),
        };
        return Some(Problem {
            program: program.to_owned(),
            is_missing: true,
            wish: wanted.map(describe_wish),
            message: match repo.turn.engine() {
                Some(engine) => format!("{program} is not installed on {engine}. {need}"),
                None => format!("{program} is not installed. {need}{}", remedy(repo, program, wanted)),
            },
        });
    }

    let python = all.iter().find(|wanted| wanted.tool == "python");
    let (message, wanted) = match (program, python) {
        ("uv", Some(python)) => (check_python_of_uv(repo, step, python).await?, python),
        ("poetry" | "pdm" | "pipenv", Some(python)) => (check_version(repo, "python3", python).await?, python),
        _ => (check_version(repo, program, wanted?).await?, wanted?),
    };
    Some(Problem {
        program: program.to_owned(),
        is_missing: false,
        wish: Some(describe_wish(wanted)),
        message,
    })
}

async fn check_version(repo: &Repository<'_>, program: &str, wanted: &WantedTool) -> Option<String> {
    // pnpm and Go fetch the version that a project pins by themselves, which they cannot do while they are probed.
    let fetches_itself = program == "go" || (program == "pnpm" && version::is_pin(&wanted.version));
    if fetches_itself {
        return None;
    }
    let argv = vec![program.to_owned(), "--version".to_owned()];
    let finding = match probe_version(repo.turn, argv).await? {
        // Java 8 has no such option.
        None if program == "java" => return None,
        None => format!("{program} does not start in this project."),
        Some(output) => {
            let found = first_number(&output)?;
            if version::satisfies(found, wanted) != Some(false) {
                return None;
            }
            format!("{program} is {found} here.")
        }
    };
    let installable = if wanted.tool == "python" { "python" } else { program };
    Some(format!(
        "{finding} {}{}",
        describe_wish(wanted),
        remedy(repo, installable, Some(wanted))
    ))
}

async fn check_python_of_uv(repo: &Repository<'_>, step: &Step, wanted: &WantedTool) -> Option<String> {
    let argv = ["uv", "--directory", &step.dir, "python", "find"].map(str::to_owned);
    if probe_version(repo.turn, argv.to_vec()).await?.is_some() {
        return None;
    }
    let mut message = format!(
        "uv finds no Python that fits, and will try to download one. {}",
        describe_wish(wanted)
    );
    if let Some(number) = first_number(&wanted.version) {
        message += &format!(" Install it with `uv python install {number}`.");
    }
    Some(message)
}

pub fn describe_wish(wanted: &WantedTool) -> String {
    let WantedTool {
        tool,
        version,
        file,
        line,
    } = wanted;
    format!("The project wants {tool} {version} ({file}:{line}).")
}

/// A sentence with a space before it, or nothing.
fn remedy(repo: &Repository, program: &str, wanted: Option<&WantedTool>) -> String {
    let version = wanted.map(|wanted| wanted.version.as_str());
    match for_tool(program, version, repo.caller) {
        Some(command) => format!(" Install it with `{command}`."),
        None => String::new(),
    }
}
