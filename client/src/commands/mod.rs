//! One module for each group of subcommands. Each returns the exit code.

mod approvals;
mod ask;
mod audit;
mod changes;
mod converse;
mod daemon;
mod doctor;
mod grants;
mod jobs;
mod manual;
mod mcp;
mod prompts;
mod run;
mod sessions;
mod tasks;
mod unquoted;

use std::path::PathBuf;

use anyhow::Result;
use devhelp_proto::bad_input;
use devhelp_proto::home::Home;
use devhelp_proto::v1::{Caller, Window};

pub use unquoted::offer_as_prompt;

use crate::cli::{Argv, Audit, Cli, Command, Consent, Global, Page, Prompts, Turn};
use crate::connect::{self, Client};
use crate::{caller, completion, screen};

/// What every subcommand starts from.
struct Invocation {
    home: Home,
    global: Global,
}

pub async fn run(
    Cli {
        global,
        mut turn,
        command,
    }: Cli,
) -> Result<u8> {
    let command = command.unwrap_or_else(|| Command::Ask(std::mem::take(&mut turn)));
    let command = with_leading_options(command, turn)?;
    let can_preview = matches!(
        command,
        Command::Ask(_)
            | Command::Run { .. }
            | Command::Argv(_)
            | Command::Undo { .. }
            | Command::Redo { .. }
            | Command::Apply(_)
    );
    if global.dry_run && !can_preview {
        bad_input!("--dry-run goes with a prompt, `run`, `argv run`, `undo`, `redo` or `apply`");
    }
    let invocation = &mut Invocation {
        home: Home::locate()?,
        global,
    };
    match command {
        Command::Ask(turn) => ask::ask(invocation, turn).await,
        Command::Tasks { query } => tasks::list(invocation, query.join(" ")).await,
        Command::Trust => tasks::trust(invocation).await,
        Command::Run { task, args, consent } => run::task(invocation, task, args, consent).await,
        Command::Undo { list: true, .. } => changes::list(invocation).await,
        Command::Undo { id, .. } => changes::undo(invocation, id).await,
        Command::Redo { id } => changes::redo(invocation, id).await,
        Command::Diff(scratch) => changes::diff(invocation, scratch.id.or(scratch.session)).await,
        Command::Apply(scratch) => changes::apply(invocation, scratch.id.or(scratch.session)).await,
        Command::Grants { action } => grants::manage(invocation, action).await,
        Command::Argv(Argv::Preview { file }) => run::preview(invocation, &file),
        Command::Argv(Argv::Run { file, consent }) => run::command(invocation, &file, consent).await,
        Command::Sessions { action, page } => sessions::manage(invocation, action, &page).await,
        Command::Approvals => approvals::list(invocation).await,
        Command::Approve { id, always, option } => {
            let answer = option.map_or(if always { "always" } else { "yes" }.to_owned(), |option| {
                option.to_string()
            });
            approvals::settle(invocation, id, answer, None).await
        }
        Command::Deny { id, reason } => approvals::settle(invocation, id, "no".to_owned(), reason).await,
        Command::Jobs { action } => jobs::manage(invocation, action).await,
        Command::Attach { id } => sessions::attach(invocation, id).await,
        Command::Cancel { id } => sessions::cancel(invocation, id).await,
        Command::Audit {
            action: Some(Audit::Gaps),
            ..
        } => audit::gaps(invocation).await,
        Command::Init => tasks::init(invocation).await,
        Command::Audit {
            action: None,
            filter,
            page,
        } => audit::show(invocation, filter, &page).await,
        Command::Prompts { action: None, prompt } => prompts::show(invocation, prompt.unwrap_or_default()).await,
        Command::Prompts {
            action: Some(Prompts::Export { project }),
            ..
        } => prompts::export(invocation, project).await,
        Command::Daemon(action) => daemon::manage(invocation, action).await,
        Command::Doctor { model } => doctor::examine(invocation, model).await,
        Command::Mcp => mcp::serve(invocation),
        Command::Completions { shell } => completion::print_script(shell),
        Command::Man { out } => manual::write(out.as_deref()),
    }
}

/// Takes in the options that stand before a subcommand's name, and refuses any that it would ignore.
fn with_leading_options(mut command: Command, mut leading: Turn) -> Result<Command> {
    match &mut command {
        Command::Ask(Turn { allow, .. })
        | Command::Run {
            consent: Consent { allow, .. },
            ..
        }
        | Command::Argv(Argv::Run {
            consent: Consent { allow, .. },
            ..
        }) => {
            allow.tasks.append(&mut leading.allow.tasks);
            allow.changes |= std::mem::take(&mut leading.allow.changes);
        }
        Command::Diff(scratch) | Command::Apply(scratch) => {
            scratch.session = scratch.session.take().or(leading.session.take());
            leading.resume = false;
        }
        Command::Doctor { model } => *model = model.take().or(leading.model.take()),
        _ => {}
    }
    match command {
        Command::Ask(turn) => Ok(Command::Ask(Turn {
            words: [leading.words, turn.words].concat(),
            model: turn.model.or(leading.model),
            session: turn.session.or(leading.session),
            resume: turn.resume || leading.resume,
            max_steps: turn.max_steps.or(leading.max_steps),
            max_cost: turn.max_cost.or(leading.max_cost),
            sandbox: turn.sandbox.or(leading.sandbox),
            detach: turn.detach || leading.detach,
            allow: turn.allow,
        })),
        _ if leading != Turn::default() => {
            bad_input!("those options go with a prompt, not with a subcommand. If you meant a prompt, put it in quotes")
        }
        other => Ok(other),
    }
}

impl Invocation {
    fn dir(&self) -> Result<PathBuf> {
        caller::directory(self.global.dir.as_deref())
    }

    fn dir_text(&self) -> Result<String> {
        Ok(self.dir()?.to_string_lossy().into_owned())
    }

    fn caller(&self, window: Option<Window>) -> Result<Option<Caller>> {
        Ok(Some(caller::describe(&self.dir()?, window)))
    }

    async fn client(&self) -> Result<Client> {
        Ok(connect::connect(&self.home).await?.client)
    }

    /// People get a screenful or so, and programs everything.
    fn limit(&self, page: &Page) -> u32 {
        page.limit.unwrap_or(if self.global.json { 0 } else { 50 })
    }

    fn note_if_cut(&self, page: &Page, shown: usize) {
        if page.limit.is_none() && shown > 0 && shown == self.limit(page) as usize {
            screen::note(&format!("These are the newest {shown}. `-n 0` shows all."));
        }
    }
}
