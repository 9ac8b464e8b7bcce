//! Which parts of an event are free text. Every field is named, so that a new one cannot be overlooked.

use devhelp_proto::question::Part;

use super::{Announcement, Ending, Event, Question, TodoItem};
use crate::masked::{Mask, Maskable};
use crate::outcome::Outcome;

impl Maskable for Event {
    fn mask_with(&mut self, masker: &dyn Mask) {
        match self {
            Self::Text(text)
            | Self::Reasoning(text)
            | Self::Output(_, text)
            | Self::Notice(text)
            | Self::Result(text)
            | Self::Told(text)
            | Self::Started {
                prompt: text,
                id: _,
                workspace: _,
                sandbox: _,
                model: _,
                is_silent: _,
            }
            | Self::Tool {
                summary: text,
                name: _,
                subagent: _,
                call: _,
            }
            | Self::Job { output: text, id: _ } => text.mask_with(masker),
            Self::RawOutput(_, bytes) => *bytes = masker.mask(&String::from_utf8_lossy(bytes)).into_bytes(),
            Self::Todo(items) => items.mask_with(masker),
            Self::Running(announcement) | Self::WouldRun(announcement) => announcement.mask_with(masker),
            Self::Exited {
                outcome,
                dispatch: _,
                confinement: _,
            } => outcome.mask_with(masker),
            Self::Applied {
                summary,
                diff,
                can_be_undone: _,
                approved_by: _,
            }
            | Self::Drafted {
                summary,
                diff,
                total_paths: _,
            } => {
                summary.mask_with(masker);
                diff.mask_with(masker);
            }
            Self::Question { question, id: _ } => question.mask_with(masker),
            Self::Finished(ending) => ending.mask_with(masker),
            Self::Gap(_)
            | Self::Answered {
                id: _,
                answer: _,
                by: _,
            }
            | Self::Downloading { done: _, total: _ }
            | Self::Step {
                number: _,
                usage: _,
                cost: _,
                subagent: _,
                context_tokens: _,
            } => {}
        }
    }
}

impl Maskable for TodoItem {
    fn mask_with(&mut self, masker: &dyn Mask) {
        let Self { text, status: _ } = self;
        text.mask_with(masker);
    }
}

impl Maskable for Announcement {
    fn mask_with(&mut self, masker: &dyn Mask) {
        let Self {
            argv,
            script,
            dispatch: _,
            call: _,
            task: _,
            dir: _,
            confinement: _,
            has_terminal: _,
            approved_by: _,
        } = self;
        argv.mask_with(masker);
        script.mask_with(masker);
    }
}

impl Maskable for Outcome {
    fn mask_with(&mut self, masker: &dyn Mask) {
        self.fault.mask_with(masker);
        self.discarded_writes.mask_with(masker);
    }
}

impl Maskable for Question {
    fn mask_with(&mut self, masker: &dyn Mask) {
        let Self {
            parts,
            diff,
            options,
            kind: _,
            always: _,
            has_details: _,
        } = self;
        parts.mask_with(masker);
        diff.mask_with(masker);
        options.mask_with(masker);
    }
}

impl Maskable for Part {
    fn mask_with(&mut self, masker: &dyn Mask) {
        match self {
            Self::Field(_, text) | Self::Change(text) | Self::TrustedTask(text) | Self::Sentence(text) => {
                text.mask_with(masker)
            }
            Self::Code(_, lines) => lines.mask_with(masker),
        }
    }
}

impl Maskable for Ending {
    fn mask_with(&mut self, masker: &dyn Mask) {
        let Self {
            message,
            status: _,
            exit_code: _,
            steps: _,
            usage: _,
            cost: _,
        } = self;
        message.mask_with(masker);
    }
}
