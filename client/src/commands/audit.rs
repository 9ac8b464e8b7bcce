//! `audit`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{command_line, count, visible};
use devhelp_proto::v1::{ListGapsRequest, ReadAuditRequest, TaskGap};
use serde_json::Value;

use super::Invocation;
use crate::cli::{AuditFilter, Page};
use crate::{period, screen, table};

pub async fn show(invocation: &Invocation, filter: AuditFilter, page: &Page) -> Result<u8> {
    let AuditFilter {
        since,
        until,
        session,
        task,
        decision,
    } = filter;
    let (since, until) = period::between(since.as_deref(), until.as_deref(), &jiff::ZonedDateTime::now())?;
    let request = ReadAuditRequest {
        limit: invocation.limit(page),
        since,
        until,
        session,
        task,
        decision,
    };
    let reply = invocation.client().await?.read_audit(request).await?.into_inner();
    if invocation.global.json {
        screen::out(format!("[{}]\n", reply.entries.join(",\n")))?;
    } else if reply.entries.is_empty() {
        screen::note("No entries.");
    } else {
        screen::out(table::format(
            reply
                .entries
                .iter()
                .map(|entry| row(&serde_json::from_str(entry).unwrap_or_default())),
        ))?;
        invocation.note_if_cut(page, reply.entries.len());
    }
    if reply.unreadable > 0 {
        screen::note(&format!(
            "Skipped {} of the log that cannot be read.",
            count(reply.unreadable.into(), "line")
        ));
    }
    Ok(exit::DONE)
}

pub async fn gaps(invocation: &Invocation) -> Result<u8> {
    let request = ListGapsRequest {
        caller: invocation.caller(None)?,
    };
    let gaps = invocation.client().await?.list_gaps(request).await?.into_inner().gaps;
    if invocation.global.json {
        screen::json_line(&gaps)?;
    } else if gaps.is_empty() {
        screen::note("No gaps in this repository.");
    } else {
        // All of it is TOML, so that any part can be pasted.
        let entry = |gap: &TaskGap| {
            format!(
                "# {} {}: {}\n{}",
                gap.kind,
                count(gap.count.into(), "time"),
                visible(&gap.request),
                gap.entry
            )
        };
        screen::out(gaps.iter().map(entry).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(exit::DONE)
}

fn row(entry: &Value) -> [String; 4] {
    let text = |field: &str| entry[field].as_str();
    let argv: Option<Vec<&str>> = entry["argv"]
        .as_array()
        .map(|argv| argv.iter().filter_map(Value::as_str).collect());
    let is_request = text("event") == Some("requested");
    let parts = [
        text("task").map(|task| format!("task {task}")),
        argv.filter(|_| is_request || text("task").is_none())
            .map(|argv| command_line(&argv)),
        text("tool").map(|tool| {
            entry
                .get("arguments")
                .map_or(tool.to_owned(), |arguments| format!("{tool} {arguments}"))
        }),
        text("file").or(text("request")).map(str::to_owned),
        text("script").map(|script| format!("script {script:?}")),
        text("dir")
            .or(text("workspace"))
            .filter(|_| is_request || text("file").is_some())
            .map(|dir| format!("in {dir}")),
        text("actor")
            .filter(|_| is_request)
            .map(|actor| format!("from {actor}")),
        text("question")
            .or(text("answer"))
            .or(text("outcome"))
            .or(text("reason"))
            .map(str::to_owned),
        text("changes").or(text("grant")).or(text("ran")).map(str::to_owned),
        text("by").map(|by| format!("by {by}")),
    ];
    [
        table::local_time(text("time").unwrap_or_default()),
        text("session").unwrap_or("-").to_owned(),
        text("event").unwrap_or_default().to_owned(),
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
    ]
}
