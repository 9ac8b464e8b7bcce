//! Reads `AGENTS.md` files, with the files that they import by `@path`. Everything here blocks on the disk.

use std::path::{Path, PathBuf};

use devhelp_gate::RequestEnv;
use devhelp_proto::exit::BadInput;
use devhelp_workspace::folders::Folder;
use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

use crate::instruction_file;

/// In each directory, only the first of these that exists is read.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_IMPORT_DEPTH: usize = 4;
/// No further file is imported once there is this much text.
const MAX_BYTES_BEFORE_IMPORT: usize = 64 << 10;

/// The user's own instructions, and then each directory's from the root down to where the user is.
pub fn for_session(env: &RequestEnv) -> Result<String, BadInput> {
    let mut reader = Reader::new(env, &|_| false);
    let own = env.home.config_dir.join(FILE_NAMES[0]);
    if own.exists() {
        reader.add(&own, &own, Author::User, 0)?;
    }
    reader.add_down_to(&env.workspace().dir)?;
    Ok(reader.text)
}

/// The instructions from the root down to `dir`, but for those whose opening tag `was_sent`.
pub fn for_folder(env: &RequestEnv, dir: &Path, was_sent: &dyn Fn(&str) -> bool) -> Result<String, BadInput> {
    let mut reader = Reader::new(env, was_sent);
    reader.add_down_to(dir)?;
    Ok(reader.text)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    /// Its imports can lie anywhere. Only Markdown counts, so that "never read @~/.netrc" imports nothing.
    User,
    /// Its imports cannot leave the workspace, or name a secret file.
    Repository,
}

struct Reader<'a> {
    env: &'a RequestEnv,
    was_sent: &'a dyn Fn(&str) -> bool,
    read: Vec<PathBuf>,
    text: String,
}

impl<'a> Reader<'a> {
    fn new(env: &'a RequestEnv, was_sent: &'a dyn Fn(&str) -> bool) -> Self {
        Self {
            env,
            was_sent,
            read: Vec::new(),
            text: String::new(),
        }
    }

    fn add_down_to(&mut self, dir: &Path) -> Result<(), BadInput> {
        let root = &self.env.workspace().root;
        let dirs: Vec<&Path> = dir.ancestors().take_while(|dir| dir.starts_with(root)).collect();
        // A dependency's file is a stranger's text.
        let is_teams = |dir: &&Path| {
            let folder = Folder::named(dir.file_name().unwrap_or_default());
            self.env.workspace().dir.starts_with(dir) || folder != Some(Folder::Dependencies)
        };
        let dirs: Vec<&Path> = dirs.into_iter().rev().take_while(is_teams).collect();
        for dir in dirs {
            let mut files = FILE_NAMES.iter().map(|name| dir.join(name));
            if let Some((stored, file)) = files.find_map(|file| Some((self.locate(&file, Author::Repository)?, file))) {
                self.add(&file, &stored, Author::Repository, 0)?;
            }
        }
        Ok(())
    }

    fn locate(&self, file: &Path, author: Author) -> Option<PathBuf> {
        let view = &self.env.view;
        let stored = match author {
            Author::User => file
                .canonicalize()
                .ok()
                .filter(|real| real.extension() == Some("md".as_ref()))?,
            Author::Repository => view.tree.locate(&view.resolve(file.to_str()?).ok()?)?,
        };
        stored.is_file().then_some(stored)
    }

    fn add(&mut self, file: &Path, stored: &Path, author: Author, depth: usize) -> Result<(), BadInput> {
        let name = self.env.workspace().relative(file);
        let opening = format!("<instructions file={name:?}>");
        if self.read.iter().any(|read| read == stored) || (self.was_sent)(&opening) {
            return Ok(());
        }
        self.read.push(stored.to_owned());
        let text = instruction_file::read(stored, &name)?;
        self.env.masker().learn_private_keys(text.as_bytes());
        self.text += &format!("\n{opening}\n{}\n</instructions>\n", text.trim_end());

        for import in imports(&text) {
            let path = self.env.caller.expand(&import, file.parent().unwrap_or(file));
            let has_room = depth < MAX_IMPORT_DEPTH && self.text.len() < MAX_BYTES_BEFORE_IMPORT;
            if has_room && let Some(stored) = self.locate(&path, author) {
                // A mention of a picture, or of a huge file, was not meant as an import.
                let _ = self.add(&path, &stored, author, depth + 1);
            }
        }
        Ok(())
    }
}

/// The words that start with `@`, outside code.
fn imports(markdown: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut is_in_code = false;
    for event in TextMergeStream::new(Parser::new(markdown)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Text(text) if !is_in_code => {
                let mentions = text
                    .split_whitespace()
                    .filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
                paths.extend(mentions.map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']).to_owned()));
            }
            _ => {}
        }
    }
    paths
}
