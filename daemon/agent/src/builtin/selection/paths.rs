//! Finds the file or folder that a typed path means.

use std::collections::BTreeSet;

use devhelp_proto::text::visible;

use super::language::{has_known_extension, is_test_file};
use super::launch::join;
use super::order::{Order, TypedPath};
use super::{Miss, Repository, folder_of, name_of};

/// The path from the user's folder or from the root, or else all those that end in it.
pub fn resolve(repository: &Repository, order: &Order, typed: &TypedPath) -> Result<Vec<String>, Miss> {
    // Go and Bazel end a folder with `/...`, and Bazel starts it with `//`.
    let text = typed.text.strip_prefix("//").unwrap_or(&typed.text);
    let text = text.trim_end_matches("/...").trim_end_matches('/');
    let workspace = repository.env.workspace();
    let existing = |path: &str| {
        let found = repository.env.view.resolve(path).ok()?;
        let relative = found.strip_prefix(&workspace.root).ok()?.to_str()?;
        Some(if relative.is_empty() { "." } else { relative }.to_owned())
    };
    let from_here = if text.starts_with('/') {
        text.to_owned()
    } else {
        join(&repository.here, text)
    };
    if let Some(path) = existing(&from_here).or_else(|| existing(text)) {
        return Ok(vec![path]);
    }
    if order.job.is_none() && !is_test_file(text) {
        return Err(Miss::NoSelection);
    }

    let mut found = ending_in(repository, text.trim_start_matches("./"));
    if found.iter().any(|path| repository.is_here(path)) {
        found.retain(|path| repository.is_here(path));
    }
    if !found.is_empty() {
        return Ok(found);
    }
    // `@acme/ui` and `and/or` are no paths.
    let has_real_start = text.contains('/') && text.split('/').next().and_then(existing).is_some();
    if !has_known_extension(text) && !has_real_start {
        return Err(Miss::NoSelection);
    }
    let mut sentence = format!("This repository has no {}, so nothing ran.", visible(&typed.text));
    if let Some(other) = ending_in(repository, name_of(text)).first() {
        sentence += &format!(" The nearest is {}.", visible(other));
    }
    Err(Miss::NotFound(sentence))
}

/// The files and folders whose paths end in `ending`, at the start of a name.
pub fn ending_in(repository: &Repository, ending: &str) -> Vec<String> {
    let has_ending = |path: &str| {
        path.strip_suffix(ending)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    let mut found = BTreeSet::new();
    for file in repository.files_where(|file| !ending.is_empty() && file.contains(ending)) {
        let mut path = file;
        while path != "." && !has_ending(path) {
            path = folder_of(path);
        }
        if path != "." {
            found.insert(path.to_owned());
        }
    }
    found.into_iter().collect()
}
