//! A model behind an HTTP API.
//!
//! A failed request is repeated for two reasons. A transient error is retried after a delay. A request that the server
//! rejects for its form is sent again at once in another [`Dialect`].

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_base::config::presets::Quirk;
use devhelp_base::event::Event;
use devhelp_base::usage::Usage;
use devhelp_proto::bad_input;
use devhelp_proto::text::grouped;
use parking_lot::Mutex;
use reqwest::{Client, Url};

use crate::adapters::{Target, serialize_request};
use crate::capabilities::Thinking;
use crate::dialect::Dialect;
use crate::endpoint::{AttemptError, Endpoint};
use crate::error::{FailureKind, ModelError};
use crate::provider::Provider;
use crate::stream::{Discard, TextSink};
use crate::{Capabilities, Connections, DEFAULT_ANTHROPIC_MODEL, Failure, Preamble, Reply, Request, RequestMessage};

const MAX_RETRIES: u32 = 2;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
/// If a server asks for a longer delay than this, the request fails instead.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(120);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
/// The lowest output limit that every provider accepts.
const PROBE_OUTPUT_TOKENS: u32 = 16;
/// Ordinary text has three or four bytes per token. A higher ratio than this means that the server dropped text.
const MAX_BYTES_PER_TOKEN: u64 = 7;
const CACHE_KEY_LENGTH: usize = 32;

pub struct Hosted {
    /// The model's full name, `PROVIDER/ID`.
    pub name: String,
    pub capabilities: Capabilities,
    /// The model's name without the provider.
    id: String,
    endpoint: Endpoint,
    /// The dialect of the latest request that succeeded.
    dialect: Mutex<Dialect>,
    idle_timeout: Duration,
    has_warned_of_truncation: AtomicBool,
}

/// Receives what the user should see while a model replies.
pub trait Listener: Sync {
    fn emit(&self, event: Event) -> impl Future<Output = Result<()>> + Send;
    /// Returns `text` with its secrets masked.
    fn mask(&self, text: &str) -> String;
}

/// What a request to a model needs from the turn that makes it.
pub struct ModelCall<'a, L> {
    pub connections: &'a Connections,
    /// The caller's environment supplies the proxy and certificate settings.
    pub caller: &'a Caller,
    /// The session's id. The requests of one session share a prefix, so the key to the prompt cache is made from it.
    pub session: &'a str,
    pub listener: &'a L,
}

impl<L: Listener> ModelCall<'_, L> {
    async fn notify(&self, text: &str) -> Result<()> {
        self.listener.emit(Event::Notice(self.listener.mask(text))).await
    }
}

/// Passes a reply's text on to a listener, if the reply is to be shown.
struct ListenerSink<'a, L> {
    listener: &'a L,
    is_shown: bool,
}

impl<L: Listener> TextSink for ListenerSink<'_, L> {
    async fn show(&mut self, event: Event) -> Result<()> {
        if self.is_shown {
            self.listener.emit(event).await?;
        }
        Ok(())
    }
}

impl Hosted {
    pub fn new(name: &str, config: &Config, caller: &Caller) -> Result<Self> {
        let Some((provider_name, id)) = name.split_once('/').filter(|(_, id)| !id.is_empty()) else {
            bad_input!("`{name}` is not a model. Use `builtin` or PROVIDER/ID, such as {DEFAULT_ANTHROPIC_MODEL}");
        };

        let capabilities = Capabilities::of(name, config);
        let provider = Provider::resolve(provider_name, config, caller)?;
        let dialect = Dialect::new(provider.quirks, id, capabilities.max_output_tokens);
        Ok(Self {
            name: name.to_owned(),
            capabilities,
            id: id.to_owned(),
            endpoint: Endpoint::new(provider),
            dialect: Mutex::new(dialect),
            idle_timeout: Duration::from_secs(config.limits.idle_seconds),
            has_warned_of_truncation: AtomicBool::new(false),
        })
    }

    pub fn url(&self) -> &Url {
        &self.endpoint.provider.url
    }

