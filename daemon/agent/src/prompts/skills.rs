//! Skills: folders with a `SKILL.md`. Only their names and descriptions are in the prompt.

use std::path::{Path, PathBuf};

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
use devhelp_workspace::view::View;
use indexmap::IndexMap;
use serde::Deserialize;

use super::read_prose;

/// In the workspace. Of two skills with one name, the first found counts.
const PROJECT_FOLDERS: [&str; 3] = [".devhelp/skills", ".agents/skills", ".claude/skills"];
const FILE: &str = "SKILL.md";
const MOST_SKILLS: usize = 200;
const LONGEST_DESCRIPTION: usize = 1024;
const MOST_FILES_NAMED: usize = 40;

pub struct Skills<'a> {
    view: &'a View,
    found: IndexMap<String, Skill>,
    /// Each costs only its own skill.
    pub problems: Vec<String>,
}

struct Skill {
    description: String,
    body: String,
    folder: PathBuf,
    is_users: bool,
}

#[derive(Deserialize)]
struct Header {
    name: Option<String>,
    description: String,
}

impl<'a> Skills<'a> {
    pub fn find(view: &'a View, home: &Home) -> Self {
        let mut skills = Self {
            view,
            found: IndexMap::new(),
            problems: Vec::new(),
        };
        let in_project = PROJECT_FOLDERS.map(|folder| (view.workspace.root.join(folder), false));
        for (parent, is_users) in in_project.into_iter().chain([(home.config_dir.join("skills"), true)]) {
            let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
            let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
            folders.sort();
            for folder in folders.into_iter().filter(|folder| folder.join(FILE).exists()) {
                if let Err(BadInput(why)) = skills.add(&folder, is_users) {
                    skills.problems.push(format!(
                        "Skipped the skill in {}: {why}.",
                        view.workspace.relative(&folder)
                    ));
                }
            }
        }
        skills
    }

    fn add(&mut self, folder: &Path, is_users: bool) -> Result<(), BadInput> {
        if self.found.len() == MOST_SKILLS {
            bad_input!("there are more than {MOST_SKILLS} skills. Remove some");
        }
        let text = self.read(folder, is_users, FILE)?;
        let parts = text
            .trim_start()
            .strip_prefix("---")
            .and_then(|rest| rest.split_once("\n---"));
        let Some((header, body)) = parts else {
            bad_input!("{FILE} must start with `name:` and `description:` between two lines of `---`")
        };
        let Header { name, description } = serde_saphyr::from_str(header).map_err(|error| {
            BadInput(format!(
                "the header of {FILE}: {}. Quote a value that holds `: `",
                error.without_snippet()
            ))
        })?;
        let name = name.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        let description = description[..description.floor_char_boundary(LONGEST_DESCRIPTION)].to_owned();
        let skill = Skill {
            description,
            body: body.trim().to_owned(),
            folder: folder.to_owned(),
            is_users,
        };
        self.found.entry(name).or_insert(skill);
        Ok(())
    }

    /// A link in a project's skill cannot lead out of the workspace, nor one in the user's out of its folder.
    fn read(&self, folder: &Path, is_users: bool, file: &str) -> Result<String, BadInput> {
        let mut view = self.view.clone();
        if is_users {
            view.workspace.root = folder.canonicalize().unwrap_or(folder.to_owned());
        }
        read_prose(&view.resolve(&view.workspace.relative(&folder.join(file)))?, file)
    }

    /// For the system prompt; `None` with no skills.
    pub fn listing(&self) -> Option<String> {
        let lines: String = self
            .found
            .iter()
            .map(|(name, skill)| format!("{name}: {}\n", skill.description))
            .collect();
        (!lines.is_empty()).then(|| format!("\n<skills>\n{lines}</skills>\n"))
    }

    /// `wanted` is `NAME`, or `NAME/FILE`.
    pub fn load(&self, wanted: &str) -> Result<String, BadInput> {
        let (name, file) = wanted
            .split_once('/')
            .filter(|_| !self.found.contains_key(wanted))
            .unwrap_or((wanted, ""));
        let Some(Skill {
            body, folder, is_users, ..
        }) = self.found.get(name)
        else {
            let names: Vec<&str> = self.found.keys().map(String::as_str).collect();
            bad_input!(
                "there is no skill `{name}`. There are: {}",
                if names.is_empty() {
                    "none".into()
                } else {
                    names.join(", ")
                }
            )
        };
        if !file.is_empty() {
            return self.read(folder, *is_users, file);
        }
        let walk = ignore::WalkBuilder::new(folder)
            .parents(false)
            .sort_by_file_name(Ord::cmp)
            .build()
            .flatten();
        let others = walk
            .filter(|entry| entry.path().is_file() && entry.file_name() != FILE)
            .take(MOST_FILES_NAMED);
        let others: Vec<String> = others
            .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.display().to_string()))
            .collect();
        Ok(match &others[..] {
            [] => body.clone(),
            others => format!(
                "{body}\n\n[Its folder, {}, also holds {}. Load one as the skill {name}/FILE]",
                self.view.workspace.relative(folder),
                others.join(", ")
            ),
        })
    }
}
