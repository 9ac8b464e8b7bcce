//! A model behind an HTTP API: one request, with retries, and errors that say what to do.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_base::event::Event;
use devhelp_proto::bad_input;
use devhelp_proto::text::grouped;
use futures_util::StreamExt;
use parking_lot::Mutex;
use reqwest::{Client, Url};

use super::dialect::Dialect;
use super::error::{Kind, ModelError};
use super::exchange::{self, Answer};
use super::presets::Quirk;
use super::provider::Provider;
use super::reading::{self, Assembler, Viewer};
use super::{
    Capabilities, Connections, Preamble, Protocol, Reply, Request, RequestMessage, Usage, anthropic, chat, responses,
};

const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LARGEST_ERROR_BODY: usize = 64 << 10;

pub struct Hosted {
    /// `PROVIDER/ID`
    pub name: String,
    pub capabilities: Capabilities,
    provider: Provider,
    dialect: Mutex<Dialect>,
    idle: Duration,
    has_answered: AtomicBool,
    has_warned: AtomicBool,
}

/// Hears what a user should see while a model replies.
pub trait Listener: Sync {
    fn emit(&self, event: Event) -> impl Future<Output = Result<()>> + Send;
    fn mask(&self, text: &str) -> String;
}

/// On whose behalf a model is called.
pub struct ModelCall<'a, L> {
    pub connections: &'a Connections,
    /// Gives the proxy and certificate settings.
    pub caller: &'a Caller,
    /// Requests of one session share a prefix, and so a key to the provider's cache.
    pub session: &'a str,
    pub listener: &'a L,
}

impl<L: Listener> ModelCall<'_, L> {
    async fn notice(&self, text: String) -> Result<()> {
        self.listener.emit(Event::Notice(self.listener.mask(&text))).await
    }
}

/// What an adapter needs to write a request.
pub struct Target<'a> {
    /// `PROVIDER/ID`
    pub name: &'a str,
    pub id: &'a str,
    pub max_output_tokens: u32,
    pub effort: Option<&'a str>,
    pub quirks: &'a [Quirk],
    /// The same for the requests that share a prefix.
    pub cache_key: &'a str,
}

/// A request that failed for good. The message says what to do.
#[derive(Debug)]
pub struct Failure {
    kind: Kind,
    message: String,
}

