//! Converts between the daemon's own types and the generated gRPC ones, which go no further than this layer.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use anyhow::Result;
use devhelp_base::audit::Filter;
use devhelp_base::caller::{Caller, Window};
use devhelp_base::event::{Announcement, Answer, Event, Question};
use devhelp_base::usage::Usage;
use devhelp_gate::{Job, Request, StoredGrant, Subject, UndoRequest};
use devhelp_proto::bad_input;
use devhelp_proto::command::from_json;
use devhelp_proto::exit::BadInput;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{self};
use devhelp_workspace::tasks::{Param, Task};
use serde::Serialize;
use tonic::Status;

use crate::run::Action;
use crate::store::SessionRow;

pub fn status(error: anyhow::Error) -> Status {
    let message = format!("{error:#}");
    // The message travels in a header, which has a size limit of its own.
    let message = &message[..message.floor_char_boundary(2000)];
    if error.is::<BadInput>() {
        Status::invalid_argument(message)
    } else {
        Status::failed_precondition(message)
    }
}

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
        umask: caller.umask.unwrap_or(0o022),
        rlimits: caller.rlimits.unwrap_or_default().into(),
        window: caller.window.map(|window| Window {
            rows: window.rows as u16,
            columns: window.columns as u16,
            shows_output: window.shows_output,
        }),
    })
}

