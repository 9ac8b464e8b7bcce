//! Without an overlay, a command gets a lasting home directory of its own, with links to the real toolchains.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, Mode, OFlags};

use super::sight::Sight;
use super::toolchains::{HOME_SETTINGS, Kind};

/// Returns where it really is. A settings file that holds credentials is hidden, and linked to a copy without them.
pub fn prepare(home: &Path, temp: &Path, sight: &mut Sight) -> io::Result<PathBuf> {
    fs::create_dir_all(home)?;
    let home = home.canonicalize()?;
    let in_home = |path: &Path| Some(path.strip_prefix(sight.home.as_ref()?).ok()?.to_owned());
    let tools = sight
        .tools
        .iter()
        .filter(|tool| tool.kind == Kind::Tool && tool.real.exists());
    let mut links: Vec<(PathBuf, PathBuf)> = tools
        .filter_map(|tool| Some((tool.usual?.into(), tool.real.clone())))
        .collect();
    links.extend(
        sight
            .readable
            .iter()
            .filter_map(|path| Some((in_home(path)?, path.clone()))),
    );
    let given = sight.links.iter().filter(|(_, real)| sight.readable.contains(real));
    links.extend(given.filter_map(|(name, real)| Some((in_home(name)?, real.clone()))));

    // Whatever an earlier command was given and the user has since removed.
    for name in HOME_SETTINGS.iter().chain(&[".gitconfig", ".config/git/config"]) {
        let is_copy =
            fs::read_link(home.join(name)).is_ok_and(|copy| copy.starts_with(home.with_file_name("settings")));
        if is_copy
            && !sight
                .stand_ins
                .iter()
                .any(|known| in_home(&known.path).is_some_and(|known| known == **name))
        {
            let _ = link(&home, Path::new(name), None);
        }
    }

    let mut with_credentials = Vec::new();
    for stand_in in &sight.stand_ins {
        // Named by content and outside every writable place, so that runs at the same time can share it.
        let copy = home
            .with_file_name("settings")
            .join(&blake3::hash(stand_in.content.as_bytes()).to_hex()[..16]);
        if !copy.exists() {
            fs::create_dir_all(home.with_file_name("settings"))?;
            fs::write(temp.join("settings"), &stand_in.content)
                .and_then(|()| fs::rename(temp.join("settings"), &copy))?;
        }
        links.extend(in_home(&stand_in.path).map(|name| (name, copy)));
        with_credentials.extend(stand_in.differs.then(|| stand_in.path.clone()));
    }
    // Of two for one name, the later one counts.
    for (name, target) in links.into_iter().collect::<BTreeMap<_, _>>() {
        if !fs::read_link(home.join(&name)).is_ok_and(|known| known == target) {
            // It fails where a command has put something of its own, which may then stay.
            let _ = link(&home, &name, Some(&target));
        }
    }
    sight.hidden.extend(with_credentials);
    sight.readable.push(home.with_file_name("settings"));
    Ok(home)
}

/// With no `target`, removes it. Follows no link on the way, since commands can write here and this runs outside the walls.
fn link(home: &Path, name: &Path, target: Option<&Path>) -> rustix::io::Result<()> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut dir = rustix::fs::open(home, flags, Mode::empty())?;
    let (Some(parent), Some(last)) = (name.parent(), name.file_name()) else {
        return Ok(());
    };
    for part in parent.components() {
        let Component::Normal(part) = part else { return Ok(()) };
        let _ = rustix::fs::mkdirat(&dir, part, Mode::RWXU);
        dir = rustix::fs::openat(&dir, part, flags, Mode::empty())?;
    }
    let _ = rustix::fs::unlinkat(&dir, last, AtFlags::empty());
    target.map_or(Ok(()), |target| rustix::fs::symlinkat(target, &dir, last))
}
