//! Keeps git from acting on the repository's other worktrees, whose files a rehearsal does not see.

use std::fs;
use std::path::{Path, PathBuf};

use devhelp_base::files::read_text;
use devhelp_workspace::git::GitDirs;

use super::settings::StandIn;
use super::sight::Sight;

/// Git prunes a worktree whose `.git` file is gone. With this one it keeps it, and refuses to work in it or remove it.
const UNUSABLE_LINK: &str =
    "gitdir: /(hidden by the devhelp sandbox: add this worktree to `readable` in config.toml)\n";

/// A `.git` file for each live worktree that is out of sight. One that is really gone stays prunable.
pub fn links(git: &GitDirs, sight: &mut Sight) -> Vec<StandIn> {
    let mut stand_ins = Vec::new();
    for config in git.configs() {
        for record in fs::read_dir(config.with_file_name("worktrees"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let Ok(named) = read_text(&record.path().join("gitdir")) else {
                continue;
            };
            let link = record.path().join(named.trim_end_matches(['\r', '\n']));
            if link.ends_with(".git")
                && let Some(path) = sight.follow(&link)
                && sight.is_out_of_sight(&path)
            {
                stand_ins.push(StandIn {
                    path,
                    content: UNUSABLE_LINK.to_owned(),
                    differs: true,
                });
            }
        }
    }
    stand_ins
}

/// From a linked worktree the main one looks emptied. A lock on its index stops a commit, merge or checkout there.
pub fn lock_of_main(git: &GitDirs, sight: &Sight) -> Option<PathBuf> {
    let main: &Path = git.common.parent()?;
    let is_unseen = git.own != git.common && git.common.ends_with(".git") && sight.is_out_of_sight(main);
    if is_unseen {
        Some(git.common.join("index.lock"))
    } else {
        None
    }
}
