//! The question that comes before changes are applied.

use devhelp_base::event::Question;
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_proto::text::count;
use devhelp_workspace::changes::{Summary, listed};

use super::Proposal;
use crate::record::Ask;
use crate::topic::{FileList, Topic};

const MAX_DIFF_LINES: usize = 200;
const MAX_DIFF_BYTES: usize = 32 << 10;
const DIFF_HEADERS: [&str; 4] = ["diff --git ", "--- ", "+++ ", "new file mode "];

pub(super) fn apply_question(source: &[Part], proposal: &Proposal) -> Ask {
    let Proposal {
        summary,
        overwritten_edits,
        diff,
        ..
    } = proposal;
    let mut parts = source.to_vec();
    if diff.is_empty() {
        let why = if summary.were_reverted {
            "these files have been put back for now, since it"
        } else {
            "nothing has changed yet: this happened on a copy, where it"
        };
        parts.push(Part::field(Label::Why, why));
        parts.extend(summary.lines.iter().cloned().map(Part::Change));
    } else {
        // The diff stands for the summary's first line.
        for line in summary.lines.iter().skip(1) {
            parts.push(Part::field(Label::Warning, format!("it {line}")));
        }
    }
    parts.extend(warn_of_overwriting(overwritten_edits));
    if let Some(caution) = &summary.caution {
        parts.push(Part::field(Label::Warning, caution));
    }
    parts.push(describe_undo(summary));

    let question = Question {
        diff: diff.clone(),
        ..Question::new(QuestionKind::Apply, parts)
    };
    let topic = Topic::Apply {
        overwrites: FileList::new(overwritten_edits),
        can_be_undone: summary.can_be_undone,
    };
    Ask {
        topic,
        ..Ask::new(question)
    }
}

pub(super) fn warn_of_overwriting(edits: &[String]) -> Option<Part> {
    let warning = format!("you changed {} meanwhile; a yes overwrites that", listed(edits));
    (!edits.is_empty()).then(|| Part::field(Label::Warning, warning))
}

pub(super) fn describe_undo(summary: &Summary) -> Part {
    let undo = if summary.can_be_undone {
        "`devhelp undo` takes it back"
    } else {
        "this is too large to keep, so it cannot be undone"
    };
    Part::field(Label::Undo, undo)
}

/// The start of one file's diff, without the lines that only name the file.
pub(super) fn start_of_diff(diff: &str) -> String {
    let is_header = |line: &&str| DIFF_HEADERS.iter().any(|header| line.starts_with(header));
    let lines: Vec<&str> = diff.split_inclusive('\n').skip_while(is_header).collect();
    if lines.is_empty() {
        return "(an empty file)\n".to_owned();
    }

    let mut shown = String::new();
    for (index, line) in lines.iter().enumerate() {
        if index == MAX_DIFF_LINES || shown.len() + line.len() > MAX_DIFF_BYTES {
            let more = lines.len() - index;
            return format!("{shown}… and {} not shown\n", count(more as u64, "more line"));
        }
        shown += line;
    }
    shown
}
