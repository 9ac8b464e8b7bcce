//! Tells a confined pnpm where the user's store is.
//!
//! pnpm picks a store from which it can make hard links, so in a sandbox it would start one in the repository. It
//! records that path in `node_modules`, and the user's own pnpm then refuses to work there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use devhelp_base::caller::Caller;
use rustix::fs::Access;

use super::VisiblePaths;
use super::settings::{StandIn, config_home};
use super::toolchains::ToolKind;
use crate::spec::{CommandProfile, SandboxInputs, mount_points};

const DEFAULT_SETTINGS_DIR: &str = if cfg!(target_os = "macos") {
    "Library/Preferences/pnpm"
} else {
    ".config/pnpm"
};
const DEFAULT_DATA_DIR: &str = if cfg!(target_os = "macos") {
    "Library/pnpm"
} else {
    ".local/share/pnpm"
};
/// The folders beside the store in which pnpm keeps the version of itself that a project asks for.
const PNPM_VERSION_DIRS: [&str; 2] = [".tools", "package-manager-store"];
const STORE_VARIABLES: [&str; 4] = [
    "npm_config_store_dir",
    "pnpm_config_store_dir",
    "NPM_CONFIG_STORE_DIR",
    "PNPM_CONFIG_STORE_DIR",
];

struct SettingsFile {
    source: PathBuf,
    /// Where the command looks for the file.
    path: PathBuf,
    /// The name of the store's setting, followed by the file's separator.
    store_key: &'static str,
}

/// Names the store in the user's settings files, and not in a variable, so that a project's own settings still win.
pub fn show_store(visible: &mut VisiblePaths, inputs: &SandboxInputs, profile: &CommandProfile) {
    let Some(home) = visible.home.clone() else { return };
    if !is_in_use(inputs) {
        return;
    }
    let data_dir = data_dir(&home, inputs.caller);
    let default_store = default_store(&data_dir, &inputs.index.root);

    let mut stores: Vec<PathBuf> = PNPM_VERSION_DIRS.iter().map(|name| data_dir.join(name)).collect();
    for variable in STORE_VARIABLES {
        stores.extend(inputs.caller.var(variable).map(PathBuf::from));
    }
    for file in settings_files(&home, inputs.caller) {
        if let Some((stand_in, store)) = stand_in_with_store(file, &default_store, inputs) {
            visible.stand_ins.retain(|earlier| earlier.path != stand_in.path);
            visible.stand_ins.push(stand_in);
            stores.push(store);
        }
    }

    for store in stores.iter().filter(|store| store.is_absolute()) {
        if profile.permissions.installs {
            let _ = fs::create_dir_all(store);
        }
        if let Some(real) = visible.resolve(store) {
            if !visible.is_visible(&real) {
                visible.add_tool_at(ToolKind::Programs, real.clone());
            }
            visible.package_stores.push(real);
        }
    }
}

fn is_in_use(inputs: &SandboxInputs) -> bool {
    let root = &inputs.index.root;
    if root.join("pnpm-lock.yaml").exists() {
        return true;
    }
    let tasks = &inputs.index.catalog.tasks;
    let has_packages =
        root.join("package.json").exists() || tasks.iter().any(|task| task.file.ends_with("package.json"));
    let mut path_dirs = std::env::split_paths(inputs.caller.var("PATH").unwrap_or_default());
    has_packages && path_dirs.any(|dir| dir.join("pnpm").exists())
}

fn data_dir(home: &Path, caller: &Caller) -> PathBuf {
    if let Some(dir) = caller.var("PNPM_HOME") {
        return PathBuf::from(dir);
    }
    match caller.var("XDG_DATA_HOME") {
        Some(dir) => Path::new(dir).join("pnpm"),
        None => home.join(DEFAULT_DATA_DIR),
    }
}

