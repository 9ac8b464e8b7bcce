//! Bare `devhelp`: one session, a prompt at a time.

use anyhow::Result;
use devhelp_proto::text::visible;
use devhelp_proto::v1::{DescribeReply, DescribeRequest, Usage};
use devhelp_proto::{bad_input, exit};

use super::{Invocation, ask, changes, tasks};
use crate::cli::{Sandbox, Turn};
use crate::follow::{Follower, HUNG_UP};
use crate::line_editor::{COMMANDS, LineEditor};
use crate::render::{self, Human, Layout, QUIET};
use crate::screen::{self, Look};
use crate::terminal::Terminal;
use crate::{interrupt, table, wrap};

const KEYS: [[&str; 2]; 6] = [
    ["@FILE", "Send a file with your message"],
    ["Tab", "Complete a task, an @file or a command"],
    ["Up, Ctrl-R", "Go through earlier prompts, or search them"],
    ["Alt-Enter", "Start a new line"],
    ["Ctrl-C", "Stop the turn, or clear the line"],
    ["Ctrl-D", "Leave"],
];

struct Conversation<'a> {
    invocation: &'a Invocation,
    /// The options of each turn.
    turn: Turn,
}

pub async fn converse(invocation: &Invocation, turn: Turn) -> Result<u8> {
    let mut conversation = Conversation { invocation, turn };
    let opening = conversation.describe().await?;
    Human::new(Layout::Conversation).heading(&opening.sandbox, &opening.model)?;
    if let Some(session) = &opening.session {
        say(&format!("Session: {} ({})", session.id, session.title));
        conversation.stay_in(session.id.clone());
    }
    say("Say what you want. /help shows more, and Ctrl-D leaves.");
    let mut editor = LineEditor::new(&invocation.home, invocation.dir()?, &opening.prompts)?;
    while let Some(line) = editor.read()? {
        match conversation.take(line.trim()).await {
            Ok(None) => break,
            Ok(Some(HUNG_UP)) => return Ok(HUNG_UP),
            Ok(Some(_)) => {}
            Err(error) => drop(crate::report(&error)),
        }
        if interrupt::is_terminated() {
            return Ok(exit::INTERRUPTED);
        }
    }
    conversation.say_how_to_return();
    Ok(exit::DONE)
}

fn say(line: &str) {
    let look = Look::of(&std::io::stderr());
    screen::note(&look.styled(&wrap::sentence(&visible(line), "  ", look.columns), QUIET));
}

