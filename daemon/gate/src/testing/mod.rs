//! A gate for unit tests: a temporary workspace, a ledger in memory, and a user who answers from a script.
//!
//! It needs no daemon and starts no process.

mod ledger;

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use devhelp_base::audit::AuditLog;
use devhelp_base::caller::Caller;
use devhelp_base::event::{Answer, Event, Question, Reply};
use devhelp_base::masked::Masked;
use devhelp_proto::home::Home;
use devhelp_sandbox::Sandboxes;
use devhelp_workspace::changes::UndoStore;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub use self::ledger::MemoryLedger;
use crate::approval::PreApprovals;
use crate::context::{Actor, EventSink, TurnContext};
use crate::env::RequestEnv;
use crate::gate::{Gate, GateParts};
use crate::pending::TurnOptions;

const SESSION: &str = "test";

/// What the user does at a question. It may change files before it answers.
type Reaction = Box<dyn FnOnce() -> Option<Answer> + Send>;

pub struct TestGate {
    pub root: PathBuf,
    pub ledger: Arc<MemoryLedger>,
    /// Whether there is a terminal to ask on.
    pub interactive: bool,
    pub flags: PreApprovals,
    user: Arc<ScriptedUser>,
    home: Home,
    _dir: TempDir,
}

struct ScriptedUser {
    gate: Arc<Gate>,
    reactions: Mutex<VecDeque<Reaction>>,
    questions: Mutex<Vec<Question>>,
}

impl TestGate {
    /// `files` are paths in the workspace, with their content.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let base = dir.path().canonicalize().unwrap();
        let root = base.join("workspace");
        let home = Home {
            config_dir: base.join("config"),
            state_dir: base.join("state"),
            is_overridden: true,
        };
        fs::create_dir(&root).unwrap();
        fs::create_dir(&home.state_dir).unwrap();
        for (path, content) in files {
            fs::write(root.join(path), content).unwrap();
        }

        let ledger = Arc::new(MemoryLedger::default());
        let user = start_gate(&home, &ledger);
        Self {
            root,
            ledger,
            interactive: true,
            flags: PreApprovals::default(),
            user,
            home,
            _dir: dir,
        }
    }

    /// As after a restart of the daemon, only the files and the ledger are left.
    pub fn restart(&mut self) {
        self.user = start_gate(&self.home, &self.ledger);
    }

    /// Starts a turn of the one session, on the workspace as it is now.
    pub async fn turn(&self, actor: Actor) -> TurnContext {
        let caller = Caller {
            dir: self.root.clone(),
            // The lowest tier is the only one that needs no probe.
            env: [("DEVHELP_SANDBOX_TIER".to_owned(), "ask".into())].into(),
            interactive: self.interactive,
            umask: 0o022,
            rlimits: Default::default(),
            window: None,
            shell_failure: None,
            typed_commands: Vec::new(),
        };
        let env = RequestEnv::load(&self.home, &Arc::default(), caller).await.unwrap();
        let sandbox = self.user.gate.sandboxes.choose(&env.sandbox_inputs()).await.unwrap();
        let options = TurnOptions {
            grants: self.flags.grants(&env).unwrap(),
            ..TurnOptions::default()
        };
        let cancel = self.user.gate.shutdown.child_token();
        TurnContext::new(
            self.user.gate.clone(),
            env,
            sandbox,
            actor,
            options,
            self.user.clone(),
            cancel,
        )
    }

    pub fn will_answer(&self, answer: Answer) {
        self.will_react(move || Some(answer));
    }

    /// A reaction that returns `None` stops the daemon, and leaves the question open.
    pub fn will_react(&self, reaction: impl FnOnce() -> Option<Answer> + Send + 'static) {
        self.user.reactions.lock().push_back(Box::new(reaction));
    }

    /// The questions that were shown since the last call.
    pub fn take_questions(&self) -> Vec<Question> {
        std::mem::take(&mut self.user.questions.lock())
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn audit_log(&self) -> String {
        fs::read_to_string(self.user.gate.audit.current()).unwrap()
    }
}

fn start_gate(home: &Home, ledger: &Arc<MemoryLedger>) -> Arc<ScriptedUser> {
    let gate = Gate::new(GateParts {
        audit: Arc::new(AuditLog::new(home.state_dir.clone())),
        ledger: ledger.clone(),
        undo: Arc::new(UndoStore::new(&home.state_dir)),
        sandboxes: Arc::new(Sandboxes::new(
            home.state_dir.join("sandbox"),
            home.state_dir.join("copies"),
            &[],
        )),
        terminals: Arc::default(),
        tasks: Default::default(),
        shutdown: CancellationToken::new(),
    });
    Arc::new(ScriptedUser {
        gate: Arc::new(gate),
        reactions: Mutex::default(),
        questions: Mutex::default(),
    })
}

pub fn model() -> Actor {
    Actor::Model("test/model".to_owned())
}

#[async_trait]
impl EventSink for ScriptedUser {
    async fn emit(&self, event: Masked<Event>) -> Result<()> {
        let Event::Question { id, question } = event.into_inner() else {
            return Ok(());
        };
        self.questions.lock().push(question);
        // A question that the test did not expect gets a no, so that the test fails and does not hang.
        let answer = match self.reactions.lock().pop_front() {
            Some(react) => react(),
            None => Some(Answer::No),
        };
        match answer {
            Some(answer) => _ = self.gate.questions().answer(&id, Reply { answer, ..Reply::NO }),
            None => self.gate.shutdown.cancel(),
        }
        Ok(())
    }

    fn session(&self) -> Option<&str> {
        Some(SESSION)
    }

    fn next_seq(&self) -> Option<u64> {
        None
    }

    async fn abandoned(&self) {
        std::future::pending().await
    }
}
