//! Converts events. Each text field beside a typed one is derived from the same value, so the two always agree.

use devhelp_agent::BUILTIN;
use devhelp_base::event::{Announcement, Ending, Event, Question, Status, Stream, TodoItem, TodoStatus};
use devhelp_base::outcome::Outcome;
use devhelp_base::usage::Usage;
use devhelp_proto::confinement::Confinement;
use devhelp_proto::decision::Approver;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::{RELAY_PREFIX, v1, wire};

pub fn event(seq: u64, event: Event) -> v1::Event {
    v1::Event {
        seq,
        kind: Some(event_kind(event)),
    }
}

fn event_kind(event: Event) -> Kind {
    match event {
        Event::Started {
            id,
            workspace,
            sandbox,
            model,
            prompt,
            is_silent,
        } => Kind::Started(v1::Started {
            id,
            workspace,
            sandbox,
            model_kind: model_kind(&model).into(),
            model,
            prompt,
            is_silent,
        }),
        Event::Told(text) => Kind::Told(v1::Text { text }),
        Event::Drafted {
            summary,
            diff,
            total_paths,
        } => Kind::Drafted(v1::Drafted {
            summary,
            diff,
            total_paths,
        }),
        Event::Text(text) => Kind::Text(v1::Text { text }),
        Event::Reasoning(text) => Kind::Reasoning(v1::Text { text }),
        Event::Notice(text) => Kind::Notice(v1::Text { text }),
        Event::Result(text) => Kind::Result(v1::Text { text }),
        Event::Tool {
            name,
            summary,
            subagent,
            call,
        } => Kind::Tool(v1::Tool {
            name,
            summary,
            subagent,
            call,
        }),
        Event::Todo(items) => Kind::Todo(v1::Todo {
            items: items.into_iter().map(todo_item).collect(),
        }),
        Event::Running(announcement) => Kind::Running(running(announcement)),
        Event::WouldRun(announcement) => Kind::WouldRun(running(announcement)),
        Event::Output(stream, text) => Kind::Output(output(stream, text.into_bytes())),
        Event::RawOutput(stream, data) => Kind::Output(output(stream, data)),
        Event::Downloading { done, total } => Kind::Downloading(v1::Downloading { done, total }),
        Event::Gap(bytes) => Kind::Gap(v1::Gap { bytes }),
        Event::Applied {
            summary,
            can_be_undone,
            diff,
            approved_by,
        } => Kind::Applied(v1::Applied {
            summary,
            can_be_undone,
            diff,
            approved_by: approver(approved_by).into(),
        }),
        Event::Exited {
            dispatch,
            outcome,
            confinement,
        } => Kind::Exited(exited(dispatch, &outcome, confinement)),
        Event::Question { id, question: asked } => Kind::Question(question(id, asked)),
        Event::Job { id, output } => Kind::Job(v1::JobStarted { id, output }),
        Event::Answered { id, answer, by } => Kind::Answered(v1::Answered {
            id,
            answer: answer.to_string(),
            typed_answer: Some(answer.into()),
            by: wire::name(by),
            typed_by: v1::Decider::from(by).into(),
        }),
        Event::Step {
            number,
            usage,
            cost,
            subagent,
            context_tokens,
        } => Kind::Step(v1::Step {
            number,
            usage: usage.map(token_usage),
            cost,
            subagent,
            context_tokens,
        }),
        Event::Finished(ending) => Kind::Finished(finished(ending)),
    }
}

pub fn model_kind(model_name: &str) -> v1::ModelKind {
    if model_name.is_empty() {
        v1::ModelKind::None
    } else if model_name == BUILTIN {
        v1::ModelKind::Builtin
    } else if model_name.starts_with(RELAY_PREFIX) {
        v1::ModelKind::Agent
    } else {
        v1::ModelKind::Hosted
    }
}

pub fn question(id: String, question: Question) -> v1::Question {
    let typed_always = question.always.map_or(v1::AlwaysScope::Unspecified, Into::into);
    v1::Question {
        id,
        prompt: question.kind.prompt().to_owned(),
        kind: v1::QuestionKind::from(question.kind).into(),
        lines: question.lines(),
        parts: question.parts.into_iter().map(Into::into).collect(),
        always: question.always.map(|always| always.meaning().to_owned()),
        typed_always: typed_always.into(),
        has_details: question.has_details,
        options: question.options,
        diff: question.diff,
    }
}

fn todo_item(item: TodoItem) -> v1::TodoItem {
    let status = match item.status {
        TodoStatus::Pending => v1::TodoStatus::Pending,
        TodoStatus::InProgress => v1::TodoStatus::InProgress,
        TodoStatus::Done => v1::TodoStatus::Done,
    };
    v1::TodoItem {
        text: item.text,
        status: wire::name(status),
        typed_status: status.into(),
    }
}

fn running(announcement: Announcement) -> v1::Running {
    let confinement = announcement.confinement;
    v1::Running {
        dispatch: announcement.dispatch,
        call: announcement.call,
        task: announcement.task,
        argv: announcement.argv,
        script: announcement.script,
        dir: announcement.dir,
        confinement: confinement.as_ref().map(Confinement::to_string).unwrap_or_default(),
        typed_confinement: confinement.map(Into::into),
        has_terminal: announcement.has_terminal,
        approved_by: approver(announcement.approved_by).into(),
    }
}

fn approver(approver: Option<Approver>) -> v1::Approver {
    approver.map_or(v1::Approver::Unspecified, Into::into)
}

fn output(stream: Stream, data: Vec<u8>) -> v1::Output {
    let wire_stream = match stream {
        Stream::Stdout => v1::OutputStream::Stdout,
        Stream::Stderr => v1::OutputStream::Stderr,
        Stream::Terminal => v1::OutputStream::Terminal,
    };
    v1::Output::new(wire_stream, data)
}

fn exited(dispatch: String, outcome: &Outcome, confinement: Confinement) -> v1::Exited {
    v1::Exited {
        dispatch,
        exit_code: outcome.exit_code,
        signal: outcome.signal_name(),
        timed_out: outcome.timed_out,
        duration_ms: outcome.duration_ms,
        summary: outcome.to_string(),
        confinement: confinement.describe_ended(outcome.tried_network),
        typed_confinement: Some(confinement.into()),
        tried_network: outcome.tried_network,
        stopped_for_job: outcome.stopped_for_job,
    }
}

fn finished(ending: Ending) -> v1::Finished {
    let status = ending_status(ending.status);
    v1::Finished {
        status: wire::name(status),
        typed_status: status.into(),
        exit_code: ending.exit_code.into(),
        steps: ending.steps,
        usage: ending.usage.map(token_usage),
        message: ending.message,
        cost: ending.cost,
    }
}

pub(super) fn ending_status(status: Status) -> v1::EndingStatus {
    match status {
        Status::Done => v1::EndingStatus::Done,
        Status::Failed => v1::EndingStatus::Failed,
        Status::BadInput => v1::EndingStatus::BadInput,
        Status::Limit => v1::EndingStatus::Limit,
        Status::NotApproved => v1::EndingStatus::NotApproved,
        Status::Interrupted => v1::EndingStatus::Interrupted,
    }
}

fn token_usage(usage: Usage) -> v1::Usage {
    v1::Usage {
        input: usage.input,
        cache_read: usage.cache_read,
        cache_write: usage.cache_write,
        output: usage.output,
    }
}
