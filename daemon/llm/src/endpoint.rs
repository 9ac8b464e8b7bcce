//! Makes single attempts to get a reply from a provider's server. Retries are left to `hosted`.

use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures_util::StreamExt;
use reqwest::Client;

use crate::Reply;
use crate::adapters::new_parser;
use crate::error::ModelError;
use crate::http::{self, Response, SendError};
use crate::provider::Provider;
use crate::stream::{TextSink, read_reply};

const MAX_ERROR_BODY_BYTES: usize = 64 << 10;

pub struct Endpoint {
    pub provider: Provider,
    /// Whether the previous request got a response, in which case the next may reuse its connection.
    last_request_was_answered: AtomicBool,
}

pub enum AttemptError {
    /// The model's server or the network failed, so another attempt may help.
    Model(ModelError),
    /// devhelp itself failed, for example while it stored the reply's text.
    Internal(anyhow::Error),
}

impl From<anyhow::Error> for AttemptError {
    fn from(error: anyhow::Error) -> Self {
        Self::Internal(error)
    }
}

impl Endpoint {
    pub fn new(provider: Provider) -> Self {
        Self {
            provider,
            last_request_was_answered: AtomicBool::new(false),
        }
    }

    /// Posts `body` and reads the streamed reply. The reply has a cost only if the server reported one.
    pub async fn attempt(
        &self,
        client: &Client,
        body: &Bytes,
        sink: &mut impl TextSink,
    ) -> Result<Reply, AttemptError> {
        let response = match self.post_or_reconnect(client, body).await {
            Ok(response) => response,
            Err(SendError::Network(error)) => {
                let context = format!("no answer from {}", self.provider.url.origin().ascii_serialization());
                return Err(AttemptError::Model(ModelError::connection(&context, &error)));
            }
            Err(SendError::Task(error)) => return Err(AttemptError::Internal(error.into())),
        };
        if !response.status.is_success() {
            tracing::debug!(
                status = response.status.as_u16(),
                "the model's server returned an error"
            );
            return Err(AttemptError::Model(read_error(response).await));
        }

        let parsed = read_reply(response.body, new_parser(self.provider.protocol), sink).await?;
        Ok(Reply {
            blocks: parsed.blocks,
            stop: parsed.stop.map_err(AttemptError::Model)?,
            usage: parsed.usage,
            cost: parsed.cost,
        })
    }

    /// Posts `body`, and posts it once more if a reused connection turns out to be closed.
    ///
    /// Some servers close the connection after a stream without saying so, just as the next request takes it.
    async fn post_or_reconnect(&self, client: &Client, body: &Bytes) -> Result<Response, SendError> {
        let result = self.post(client, body).await;
        let may_have_reused_connection = self.last_request_was_answered.swap(result.is_ok(), Ordering::Relaxed);
        let was_closed =
            matches!(&result, Err(SendError::Network(error)) if !error.is_timeout() && !error.is_connect());
        if may_have_reused_connection && was_closed {
            tracing::debug!("the model's server closed a pooled connection; sending the request again");
            return self.post(client, body).await;
        }
        result
    }

    async fn post(&self, client: &Client, body: &Bytes) -> Result<Response, SendError> {
        let request = client
            .post(self.provider.url.clone())
            .headers(self.provider.headers.clone())
            .body(body.clone());
        http::send(request).await
    }
}

async fn read_error(mut response: Response) -> ModelError {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BODY_BYTES
        && let Some(Ok(chunk)) = response.body.next().await
    {
        body.extend_from_slice(&chunk);
    }
    ModelError::from_response(response.status, &response.headers, &String::from_utf8_lossy(&body))
}