/// Up to version 10 pnpm reads `rc` and `.npmrc`. Later versions read `config.yaml`.
fn settings_files(home: &Path, caller: &Caller) -> [SettingsFile; 3] {
    let default_dir = home.join(DEFAULT_SETTINGS_DIR);
    let source_dir = match caller.var("XDG_CONFIG_HOME") {
        Some(_) => config_home(home, caller).join("pnpm"),
        None => default_dir.clone(),
    };
    [
        SettingsFile {
            source: source_dir.join("rc"),
            path: default_dir.join("rc"),
            store_key: "store-dir=",
        },
        SettingsFile {
            source: source_dir.join("config.yaml"),
            path: default_dir.join("config.yaml"),
            store_key: "storeDir:",
        },
        SettingsFile {
            source: home.join(".npmrc"),
            path: home.join(".npmrc"),
            store_key: "store-dir=",
        },
    ]
}

/// A stand-in that names the store by its absolute path, and that path. `None` if the file should stay as it is.
fn stand_in_with_store(file: SettingsFile, default_store: &Path, inputs: &SandboxInputs) -> Option<(StandIn, PathBuf)> {
    let mut stand_in = StandIn::without_credentials(&file.source, file.path.clone()).unwrap_or(StandIn {
        path: file.path,
        content: String::new(),
        is_redacted: false,
    });
    let store = match take_setting(&mut stand_in.content, file.store_key) {
        Some(configured) if configured.starts_with(['~', '/']) => inputs.caller.expand(&configured, &inputs.index.root),
        Some(_) => return None,
        // npm warns of settings that it does not know.
        None if file.source.ends_with(".npmrc") => return None,
        None => default_store.to_owned(),
    };
    let quoted_store = serde_json::Value::from(store.to_string_lossy());
    stand_in.content += &format!("{} {quoted_store}\n", file.store_key);

    // Later versions get this setting as a variable. npm reads the variables of earlier ones, and would warn of it.
    if file.source.ends_with("rc") {
        take_setting(&mut stand_in.content, "package-import-method=");
        stand_in.content += "package-import-method=clone-or-copy\n";
    }
    Some((stand_in, store))
}

/// Removes a top-level setting's line, and returns its value. `key` ends with the separator.
fn take_setting(text: &mut String, key: &str) -> Option<String> {
    let (wanted_name, separator) = key.split_at(key.len() - 1);
    let mut value = None;
    let mut other_lines = String::new();
    for line in text.lines() {
        match line.split_once(separator) {
            Some((name, rest)) if name.trim_end() == wanted_name => {
                let without_comment = rest.split(" #").next().unwrap_or(rest);
                value = Some(without_comment.trim().trim_matches(['"', '\'']).to_owned());
            }
            // This is what remains of a YAML file once its last setting is deleted.
            _ if line == "{}" => {}
            _ => other_lines += &format!("{line}\n"),
        }
    }
    *text = other_lines;
    value
}

/// The store is in pnpm's data folder, unless the project is on another file system, which then has a store at its top.
fn default_store(data_dir: &Path, root: &Path) -> PathBuf {
    let existing_ancestor = data_dir
        .ancestors()
        .find_map(|dir| dir.canonicalize().ok())
        .unwrap_or_default();
    let top = top_of_file_system(root);
    if top == top_of_file_system(&existing_ancestor) {
        return data_dir.join("store");
    }
    let outermost_writable = root
        .ancestors()
        .take_while(|dir| dir.starts_with(top))
        .filter(|dir| rustix::fs::access(*dir, Access::WRITE_OK).is_ok())
        .last();
    outermost_writable.unwrap_or(root).join(".pnpm-store")
}

fn top_of_file_system(path: &Path) -> &Path {
    let device = |dir: &Path| dir.metadata().map(|metadata| metadata.dev()).ok();
    let mounts = mount_points::inside(Path::new("/"));
    for dir in path.ancestors() {
        let is_mount_point = mounts.iter().any(|mount| mount == dir);
        if is_mount_point || dir.parent().map(device) != Some(device(dir)) {
            return dir;
        }
    }
    path
}
