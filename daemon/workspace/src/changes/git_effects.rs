//! Says what changes inside `.git` mean: which branches, stashes, hooks and settings move.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use devhelp_base::files::read_text;
use devhelp_proto::text::count;

use super::files::visit_tree;
use super::{Change, New, inside_git, listed};
use crate::git::GitDirs;
use crate::root::Workspace;

/// Git's files as they are, or as they would be after some changes.
#[derive(Default)]
struct Files<'a>(HashMap<&'a Path, &'a New>);

pub fn describe(changes: &[&Change], workspace: &Workspace, git: Option<&GitDirs>) -> Vec<String> {
    let is_whole = |change: &Change| {
        inside_git(&change.path, &workspace.root, git).is_some_and(|inside| inside.as_os_str().is_empty())
    };
    let mut lines = Vec::new();
    let mut others = BTreeMap::<&str, Vec<String>>::new();
    for change in changes {
        let inside = inside_git(&change.path, &workspace.root, git).unwrap_or(&change.path);
        let is_own = git.is_some_and(|git| change.path.starts_with(&git.common));
        let top = inside.iter().next().and_then(|top| top.to_str()).unwrap_or_default();
        let what = match (top, &change.new) {
            (_, New::Nothing) if is_whole(change) && change.path.is_file() => "deletes the link to its git data in",
            (_, New::Nothing) if is_whole(change) => "deletes the whole git history in",
            _ if is_whole(change) => "creates or replaces the git repository",
            ("hooks", _) => "changes git's hooks:",
            ("config" | "config.worktree", _) => "changes git's config:",
            ("objects", New::Nothing) if is_own => "removes or repacks git objects in",
            ("logs", New::Nothing) if is_own => "",
            (
                "objects" | "logs" | "refs" | "packed-refs" | "HEAD" | "index" | "ORIG_HEAD" | "FETCH_HEAD"
                | "COMMIT_EDITMSG" | "AUTO_MERGE",
                _,
            ) if is_own => "",
            (_, New::Nothing) => "deletes",
            _ if !change.existed && inside.iter().any(|part| part == "objects") => "",
            _ => "changes",
        };
        others.entry(what).or_default().push(workspace.relative(&change.path));
    }
    if let Some(git) = git.filter(|git| !changes.iter().any(|change| change.path == git.common)) {
        lines.extend(moved_references(git, &Files::after(changes)));
        let touches_index = changes.iter().any(|change| change.path == git.own.join("index"));
        lines.extend(touches_index.then(|| "changes what is staged in git".to_owned()));
    }
    let routine = others.remove("");
    lines.extend(others.iter().map(|(what, paths)| format!("{what} {}", listed(paths))));
    lines.extend(
        routine
            .filter(|_| lines.is_empty())
            .map(|paths| format!("changes git's records: {}", listed(&paths))),
    );
    lines
}