    /// Whether this model's replies have a cost, either reported by the server or worked out from known prices.
    pub fn knows_cost(&self) -> bool {
        self.provider_has(Quirk::ReportsCost) || self.capabilities.cost(Usage::default()).is_some()
    }

    /// Gets a reply, and retries transient errors. If `is_shown`, the reply's text is emitted as it arrives.
    pub async fn reply(
        &self,
        call: &ModelCall<'_, impl Listener>,
        request: &Request<'_>,
        is_shown: bool,
    ) -> Result<Reply> {
        let client = call.connections.client(call.caller, self.url(), self.idle_timeout)?;
        let mut sink = ListenerSink {
            listener: call.listener,
            is_shown,
        };
        let mut dialect = self.dialect.lock().clone();
        let mut retries = 0;
        loop {
            let result = self
                .negotiate(&client, request, call.session, &mut dialect, &mut sink)
                .await;
            let error = match result {
                Ok(reply) => {
                    self.remember_dialect(call, dialect).await?;
                    self.warn_if_truncated(call, request, &reply).await?;
                    return Ok(reply);
                }
                Err(AttemptError::Model(error)) => error,
                Err(AttemptError::Internal(error)) => return Err(error),
            };

            let delay = retry_delay(&error, retries);
            tracing::debug!(model = self.name, kind = ?error.kind, retries, ?delay, "a request to the model failed");
            if error.kind != FailureKind::Transient || retries == MAX_RETRIES || delay > MAX_RETRY_DELAY {
                return Err(self.turn_failure(&error, call.listener).into());
            }

            retries += 1;
            let cause = error.message.trim_end_matches('.');
            let seconds = delay.as_secs_f64();
            let notice = format!(
                "{}: {cause}. Trying again in {seconds:.1} s ({retries} of {MAX_RETRIES}).",
                self.name
            );
            call.notify(&notice).await?;
            tokio::time::sleep(delay).await;
        }
    }

    /// Checks the URL, the key and the model's id with the smallest request that every provider accepts.
    pub async fn probe(&self, connections: &Connections, caller: &Caller) -> Result<()> {
        let preamble = Preamble {
            system: "Answer in one word.".to_owned(),
            tools: Vec::new(),
        };
        let request = Request {
            preamble: &preamble,
            messages: vec![RequestMessage::User("Ready?".to_owned(), &[])],
        };
        let client = connections.client(caller, self.url(), PROBE_TIMEOUT)?;
        let mut dialect = self.dialect.lock().clone();
        dialect.max_output_tokens = PROBE_OUTPUT_TOKENS;
        let no_session = "";

        match self
            .negotiate(&client, &request, no_session, &mut dialect, &mut Discard)
            .await
        {
            Ok(_) => Ok(()),
            Err(AttemptError::Model(error)) => Err(self.failure(&error).into()),
            Err(AttemptError::Internal(error)) => Err(error),
        }
    }

    /// Sends the request, and adjusts `dialect` and sends it again for as long as the server's errors suggest a change.
    async fn negotiate(
        &self,
        client: &Client,
        request: &Request<'_>,
        session: &str,
        dialect: &mut Dialect,
        sink: &mut impl TextSink,
    ) -> Result<Reply, AttemptError> {
        let mut body = self.request_body(request, session, dialect)?;
        loop {
            let error = match self.endpoint.attempt(client, &body, sink).await {
                Ok(reply) => return Ok(self.with_estimated_cost(reply)),
                Err(AttemptError::Model(error)) => error,
                Err(internal) => return Err(internal),
            };
            let Some(next_dialect) = dialect.adjusted_for(&error, request) else {
                return Err(AttemptError::Model(error));
            };
            let next_body = self.request_body(request, session, &next_dialect)?;
            if next_body == body {
                return Err(AttemptError::Model(error));
            }
            tracing::debug!(
                model = self.name,
                ?next_dialect,
                "the server rejected the request; changing its form"
            );
            *dialect = next_dialect;
            body = next_body;
        }
    }

