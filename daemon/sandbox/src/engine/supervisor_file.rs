//! Finds the build of `devhelp-remote` that suits the other machine.

use std::path::PathBuf;

use anyhow::{Result, bail};
use devhelp_proto::home::Home;

const NAME: &str = "devhelp-remote";

/// `system` and `architecture` are as `uname` or an image names them.
pub fn find(home: &Home, system: &str, architecture: &str) -> Result<PathBuf> {
    let system = match system.to_lowercase().as_str() {
        "darwin" => "macos".to_owned(),
        other => other.to_owned(),
    };
    let architecture = match architecture {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        other => other,
    };
    // The other machine has chosen these words.
    let name = format!("{NAME}-{system}-{architecture}");
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        bail!("it is a kind of machine that devhelp does not know");
    }

    let daemon = std::env::current_exe()?;
    let mut candidates = vec![home.config_dir.join(&name), daemon.with_file_name(&name)];
    let is_like_this_one = (system.as_str(), architecture) == (std::env::consts::OS, std::env::consts::ARCH);
    if is_like_this_one {
        candidates.push(daemon.with_file_name(NAME));
    }
    match candidates.iter().find(|path| path.is_file()) {
        Some(path) => Ok(path.canonicalize()?),
        None if is_like_this_one => bail!("{NAME} is missing beside {}. Install devhelp again", daemon.display()),
        None => bail!(
            "it is {system} on {architecture}. Save the {NAME} of devhelp's build for that system as {}",
            candidates[0].display()
        ),
    }
}
