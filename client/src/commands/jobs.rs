//! `jobs`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{inert, visible};
use devhelp_proto::v1::{Job, JobRequest, ListJobsRequest};

use super::Invocation;
use crate::cli::JobsCommand;
use crate::connect::Client;
use crate::render::escapes::EscapeFilter;
use crate::{screen, table};

pub async fn run(invocation: &Invocation, action: Option<JobsCommand>) -> Result<u8> {
    let client = invocation.connect_to_any_revision().await?;
    let dir = invocation.dir_string()?;
    match action {
        None => list(invocation, client).await?,
        Some(JobsCommand::Logs { id, follow }) => print_log(invocation, client, JobRequest { id, dir, follow }).await?,
        Some(JobsCommand::Stop { id }) => stop(invocation, client, JobRequest { id, dir, follow: false }).await?,
    }
    Ok(exit::DONE)
}

async fn list(invocation: &Invocation, mut client: Client) -> Result<()> {
    let jobs = client.list_jobs(ListJobsRequest {}).await?.into_inner().jobs;
    if invocation.global.json {
        screen::json_line(&jobs)?;
    } else if jobs.is_empty() {
        screen::note("No jobs.");
    } else {
        let heading = ["ID", "STATE", "STARTED", "DIRECTORY", "COMMAND"];
        screen::out(table::format_with_heading(heading, jobs.into_iter().map(row)))?;
    }
    Ok(())
}

fn row(job: Job) -> [String; 5] {
    let place = if job.on_copy { " on a copy" } else { "" };
    let state = job.outcome.unwrap_or(job.state + place);
    let command = match (job.engine, job.address) {
        (Some(engine), Some(address)) => format!("{} (on {engine}, at {address})", job.command),
        (Some(engine), None) => format!("{} (on {engine})", job.command),
        (None, _) => job.command,
    };
    [job.id, state, table::local_time(&job.started), job.dir, command]
}

async fn print_log(invocation: &Invocation, mut client: Client, request: JobRequest) -> Result<()> {
    let mut log = client.read_job(request).await?.into_inner();
    let mut escape_filter = EscapeFilter::default();
    while let Some(output) = log.message().await? {
        let text = String::from_utf8_lossy(&output.data);
        if invocation.global.json {
            screen::json_line(&serde_json::json!({"type": "output", "text": text}))?;
        } else {
            screen::out(inert(&escape_filter.push(&text)).as_bytes())?;
        }
    }
    Ok(())
}

async fn stop(invocation: &Invocation, mut client: Client, request: JobRequest) -> Result<()> {
    let job = client.stop_job(request).await?.into_inner();
    if invocation.global.json {
        return screen::json_line(&job);
    }
    let outcome = job.outcome.unwrap_or_default();
    screen::out(format!("Job {} {}.\n", job.id, visible(&outcome)))?;
    Ok(())
}
