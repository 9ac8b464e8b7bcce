//! Temporary folders on macOS, where `mktemp` and `xcrun` ask the system for one and ignore `TMPDIR`.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::spec::{RunDir, path_hash};

/// Returns the folders to make writable. The system's folders outlive the command, as its private `home` does.
pub fn prepare(run_dir: &mut RunDir, home: &Path) -> io::Result<Vec<PathBuf>> {
    // Unlike the state folder's, this path is short and has no space. A socket's whole path has to fit in 104 bytes.
    let temp = tempfile::Builder::new().prefix("devhelp-").tempdir_in("/private/tmp")?;
    let mut folders = vec![temp.path().to_owned()];
    run_dir.env.insert("TMPDIR".into(), temp.path().into());
    run_dir.short_temp = Some(temp);

    // With this variable the system answers with a subfolder of the user's own.
    let suffix = format!("devhelp-{}", path_hash(home));
    for name in [libc::_CS_DARWIN_USER_TEMP_DIR, libc::_CS_DARWIN_USER_CACHE_DIR] {
        if let Some(folder) = system_folder(name).map(|shared| shared.join(&suffix)) {
            fs::create_dir_all(&folder)?;
            folders.push(folder);
        }
    }
    run_dir.env.insert("DIRHELPER_USER_DIR_SUFFIX".into(), suffix.into());
    Ok(folders)
}

#[expect(unsafe_code, reason = "`confstr` has no safe wrapper")]
fn system_folder(name: libc::c_int) -> Option<PathBuf> {
    let mut buffer = [0u8; libc::PATH_MAX as usize];
    // SAFETY: the buffer is valid for the size given.
    unsafe { libc::confstr(name, buffer.as_mut_ptr().cast(), buffer.len()) };
    let path = CStr::from_bytes_until_nul(&buffer).ok()?;
    Path::new(OsStr::from_bytes(path.to_bytes())).canonicalize().ok()
}
