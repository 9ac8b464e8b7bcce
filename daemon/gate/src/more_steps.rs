//! Offers to go on when a turn reaches the default limit of steps.

use anyhow::Result;
use devhelp_base::event::Question;
use devhelp_proto::question::{Label, Part, QuestionKind};
use devhelp_proto::text::{count, dollars};
use serde_json::json;

use crate::context::TurnContext;
use crate::record::{Ask, NewRequest, Record};
use crate::result::DispatchResult;

/// Returns whether the turn has got as many steps again. A limit that the user set is never up for discussion.
pub async fn offer_more_steps(ctx: &TurnContext) -> Result<bool> {
    let spent = ctx.progress.budget.spent();
    let is_at_default_limit = !ctx.options.counts_subagents && ctx.progress.budget.is_out_of_steps(&ctx.options);
    let has_user = ctx.env.caller.window.is_some() || ctx.answered.lock().is_some();
    if !is_at_default_limit || ctx.subagent.is_some() || !has_user {
        return Ok(false);
    }

    let cost = spent
        .cost
        .map(|cost| format!(" for {}", dollars(cost)))
        .unwrap_or_default();
    let why = format!(
        "the model has taken {}{cost}, and is not done. A yes gives it {} more",
        count(spent.steps.into(), "step"),
        ctx.options.max_steps
    );
    let question = Question::new(QuestionKind::GoOn, vec![Part::field(Label::Why, why)]);
    let record = Record::open(ctx, NewRequest::new(None, json!({"tool": "more steps"})))?;
    let answered = record
        .ask(Ask::new(question))
        .await
        .map(|reply| DispatchResult::Chosen {
            option: (!reply.is_no()).then(|| "to go on".to_owned()),
            instead: None,
        });
    let goes_on = matches!(record.close(answered)?, DispatchResult::Chosen { option: Some(_), .. });
    if goes_on {
        ctx.progress.budget.renew_steps();
    }
    Ok(goes_on)
}
