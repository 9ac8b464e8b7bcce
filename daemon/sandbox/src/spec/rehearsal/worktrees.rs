//! Keeps git from acting on the repository's other worktrees, whose files a rehearsal does not see.

use std::fs;
use std::path::PathBuf;

use devhelp_base::files::read_text;
use devhelp_workspace::git::GitDirs;

use crate::spec::visible::VisiblePaths;
use crate::spec::visible::settings::StandIn;

/// Git prunes a worktree whose `.git` file is gone.
/// With this content, git keeps the worktree but cannot use or remove it.
const UNUSABLE_LINK: &str =
    "gitdir: /(hidden by the devhelp sandbox: add this worktree to `readable` in config.toml)\n";

/// A `.git` file for each existing worktree that the command cannot see. A worktree that is really gone stays prunable.
pub fn link_stand_ins(git: &GitDirs, visible: &mut VisiblePaths) -> Vec<StandIn> {
    let mut stand_ins = Vec::new();
    for config in git.configs() {
        let records_dir = config.with_file_name("worktrees");
        for record in fs::read_dir(records_dir).into_iter().flatten().flatten() {
            let Ok(recorded_path) = read_text(&record.path().join("gitdir")) else {
                continue;
            };
            let link = record.path().join(recorded_path.trim_end_matches(['\r', '\n']));
            if link.ends_with(".git")
                && let Some(path) = visible.resolve(&link)
                && !visible.is_visible(&path)
            {
                stand_ins.push(StandIn {
                    path,
                    content: UNUSABLE_LINK.to_owned(),
                    is_redacted: true,
                });
            }
        }
    }
    stand_ins
}

/// The lock file of the main worktree's index, if the command runs in a linked worktree and cannot see the main one.
///
/// To such a command the main worktree looks emptied. The lock stops a commit, merge or checkout there.
pub fn main_index_lock(git: &GitDirs, visible: &VisiblePaths) -> Option<PathBuf> {
    let main_worktree = git.common.parent()?;
    let is_linked = git.own != git.common && git.common.ends_with(".git");
    if !is_linked || visible.is_visible(main_worktree) {
        return None;
    }
    Some(git.common.join("index.lock"))
}
