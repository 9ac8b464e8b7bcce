//! A model behind an HTTP API: one request, with retries, and errors that say what to do.

use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use devhelp_proto::bad_input;
use reqwest::{Client, Response};

use super::error::{Kind, ModelError};
use super::provider::{Protocol, Provider};
use super::reading::{self, Assembler, Viewer};
use super::{Reply, Transcript, anthropic, chat};
use crate::config::Limits;
use crate::event::Event;
use crate::work::{Setting, Work};

const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LARGEST_ERROR_BODY: usize = 64 << 10;

pub struct Hosted {
    /// `PROVIDER/ID`
    pub name: String,
    id: String,
    provider: Provider,
    limits: Limits,
}

/// What an adapter needs to write a request.
pub struct Target<'a> {
    pub provider: &'a str,
    pub model: &'a str,
    pub max_output_tokens: u32,
}

impl Hosted {
    pub fn new(name: &str, setting: &Setting) -> Result<Self> {
        let Some((provider, id)) = name.split_once('/').filter(|(_, id)| !id.is_empty()) else {
            bad_input!("`{name}` is not a model. Use `builtin` or PROVIDER/ID, such as {}", super::ANTHROPIC_DEFAULT);
        };
        let provider = Provider::find(provider, &setting.config, &setting.caller)?;
        Ok(Self { name: name.to_owned(), id: id.to_owned(), provider, limits: setting.config.limits.clone() })
    }

    pub async fn reply(&self, work: &Work, transcript: &Transcript) -> Result<Reply> {
        let idle = Duration::from_secs(self.limits.idle_seconds);
        let client = work.daemon.connections.client(&work.setting.caller, &self.provider.url, idle)?;
        let target =
            Target { provider: &self.provider.name, model: &self.id, max_output_tokens: self.limits.max_output_tokens };
        let body = Bytes::from(match self.provider.protocol {
            Protocol::Anthropic => anthropic::request(&target, transcript)?,
            Protocol::Chat => chat::request(&target, transcript)?,
        });
        let mut retries = 0;
        loop {
            let error = match self.attempt(work, &client, body.clone()).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let backoff = FIRST_WAIT.mul_f64(f64::from(1 << retries) * (1.0 - fastrand::f64() / 4.0));
            let wait = error.retry_after.unwrap_or(backoff);
            if error.kind != Kind::Passing || retries == RETRIES || wait > LONGEST_WAIT {
                return Err(anyhow!(work.mask(&self.explain(&error))));
            }
            retries += 1;
            let (cause, seconds) = (error.message.trim_end_matches('.'), wait.as_secs_f64());
            work.notice(format!("{}: {cause}. Trying again in {seconds:.1} s ({retries} of {RETRIES}).", self.name))
                .await?;
            tokio::time::sleep(wait).await;
        }
    }

    async fn attempt(&self, mut work: &Work, client: &Client, body: Bytes) -> Result<Result<Reply, ModelError>> {
        let url = &self.provider.url;
        let response = match client.post(url.clone()).headers(self.provider.headers.clone()).body(body).send().await {
            Ok(response) if response.status().is_success() => response,
            Ok(response) => return Ok(Err(error_of(response).await)),
            Err(error) => {
                let what = format!("no answer from {}", url.origin().ascii_serialization());
                return Ok(Err(ModelError::connection(&what, &error)));
            }
        };
        let reading = reading::read(response.bytes_stream(), assembler(self.provider.protocol), &mut work).await?;
        Ok(reading.stop.map(|stop| Reply { blocks: reading.blocks, stop, usage: reading.usage }))
    }

    fn explain(&self, error: &ModelError) -> String {
        let next_step = match error.kind {
            Kind::Key => match &self.provider.key_variable {
                Some(variable) => format!("Check the key in {variable}"),
                None => "Name the key's variable as `key_variable` in config.toml".to_owned(),
            },
            Kind::Quota => "Add credit or raise the spending limit with the provider".to_owned(),
            Kind::UnknownModel => "Check the model's id and the provider's base URL".to_owned(),
            Kind::Overflow => "The session no longer fits the model, so start a new one".to_owned(),
            Kind::Certificate => "For a private CA, name its certificate in SSL_CERT_FILE".to_owned(),
            Kind::Passing => "Check the server and the network, then go on with `devhelp --continue`".to_owned(),
            Kind::Other => "Try another model with --model".to_owned(),
        };
        format!("{}: {}. {next_step}.", self.name, error.message.trim_end_matches('.'))
    }
}

pub fn assembler(protocol: Protocol) -> Box<dyn Assembler> {
    match protocol {
        Protocol::Anthropic => Box::new(anthropic::Stream::default()),
        Protocol::Chat => Box::new(chat::Stream::default()),
    }
}

async fn error_of(mut response: Response) -> ModelError {
    let mut body = Vec::new();
    while body.len() < LARGEST_ERROR_BODY
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    ModelError::from_response(response.status(), response.headers(), &String::from_utf8_lossy(&body))
}

impl Viewer for &Work {
    async fn show(&mut self, event: Event) -> Result<()> {
        self.emit(event).await
    }
}
