//! `devhelp` with no arguments: an interactive session that reads one prompt at a time.

mod resume;
mod shell;

use anyhow::Result;
use devhelp_proto::text::visible;
use devhelp_proto::v1::{AskRequest, DescribeReply, DescribeRequest, EndingStatus, ListJobsRequest, ModelKind, Usage};
use devhelp_proto::{bad_input, exit};

use self::shell::CommandsRun;
use super::{Invocation, ask, changes, jobs, tasks};
use crate::cli::{EngineOption, JobsCommand, RunOptions, SCRATCH, TurnOptions, step_id};
use crate::follow::{EXIT_HUNG_UP, Follower, Unsent};
use crate::interrupt::{self, AfterCtrlC};
use crate::line_editor::{LineEditor, SLASH_COMMANDS};
use crate::render::{self, Folded, Human, Layout, QUIET, words};
use crate::screen::{self, Capabilities};
use crate::terminal::Terminal;
use crate::{error, table, wrap};

const KEY_HELP: [[&str; 2]; 8] = [
    ["!COMMAND", "Run a command in the sandbox"],
    ["@FILE", "Send a file with your message"],
    ["Tab", "Complete a task, an @file or a command"],
    ["Up, Ctrl-R", "Go through earlier prompts, or search them"],
    ["Alt-Enter", "Start a new line"],
    ["Ctrl-O", "Show output that is folded"],
    ["Esc, Ctrl-C", "Stop the turn"],
    ["Ctrl-D", "Leave"],
];

struct Conversation<'a> {
    invocation: &'a Invocation,
    /// The options that the next turn is sent with.
    turn: TurnOptions,
    editor: LineEditor,
    unsent: Unsent,
    folded: Folded,
    commands_run: CommandsRun,
}

enum LineOutcome {
    /// The line was handled, with this exit code.
    Handled(u8),
    Quit,
}

pub async fn run(invocation: &Invocation, turn: TurnOptions) -> Result<u8> {
    let description = describe(invocation, &turn).await?;
    print_heading(&description);
    print_hint("Say what you want. /help shows more, and Ctrl-D leaves.");
    let mut conversation = Conversation {
        invocation,
        turn,
        editor: LineEditor::new(&invocation.home, invocation.dir()?, &description.prompts)?,
        unsent: Unsent::default(),
        folded: Folded::default(),
        commands_run: CommandsRun::default(),
    };
    if let Some(session) = &description.session {
        conversation.set_session(session.id.clone());
        resume::show_last_exchange(invocation, &session.id).await?;
    }

    while let Some(line) = conversation.next_line()? {
        match conversation.handle_line(line.trim()).await {
            Ok(LineOutcome::Quit) => break,
            Ok(LineOutcome::Handled(EXIT_HUNG_UP)) => return Ok(EXIT_HUNG_UP),
            Ok(LineOutcome::Handled(_)) => {}
            Err(error) => {
                error::report(&error);
            }
        }
        if interrupt::received_sigterm() {
            return Ok(exit::INTERRUPTED);
        }
    }
    conversation.print_resume_hint();
    // Leaving must not fail because the daemon has gone.
    let _ = print_running_jobs(invocation, &description.workspace).await;
    Ok(exit::DONE)
}

