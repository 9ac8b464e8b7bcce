//! Guesses from a file's name whether it holds settings, and so may hold secrets.

use std::path::{Path, PathBuf};

use super::detect::names::SECRET_STEMS;

/// Whether this is a file of environment variables, which a repository's own tasks may read.
pub fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".env") || name.starts_with(".env.") || name == ".dev.vars"
}

/// Whether commands get a redacted copy of this secret file. Such files also hold ordinary settings, and without them a
/// program would silently use its defaults.
pub fn has_stand_in(path: &Path) -> bool {
    is_dotenv(path) || path.ends_with(".envrc") || path.ends_with(".npmrc")
}

/// Whether an ignored file is worth opening. Compilers and editors leave many that are not.
pub fn may_hold_settings(path: &Path) -> bool {
    const OTHER_EXTENSIONS: &str = "a bin class css d dll dylib exe gcda gcno gif gz ico jar jpeg jpg map o obj pdf \
        png pyc rlib rmeta so svg swp tsbuildinfo ttf wasm webp woff woff2 zip";

    let Some(extension) = path.extension() else {
        return true;
    };
    !OTHER_EXTENSIONS.split(' ').any(|other| extension == other)
}

/// Whether a file that git does not ignore is of a kind that people type a real password into.
pub fn is_settings_file(path: &Path) -> bool {
    const SETTINGS_EXTENSIONS: [&str; 11] = [
        "cfg",
        "conf",
        "config",
        "ini",
        "json",
        "plist",
        "properties",
        "toml",
        "xml",
        "yaml",
        "yml",
    ];
    const SCRIPT_EXTENSIONS: [&str; 5] = ["js", "php", "py", "rb", "ts"];

    let Some((stem, extension)) = path.file_name().and_then(|name| name.to_str()?.rsplit_once('.')) else {
        return false;
    };
    if SETTINGS_EXTENSIONS.contains(&extension) {
        return !stem.ends_with("lock");
    }
    (stem.ends_with("config") || stem.ends_with("settings")) && SCRIPT_EXTENSIONS.contains(&extension)
}

/// Whether the file's name hints at a secret or at settings.
pub fn name_suggests_secrets(file: &Path) -> bool {
    const SETTINGS_STEMS: [&str; 7] = ["env", "conf", "local", "setting", "account", "database", "application"];

    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut stems = SETTINGS_STEMS.iter().chain(&SECRET_STEMS);
    name.starts_with('.') || stems.any(|stem| name.contains(stem))
}

/// Cuts `files` down to `max_files`, since each one is checked for changes at every step. Files whose names suggest
/// secrets are kept first, and then those nearest the root.
pub fn keep_likeliest(files: &mut Vec<PathBuf>, max_files: usize) {
    if files.len() <= max_files {
        return;
    }
    files.sort_by_cached_key(|file| (!name_suggests_secrets(file), file.components().count()));
    files.truncate(max_files);
}
