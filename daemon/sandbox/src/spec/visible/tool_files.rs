//! Finds the credential files and settings files inside a toolchain's folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_base::files::read_text;
use devhelp_workspace::secrets::stand_in::dotenv;
use devhelp_workspace::secrets::{Masker, PLACEHOLDER, is_dotenv};

use super::settings::StandIn;
use super::software::is_project_dotenv;
use super::toolchains::CREDENTIAL_FILES;
use crate::spec::file_cache::{FileCache, Sources};

/// A file with one of these in its name holds a credential, unless it is code.
const CREDENTIAL_NAME_WORDS: [&str; 6] = ["credential", "token", "secret", "password", "netrc", "auth."];
const CODE_SUFFIXES: [&str; 7] = [".py", ".js", ".rb", ".sh", ".h", ".so", ".jar"];
const BACKUP_SUFFIXES: [&str; 6] = ["bak", "backup", "old", "orig", "save", "copy"];
const SETTINGS_SUFFIXES: [&str; 10] = [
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
const SETTINGS_SUBFOLDERS: [&str; 3] = ["etc", "init.d", "conf"];

/// A Gradle init script with one of these words may hold a credential.
const CREDENTIAL_SCRIPT_WORDS: [&str; 6] = ["credential", "passw", "token", "secret", "authoriz", "key"];
const WITHHELD_INIT_SCRIPT: &str = "System.err.println(\"devhelp withheld a Gradle init script that holds a login. \
    To give it to a task, name the file in that task's secrets.\")\n";

#[derive(Default)]
pub struct ToolFiles {
    /// These are hidden.
    pub credentials: Vec<PathBuf>,
    /// These are shown without their credentials.
    pub settings: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Top,
    Subfolder,
}

impl ToolFiles {
    pub fn of(dir: &Path) -> Arc<Self> {
        static CACHE: FileCache<Arc<ToolFiles>> = FileCache::new();
        CACHE.get_or_compute(dir, |sources| {
            let mut files = Self::default();
            files.scan(dir, Level::Top, sources);
            Arc::new(files)
        })
    }

    fn scan(&mut self, dir: &Path, level: Level, sources: &mut Sources) {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let path = entry.path();
            let full_name = entry.file_name().to_string_lossy().to_lowercase();
            let is_dir = path.is_dir();
            let name = if is_dir {
                &full_name
            } else {
                without_backup_suffix(&full_name)
            };
            let is_top_folder = is_dir && level == Level::Top;

            if is_known_credential_store(&path, name) {
                self.credentials.push(path);
            } else if is_top_folder && SETTINGS_SUBFOLDERS.contains(&name) && !path.is_symlink() {
                sources.add(&path);
                self.scan(&path, Level::Subfolder, sources);
            } else if is_top_folder && name == ".git" {
                self.settings.push(path.join("config"));
            } else if is_named_like_credential(&path, name) {
                self.credentials.push(path);
            } else if is_settings_file(&path, name) {
                self.settings.push(path);
            }
        }
    }
}

/// A copy such as `gradle.properties.bak` holds what the original does.
fn without_backup_suffix(name: &str) -> &str {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || "~.-_".contains(c));
    let original = BACKUP_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix)?.strip_suffix(['.', '-', '_']));
    original.unwrap_or(name)
}

fn is_known_credential_store(path: &Path, name: &str) -> bool {
    // People keep a Maven settings file for each employer.
    let is_maven_settings = name.starts_with("settings") && name.contains(".xml");
    // Gradle's daemons log every variable of the builds that they ran.
    let is_gradle_log_dir = path.ends_with(".gradle/daemon");
    CREDENTIAL_FILES.contains(&name) || is_maven_settings || is_gradle_log_dir
}

fn is_named_like_credential(path: &Path, name: &str) -> bool {
    let has_credential_name = is_project_dotenv(name) || CREDENTIAL_NAME_WORDS.iter().any(|word| name.contains(word));
    let is_code = CODE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    has_credential_name && !is_code && is_non_executable_file(path)
}

fn is_settings_file(path: &Path, name: &str) -> bool {
    let has_settings_name = SETTINGS_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    is_gradle_init_script(path) || (has_settings_name && is_non_executable_file(path))
}

fn is_non_executable_file(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 == 0)
}

fn is_gradle_init_script(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".gradle") || name.ends_with(b".gradle.kts")
}

/// A settings file without its credentials. `None` if the file cannot be read.
pub fn stand_in_for(path: &Path) -> Option<StandIn> {
    if is_gradle_init_script(path) {
        // A script can hold a credential in any form, so a script that mentions one is replaced whole.
        let script = read_text(path).ok()?.to_lowercase();
        if CREDENTIAL_SCRIPT_WORDS.iter().any(|word| script.contains(word)) {
            return Some(StandIn {
                path: path.to_owned(),
                content: WITHHELD_INIT_SCRIPT.to_owned(),
                is_redacted: true,
            });
        }
    }
    if is_dotenv(path) {
        let content = dotenv(&read_text(path).ok()?, false, &Masker::default());
        return Some(StandIn {
            path: path.to_owned(),
            is_redacted: content.contains(PLACEHOLDER),
            content,
        });
    }
    StandIn::without_credentials(path, path.to_owned())
}
