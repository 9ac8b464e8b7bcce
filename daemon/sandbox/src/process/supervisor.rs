//! The small process between the daemon and a command. When its input ends, it ends the command's whole tree.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};

use super::platform::{self, Confinement};
use super::watched_input::WatchedInput;
use super::{Isolation, Launch, Report, ScriptFile, TerminalUse, tree};
use crate::open_files;
use crate::tier::OverlayFailed;

/// How long a process such as `tee` may go on after the command itself has ended.
const LINGER_TIMEOUT: Duration = Duration::from_millis(200);
const STOP_SIGNALS: [i32; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGTTOU];

/// The supervisor's `main`. Its standard input is a socket to the daemon.
///
/// No thread may be left running before the command has been spawned: the code that confines it runs after a `fork`.
pub fn supervise() -> ExitCode {
    // A new session has no controlling terminal, on which a command could hang.
    let _ = rustix::process::setsid();
    become_guard();

    let isolation = std::env::args().nth(2).and_then(|name| Isolation::from_argument(&name));
    // A failure is reported only once the launch has arrived, since the daemon reads nothing before that.
    let isolated = match isolation {
        None | Some(Isolation::None) => Ok(()),
        Some(isolation) => platform::isolate(isolation),
    };
    #[cfg(target_os = "linux")]
    let gateway_channel = platform::receive_descriptor(rustix::stdio::stdin()).ok().flatten();
    #[cfg(not(target_os = "linux"))]
    let gateway_channel = None;
    let Some(launch) = receive_launch().map(Launch::relocated).map(Arc::new) else {
        return ExitCode::FAILURE;
    };
    if isolation != Some(launch.isolation()) {
        return ExitCode::FAILURE;
    }

    let input = if launch.watches_input {
        WatchedInput::new()
    } else {
        None
    };
    // The sandbox does not show the terminal's device.
    let terminal = launch
        .terminal
        .as_ref()
        .map(|terminal| File::options().read(true).write(true).open(&terminal.path));
    let mut confinement = match isolated.and_then(|()| build_confinement(&launch, gateway_channel)) {
        Ok(confinement) => confinement,
        Err(error) => exit_with(&Report::NoSandbox {
            reason: format!("{error:#}"),
            is_overlay_failure: error.is::<OverlayFailed>(),
        }),
    };
    if let Some(limit) = std::env::args().nth(3).and_then(|limit| limit.parse().ok()) {
        open_files::set_limit(limit);
    }
    rustix::process::umask(rustix::fs::Mode::from_bits_truncate(launch.umask as _));
    if let Some(script) = &launch.script
        && let Err(error) = write_script(script, &launch)
    {
        exit_with(&Report::NotStarted {
            not_found: false,
            reason: format!("cannot write {}: {error}", script.path.display()),
        });
    }

    let report = match spawn(&launch, confinement.as_mut(), input.as_ref(), terminal) {
        Ok(child) => wait_for_tree(child, &launch, confinement.as_ref(), input.as_ref()),
        Err(error) => Report::NotStarted {
            not_found: error.kind() == io::ErrorKind::NotFound,
            reason: explain_spawn_error(&launch, &error),
        },
    };
    clean_up_and_exit(&launch, &report)
}

/// A guard outlasts the signals that end the daemon, so that it can clean up after it.
pub fn become_guard() {
    ignore_stop_signals();
    tree::adopt_orphans();
}

pub fn ignore_stop_signals() {
    set_stop_signals(libc::SIG_IGN);
}

fn build_confinement(launch: &Launch, gateway_channel: Option<OwnedFd>) -> anyhow::Result<Option<Confinement>> {
    match &launch.spec {
        Some(spec) => Ok(Some(Confinement::build(spec, gateway_channel)?)),
        None => Ok(None),
    }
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
    device: Option<io::Result<File>>,
) -> io::Result<Child> {
    let (program, args) = launch.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = match &mut confinement {
        Some(confinement) => confinement.command(program)?,
        None => Command::new(program),
    };
    let stdin = match input {
        Some(input) => input.stdio()?,
        None if launch.stdin.is_some() => Stdio::piped(),
        None => Stdio::null(),
    };
    command
        .args(args)
        .current_dir(&launch.dir)
        .env_clear()
        .envs(launch.env.iter().map(|(name, value)| (name, value)))
        .stdin(stdin)
        .process_group(0);
    let terminal = match launch.terminal.as_ref().zip(device) {
        Some((terminal, device)) => Some(attach_terminal(terminal, device?, launch, &mut command)?),
        None => None,
    };

    let rlimits = launch.rlimits.clone();
    let before_exec = move || {
        if let Some(terminal) = &terminal {
            // Taking the foreground from the background needs SIGTTOU ignored, which it still is here.
            rustix::termios::tcsetpgrp(terminal, rustix::process::getpid())?;
        }
        set_stop_signals(libc::SIG_DFL);
        rlimits.adopt();
        tree::die_with_parent()
    };
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(before_exec) };

    let child = command.spawn()?;
    if let Some(confinement) = confinement {
        confinement.after_spawn()?;
    }
    Ok(child)
}

