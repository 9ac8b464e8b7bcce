//! One module for each group of subcommands. Each subcommand's function returns the process's exit code.

mod approvals;
mod ask;
mod audit;
mod changes;
mod conversation;
mod daemon;
mod doctor;
mod grants;
mod invocation;
mod jobs;
mod manual;
mod mcp;
mod prompts;
mod run;
mod sessions;
mod setup;
mod task_help;
mod tasks;
mod unquoted;

use anyhow::Result;
pub use conversation::is_command as is_conversation_command;
use devhelp_proto::bad_input;
use devhelp_proto::question::Answer;
pub use unquoted::offer_as_prompt;

use self::invocation::Invocation;
use crate::cli::{AllowOptions, ArgvCommand, AuditCommand, Cli, Command, PromptsCommand, TurnOptions};
use crate::{completion, shell_init};

pub async fn run(cli: Cli) -> Result<u8> {
    let command = match cli.command {
        Some(command) => merge_leading_options(command, cli.turn)?,
        None => Command::Ask(cli.turn),
    };
    if cli.global.dry_run && !supports_dry_run(&command) {
        bad_input!("--dry-run goes with a prompt, `setup`, `run`, `exec`, `argv run`, `undo`, `redo` or `apply`");
    }
    dispatch(&mut Invocation::new(cli.global)?, command).await
}

fn supports_dry_run(command: &Command) -> bool {
    matches!(
        command,
        Command::Ask(_)
            | Command::Run { .. }
            | Command::Exec { .. }
            | Command::Argv(_)
            | Command::Undo { .. }
            | Command::Setup { .. }
            | Command::Redo { .. }
            | Command::Apply { .. }
    )
}

async fn dispatch(invocation: &mut Invocation, command: Command) -> Result<u8> {
    match command {
        Command::Ask(turn) => ask::ask(invocation, turn).await,
        Command::Tasks { query } => tasks::list(invocation, query.join(" ")).await,
        Command::Setup { yes, sandbox } => setup::run(invocation, yes, sandbox.engine).await,
        Command::Init => tasks::init(invocation).await,
        Command::Trust => tasks::trust(invocation).await,
        Command::Run {
            task,
            args,
            options,
            help,
        } => match task {
            None => task_help::of_run(),
            Some(task) if help => task_help::of_task(invocation, task).await,
            Some(task) => run::task(invocation, task, args, options).await,
        },
        Command::Exec { options, argv } => run::program(invocation, argv, options).await,
        Command::Argv(ArgvCommand::Preview { file }) => run::preview(invocation, &file),
        Command::Argv(ArgvCommand::Run { file, options }) => run::command(invocation, &file, options).await,
        Command::Undo { list: true, .. } => changes::list(invocation).await,
        Command::Undo { id, .. } => changes::undo(invocation, id).await,
        Command::Redo { id } => changes::redo(invocation, id).await,
        Command::Diff(holder) => changes::diff(invocation, holder.id.or(holder.session)).await,
        Command::Apply { holder, only } => changes::apply(invocation, holder.id.or(holder.session), only).await,
        Command::Grants { action } => grants::run(invocation, action).await,
        Command::Sessions { action, page } => sessions::run(invocation, action, &page).await,
        Command::Attach { id } => sessions::attach(invocation, id).await,
        Command::Cancel { id } => sessions::cancel(invocation, id).await,
        Command::Approvals => approvals::list(invocation).await,
        Command::Approve {
            id, value: Some(value), ..
        } => approvals::give_value(invocation, &id, value).await,
        Command::Approve { id, always, option, .. } => {
            let answer = match option {
                Some(number) => Answer::Option(number.into()),
                None if always => Answer::Always,
                None => Answer::Yes,
            };
            approvals::answer(invocation, &id, answer, None).await
        }
        Command::Deny { id, reason } => approvals::answer(invocation, &id, Answer::No, reason).await,
        Command::Jobs { action } => jobs::run(invocation, action).await,
        Command::Audit { action, filter, page } => match action {
            Some(AuditCommand::Gaps) => audit::gaps(invocation).await,
            None => audit::show(invocation, filter, &page).await,
        },
        Command::Prompts { action, prompt } => match action {
            Some(PromptsCommand::Export { project }) => prompts::export(invocation, project).await,
            None => prompts::show(invocation, prompt.unwrap_or_default()).await,
        },
        Command::Daemon(action) => daemon::run(invocation, action).await,
        Command::Doctor { model, sandbox } => doctor::run(invocation, model, sandbox).await,
        Command::Mcp => mcp::serve(invocation),
        Command::Completions { shell } => completion::print_script(shell),
        Command::ShellInit { shell } => shell_init::print_script(shell),
        Command::Man { out } => manual::write(out.as_deref()),
    }
}

/// Moves the options that precede a subcommand's name into the subcommand, and refuses any that it would ignore.
fn merge_leading_options(mut command: Command, mut leading: TurnOptions) -> Result<Command> {
    if let Command::Ask(turn) = command {
        return Ok(Command::Ask(merge_turn_options(leading, turn)));
    }
    match &mut command {
        Command::Run { options, .. }
        | Command::Exec { options, .. }
        | Command::Argv(ArgvCommand::Run { options, .. }) => {
            merge_allow_options(&mut options.allow, std::mem::take(&mut leading.allow));
            merge_engine(&mut options.sandbox.engine, &mut leading);
        }
        Command::Setup { sandbox, .. } => merge_engine(&mut sandbox.engine, &mut leading),
        Command::Diff(holder) | Command::Apply { holder, .. } => {
            holder.session = holder.session.take().or(leading.session.take());
            // `--continue` selects the latest session, which these commands do by default.
            leading.resume = false;
        }
        Command::Doctor { model, sandbox } => {
            *model = model.take().or(leading.model.take());
            merge_engine(sandbox, &mut leading);
        }
        _ => {}
    }
    if leading != TurnOptions::default() {
        bad_input!("those options go with a prompt, not with a subcommand. If you meant a prompt, put it in quotes");
    }
    Ok(command)
}

fn merge_engine(engine: &mut Option<String>, leading: &mut TurnOptions) {
    if leading.engine().is_some() {
        *engine = engine.take().or(leading.sandbox.take());
    }
}

/// An option after `ask` overrides the same option before it.
fn merge_turn_options(leading: TurnOptions, mut trailing: TurnOptions) -> TurnOptions {
    merge_allow_options(&mut trailing.allow, leading.allow);
    TurnOptions {
        effort: trailing.effort.or(leading.effort),
        words: [leading.words, trailing.words].concat(),
        model: trailing.model.or(leading.model),
        session: trailing.session.or(leading.session),
        resume: trailing.resume || leading.resume,
        max_steps: trailing.max_steps.or(leading.max_steps),
        max_cost: trailing.max_cost.or(leading.max_cost),
        sandbox: trailing.sandbox.or(leading.sandbox),
        review: trailing.review.or(leading.review),
        plan: trailing.plan || leading.plan,
        detach: trailing.detach || leading.detach,
        allow: trailing.allow,
    }
}

fn merge_allow_options(allow: &mut AllowOptions, extra: AllowOptions) {
    allow.tasks.extend(extra.tasks);
    allow.hosts.extend(extra.hosts);
    allow.changes |= extra.changes;
}
