//! `audit`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{command_line, count, visible};
use devhelp_proto::v1::{ListGapsRequest, ReadAuditRequest, TaskGap};
use serde_json::Value;

use super::Invocation;
use crate::cli::{AuditFilter, PageOptions};
use crate::render::words;
use crate::{screen, table, time_range};

pub async fn show(invocation: &Invocation, filter: AuditFilter, page: &PageOptions) -> Result<u8> {
    let now = jiff::ZonedDateTime::now();
    let range = time_range::parse(filter.since.as_deref(), filter.until.as_deref(), &now)?;
    let request = ReadAuditRequest {
        limit: invocation.row_limit(page),
        since: range.since,
        until: range.until,
        session: filter.session,
        task: filter.task,
        decision: filter.decision,
    };
    let mut client = invocation.connect().await?;
    let reply = client.read_audit(request).await?.into_inner();

    if invocation.global.json {
        screen::out(format!("[{}]\n", reply.entries.join(",\n")))?;
    } else if reply.entries.is_empty() {
        screen::note("No entries.");
    } else {
        screen::out(table::format(reply.entries.iter().map(|json| row(json))))?;
        invocation.note_if_truncated(page, reply.entries.len());
    }
    if reply.unreadable > 0 {
        let lines = count(reply.unreadable.into(), "line");
        screen::note(&format!("Skipped {lines} of the log that cannot be read."));
    }
    Ok(exit::DONE)
}

pub async fn gaps(invocation: &Invocation) -> Result<u8> {
    let request = ListGapsRequest {
        caller: Some(invocation.caller()?),
    };
    let mut client = invocation.connect().await?;
    let gaps = client.list_gaps(request).await?.into_inner().gaps;
    if invocation.global.json {
        screen::json_line(&gaps)?;
    } else if gaps.is_empty() {
        screen::note("No gaps in this repository.");
    } else {
        let blocks: Vec<String> = gaps.iter().map(format_gap).collect();
        screen::out(blocks.join("\n"))?;
    }
    Ok(exit::DONE)
}

/// The result is valid TOML, so that the user can paste it into devhelp.toml.
fn format_gap(gap: &TaskGap) -> String {
    let times = count(gap.count.into(), "time");
    let kind = words::gap_kind(gap.typed_kind());
    format!("# {kind} {times}: {}\n{}", visible(&gap.request), gap.entry)
}

fn row(json: &str) -> [String; 4] {
    let entry: Value = serde_json::from_str(json).unwrap_or_default();
    [
        table::local_time(entry["time"].as_str().unwrap_or_default()),
        entry["session"].as_str().unwrap_or("-").to_owned(),
        entry["event"].as_str().unwrap_or_default().to_owned(),
        entry_details(&entry).join(" · "),
    ]
}

fn entry_details(entry: &Value) -> Vec<String> {
    let field = |name: &str| entry[name].as_str();
    let first_field = |names: &[&str]| names.iter().find_map(|name| field(name));
    let is_request = field("event") == Some("requested");
    let mut details = Vec::new();

    if let Some(task) = field("task") {
        details.push(format!("task {task}"));
    }
    if let Some(argv) = entry["argv"].as_array()
        && (is_request || field("task").is_none())
    {
        let words: Vec<&str> = argv.iter().filter_map(Value::as_str).collect();
        details.push(command_line(&words));
    }
    if let Some(tool) = field("tool") {
        details.push(match entry.get("arguments") {
            Some(arguments) => format!("{tool} {arguments}"),
            None => tool.to_owned(),
        });
    }
    if let Some(subject) = first_field(&["file", "request", "host"]) {
        details.push(subject.to_owned());
    }
    if let Some(script) = field("script") {
        details.push(format!("script {script:?}"));
    }
    if let Some(dir) = first_field(&["dir", "workspace"])
        && (is_request || field("file").is_some())
    {
        details.push(format!("in {dir}"));
    }
    if is_request && let Some(actor) = field("actor") {
        details.push(format!("from {actor}"));
    }
    if let Some(message) = first_field(&["question", "answer", "outcome", "reason"]) {
        details.push(message.to_owned());
    }
    if let Some(effect) = first_field(&["changes", "grant", "ran"]) {
        details.push(effect.to_owned());
    }
    if let Some(approver) = field("by") {
        details.push(format!("by {approver}"));
    }
    details
}
