//! Skills: folders with a `SKILL.md`. The system prompt holds only their names and descriptions.
//!
//! Finding and loading skills block on the disk.

use std::path::{Path, PathBuf};

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;
use devhelp_workspace::view::View;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::instruction_file;

/// These are searched in order, and then the user's own folder. Of two skills with one name, the first found wins.
const PROJECT_FOLDERS: [&str; 3] = [".devhelp/skills", ".agents/skills", ".claude/skills"];
const SKILL_FILE: &str = "SKILL.md";
const MAX_SKILLS: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_LISTED_FILES: usize = 40;

pub struct Skills<'a> {
    view: &'a View,
    by_name: IndexMap<String, Skill>,
    /// A notice for each skill that was skipped. A faulty skill does not affect the others.
    pub problems: Vec<String>,
}

struct Skill {
    description: String,
    body: String,
    folder: PathBuf,
    owner: Owner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Project,
    User,
}

/// The YAML front matter of a `SKILL.md`.
#[derive(Deserialize)]
struct Header {
    name: Option<String>,
    description: String,
}

impl<'a> Skills<'a> {
    pub fn find(view: &'a View, home: &Home) -> Self {
        let mut skills = Self {
            view,
            by_name: IndexMap::new(),
            problems: Vec::new(),
        };
        for folder in PROJECT_FOLDERS {
            skills.add_all_in(&view.workspace.root.join(folder), Owner::Project);
        }
        skills.add_all_in(&home.config_dir.join("skills"), Owner::User);
        skills
    }

    fn add_all_in(&mut self, parent: &Path, owner: Owner) {
        let Ok(entries) = std::fs::read_dir(parent) else { return };
        let mut folders: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        folders.retain(|folder| folder.join(SKILL_FILE).exists());
        folders.sort();

        for folder in folders {
            if let Err(reason) = self.add(&folder, owner) {
                let path = self.view.workspace.relative(&folder);
                self.problems.push(format!("Skipped the skill in {path}: {reason}."));
            }
        }
    }

    fn add(&mut self, folder: &Path, owner: Owner) -> Result<(), BadInput> {
        if self.by_name.len() == MAX_SKILLS {
            bad_input!("there are more than {MAX_SKILLS} skills. Remove some");
        }
        let text = self.read_file(folder, owner, SKILL_FILE)?;
        let (header, body) = split_header(&text)?;

        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
        let name = header.name.unwrap_or_else(|| folder_name.into_owned());
        let mut description = header.description.split_whitespace().collect::<Vec<_>>().join(" ");
        description.truncate(description.floor_char_boundary(MAX_DESCRIPTION_BYTES));

        let skill = Skill {
            description,
            body: body.trim().to_owned(),
            folder: folder.to_owned(),
            owner,
        };
        self.by_name.entry(name).or_insert(skill);
        Ok(())
    }

    /// A link in a project's skill cannot lead out of the workspace, nor one in a user's skill out of its folder.
    fn read_file(&self, folder: &Path, owner: Owner, file: &str) -> Result<String, BadInput> {
        let mut view = self.view.clone();
        if owner == Owner::User {
            view.workspace.root = folder.canonicalize().unwrap_or(folder.to_owned());
        }
        let path = view.resolve(&view.workspace.relative(&folder.join(file)))?;
        instruction_file::read(&path, file)
    }

    /// Returns the list for the system prompt, or `None` if there are no skills.
    pub fn listing(&self) -> Option<String> {
        if self.by_name.is_empty() {
            return None;
        }
        let lines: String = self
            .by_name
            .iter()
            .map(|(name, skill)| format!("{name}: {}\n", skill.description))
            .collect();
        Some(format!("\n<skills>\n{lines}</skills>\n"))
    }

    /// `wanted` is a skill's name, or `NAME/FILE` for another file in its folder.
    pub fn load(&self, wanted: &str) -> Result<String, BadInput> {
        let (name, file) = match wanted.split_once('/') {
            Some(parts) if !self.by_name.contains_key(wanted) => parts,
            _ => (wanted, ""),
        };
        let Some(skill) = self.by_name.get(name) else {
            bad_input!("there is no skill `{name}`. There are: {}", self.names());
        };
        if !file.is_empty() {
            return self.read_file(&skill.folder, skill.owner, file);
        }

        let other_files = other_files_in(&skill.folder);
        if other_files.is_empty() {
            return Ok(skill.body.clone());
        }
        Ok(format!(
            "{}\n\n[Its folder, {}, also holds {}. Load one as the skill {name}/FILE]",
            skill.body,
            self.view.workspace.relative(&skill.folder),
            other_files.join(", ")
        ))
    }

    fn names(&self) -> String {
        if self.by_name.is_empty() {
            return "none".to_owned();
        }
        self.by_name.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

/// Splits a `SKILL.md` into its header and its body.
fn split_header(text: &str) -> Result<(Header, &str), BadInput> {
    let after_opening = text.trim_start().strip_prefix("---");
    let Some((yaml, body)) = after_opening.and_then(|rest| rest.split_once("\n---")) else {
        bad_input!("{SKILL_FILE} must start with `name:` and `description:` between two lines of `---`");
    };
    match serde_saphyr::from_str(yaml) {
        Ok(header) => Ok((header, body)),
        Err(error) => bad_input!(
            "the header of {SKILL_FILE}: {}. Quote a value that holds `: `",
            error.without_snippet()
        ),
    }
}

fn other_files_in(folder: &Path) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(folder)
        .parents(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.flatten()
        .filter(|entry| entry.path().is_file() && entry.file_name() != SKILL_FILE)
        .take(MAX_LISTED_FILES)
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.display().to_string()))
        .collect()
}
