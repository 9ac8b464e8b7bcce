//! Follows a turn or a run to its end: shows each event, and relays the user's answers and keys.

mod answer;
mod input_line;
mod typing;

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, bail};
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::limits::LONG_TURN;
use devhelp_proto::text::visible;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{
    AnswerRequest, Caller, DetailsRequest, EndingStatus, Event, FollowRequest, ModelKind, OutputStream, Question,
};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tonic::{Response, Status, Streaming};

use self::answer::{Reply, parse_reply};
use self::input_line::InputLine;
use crate::connect::Client;
use crate::interrupt::{AfterCtrlC, Interrupt, InterruptGuard};
use crate::pty_relay::{PtyRelay, RelayState};
use crate::render::{self, QuestionDisplay, ReasonHint, Renderer};
use crate::terminal::{Input, Terminal};
use crate::{queries, screen};

/// The exit code that a shell reports for a program killed by SIGHUP.
pub const EXIT_HUNG_UP: u8 = 129;
/// The exit code that a shell reports for a program killed by SIGPIPE.
const EXIT_BROKEN_PIPE: u8 = 141;
const QUESTION_POLL_INTERVAL: Duration = Duration::from_millis(500);
const FRAME_INTERVAL: Duration = Duration::from_millis(100);
/// Until then, whoever started a task is still looking, and needs no bell for its question.
const ATTENTION_SPAN: Duration = Duration::from_secs(5);

pub struct Follower<'a> {
    home: &'a Home,
    client: Client,
    terminal: Option<Terminal>,
    renderer: &'a mut dyn Renderer,
    /// Set by a client that attaches to work it did not start. The daemon needs the caller to resume a turn whose
    /// question has outlived a restart.
    pub attached_caller: Option<Caller>,
    pub after_ctrl_c: AfterCtrlC,
    model_kind: ModelKind,
    is_silent: bool,
    started: Instant,
    has_input_line: bool,
    input: InputLine,
    /// [`Self::follow`] sets it.
    pub unsent: Unsent,
    /// Whether the latest command's pty was relayed, in which case the user has already seen its output.
    pty_was_relayed: bool,
    /// The id of the session or run. [`Self::follow`] sets it.
    pub id: Option<String>,
    /// The status in the `Finished` event. [`Self::follow`] sets it.
    pub final_status: EndingStatus,
}

/// What the user typed during a turn, and the turn did not take.
#[derive(Default)]
pub struct Unsent {
    pub lines: VecDeque<String>,
    /// The text that no Enter has followed yet.
    pub partial_line: String,
}

/// What the user's keys currently go to.
#[derive(Default)]
enum Focus {
    /// The input line, if the turn has one.
    #[default]
    Nothing,
    /// The input line, until the user has finished it. Its text must not be taken for the answer.
    QuestionAfterLine(Question),
    Question(Question),
    Pty(Box<PtyRelay>),
}

enum TerminalEvent {
    /// The user answered a question, or closed the terminal instead.
    Line(Input),
    Pty(RelayState),
    Keys(Input),
}

impl<'a> Follower<'a> {
    pub fn new(home: &'a Home, client: &Client, terminal: Option<Terminal>, renderer: &'a mut dyn Renderer) -> Self {
        Self {
            home,
            client: client.clone(),
            terminal,
            renderer,
            attached_caller: None,
            after_ctrl_c: AfterCtrlC::Exit,
            model_kind: ModelKind::None,
            is_silent: false,
            started: Instant::now(),
            has_input_line: false,
            input: InputLine::default(),
            unsent: Unsent::default(),
            pty_was_relayed: false,
            id: None,
            final_status: EndingStatus::Unspecified,
        }
    }

