//! `fetch`: reads a URL as text, after the gate's question about its host.

mod html;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use devhelp_gate::FetchApproval;
use devhelp_proto::bad_input;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::role::Role;
use crate::tool::{Properties, Tool, ToolContext, ToolResult};

const MAX_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_STORED_BYTES: usize = 512 << 10;
/// The model can read or grep the rest.
const MAX_SENT_BYTES: usize = 24 << 10;

pub struct Fetch;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    url: String,
}

impl Tool for Fetch {
    const NAME: &str = "fetch";
    const DESCRIPTION: &str = "Read a web page, or a page of your own job, as text.";
    const PROPERTIES: Properties = Properties {
        needs_own_commands: true,
        roles: &[Role::Executor],
        ..Properties::DEFAULT
    };

    type Arguments = Arguments;

    async fn call(ctx: &ToolContext<'_>, Arguments { url }: Arguments) -> Result<ToolResult> {
        let Ok(mut url) = Url::parse(&url) else {
            bad_input!("`url` is not one. Start it with https://");
        };
        // A job's page is to show the model's latest edits.
        let job_news = devhelp_gate::follow_draft(ctx.turn).await?;
        let mut approved = None;
        for _ in 0..=MAX_REDIRECTS {
            ctx.show(url.as_str()).await?;
            let addresses = match approved.take() {
                Some((origin, addresses)) if origin == url.origin() => addresses,
                _ => match approve(ctx, &url).await? {
                    FetchApproval::To(addresses) => addresses,
                    FetchApproval::No(outcome) => return Ok(ToolResult::error(ctx.report_outcome(&outcome).await?)),
                },
            };
            let Some(page) = ctx.turn.cancel.run_until_cancelled(get(ctx, &url, &addresses)).await else {
                return Ok(ToolResult::text("Interrupted.".to_owned()));
            };
            match page {
                Ok(Page::Redirect(next)) => approved = Some((std::mem::replace(&mut url, next).origin(), addresses)),
                Ok(Page::Text { text, is_error }) => {
                    return Ok(ToolResult {
                        is_error,
                        max_sent_bytes: Some(MAX_SENT_BYTES),
                        ..ToolResult::text(text + &job_news)
                    });
                }
                Err(error) => return Ok(ToolResult::error(format!("Cannot read {url}: {}.", error.root_cause()))),
            }
        }
        Ok(ToolResult::error(format!(
            "It redirects more than {MAX_REDIRECTS} times."
        )))
    }
}

enum Page {
    Redirect(Url),
    Text { text: String, is_error: bool },
}

async fn approve(ctx: &ToolContext<'_>, url: &Url) -> Result<FetchApproval> {
    let (Some(host), Some(port), "http" | "https") = (url.host_str(), url.port_or_known_default(), url.scheme()) else {
        bad_input!("fetch takes only http and https");
    };
    devhelp_gate::approve_fetch(ctx.turn, &ctx.call.id, url.as_str(), &format!("{host}:{port}")).await
}

async fn get(ctx: &ToolContext<'_>, url: &Url, addresses: &[SocketAddr]) -> Result<Page> {
    let connections = &ctx.agent.services.connections;
    let client = connections.client_for_addresses(&ctx.turn.env.caller, url, addresses, TIMEOUT)?;
    let request = client.get(url.clone()).timeout(TIMEOUT);
    let response = request
        .header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8")
        .send()
        .await?;

    let status = response.status();
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    if status.is_redirection()
        && let Some(location) = header(LOCATION)
    {
        return Ok(Page::Redirect(url.join(location)?));
    }
    let is_html = header(CONTENT_TYPE).is_some_and(|kind| kind.contains("html"));
    let body = read_body(response).await?;
    ensure!(!body.contains(&0), "it is not text");

    let body = String::from_utf8_lossy(&body);
    let mut text = ctx.turn.mask(&if is_html {
        html::to_text(&body)
    } else {
        body.into_owned()
    });
    if text.len() > MAX_STORED_BYTES {
        text.replace_range(
            text.floor_char_boundary(MAX_STORED_BYTES)..,
            "\n[The rest is left out.]",
        );
    }
    Ok(Page::Text {
        text: format!("{status} from {url}\n{text}"),
        is_error: !status.is_success(),
    })
}

async fn read_body(mut response: Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            bail!("it is over the limit of {} MiB", MAX_BODY_BYTES >> 20);
        }
    }
    Ok(body)
}
