//! Lets sessions follow a workspace that was renamed or moved. Every function here reads the disk.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use devhelp_base::files::open_regular;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::root::{Workspace, folder_id};
use tracing::debug;

use crate::store::{SessionRow, Store, WorkspaceIdentity};

const MAX_REFLOG_LINE_BYTES: u64 = 1024;
const HASH_HEX_DIGITS: usize = 32;

pub fn identity_of(root: &Path) -> WorkspaceIdentity {
    WorkspaceIdentity {
        folder: folder_id(root),
        reflog: reflog_hash(root),
    }
}

/// Hashes the reflog's first line, which holds the time at which this clone or work tree was made.
fn reflog_hash(root: &Path) -> Option<String> {
    let reflog = open_regular(&GitDirs::of(root)?.own.join("logs/HEAD")).ok()?;
    let mut lines = BufReader::new(reflog.take(MAX_REFLOG_LINE_BYTES)).split(b'\n');
    let first_line = lines.next()?.ok()?;
    Some(blake3::hash(&first_line).to_hex()[..HASH_HEX_DIGITS].to_owned())
}

/// Reassigns to `workspace` the sessions that it had under earlier paths.
pub fn adopt_sessions(store: &Store, workspace: &Workspace) -> Result<()> {
    let new_root = workspace.key();
    let current = identity_of(&workspace.root);
    for (session, old_root) in store.sessions_sharing_identity(&new_root, &current)? {
        let stored = store.workspace_identity(&session)?;
        if has_moved(Path::new(&old_root), &stored, &current) {
            debug!(session, old_root, new_root, "the session follows its moved workspace");
            store.move_session(&session, &old_root, &new_root)?;
        }
    }
    Ok(())
}

/// Reassigns to `workspace` a session that the user named there, if the session's own workspace has moved there.
pub fn adopt_named_session(store: &Store, session: &mut SessionRow, workspace: &Workspace) -> Result<()> {
    let new_root = workspace.key();
    if session.workspace == new_root || session.running {
        return Ok(());
    }

    let old_root = Path::new(&session.workspace);
    let stored = store.workspace_identity(&session.id)?;
    // If no identity was stored, the user's naming the session here is the only evidence, and it is accepted.
    let is_assumed_moved = stored == WorkspaceIdentity::default() && is_gone(old_root);
    if is_assumed_moved || has_moved(old_root, &stored, &identity_of(&workspace.root)) {
        debug!(
            session = session.id,
            is_assumed_moved, new_root, "the session follows its moved workspace"
        );
        store.move_session(&session.id, &session.workspace, &new_root)?;
        session.workspace = new_root;
    }
    Ok(())
}

fn has_moved(old_root: &Path, stored: &WorkspaceIdentity, current: &WorkspaceIdentity) -> bool {
    if current.folder.is_some() && stored.folder == current.folder {
        return true;
    }
    // A copy has the same reflog, so a match means a move only if the original is gone.
    current.reflog.is_some() && stored.reflog == current.reflog && is_gone(old_root)
}

/// A symbolic link at `root` counts as gone, since a workspace is named by its real path.
fn is_gone(root: &Path) -> bool {
    match root.canonicalize() {
        Ok(real) => real != root,
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
    }
}
