//! `jobs`.

use anyhow::Result;
use devhelp_proto::exit;
use devhelp_proto::text::{inert, visible};
use devhelp_proto::v1::{JobRequest, ListJobsRequest};

use super::Invocation;
use crate::cli::Jobs;
use crate::{screen, table};

pub async fn manage(invocation: &Invocation, action: Option<Jobs>) -> Result<u8> {
    let (mut client, dir) = (invocation.client().await?, invocation.dir_text()?);
    match action {
        Some(Jobs::Logs { id, follow }) => {
            let mut log = client.read_job(JobRequest { id, dir, follow }).await?.into_inner();
            while let Some(output) = log.message().await? {
                let text = String::from_utf8_lossy(&output.data);
                if invocation.global.json {
                    screen::json_line(&serde_json::json!({"type": "output", "text": text}))?
                } else {
                    screen::out(inert(&text).as_bytes())?
                }
            }
        }
        Some(Jobs::Stop { id }) => {
            let job = client
                .stop_job(JobRequest { id, dir, follow: false })
                .await?
                .into_inner();
            if invocation.global.json {
                screen::json_line(&job)?
            } else {
                screen::out(format!(
                    "Job {} {}.\n",
                    job.id,
                    visible(&job.outcome.unwrap_or_default())
                ))?
            }
        }
        None => match client.list_jobs(ListJobsRequest {}).await?.into_inner().jobs {
            jobs if invocation.global.json => screen::json_line(&jobs)?,
            jobs if jobs.is_empty() => screen::note("No jobs."),
            jobs => {
                let rows = jobs.into_iter().map(|job| {
                    [
                        job.id,
                        job.outcome.unwrap_or(job.state),
                        table::local_time(&job.started),
                        job.dir,
                        job.command,
                    ]
                });
                screen::out(table::format(
                    [["ID", "STATE", "STARTED", "DIRECTORY", "COMMAND"].map(str::to_owned)]
                        .into_iter()
                        .chain(rows),
                ))?;
            }
        },
    }
    Ok(exit::DONE)
}
