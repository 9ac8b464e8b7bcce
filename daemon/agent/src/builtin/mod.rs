//! The model that needs no key. It matches a request to a task or a passage, and writes no prose of its own.

mod intent;
mod matching;
mod wording;

use anyhow::Result;
use devhelp_base::audit::AuditEvent;
use devhelp_base::event::Event;
use devhelp_llm::{Block, Call, Message, Reply, Stop, Transcript};
use devhelp_rank::best_passages;
use devhelp_workspace::tasks::Ranked;
use devhelp_workspace::words::words;
use intent::Intent;
use matching::{Choice, clear_match};
use serde_json::{Value, json};

use crate::context::AgentContext;
use crate::tools::{ASK_USER, RUN_TASK, chosen_option};

const MOST_OFFERED: usize = 4;
/// Above this, a task is given as the likely answer to a question.
const LIKELY: f32 = 0.35;
/// Stands between an option's command and its description.
const OPTION_SEPARATOR: &str = "  · ";

enum Move {
    Say(String, Stop),
    Call(&'static str, Value),
}

pub async fn reply(ctx: &AgentContext, transcript: &Transcript) -> Result<Reply> {
    let next = match transcript.messages.last() {
        Some(Message::User { prompt, .. }) if intent::of(prompt) == Intent::Run => act(ctx, prompt).await?,
        Some(Message::User { prompt, .. }) => answer(ctx, prompt).await?,
        Some(Message::Result { content, .. })
            if transcript.calls().last().is_some_and(|call| call.name == ASK_USER) =>
        {
            follow_pick(ctx, content)
        }
        // A result's first line says how it came out.
        Some(Message::Result { content, is_error, .. }) => {
            let outcome = content.lines().next().unwrap_or_default();
            // The rest is on the screen already.
            let is_watched = !is_error && ctx.turn.env.caller.window.is_some_and(|window| window.shows_output);
            let brief = outcome
                .rsplit_once(" It ran ")
                .filter(|_| is_watched)
                .map_or(outcome, |(brief, _)| brief);
            Move::Say(format!("{brief}\n"), Stop::Done)
        }
        _ => Move::Say(String::new(), Stop::Done),
    };
    let (block, stop) = match next {
        Move::Call(name, arguments) => (
            Block::Call(Call {
                name: name.to_owned(),
                arguments: arguments.to_string(),
                ..Call::default()
            }),
            Stop::Calls,
        ),
        Move::Say(text, stop) => {
            ctx.turn.emit(Event::Text(ctx.turn.mask(&text))).await?;
            (Block::Text(ctx.turn.mask(&text)), stop)
        }
    };
    Ok(Reply {
        blocks: vec![block],
        stop,
        usage: None,
        cost: None,
    })
}

async fn act(ctx: &AgentContext, request: &str) -> Result<Move> {
    let catalog = ctx.turn.env.catalog();
    if let Some(choice) = clear_match(catalog, request, &ctx.turn.workspace().here()) {
        return Ok(run(ctx, &choice));
    }
    note_unmatched(ctx, request)?;
    let offered = offers(&ctx.rank(&ctx.turn.env.index, request).await?, request);
    Ok(match &offered[..] {
        [] => Move::Say(wording::nothing_fits(catalog), Stop::NoMatch),
        _ if ctx.turn.can_ask() => pick("No task is a clear match. Run one of these?", &offered),
        _ => Move::Say(
            format!(
                "No task is a clear match, so nothing ran. The nearest:\n\n{}",
                wording::list(&offered)
            ),
            Stop::NoMatch,
        ),
    })
}

fn run(ctx: &AgentContext, choice: &Choice) -> Move {
    let Some(missing) = choice.missing_parameter() else {
        return Move::Call(RUN_TASK, json!({"task": choice.task.id, "args": choice.args}));
    };
    if ctx.turn.can_ask()
        && (1..=MOST_OFFERED).contains(&missing.choices.len())
        && choice.task.params[choice.args.len()].name == missing.name
    {
        let with = |value: &String| Choice {
            task: choice.task,
            args: [&choice.args[..], std::slice::from_ref(value)].concat(),
        };
        return pick(
            &format!("Which {}?", missing.name),
            &missing.choices.iter().map(with).collect::<Vec<_>>(),
        );
    }
    Move::Say(
        format!(
            "Nothing ran: the request gives no {}.\n\n{}",
            missing.name,
            choice.explain(ctx.turn.env.catalog())
        ),
        Stop::NoMatch,
    )
}

fn pick(question: &str, choices: &[Choice]) -> Move {
    let options = choices
        .iter()
        .map(|choice| format!("{}{OPTION_SEPARATOR}{}", choice.invocation(), choice.task.about()));
    Move::Call(
        ASK_USER,
        json!({"question": question, "options": options.collect::<Vec<_>>()}),
    )
}

fn follow_pick(ctx: &AgentContext, result: &str) -> Move {
    let picked = chosen_option(result).and_then(|option| shlex::split(option.split(OPTION_SEPARATOR).next()?));
    let choice = picked.and_then(|words| {
        let task = ctx.turn.env.catalog().find(words.first()?, ".").ok()?;
        let is_given = |(word, param): &(&String, &devhelp_workspace::tasks::Param)| **word != param.usage();
        Some(Choice {
            task,
            args: words[1..]
                .iter()
                .zip(&task.params)
                .take_while(is_given)
                .map(|(word, _)| word.clone())
                .collect(),
        })
    });
    choice.map_or(Move::Say("Nothing ran.\n".to_owned(), Stop::NoMatch), |choice| {
        run(ctx, &choice)
    })
}

/// Runs nothing.
async fn answer(ctx: &AgentContext, question: &str) -> Result<Move> {
    let (index, catalog) = (&ctx.turn.env.index, ctx.turn.env.catalog());
    let said = words(question);
    let asks_where = said.iter().any(|word| word == "where");
    // "Is payments deployed?" holds a task's name too, and is not about how to run that task.
    let asks_how = said
        .iter()
        .any(|word| ["how", "command", "should", "can"].contains(&word.as_str()));
    if let Some(choice) =
        clear_match(catalog, question, &ctx.turn.workspace().here()).filter(|_| asks_how && !asks_where)
    {
        return Ok(Move::Say(choice.explain(catalog), Stop::Done));
    }
    let ranked = ctx.rank(index, question).await?;
    let offered = offers(&ranked, question);
    let is_likely =
        |best: &Ranked| best.explains_request || best.similarity.is_some_and(|similarity| similarity >= LIKELY);
    if let (false, Some(true), [best, others @ ..]) = (asks_where, ranked.first().map(is_likely), &offered[..]) {
        let others = if others.is_empty() {
            String::new()
        } else {
            format!("\nOthers that may fit:\n\n{}", wording::list(others))
        };
        return Ok(Move::Say(
            format!("The likeliest task:\n\n{}{others}", best.explain(catalog)),
            Stop::Done,
        ));
    }
    let passages = best_passages(
        index,
        &ctx.turn.env.view,
        ctx.embedder().await?.as_ref(),
        question,
        asks_where,
    )
    .await?;
    let mut parts = Vec::from_iter(
        (!passages.is_empty()).then(|| format!("The nearest passages:\n\n{}", wording::passages(&passages))),
    );
    parts.extend(
        (!offered.is_empty() && (passages.is_empty() || !asks_where))
            .then(|| format!("The nearest tasks:\n\n{}", wording::list(&offered))),
    );
    if passages.is_empty() {
        (asks_how && !asks_where)
            .then(|| note_unmatched(ctx, question))
            .transpose()?;
        parts.insert(0, "Nothing here clearly answers that.\n".to_owned());
    }
    Ok(Move::Say(
        parts.join("\n"),
        if passages.is_empty() { Stop::NoMatch } else { Stop::Done },
    ))
}

fn offers<'a>(ranked: &[Ranked<'a>], request: &str) -> Vec<Choice<'a>> {
    // A declared task often stands for a discovered one.
    let mut seen = std::collections::HashSet::new();
    ranked
        .iter()
        .filter(|ranked| seen.insert((&ranked.task.dir, &ranked.task.argv)))
        .take(MOST_OFFERED)
        .filter(|ranked| ranked.is_related())
        .map(|ranked| Choice::offered(ranked.task, request))
        .collect()
}

/// For `devhelp audit gaps`.
fn note_unmatched(ctx: &AgentContext, request: &str) -> Result<()> {
    if ctx.turn.options().dry_run {
        return Ok(());
    }
    ctx.turn.audit(
        AuditEvent::Unmatched,
        json!({"request": &request[..request.floor_char_boundary(300)]}),
    )
}
