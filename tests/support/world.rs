//! A temporary home with one repository and its own daemon.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use include_dir::{Dir, include_dir};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{Ended, Model, Running, wait_until};

static EXAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/payments");

pub struct World {
    _dir: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub repo: PathBuf,
    pub state: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl World {
    pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

    /// An empty git repository, on the tier that a user of this machine gets.
    pub fn new() -> Self {
        // Short, to leave room in a socket's path.
        let dir = tempfile::Builder::new().prefix("dh").tempdir_in("/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (home, repo, state) = (root.join("home"), root.join("home/repo"), root.join("home/state"));
        fs::create_dir_all(&repo).unwrap();
        fs::create_dir(root.join("tmp")).unwrap();
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("DEVHELP_HOME", state.to_str().unwrap()),
            ("TMPDIR", root.join("tmp").to_str().unwrap()),
            ("PATH", Self::PATH),
            ("LANG", "C.UTF-8"),
            ("HF_HUB_OFFLINE", "1"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let world = Self {
            _dir: dir,
            root,
            home,
            repo,
            state,
            env: env.into(),
        };
        world.git(&["init", "-q"]);
        world
    }

    /// The repository in `examples/payments`.
    pub fn example() -> Self {
        let world = Self::new();
        EXAMPLE.extract(&world.repo).unwrap();
        world
    }

    /// Lowers the tier to the one on which every command asks first and then runs unconfined. A test needs this tier
    /// to see such a question, and also to prove that a command never ran: a sandbox would hide the command's effects.
    pub fn on_ask_tier(mut self) -> Self {
        self.set("DEVHELP_SANDBOX_TIER", "ask");
        self
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) -> &mut Self {
        self.env
            .insert(name.to_owned(), value.as_ref().to_str().unwrap().to_owned());
        self
    }

    /// Makes `model` the default, on the Anthropic protocol, with `local/…` on Chat Completions and `openai/…` on Responses.
    pub fn with_model(mut self, model: &Model) -> Self {
        self.set("ANTHROPIC_BASE_URL", &model.url)
            .set("ANTHROPIC_API_KEY", Model::KEY);
        self.set("DEVHELP_LOCAL_URL", format!("{}/v1", model.url));
        self.set("OPENAI_BASE_URL", format!("{}/v1", model.url))
            .set("OPENAI_API_KEY", Model::KEY);
        self
    }

    /// Writes a file, relative to the repository. One that starts with `#!` is executable.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    pub fn configure(&self, config: &str) -> &Self {
        self.write(self.state.join("config.toml"), config)
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.repo.join(path).symlink_metadata().is_ok()
    }

    pub fn program(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(args).env_clear().envs(&self.env).current_dir(&self.repo);
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        Running::piped(self.program("git", args), b"").end().code(0).stdout
    }

    /// `DEVHELP_TEST_BIN` names another folder of binaries, such as a release build.
    pub fn binary(name: &str) -> PathBuf {
        let built = Path::new(env!("CARGO_BIN_EXE_devhelp")).parent().unwrap();
        std::env::var_os("DEVHELP_TEST_BIN")
            .map_or(built.to_owned(), PathBuf::from)
            .join(name)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(Self::binary("devhelp"), args)
    }

    /// Starts devhelp with no terminal.
    pub fn start(&self, args: &[&str]) -> Running {
        Running::piped(self.command(args), b"")
    }

    pub fn run(&self, args: &[&str]) -> Ended {
        self.start(args).end()
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ended {
        Running::piped(self.command(args), input.as_ref()).end()
    }

    /// Runs a shell line through `argv run`, with no terminal.
    pub fn sh(&self, script: &str, flags: &[&str]) -> Ended {
        self.run(&[&["argv", "run", &self.command_file(script)], flags].concat())
    }

    pub fn sh_on_terminal(&self, script: &str) -> Running {
        self.on_terminal(&["argv", "run", &self.command_file(script)])
    }

    fn command_file(&self, script: &str) -> String {
        let path = self.root.join("command.json");
        fs::write(
            &path,
            serde_json::json!({"shell": {"dialect": "bash", "script": script}}).to_string(),
        )
        .unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub fn commit(&self) -> &Self {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "-m", "start"]);
        self
    }

    pub fn on_terminal(&self, args: &[&str]) -> Running {
        Running::on_terminal(self.command(args), 0)
    }

    /// On a terminal with a size, and with colours unless `TERM` is set.
    pub fn in_window(&self, columns: u16, args: &[&str]) -> Running {
        let mut command = self.command(args);
        command.env("TERM", self.env.get("TERM").map_or("xterm", String::as_str));
        Running::on_terminal(command, columns)
    }

    /// A shell, with the binaries on its `PATH`.
    pub fn shell(&self, shell: &str, args: &[&str]) -> Command {
        let mut command = self.program(shell, args);
        command.env("PATH", format!("{}:{}", Self::binary("").display(), self.env["PATH"]));
        command
    }

    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat()).code(0).stdout).unwrap()
    }

    /// Starts a turn in the background.
    pub fn detach(&self, session: &str, prompt: &str) {
        assert_eq!(
            self.run(&["--detach", "--session", session, prompt]).code(0).stdout,
            format!("{session}\n")
        );
    }

    /// Waits for a question to be parked, and returns its id.
    pub fn parked(&self) -> String {
        wait_until("a question waits", || !self.list(&["approvals"]).is_empty());
        self.list(&["approvals"])[0]["id"].as_str().unwrap().to_owned()
    }

    /// The audit log's entries of one kind.
    pub fn audited(&self, event: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.state.join("audit.jsonl")).unwrap_or_default();
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|entry| entry["event"] == event)
            .collect()
    }

    /// Everything that devhelp has stored or logged.
    pub fn stored(&self) -> String {
        let files = fs::read_dir(&self.state)
            .unwrap()
            .filter_map(|entry| fs::read(entry.unwrap().path()).ok());
        files
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .collect()
    }

    pub fn daemon_pid(&self) -> Option<Pid> {
        let status: Value = serde_json::from_str(&self.run(&["daemon", "status", "--json"]).stdout).unwrap();
        Pid::from_raw(status["pid"].as_i64()? as i32)
    }

    pub fn kill_daemon(&self) {
        kill_process(self.daemon_pid().unwrap(), Signal::KILL).unwrap();
        let lock = fs::File::open(self.state.join("daemon.lock")).unwrap();
        wait_until("the daemon is gone", || lock.try_lock_shared().is_ok());
    }

    /// An argument for `sleep` that no other test uses, by which to find its process.
    pub fn marker(&self) -> String {
        format!(
            "300.{}",
            self.root
                .to_str()
                .unwrap()
                .bytes()
                .fold(0u32, |hash, byte| hash.wrapping_mul(131).wrapping_add(byte.into()))
        )
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.command(&["daemon", "stop"]).current_dir("/").output();
    }
}
