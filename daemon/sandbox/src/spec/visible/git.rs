//! Gives confined git the user's set-up: config files without their credentials, and the hooks and files they name.
//!
//! A command's `$HOME` may not be the real one, so the user's files are rewritten to mean the same from there.
//! Credentials are removed from the text before it is parsed, so a file that does not parse reveals none either.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use devhelp_base::caller::Caller;
use devhelp_base::files::read_text;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::git::config::{self, Entry};
use tracing::debug;

use super::VisiblePaths;
use super::settings::{StandIn, config_home};
use crate::spec::file_cache::FileCache;
use crate::spec::{SandboxInputs, path_hash};

const MAX_CONFIG_FILES: usize = 100;
/// A folder in the command's home, for the files that cannot be shown under their own name.
const RELOCATED_DIR: &str = ".devhelp-git";
const CONFIG_FILE_VARIABLES: [&str; 2] = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"];
/// Git accepts a missing file if its path starts with this.
const OPTIONAL_PREFIX: &str = ":(optional)";
/// A text file that a repository's config names is shown only if its path has one of these words.
const TEXT_FILE_WORDS: [&str; 4] = ["ignore", "exclude", "attributes", "message"];
const HOOK_NAME_PREFIXES: [&str; 7] = [
    "pre-",
    "post-",
    "prepare-commit-msg",
    "commit-msg",
    "applypatch-msg",
    "reference-transaction",
    "update",
];

/// What a setting's value is the path of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PathKind {
    Include,
    TextFile,
    HooksDir,
    TemplateDir,
    /// Git only compares this path with others, and never reads it.
    SafeDirectory,
}

fn path_kind(entry: &Entry) -> Option<PathKind> {
    if entry.is_include() {
        return Some(PathKind::Include);
    }
    match (entry.section.as_str(), entry.key.as_str()) {
        ("core", "excludesfile" | "attributesfile")
        | ("commit", "template")
        | ("blame", "ignorerevsfile")
        | ("diff", "orderfile")
        | ("mailmap", "file")
        | ("gpg", "allowedsignersfile") => Some(PathKind::TextFile),
        ("core", "hookspath") => Some(PathKind::HooksDir),
        ("init", "templatedir") => Some(PathKind::TemplateDir),
        ("safe", "directory") => Some(PathKind::SafeDirectory),
        _ => None,
    }
}

/// The user's config files and all that they include, whatever the condition, each under its real name.
pub fn git_settings(home: &Path, caller: &Caller) -> Vec<StandIn> {
    let mut pending: Vec<PathBuf> = user_configs(home, caller).into_iter().map(|file| file.source).collect();
    let mut files: Vec<StandIn> = Vec::new();
    while let Some(source) = pending.pop() {
        if files.len() == MAX_CONFIG_FILES || files.iter().any(|file| file.path == source) {
            continue;
        }
        let Some(file) = StandIn::without_credentials(&source, source.clone()) else {
            continue;
        };
        for entry in config::parse(&file.content).unwrap_or_default() {
            if entry.is_include()
                && let Some(value) = &entry.value
            {
                pending.push(expand_path(value, home, source.parent().unwrap_or(home)));
            }
        }
        files.push(file);
    }
    files
}

/// A config file that git reads without being told to by another one.
struct UserConfig {
    source: PathBuf,
    name_in_home: PathBuf,
}

fn user_configs(home: &Path, caller: &Caller) -> Vec<UserConfig> {
    let mut files = vec![
        UserConfig {
            source: home.join(".gitconfig"),
            name_in_home: ".gitconfig".into(),
        },
        UserConfig {
            source: config_home(home, caller).join("git/config"),
            name_in_home: ".config/git/config".into(),
        },
    ];
    for variable in CONFIG_FILE_VARIABLES {
        if let Some(source) = path_in_variable(variable, caller) {
            let name_in_home = Path::new(RELOCATED_DIR).join(path_hash(&source));
            files.push(UserConfig { source, name_in_home });
        }
    }
    files
}

fn path_in_variable(variable: &str, caller: &Caller) -> Option<PathBuf> {
    Some(caller.dir.join(caller.var(variable)?))
}

fn expand_path(value: &str, home: &Path, base: &Path) -> PathBuf {
    match value.strip_prefix("~/") {
        Some(relative) => home.join(relative),
        None => base.join(value),
    }
}

