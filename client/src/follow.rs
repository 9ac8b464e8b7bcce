//! Follows a turn or a run to its end: shows each event, and relays answers and keys.

use std::time::Duration;

use anyhow::{Result, bail};
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{AnswerRequest, Caller, DetailsRequest, Event, FollowRequest, ListApprovalsRequest, Question};
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tonic::{Response, Status, Streaming};

use crate::connect::Client;
use crate::interrupt::{Interrupt, Watch};
use crate::lend::{Loan, Step};
use crate::render::{self, Renderer};
use crate::screen;
use crate::terminal::{Keys, Terminal};

/// What a shell reports for a program that SIGHUP or SIGPIPE ended.
pub const HUNG_UP: u8 = 129;
const READER_LEFT: u8 = 141;
const LOOK_AGAIN: Duration = Duration::from_millis(500);
const FRAME: Duration = Duration::from_millis(100);

pub struct Follower<'a> {
    home: &'a Home,
    client: Client,
    terminal: Option<Terminal>,
    renderer: &'a mut dyn Renderer,
    /// Set by a client that did not start the work. With it, it can answer a question that outlived its daemon.
    pub visitor: Option<Caller>,
    /// A conversation, which outlives a Ctrl-C.
    pub goes_on: bool,
    /// A model will hear the reason for a no.
    hears_reasons: bool,
    /// The session's id, or the run's.
    pub id: Option<String>,
    /// Of the last event.
    pub status: String,
}

/// What the terminal is being used for.
#[derive(Default)]
enum Use {
    #[default]
    Nothing,
    Question(Question),
    Loan(Box<Loan>),
}

impl<'a> Follower<'a> {
    pub fn new(home: &'a Home, client: &Client, terminal: Option<Terminal>, renderer: &'a mut dyn Renderer) -> Self {
        let (visitor, goes_on, hears_reasons, id, status) = Default::default();
        Self {
            home,
            client: client.clone(),
            terminal,
            renderer,
            visitor,
            goes_on,
            hears_reasons,
            id,
            status,
        }
    }

    /// Makes the `call` and returns the exit code that the daemon gives.
    pub async fn follow(
        &mut self,
        call: impl Future<Output = Result<Response<Streaming<Event>>, Status>>,
    ) -> Result<u8> {
        let Watch(interrupt) = &Watch::start(self.home, self.goes_on)?;
        let ended = self.relay(call.await?.into_inner(), interrupt).await;
        (self.id, self.terminal) = (interrupt.target.get().cloned(), None);
        match ended {
            _ if interrupt.happened() => {
                interrupt.announce();
                Ok(exit::INTERRUPTED)
            }
            Err(error) if self.visitor.is_none() && screen::is_closed_pipe(&error) => {
                // It may have ended by itself meanwhile.
                let _ = interrupt.cancel().await;
                Ok(READER_LEFT)
            }
            ended => ended,
        }
    }

    async fn relay(&mut self, mut events: Streaming<Event>, interrupt: &Interrupt) -> Result<u8> {
        let (mut in_use, mut was_lent) = (Use::Nothing, false);
        let mut frames = interval_at(Instant::now() + FRAME, FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let animates = matches!(in_use, Use::Nothing) && self.renderer.is_animated() && !interrupt.happened();
            let attended = async {
                match (&mut in_use, &mut self.terminal) {
                    (Use::Question(_), Some(terminal)) => anyhow::Ok((Some(terminal.line().await), Step::GoesOn)),
                    (Use::Loan(loan), Some(terminal)) => Ok((None, loan.step(terminal).await?)),
                    (_, terminal) => {
                        terminal.iter_mut().for_each(Terminal::stop_reading);
                        std::future::pending().await
                    }
                }
            };
            tokio::select! {
                biased;
                event = events.message() => {
                    let Some(event) = event? else { bail!("the daemon stopped before the end") };
                    if let Some(Kind::Started(started)) = &event.kind {
                        let _ = interrupt.target.set(started.id.clone());
                        self.hears_reasons = !["", "builtin"].contains(&started.model.as_str());
                    }
                    if matches!(event.kind, Some(Kind::Finished(_))) && self.still_waits(&in_use).await {
                        if self.ask_until_settled(&mut in_use).await? == Step::HungUp {
                            return Ok(HUNG_UP);
                        }
                        let (session, from) = (interrupt.target.get().cloned(), Some(event.seq + 1));
                        events = self.client.follow(FollowRequest { session, from, ..Default::default() }).await?.into_inner();
                        // No event follows a cancel.
                        let Some(_started) = events.message().await? else { return Ok(exit::INTERRUPTED) };
                    } else if let Some(code) = self.show(event, &mut in_use, &mut was_lent).await? {
                        return Ok(code);
                    }
                }
                attended = attended => {
                    let step = match attended? {
                        (Some(keys), _) => self.take_keys(&mut in_use, keys).await?,
                        (None, step) => step,
                    };
                    match step {
                        Step::HungUp => return Ok(HUNG_UP),
                        Step::Ended => in_use = Use::Nothing,
                        Step::GoesOn => {}
                    }
                }
                _ = frames.tick(), if animates => self.renderer.animate()?,
            }
        }
    }

