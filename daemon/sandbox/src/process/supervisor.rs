//! The small process between the daemon and a command. When its input ends, it ends the command's whole tree.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};

use super::input::WatchedInput;
use super::platform::{self, Confinement};
use super::{Isolation, Launch, Report, ScriptFile, TerminalUse, tree};

/// Time for helpers such as `tee` to finish after the command itself.
const LINGER: Duration = Duration::from_millis(200);
const STOP_SIGNALS: [i32; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGTTOU];

pub fn supervise() -> ExitCode {
    // Its own session has no terminal for a command to hang on.
    let _ = rustix::process::setsid();
    set_stop_signals(libc::SIG_IGN);
    tree::adopt_orphans();
    let named = std::env::args().nth(2);
    let isolation = Isolation::ALL
        .into_iter()
        .find(|isolation| named.as_deref() == Some(isolation.argument()));
    let isolated = match isolation {
        None | Some(Isolation::None) => Ok(()),
        Some(isolation) => platform::isolate(isolation == Isolation::Processes),
    };
    let Some(launch) = receive_launch().filter(|launch| isolation == Some(launch.isolation())) else {
        return ExitCode::FAILURE;
    };
    let launch = Arc::new(launch);
    let input = if launch.watches_input {
        WatchedInput::new()
    } else {
        None
    };
    let mut confinement = match isolated.and_then(|()| launch.spec.as_ref().map(Confinement::build).transpose()) {
        Ok(confinement) => confinement,
        Err(error) => exit_with(&Report::NoSandbox(format!("{error:#}"))),
    };
    std::env::args()
        .nth(3)
        .and_then(|limit| limit.parse().ok())
        .into_iter()
        .for_each(crate::open_files::limit_open_files);
    rustix::process::umask(rustix::fs::Mode::from_bits_truncate(launch.umask as _));
    if let Some(script) = &launch.script
        && let Err(error) = write_script(script, &launch)
    {
        exit_with(&Report::NotStarted {
            not_found: false,
            reason: format!("cannot write {}: {error}", script.path.display()),
        });
    }
    let report = match spawn(&launch, confinement.as_mut(), input.as_ref()) {
        Ok(child) => watch(child, &launch, confinement.as_ref(), input.as_ref()),
        Err(error) => not_started(&launch, &error),
    };
    finish(&launch, &report)
}

fn receive_launch() -> Option<Launch> {
    let mut length = [0; 8];
    io::stdin().read_exact(&mut length).ok()?;
    let mut encoded = Vec::new();
    io::stdin()
        .take(u64::from_le_bytes(length))
        .read_to_end(&mut encoded)
        .ok()?;
    postcard::from_bytes(&encoded).ok()
}

fn write_script(script: &ScriptFile, launch: &Launch) -> io::Result<()> {
    if launch.spec.as_ref().is_some_and(|spec| !spec.may_write(&script.path)) {
        return Err(io::ErrorKind::ReadOnlyFilesystem.into());
    }
    script.write()
}

fn spawn(
    launch: &Launch,
    mut confinement: Option<&mut Confinement>,
    input: Option<&WatchedInput>,
) -> io::Result<Child> {
    let (program, args) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = confinement
        .as_mut()
        .map_or_else(|| Ok(Command::new(program)), |spec| spec.command(program))?;
    command
        .args(args)
        .current_dir(&launch.dir)
        .env_clear()
        .envs(launch.env.iter().map(|(name, value)| (name, value)))
        .stdin(if launch.stdin.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        })
        .process_group(0);
    if let Some(input) = input {
        command.stdin(input.stdio()?);
    }
    let terminal = launch
        .terminal
        .as_ref()
        .map(|terminal| adopt_terminal(terminal, launch, &mut command))
        .transpose()?;
    let rlimits = launch.rlimits.clone();
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            // Taking the foreground from the background needs SIGTTOU ignored, which it still is here.
            terminal
                .as_ref()
                .map(|terminal| rustix::termios::tcsetpgrp(terminal, rustix::process::getpid()))
                .transpose()?;
            set_stop_signals(libc::SIG_DFL);
            rlimits.adopt();
            tree::die_with_parent()
        });
    }
    let child = command.spawn()?;
    confinement.map_or(Ok(()), Confinement::attend)?;
    Ok(child)
}

fn adopt_terminal(terminal: &TerminalUse, launch: &Launch, command: &mut Command) -> io::Result<File> {
    let device = File::options().read(true).write(true).open(&terminal.path)?;
    rustix::process::ioctl_tiocsctty(&device)?;
    if launch.stdin.is_none() {
        command.stdin(device.try_clone()?);
    }
    if terminal.for_output {
        command.stdout(device.try_clone()?).stderr(device.try_clone()?);
    }
    Ok(device)
}

fn not_started(launch: &Launch, error: &io::Error) -> Report {
    let program = launch.argv.first().map_or("", String::as_str);
    let not_found = error.kind() == io::ErrorKind::NotFound;
    let is_there = program.contains('/') && launch.dir.join(program).is_file();
    let reason = match error.kind() {
        _ if !launch.dir.is_dir() => format!("{} is not there, or is hidden by the sandbox", launch.dir.display()),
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

fn watch(
    mut child: Child,
    launch: &Arc<Launch>,
    confinement: Option<&Confinement>,
    input: Option<&WatchedInput>,
) -> Report {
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
    let tried_network = confinement.is_some_and(|confinement| confinement.tried_network(wait_status != 0));
    let mut vanished = confinement.map(Confinement::vanishing_writes).unwrap_or_default();
    vanished.retain(|path| launch.script.as_ref().is_none_or(|script| script.path != *path));
    let read_input = input.is_some_and(WatchedInput::was_read);
    Report::Ended {
        wait_status,
        left_processes: waiting_since.elapsed() >= LINGER,
        tried_network,
        read_input,
        vanished,
    }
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
    exit_with(report)
}

fn exit_with(report: &Report) -> ! {
    let control = rustix::stdio::stdin();
    if let Ok(encoded) = postcard::to_stdvec(report) {
        let _ = rustix::io::write(control, &encoded);
    }
    // The daemon need not wait for this process to be torn down.
    let _ = rustix::net::shutdown(control, rustix::net::Shutdown::Write);
    std::process::exit(0)
}

fn set_stop_signals(disposition: libc::sighandler_t) {
    for signal in STOP_SIGNALS {
        // SAFETY: the disposition is SIG_IGN or SIG_DFL, never a handler.
        unsafe { libc::signal(signal, disposition) };
    }
}
