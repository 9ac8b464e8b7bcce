//! The user's own `docker`, `podman`, `ssh` or `kubectl`, with their logins and contexts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use devhelp_base::config::key_variables;
use devhelp_proto::text::visible;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::process::{Captured, Isolation, Launch, OwnChild, Supervisor, environment_outside};
use crate::spec::SandboxInputs;

const QUICK_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_LINE_BYTES: u64 = 4096;
const MAX_ERROR_CHARS: usize = 400;
/// A shell's start-up files may print a greeting, but not without end.
const MAX_SKIPPED_LINES: usize = 1000;
/// A client's last words may come a moment after its output has closed.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Client {
    /// The program, and the arguments that every call starts with.
    pub argv: Vec<String>,
    env: Vec<(String, OsString)>,
}

/// A client that runs, with the remote supervisor or a shell at its other end.
pub struct Pipe {
    pub input: ChildStdin,
    pub output: BufReader<ChildStdout>,
    pub process: OwnChild,
    pub errors: Errors,
}

/// The last line of a client's stderr.
#[derive(Clone)]
pub struct Errors(watch::Receiver<String>);

impl Client {
    /// `None` if the program is not installed. The workspace's own programs never count.
    pub fn find(command: &[impl AsRef<str>], inputs: &SandboxInputs) -> Option<Self> {
        let mut env = environment_outside(inputs.caller, &inputs.index.root);
        // ssh and podman can pass variables on.
        for key in key_variables(inputs.config) {
            env.remove(key);
        }
        let (program, arguments) = command.split_first()?;
        let program = inputs.caller.expand(program.as_ref(), Path::new(""));
        let mut candidates = std::env::split_paths(env.get("PATH")?).map(|dir| dir.join(&program));
        let found: PathBuf = candidates.find(|path| path.is_file())?;

        let mut argv = vec![found.to_str()?.to_owned()];
        argv.extend(arguments.iter().map(|word| word.as_ref().to_owned()));
        Some(Self {
            argv,
            env: env.into_iter().collect(),
        })
    }

    /// The engine's `command` from the config, or else `default`.
    pub fn required(command: &[String], default: &str, inputs: &SandboxInputs) -> Result<Self> {
        let default = [default.to_owned()];
        let command = if command.is_empty() { &default } else { command };
        Self::find(command, inputs)
            .with_context(|| format!("`{}` is not installed. Install it, or check PATH", command[0]))
    }

    pub fn name(&self) -> &str {
        self.argv[0].rsplit('/').next().unwrap_or_default()
    }

    /// podman hands its own proxy variables to a container or a build, which must not get a login that way.
    pub fn proxy_option(&self) -> Option<String> {
        let has_login = |(name, value): &(String, OsString)| {
            name.to_ascii_uppercase().ends_with("_PROXY") && value.as_encoded_bytes().contains(&b'@')
        };
        (self.name() == "podman" && self.env.iter().any(has_login)).then(|| "--http-proxy=false".to_owned())
    }

    pub fn launch(&self, arguments: &[impl AsRef<str>]) -> Launch {
        let mut argv = self.argv.clone();
        argv.extend(arguments.iter().map(|word| word.as_ref().to_owned()));
        Launch {
            argv,
            dir: "/".into(),
            env: self.env.clone(),
            umask: 0o022,
            ..Launch::default()
        }
    }

    /// Returns what the client printed. The error is its own last line.
    pub async fn call(&self, arguments: &[impl AsRef<str>]) -> Result<String> {
        self.finish(self.launch(arguments), QUICK_TIMEOUT).await
    }

    pub async fn finish(&self, launch: Launch, limit: Duration) -> Result<String> {
        let mut output = Captured::default();
        let outcome = Supervisor::start(Isolation::None)?
            .run(&launch, Some(limit), &CancellationToken::new(), &mut output)
            .await?;
        let printed = String::from_utf8_lossy(&output.stdout);
        if outcome.passed() {
            return Ok(printed.trim().to_owned());
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        match errors.lines().rfind(|line| is_telling(line)) {
            Some(line) if !outcome.timed_out => bail!("{}", tidy(line)),
            _ => bail!("{} {outcome}", self.name()),
        }
    }

    pub fn open(&self, arguments: &[impl AsRef<str>]) -> Result<Pipe> {
        let launch = self.launch(arguments);
        let mut command = Command::new(&launch.argv[0]);
        command
            .args(&launch.argv[1..])
            .env_clear()
            .envs(launch.env)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // With no terminal, ssh cannot ask for a password where nobody looks.
        // SAFETY: `setsid` is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        let mut process = OwnChild::spawn(&mut command).with_context(|| format!("cannot start {}", self.name()))?;
        let child = process.child();
        let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(input), Some(output), Some(errors)) = streams else {
            bail!("{} has no pipes", self.name());
        };
        Ok(Pipe {
            input,
            output: BufReader::with_capacity(128 << 10, output),
            errors: Errors::follow(errors),
            process,
        })
    }
}

impl Pipe {
    /// The rest of the next line that starts with `start`.
    pub async fn line_after(&mut self, start: &str) -> Result<String> {
        for _ in 0..MAX_SKIPPED_LINES {
            let mut line = Vec::new();
            let mut limited = (&mut self.output).take(MAX_LINE_BYTES);
            let read = timeout(QUICK_TIMEOUT, limited.read_until(b'\n', &mut line)).await;
            if read.map_err(|_| anyhow!("it gave no answer in time"))?? == 0 {
                bail!("{}", self.errors.last().await);
            }
            if let Some(rest) = String::from_utf8_lossy(&line).strip_prefix(start) {
                return Ok(tidy(rest));
            }
        }
        bail!("it prints without end")
    }
}

impl Errors {
    fn follow(stream: ChildStderr) -> Self {
        let (sender, receiver) = watch::channel(String::new());
        tokio::spawn(async move {
            let mut stream = BufReader::new(stream);
            let mut bytes = Vec::new();
            while let Ok(1..) = (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await {
                let line = String::from_utf8_lossy(&bytes);
                if is_telling(&line) {
                    sender.send_replace(tidy(&line));
                }
                bytes.clear();
            }
        });
        Self(receiver)
    }

    /// Call this once the pipe has broken.
    pub async fn last(&self) -> String {
        let mut receiver = self.0.clone();
        let _ = timeout(LAST_WORDS_TIMEOUT, async { while receiver.changed().await.is_ok() {} }).await;
        match receiver.borrow().as_str() {
            "" => "the connection closed".to_owned(),
            line => line.to_owned(),
        }
    }
}

/// Clients end with a line that says nothing new.
fn is_telling(line: &str) -> bool {
    let fillers = ["command terminated with exit code", "Run 'docker", "See 'docker"];
    !line.trim().is_empty() && !fillers.iter().any(|filler| line.starts_with(filler))
}

/// One short line, fit to be part of a sentence.
pub fn tidy(line: &str) -> String {
    let line = line.trim().trim_end_matches(['.', '?']);
    let prefixes = ["Error response from daemon: ", "Error: ", "error: "];
    let line = prefixes
        .iter()
        .fold(line, |line, prefix| line.trim_start_matches(prefix));
    visible(&String::from_iter(line.chars().take(MAX_ERROR_CHARS))).to_string()
}
