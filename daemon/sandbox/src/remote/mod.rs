//! `devhelp-remote`: the supervisor that runs in a container, on a host or in a pod, and talks over its stdin and stdout.
//!
//! It keeps a copy of the workspace, and runs each command under the same guard process as the daemon does. When its
//! input ends or falls silent, it ends every command and exits.

pub(crate) mod channels;
mod command;
mod copy;
mod environment;
mod folders;
pub(crate) mod protocol;
mod user;

use std::io::Write;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use devhelp_workspace::changes::remove_tree;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::task::block_in_place;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::channels::{Acceptor, Channel};
use self::command::Commands;
use self::copy::Copy;
use self::environment::Environment;
use self::folders::Folders;
pub(crate) use self::folders::POD_END_MARK;
use self::protocol::{GREETING, Place, Request, SILENCE_LIMIT, Setup, job_paths};
use crate::process;

const USAGE: &str = "Usage: devhelp-remote --version

devhelp copies this program to a container, a host or a pod, and starts it there. You never run it yourself.";
/// The argument that starts the supervisor. The next one names a private folder for its files.
pub(crate) const SERVE: &str = "--serve";

struct Server {
    copy: Copy,
    commands: Commands,
}

pub fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [process::SUPERVISE, ..] => process::supervise(),
        [SERVE, dir] => {
            let served = serve(dir.as_ref());
            if let Err(error) = &served {
                // The daemon shows the last line of this stream.
                let _ = writeln!(std::io::stderr(), "{error:#}");
            }
            Folders::mark_end(dir.as_ref());
            // A thread may still be blocked on a channel.
            std::process::exit(served.is_err().into())
        }
        ["--version" | "-V"] => {
            println!("{GREETING}");
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!("{USAGE}");
            devhelp_proto::exit::BAD_INPUT.into()
        }
    }
}

fn serve(dir: &Path) -> Result<()> {
    // sshd hangs up on a broken link, and the supervisor must still clean up.
    process::ignore_stop_signals();
    crate::open_files::allow_many_open_files();
    println!("{GREETING}");
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).enable_all().build()?;
    let served = runtime.block_on(serve_pipe(dir));
    runtime.shutdown_background();
    served
}

async fn serve_pipe(dir: &Path) -> Result<()> {
    // Either may be a pipe or a socket.
    let input = std::io::stdin().as_fd().try_clone_to_owned()?;
    let output = std::io::stdout().as_fd().try_clone_to_owned()?;
    rustix::io::ioctl_fionbio(&input, true)?;
    rustix::io::ioctl_fionbio(&output, true)?;
    let input = pipe::Receiver::from_owned_fd_unchecked(input)?;
    let output = pipe::Sender::from_owned_fd_unchecked(output)?;
    let mut acceptor = Acceptor::over(tokio::io::join(input, output));
    let (accepted, mut channels) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(channel) = acceptor.accept().await {
            let _ = accepted.send(channel);
        }
    });

    let first = timeout(SILENCE_LIMIT, channels.recv()).await;
    let mut first = first.ok().flatten().context("the daemon said nothing")?;
    let Request::Open(setup) = protocol::receive(&mut first).await? else {
        bail!("the daemon sent no setup");
    };
    let (server, place) = Server::open(dir, &setup).await?;
    protocol::send(&mut first, &place).await?;

    let tasks = TaskTracker::new();
    let stop = CancellationToken::new();
    let (failures, mut failure) = mpsc::unbounded_channel();
    let answering = async {
        while let Some(channel) = channels.recv().await {
            let (server, stop, failures) = (server.clone(), stop.child_token(), failures.clone());
            tasks.spawn(async move { server.answer(channel, stop).await.map_err(|error| failures.send(error)) });
        }
    };
    let ended = tokio::select! {
        () = answering => Ok(()),
        () = echo_heartbeats(first) => Ok(()),
        Some(error) = failure.recv() => Err(error),
    };
    stop.cancel();
    tasks.close();
    let _ = timeout(command::STOP_TIMEOUT, tasks.wait()).await;
    block_in_place(|| server.copy.remove_secrets());
    ended
}

async fn echo_heartbeats(mut channel: Channel) {
    while let Ok(Ok(byte)) = timeout(SILENCE_LIMIT, channel.read_u8()).await {
        let _ = timeout(SILENCE_LIMIT, channel.write_u8(byte)).await;
    }
}

impl Server {
    async fn open(dir: &Path, setup: &Setup) -> Result<(Arc<Self>, Place)> {
        let folders = block_in_place(|| Folders::prepare(dir, setup))?;
        let mut variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .collect();
        if let Some(name) = &setup.user {
            user::become_user(name, &folders, &mut variables)?;
        }
        // No command may read this process's memory, or write to its pipe.
        #[cfg(target_os = "linux")]
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        let environment = Environment::new(variables, setup, &folders).await?;
        let copy = block_in_place(|| Copy::open(&folders, setup))?;
        let (prefix, programs) = (folders.relocation.prefix.clone(), environment.programs());
        let commands = Commands::new(folders, environment, setup);
        let place = Place {
            prefix,
            why_unconfined: commands.probe().await.err().map(|error| format!("{error:#}")),
            programs,
        };
        Ok((Arc::new(Self { copy, commands }), place))
    }

    /// After an error the two sides' records may differ, so it ends the link.
    async fn answer(&self, mut channel: Channel, stop: CancellationToken) -> Result<()> {
        let Ok(request) = protocol::receive(&mut channel).await else {
            return Ok(());
        };
        match request {
            Request::Open(_) => bail!("the daemon sent a second setup"),
            Request::Sync { granted } => block_in_place(|| self.copy.sync(&mut channel, granted)),
            Request::JobCopy { id } => block_in_place(|| {
                let folders = &self.commands.folders;
                let served = self.copy.serve_job(&mut channel, &folders.roots_of_job(id));
                let _ = remove_tree(&job_paths(&folders.relocation, id).relocation.prefix);
                served
            }),
            Request::Run(run) => self.commands.run(*run, channel, &self.copy, stop).await,
            Request::Connect { port } => {
                stop.run_until_cancelled(relay(channel, port)).await;
                Ok(())
            }
        }
    }
}

async fn relay(mut channel: Channel, port: u16) {
    let server = match TcpStream::connect((std::net::Ipv4Addr::LOCALHOST, port)).await {
        Err(_) => TcpStream::connect((std::net::Ipv6Addr::LOCALHOST, port)).await,
        connected => connected,
    };
    if let Ok(mut server) = server {
        let _ = server.set_nodelay(true);
        let _ = tokio::io::copy_bidirectional(&mut channel, &mut server).await;
    }
}
