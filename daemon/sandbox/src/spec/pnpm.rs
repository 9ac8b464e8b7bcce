//! Tells a confined pnpm where the user's store is.
//!
//! pnpm picks a store from which it can make hard links, so in a sandbox it would start one in the repository. It
//! records that path in `node_modules`, and the user's own pnpm then refuses to work there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::settings::{StandIn, config_home, stand_in};
use super::sight::Sight;
use super::toolchains::Kind;
use super::{CommandProfile, SandboxInputs, mount_points};

const SETTINGS: &str = if cfg!(target_os = "macos") {
    "Library/Preferences/pnpm"
} else {
    ".config/pnpm"
};
const DATA: &str = if cfg!(target_os = "macos") {
    "Library/pnpm"
} else {
    ".local/share/pnpm"
};
/// Beside the store: where pnpm keeps the version of itself that a project asks for.
const OWN_VERSIONS: [&str; 2] = [".tools", "package-manager-store"];

/// The user's settings files are the place for it, since a project's own settings must still outrank it.
pub fn show(sight: &mut Sight, inputs: &SandboxInputs, profile: &CommandProfile) {
    let Some(home) = sight.home.clone() else { return };
    if !is_in_use(inputs) {
        return;
    }
    let caller = inputs.caller;
    let data = match (caller.var("PNPM_HOME"), caller.var("XDG_DATA_HOME")) {
        (Some(dir), _) => PathBuf::from(dir),
        (None, Some(dir)) => Path::new(dir).join("pnpm"),
        (None, None) => home.join(DATA),
    };
    let settings = match caller.var("XDG_CONFIG_HOME") {
        Some(_) => config_home(&home, caller).join("pnpm"),
        None => home.join(SETTINGS),
    };
    let usual_store = default_store(&data, &inputs.index.root);
    let mut stores: Vec<PathBuf> = OWN_VERSIONS.iter().map(|name| data.join(name)).collect();
    for variable in [
        "npm_config_store_dir",
        "pnpm_config_store_dir",
        "NPM_CONFIG_STORE_DIR",
        "PNPM_CONFIG_STORE_DIR",
    ] {
        stores.extend(caller.var(variable).map(PathBuf::from));
    }

    // Up to version 10 pnpm reads the first and the last of these, and later ones the second.
    for (source, path, key) in [
        (settings.join("rc"), home.join(SETTINGS).join("rc"), "store-dir="),
        (
            settings.join("config.yaml"),
            home.join(SETTINGS).join("config.yaml"),
            "storeDir:",
        ),
        (home.join(".npmrc"), home.join(".npmrc"), "store-dir="),
    ] {
        let empty = StandIn {
            path: path.clone(),
            content: String::new(),
            differs: false,
        };
        let mut file = stand_in(&source, path).unwrap_or(empty);
        let store = match take_setting(&mut file.content, key) {
            Some(chosen) if chosen.starts_with(['~', '/']) => caller.expand(&chosen, &inputs.index.root),
            Some(_) => continue,
            // npm warns of settings that it does not know.
            None if source.ends_with(".npmrc") => continue,
            None => usual_store.clone(),
        };
        file.content += &format!("{key} {}\n", serde_json::Value::from(store.to_string_lossy()));
        // Later versions get this as a variable. npm reads the variables of these, and would warn of it.
        if source.ends_with("rc") {
            take_setting(&mut file.content, "package-import-method=");
            file.content += "package-import-method=clone-or-copy\n";
        }
        sight.stand_ins.retain(|known| known.path != file.path);
        sight.stand_ins.push(file);
        stores.push(store);
    }

    for store in stores.iter().filter(|store| store.is_absolute()) {
        if profile.permissions.installs {
            let _ = fs::create_dir_all(store);
        }
        if let Some(real) = sight.follow(store) {
            if sight.is_out_of_sight(&real) {
                sight.add_unnamed_tool(Kind::Tool, real.clone());
            }
            sight.package_stores.push(real);
        }
    }
}

fn is_in_use(inputs: &SandboxInputs) -> bool {
    let mut path = std::env::split_paths(inputs.caller.var("PATH").unwrap_or_default());
    let root = &inputs.index.root;
    let has_packages = root.join("package.json").exists()
        || inputs
            .index
            .catalog
            .tasks
            .iter()
            .any(|task| task.file.ends_with("package.json"));
    root.join("pnpm-lock.yaml").exists() || (has_packages && path.any(|dir| dir.join("pnpm").exists()))
}

/// Removes a top-level setting's line, and returns its value. `key` ends with the separator.
fn take_setting(text: &mut String, key: &str) -> Option<String> {
    let (name, separator) = key.split_at(key.len() - 1);
    let mut value = None;
    let mut rest = String::new();
    for line in text.lines() {
        match line.split_once(separator) {
            Some((known, set)) if known.trim_end() == name => {
                value = Some(
                    set.split(" #")
                        .next()
                        .unwrap_or(set)
                        .trim()
                        .trim_matches(['"', '\''])
                        .to_owned(),
                );
            }
            // What is left of a YAML file once its last setting is deleted.
            _ if line == "{}" => {}
            _ => rest += &format!("{line}\n"),
        }
    }
    *text = rest;
    value
}

/// In pnpm's own folder, unless the project is on another file system, which then has a store at its top.
fn default_store(data: &Path, root: &Path) -> PathBuf {
    let existing = data
        .ancestors()
        .find_map(|dir| dir.canonicalize().ok())
        .unwrap_or_default();
    let top = top_of_file_system(root);
    if top == top_of_file_system(&existing) {
        return data.join("store");
    }
    let candidates = root.ancestors().take_while(|dir| dir.starts_with(top));
    let outermost = candidates
        .filter(|dir| rustix::fs::access(*dir, Access::WRITE_OK).is_ok())
        .last();
    outermost.unwrap_or(root).join(".pnpm-store")
}

fn top_of_file_system(path: &Path) -> &Path {
    let device = |dir: &Path| dir.metadata().map(|metadata| metadata.dev()).ok();
    let mounts = mount_points::inside(Path::new("/"));
    let is_top = |dir: &&Path| mounts.iter().any(|mount| mount == dir) || dir.parent().map(device) != Some(device(dir));
    path.ancestors().find(is_top).unwrap_or(path)
}
