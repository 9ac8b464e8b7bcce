//! Gives confined git the user's set-up: config files without their credentials, and the hooks and files they name.
//!
//! A command's `$HOME` may not be the real one, so the user's files are rewritten to mean the same from there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use devhelp_base::caller::Caller;
use devhelp_base::files::read_text;
use devhelp_workspace::git::GitDirs;

use super::git_config::{self, Entry};
use super::settings::{StandIn, config_home, stand_in};
use super::sight::Sight;
use super::{SandboxInputs, tag};

const MOST_FILES: usize = 100;
/// In the command's home, for files that cannot be shown under their own name.
const ELSEWHERE: &str = ".devhelp-git";
const FILE_VARIABLES: [&str; 2] = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"];

/// What a setting's value is the path of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Named {
    Include,
    Text,
    Hooks,
    Templates,
    /// Git only compares it with other paths.
    Place,
}

fn named_by(entry: &Entry) -> Option<Named> {
    match (&*entry.section, &*entry.key) {
        ("include" | "includeif", "path") => Some(Named::Include),
        ("core", "excludesfile" | "attributesfile")
        | ("commit", "template")
        | ("blame", "ignorerevsfile")
        | ("diff", "orderfile")
        | ("mailmap", "file")
        | ("gpg", "allowedsignersfile") => Some(Named::Text),
        ("core", "hookspath") => Some(Named::Hooks),
        ("init", "templatedir") => Some(Named::Templates),
        ("safe", "directory") => Some(Named::Place),
        _ => None,
    }
}

/// The user's config files and all that they include, whatever the condition, each under its real name.
pub fn git_settings(home: &Path, caller: &Caller) -> Vec<StandIn> {
    let mut pending: Vec<PathBuf> = top_files(home, caller).into_iter().map(|(source, _)| source).collect();
    let mut found: Vec<StandIn> = Vec::new();
    while let Some(source) = pending.pop() {
        if found.len() == MOST_FILES || found.iter().any(|known| known.path == source) {
            continue;
        }
        let Some(file) = stand_in(&source, source.clone()) else {
            continue;
        };
        for entry in git_config::parse(&file.content).unwrap_or_default() {
            if let (Some(Named::Include), Some(value)) = (named_by(&entry), &entry.value) {
                pending.push(resolve(value, home, source.parent().unwrap_or(home)));
            }
        }
        found.push(file);
    }
    found
}

/// Each with its name in the command's home.
fn top_files(home: &Path, caller: &Caller) -> Vec<(PathBuf, PathBuf)> {
    let mut files = vec![
        (home.join(".gitconfig"), PathBuf::from(".gitconfig")),
        (
            config_home(home, caller).join("git/config"),
            PathBuf::from(".config/git/config"),
        ),
    ];
    for variable in FILE_VARIABLES {
        if let Some(path) = caller.var(variable) {
            let source = caller.dir.join(path);
            let name = Path::new(ELSEWHERE).join(tag(&source));
            files.push((source, name));
        }
    }
    files
}

fn resolve(value: &str, home: &Path, base: &Path) -> PathBuf {
    value
        .strip_prefix("~/")
        .map_or_else(|| base.join(value), |inside| home.join(inside))
}

pub fn show(sight: &mut Sight, inputs: &SandboxInputs) {
    let Some(home) = sight.home.clone() else { return };
    let mut setup = Setup {
        sight,
        inputs,
        home,
        seen: Vec::new(),
    };
    for (source, name) in top_files(&setup.home, inputs.caller) {
        if !setup.add_config(&source, &name) {
            continue;
        }
        for variable in FILE_VARIABLES {
            if inputs
                .caller
                .var(variable)
                .is_some_and(|path| inputs.caller.dir.join(path) == source)
            {
                setup.sight.home_variables.push((variable, name.clone()));
            }
        }
    }
    if let Some(templates) = inputs.caller.var("GIT_TEMPLATE_DIR") {
        setup.sight.show_folder(&inputs.caller.dir.join(templates));
    }
    setup.follow_as_it_is(Path::new("/etc/gitconfig"));
    for entry in entries_from_variables(inputs.caller) {
        setup.follow_entry(&entry, &inputs.caller.dir);
    }
    if let Some(git) = GitDirs::of(&inputs.index.root) {
        setup.follow_as_it_is(&git.common.join("config"));
        setup.follow_as_it_is(&git.own.join("config.worktree"));
        setup.show_hooks(&git.common.join("hooks"));
    }
}

fn entries_from_variables(caller: &Caller) -> impl Iterator<Item = Entry> {
    (0..).map_while(|index| {
        let name = caller.var(&format!("GIT_CONFIG_KEY_{index}"))?.to_lowercase();
        let section = name.split('.').next()?.to_owned();
        let key = name.rsplit('.').next()?.to_owned();
        let value = caller.var(&format!("GIT_CONFIG_VALUE_{index}")).map(str::to_owned);
        Some(Entry {
            section,
            subsection: None,
            key,
            value,
        })
    })
}

struct Setup<'a> {
    sight: &'a mut Sight,
    inputs: &'a SandboxInputs<'a>,
    home: PathBuf,
    /// The config files that have been read, under the names that the command gets them by.
    seen: Vec<PathBuf>,
}