    /// Makes the gRPC `call`, follows its events, and returns the exit code.
    pub async fn follow(
        &mut self,
        call: impl Future<Output = Result<Response<Streaming<Event>>, Status>>,
    ) -> Result<u8> {
        let guard = InterruptGuard::new(self.home, self.after_ctrl_c)?;
        let interrupt = &guard.interrupt;
        let events = call.await?.into_inner();
        let result = self.event_loop(events, interrupt).await;
        self.id = interrupt.target_id.get().cloned();
        // Dropping the terminal restores its modes.
        self.terminal = None;
        self.unsent.partial_line = self.input.take();
        if self.after_ctrl_c == AfterCtrlC::Exit {
            let unsent = self.unsent.lines.iter().chain([&self.unsent.partial_line]);
            for text in unsent.filter(|text| !text.trim().is_empty()) {
                screen::note(&format!("The turn ended before this was sent: {}", visible(text)));
            }
        }

        if interrupt.is_triggered() {
            interrupt.announce();
            return Ok(exit::INTERRUPTED);
        }
        if self.attached_caller.is_none() && result.as_ref().is_err_and(screen::is_closed_pipe) {
            // The cancellation may fail because the work has already ended.
            let _ = interrupt.cancel().await;
            return Ok(EXIT_BROKEN_PIPE);
        }
        result
    }

    async fn event_loop(&mut self, mut events: Streaming<Event>, interrupt: &Interrupt) -> Result<u8> {
        let mut focus = Focus::Nothing;
        let mut frames = interval_at(Instant::now() + FRAME_INTERVAL, FRAME_INTERVAL);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut has_drawn = false;

        loop {
            self.update_listening(&focus, interrupt)?;
            let animates = focus.leaves_keys() && self.renderer.is_animated() && !interrupt.is_triggered();
            let was_erased = animates && !has_drawn && self.renderer.has_standing_lines() && !screen::is_status_shown();
            has_drawn = false;
            let exit_code = tokio::select! {
                biased;
                // Keys and frames come first, so that a flood of events cannot keep them waiting.
                terminal_event = next_terminal_event(&mut self.terminal, &mut focus) => {
                    self.handle_terminal_event(terminal_event?, &mut focus, interrupt).await?
                }
                _ = frames.tick(), if animates => {
                    if let Some(action) = self.input.poll() {
                        self.act(action, interrupt).await?;
                    }
                    self.draw()?;
                    None
                }
                event = events.message() => {
                    let Some(event) = event? else { bail!("the daemon stopped before the end") };
                    self.handle_event(event, &mut events, &mut focus, interrupt).await?
                }
                () = std::future::ready(()), if was_erased => {
                    has_drawn = true;
                    self.draw()?;
                    None
                }
            };
            if let Some(code) = exit_code {
                return Ok(code);
            }
        }
    }

    fn draw(&mut self) -> Result<()> {
        let is_listening = self.terminal.as_ref().is_some_and(Terminal::is_listening);
        let typed = self.input.typed(self.unsent.lines.make_contiguous());
        self.renderer.animate(is_listening.then_some(typed))
    }

    fn ring_bell(&self) {
        if let Some(terminal) = self.terminal.as_ref().filter(|_| !self.is_silent) {
            terminal.ring_bell();
        }
    }

    fn reason_hint(&self) -> ReasonHint {
        match self.model_kind {
            ModelKind::None | ModelKind::Builtin => ReasonHint::Hide,
            _ => ReasonHint::Show,
        }
    }

    fn ask(&mut self, question: Question, focus: &mut Focus) -> Result<()> {
        let reason_hint = self.reason_hint();
        if let Some(terminal) = &mut self.terminal {
            terminal.prompt(&render::question(&question, terminal.capabilities(), reason_hint))?;
        }
        *focus = Focus::Question(question);
        Ok(())
    }

    /// Returns an exit code once there is nothing more to follow.
    async fn handle_event(
        &mut self,
        event: Event,
        events: &mut Streaming<Event>,
        focus: &mut Focus,
        interrupt: &Interrupt,
    ) -> Result<Option<u8>> {
        if let Some(Kind::Started(started)) = &event.kind {
            let _ = interrupt.target_id.set(started.id.clone());
            self.model_kind = started.model_kind();
            self.is_silent = started.is_silent;
            self.has_input_line = self.takes_input();
        }

        let is_finished = matches!(event.kind, Some(Kind::Finished(_)));
        if is_finished && self.has_pending_question(focus).await {
            // The turn is suspended at a question. An answer resumes it, with events that follow this one.
            let request = FollowRequest {
                session: interrupt.target_id.get().cloned(),
                from: Some(event.seq + 1),
                ..Default::default()
            };
            return self.resume_after_answer(request, events, focus).await;
        }

        self.render(&event, focus).await?;
        if let Some(Kind::Finished(finished)) = event.kind {
            if self.started.elapsed() >= LONG_TURN && !interrupt.is_triggered() {
                self.ring_bell();
            }
            self.final_status = finished.typed_status();
            return Ok(Some(finished.exit_code as u8));
        }
        self.update_focus(event, focus, interrupt).await?;
        Ok(None)
    }

