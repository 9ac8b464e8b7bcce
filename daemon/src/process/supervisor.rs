//! The small process between the daemon and a command. When its input ends, it ends the command's whole tree.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};

use super::{Launch, Report, ScriptFile, tree};

/// Time for helpers such as `tee` to finish after the command itself.
const LINGER: Duration = Duration::from_millis(200);
const STOP_SIGNALS: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

pub fn supervise() -> ExitCode {
    // Its own session has no terminal for a command to hang on.
    let _ = rustix::process::setsid();
    set_stop_signals(libc::SIG_IGN);
    tree::adopt_orphans();
    let Some(launch) = receive_launch() else { return ExitCode::FAILURE };
    let launch = Arc::new(launch);
    rustix::process::umask(rustix::fs::Mode::from_bits_truncate(launch.umask as _));
    if let Some(script) = &launch.script
        && let Err(error) = write_script(script)
    {
        let reason = format!("cannot write {}: {error}", script.path.display());
        send(&Report::NotStarted { not_found: false, reason });
        return ExitCode::FAILURE;
    }
    let report = match spawn(&launch) {
        Ok(child) => watch(child, &launch),
        Err(error) => not_started(&launch, &error),
    };
    finish(&launch, &report)
}

fn receive_launch() -> Option<Launch> {
    let mut length = [0; 8];
    io::stdin().read_exact(&mut length).ok()?;
    let mut encoded = Vec::new();
    io::stdin().take(u64::from_le_bytes(length)).read_to_end(&mut encoded).ok()?;
    postcard::from_bytes(&encoded).ok()
}

fn write_script(script: &ScriptFile) -> io::Result<()> {
    File::options().write(true).create_new(true).mode(0o600).open(&script.path)?.write_all(script.content.as_bytes())
}

fn spawn(launch: &Launch) -> io::Result<Child> {
    let (program, args) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command
        .args(args)
        .current_dir(&launch.dir)
        .env_clear()
        .envs(launch.env.iter().map(|(name, value)| (name, value)))
        .stdin(if launch.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
        .process_group(0);
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(|| {
            set_stop_signals(libc::SIG_DFL);
            tree::die_with_parent()
        });
    }
    command.spawn()
}

fn not_started(launch: &Launch, error: &io::Error) -> Report {
    let program = launch.argv.first().map_or("", String::as_str);
    let not_found = error.kind() == io::ErrorKind::NotFound;
    let is_there = program.contains('/') && launch.dir.join(program).is_file();
    let reason = match error.kind() {
        _ if not_found && is_there => {
            format!(
                "the interpreter on the first line of `{program}` was not found. Check that line, and that it does not end in CRLF"
            )
        }
        _ if not_found => format!("`{program}` was not found. Install it, or check PATH"),
        io::ErrorKind::PermissionDenied if is_there => format!("`{program}` is not executable. Try `chmod +x`"),
        io::ErrorKind::ArgumentListTooLong => "its arguments are too long. Use `tempScript` or `stdin`".to_owned(),
        _ => format!("`{program}`: {error}"),
    };
    Report::NotStarted { not_found, reason }
}

fn watch(mut child: Child, launch: &Arc<Launch>) -> Report {
    let command = Pid::from_child(&child);
    if let Some(mut stdin) = child.stdin.take() {
        let launch = launch.clone();
        thread::spawn(move || stdin.write_all(launch.stdin.as_deref().unwrap_or_default().as_bytes()));
    }
    stop_tree_after(command, launch, || drop(io::stdin().read(&mut [0])));

    let wait_status = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == command => break status.as_raw(),
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return Report::Unstoppable,
        }
    };
    let waiting_since = std::time::Instant::now();
    if tree::has_survivors(command) {
        stop_tree_after(command, launch, || thread::sleep(LINGER));
        tree::wait_until_gone(command);
    }
    Report::Ended { wait_status, left_processes: waiting_since.elapsed() >= LINGER }
}

/// Stops the tree from another thread, while the main one reaps it and then exits.
fn stop_tree_after(command: Pid, launch: &Arc<Launch>, trigger: impl FnOnce() + Send + 'static) {
    let launch = launch.clone();
    thread::spawn(move || {
        trigger();
        tree::stop(command);
        finish(&launch, &Report::Unstoppable)
    });
}

fn finish(launch: &Launch, report: &Report) -> ! {
    if let Some(script) = launch.script.as_ref().filter(|script| !script.keep) {
        let _ = std::fs::remove_file(&script.path);
    }
    send(report);
    std::process::exit(0)
}

fn send(report: &Report) {
    let control = rustix::stdio::stdin();
    if let Ok(encoded) = postcard::to_stdvec(report) {
        let _ = rustix::io::write(control, &encoded);
    }
    // The daemon need not wait for this process to be torn down.
    let _ = rustix::net::shutdown(control, rustix::net::Shutdown::Write);
}

fn set_stop_signals(disposition: libc::sighandler_t) {
    for signal in STOP_SIGNALS {
        // SAFETY: the disposition is SIG_IGN or SIG_DFL, never a handler.
        unsafe { libc::signal(signal, disposition) };
    }
}
