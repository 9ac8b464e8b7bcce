//! A scripted model on loopback. It speaks each protocol, and rejects an invalid history as the real APIs do.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::http::{self, Request};
use super::{Reply, request_rules, stream_events};

/// Dropping the model fails the test if any request was invalid, or came after the end of the script.
pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

type Responder = dyn FnMut(&Value) -> Reply + Send;

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    /// Answers once the script has ended.
    responder: Option<Box<Responder>>,
    /// A longer request is refused as too long.
    window_bytes: Option<usize>,
    requests: Vec<Request>,
    keeps_only_last_request: bool,
    /// Why each rejected request was rejected.
    rejections: Vec<String>,
    last_reply_time: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Protocol {
    Anthropic,
    ChatCompletions,
    Responses,
}

impl Model {
    pub const KEY: &str = "fake-provider-key-0001";
    /// Values for `--model`, in a world that has [`super::World::with_model`].
    pub const ONE_PER_PROTOCOL: [&str; 3] = ["anthropic/scripted", "local/scripted", "openai/scripted"];

    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let model = Self::listen(None);
        model.then(script);
        model
    }

    /// A model that answers from the request alone, however often it is sent.
    pub fn responding(responder: impl FnMut(&Value) -> Reply + Send + 'static) -> Self {
        let model = Self::new([]);
        model.state.lock().unwrap().responder = Some(Box::new(responder));
        model
    }

    /// Also returns the certificate of the private CA that vouches for the model.
    pub fn over_tls() -> (Self, String) {
        let (config, ca_certificate) = http::tls_with_private_ca();
        (Self::listen(Some(config)), ca_certificate)
    }

    fn listen(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let model = Self {
            url: format!("{scheme}://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };

        let state = model.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                let tls = tls.clone();
                // An error only means that the client has gone.
                std::thread::spawn(move || serve_connection(stream, tls, &state));
            }
        });
        model
    }

    pub fn with_window(self, bytes: usize) -> Self {
        self.state.lock().unwrap().window_bytes = Some(bytes);
        self
    }

    /// Saves memory in a long run.
    pub fn keeping_only_last_request(self) -> Self {
        self.state.lock().unwrap().keeps_only_last_request = true;
        self
    }

    /// Adds replies to the end of the script.
    pub fn then(&self, script: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().script.extend(script);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// The bodies of all requests, joined.
    pub fn received_text(&self) -> String {
        self.requests().iter().map(|request| request.body.to_string()).collect()
    }

    /// The tool results in the last request.
    pub fn results(&self) -> Vec<String> {
        results_in(&self.state.lock().unwrap().requests.last().unwrap().body)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let rejections = &self.state.lock().unwrap().rejections;
            assert!(rejections.is_empty(), "the model rejected a request: {rejections:?}");
        }
    }
}

/// The tool results in the body of a request, on any protocol.
pub fn results_in(body: &Value) -> Vec<String> {
    let messages = body["messages"].as_array().or(body["input"].as_array()).unwrap();
    let mut results = Vec::new();
    for message in messages {
        // On Anthropic's protocol a result is a block in a message. On the others it is a message of its own.
        let parts = match &message["content"] {
            Value::Array(blocks) => blocks.as_slice(),
            _ => std::slice::from_ref(message),
        };
        for part in parts {
            if part["type"] == "tool_result" || part["role"] == "tool" || part.get("output").is_some() {
                let content = part.get("output").unwrap_or(&part["content"]);
                // A result with an image is a list of blocks.
                results.push(content.as_str().map_or_else(|| content.to_string(), str::to_owned));
            }
        }
    }
    results
}

impl Protocol {
    fn of(request: &Request) -> Self {
        match request.path.rsplit('/').next() {
            Some("messages") => Self::Anthropic,
            Some("responses") => Self::Responses,
            _ => Self::ChatCompletions,
        }
    }

    fn check(self, body: &Value) -> Result<(), String> {
        match self {
            Self::Anthropic => request_rules::check_anthropic(body),
            Self::ChatCompletions => request_rules::check_chat(body),
            Self::Responses => request_rules::check_responses(body),
        }
    }

    fn events(self, reply: &Reply, request_body: &Value) -> Vec<Value> {
        match self {
            Self::Anthropic => stream_events::anthropic(reply, request_body),
            Self::ChatCompletions => stream_events::chat(reply),
            Self::Responses => stream_events::responses(reply),
        }
    }
}

impl State {
    /// Records the request, and returns the reply with its events.
    fn answer(&mut self, mut request: Request) -> (Reply, Vec<Value>) {
        let reply = match self.next_reply(&request) {
            Ok(reply) => reply,
            Err(reason) => {
                let body = json!({"error": {"type": "invalid_request_error", "message": reason}});
                self.rejections.push(reason);
                Reply::http_error(400, body)
            }
        };
        let events = Protocol::of(&request).events(&reply, &request.body);

        request.since_last_reply = self.last_reply_time.map(|replied| request.arrived - replied);
        if self.keeps_only_last_request {
            self.requests.clear();
        }
        self.requests.push(request);
        (reply, events)
    }

    /// An error is the reason to reject the request.
    fn next_reply(&mut self, request: &Request) -> Result<Reply, String> {
        Protocol::of(request).check(&request.body)?;
        if self.window_bytes.is_some_and(|window| request.raw.len() > window) {
            return Ok(Reply::http_error(
                400,
                json!({"error": {"message": "prompt is too long"}}),
            ));
        }
        if let Some(reply) = self.script.pop_front() {
            return Ok(reply);
        }
        match &mut self.responder {
            Some(respond) => Ok(respond(&request.body)),
            None => Err("the script has ended".to_owned()),
        }
    }
}

fn serve_connection(stream: TcpStream, tls: Option<Arc<ServerConfig>>, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let port = stream.peer_addr()?.port();
    match tls {
        Some(config) => {
            let connection = ServerConnection::new(config).map_err(io::Error::other)?;
            serve_requests(StreamOwned::new(connection, stream), port, state)
        }
        None => serve_requests(stream, port, state),
    }
}

fn serve_requests(stream: impl Read + Write, port: u16, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    while let Some(request) = http::read_request(&mut reader, port) {
        let (reply, events) = state.lock().unwrap().answer(request);
        let stream = reader.get_mut();
        if let Some((status, body)) = &reply.http_error {
            http::write_error(stream, *status, body, reply.retry_after_ms)?;
            continue;
        }

        let chunks: Vec<String> = events.iter().map(http::event_chunk).collect();
        let (first_half, second_half) = chunks.split_at(chunks.len() / 2);
        stream.write_all((http::EVENT_STREAM_HEAD.to_owned() + &first_half.concat()).as_bytes())?;

        if let Some(resume) = &reply.resume {
            // Nothing is ever sent: this returns an error when the test drops the sender.
            let _ = resume.recv();
        }
        if reply.disconnects_halfway {
            break;
        }

        state.lock().unwrap().last_reply_time = Some(Instant::now());
        stream.write_all((second_half.concat() + http::LAST_CHUNK).as_bytes())?;
    }
    Ok(())
}
