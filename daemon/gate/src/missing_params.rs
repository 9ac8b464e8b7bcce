//! Asks the user for the parameters that a call of a declared task leaves out.

use anyhow::Result;
use devhelp_workspace::secrets::MASK;
use devhelp_workspace::tasks::Param;

use crate::choice::choose_for;
use crate::context::TurnContext;
use crate::request::TaskCall;
use crate::result::DispatchResult;

/// Adds each answer to the call. Whatever is still missing afterwards makes the dispatch refuse it.
pub async fn ask_for_missing_params(ctx: &TurnContext, call: &mut TaskCall) -> Result<()> {
    if !ctx.can_ask() {
        return Ok(());
    }
    let Ok(task) = ctx.env.catalog().find(&call.task, &ctx.workspace().relative_dir()) else {
        return Ok(());
    };
    for param in task.missing_params(&call.args) {
        let Some(value) = ask_for_value(ctx, param).await? else {
            break;
        };
        call.args.push(format!("{}={value}", param.name));
    }
    Ok(())
}

/// Asks until the value fits. Returns `None` if the user gives none.
async fn ask_for_value(ctx: &TurnContext, param: &Param) -> Result<Option<String>> {
    let question = format!("Which {}?", param.name);
    loop {
        let DispatchResult::Chosen { option, instead } = choose_for(ctx, None, &question, &param.choices).await? else {
            return Ok(None);
        };
        let Some(value) = option.or(instead) else {
            return Ok(None);
        };
        // An answer arrives masked, and the mask must not reach the command in place of the value.
        if value.contains(MASK) {
            ctx.notice("That holds a secret, which an answer cannot carry. Give it as an argument.")
                .await?;
            return Ok(None);
        }
        match param.check(&value) {
            Ok(()) => return Ok(Some(value)),
            Err(problem) => ctx.notice(problem).await?,
        }
    }
}
