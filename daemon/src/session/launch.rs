//! Records a new turn in its session, and runs the agent for it in a background task.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use devhelp_agent::prompts::Prompts;
use devhelp_agent::{Agent, AgentContext, Model, Opening};
use devhelp_base::event::{Ending, Event, Status};
use devhelp_base::masked::Masked;
use devhelp_base::threads::spawn_on_own_thread;
use devhelp_gate::{AnsweredApproval, RequestEnv, TurnContext, TurnOptions};
use devhelp_llm::Preamble;
use devhelp_proto::limits::LONG_TURN;
use devhelp_sandbox::Sandbox;
use devhelp_sandbox::working_copy::Lifetime;
use futures_util::FutureExt;
use tracing::{Instrument, debug, debug_span, info};

use super::moved;
use crate::active::{IdleSession, Turn};
use crate::state::Daemon;
use crate::store::{NewTurn, Store, WorkspaceIdentity};

const MAX_TITLE_CHARS: usize = 80;
const QUESTION_WITHDRAWN: &str = "The question that still waited in this session is withdrawn.";
const PANICKED: &str = "devhelp met a bug of its own. `devhelp daemon logs` has the details";

/// What starts a turn.
pub(super) enum TurnInput {
    Prompt {
        /// The prompt, already masked.
        prompt: String,
        piped: String,
        /// Whether the prompt displaced a question that was waiting in the session.
        withdrew_question: bool,
    },
    /// A request to summarise the history.
    Compact,
    /// The answer to a question that an earlier daemon asked.
    Answer(Box<AnsweredApproval>),
}

impl TurnInput {
    fn prompt(&self) -> &str {
        match self {
            Self::Prompt { prompt, .. } => prompt,
            Self::Compact => "/compact",
            Self::Answer(_) => "",
        }
    }
}

/// Everything that a turn needs, gathered before its session is locked. Both methods wait for the disk.
pub(super) struct PreparedTurn {
    daemon: Arc<Daemon>,
    env: RequestEnv,
    sandbox: Sandbox,
    model: Model,
    options: TurnOptions,
    identity: WorkspaceIdentity,
    preamble: Masked<Preamble>,
    /// What the user should know about the prompt files that make up the preamble.
    preamble_notices: Vec<String>,
}

impl PreparedTurn {
    pub fn new(
        daemon: &Arc<Daemon>,
        env: RequestEnv,
        sandbox: Sandbox,
        model: Model,
        options: TurnOptions,
    ) -> Result<Self> {
        let mut preamble = env.masked(Preamble::default());
        let mut preamble_notices = Vec::new();
        if model.takes_prompts() {
            let prompts = Prompts::load(&daemon.gate, &env)?;
            preamble = prompts.preamble(None)?;
            preamble_notices = prompts.notices();
        }
        Ok(Self {
            daemon: daemon.clone(),
            identity: moved::identity_of(&env.workspace().root),
            env,
            sandbox,
            model,
            options,
            preamble,
            preamble_notices,
        })
    }

    /// Begins the turn, and returns while it runs in the background.
    pub fn launch(self, session: IdleSession, input: TurnInput) -> Result<Arc<Turn>> {
        let new_turn = NewTurn {
            workspace: &self.env.workspace().key(),
            identity: &self.identity,
            title: &self.env.masked(title_of(input.prompt())),
            model: self.model.name(),
            scratch: self.sandbox.lifetime() == Lifetime::Session,
            engine: self.sandbox.chosen_place(),
            preamble: &self.preamble,
        };
        let turn = session.begin_turn(&new_turn, self.daemon.shutdown.child_token())?;

        if self.model.hosted().is_some() && !matches!(input, TurnInput::Compact) {
            turn.open_inbox(self.env.masker().clone());
        }

        let span = debug_span!("turn", session = turn.session, first_seq = turn.first_seq);
        let tasks = self.daemon.tasks.clone();
        spawn_on_own_thread(&tasks, self.run(turn.clone(), input).instrument(span));
        Ok(turn)
    }

    async fn run(self, turn: Arc<Turn>, input: TurnInput) {
        debug!(
            model = self.model.name(),
            sandbox = %self.sandbox,
            max_steps = self.options.max_steps,
            dry_run = self.options.dry_run,
            interactive = self.env.caller.interactive,
            resumed = matches!(input, TurnInput::Answer(_)),
            "turn started"
        );
        let opening_events = self.opening_events(&turn, &input);

        let daemon = self.daemon;
        let mut turn_ctx = TurnContext::new(
            daemon.gate.clone(),
            self.env,
            self.sandbox,
            self.model.actor(),
            self.options,
            turn.clone(),
            turn.cancel.clone(),
        );
        let opening = match input {
            TurnInput::Prompt { prompt, piped, .. } => Opening::Prompt { prompt, piped },
            TurnInput::Compact => Opening::Compact,
            TurnInput::Answer(answered) => {
                turn_ctx = turn_ctx.resuming(*answered);
                Opening::OpenCalls
            }
        };
        let ctx = AgentContext::new(turn_ctx, daemon.agents.clone());

        let started = Instant::now();
        let conversation = run_agent(&daemon.store, &ctx, &turn, self.model, opening_events, opening);
        // Even a panic must end the turn, or the session would stay busy for ever.
        let ending = match AssertUnwindSafe(conversation).catch_unwind().await {
            Ok(Ok(ending)) => ending,
            Ok(Err(error)) => Ending::from_error(&error),
            Err(_panic) => Ending::new(Status::Failed, PANICKED),
        };
        devhelp_gate::leave_engines(&ctx.turn).await;
        info!(session = %turn.session, status = ?ending.status, steps = ending.steps, "turn ended");
        if started.elapsed() >= LONG_TURN && ending.status != Status::Interrupted {
            ctx.turn.notify_user("has finished a turn");
        }
        daemon.turns.end(&turn, ctx.turn.env.masked(ending));
    }

    /// The events that the turn shows before the agent starts.
    fn opening_events(&self, turn: &Turn, input: &TurnInput) -> Vec<Event> {
        let mut events = vec![Event::Started {
            id: turn.session.clone(),
            workspace: self.env.workspace().key(),
            sandbox: self.sandbox.to_string(),
            model: self.model.name().to_owned(),
            prompt: input.prompt().to_owned(),
            is_silent: !self.env.config.notify.rings_bell(),
        }];
        if let TurnInput::Prompt { withdrew_question, .. } = input
            && *withdrew_question
        {
            events.push(Event::Notice(QUESTION_WITHDRAWN.to_owned()));
        }
        // A session keeps the preamble of its first turn, so the notices do not apply to later turns.
        if turn.is_first_in_session() && self.model.hosted().is_some() {
            events.extend(self.preamble_notices.iter().cloned().map(Event::Notice));
        }
        events
    }
}

async fn run_agent(
    store: &Store,
    ctx: &AgentContext,
    turn: &Turn,
    model: Model,
    opening_events: Vec<Event>,
    opening: Opening,
) -> Result<Ending> {
    for event in opening_events {
        ctx.turn.emit(event).await?;
    }
    let session = &turn.session;
    let transcript = store.transcript(session)?.context("the session has no transcript")?;
    Ok(Agent::new(ctx, session, model, transcript).run(opening, turn).await)
}

fn title_of(prompt: &str) -> String {
    let first_line = prompt.trim().lines().next().unwrap_or_default();
    first_line.chars().take(MAX_TITLE_CHARS).collect()
}