    fn request_body(&self, request: &Request, session: &str, dialect: &Dialect) -> Result<Bytes> {
        let session_hash = blake3::hash(session.as_bytes()).to_hex();
        let target = Target {
            name: &self.name,
            id: &self.id,
            max_output_tokens: dialect.max_output_tokens,
            effort: self.capabilities.effort.as_deref(),
            thinking: match self.capabilities.thinking {
                _ if dialect.quirks.contains(&Quirk::RejectsThinking) => Thinking::Unknown,
                thinking => thinking,
            },
            quirks: &dialect.quirks,
            cache_key: &session_hash[..CACHE_KEY_LENGTH],
        };
        let mut request = Cow::Borrowed(request);
        if target.has(Quirk::RejectsImages) {
            request.to_mut().limit_images(0);
        }
        Ok(serialize_request(self.endpoint.provider.protocol, &target, &request)?.into())
    }

    /// Works out the cost from the model's prices, unless the server has reported it.
    fn with_estimated_cost(&self, mut reply: Reply) -> Reply {
        if reply.cost.is_none()
            && let Some(usage) = reply.usage
        {
            reply.cost = self.capabilities.cost(usage);
        }
        reply
    }

    /// Makes the rest of the turn start from a dialect that the server accepted.
    async fn remember_dialect(&self, call: &ModelCall<'_, impl Listener>, accepted: Dialect) -> Result<()> {
        let output_limit = accepted.max_output_tokens;
        let rejects_images = accepted.quirks.contains(&Quirk::RejectsImages);
        let previous = std::mem::replace(&mut *self.dialect.lock(), accepted);
        if rejects_images && !previous.quirks.contains(&Quirk::RejectsImages) {
            let notice = format!("{} refused an image, so it gets only the text.", self.name);
            call.notify(&notice).await?;
        }
        if output_limit >= previous.max_output_tokens {
            return Ok(());
        }
        let notice = format!(
            "{} has no room for longer replies, so they end at {} tokens.",
            self.name,
            grouped(output_limit.into())
        );
        call.notify(&notice).await
    }

    /// Warns, once, if the server counted so few input tokens that it must have dropped part of the request.
    async fn warn_if_truncated(
        &self,
        call: &ModelCall<'_, impl Listener>,
        request: &Request<'_>,
        reply: &Reply,
    ) -> Result<()> {
        if !self.provider_has(Quirk::TruncatesSilently) {
            return Ok(());
        }
        let input_tokens = reply.usage.map_or(0, |usage| usage.input);
        let min_expected_tokens = request.bytes() as u64 / MAX_BYTES_PER_TOKEN;
        let was_truncated = input_tokens > 0 && input_tokens < min_expected_tokens;
        if !was_truncated || self.has_warned_of_truncation.swap(true, Ordering::Relaxed) {
            return Ok(());
        }

        let advice = "Raise OLLAMA_CONTEXT_LENGTH on the server, and set `context_tokens` in config.toml to match";
        let notice = format!(
            "{} read only {} tokens, and dropped the rest. {advice}.",
            self.name,
            grouped(input_tokens)
        );
        call.notify(&notice).await
    }

    fn failure(&self, error: &ModelError) -> Failure {
        Failure::new(&self.name, error, self.endpoint.provider.key_variable.as_deref())
    }

    /// Returns the failure that ends a turn. Its message is masked, and says how to resume if that could help.
    fn turn_failure(&self, error: &ModelError, listener: &impl Listener) -> Failure {
        let mut failure = self.failure(error);
        failure.message = listener.mask(&failure.message);
        if error.kind == FailureKind::Transient {
            failure.message += " `devhelp --continue \"go on\"` goes on from here.";
        }
        failure
    }

    fn provider_has(&self, quirk: Quirk) -> bool {
        self.endpoint.provider.quirks.contains(&quirk)
    }
}

/// Returns the delay that the server asked for, or else an exponential backoff with jitter.
fn retry_delay(error: &ModelError, retries: u32) -> Duration {
    if let Some(requested) = error.retry_after
        && !requested.is_zero()
    {
        return requested;
    }
    let jitter = 1.0 - fastrand::f64() / 4.0;
    FIRST_RETRY_DELAY.mul_f64(f64::from(1 << retries) * jitter)
}
