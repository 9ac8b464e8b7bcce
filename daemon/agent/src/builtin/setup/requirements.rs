//! Finds what the tests of a Python project need, in each place where projects list that.

use devhelp_workspace::words::is_listed;
use indexmap::IndexSet;
use serde_json::Value;

use super::hints;
use super::projects::Repository;
use crate::builtin::selection::join;

/// The names of the extras, groups and requirements files for the tests, and for all of development.
pub const TEST_NAMES: &str = "test tests testing";
pub const DEV_NAMES: &str = "dev devel develop development local";
/// How many dependency groups are followed from one. This also ends a circle.
const MAX_INCLUDED_GROUPS: usize = 64;
/// CI installs these for its own sake.
const CI_PACKAGES: &str = "pip setuptools wheel uv tox tox-gh tox-gh-actions tox-uv nox codecov coveralls";

#[derive(Default)]
pub struct Requirements {
    /// Relative to the project.
    pub files: IndexSet<String>,
    pub extras: IndexSet<String>,
    pub packages: IndexSet<String>,
    /// The files that named the extras and the packages.
    pub sources: IndexSet<String>,
}

struct Reader<'a> {
    repo: &'a Repository<'a>,
    dir: &'a str,
    pyproject: Value,
    found: Requirements,
}

/// What is listed for the tests alone comes first, since a list for all of development often holds much more.
pub fn for_tests(repo: &Repository, dir: &str) -> Requirements {
    let mut reader = Reader {
        repo,
        dir,
        pyproject: read_pyproject(repo, dir),
        found: Requirements::default(),
    };
    reader.read_lists_named(TEST_NAMES);
    reader.read_tox();
    reader.read_hatch();
    reader.read_test_job();
    if reader.found.is_empty() || !reader.names_test_runner() {
        reader.read_lists_named(DEV_NAMES);
    }
    if reader.found.is_empty() {
        reader.read_guides();
    }
    reader.found
}

impl Requirements {
    fn is_empty(&self) -> bool {
        self.files.is_empty() && self.extras.is_empty() && self.packages.is_empty()
    }
}

