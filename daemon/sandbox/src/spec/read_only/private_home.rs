//! Without an overlay, a command gets a lasting home directory of its own, with links to the real toolchains.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, Mode, OFlags};

use crate::spec::visible::VisiblePaths;
use crate::spec::visible::toolchains::{HOME_SETTINGS, ToolKind};

const GIT_CONFIGS: [&str; 2] = [".gitconfig", ".config/git/config"];

/// Sets up the private home at `location`, and returns its real path.
///
/// A settings file that holds credentials is hidden, and the private home links to a copy without them.
pub fn prepare(location: &Path, temp: &Path, visible: &mut VisiblePaths) -> io::Result<PathBuf> {
    fs::create_dir_all(location)?;
    let home = location.canonicalize()?;
    // The copies lie outside every writable place, so that commands which run at the same time can share them.
    let copies_dir = home.with_file_name("settings");

    let mut links = links_to_real_paths(visible);
    remove_stale_links(&home, &copies_dir, visible);
    for stand_in in &visible.stand_ins {
        let copy = store_copy(&stand_in.content, &copies_dir, temp)?;
        if let Some(name) = relative_to_real_home(&stand_in.path, visible) {
            links.insert(name, copy);
        }
        if stand_in.is_redacted {
            visible.hidden.push(stand_in.path.clone());
        }
    }

    for (name, target) in links {
        let is_current = fs::read_link(home.join(&name)).is_ok_and(|existing| existing == target);
        if !is_current {
            // This fails where a command has put something of its own, which may then stay.
            let _ = replace_link(&home, &name, Some(&target));
        }
    }
    visible.readable.push(copies_dir);
    Ok(home)
}

/// The target of each link to make, by its name in the home. A later link replaces an earlier one of the same name.
fn links_to_real_paths(visible: &VisiblePaths) -> BTreeMap<PathBuf, PathBuf> {
    let mut links = BTreeMap::new();
    for tool in &visible.tools {
        if tool.kind == ToolKind::Programs
            && let Some(name) = tool.default_path
            && tool.real.exists()
        {
            links.insert(name.into(), tool.real.clone());
        }
    }
    for path in &visible.readable {
        if let Some(name) = relative_to_real_home(path, visible) {
            links.insert(name, path.clone());
        }
    }
    for (link, target) in &visible.links {
        if visible.readable.contains(target)
            && let Some(name) = relative_to_real_home(link, visible)
        {
            links.insert(name, target.clone());
        }
    }
    links
}

/// Removes the links to settings that an earlier command was given and that the user has deleted since.
fn remove_stale_links(home: &Path, copies_dir: &Path, visible: &VisiblePaths) {
    for name in HOME_SETTINGS.iter().chain(&GIT_CONFIGS).map(Path::new) {
        let links_to_copy = fs::read_link(home.join(name)).is_ok_and(|target| target.starts_with(copies_dir));
        if !links_to_copy {
            continue;
        }
        let is_still_wanted = visible
            .stand_ins
            .iter()
            .any(|stand_in| relative_to_real_home(&stand_in.path, visible).as_deref() == Some(name));
        if !is_still_wanted {
            let _ = replace_link(home, name, None);
        }
    }
}

/// Returns the path of a file with `content`, which is named by its hash.
fn store_copy(content: &str, copies_dir: &Path, temp: &Path) -> io::Result<PathBuf> {
    let copy = copies_dir.join(&blake3::hash(content.as_bytes()).to_hex()[..16]);
    if !copy.exists() {
        fs::create_dir_all(copies_dir)?;
        let partial = temp.join("settings");
        fs::write(&partial, content)?;
        fs::rename(&partial, &copy)?;
    }
    Ok(copy)
}

fn relative_to_real_home(path: &Path, visible: &VisiblePaths) -> Option<PathBuf> {
    let real_home = visible.home.as_ref()?;
    Some(path.strip_prefix(real_home).ok()?.to_owned())
}

/// Removes `name` from `home`, and makes it a link to `target` if there is one.
///
/// No link on the way is followed, because commands can write in `home` and this code runs outside the sandbox.
fn replace_link(home: &Path, name: &Path, target: Option<&Path>) -> rustix::io::Result<()> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut dir = rustix::fs::open(home, flags, Mode::empty())?;
    let (Some(parent), Some(file_name)) = (name.parent(), name.file_name()) else {
        return Ok(());
    };
    for component in parent.components() {
        let Component::Normal(subdir) = component else {
            return Ok(());
        };
        let _ = rustix::fs::mkdirat(&dir, subdir, Mode::RWXU);
        dir = rustix::fs::openat(&dir, subdir, flags, Mode::empty())?;
    }

    let _ = rustix::fs::unlinkat(&dir, file_name, AtFlags::empty());
    if let Some(target) = target {
        rustix::fs::symlinkat(target, &dir, file_name)?;
    }
    Ok(())
}
