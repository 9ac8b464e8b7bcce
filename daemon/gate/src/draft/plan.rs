//! `--plan`: the model tries things in a draft that is thrown away, and the user accepts its plan or not.

use anyhow::Result;
use devhelp_base::event::Question;
use devhelp_proto::question::{Label, Part, QuestionKind};
use serde_json::json;
use tokio::task::block_in_place;

use super::turn::AfterReply;
use crate::context::TurnContext;
use crate::record::{Ask, NewRequest, Record};
use crate::result::DispatchResult;

pub const NOT_WHILE_PLANNING: &str = "this would have lasting effects, and you are only planning. Put it in the plan";

pub async fn review(ctx: &TurnContext) -> Result<AfterReply> {
    // What failed while the model tried things says nothing of the turn.
    *ctx.progress.score.lock() = Default::default();
    // In a script, the plan is what was asked for.
    if !ctx.can_ask() {
        return Ok(AfterReply::EndTurn);
    }

    let record = Record::open(ctx, NewRequest::new(None, json!({"tool": "plan"})))?;
    let why = "nothing has changed yet. After a yes, the model starts from your real files";
    let question = Question::new(QuestionKind::Plan, vec![Part::field(Label::Why, why)]);
    let reply = match record.ask(Ask::new(question)).await {
        Ok(reply) => reply,
        Err(error) => return record.close(Err(error)).map(|_| AfterReply::EndTurn),
    };
    ctx.take_user_replies();

    if !reply.is_no() {
        record.close(Ok(DispatchResult::Chosen {
            option: Some("the plan".to_owned()),
            instead: None,
        }))?;
        if let Some(draft) = ctx.sandbox.draft() {
            block_in_place(|| draft.store.end_trial())?;
        }
        ctx.progress.accept_plan();
        return Ok(AfterReply::GoOn {
            prompt: "I accept the plan. Carry it out.".to_owned(),
            context: "What you tried while planning is thrown away, so read each file again.".to_owned(),
        });
    }

    let reason = reply.reason.clone();
    let declined = record.close(Ok(DispatchResult::NotApproved(record.denial(reply, None))))?;
    let Some(reason) = reason else {
        ctx.progress.score.lock().record_plan(&declined);
        return Ok(AfterReply::EndTurn);
    };
    Ok(AfterReply::GoOn {
        prompt: reason,
        context: "This is why the user said no to the plan. Give a new one.".to_owned(),
    })
}