impl Reader<'_> {
    /// A package's name is in sight only if it is listed directly, so a file or an extra is taken on trust.
    fn names_test_runner(&self) -> bool {
        let found = &self.found;
        let has_test_extra = found.extras.iter().any(|extra| is_listed(extra, TEST_NAMES));
        has_test_extra || !found.files.is_empty() || found.packages.iter().any(|package| package.contains("test"))
    }

    fn read_lists_named(&mut self, names: &str) {
        let (repo, dir) = (self.repo, self.dir);
        for folder in [".", "requirements", "tests", "test"] {
            for name in repo.names_in(dir, folder) {
                let Some(stem) = name.strip_suffix(".txt") else {
                    continue;
                };
                let purpose = stem.replace("requirements", "");
                let purpose = match purpose.trim_matches(['-', '_', '.']) {
                    "" if folder.starts_with("test") => "test",
                    purpose => purpose,
                };
                if (stem.contains("requirements") || folder == "requirements") && is_listed(purpose, names) {
                    self.found.files.insert(join(folder, &name));
                }
            }
        }

        for name in names.split_ascii_whitespace() {
            if let Some(file) = self.file_with_extra(name) {
                self.found.extras.insert(name.to_owned());
                self.add_source(file);
            }
            self.read_group(name);
        }
    }

    fn file_with_extra(&self, name: &str) -> Option<&'static str> {
        let pyproject = &self.pyproject;
        let dynamic = &pyproject["tool"]["setuptools"]["dynamic"];
        if !pyproject["project"]["optional-dependencies"][name].is_null()
            || !dynamic["optional-dependencies"][name].is_null()
        {
            return Some("pyproject.toml");
        }
        if !ini_value(&self.repo.text(self.dir, "setup.cfg"), "options.extras_require", name).is_empty() {
            return Some("setup.cfg");
        }
        // pip only warns of an extra that is not there, so a wrong guess costs nothing.
        let script = self.repo.text(self.dir, "setup.py").replace('\'', "\"");
        let is_key = [format!("\"{name}\":"), format!("[\"{name}\"]")]
            .iter()
            .any(|key| script.contains(key));
        (is_key && script.contains("extras_require")).then_some("setup.py")
    }

    /// A group is spelled out, since pip has had `--group` only since 25.1.
    fn read_group(&mut self, name: &str) {
        let groups = self.pyproject["dependency-groups"].clone();
        let mut pending = vec![name];
        for _ in 0..MAX_INCLUDED_GROUPS {
            let Some(group) = pending.pop() else { break };
            for entry in groups[group].as_array().into_iter().flatten() {
                pending.extend(entry["include-group"].as_str());
                if let Some(requirement) = entry.as_str() {
                    self.add_line(requirement, "pyproject.toml");
                }
            }
        }
    }

    fn read_tox(&mut self) {
        let text = self.repo.text(self.dir, "tox.ini");
        for line in ini_value(&text, "testenv", "deps") {
            self.add_line(line, "tox.ini");
        }
        for extra in ini_value(&text, "testenv", "extras")
            .iter()
            .flat_map(|line| line.split(','))
        {
            self.add_extra(extra, "tox.ini");
        }
        let base = self.pyproject["tool"]["tox"]["env_run_base"].clone();
        self.read_table(&base, "deps", "extras");
    }

    fn read_hatch(&mut self) {
        let environments = self.pyproject["tool"]["hatch"]["envs"].clone();
        for name in ["default", "test", "hatch-test"] {
            self.read_table(&environments[name], "dependencies", "features");
            self.read_table(&environments[name], "extra-dependencies", "features");
        }
    }

    fn read_table(&mut self, table: &Value, packages_key: &str, extras_key: &str) {
        for line in strings(&table[packages_key]) {
            self.add_line(line, "pyproject.toml");
        }
        for extra in strings(&table[extras_key]) {
            self.add_extra(extra, "pyproject.toml");
        }
    }

    fn read_test_job(&mut self) {
        for hint in hints::test_job(&self.repo.hints, self.dir) {
            if let Some(words) = hint.arguments_of("pip", "install") {
                self.read_pip_arguments(words, &hint.source, true);
            }
        }
    }

    /// A guide also tells users how to install the released package, so its plain names do not count.
    fn read_guides(&mut self) {
        for hint in hints::for_contributors(&self.repo.hints, self.dir) {
            if let Some(words) = hint.arguments_of("pip", "install") {
                self.read_pip_arguments(words, &hint.source, false);
            }
        }
    }

    fn read_pip_arguments(&mut self, words: &[String], source: &str, takes_packages: bool) {
        let mut previous = "";
        for word in words {
            let follows_option =
                previous.starts_with('-') && !is_listed(previous, "-U --upgrade -q --quiet --user --system");
            if previous == "-r" || previous == "--requirement" {
                self.add_file(word);
            } else if let Some(extras) = word.strip_prefix(".[").and_then(|rest| rest.strip_suffix(']')) {
                for extra in extras.split(',') {
                    self.add_extra_from(extra, source.to_owned());
                }
            } else if takes_packages && !follows_option && is_package(word) && !is_listed(word, CI_PACKAGES) {
                self.found.packages.insert(word.clone());
                self.found.sources.insert(source.to_owned());
            }
            previous = word;
        }
    }

    /// Takes a line in the form of a requirements file.
    fn add_line(&mut self, line: &str, file: &str) {
        let line = line.split(" #").next().unwrap_or(line).replace("{toxinidir}/", "");
        if let Some(path) = line.strip_prefix("-r") {
            self.add_file(path.trim());
        } else if let Some((_, extras)) = line.split_once(".[")
            && !line.contains(':')
        {
            for extra in extras.trim_end_matches(']').split(',') {
                self.add_extra(extra, file);
            }
        } else if is_package(&line) {
            self.found.packages.insert(line.trim().to_owned());
            self.add_source(file);
        }
    }

    fn add_file(&mut self, path: &str) {
        let path = path.trim_start_matches("./");
        if !path.starts_with('-') && !self.repo.text(self.dir, path).is_empty() {
            self.found.files.insert(path.to_owned());
        }
    }

    fn add_extra(&mut self, extra: &str, file: &str) {
        self.add_extra_from(extra, join(self.dir, file));
    }

    fn add_extra_from(&mut self, extra: &str, source: String) {
        let extra = extra.trim();
        let is_name = !extra.is_empty() && extra.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_name && self.found.extras.insert(extra.to_owned()) {
            self.found.sources.insert(source);
        }
    }

    fn add_source(&mut self, file: &str) {
        self.found.sources.insert(join(self.dir, file));
    }
}

/// Whether the text asks the index for a package. An option, a path, a URL or a line with tox's conditions does not.
pub fn is_package(text: &str) -> bool {
    let is_file = text.ends_with(".txt") || text.ends_with(".whl");
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains([':', '/', '{', '$']) && !is_file
}

/// The lines of a value in an INI file, where an indented line continues the value.
pub fn ini_value<'a>(text: &'a str, section: &str, key: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut is_in_section = false;
    let mut is_in_value = false;
    for line in text.lines() {
        let mut value = line.trim();
        if value.is_empty() || value.starts_with(['#', ';']) {
            continue;
        }
        if let Some(header) = line.strip_prefix('[') {
            is_in_section = header.trim_end().strip_suffix(']') == Some(section);
            is_in_value = false;
        } else if !line.starts_with([' ', '\t']) {
            let (name, rest) = line.split_once('=').unwrap_or_default();
            is_in_value = is_in_section && name.trim() == key;
            value = rest.trim();
        }
        if is_in_value && !value.is_empty() {
            values.push(value);
        }
    }
    values
}

/// This is null if the file is missing or broken.
pub fn read_pyproject(repo: &Repository, dir: &str) -> Value {
    toml::from_str(&repo.text(dir, "pyproject.toml")).unwrap_or_default()
}

pub fn keys_named(table: &Value, names: &'static str) -> Vec<&'static str> {
    let names = names.split_ascii_whitespace();
    names.filter(|name| !table[name].is_null()).collect()
}

pub fn strings(list: &Value) -> Vec<&str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}