impl Conversation<'_> {
    /// A line that was typed during the last turn comes first.
    fn next_line(&mut self) -> Result<Option<String>> {
        if let Some(line) = self.unsent.lines.pop_front() {
            screen::out(format!("\n> {}\n", visible(&line)))?;
            return Ok(Some(line));
        }
        self.editor
            .read(std::mem::take(&mut self.unsent.partial_line), &mut self.folded)
    }

    async fn handle_line(&mut self, line: &str) -> Result<LineOutcome> {
        if let Some(command) = line.strip_prefix('!') {
            return Ok(LineOutcome::Handled(self.run_command(command.trim()).await?));
        }
        let Some((name, argument)) = parse_command(line) else {
            return Ok(LineOutcome::Handled(self.take_turn(line, |_| {}).await?));
        };
        let exit_code = match (name, argument) {
            ("exit" | "quit", "") => return Ok(LineOutcome::Quit),
            ("help" | "", _) => print_help()?,
            ("tasks", query) => tasks::list(self.invocation, query.to_owned()).await?,
            ("undo" | "redo", _) if describe(self.invocation, &self.turn).await?.scratch => {
                bad_input!("a scratch session has changed no real file. /new leaves its changes behind")
            }
            ("undo", "--list") => changes::list(self.invocation).await?,
            ("undo", id) => changes::undo(self.invocation, parse_step_id(id)?).await?,
            ("redo", id) => changes::redo(self.invocation, parse_step_id(id)?).await?,
            ("diff", "") => changes::diff(self.invocation, Some(self.session().await?)).await?,
            ("apply", paths) => {
                let Some(only) = shlex::split(paths) else {
                    bad_input!("a quote in `{paths}` is not closed");
                };
                changes::apply(self.invocation, Some(self.session().await?), only).await?
            }
            ("model", model) => self.show_or_set_model(model).await?,
            ("cost", "") => self.show_cost().await?,
            ("new", "") => self.start_new_session().await?,
            ("compact", "") => self.take_turn("", |request| request.compact = true).await?,
            ("effort", level) => self.show_or_set_effort(level),
            ("jobs", words) => jobs::run(self.invocation, parse_jobs_command(words)?).await?,
            ("plan", "") => self.toggle_plan(),
            ("plan", prompt) => self.take_turn(prompt, |request| request.plan = true).await?,
            ("resume" | "sessions", query) => self.resume(query).await?,
            ("compact" | "cost" | "diff" | "new" | "exit" | "quit", _) => bad_input!("/{name} takes nothing after it"),
            _ => bad_input!("there is no command /{name}. /help lists them"),
        };
        Ok(LineOutcome::Handled(exit_code))
    }

    async fn take_turn(&mut self, prompt: &str, adjust: impl FnOnce(&mut AskRequest)) -> Result<u8> {
        let invocation = self.invocation;
        let commands = if prompt.is_empty() {
            CommandsRun::default()
        } else {
            std::mem::take(&mut self.commands_run)
        };
        let terminal = Terminal::open();
        let mut request = ask::build_request(
            invocation,
            &self.turn,
            terminal.as_ref(),
            prompt.to_owned(),
            commands.report,
        )?;
        request.caller.get_or_insert_default().typed_commands = commands.lines;
        adjust(&mut request);
        // Each turn connects afresh, because the daemon may have been replaced since the last one.
        let mut client = invocation.connect().await?;

        let mut renderer = Human::new(Layout::Conversation);
        let mut follower = Follower::new(&invocation.home, &client, terminal, &mut renderer);
        follower.after_ctrl_c = AfterCtrlC::Continue;
        let result = follower.follow(client.ask(request)).await;
        let Follower {
            id,
            mut unsent,
            final_status,
            ..
        } = follower;
        self.folded = renderer.take_folded();
        if let Some(id) = id {
            // Only the first message asks for a plan.
            self.turn.plan = false;
            self.set_session(id);
        }
        // Whoever stops a turn does not want the next one to start by itself.
        if final_status == EndingStatus::Interrupted {
            let queued = self.unsent.lines.drain(..).chain(unsent.lines.drain(..));
            self.unsent.partial_line += &queued.map(|line| line + "\n").collect::<String>();
        }
        self.unsent.lines.extend(unsent.lines);
        self.unsent.partial_line += &unsent.partial_line;
        result
    }

    async fn run_command(&mut self, command: &str) -> Result<u8> {
        if command.is_empty() {
            bad_input!("write a command after the `!`, as in `!git status`");
        }
        let description = describe(self.invocation, &self.turn).await?;
        if description.scratch {
            bad_input!("`!` works on the real files, which a scratch session leaves alone. Ask the model to run it");
        }
        let options = RunOptions {
            allow: self.turn.allow.clone(),
            sandbox: EngineOption {
                engine: description.engine.clone(),
            },
            ..RunOptions::default()
        };
        let exit_code = shell::run_line(self.invocation, command, options, &mut self.commands_run).await;
        // The builtin model would take the report for a log to explain.
        if description.model_kind() != ModelKind::Hosted {
            self.commands_run = CommandsRun::default();
        }
        exit_code
    }

    async fn resume(&mut self, query: &str) -> Result<u8> {
        let workspace = describe(self.invocation, &self.turn).await?.workspace;
        let Some(id) = resume::pick(self.invocation, &mut self.editor, &workspace, query).await? else {
            return Ok(exit::DONE);
        };
        self.print_resume_hint();
        // That session goes on with its own model and sandbox.
        (self.turn.model, self.turn.sandbox) = (None, None);
        self.commands_run = CommandsRun::default();
        self.set_session(id.clone());
        print_heading(&describe(self.invocation, &self.turn).await?);
        resume::show_last_exchange(self.invocation, &id).await?;
        Ok(exit::DONE)
    }

    fn toggle_plan(&mut self) -> u8 {
        self.turn.plan = !self.turn.plan;
        print_hint(match self.turn.plan {
            true => "The model answers your next message with a plan. /plan takes that back.",
            false => "The model gives no plan first.",
        });
        exit::DONE
    }

    fn show_or_set_effort(&mut self, level: &str) -> u8 {
        match level {
            "" => {}
            "default" => self.turn.effort = None,
            _ => self.turn.effort = Some(level.to_owned()),
        }
        let effort = self.turn.effort.as_deref().unwrap_or("default");
        print_hint(&format!(
            "Effort: {effort}. /effort takes low, medium, high, off, default, or your provider's word."
        ));
        exit::DONE
    }

    async fn session(&self) -> Result<String> {
        match describe(self.invocation, &self.turn).await?.session {
            Some(session) => Ok(session.id),
            None => bad_input!("this session has not begun, so it has no draft"),
        }
    }

    fn set_session(&mut self, id: String) {
        self.turn.session = Some(id);
        self.turn.resume = false;
    }

    async fn start_new_session(&mut self) -> Result<u8> {
        let current = describe(self.invocation, &self.turn).await?;
        self.print_resume_hint();

        // The sandbox and model carry over. Otherwise the new session could start changing real files, or move from a
        // local model to a hosted one.
        self.turn.sandbox = if current.scratch {
            Some(SCRATCH.to_owned())
        } else {
            current.engine
        };
        self.turn.model = Some(current.model);
        self.turn.session = None;
        self.commands_run = CommandsRun::default();
        print_hint("The next message starts a new session.");
        Ok(exit::DONE)
    }

    async fn show_or_set_model(&mut self, name: &str) -> Result<u8> {
        let mut turn = self.turn.clone();
        if !name.is_empty() {
            turn.model = Some(name.to_owned());
        }
        // The daemon refuses an invalid name here, before the conversation adopts it.
        let model = describe(self.invocation, &turn).await?.model;
        if turn.model != self.turn.model {
            self.commands_run = CommandsRun::default();
        }
        self.turn = turn;

        if name.is_empty() {
            print_hint(&format!(
                "Model: {model}. `/model PROVIDER/ID` or `/model builtin` changes it."
            ));
        } else {
            print_hint(&format!("Model: {model}"));
        }
        Ok(exit::DONE)
    }

    async fn show_cost(&self) -> Result<u8> {
        let description = describe(self.invocation, &self.turn).await?;
        let session = description.session.unwrap_or_default();
        if session.input_tokens == 0 {
            print_hint("This session has used no tokens.");
            return Ok(exit::DONE);
        }

        let usage = Usage {
            input: session.input_tokens,
            cache_read: session.cached_tokens,
            output: session.output_tokens,
            cache_write: 0,
        };
        let summary = render::usage_summary(&usage, session.cost);
        let caveat = if session.cost.is_none() {
            ", at a price that is not known"
        } else {
            ""
        };
        print_hint(&format!("This session: {summary}{caveat}."));
        Ok(exit::DONE)
    }

    fn print_resume_hint(&self) {
        let Some(id) = &self.turn.session else { return };
        let model_option = match &self.turn.model {
            Some(model) => format!(" --model {model}"),
            None => String::new(),
        };
        print_hint(&format!(
            "`devhelp --session {id}{model_option}` returns to this session."
        ));
    }
}

