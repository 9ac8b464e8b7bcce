//! The logins and settings that lie inside a toolchain's folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_base::files::read_text;
use devhelp_workspace::secrets::stand_in::dotenv;
use devhelp_workspace::secrets::{Masker, PLACEHOLDER, is_dotenv};

use super::remembered::{Remembered, Sources};
use super::settings::{StandIn, stand_in};
use super::software::is_projects_dotenv;
use super::toolchains::CREDENTIALS;

/// A file with one of these in its name is a login, unless it is a program.
const LOGIN_WORDS: [&str; 6] = ["credential", "token", "secret", "password", "netrc", "auth."];
const SETTINGS_ENDINGS: [&str; 10] = [
    "config",
    "rc",
    ".env",
    ".toml",
    ".properties",
    ".conf",
    ".cfg",
    ".ini",
    ".yml",
    ".yaml",
];
/// Where tools keep more settings and init scripts.
const INNER_FOLDERS: [&str; 3] = ["etc", "init.d", "conf"];

#[derive(Default)]
pub struct ToolFiles {
    pub logins: Vec<PathBuf>,
    pub settings: Vec<PathBuf>,
}

impl ToolFiles {
    pub fn of(dir: &Path) -> Arc<Self> {
        static KNOWN: Remembered<Arc<ToolFiles>> = Remembered::new();
        KNOWN.get(dir, |sources| {
            let mut found = Self::default();
            found.add(dir, sources, true);
            Arc::new(found)
        })
    }

    fn add(&mut self, dir: &Path, sources: &mut Sources, is_top: bool) {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let name = if path.is_dir() {
                &name
            } else {
                without_backup_ending(&name)
            };
            // People keep one of Maven's for each employer.
            let is_mavens = name.starts_with("settings") && name.contains(".xml");
            // Gradle's daemons log every variable of the builds that they ran.
            if CREDENTIALS.contains(&name) || is_mavens || path.ends_with(".gradle/daemon") {
                self.logins.push(path);
            } else if is_top && INNER_FOLDERS.contains(&name) && path.is_dir() && !path.is_symlink() {
                sources.add(&path);
                self.add(&path, sources, false);
            } else if is_top && name == ".git" && path.is_dir() {
                self.settings.push(path.join("config"));
            } else if is_init_script(&path) || SETTINGS_ENDINGS.iter().any(|end| name.ends_with(end)) {
                if is_login(&path, name) {
                    self.logins.push(path);
                } else if is_data(&path) || is_init_script(&path) {
                    self.settings.push(path);
                }
            } else if is_login(&path, name) {
                self.logins.push(path);
            }
        }
    }
}

/// A copy such as `gradle.properties.bak` holds what the original does.
fn without_backup_ending(name: &str) -> &str {
    const ENDINGS: [&str; 6] = ["bak", "backup", "old", "orig", "save", "copy"];
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || "~.-_".contains(c));
    let original = ENDINGS
        .iter()
        .find_map(|ending| name.strip_suffix(ending)?.strip_suffix(['.', '-', '_']));
    original.unwrap_or(name)
}

fn is_login(path: &Path, name: &str) -> bool {
    const CODE: [&str; 7] = [".py", ".js", ".rb", ".sh", ".h", ".so", ".jar"];
    let is_named = is_projects_dotenv(name) || LOGIN_WORDS.iter().any(|word| name.contains(word));
    is_named && !CODE.iter().any(|end| name.ends_with(end)) && is_data(path)
}

fn is_data(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 == 0)
}

fn is_init_script(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".gradle") || name.ends_with(b".gradle.kts")
}

/// A script can hold a login in any form, so one that mentions any is replaced whole, by a line that says so.
pub fn cleaned(path: &Path) -> Option<StandIn> {
    const MENTIONS: [&str; 6] = ["credential", "passw", "token", "secret", "authoriz", "key"];
    const WITHHELD: &str = "System.err.println(\"devhelp withheld a Gradle init script that holds a login. \
        To give it to a task, name the file in that task's secrets.\")\n";
    if is_init_script(path) {
        let script = read_text(path).ok()?.to_lowercase();
        if MENTIONS.iter().any(|word| script.contains(word)) {
            return Some(StandIn {
                path: path.to_owned(),
                content: WITHHELD.to_owned(),
                differs: true,
            });
        }
    }
    if is_dotenv(path) {
        let content = dotenv(&read_text(path).ok()?, false, &Masker::default());
        return Some(StandIn {
            path: path.to_owned(),
            differs: content.contains(PLACEHOLDER),
            content,
        });
    }
    stand_in(path, path.to_owned())
}