fn moved_references(git: &GitDirs, after: &Files) -> Vec<String> {
    const MOST: usize = 12;
    let before = &Files::default();
    let (old, new) = (before.references(git), after.references(git));
    let short = |id: &str| {
        id.strip_prefix("ref: refs/heads/")
            .map_or_else(|| id.chars().take(7).collect(), str::to_owned)
    };
    let mut lines = Vec::new();
    for name in old
        .keys()
        .chain(new.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter(|name| *name != "refs/stash")
    {
        let kinds = [
            ("refs/heads/", "branch "),
            ("refs/tags/", "tag "),
            ("refs/remotes/", "remote branch "),
        ];
        let known = kinds
            .iter()
            .find_map(|(prefix, kind)| Some(format!("{kind}{}", name.strip_prefix(prefix)?)));
        let what = known.unwrap_or(name.clone());
        lines.extend(match (old.get(name), new.get(name)) {
            (Some(from), None) => Some(format!("deletes {what} (at {})", short(from))),
            (None, Some(to)) => Some(format!("creates {what} at {}", short(to))),
            (Some(from), Some(to)) if from != to => {
                let why = after
                    .log(git, name)
                    .pop()
                    .map(|(_, message)| format!(" ({message})"))
                    .unwrap_or_default();
                Some(format!("moves {what} from {} to {}{why}", short(from), short(to)))
            }
            _ => None,
        });
    }
    // Losses first, so that they are the last to be left out.
    lines.sort_by_key(|line| !line.starts_with("deletes"));
    let (old, new) = (before.log(git, "refs/stash"), after.log(git, "refs/stash"));
    for (verb, these, those) in [("adds", &new, &old), ("drops", &old, &new)] {
        let stashes = these
            .iter()
            .filter(|(id, _)| those.iter().all(|(other, _)| other != id));
        lines.splice(
            ..0,
            stashes.map(|(_, message)| format!("{verb} the stash \"{message}\"")),
        );
    }
    let rest = lines.split_off(lines.len().min(MOST));
    for verb in ["drops", "deletes", "moves", "creates", "adds"] {
        let more = rest.iter().filter(|line| line.starts_with(verb)).count() as u64;
        lines.extend((more > 0).then(|| format!("{verb} {}", count(more, "more git reference"))));
    }
    lines
}

impl<'a> Files<'a> {
    fn after(changes: &[&'a Change]) -> Self {
        let of_content = changes
            .iter()
            .filter(|change| !matches!(change.new, New::Attributes(_)));
        Self(of_content.map(|change| (&*change.path, &change.new)).collect())
    }

    /// Where the content of `path` is; `None` if it is deleted.
    fn place(&self, path: &Path) -> Option<PathBuf> {
        match path
            .ancestors()
            .find_map(|above| Some((*self.0.get(above)?, path.strip_prefix(above).ok()?)))
        {
            None => Some(path.to_owned()),
            Some((New::Content(staged), inside)) => Some(staged.iter().chain(inside).collect()),
            Some(_) => None,
        }
    }

    fn text(&self, path: &Path) -> Option<String> {
        read_text(&self.place(path).filter(|place| !place.is_symlink())?).ok()
    }

    fn references(&self, git: &GitDirs) -> BTreeMap<String, String> {
        let packed = self.text(&git.common.join("packed-refs")).unwrap_or_default();
        let packed = packed
            .lines()
            .filter(|line| !line.starts_with(['#', '^']))
            .filter_map(|line| line.split_once(' '));
        let mut references: BTreeMap<_, _> = packed.map(|(id, name)| (name.to_owned(), id.to_owned())).collect();
        let refs = git.common.join("refs");
        let mut loose = Vec::new();
        for top in self
            .0
            .keys()
            .copied()
            .filter(|path| path.starts_with(&refs))
            .chain([&*refs])
        {
            let Some(place) = self.place(top) else { continue };
            visit_tree(&place, &mut |path, _| {
                loose.extend(
                    path.strip_prefix(&place)
                        .map(|inside| top.iter().chain(inside).collect::<PathBuf>()),
                )
            });
        }
        let named = loose
            .iter()
            .filter_map(|path| Some((path.strip_prefix(&git.common).ok()?.to_str()?, path.clone())));
        for (name, path) in named.chain([("HEAD", git.own.join("HEAD"))]) {
            references.extend(self.text(&path).map(|id| (name.to_owned(), id.trim().to_owned())));
        }
        references
    }

    /// A reference's log, oldest first: the commit that each entry moved it to, and why.
    fn log(&self, git: &GitDirs, name: &str) -> Vec<(String, String)> {
        let log = self
            .text(
                &if name == "HEAD" { &git.own } else { &git.common }
                    .join("logs")
                    .join(name),
            )
            .unwrap_or_default();
        let entry = |line: &str| {
            Some((
                line.split(' ').nth(1)?.to_owned(),
                line.split_once('\t')?.1.chars().take(100).collect(),
            ))
        };
        log.lines().filter_map(entry).collect()
    }
}