async fn print_running_jobs(invocation: &Invocation, workspace: &str) -> Result<()> {
    let mut client = invocation.connect().await?;
    let jobs = client.list_jobs(ListJobsRequest::default()).await?.into_inner().jobs;
    for job in jobs.iter().filter(|job| job.dir == workspace && job.outcome.is_none()) {
        let (id, command) = (&job.id, &job.command);
        print_hint(&format!("`{command}` still runs. `devhelp jobs stop {id}` stops it."));
    }
    Ok(())
}

/// Asks the daemon which session, model and sandbox a turn with these options would use.
async fn describe(invocation: &Invocation, turn: &TurnOptions) -> Result<DescribeReply> {
    let request = DescribeRequest {
        caller: Some(invocation.caller()?),
        session: turn.session.clone(),
        continue_latest: turn.resume,
        model: turn.model.clone(),
        scratch: turn.wants_scratch(),
        engine: turn.engine(),
    };
    let mut client = invocation.connect().await?;
    Ok(client.describe(request).await?.into_inner())
}

fn print_heading(description: &DescribeReply) {
    let session = description.session.as_ref().map(|session| session.id.as_str());
    let columns = screen::columns(std::io::stderr());
    print_hint(&words::brief_heading(
        &description.sandbox,
        &description.model,
        session,
        columns,
    ));
}