pub fn show_user_setup(visible: &mut VisiblePaths, inputs: &SandboxInputs) {
    let Some(home) = visible.home.clone() else { return };
    let caller = inputs.caller;
    let mut setup = GitSetup {
        visible,
        inputs,
        home,
        seen_configs: Vec::new(),
    };

    for file in user_configs(&setup.home, caller) {
        if !setup.copy_config(&file.source, &file.name_in_home) {
            continue;
        }
        for variable in CONFIG_FILE_VARIABLES {
            if path_in_variable(variable, caller).as_ref() == Some(&file.source) {
                setup.visible.home_variables.push((variable, file.name_in_home.clone()));
            }
        }
    }
    if let Some(templates) = path_in_variable("GIT_TEMPLATE_DIR", caller) {
        setup.visible.show_folder(&templates);
    }

    setup.show_paths_in_config(Path::new("/etc/gitconfig"));
    for entry in entries_from_variables(caller) {
        setup.show_path_in_entry(&entry, &caller.dir);
    }
    if let Some(git) = GitDirs::of(&inputs.index.root) {
        setup.show_paths_in_config(&git.common.join("config"));
        setup.show_paths_in_config(&git.own.join("config.worktree"));
        setup.show_hooks(&git.common.join("hooks"));
    }
}

/// The settings in `GIT_CONFIG_KEY_n` and `GIT_CONFIG_VALUE_n`, without their subsections.
fn entries_from_variables(caller: &Caller) -> impl Iterator<Item = Entry> {
    (0..).map_while(|index| {
        let name = caller.var(&format!("GIT_CONFIG_KEY_{index}"))?.to_lowercase();
        Some(Entry {
            section: name.split('.').next()?.to_owned(),
            subsection: None,
            key: name.rsplit('.').next()?.to_owned(),
            value: caller.var(&format!("GIT_CONFIG_VALUE_{index}")).map(str::to_owned),
        })
    })
}

struct GitSetup<'a> {
    visible: &'a mut VisiblePaths,
    inputs: &'a SandboxInputs<'a>,
    home: PathBuf,
    /// The config files that have been read, under the names that the command finds them by.
    seen_configs: Vec<PathBuf>,
}