pub fn action(subject: Option<v1::run_request::Subject>, escalate: Option<String>, background: bool) -> Result<Action> {
    use v1::run_request::Subject as Wire;
    let subject = match subject {
        Some(Wire::Task(v1::TaskCall { task, args })) => Subject::Task(devhelp_gate::TaskCall { task, args }),
        Some(Wire::Command(command)) => Subject::Command(command.try_into()?),
        Some(Wire::Undo(undo)) => {
            return Ok(Action::UndoRequest(UndoRequest {
                is_redo: false,
                id: undo.id,
            }));
        }
        Some(Wire::Redo(redo)) => {
            return Ok(Action::UndoRequest(UndoRequest {
                is_redo: true,
                id: redo.id,
            }));
        }
        Some(Wire::Apply(apply)) => return Ok(Action::Apply(apply.session)),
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

pub fn grants(grants: Vec<StoredGrant>) -> v1::GrantsReply {
    let convert = |StoredGrant {
                       id,
                       workspace: dir,
                       created,
                       grant,
                   }| v1::Grant {
        id,
        dir,
        allows: grant.describe(),
        created,
    };
    v1::GrantsReply {
        grants: grants.into_iter().map(convert).collect(),
    }
}

pub fn event(seq: u64, event: Event) -> v1::Event {
    let kind = match event {
        Event::Started {
            id,
            workspace,
            sandbox,
            model,
            prompt,
        } => Kind::Started(v1::Started {
            id,
            workspace,
            sandbox,
            model,
            prompt,
        }),
        Event::Text(text) => Kind::Text(v1::Text { text }),
        Event::Reasoning(text) => Kind::Reasoning(v1::Text { text }),
        Event::Notice(text) => Kind::Notice(v1::Text { text }),
        Event::Result(text) => Kind::Result(v1::Text { text }),
        Event::Tool {
            name,
            summary,
            subagent,
            call: _,
        } => Kind::Tool(v1::Tool {
            name,
            summary,
            subagent,
        }),
        Event::Todo(items) => {
            let items = items.into_iter().map(|item| v1::TodoItem {
                text: item.text,
                status: spelling(item.status),
            });
            Kind::Todo(v1::Todo { items: items.collect() })
        }
        Event::Running(announcement) => Kind::Running(running(announcement)),
        Event::WouldRun(announcement) => Kind::WouldRun(running(announcement)),
        Event::Output(stream, text) => Kind::Output(v1::Output {
            stream: spelling(stream),
            data: text.into_bytes(),
        }),
        Event::RawOutput(stream, data) => Kind::Output(v1::Output {
            stream: spelling(stream),
            data,
        }),
        Event::Downloading { done, total } => Kind::Downloading(v1::Downloading { done, total }),
        Event::Gap(bytes) => Kind::Gap(v1::Gap { bytes }),
        Event::Applied {
            summary,
            can_be_undone,
            diff,
        } => Kind::Applied(v1::Applied {
            summary,
            can_be_undone,
            diff,
        }),
        Event::Exited {
            dispatch,
            outcome,
            confinement,
        } => Kind::Exited(v1::Exited {
            confinement: confinement.describe_ended(outcome.tried_network),
            tried_network: outcome.tried_network,
            dispatch,
            exit_code: outcome.exit_code,
            signal: outcome.signal_name(),
            timed_out: outcome.timed_out,
            duration_ms: outcome.duration_ms,
            summary: outcome.to_string(),
        }),
        Event::Question { id, question: asked } => Kind::Question(question(id, asked)),
        Event::Job { id, output } => Kind::Job(v1::JobStarted { id, output }),
        Event::Answered { id, answer, by } => Kind::Answered(v1::Answered {
            id,
            answer: answer.to_string(),
            by: spelling(by),
        }),
        Event::Step {
            number,
            usage: used,
            cost,
            subagent,
        } => Kind::Step(v1::Step {
            number,
            usage: used.map(usage),
            cost,
            subagent,
        }),
        Event::Finished(ending) => Kind::Finished(v1::Finished {
            status: spelling(ending.status),
            exit_code: ending.exit_code.into(),
            steps: ending.steps,
            usage: ending.usage.map(usage),
            message: ending.message,
            cost: ending.cost,
        }),
    };
    v1::Event { seq, kind: Some(kind) }
}

pub fn question(id: String, question: Question) -> v1::Question {
    v1::Question {
        id,
        lines: question.lines(),
        prompt: question.kind.prompt().to_owned(),
        always: question.always.map(|always| always.meaning().to_owned()),
        has_details: question.has_details,
        options: question.options,
        diff: question.diff,
    }
}

pub fn answer(answer: &str) -> Result<Answer, BadInput> {
    answer
        .parse()
        .map(Answer::Option)
        .or_else(|_| from_json("answer", answer.into()))
}

pub fn job(job: &Job) -> v1::Job {
    let outcome = job.outcome();
    let state = if outcome.is_some() { "done" } else { "running" }.to_owned();
    v1::Job {
        id: job.id.clone(),
        state,
        command: job.command.clone(),
        dir: job.workspace.clone(),
        started: job.started.clone(),
        outcome,
    }
}

pub fn filter(
    v1::ReadAuditRequest {
        since,
        until,
        session,
        task,
        decision,
        ..
    }: v1::ReadAuditRequest,
) -> Result<Filter> {
    let time = |field, time: Option<String>| {
        from_json::<Option<jiff::Timestamp>>(field, time.into()).map(|time| time.map(devhelp_base::time::format_time))
    };
    Ok(Filter {
        since: time("since", since)?,
        until: time("until", until)?,
        session,
        task,
        decision: from_json("decision", decision.into())?,
    })
}

pub fn task(task: &Task) -> v1::Task {
    v1::Task {
        id: task.id.clone(),
        name: task.name.clone(),
        runner: task.runner.to_owned(),
        dir: task.dir.clone(),
        argv: task.argv.clone(),
        description: task.description.clone(),
        source: task.source(),
        params: task.params.iter().map(Param::usage).collect(),
    }
}

pub fn session(session: SessionRow) -> v1::Session {
    let state = if session.waiting {
        "waiting"
    } else if session.running {
        "running"
    } else {
        "done"
    };
    let SessionRow {
        id,
        title,
        workspace: dir,
        model,
        updated,
        input_tokens,
        output_tokens,
        ending,
        cost,
        ..
    } = session;
    v1::Session {
        id,
        state: state.to_owned(),
        title,
        dir,
        model,
        updated,
        input_tokens,
        output_tokens,
        ending,
        cost,
        excerpt: None,
        cached_tokens: session.cached_tokens,
    }
}

fn running(
    Announcement {
        dispatch,
        task,
        argv,
        dir,
        confinement,
        has_terminal,
        call: _,
    }: Announcement,
) -> v1::Running {
    v1::Running {
        dispatch,
        task,
        argv,
        dir,
        confinement: confinement
            .map(|confinement| confinement.to_string())
            .unwrap_or_default(),
        has_terminal,
    }
}

fn usage(
    Usage {
        input,
        cache_read,
        cache_write,
        output,
    }: Usage,
) -> v1::Usage {
    v1::Usage {
        input,
        cache_read,
        cache_write,
        output,
    }
}

/// The API spells a variant as the store does.
pub fn spelling(variant: impl Serialize) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|name| name.as_str().map(str::to_owned))
        .unwrap_or_default()
}
