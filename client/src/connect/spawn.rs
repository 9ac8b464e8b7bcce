//! Starts the daemon as a detached child process.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use devhelp_proto::home::{self, Home, open_private};
use devhelp_proto::rlimits;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::DAEMON_TIMEOUT;

const MAX_LOG_BYTES: u64 = 8 << 20;

pub fn daemon_executable() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.canonicalize()?.with_file_name("devhelpd"))
}

/// Returns once the daemon is ready, which it signals by writing to its stdout.
pub fn spawn_daemon(home: &Home) -> Result<()> {
    let mut log = open_log(home)?;
    let log_start = log.metadata()?.len();
    let executable = daemon_executable()?;
    let mut daemon = daemon_command(&executable, home)
        .stderr(log.try_clone()?)
        .spawn()
        .with_context(|| format!("cannot start {}. Install it beside devhelp", executable.display()))?;

    let mut stdout = daemon.stdout.take().context("the daemon has no stdout")?;
    let timeout = Timespec::try_from(DAEMON_TIMEOUT)?;
    let is_readable = poll(&mut [PollFd::new(&stdout, PollFlags::IN)], Some(&timeout))? > 0;
    if is_readable && stdout.read(&mut [0; 512])? > 0 {
        return Ok(());
    }

    let mut logged = String::new();
    log.seek(SeekFrom::Start(log_start))?;
    log.read_to_string(&mut logged)?;
    let reason = match logged.rsplit_once(" ERROR ") {
        Some((_, last_error)) => last_error,
        None => &logged,
    };
    bail!("the daemon did not start: {}", reason.trim())
}

/// Opens the daemon's log, after rotating it if it has grown too large.
fn open_log(home: &Home) -> Result<File> {
    let path = home.daemon_log();
    if fs::metadata(&path).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        fs::rename(&path, path.with_extension("log.old"))?;
    }
    open_private(&path)
}

#[expect(unsafe_code, reason = "`pre_exec` has no safe equivalent")]
fn daemon_command(executable: &Path, home: &Home) -> Command {
    let mut command = Command::new(executable);
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped());

    command.env_clear().env(rlimits::STARTED_BY_CLIENT, "1");
    for name in home::VARIABLES.into_iter().chain(["DEVHELP_LOG"]) {
        if let Some(value) = std::env::var_os(name) {
            command.env(name, value);
        }
    }
    if home.is_overridden {
        // The user's value may be a relative path, and the daemon runs in another directory.
        command.env("DEVHELP_HOME", &home.state_dir);
    }

    // SAFETY: all these calls are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            // If the daemon kept an inherited pipe open, whoever waits on the pipe's other end would hang.
            close_fds::set_fds_cloexec(3, &[]);
            rlimits::lift_soft_limits();
            rustix::process::setsid()?;
            Ok(())
        });
    }
    command
}
