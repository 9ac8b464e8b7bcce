//! Reads the scripts of GitHub Actions, GitLab CI, CircleCI and Travis CI.

use std::path::Path;

use super::commands::{Language, read_commands};
use super::files::CiService;
use super::places::Places;
use super::yaml::Node;
use super::{MAX_SNIPPETS_PER_FILE, Snippet, SnippetSource};
use crate::tasks::parse_yaml;

const MAX_NAME_BYTES: usize = 200;
const GITLAB_PHASES: [&str; 3] = ["before_script", "script", "after_script"];
const TRAVIS_PHASES: [&str; 8] = [
    "before_install",
    "install",
    "before_script",
    "script",
    "after_success",
    "before_deploy",
    "after_deploy",
    "after_script",
];
const POSIX_SHELLS: [&str; 3] = ["bash", "sh", "zsh"];

struct Reader<'a> {
    root: &'a Path,
    file: &'a str,
    lines: Vec<&'a str>,
    /// The names of the workflow and of the job that is being read.
    headings: [String; 2],
    snippets: Vec<Snippet>,
}

/// A file that is not valid YAML has no snippets.
pub fn read(root: &Path, file: &str, service: CiService, text: &str) -> Vec<Snippet> {
    let Ok(config) = parse_yaml::<Node>(text) else {
        return Vec::new();
    };
    let file_stem = Path::new(file).file_stem().and_then(|stem| stem.to_str());
    let workflow = match service {
        CiService::GitHub => config.get("name").text().or(file_stem).unwrap_or_default(),
        CiService::GitLab => "GitLab CI",
        CiService::Circle => "CircleCI",
        CiService::Travis => "Travis CI",
    };
    let mut reader = Reader {
        root,
        file,
        lines: text.lines().collect(),
        headings: [shortened(workflow), String::new()],
        snippets: Vec::new(),
    };
    match service {
        CiService::GitHub => reader.read_github(&config),
        CiService::GitLab => reader.read_gitlab(&config),
        CiService::Circle => reader.read_circle(&config),
        CiService::Travis => reader.read_travis(&config),
    }
    reader.snippets
}

impl Reader<'_> {
    fn read_github(&mut self, workflow: &Node) {
        let workflow_defaults = workflow.get("defaults").get("run");
        for (id, job) in workflow.get("jobs").entries() {
            let fixed_name = job.get("name").text().filter(|name| !name.contains("${{"));
            self.headings[1] = shortened(fixed_name.unwrap_or(id));
            let job_defaults = job.get("defaults").get("run");
            let machines = job.get("runs-on").texts();
            let runs_on_windows = machines.iter().any(|machine| names_windows(machine.text()));

            for step in job.get("steps").items() {
                let levels = [step, job_defaults, workflow_defaults];
                let setting = |key: &str| levels.into_iter().find_map(|level| level.get(key).text());
                let is_shell = !runs_on_windows
                    && !requires_windows(step.get("if").text().unwrap_or_default())
                    && setting("shell").is_none_or(is_posix_shell);
                let mut places = Places::for_ci(self.root, setting("working-directory").unwrap_or("."));
                self.add_script(step.get("run"), step.get("name").text(), is_shell, &mut places);
            }
        }
    }

    fn read_gitlab(&mut self, config: &Node) {
        self.read_phases("default", config, &GITLAB_PHASES);
        for (name, job) in config.entries() {
            self.read_phases(name, job, &GITLAB_PHASES);
        }
    }

    fn read_travis(&mut self, config: &Node) {
        self.read_phases("default", config, &TRAVIS_PHASES);
        for key in ["jobs", "matrix"] {
            for job in config.get(key).get("include").items() {
                let name = job.get("name").text().or(job.get("stage").text());
                self.read_phases(name.unwrap_or("default"), job, &TRAVIS_PHASES);
            }
        }
    }

    /// Reads a job whose scripts all run in one shell, so that a `cd` lasts.
    fn read_phases(&mut self, name: &str, job: &Node, phases: &[&str]) {
        self.headings[1] = shortened(name);
        let mut machines = job.get("tags").texts();
        machines.push(job.get("os"));
        let is_shell = !machines.iter().any(|machine| names_windows(machine.text()));

        let mut places = Places::for_ci(self.root, ".");
        for phase in phases {
            for script in job.get(phase).texts() {
                if !self.is_gitlab_reference(script) {
                    self.add_script(script, None, is_shell, &mut places);
                }
            }
        }
    }

    /// The items of `!reference [.job, script]` are a path to other commands, which are read where they are written.
    fn is_gitlab_reference(&self, script: &Node) -> bool {
        self.source_line(script.line).contains("!reference")
    }

    fn read_circle(&mut self, config: &Node) {
        let jobs = config.get("jobs").entries().iter();
        for (name, job) in jobs.chain(config.get("commands").entries()) {
            self.headings[1] = shortened(name);
            let executor = job.get("executor");
            let executor = executor.text().or(executor.get("name").text());
            let runs_on_windows = executor.is_some_and(|name| name.starts_with("win"));

            for step in job.get("steps").items() {
                let run = step.get("run");
                let script = if run.text().is_some() { run } else { run.get("command") };
                let is_shell = !runs_on_windows && run.get("shell").text().is_none_or(is_posix_shell);
                let dir = run.get("working_directory").text();
                let dir = dir.or(job.get("working_directory").text()).unwrap_or(".");
                let mut places = Places::for_ci(self.root, dir);
                self.add_script(script, run.get("name").text(), is_shell, &mut places);
            }
        }
    }

    fn add_script(&mut self, script: &Node, name: Option<&str>, is_shell: bool, places: &mut Places) {
        let Some(text) = script.text().map(str::trim) else {
            return;
        };
        if text.is_empty() || self.snippets.len() >= MAX_SNIPPETS_PER_FILE {
            return;
        }
        let language = if is_shell { Language::Script } else { Language::Other };
        let mut commands = read_commands(text, language, script.line, places);
        if let Some(first) = commands.first_mut()
            && first.comment.is_empty()
            && let Some(comment) = self.source_line(script.line.saturating_sub(1)).strip_prefix("# ")
        {
            first.comment = shortened(comment);
        }
        self.snippets.push(Snippet {
            file: self.file.to_owned(),
            line: script.line,
            source: SnippetSource::Ci,
            headings: self.headings.to_vec(),
            intro: shortened(name.unwrap_or_default()),
            text: text.to_owned(),
            commands,
        });
    }

    /// The text of line `number`, of which the first is 1.
    fn source_line(&self, number: usize) -> &str {
        let line = number.checked_sub(1).and_then(|index| self.lines.get(index));
        line.map_or("", |line| line.trim())
    }
}

fn shortened(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim().to_owned()
}

fn names_windows(machine: Option<&str>) -> bool {
    machine.is_some_and(|name| name.to_lowercase().contains("windows") && !name.contains("${{"))
}

/// Whether a step's condition, such as `runner.os == 'Windows'`, holds only on Windows.
fn requires_windows(condition: &str) -> bool {
    condition.to_lowercase().contains("windows") && !condition.contains(['!', '|'])
}

fn is_posix_shell(shell: &str) -> bool {
    let mut words = shell.split([' ', '/']);
    words.any(|word| POSIX_SHELLS.contains(&word))
}