/// Whether the line is for devhelp itself, and not for a model.
pub fn is_command(line: &str) -> bool {
    line.starts_with('!') || parse_command(line).is_some()
}

fn parse_jobs_command(words: &str) -> Result<Option<JobsCommand>> {
    let (action, id) = match words.split_once(' ') {
        Some((action, id)) => (action, Some(id.trim().to_owned())),
        None => (words, None),
    };
    Ok(match action {
        "" => None,
        "stop" => Some(JobsCommand::Stop { id }),
        "logs" => Some(JobsCommand::Logs { id, follow: false }),
        _ => bad_input!("/jobs takes `stop ID` or `logs ID`"),
    })
}

/// Splits a slash command into its name and its argument. Returns `None` if the line is a prompt.
fn parse_command(line: &str) -> Option<(&str, &str)> {
    if ["help", "exit", "quit"].contains(&line) {
        return Some((line, ""));
    }
    let (first_word, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = first_word.strip_prefix('/')?;
    // An absolute path also starts with a slash.
    if !name.chars().all(char::is_alphabetic) {
        return None;
    }
    Some((name, argument.trim()))
}

fn parse_step_id(argument: &str) -> Result<Option<String>> {
    if argument.is_empty() {
        return Ok(None);
    }
    match step_id::parse(argument) {
        Ok(id) => Ok(Some(id)),
        Err(problem) => bad_input!("{argument}: {problem}"),
    }
}

fn print_help() -> Result<u8> {
    let rows = SLASH_COMMANDS.iter().chain(&KEY_HELP).map(|row| row.map(str::to_owned));
    screen::out(table::format(rows))?;
    Ok(exit::DONE)
}

fn print_hint(line: &str) {
    let display = Capabilities::of(&std::io::stderr());
    screen::note(&display.styled(&wrap::sentence(&visible(line), "  ", display.columns), QUIET));
}
