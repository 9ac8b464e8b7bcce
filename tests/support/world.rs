//! A temporary home with one repository and its own daemon.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use include_dir::{Dir, include_dir};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{Ended, Model, Running, run_to_end, wait_until};

static EXAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/payments");

const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";

/// Dropping the world stops its daemon and deletes its files.
pub struct World {
    _dir: TempDir,
    /// Holds `home` and the world's `TMPDIR`.
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where programs start, and what relative paths are relative to.
    pub repo: PathBuf,
    /// `DEVHELP_HOME`.
    pub state: PathBuf,
    /// The whole environment of each program that the world starts.
    pub env: BTreeMap<String, String>,
}

impl World {
    pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

    /// An empty git repository, on the tier that a user of this machine gets.
    pub fn new() -> Self {
        // The path is short because a socket's path has a limit.
        let dir = tempfile::Builder::new().prefix("dh").tempdir_in("/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let home = root.join("home");
        let repo = root.join("home/repo");
        let state = root.join("home/state");
        fs::create_dir_all(&repo).unwrap();
        fs::create_dir(root.join("tmp")).unwrap();
        fs::write(home.join(".gitconfig"), GIT_CONFIG).unwrap();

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

    /// Sets an environment variable.
    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) -> &mut Self {
        self.env
            .insert(name.to_owned(), value.as_ref().to_str().unwrap().to_owned());
        self
    }

    /// Makes `model` the default, on the Anthropic protocol. It also serves `local/…` on Chat Completions and
    /// `openai/…` on Responses.
    pub fn use_model(&mut self, model: &Model) -> &mut Self {
        self.set("ANTHROPIC_BASE_URL", &model.url)
            .set("ANTHROPIC_API_KEY", Model::KEY);
        self.set("DEVHELP_LOCAL_URL", format!("{}/v1", model.url));
        self.set("OPENAI_BASE_URL", format!("{}/v1", model.url))
            .set("OPENAI_API_KEY", Model::KEY);
        self
    }

    /// See [`Self::use_model`].
    pub fn with_model(mut self, model: &Model) -> Self {
        self.use_model(model);
        self
    }

    /// Writes a file, relative to the repository. A file that starts with `#!` is made executable.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    /// Replaces the user's `config.toml`.
    pub fn configure(&self, config: &str) -> &Self {
        self.write(self.state.join("config.toml"), config)
    }

    /// Has a model's changes reviewed one by one, and not in a draft.
    pub fn reviewing_by_step(self) -> Self {
        self.configure("review = 'step'\n");
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.repo.join(path).symlink_metadata().is_ok()
    }

    /// A command for any program, in the repository and with the world's environment.
    pub fn program(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(args).env_clear().envs(&self.env).current_dir(&self.repo);
        command
    }

    /// Runs git, which must succeed, and returns what it printed.
    pub fn git(&self, args: &[&str]) -> String {
        run_to_end(self.program("git", args)).code(0).stdout
    }

    /// The path of a binary under test. `DEVHELP_TEST_BIN` names another folder of binaries, such as a release build.
    pub fn binary(name: &str) -> PathBuf {
        match std::env::var_os("DEVHELP_TEST_BIN") {
            Some(folder) => Path::new(&folder).join(name),
            None => Path::new(env!("CARGO_BIN_EXE_devhelp")).parent().unwrap().join(name),
        }
    }

    /// A command for devhelp.
    pub fn command(&self, args: &[&str]) -> Command {
        self.program(Self::binary("devhelp"), args)
    }

    /// Starts devhelp with no terminal.
    pub fn start(&self, args: &[&str]) -> Running {
        Running::piped(self.command(args), b"")
    }

    /// Runs devhelp to its end, with no terminal.
    pub fn run(&self, args: &[&str]) -> Ended {
        self.start(args).end()
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ended {
        Running::piped(self.command(args), input.as_ref()).end()
    }

    /// Runs a shell line through `argv run`, with no terminal.
    pub fn sh(&self, script: &str, flags: &[&str]) -> Ended {
        self.run(&[&["argv", "run", &self.write_command_file(script)], flags].concat())
    }

    pub fn sh_on_terminal(&self, script: &str) -> Running {
        self.on_terminal(&["argv", "run", &self.write_command_file(script)])
    }

    /// Writes a script as the JSON command that `argv run` reads, and returns the file's path.
    fn write_command_file(&self, script: &str) -> String {
        let path = self.root.join("command.json");
        let command = serde_json::json!({"shell": {"dialect": "bash", "script": script}});
        fs::write(&path, command.to_string()).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Commits every file that git does not ignore.
    pub fn commit(&self) -> &Self {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "-m", "start"]);
        self
    }

    /// Starts devhelp on a terminal that has no size.
    pub fn on_terminal(&self, args: &[&str]) -> Running {
        Running::on_terminal(self.command(args), 0)
    }

    /// Starts devhelp on a terminal that has a size. The terminal has colours unless the test sets `TERM`.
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

    /// Runs a listing command with `--json`, and returns the entries.
    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat()).code(0).stdout).unwrap()
    }

    /// Starts a turn in the background.
    pub fn detach(&self, session: &str, prompt: &str) {
        let ended = self.run(&["--detach", "--session", session, prompt]).code(0);
        assert_eq!(ended.stdout, format!("{session}\n"));
    }

    /// Waits until a question is waiting for an answer, and returns its id.
    pub fn wait_for_question(&self) -> String {
        wait_until("a question waits", || !self.list(&["approvals"]).is_empty());
        self.list(&["approvals"])[0]["id"].as_str().unwrap().to_owned()
    }

    /// The audit log's entries of one kind.
    pub fn audit_entries(&self, event: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.state.join("audit.jsonl")).unwrap_or_default();
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|entry| entry["event"] == event)
            .collect()
    }

    /// The contents of the files in the state folder, joined: everything that devhelp has stored or logged.
    pub fn stored_text(&self) -> String {
        let mut text = String::new();
        for entry in fs::read_dir(&self.state).unwrap() {
            // The socket and the subfolders cannot be read.
            if let Ok(bytes) = fs::read(entry.unwrap().path()) {
                text += &String::from_utf8_lossy(&bytes);
            }
        }
        text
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

    /// About 300 seconds, as an argument for `sleep` that no other test uses. A test finds its processes by it.
    pub fn unique_seconds(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.root.hash(&mut hasher);
        format!("300.{}", hasher.finish() as u32)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.command(&["daemon", "stop"]).current_dir("/").output();
    }
}