    /// Waits until a suspended turn's question is answered, then replaces `events` with the resumed turn's stream.
    /// Returns an exit code if the turn does not resume.
    async fn resume_after_answer(
        &mut self,
        request: FollowRequest,
        events: &mut Streaming<Event>,
        focus: &mut Focus,
    ) -> Result<Option<u8>> {
        // A suspended turn sends no events, so only polling shows that another client has answered.
        while self.has_pending_question(focus).await {
            let Some(terminal) = &mut self.terminal else { break };
            if let Ok(input) = timeout(QUESTION_POLL_INTERVAL, terminal.read_line()).await
                && let Some(code) = self.handle_line(input, focus).await?
            {
                return Ok(Some(code));
            }
        }
        *focus = Focus::Nothing;

        *events = self.client.follow(request).await?.into_inner();
        // A resumed turn opens with a `Started` event, which is not shown again. A cancelled turn sends nothing.
        match events.message().await? {
            Some(_started) => Ok(None),
            None => Ok(Some(exit::INTERRUPTED)),
        }
    }

    /// Whether this client is attached, and the question on its terminal still waits for an answer.
    async fn has_pending_question(&mut self, focus: &Focus) -> bool {
        let Focus::Question(question) = focus else { return false };
        if self.attached_caller.is_none() {
            return false;
        }
        queries::is_question_pending(&mut self.client, &question.id)
            .await
            .unwrap_or(false)
    }

    async fn render(&mut self, event: &Event, focus: &mut Focus) -> Result<()> {
        let command_ended = matches!(event.kind, Some(Kind::Exited(_) | Kind::Finished(_)));
        if command_ended
            && let Some(terminal) = &self.terminal
            && let Some(relay) = focus.take_relay()
        {
            relay.finish(terminal).await?;
        }

        let is_pty_output =
            matches!(&event.kind, Some(Kind::Output(output)) if output.typed_stream() == OutputStream::Terminal);
        if is_pty_output && self.pty_was_relayed && !self.renderer.wants_relayed_output() {
            return Ok(());
        }
        let questions = match self.terminal {
            Some(_) => QuestionDisplay::OnTerminal,
            None => QuestionDisplay::InOutput,
        };
        self.renderer.show(event, questions)
    }

