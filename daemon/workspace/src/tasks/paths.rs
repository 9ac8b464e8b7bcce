//! Works out, from their text alone, where the paths in a task's commands lead.

/// Where `path` leads from `dir`. The result and `dir` are relative to the workspace, which is `.`.
pub fn resolve(dir: &str, path: &str) -> String {
    if path.starts_with('/') {
        return path.to_owned();
    }
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    if parts.is_empty() {
        ".".to_owned()
    } else {
        parts.join("/")
    }
}

/// For a path that starts with a variable, such as `$(ROOT)/scripts/x.sh`, the part after the variable.
pub fn after_variable(path: &str) -> Option<&str> {
    if !path.starts_with('$') && !path.starts_with("{{") {
        return None;
    }
    let after_brackets = path.rsplit([')', '}']).next().unwrap_or_default();
    Some(after_brackets.split_once('/').map_or("", |(_, rest)| rest))
}
