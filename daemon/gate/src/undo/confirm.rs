//! Asks the user before an undo or a redo that may not be what they want.

use anyhow::Result;
use devhelp_base::event::Question;
use devhelp_proto::question::{Label, Part};
use devhelp_workspace::changes;

use super::prepare::PreparedUndo;
use crate::applying::diff_writer;
use crate::context::TurnContext;
use crate::record::{Ask, Record};
use crate::result::Denial;

/// Returns the denial if the answer is no.
pub async fn ask(record: &Record<'_>, prepared: &PreparedUndo<'_>, warnings: &[String]) -> Result<Option<Denial>> {
    let ctx = record.ctx;
    let ask = Ask {
        diff_writer: Some(diff_writer(ctx, &prepared.shown_changes)),
        ..Ask::new(question(ctx, prepared, warnings))
    };
    let reply = record.ask(ask).await?;
    if !reply.is_no() {
        return Ok(None);
    }

    // Naming the step settles which one is meant, but nothing approves in advance that edits are overwritten.
    let how_to_approve = if prepared.overwrites_edits() {
        None
    } else {
        Some(format!("name the step: `devhelp undo {}`", prepared.entry.id()))
    };
    Ok(Some(record.denial(reply, how_to_approve)))
}

fn question(ctx: &TurnContext, prepared: &PreparedUndo, warnings: &[String]) -> Question {
    let direction = prepared.direction;
    let mut parts = vec![
        Part::field(direction.label(), prepared.entry.title()),
        Part::field(Label::Effect, &prepared.effect),
    ];
    for warning in warnings {
        parts.push(Part::field(Label::Warning, warning));
    }
    if prepared.overwrites_edits() {
        let files = changes::listed(&ctx.relative_paths(&prepared.edited_paths));
        let opposite = direction.opposite().verb();
        parts.push(Part::field(
            Label::Warning,
            format!("you changed {files} since; a yes overwrites that, and `devhelp {opposite}` brings it back"),
        ));
    }
    Question::new(direction.question_kind(), parts)
}
