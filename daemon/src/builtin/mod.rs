//! The model that needs no key. It matches a request to a task by keywords, and writes no prose of its own.

mod intent;
mod matching;

use anyhow::Result;
use devhelp_proto::text::{command_line, quote, visible};
use serde_json::json;

use crate::event::Event;
use crate::model::{Block, Call, Message, Reply, Stop, Transcript};
use crate::tasks::{FILE, Task};
use crate::tools::RUN_TASK;
use crate::work::Work;
use intent::Intent;
use matching::Match;

pub async fn reply(work: &Work, transcript: &Transcript) -> Result<Reply> {
    let (text, stop) = match transcript.messages.last() {
        Some(Message::User { prompt, .. }) => {
            let catalog = work.setting.catalog();
            match (matching::find(catalog, prompt, &work.workspace().here()), intent::of(prompt)) {
                (Match::Clear(task, args), Intent::Explain) => (explain(task, &args), Stop::Done),
                (Match::Clear(task, args), Intent::Run) => match missing_parameter(task, &args) {
                    None => return Ok(call(task, &args)),
                    Some(name) => (
                        format!("Nothing ran: the request gives no {name}.\n\n{}", explain(task, &args)),
                        Stop::NoMatch,
                    ),
                },
                (Match::Near(tasks), _) => (near_misses(&tasks, catalog.tasks.is_empty()), Stop::NoMatch),
            }
        }
        // A result's first line says how it came out.
        Some(Message::Result { content, .. }) => {
            (format!("{}\n", content.lines().next().unwrap_or_default()), Stop::Done)
        }
        _ => (String::new(), Stop::Done),
    };
    let text = work.mask(&text);
    work.emit(Event::Text(text.clone())).await?;
    Ok(Reply { blocks: vec![Block::Text(text)], stop, usage: None })
}

fn call(task: &Task, args: &[String]) -> Reply {
    let arguments = json!({"task": task.id, "args": args}).to_string();
    let call = Call { name: RUN_TASK.to_owned(), arguments, ..Call::default() };
    Reply { blocks: vec![Block::Call(call)], stop: Stop::Calls, usage: None }
}

fn missing_parameter<'a>(task: &'a Task, args: &[String]) -> Option<&'a str> {
    task.params.iter().skip(args.len()).find(|param| param.default.is_none()).map(|param| param.name.as_str())
}

fn explain(task: &Task, args: &[String]) -> String {
    let open: String = task.params.iter().skip(args.len()).map(|param| format!(" {}", param.usage())).collect();
    let through_devhelp =
        format!("devhelp run {}{open}", command_line(&[std::slice::from_ref(&task.id), args].concat()));
    let values = task.params.iter().zip(args).map(|(param, value)| (param.name.clone(), value.clone())).collect();
    let change_dir = if task.dir == "." { String::new() } else { format!("cd {} && ", quote(&task.dir)) };
    let mut lines = Vec::new();
    lines.extend(task.description.iter().flat_map(|description| [description.clone(), String::new()]));
    match &task.declared {
        Some(declared) => {
            lines.extend([format!("    {through_devhelp}"), String::new()]);
            lines.push(format!("It runs: {change_dir}{}", command_line(&task.argv_with(args, &values))));
            lines
                .extend((!declared.needs.is_empty()).then(|| format!("First it needs: {}", declared.needs.join(", "))));
        }
        None => {
            lines.extend([format!("    {change_dir}{}{open}", command_line(&task.argv)), String::new()]);
            lines.push(format!("Or: {through_devhelp}"));
        }
    }
    lines.push(format!("Source: {}", task.source()));
    lines.iter().map(|line| format!("{}\n", visible(line))).collect()
}

fn near_misses(tasks: &[&Task], none_defined: bool) -> String {
    if none_defined {
        return format!(
            "This repository has no tasks that devhelp can find, so nothing ran. Declare some in {FILE}.\n"
        );
    }
    if tasks.is_empty() {
        return "No task fits, so nothing ran. `devhelp tasks` lists them all.\n".to_owned();
    }
    let list: String = tasks
        .iter()
        .map(|task| format!("    devhelp run {}  ({})\n", visible(&task.usage()), visible(&task.about())))
        .collect();
    format!("No task is a clear match, so nothing ran. The nearest:\n\n{list}")
}