    async fn update_focus(&mut self, event: Event, focus: &mut Focus, interrupt: &Interrupt) -> Result<()> {
        let Some(terminal) = &mut self.terminal else {
            return Ok(());
        };
        match event.kind {
            Some(Kind::Question(question)) => {
                for action in self.input.push(&terminal.take_partial_line()?) {
                    self.act(action, interrupt).await?;
                }
                if self.model_kind == ModelKind::Hosted || self.started.elapsed() >= ATTENTION_SPAN {
                    self.ring_bell();
                }
                if self.input.is_empty() {
                    return self.ask(question, focus);
                }
                screen::note("A question waits until you send your line, or clear it.");
                *focus = Focus::QuestionAfterLine(question);
            }
            Some(Kind::Answered(_)) if matches!(focus, Focus::QuestionAfterLine(_)) => *focus = Focus::Nothing,
            // The question was cancelled, or was answered from another client.
            Some(Kind::Answered(answered)) if matches!(focus, Focus::Question(_)) => {
                terminal.write(format!("{}\n", render::answer(&answered)))?;
                *focus = Focus::Nothing;
            }
            Some(Kind::Running(running)) if running.has_terminal => {
                terminal.stop_listening();
                let relay = PtyRelay::attach(&mut self.client, terminal, &running).await?;
                self.pty_was_relayed = relay.is_some();
                *focus = match relay {
                    Some(relay) => Focus::Pty(Box::new(relay)),
                    None => Focus::Nothing,
                };
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns an exit code if the terminal has hung up.
    async fn handle_terminal_event(
        &mut self,
        event: TerminalEvent,
        focus: &mut Focus,
        interrupt: &Interrupt,
    ) -> Result<Option<u8>> {
        match event {
            TerminalEvent::Keys(Input::Bytes(keys)) => {
                for action in self.input.push(&keys) {
                    self.act(action, interrupt).await?;
                }
                match focus {
                    Focus::QuestionAfterLine(question) if self.input.is_empty() => self.ask(question.clone(), focus)?,
                    _ => self.draw()?,
                }
                Ok(None)
            }
            TerminalEvent::Keys(Input::Eof) => {
                self.has_input_line = false;
                Ok(None)
            }
            TerminalEvent::Keys(Input::HungUp) => Ok(Some(EXIT_HUNG_UP)),
            TerminalEvent::Line(input) => self.handle_line(input, focus).await,
            TerminalEvent::Pty(RelayState::Open) => Ok(None),
            TerminalEvent::Pty(RelayState::Closed) => {
                *focus = Focus::Nothing;
                Ok(None)
            }
            TerminalEvent::Pty(RelayState::HungUp) => Ok(Some(EXIT_HUNG_UP)),
        }
    }

    /// Returns an exit code if the terminal has hung up.
    async fn handle_line(&mut self, input: Input, focus: &mut Focus) -> Result<Option<u8>> {
        match input {
            Input::HungUp => return Ok(Some(EXIT_HUNG_UP)),
            Input::Bytes(line) => self.reply(String::from_utf8_lossy(&line).trim(), focus).await?,
            Input::Eof => {
                if let Some(terminal) = &self.terminal {
                    terminal.write("\n")?;
                }
                self.reply("", focus).await?;
            }
        }
        Ok(None)
    }

    async fn reply(&mut self, line: &str, focus: &mut Focus) -> Result<()> {
        let Focus::Question(question) = focus else {
            return Ok(());
        };
        let Reply::Answer { answer, reason } = parse_reply(question, line) else {
            return self.show_diff_and_ask_again(question).await;
        };

        let request = AnswerRequest {
            question: question.id.clone(),
            typed_answer: Some(answer.into()),
            reason,
            caller: self.attached_caller.clone(),
            ..Default::default()
        };
        *focus = Focus::Nothing;
        let reply = self.client.answer(request).await?.into_inner();
        if !reply.accepted {
            screen::note("That question was already settled.");
        }
        Ok(())
    }

    async fn show_diff_and_ask_again(&mut self, question: &Question) -> Result<()> {
        let Some(terminal) = &mut self.terminal else {
            return Ok(());
        };
        let request = DetailsRequest {
            question: question.id.clone(),
        };
        let details = self.client.details(request).await?.into_inner();
        terminal.write(render::diff(&details.diff, terminal.capabilities()))?;
        terminal.prompt(&render::prompt(question, terminal.capabilities()))
    }
}

impl Focus {
    fn leaves_keys(&self) -> bool {
        matches!(self, Self::Nothing | Self::QuestionAfterLine(_))
    }

    /// Takes the pty relay if it has the focus. A question keeps the focus.
    fn take_relay(&mut self) -> Option<Box<PtyRelay>> {
        match std::mem::take(self) {
            Self::Pty(relay) => Some(relay),
            other => {
                *self = other;
                None
            }
        }
    }
}

/// Never completes while nothing takes the keys. This function is cancel safe.
async fn next_terminal_event(terminal: &mut Option<Terminal>, focus: &mut Focus) -> Result<TerminalEvent> {
    let Some(terminal) = terminal else {
        return std::future::pending().await;
    };
    match focus {
        Focus::Question(_) => Ok(TerminalEvent::Line(terminal.read_line().await)),
        Focus::Pty(relay) => Ok(TerminalEvent::Pty(relay.relay_next(terminal).await?)),
        _ if terminal.is_listening() => Ok(TerminalEvent::Keys(terminal.read_keys().await)),
        Focus::Nothing | Focus::QuestionAfterLine(_) => {
            terminal.stop_reading();
            std::future::pending().await
        }
    }
}