    async fn still_waits(&mut self, in_use: &Use) -> bool {
        let (Use::Question(question), Some(_)) = (in_use, &self.visitor) else {
            return false;
        };
        let listed = self.client.list_approvals(ListApprovalsRequest {}).await;
        listed.is_ok_and(|listed| {
            listed
                .get_ref()
                .approvals
                .iter()
                .any(|approval| approval.id == question.id)
        })
    }

    /// With no turn to follow, only looking again shows that it was settled elsewhere.
    async fn ask_until_settled(&mut self, in_use: &mut Use) -> Result<Step> {
        while let (true, Some(terminal)) = (self.still_waits(in_use).await, &mut self.terminal) {
            if let Ok(keys) = tokio::time::timeout(LOOK_AGAIN, terminal.line()).await
                && self.take_keys(in_use, keys).await? == Step::HungUp
            {
                return Ok(Step::HungUp);
            }
        }
        *in_use = Use::Nothing;
        Ok(Step::Ended)
    }

    async fn take_keys(&mut self, in_use: &mut Use, keys: Keys) -> Result<Step> {
        match keys {
            Keys::HungUp => return Ok(Step::HungUp),
            Keys::Typed(line) => self.reply(in_use, String::from_utf8_lossy(&line).trim()).await?,
            Keys::EndOfInput => {
                self.terminal.iter().try_for_each(|terminal| terminal.write("\n"))?;
                self.reply(in_use, "").await?;
            }
        }
        Ok(Step::GoesOn)
    }

    async fn reply(&mut self, in_use: &mut Use, line: &str) -> Result<()> {
        let (Use::Question(question), Some(terminal)) = (&*in_use, &mut self.terminal) else {
            return Ok(());
        };
        let answer = match line.to_lowercase().as_str() {
            "d" | "diff" if question.has_details => {
                let diff = self
                    .client
                    .details(DetailsRequest {
                        question: question.id.clone(),
                    })
                    .await?
                    .into_inner()
                    .diff;
                terminal.write(render::diff(&diff, terminal.look()))?;
                return terminal.prompt(&render::prompt(question, terminal.look()));
            }
            _ if !question.options.is_empty() => line.parse::<usize>().map_or("no", |_| line),
            "y" | "yes" => "yes",
            "a" | "always" if question.always.is_some() => "always",
            _ => "no",
        };
        let is_no = |word: &str| ["n", "no"].contains(&word.trim_end_matches([',', ':']).to_lowercase().as_str());
        let reason = line
            .split_once(' ')
            .filter(|(first, _)| is_no(first))
            .map(|(_, reason)| reason.trim().to_owned());
        let in_own_words = !question.options.is_empty() && !line.is_empty() && answer == "no";
        let reason = if in_own_words { Some(line.to_owned()) } else { reason };
        let request = AnswerRequest {
            question: question.id.clone(),
            answer: answer.to_owned(),
            reason,
            caller: self.visitor.clone(),
        };
        *in_use = Use::Nothing;
        if !self.client.answer(request).await?.get_ref().accepted {
            screen::note("That question was already settled.");
        }
        Ok(())
    }

    /// Returns the exit code at the last event.
    async fn show(&mut self, event: Event, in_use: &mut Use, was_lent: &mut bool) -> Result<Option<u8>> {
        let mut is_on_screen = false;
        match (&event.kind, &self.terminal) {
            (Some(Kind::Output(output)), _) => is_on_screen = *was_lent && output.stream == "terminal",
            (Some(Kind::Exited(_) | Kind::Finished(_)), Some(terminal)) if matches!(in_use, Use::Loan(_)) => {
                if let Use::Loan(loan) = std::mem::take(in_use) {
                    loan.finish(terminal).await?;
                }
            }
            _ => {}
        }
        if !is_on_screen || self.renderer.is_for_programs() {
            self.renderer.show(&event, self.terminal.is_some())?;
        }
        match (event.kind, &mut self.terminal) {
            (Some(Kind::Question(question)), Some(terminal)) => {
                terminal.prompt(&render::question(&question, terminal.look(), self.hears_reasons))?;
                *in_use = Use::Question(question);
            }
            // Settled without this terminal: by a cancel, or from another one.
            (Some(Kind::Answered(answered)), Some(terminal)) if matches!(in_use, Use::Question(_)) => {
                terminal.write(format!("{}\n", render::answer(&answered)))?;
                *in_use = Use::Nothing;
            }
            (Some(Kind::Running(running)), Some(terminal)) if running.has_terminal => {
                let loan = Loan::offer(&mut self.client, terminal, &running.dispatch).await?;
                *was_lent = loan.is_some();
                *in_use = loan.map_or(Use::Nothing, |loan| Use::Loan(Box::new(loan)));
            }
            (Some(Kind::Finished(finished)), _) => {
                self.status = finished.status;
                return Ok(Some(finished.exit_code as u8));
            }
            _ => {}
        }
        Ok(None)
    }
}
