//! Converts the rows of listings.

use anyhow::Result;
use devhelp_base::time::format_time;
use devhelp_gate::{Job, StoredGrant};
use devhelp_proto::{v1, wire};
use devhelp_workspace::changes::{self, Entry};
use devhelp_workspace::tasks::{Param, Task};

use super::events::ending_status;
use crate::doctor;
use crate::gaps::{Gap, GapKind};
use crate::store::SessionRow;

pub fn grants(stored_grants: Vec<StoredGrant>) -> v1::GrantsReply {
    let grants = stored_grants.into_iter().map(|stored| v1::Grant {
        id: stored.id,
        dir: stored.workspace,
        allows: stored.grant.describe(),
        created: stored.created,
    });
    v1::GrantsReply {
        grants: grants.collect(),
    }
}

pub fn job(job: &Job) -> v1::Job {
    let outcome = job.outcome();
    let state = match outcome {
        Some(_) => v1::JobState::Done,
        None => v1::JobState::Running,
    };
    v1::Job {
        id: job.id.clone(),
        state: wire::name(state),
        typed_state: state.into(),
        command: job.command.clone(),
        dir: job.workspace.clone(),
        started: job.started.clone(),
        on_copy: job.is_on_copy(),
        engine: job.engine().map(ToString::to_string),
        address: job.forwarded_address(),
        outcome,
    }
}

pub fn task(task: &Task) -> v1::Task {
    v1::Task {
        id: task.id.clone(),
        name: task.name.clone(),
        runner: task.runner.to_owned(),
        dir: task.working_dir().to_owned(),
        argv: task.argv.clone(),
        description: task.description.clone(),
        first_command: task.description.is_none().then(|| task.first_command()).flatten(),
        source: task.source(),
        params: task.params.iter().map(Param::usage).collect(),
    }
}

pub fn session(session: SessionRow) -> v1::Session {
    let state = if session.waiting {
        v1::SessionState::Waiting
    } else if session.running {
        v1::SessionState::Running
    } else {
        v1::SessionState::Done
    };
    // The store keeps a status by its serialised name.
    let typed_ending = match serde_json::from_value(session.ending.clone().into()) {
        Ok(status) => ending_status(status),
        Err(_) => v1::EndingStatus::Unspecified,
    };
    v1::Session {
        id: session.id,
        state: wire::name(state),
        typed_state: state.into(),
        title: session.title,
        dir: session.workspace,
        model: session.model,
        updated: session.updated,
        input_tokens: session.input_tokens,
        output_tokens: session.output_tokens,
        cached_tokens: session.cached_tokens,
        ending: session.ending,
        typed_ending: typed_ending.into(),
        cost: session.cost,
        excerpt: None,
        has_draft: false,
        engine: session.engine,
    }
}

pub fn undo_step(entry: &Entry) -> Result<v1::UndoStep> {
    let state = match entry.state() {
        changes::State::Approved => v1::UndoState::Approved,
        changes::State::Quiet => v1::UndoState::Quiet,
        changes::State::Undone => v1::UndoState::Undone,
        changes::State::TooLarge => v1::UndoState::TooLarge,
        changes::State::Lasting => v1::UndoState::Lasting,
    };
    Ok(v1::UndoStep {
        id: entry.id().to_owned(),
        time: format_time(entry.time().try_into()?),
        state: wire::name(state),
        typed_state: state.into(),
        title: entry.title().to_owned(),
        summary: entry.summary().to_owned(),
    })
}

pub fn check(check: doctor::Check) -> v1::Check {
    let state = match check.state {
        doctor::State::Ok => v1::CheckState::Ok,
        doctor::State::Warning => v1::CheckState::Warning,
        doctor::State::Fault => v1::CheckState::Fault,
    };
    v1::Check {
        id: check.id.to_owned(),
        state: wire::name(state),
        typed_state: state.into(),
        found: check.found,
        fix: check.fix,
    }
}

pub fn gap(number: usize, gap: Gap) -> v1::TaskGap {
    let kind = match gap.kind {
        GapKind::Unmatched => v1::GapKind::Unmatched,
        GapKind::Refused => v1::GapKind::Refused,
        GapKind::Approved => v1::GapKind::Approved,
    };
    v1::TaskGap {
        id: number.to_string(),
        kind: wire::name(kind),
        typed_kind: kind.into(),
        request: gap.request,
        count: gap.count,
        entry: gap.entry,
    }
}
