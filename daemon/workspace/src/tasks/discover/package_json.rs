//! `package.json` scripts, run by the package manager that the project uses.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::lockfiles::install_task;
use super::source::{Lines, Source, strings, yaml};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| name == "package.json",
    read,
};

const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("pnpm-workspace.yaml", "pnpm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
];

const SAMPLES: [&str; 3] = ["example", "sample", "template"];

const INSTALLS: [&str; 4] = ["npm install", "pnpm install", "yarn install", "bun install"];

struct Package<'a> {
    /// Raw, because where a value stands in the text gives its line.
    scripts: Option<IndexMap<String, &'a RawValue>>,
    name: Option<Value>,
    package_manager: Option<Value>,
    workspaces: Value,
}

impl<'a> Package<'a> {
    /// Through a map, so that the last of two equal keys counts, as it does in JavaScript.
    fn parse(text: &'a str) -> Result<Self, String> {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let value = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let scripts = fields.get("scripts").map_or("null", |scripts| scripts.get());
        Ok(Self {
            scripts: serde_json::from_str(scripts).map_err(|_| "`scripts` is not an object")?,
            name: value("name"),
            package_manager: value("packageManager"),
            workspaces: value("workspaces").unwrap_or_default(),
        })
    }
}

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let package = Package::parse(&text)?;
    let manager = manager(source, &package);
    let lines = Lines::of(&text);
    let unscoped = package
        .name
        .as_ref()
        .and_then(|name| name.as_str()?.rsplit('/').next())
        .filter(|_| source.dir() != ".");
    let scripts = package.scripts.unwrap_or_default();
    let tasks = scripts
        .iter()
        .filter(|(name, _)| !name.starts_with("//"))
        .filter_map(|(name, raw)| {
            let body: String = serde_json::from_str(raw.get()).ok()?;
            let hooks = [format!("pre{name}"), format!("post{name}")];
            let calls = hooks
                .into_iter()
                .chain(started_by(&body))
                .filter(|other| scripts.contains_key(other));
            let line = lines.at(raw.get().as_ptr() as usize - text.as_ptr() as usize);
            let task = source.task(manager, &[manager, "run"], name, line);
            let package = unscoped.unwrap_or_default().to_owned();
            Some(Task {
                calls: calls.collect(),
                body,
                package,
                separates_args: manager == "npm",
                ..task
            })
        });
    // Libraries often keep no lockfile. A workspace's members are installed from its root.
    let is_unlocked = text.contains("ependencies\"") && source.nearest(&LOCKFILES.map(|(file, _)| file)).is_none();
    let install = INSTALLS
        .into_iter()
        .find(|line| is_unlocked && line.starts_with(manager) && source.above(&["package.json"]).is_none());
    let samples = sample_members(source, &package.workspaces)
        .into_iter()
        .flat_map(|member| member.absorb(|| read(&member)));
    Ok(tasks
        .chain(install.map(|line| install_task(source, line)))
        .chain(samples)
        .collect())
}

/// The words that may name other scripts. In `mkdocs build` and `pnpm exec astro build`, `build` does not.
fn started_by(body: &str) -> impl Iterator<Item = String> {
    const OF_ONE: [&str; 8] = ["npm", "pnpm", "yarn", "bun", "nr", "run", "run-script", "--run"];
    const OF_MANY: [&str; 7] = ["run-s", "run-p", "npm-run-all", "npm-run-all2", "turbo", "nx", "lerna"];
    body.split([';', '&', '|']).flat_map(|command| {
        let (mut is_next, mut are_all) = (false, false);
        let words = command
            .split(|c: char| c.is_whitespace() || "\"'()".contains(c))
            .filter(|word| !word.is_empty());
        words.filter_map(move |word| {
            let shorthand = word
                .split_once(':')
                .filter(|(manager, _)| OF_ONE.contains(manager) && !is_next);
            let name = shorthand.map(|(_, name)| name).or((is_next || are_all).then_some(word));
            is_next = OF_ONE.contains(&word) || (is_next && word.starts_with('-'));
            are_all |= OF_MANY.contains(&word);
            name.map(str::to_owned)
        })
    })
}

/// Discovery stays out of `examples/`, but a package that the workspace lists there is one that the team works on.
fn sample_members<'a>(source: &Source<'a>, workspaces: &Value) -> Vec<Source<'a>> {
    let of_pnpm = (source.dir() == ".")
        .then(|| source.beside("pnpm-workspace.yaml"))
        .flatten()
        .and_then(|file| yaml::<Value>(&file).ok())
        .unwrap_or_default();
    let patterns = [workspaces, &workspaces["packages"], &of_pnpm["packages"]]
        .into_iter()
        .flat_map(strings);
    let is_sample = |dir: &str| dir.split('/').any(|part| SAMPLES.contains(&part.trim_end_matches('s')));
    let folders = patterns.flat_map(|pattern| match pattern.trim_end_matches('/').strip_suffix('*') {
        Some(parent) if is_sample(parent) => vec![parent.trim_end_matches('*').to_owned() + "*"],
        Some(parent) => SAMPLES
            .iter()
            .flat_map(|name| [format!("{parent}{name}"), format!("{parent}{name}s")])
            .collect(),
        None => vec![pattern.to_owned()],
    });
    let files = folders
        .filter(|folder| is_sample(folder))
        .flat_map(|folder| source.matching(&format!("{folder}/package.json")));
    files
        .filter(|file| file.dir().len() > source.dir().len() && !file.file.contains("fixture"))
        .collect()
}

fn manager(source: &Source, package: &Package) -> &'static str {
    let named = package
        .package_manager
        .as_ref()
        .and_then(|value| value.as_str()?.split('@').next());
    let lockfile = source.nearest(&LOCKFILES.map(|(file, _)| file));
    let by_name = LOCKFILES.iter().find(|(_, manager)| named == Some(manager));
    let by_lockfile = || {
        LOCKFILES
            .iter()
            .find(|(file, _)| lockfile.as_ref().is_some_and(|found| found.name() == *file))
    };
    let of_root = || {
        let root = source.above(&["package.json"])?;
        root.answer("manager", || {
            Some(manager(&root, &Package::parse(&root.text().ok()?).ok()?))
        })
    };
    by_name
        .or_else(by_lockfile)
        .map(|(_, manager)| *manager)
        .or_else(of_root)
        .unwrap_or("npm")
}