impl Failure {
    pub fn kind_of(error: &anyhow::Error) -> Option<Kind> {
        error.downcast_ref::<Self>().map(|failure| failure.kind)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl Target<'_> {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}

impl Hosted {
    pub fn new(name: &str, config: &Config, caller: &Caller) -> Result<Self> {
        let Some((provider, id)) = name.split_once('/').filter(|(_, id)| !id.is_empty()) else {
            bad_input!(
                "`{name}` is not a model. Use `builtin` or PROVIDER/ID, such as {}",
                super::ANTHROPIC_DEFAULT
            );
        };

        let capabilities = Capabilities::of(name, config);
        let provider = Provider::find(provider, config, caller)?;
        Ok(Self {
            name: name.to_owned(),
            dialect: Mutex::new(Dialect::new(provider.quirks, id, capabilities.max_output_tokens)),
            capabilities,
            provider,
            idle: Duration::from_secs(config.limits.idle_seconds),
            has_answered: AtomicBool::default(),
            has_warned: AtomicBool::default(),
        })
    }

    pub fn knows_cost(&self) -> bool {
        self.provider.quirks.contains(&Quirk::ReportsCost) || self.capabilities.cost(Usage::default()).is_some()
    }

    /// With `is_shown`, the reply's text is emitted as it arrives.
    pub async fn reply(
        &self,
        call: &ModelCall<'_, impl Listener>,
        request: &Request<'_>,
        is_shown: bool,
    ) -> Result<Reply> {
        let client = call.connections.client(call.caller, &self.provider.url, self.idle)?;
        let mut viewer = is_shown.then_some(call.listener);
        let session = call.session;
        let mut dialect = self.dialect.lock().clone();
        let mut retries = 0;
        loop {
            let error = match self
                .negotiate(&mut viewer, &client, request, &mut dialect, session)
                .await?
            {
                Ok(reply) => {
                    self.keep(call, dialect).await?;
                    self.check_length(call, request, &reply).await?;
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let backoff = FIRST_WAIT.mul_f64(f64::from(1 << retries) * (1.0 - fastrand::f64() / 4.0));
            let wait = error.retry_after.filter(|wait| !wait.is_zero()).unwrap_or(backoff);
            if error.kind != Kind::Transient || retries == RETRIES || wait > LONGEST_WAIT {
                let resume = match error.kind {
                    Kind::Transient => " `devhelp --continue \"go on\"` goes on from here.",
                    _ => "",
                };
                return Err(Failure {
                    kind: error.kind,
                    message: call.listener.mask(&self.explain(&error)) + resume,
                }
                .into());
            }
            retries += 1;
            let (cause, seconds) = (error.message.trim_end_matches('.'), wait.as_secs_f64());
            call.notice(format!(
                "{}: {cause}. Trying again in {seconds:.1} s ({retries} of {RETRIES}).",
                self.name
            ))
            .await?;
            tokio::time::sleep(wait).await;
        }
    }

    pub fn url(&self) -> &Url {
        &self.provider.url
    }

    /// Tries the address, the key and the id with the smallest request that every provider takes.
    pub async fn probe(&self, connections: &Connections, caller: &Caller) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(30);
        const FEWEST_OUTPUT_TOKENS: u32 = 16;
        let preamble = Preamble {
            system: "Answer in one word.".to_owned(),
            tools: Vec::new(),
        };
        let request = Request {
            preamble: &preamble,
            messages: vec![RequestMessage::User("Ready?".to_owned())],
        };
        let client = connections.client(caller, &self.provider.url, PATIENCE)?;
        let mut dialect = self.dialect.lock().clone();
        dialect.max_output_tokens = FEWEST_OUTPUT_TOKENS;
        match self
            .negotiate(&mut Unwatched, &client, &request, &mut dialect, "")
            .await?
        {
            Ok(_) => Ok(()),
            Err(error) => Err(Failure {
                kind: error.kind,
                message: self.explain(&error),
            }
            .into()),
        }
    }

    /// Sends the request, and again in another form for as long as the server's refusal suggests one.
    async fn negotiate(
        &self,
        viewer: &mut impl Viewer,
        client: &Client,
        request: &Request<'_>,
        dialect: &mut Dialect,
        session: &str,
    ) -> Result<Result<Reply, ModelError>> {
        let mut body = self.body(request, dialect, session)?;
        loop {
            let error = match self.attempt(viewer, client, body.clone()).await? {
                Ok(reply) => return Ok(Ok(reply)),
                Err(error) => error,
            };
            let Some(next) = dialect.after(&error, request) else {
                return Ok(Err(error));
            };
            let next_body = self.body(request, &next, session)?;
            if next_body == body {
                return Ok(Err(error));
            }
            *dialect = next;
            body = next_body;
        }
    }

    /// The rest of the turn starts from the dialect that was answered. One that did not help is forgotten.
    async fn keep(&self, call: &ModelCall<'_, impl Listener>, answered: Dialect) -> Result<()> {
        let cap = answered.max_output_tokens;
        let earlier = std::mem::replace(&mut *self.dialect.lock(), answered);
        if cap < earlier.max_output_tokens {
            let tokens = grouped(cap.into());
            call.notice(format!(
                "{} has no room for longer replies, so they end at {tokens} tokens.",
                self.name
            ))
            .await?;
        }
        Ok(())
    }

    fn body(&self, request: &Request, dialect: &Dialect, session: &str) -> Result<Bytes> {
        let target = Target {
            name: &self.name,
            id: self.name.split_once('/').map_or("", |(_, id)| id),
            max_output_tokens: dialect.max_output_tokens,
            effort: self.capabilities.effort.as_deref(),
            quirks: &dialect.quirks,
            cache_key: &blake3::hash(session.as_bytes()).to_hex()[..32],
        };
        Ok(write_request(self.provider.protocol, &target, request)?.into())
    }

    async fn attempt(
        &self,
        viewer: &mut impl Viewer,
        client: &Client,
        body: Bytes,
    ) -> Result<Result<Reply, ModelError>> {
        let url = &self.provider.url;
        let send = || {
            exchange::send(
                client
                    .post(url.clone())
                    .headers(self.provider.headers.clone())
                    .body(body.clone()),
            )
        };
        let mut sent = send().await?;
        // Some servers close the connection after a stream and do not say so, just as the next request takes it.
        let was_closed = sent
            .as_ref()
            .is_err_and(|error| !error.is_timeout() && !error.is_connect());
        if self.has_answered.swap(sent.is_ok(), Ordering::Relaxed) && was_closed {
            sent = send().await?;
        }
        let response = match sent {
            Ok(response) if response.status.is_success() => response,
            Ok(response) => return Ok(Err(error_of(response).await)),
            Err(error) => {
                let what = format!("no answer from {}", url.origin().ascii_serialization());
                return Ok(Err(ModelError::connection(&what, &error)));
            }
        };
        let reading = reading::read(response.body, assembler(self.provider.protocol), viewer).await?;
        let cost = reading.cost.or_else(|| self.capabilities.cost(reading.usage?));
        Ok(reading.stop.map(|stop| Reply {
            blocks: reading.blocks,
            stop,
            usage: reading.usage,
            cost,
        }))
    }

    async fn check_length(
        &self,
        call: &ModelCall<'_, impl Listener>,
        request: &Request<'_>,
        reply: &Reply,
    ) -> Result<()> {
        /// Ordinary text has three or four.
        const MOST_BYTES_IN_A_TOKEN: u64 = 7;
        let read = reply.usage.map_or(0, |usage| usage.input);
        if self.provider.quirks.contains(&Quirk::TruncatesSilently)
            && (1..request.bytes() as u64 / MOST_BYTES_IN_A_TOKEN).contains(&read)
            && !self.has_warned.swap(true, Ordering::Relaxed)
        {
            let advice = "Raise OLLAMA_CONTEXT_LENGTH on the server, and set `context_tokens` in config.toml to match";
            call.notice(format!(
                "{} read only {} tokens, and dropped the rest. {advice}.",
                self.name,
                grouped(read)
            ))
            .await?;
        }
        Ok(())
    }

    fn explain(&self, error: &ModelError) -> String {
        let next_step = match error.kind {
            Kind::Key => match &self.provider.key_variable {
                Some(variable) => format!("Check the key in {variable}"),
                None => "Name the key's variable as `key_variable` in config.toml".to_owned(),
            },
            Kind::Quota => "Add credit or raise the spending limit with the provider".to_owned(),
            Kind::UnknownModel => "Check the model's id and the provider's base URL".to_owned(),
            Kind::Overflow => "Shorten the prompt or AGENTS.md, set the model's `context_tokens` in config.toml, \
                or use a model with a larger window"
                .to_owned(),
            Kind::Certificate => "For a private CA, name its certificate in SSL_CERT_FILE".to_owned(),
            Kind::Transient => "Check the server and the network".to_owned(),
            Kind::StaleReasoning | Kind::Other => "Try another model with --model".to_owned(),
        };
        let said = error.message.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("{}: {}. {next_step}.", self.name, said.trim_end_matches('.'))
    }
}

pub fn write_request(protocol: Protocol, target: &Target, request: &Request) -> serde_json::Result<Vec<u8>> {
    match protocol {
        Protocol::Anthropic => anthropic::request(target, request),
        Protocol::Chat => chat::request(target, request),
        Protocol::Responses => responses::request(target, request),
    }
}

pub fn assembler(protocol: Protocol) -> Box<dyn Assembler> {
    match protocol {
        Protocol::Anthropic => Box::new(anthropic::Stream::default()),
        Protocol::Chat => Box::new(chat::Stream::default()),
        Protocol::Responses => Box::new(responses::Stream::default()),
    }
}

async fn error_of(mut response: Answer) -> ModelError {
    let mut body = Vec::new();
    while body.len() < LARGEST_ERROR_BODY
        && let Some(Ok(chunk)) = response.body.next().await
    {
        body.extend_from_slice(&chunk);
    }
    ModelError::from_response(response.status, &response.headers, &String::from_utf8_lossy(&body))
}

/// For a reply that nobody is shown.
struct Unwatched;

impl Viewer for Unwatched {
    async fn show(&mut self, _: Event) -> Result<()> {
        Ok(())
    }
}

impl<L: Listener> Viewer for Option<&L> {
    async fn show(&mut self, event: Event) -> Result<()> {
        match self {
            Some(listener) => listener.emit(event).await,
            None => Ok(()),
        }
    }
}
