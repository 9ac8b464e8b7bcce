//! Has the user choose among options, or type a value. Neither approves anything.

use anyhow::Result;
use devhelp_base::event::{Answer, Question};
use devhelp_proto::question::{Part, QuestionKind};
use serde_json::json;

use crate::context::TurnContext;
use crate::record::{Ask, NewRequest, Record};
use crate::result::DispatchResult;

/// With no `options` the user types a value, which comes back as `instead`.
pub async fn choose(ctx: &TurnContext, call: &str, text: &str, options: &[String]) -> Result<DispatchResult> {
    choose_for(ctx, Some(call), text, options).await
}

/// A direct run has no `call`.
pub async fn choose_for(
    ctx: &TurnContext,
    call: Option<&str>,
    text: &str,
    options: &[String],
) -> Result<DispatchResult> {
    let record = Record::open(ctx, NewRequest::new(call, json!({"tool": "ask_user"})))?;
    record.close(ask(&record, text, options).await)
}

async fn ask(record: &Record<'_>, text: &str, options: &[String]) -> Result<DispatchResult> {
    let kind = if options.is_empty() {
        QuestionKind::Value
    } else {
        QuestionKind::Choice
    };
    let mut question = Question::new(kind, vec![Part::Sentence(text.to_owned())]);
    question.options = options.to_vec();
    let reply = record.ask(Ask::new(question)).await?;

    if let Answer::Option(number) = reply.answer {
        Ok(DispatchResult::Chosen {
            option: options.get(number - 1).cloned(),
            instead: None,
        })
    } else if record.ctx.cancel.is_cancelled() {
        Ok(DispatchResult::Cancelled)
    } else if record.ctx.can_ask() {
        Ok(DispatchResult::Chosen {
            option: None,
            instead: reply.reason,
        })
    } else {
        Ok(DispatchResult::NotApproved(record.denial(reply, None)))
    }
}
