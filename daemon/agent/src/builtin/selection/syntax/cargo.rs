//! Cargo, which selects by target and by the path of a module.

use toml::{Table, Value};

use super::{Launch, Repository, Target, files, unique};
use crate::builtin::selection::launch::join;
use crate::builtin::selection::lookup::is_benchmark;

/// Where a file is compiled.
#[derive(Default)]
struct Place {
    /// Such as `--test=cli`. It is not known for a module of `src/`.
    target: Option<(&'static str, String)>,
    modules: Vec<String>,
}

pub fn arguments(repository: &Repository, launch: &mut Launch, targets: &[Target]) -> Option<Vec<String>> {
    // The command runs in the crate's own folder.
    launch.remove("--workspace --all");
    let first = targets.first()?;
    let is_bench = is_benchmark(&first.file, first.test.as_ref().map_or("", |test| &test.name));
    if is_bench {
        launch.replace("test", "bench");
    }
    let manifest = repository.read(&join(&launch.dir, "Cargo.toml"));
    let manifest: Table = manifest.parse().unwrap_or_default();

    let mut expanded = Vec::new();
    for target in targets {
        let path = launch.relative(&target.path);
        if target.is_folder() && (path == "tests" || path == "benches") {
            let files = files(repository, std::slice::from_ref(target));
            let roots = files
                .iter()
                .map(|file| (place_of(&manifest, &launch.relative(file)), None));
            expanded.extend(roots.filter(|(place, _)| place.target.is_some()));
        } else {
            expanded.push((place_of(&manifest, &path), target.test.as_ref()));
        }
    }

    let is_exact = !is_bench
        && expanded
            .iter()
            .any(|(_, test)| test.is_some_and(|test| test.has_lookalike && !test.is_group));
    let mut filters = Vec::new();
    for (place, test) in &expanded {
        let module: String = place.modules.iter().map(|name| format!("{name}::")).collect();
        filters.push(match test {
            Some(test) if is_bench => super::escape(&test.name),
            Some(test) if test.is_group => format!("{module}{}::", test.full_name("::")),
            Some(test) if is_exact => format!("{module}{}", test.full_name("::")),
            Some(test) => test.name.clone(),
            None => module,
        });
    }

    let mut args = Vec::new();
    if expanded.iter().all(|(place, _)| place.target.is_some()) {
        let named = expanded.iter().filter_map(|(place, _)| place.target.as_ref());
        for option in unique(named.map(|(kind, name)| format!("--{kind} {name}"))) {
            args.extend(option.split_whitespace().map(str::to_owned));
        }
    }
    let mut filters = unique(filters);
    if filters.iter().any(String::is_empty) {
        filters.clear();
    }
    if filters.iter().any(|filter| filter.starts_with('-')) {
        return None;
    }
    // Cargo takes one filter, and the test harness any number.
    if filters.len() > 1 {
        args.push("--".to_owned());
    }
    let needs_separator = filters.len() == 1;
    args.extend(filters);
    if is_exact {
        args.extend(needs_separator.then(|| "--".to_owned()));
        args.push("--exact".to_owned());
    }
    Some(args)
}

/// `path` is a file or a module's folder, from the crate's folder.
fn place_of(manifest: &Table, path: &str) -> Place {
    let mut parts: Vec<String> = path.trim_end_matches(".rs").split('/').map(str::to_owned).collect();
    parts.pop_if(|last| ["mod", "main", "lib"].contains(&last.as_str()));

    for (kind, automatic) in [("test", "autotests"), ("bench", "autobenches"), ("bin", "autobins")] {
        let declared = manifest.get(kind).and_then(Value::as_array).into_iter().flatten();
        let mut roots = declared.filter_map(|entry| Some((entry.get("path")?.as_str()?, entry.get("name")?.as_str()?)));
        let package = manifest.get("package");
        let is_listed_only = package.and_then(|package| package.get(automatic)?.as_bool()) == Some(false);
        // Beside a root that the manifest names, the other files are its modules.
        let holds = |root: &str| {
            let folder = root.rsplit_once('/').map_or("", |(folder, _)| folder);
            let is_own_folder = is_listed_only || (root.ends_with("/main.rs") && folder != "src");
            is_own_folder && path.starts_with(&format!("{folder}/"))
        };
        let exact = roots.clone().find(|(root, _)| *root == path);
        if let Some((root, name)) = exact.or_else(|| roots.find(|(root, _)| holds(root))) {
            let depth = if root == path {
                parts.len()
            } else {
                root.matches('/').count()
            };
            return Place {
                target: Some((kind, name.to_owned())),
                modules: parts.split_off(depth.min(parts.len())),
            };
        }
    }

    let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
    let (target, modules) = match parts[..] {
        ["src"] if path == "src/lib.rs" => (Some(("lib", "")), &[][..]),
        ["src"] if path == "src/main.rs" => (Some(("bins", "")), &[][..]),
        ["tests"] if path == "tests/main.rs" => (Some(("test", "main")), &[][..]),
        ["src", "bin", name, ref modules @ ..] => (Some(("bin", name)), modules),
        ["tests", name, ref modules @ ..] => (Some(("test", name)), modules),
        ["benches", name, ref modules @ ..] => (Some(("bench", name)), modules),
        ["examples", name, ref modules @ ..] => (Some(("example", name)), modules),
        [_, ref modules @ ..] => (None, modules),
        [] => (None, &[][..]),
    };
    Place {
        target: target.map(|(kind, name)| (kind, name.to_owned())),
        modules: modules.iter().map(|name| name.to_string()).collect(),
    }
}
