//! What a remote supervisor is told once, when its link opens.

use std::path::PathBuf;
use std::time::SystemTime;

use devhelp_base::config::engines::Target;
use devhelp_base::files::read_text;
use devhelp_workspace::layer::workspace_roots;

use super::Start;
use crate::remote::protocol::Setup;

pub fn setup(start: &Start, id: String, user: Option<String>, folder: Option<PathBuf>) -> Setup {
    let inputs = &start.inputs;
    let mut env = start.devcontainer.map(|found| found.env.clone()).unwrap_or_default();
    env.extend(start.engine.settings.env.clone());

    // Of a key that is set twice, git takes the last.
    let config = String::from_utf8_lossy(&start.git_config);
    let entries = config
        .split_terminator('\0')
        .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
    let mut git_settings = std::collections::BTreeMap::from_iter(entries);
    let default_excludes = match inputs.caller.var("XDG_CONFIG_HOME") {
        Some(dir) => format!("{dir}/git/ignore"),
        None => "~/.config/git/ignore".to_owned(),
    };
    // A repository's own config can name any file, so only the usual names are taken for ignore rules.
    let excludes = git_settings.remove("core.excludesfile").unwrap_or(&default_excludes);
    let excludes = inputs.expand(excludes).canonicalize().unwrap_or_default();
    let name = excludes.file_name().unwrap_or_default().to_string_lossy();
    let is_rules = name.contains("ignore") || name.contains("exclude");
    Setup {
        id,
        roots: workspace_roots(&inputs.index.root),
        folder,
        is_disposable: start.engine.is_disposable(),
        user,
        wants_login_path: matches!(start.engine.target, Target::Ssh { .. }),
        env,
        git_settings: git_settings
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect(),
        git_excludes: if is_rules {
            read_text(&excludes).unwrap_or_default()
        } else {
            String::new()
        },
        time: SystemTime::now(),
    }
}
