//! Reads the fields of requests.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::audit::Filter;
use devhelp_base::caller::{Caller, ShellFailure, Window};
use devhelp_base::time::format_time;
use devhelp_gate::{Direction, Request, Subject, TaskCall, UndoRequest};
use devhelp_proto::command::from_json;
use devhelp_proto::exit::BadInput;
use devhelp_proto::question::Answer;
use devhelp_proto::v1::run_request::Subject as WireSubject;
use devhelp_proto::{bad_input, v1};

use crate::run::Action;

const DEFAULT_UMASK: u32 = 0o022;

pub fn caller(caller: Option<v1::Caller>) -> Result<Caller> {
    let Some(caller) = caller else {
        bad_input!("the request has no `caller`")
    };
    let env = caller
        .env
        .into_iter()
        .map(|(name, value)| (name, OsString::from_vec(value)))
        .collect();
    Ok(Caller {
        dir: caller.dir.into(),
        env,
        interactive: caller.interactive,
        umask: caller.umask.unwrap_or(DEFAULT_UMASK),
        rlimits: caller.rlimits.unwrap_or_default().into(),
        window: caller.window.map(|window| Window {
            rows: window.rows as u16,
            columns: window.columns as u16,
            shows_output: window.shows_output,
            shows_answer: window.shows_answer,
        }),
        shell_failure: caller.shell_failure.map(shell_failure).transpose()?,
        typed_commands: caller.typed_commands,
    })
}

fn shell_failure(failure: v1::ShellFailure) -> Result<ShellFailure> {
    if !["bash", "zsh", "fish"].contains(&failure.shell.as_str()) {
        bad_input!("`shell_failure.shell` must be bash, zsh or fish");
    }
    Ok(ShellFailure {
        shell: failure.shell,
        command: failure.command,
        dir: failure.dir.into(),
        exit_code: failure.exit_code,
        age: Duration::from_secs(failure.age_seconds),
    })
}

pub fn action(subject: Option<WireSubject>, escalate: Option<String>, background: bool) -> Result<Action> {
    let subject = match subject {
        Some(WireSubject::Task(v1::TaskCall { task, args })) => Subject::Task(TaskCall { task, args }),
        Some(WireSubject::Command(command)) => Subject::Command(command.try_into()?),
        Some(WireSubject::Undo(v1::Undo { id })) => {
            return Ok(Action::Undo(UndoRequest {
                direction: Direction::Undo,
                id,
            }));
        }
        Some(WireSubject::Redo(v1::Redo { id })) => {
            return Ok(Action::Undo(UndoRequest {
                direction: Direction::Redo,
                id,
            }));
        }
        Some(WireSubject::Apply(v1::Apply { session, only })) => return Ok(Action::Apply { session, only }),
        None => bad_input!("the request has no subject"),
    };
    Ok(Action::Dispatch(Box::new(Request {
        subject,
        escalate: from_json("escalate", escalate.into())?,
        background,
        reason: None,
        call: None,
    })))
}

/// Reads the typed answer if there is one, and otherwise the text.
pub fn answer(typed: Option<v1::Answer>, text: &str) -> Result<Answer, BadInput> {
    if let Some(typed) = typed {
        return Answer::try_from(typed).map_err(|_| BadInput("`typed_answer` has no known `kind`".to_owned()));
    }
    match text.parse() {
        Ok(number) => Ok(Answer::Option(number)),
        Err(_) => from_json("answer", text.into()),
    }
}

pub fn audit_filter(request: v1::ReadAuditRequest) -> Result<Filter> {
    Ok(Filter {
        since: audit_time("since", request.since)?,
        until: audit_time("until", request.until)?,
        session: request.session,
        task: request.task,
        decision: from_json("decision", request.decision.into())?,
    })
}

/// Rewrites an RFC 3339 time in the form that the audit log uses.
fn audit_time(field: &str, text: Option<String>) -> Result<Option<String>> {
    let time: Option<jiff::Timestamp> = from_json(field, text.into())?;
    Ok(time.map(format_time))
}

/// In a request, a limit of 0 means all rows.
pub fn row_limit(limit: u32) -> u32 {
    if limit == 0 { u32::MAX } else { limit }
}