impl GitSetup<'_> {
    /// Puts a rewritten copy of a config file in the command's home. Returns whether the copy is there.
    fn copy_config(&mut self, source: &Path, name_in_home: &Path) -> bool {
        let path = self.home.join(name_in_home);
        if self.seen_configs.contains(&path) {
            return true;
        }
        if self.seen_configs.len() >= MAX_CONFIG_FILES {
            return false;
        }
        let Some(mut file) = StandIn::without_credentials(source, path.clone()) else {
            return false;
        };

        // If the whole home is `readable`, there is nowhere to put a rewritten file.
        if self.visible.is_visible(&self.home) {
            self.show_paths_in_config(source);
            if file.is_redacted {
                self.visible.stand_ins.push(file);
            }
            return false;
        }

        self.seen_configs.push(path);
        if let Some(mut entries) = config::parse(&file.content) {
            for entry in &mut entries {
                self.rewrite_entry(entry, source);
            }
            file.content = config::to_text(&entries);
        } else {
            debug!(file = %source.display(), "a git config does not parse, so the files that it names are not shown");
        }
        self.visible.stand_ins.push(file);
        true
    }

    /// Shows the path that `entry` names, and makes `entry` point to where the command will find it.
    fn rewrite_entry(&mut self, entry: &mut Entry, source: &Path) {
        if entry.section == "includeif"
            && let Some(condition) = &entry.subsection
        {
            entry.subsection = Some(self.absolute_condition(condition, source));
        }
        let Some(kind) = path_kind(entry) else { return };
        let Some(value) = &mut entry.value else { return };

        let (prefix, written_path) = match value.strip_prefix(OPTIONAL_PREFIX) {
            Some(path) => (OPTIONAL_PREFIX, path),
            None => ("", value.as_str()),
        };
        let path = self.expand_value(kind, written_path, source.parent().unwrap_or(source));
        let name_in_home = self.name_in_home(&path);

        let mut is_copied = false;
        match kind {
            PathKind::Include => is_copied = self.copy_config(&path, &name_in_home),
            PathKind::TextFile => is_copied = self.copy_text_file(&path, &name_in_home),
            PathKind::HooksDir => self.show_hooks(&path),
            PathKind::TemplateDir => self.visible.show_folder(&path),
            PathKind::SafeDirectory => {}
        }
        if is_copied {
            *value = format!("{prefix}~/{}", name_in_home.display());
        } else if written_path.starts_with("~/") {
            *value = format!("{prefix}{}", path.display());
        }
    }

    /// A relative include starts at its config file's directory, and any other relative path at the workspace.
    fn expand_value(&self, kind: PathKind, value: &str, config_dir: &Path) -> PathBuf {
        let base = match kind {
            PathKind::Include => config_dir,
            _ => &self.inputs.index.root,
        };
        expand_path(value, &self.home, base)
    }

    /// `gitdir:~/work/` refers to the real home, and `gitdir:./work/` to the real file's directory.
    fn absolute_condition(&self, condition: &str, source: &Path) -> String {
        let Some((keyword @ ("gitdir" | "gitdir/i"), pattern)) = condition.split_once(':') else {
            return condition.to_owned();
        };
        let real_source = source.canonicalize().unwrap_or_else(|_| source.to_owned());
        let mut absolute_pattern = match pattern.split_once('/') {
            Some(("~", rest)) => format!("{}/{rest}", self.home.display()),
            Some((".", rest)) => format!("{}/{rest}", real_source.parent().unwrap_or(source).display()),
            _ => pattern.to_owned(),
        };

        // Git also matches the name by which the user entered the repository, but a command starts in the real path.
        let user_dir = self.inputs.caller.var("PWD");
        if user_dir.is_some_and(|dir| Path::new(dir).starts_with(&absolute_pattern))
            && absolute_pattern.ends_with('/')
            && let Ok(real) = Path::new(&absolute_pattern).canonicalize()
        {
            absolute_pattern = real.join("").display().to_string();
        }
        // A twin's path ends in the real one.
        let before = if absolute_pattern.starts_with('/') { "**" } else { "" };
        format!("{keyword}:{before}{absolute_pattern}")
    }

    /// Where a copy of `path` goes, relative to the command's home.
    fn name_in_home(&self, path: &Path) -> PathBuf {
        let has_parent_component = path.components().any(|part| part == Component::ParentDir);
        match path.strip_prefix(&self.home) {
            Ok(relative) if !has_parent_component && !self.visible.is_visible(path) => relative.to_owned(),
            _ => Path::new(RELOCATED_DIR).join(path_hash(path)),
        }
    }

    /// Puts a copy of a file from outside the workspace in the command's home. Returns whether the copy is there.
    fn copy_text_file(&mut self, source: &Path, name_in_home: &Path) -> bool {
        if source.starts_with(&self.inputs.index.root) {
            return false;
        }
        let Some(file) = StandIn::without_credentials(source, self.home.join(name_in_home)) else {
            return false;
        };
        self.visible.stand_ins.push(file);
        true
    }

    /// For a config file that is not rewritten: shows the paths that it names, each under its own name.
    fn show_paths_in_config(&mut self, file: &Path) {
        if self.seen_configs.len() >= MAX_CONFIG_FILES || self.seen_configs.iter().any(|seen| seen == file) {
            return;
        }
        let Some(entries) = entries_with_paths(file) else {
            return;
        };
        self.seen_configs.push(file.to_owned());
        for entry in entries.iter() {
            self.show_path_in_entry(entry, file.parent().unwrap_or(file));
        }
    }

    /// A repository from an archive brings its own config, so a path is shown only if it looks like what
    /// it claims to be.
    fn show_path_in_entry(&mut self, entry: &Entry, config_dir: &Path) {
        let Some(kind) = path_kind(entry) else { return };
        let Some(value) = &entry.value else { return };
        let path = self.expand_value(kind, value, config_dir);
        match kind {
            PathKind::Include => {
                if config::read(&path).is_some() {
                    self.show_paths_in_config(&path);
                    self.visible.show_settings_file(&path);
                }
            }
            PathKind::TextFile => {
                let name = value.to_lowercase();
                if TEXT_FILE_WORDS.iter().any(|word| name.contains(word)) {
                    self.visible.show_settings_file(&path);
                }
            }
            PathKind::HooksDir => self.show_hooks(&path),
            PathKind::TemplateDir | PathKind::SafeDirectory => {}
        }
    }

    /// Hooks must be visible, because git silently skips a hook that it cannot find.
    fn show_hooks(&mut self, dir: &Path) {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let hooks: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| is_hook(path)).collect();
        if !hooks.is_empty() {
            self.visible.show_folder(dir);
        }
        for hook in hooks {
            if let Ok(target) = fs::read_link(hook) {
                self.visible.show(&dir.join(target));
            }
        }
    }
}

/// The entries of a config file that hold a path. `None` if the file cannot be read, and empty if it does not parse.
fn entries_with_paths(file: &Path) -> Option<Arc<[Entry]>> {
    static CACHE: FileCache<Option<Arc<[Entry]>>> = FileCache::new();
    CACHE.get_or_compute(file, |_| {
        let mut entries = config::parse(&read_text(file).ok()?).unwrap_or_default();
        entries.retain(|entry| path_kind(entry).is_some());
        Some(entries.into())
    })
}

fn is_hook(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.ends_with(".sample") || !HOOK_NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        return false;
    }
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
