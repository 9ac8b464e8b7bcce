//! Lets sessions follow a workspace that was renamed or moved.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use devhelp_base::files::open_regular;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::root::{Workspace, folder_mark};

use crate::store::{Marks, SessionRow, Store};

pub fn marks(root: &Path) -> Marks {
    Marks {
        folder: folder_mark(root),
        history: history_mark(root),
    }
}

/// The reflog's first line has the time at which this clone or work tree was made.
fn history_mark(root: &Path) -> Option<String> {
    let reflog = open_regular(&GitDirs::of(root)?.own.join("logs/HEAD")).ok()?;
    let first = BufReader::new(reflog.take(1 << 10)).split(b'\n').next()?.ok()?;
    Some(blake3::hash(&first).to_hex()[..32].to_owned())
}

/// Brings over the sessions that this workspace had under other names.
pub fn gather(store: &Store, workspace: &Workspace) -> Result<()> {
    let key = workspace.key();
    let here = marks(&workspace.root);
    for (session, old) in store.sessions_marked_alike(&key, &here)? {
        if has_moved(Path::new(&old), &store.marks_of(&session)?, &here) {
            store.move_session(&session, &old, &key)?;
        }
    }
    Ok(())
}

/// The session with this id, brought over first if its workspace has moved here.
pub fn session_here(store: &Store, id: &str, workspace: &Workspace) -> Result<Option<SessionRow>> {
    let key = workspace.key();
    let Some(mut session) = store.session(id)? else {
        return Ok(None);
    };
    if session.workspace == key || session.running {
        return Ok(Some(session));
    }
    let old = Path::new(&session.workspace);
    let then = store.marks_of(id)?;
    // With no marks to go by, naming the session here says that this is its workspace.
    let is_taken_on_trust = then == Marks::default() && is_gone(old);
    if is_taken_on_trust || has_moved(old, &then, &marks(&workspace.root)) {
        store.move_session(id, &session.workspace, &key)?;
        session.workspace = key;
    }
    Ok(Some(session))
}

fn has_moved(old: &Path, then: &Marks, here: &Marks) -> bool {
    if here.folder.is_some() && then.folder == here.folder {
        return true;
    }
    here.history.is_some() && then.history == here.history && is_gone(old)
}

/// A link that was left in its place counts as gone, since a workspace is named by its real path.
fn is_gone(root: &Path) -> bool {
    match root.canonicalize() {
        Ok(real) => real != root,
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
    }
}
