//! Follows a turn or a run to its end: shows each event, and relays answers.

use anyhow::{Result, bail};
use devhelp_proto::exit;
use devhelp_proto::home::Home;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{AnswerRequest, DetailsRequest, Event, Question};
use tonic::{Response, Status, Streaming};

use crate::connect::Client;
use crate::interrupt::Interrupt;
use crate::render::{self, Renderer};
use crate::screen;
use crate::terminal::{Terminal, Typed};

/// What a shell reports for a program that SIGHUP or SIGPIPE ended.
const HUNG_UP: u8 = 129;
const READER_LEFT: u8 = 141;

pub struct Follower<'a> {
    pub home: &'a Home,
    pub client: Client,
    pub terminal: Option<Terminal>,
    pub renderer: &'a mut dyn Renderer,
    /// This client started the work, so it ends the work when its reader leaves.
    pub is_owner: bool,
}

impl Follower<'_> {
    /// Makes the `call` and returns the exit code that the daemon gives.
    pub async fn follow(
        mut self,
        call: impl Future<Output = Result<Response<Streaming<Event>>, Status>>,
    ) -> Result<u8> {
        let interrupt = Interrupt::watch(self.home)?;
        match self.relay(call.await?.into_inner(), &interrupt).await {
            _ if interrupt.happened() => {
                interrupt.announce();
                Ok(exit::INTERRUPTED)
            }
            Err(error) if self.is_owner && screen::is_closed_pipe(&error) => {
                {
                    // It may have ended by itself meanwhile.
                    let _ = interrupt.cancel(self.home).await;
                    Ok(READER_LEFT)
                }
            }
            ended => ended,
        }
    }

    async fn relay(&mut self, mut events: Streaming<Event>, interrupt: &Interrupt) -> Result<u8> {
        let mut open: Option<Question> = None;
        loop {
            let typed = async {
                match (&open, &mut self.terminal) {
                    (Some(_), Some(terminal)) => terminal.typed().await,
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                event = events.message() => {
                    let Some(event) = event? else { bail!("the daemon stopped before the end") };
                    if let Some(Kind::Started(started)) = &event.kind {
                        let _ = interrupt.target.set(started.id.clone());
                    }
                    if let Some(code) = self.show(event, &mut open)? {
                        return Ok(code);
                    }
                }
                typed = typed => {
                    let line = match typed {
                        Typed::HungUp => return Ok(HUNG_UP),
                        Typed::Line(line) => line.trim().to_lowercase(),
                        Typed::EndOfInput => self.write_to_terminal("\n").map(|()| String::new())?,
                    };
                    open = self.reply(open.take().unwrap_or_default(), &line).await?;
                }
            }
        }
    }

    /// Returns the question if it is still open.
    async fn reply(&mut self, question: Question, line: &str) -> Result<Option<Question>> {
        let answer = match (line, &mut self.terminal) {
            ("d" | "diff", Some(terminal)) if question.has_details => {
                let diff =
                    self.client.details(DetailsRequest { question: question.id.clone() }).await?.into_inner().diff;
                let colour = terminal.wants_colour();
                terminal.write(&render::diff(&diff, colour))?;
                terminal.prompt(&render::prompt(&question, colour))?;
                return Ok(Some(question));
            }
            _ if !question.options.is_empty() => line.parse::<usize>().map_or("no", |_| line),
            ("y" | "yes", _) => "yes",
            ("a" | "always", _) if question.always.is_some() => "always",
            _ => "no",
        };
        if !self
            .client
            .answer(AnswerRequest { question: question.id, answer: answer.to_owned() })
            .await?
            .get_ref()
            .accepted
        {
            screen::note("That question was already settled.");
        }
        Ok(None)
    }

    /// Returns the exit code at the last event.
    fn show(&mut self, event: Event, open: &mut Option<Question>) -> Result<Option<u8>> {
        self.renderer.show(&event, self.terminal.is_some())?;
        match (event.kind, &mut self.terminal) {
            (Some(Kind::Question(question)), Some(terminal)) => {
                terminal.prompt(&render::question(&question, terminal.wants_colour()))?;
                *open = Some(question);
            }
            // Settled without this terminal: by a cancel, or from another one.
            (Some(Kind::Answered(answered)), Some(terminal)) if open.is_some() => {
                terminal.write(&format!("{}\n", render::answer(&answered)))?;
                *open = None;
            }
            (Some(Kind::Finished(finished)), _) => return Ok(Some(finished.exit_code as u8)),
            _ => {}
        }
        Ok(None)
    }

    fn write_to_terminal(&self, text: &str) -> Result<()> {
        Ok(self.terminal.iter().try_for_each(|terminal| terminal.write(text))?)
    }
}
