//! Reads a file outside the workspace. Only the user can ask for that, by naming it in a prompt.

use std::path::Path;

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_proto::home::Home;

use super::{FileOpOutput, read};
use crate::root::Workspace;
use crate::secrets::{SecretFiles, learn_outside_file};
use crate::view::View;

/// These show other processes' variables, and hold the secrets that a container is given.
const SYSTEM_DIRS: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

/// A prompt can hold pasted text, so a file that may hold secrets is refused here too.
pub fn read_first_page(
    view: &View,
    home: &Home,
    user_home: Option<&Path>,
    path: &Path,
) -> Result<FileOpOutput, BadInput> {
    let name = path.display();
    let real = path
        .canonicalize()
        .map_err(|error| BadInput(format!("cannot read {name}: {error}")))?;
    let everything = Workspace {
        root: "/".into(),
        dir: "/".into(),
    };
    let whole_machine = View {
        secret_files: SecretFiles::new(&everything, home, &view.secret_files.configured_patterns(), &[])?,
        workspace: everything,
        masker: view.masker.clone(),
        tree: Default::default(),
    };

    let homes = [
        user_home.map(Path::to_owned),
        user_home.and_then(|home| home.canonicalize().ok()),
    ];
    let may_hold_secrets = |path: &Path| {
        // Tools keep their logins in the dotfiles of the home directory.
        let mut in_home = homes.iter().flatten().filter_map(|home| path.strip_prefix(home).ok());
        in_home.any(|relative| relative.as_os_str().as_encoded_bytes().starts_with(b"."))
            || SYSTEM_DIRS.iter().any(|dir| path.starts_with(dir))
            || !whole_machine.shows(path, real.is_dir())
    };
    // A dotfile is often a link to a file with another name.
    if may_hold_secrets(path) || may_hold_secrets(&real) {
        bad_input!("{name} may hold secrets, so it is hidden");
    }
    learn_outside_file(&view.masker, &real);
    read::read(
        &whole_machine,
        read::Arguments::first_page(real.to_string_lossy().into_owned()),
    )
}