/// Makes `terminal` the session's controlling terminal, and connects the command's streams to it.
fn attach_terminal(terminal: &TerminalUse, device: File, launch: &Launch, command: &mut Command) -> io::Result<File> {
    // In a process namespace, this is a child of the process that began the session.
    let _ = rustix::process::setsid();
    rustix::process::ioctl_tiocsctty(&device)?;
    if launch.stdin.is_none() {
        command.stdin(device.try_clone()?);
    }
    if terminal.for_output {
        command.stdout(device.try_clone()?).stderr(device.try_clone()?);
    }
    Ok(device)
}

fn explain_spawn_error(launch: &Launch, error: &io::Error) -> String {
    if !launch.dir.is_dir() {
        return format!("{} is not there, or is hidden by the sandbox", launch.dir.display());
    }
    let program = launch.argv.first().map_or("", String::as_str);
    let program_exists = program.contains('/') && launch.dir.join(program).is_file();
    match error.kind() {
        io::ErrorKind::NotFound if program_exists => format!(
            "the interpreter on the first line of `{program}` was not found. \
             Check that line, and that it does not end in CRLF"
        ),
        io::ErrorKind::NotFound if program.contains('/') => {
            format!("`{program}` was not found. Check the path, or build it")
        }
        io::ErrorKind::NotFound => format!("`{program}` was not found. Install it, or check PATH"),
        io::ErrorKind::PermissionDenied if program_exists => format!("`{program}` is not executable. Try `chmod +x`"),
        io::ErrorKind::ArgumentListTooLong => "its arguments are too long. Use `tempScript` or `stdin`".to_owned(),
        _ => format!("`{program}`: {error}"),
    }
}

/// Returns once the command and all its descendants are gone.
fn wait_for_tree(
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
    stop_tree_after(command, launch, wait_for_daemon_to_disconnect);

    let wait_status = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == command => break status.as_raw(),
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return Report::Unstoppable,
        }
    };
    let command_ended = Instant::now();
    if tree::has_survivors(command) {
        stop_tree_after(command, launch, || thread::sleep(LINGER_TIMEOUT));
        tree::wait_until_gone(command);
    }

    let failed = wait_status != 0;
    let tried_network = confinement.is_some_and(|confinement| confinement.tried_network(failed));
    let mut discarded_writes = confinement.map(Confinement::discarded_writes).unwrap_or_default();
    if let Some(script) = &launch.script {
        discarded_writes.retain(|path| script.path != *path);
    }
    let read_input = input.is_some_and(WatchedInput::was_read);
    Report::Ended {
        wait_status,
        left_processes: command_ended.elapsed() >= LINGER_TIMEOUT,
        tried_network,
        read_input,
        made_hard_link: confinement.is_some_and(Confinement::made_hard_link),
        discarded_writes,
    }
}

fn wait_for_daemon_to_disconnect() {
    let _ = io::stdin().read(&mut [0]);
}

/// Stops the tree from another thread once `wait_for_trigger` returns. The main thread reaps the tree and then exits.
fn stop_tree_after(command: Pid, launch: &Arc<Launch>, wait_for_trigger: impl FnOnce() + Send + 'static) {
    let launch = launch.clone();
    thread::spawn(move || {
        wait_for_trigger();
        tree::stop(command);
        clean_up_and_exit(&launch, &Report::Unstoppable)
    });
}

fn clean_up_and_exit(launch: &Launch, report: &Report) -> ! {
    if let Some(script) = &launch.script
        && !script.keep
    {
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