impl Setup<'_> {
    /// Shows a config file as `name` in the command's home. False if it does not.
    fn add_config(&mut self, source: &Path, name: &Path) -> bool {
        let path = self.home.join(name);
        if self.seen.contains(&path) {
            return true;
        }
        if self.seen.len() >= MOST_FILES {
            return false;
        }
        let Some(mut file) = stand_in(source, path.clone()) else {
            return false;
        };
        // With the whole home `readable` there is nowhere to put a rewritten file.
        if !self.sight.is_out_of_sight(&self.home) {
            self.follow_as_it_is(source);
            if file.differs {
                self.sight.stand_ins.push(file);
            }
            return false;
        }
        self.seen.push(path);
        if let Some(mut entries) = git_config::parse(&file.content) {
            for entry in &mut entries {
                self.rewrite(entry, source);
            }
            file.content = git_config::write(&entries);
        }
        self.sight.stand_ins.push(file);
        true
    }

    fn rewrite(&mut self, entry: &mut Entry, source: &Path) {
        if let ("includeif", Some(condition)) = (&*entry.section, &entry.subsection) {
            entry.subsection = Some(self.absolute_condition(condition, source));
        }
        let (Some(named), Some(value)) = (named_by(entry), &mut entry.value) else {
            return;
        };
        let base = if named == Named::Include {
            source.parent().unwrap_or(source)
        } else {
            &self.inputs.index.root
        };
        let (optional, path) = match value.strip_prefix(":(optional)") {
            Some(path) => (":(optional)", path),
            None => ("", value.as_str()),
        };
        let is_in_home = path.starts_with("~/");
        let path = resolve(path, &self.home, base);
        let name = self.name_in_home(&path);
        let is_copied = match named {
            Named::Include => self.add_config(&path, &name),
            Named::Text => self.add_text(&path, &name),
            Named::Hooks => {
                self.show_hooks(&path);
                false
            }
            Named::Templates => {
                self.sight.show_folder(&path);
                false
            }
            Named::Place => false,
        };
        if is_copied {
            *value = format!("{optional}~/{}", name.display());
        } else if is_in_home {
            *value = format!("{optional}{}", path.display());
        }
    }

    /// `gitdir:~/work/` is about the real home, and `gitdir:./work/` about the real file's directory.
    fn absolute_condition(&self, condition: &str, source: &Path) -> String {
        let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = condition.split_once(':') else {
            return condition.to_owned();
        };
        let real_source = source.canonicalize().unwrap_or_else(|_| source.to_owned());
        let pattern = match pattern.split_once('/') {
            Some(("~", rest)) => format!("{}/{rest}", self.home.display()),
            Some((".", rest)) => format!("{}/{rest}", real_source.parent().unwrap_or(source).display()),
            _ => pattern.to_owned(),
        };
        // Git also matches the name by which the user entered the repository, and a command starts in the real one.
        let was_entered = self
            .inputs
            .caller
            .var("PWD")
            .is_some_and(|dir| Path::new(dir).starts_with(&pattern));
        if was_entered
            && pattern.ends_with('/')
            && let Ok(real) = Path::new(&pattern).canonicalize()
        {
            return format!("{kind}:{}", real.join("").display());
        }
        format!("{kind}:{pattern}")
    }

    fn name_in_home(&self, path: &Path) -> PathBuf {
        let is_plain = !path.components().any(|part| part == Component::ParentDir);
        match path.strip_prefix(&self.home) {
            Ok(inside) if is_plain && self.sight.is_out_of_sight(path) => inside.to_owned(),
            _ => Path::new(ELSEWHERE).join(tag(path)),
        }
    }

    fn add_text(&mut self, source: &Path, name: &Path) -> bool {
        if source.starts_with(&self.inputs.index.root) {
            return false;
        }
        let Some(file) = stand_in(source, self.home.join(name)) else {
            return false;
        };
        self.sight.stand_ins.push(file);
        true
    }

    /// For a config file that the command reads for real, so that what it names has to be found under that name.
    fn follow_as_it_is(&mut self, config: &Path) {
        if self.seen.len() >= MOST_FILES || self.seen.iter().any(|known| known == config) {
            return;
        }
        let Ok(text) = read_text(config) else { return };
        self.seen.push(config.to_owned());
        for entry in git_config::parse(&text).unwrap_or_default() {
            self.follow_entry(&entry, config.parent().unwrap_or(config));
        }
    }

    /// A repository may have come in an archive with its config, so only what looks the part is shown.
    fn follow_entry(&mut self, entry: &Entry, config_dir: &Path) {
        let (Some(named), Some(value)) = (named_by(entry), &entry.value) else {
            return;
        };
        let base = if named == Named::Include {
            config_dir
        } else {
            &self.inputs.index.root
        };
        let path = resolve(value, &self.home, base);
        let name = value.to_lowercase();
        match named {
            Named::Include if read_text(&path).is_ok_and(|text| git_config::parse(&text).is_some()) => {
                self.follow_as_it_is(&path);
                self.sight.show_settings(&path);
            }
            Named::Text
                if ["ignore", "exclude", "attributes", "message"]
                    .iter()
                    .any(|word| name.contains(word)) =>
            {
                self.sight.show_settings(&path);
            }
            Named::Hooks => self.show_hooks(&path),
            _ => {}
        }
    }

    /// Git skips a hook that it cannot find, and says nothing.
    fn show_hooks(&mut self, dir: &Path) {
        const STARTS: [&str; 7] = [
            "pre-",
            "post-",
            "prepare-commit-msg",
            "commit-msg",
            "applypatch-msg",
            "reference-transaction",
            "update",
        ];
        let mut has_hooks = false;
        let mut targets = Vec::new();
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(".sample") || !STARTS.iter().any(|start| name.starts_with(start)) {
                continue;
            }
            let hook = entry.path();
            if hook
                .metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
            {
                has_hooks = true;
                targets.extend(fs::read_link(&hook).map(|target| dir.join(target)));
            }
        }
        if has_hooks {
            self.sight.show_folder(dir);
        }
        for target in targets {
            self.sight.show(&target);
        }
    }
}
