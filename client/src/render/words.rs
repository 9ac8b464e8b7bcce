//! The words for the API's typed values. A value that only a newer daemon knows is shown in that daemon's own words,
//! or as unknown.

use devhelp_proto::confinement::Confinement;
use devhelp_proto::question::{Always, Answer, QuestionKind};
use devhelp_proto::text::{command_line, quote, visible};
use devhelp_proto::v1::{Answered, Decider, EndingStatus, Exited, GapKind, Question, Running, UndoState};

use crate::wrap;

const UNKNOWN: &str = "unknown";

/// Returns the sentence that asks a question, such as `Run it?`.
pub fn prompt(question: &Question) -> &str {
    match QuestionKind::try_from(question.kind()) {
        Ok(kind) => kind.prompt(),
        Err(_) => &question.prompt,
    }
}

/// Returns what the answer "always" would mean, if it is on offer.
pub fn always(question: &Question) -> Option<&str> {
    match Always::try_from(question.typed_always()) {
        Ok(always) => Some(always.meaning()),
        Err(_) => question.always.as_deref(),
    }
}

/// Returns text such as `no (no terminal)`.
pub fn answered(answered: &Answered) -> String {
    let decider = match answered.typed_by() {
        Decider::User => "user",
        Decider::Gate => "gate",
        Decider::NoTerminal => "no terminal",
        Decider::Cancel => "cancel",
        Decider::NoLongerAsked => "no longer asked",
        Decider::Recovery => "recovery",
        Decider::Unspecified => &answered.by,
    };
    match Answer::try_from(answered.typed_answer.unwrap_or_default()) {
        Ok(answer) => format!("{answer} ({decider})"),
        Err(_) => format!("{} ({decider})", answered.answer),
    }
}

/// Says how a command ended and how it was confined.
pub fn exited(exited: &Exited) -> String {
    let confinement = match Confinement::try_from(exited.typed_confinement.unwrap_or_default()) {
        Ok(confinement) => confinement.describe_ended(exited.tried_network),
        Err(_) => exited.confinement.clone(),
    };
    format!("{}; it ran {confinement}", exited.summary)
}

/// Says the same as [`exited`], briefly enough for one line of a terminal.
pub fn exited_briefly(event: &Exited) -> String {
    match Confinement::try_from(event.typed_confinement.unwrap_or_default()) {
        Ok(confinement) => format!(
            "{} ({})",
            event.summary,
            confinement.describe_briefly(event.tried_network)
        ),
        Err(_) => exited(event),
    }
}

/// Names a turn's sandbox, model and session in one line. A narrow window gets them without their labels.
pub fn brief_heading(sandbox: &str, model: &str, session: Option<&str>, columns: Option<usize>) -> String {
    // The sandbox's name is followed by what it means, in brackets.
    let sandbox = sandbox.split(" (").next().unwrap_or_default();
    let mut labelled = format!("Sandbox: {sandbox} · Model: {model}");
    let mut bare = format!("{sandbox} · {model}");
    if let Some(id) = session {
        labelled += &format!(" · Session: {id}");
        bare = format!("{id} · {bare}");
    }
    if columns.is_none_or(|columns| labelled.chars().count() <= columns) {
        return labelled;
    }
    wrap::truncate(&bare, columns).into_owned()
}

/// The command as a person would type it at the workspace's root.
pub fn shell_line(running: &Running) -> String {
    let command = command_line(&running.argv);
    if running.dir == "." {
        return command;
    }
    format!("cd {} && {command}", quote(&running.dir))
}

/// Like [`shell_line`], with a script as its author wrote it and not as one quoted word. Each line is escaped.
pub fn as_written(running: &Running) -> Vec<String> {
    let text = match (&running.argv[..], &running.script) {
        ([shell, flag, script], _) if flag == "-c" && ["bash", "sh"].contains(&shell.as_str()) => {
            match running.dir.as_str() {
                "." => script.clone(),
                dir => format!("cd {}; {script}", quote(dir)),
            }
        }
        (_, Some(script)) => format!("{}\n{script}", shell_line(running)),
        _ => shell_line(running),
    };
    let lines = text.trim().split('\n');
    lines
        .map(|line| visible(&line.replace('\t', "    ")).into_owned())
        .collect()
}

pub fn ending(status: EndingStatus) -> &'static str {
    match status {
        EndingStatus::Done => "done",
        EndingStatus::Failed => "failed",
        EndingStatus::BadInput => "bad input",
        EndingStatus::Limit => "limit",
        EndingStatus::NotApproved => "not approved",
        EndingStatus::Interrupted => "interrupted",
        EndingStatus::Unspecified => UNKNOWN,
    }
}

pub fn undo_state(state: UndoState) -> &'static str {
    match state {
        UndoState::Approved => "approved",
        UndoState::Quiet => "quiet",
        UndoState::Undone => "undone",
        UndoState::TooLarge => "too large",
        UndoState::Lasting => "lasting",
        UndoState::Unspecified => UNKNOWN,
    }
}

pub fn gap_kind(kind: GapKind) -> &'static str {
    match kind {
        GapKind::Unmatched => "unmatched",
        GapKind::Refused => "refused",
        GapKind::Approved => "approved",
        GapKind::Unspecified => UNKNOWN,
    }
}