impl Conversation<'_> {
    /// Returns an exit code, or `None` to leave.
    async fn take(&mut self, line: &str) -> Result<Option<u8>> {
        let (first, rest) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(first, rest)| (first, rest.trim()));
        // A path starts with a slash too.
        let command = first
            .strip_prefix('/')
            .filter(|name| name.chars().all(char::is_alphabetic));
        let command = command.or(Some(line).filter(|word| ["help", "exit", "quit"].contains(word)));
        match (command, rest) {
            (None, _) => return self.ask(line).await.map(Some),
            (Some("exit" | "quit"), "") => return Ok(None),
            (Some("help" | ""), _) => screen::out(table::format(
                COMMANDS.iter().chain(&KEYS).map(|row| row.map(str::to_owned)),
            ))?,
            (Some("tasks"), query) => drop(tasks::list(self.invocation, query.to_owned()).await?),
            (Some("undo" | "redo"), _) if self.describe().await?.scratch => {
                bad_input!("a scratch session has changed no real file. /new leaves its changes behind")
            }
            (Some("undo"), "--list") => drop(changes::list(self.invocation).await?),
            (Some("undo"), id) => return changes::undo(self.invocation, step(id)?).await.map(Some),
            (Some("redo"), id) => return changes::redo(self.invocation, step(id)?).await.map(Some),
            (Some("model"), name) => self.choose_model(name).await?,
            (Some("cost"), "") => self.show_cost().await?,
            (Some("new"), "") => {
                // It must not start changing real files, or move from a local model to a vendor's.
                let DescribeReply { scratch, model, .. } = self.describe().await?;
                self.say_how_to_return();
                (self.turn.sandbox, self.turn.model) = (scratch.then_some(Sandbox::Scratch), Some(model));
                self.turn.session = None;
                say("The next message starts a new session.");
            }
            (Some("cost" | "new" | "exit" | "quit"), _) => bad_input!("{first} takes nothing after it"),
            (Some(_), _) => bad_input!("there is no command {first}. /help lists them"),
        }
        Ok(Some(exit::DONE))
    }

    async fn ask(&mut self, prompt: &str) -> Result<u8> {
        let (invocation, terminal) = (self.invocation, Terminal::find());
        let request = ask::request(
            invocation,
            &self.turn,
            terminal.as_ref(),
            prompt.to_owned(),
            String::new(),
        )?;
        // Anew each time: the daemon may have been replaced meanwhile.
        let (mut client, mut renderer) = (invocation.client().await?, Human::new(Layout::Conversation));
        let mut follower = Follower::new(&invocation.home, &client, terminal, &mut renderer);
        follower.goes_on = true;
        let ended = follower.follow(client.ask(request)).await;
        follower.id.into_iter().for_each(|id| self.stay_in(id));
        ended
    }

    fn stay_in(&mut self, session: String) {
        (self.turn.session, self.turn.resume) = (Some(session), false);
    }

    async fn describe(&self) -> Result<DescribeReply> {
        let Turn {
            session,
            resume,
            model,
            sandbox,
            ..
        } = self.turn.clone();
        let (caller, scratch) = (
            self.invocation.caller(None)?,
            sandbox.map(|sandbox| sandbox == Sandbox::Scratch),
        );
        let request = DescribeRequest {
            caller,
            session,
            continue_latest: resume,
            model,
            scratch,
        };
        Ok(self.invocation.client().await?.describe(request).await?.into_inner())
    }

    async fn choose_model(&mut self, name: &str) -> Result<()> {
        let model = Some(name.to_owned())
            .filter(|name| !name.is_empty())
            .or(self.turn.model.clone());
        let chosen = Conversation {
            invocation: self.invocation,
            turn: Turn {
                model,
                ..self.turn.clone()
            },
        };
        let hint = if name.is_empty() {
            ". `/model PROVIDER/ID` or `/model builtin` changes it."
        } else {
            ""
        };
        say(&format!("Model: {}{hint}", chosen.describe().await?.model));
        self.turn = chosen.turn;
        Ok(())
    }

    async fn show_cost(&self) -> Result<()> {
        match self
            .describe()
            .await?
            .session
            .filter(|session| session.input_tokens > 0)
        {
            None => say("This session has used no tokens."),
            Some(session) => {
                let (input, cache_read, output) = (session.input_tokens, session.cached_tokens, session.output_tokens);
                let used = render::tokens(
                    &Usage {
                        input,
                        cache_read,
                        output,
                        cache_write: 0,
                    },
                    session.cost,
                );
                say(&format!(
                    "This session: {used}{}.",
                    session.cost.map_or(", at a price that is not known", |_| "")
                ));
            }
        }
        Ok(())
    }

    fn say_how_to_return(&self) {
        let model = self
            .turn
            .model
            .as_ref()
            .map(|model| format!(" --model {model}"))
            .unwrap_or_default();
        self.turn
            .session
            .iter()
            .for_each(|id| say(&format!("`devhelp --session {id}{model}` returns to this session.")));
    }
}

fn step(id: &str) -> Result<Option<String>> {
    if id.is_empty() {
        return Ok(None);
    }
    match crate::step_id::parse(id) {
        Ok(id) => Ok(Some(id)),
        Err(problem) => bad_input!("{id}: {problem}"),
    }
}
