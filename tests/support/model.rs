//! A scripted model on loopback. It speaks each protocol, and rejects invalid history as the real APIs do.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Reply, history};

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

/// Checks a request, and writes a reply to it.
type Protocol = (fn(&Value) -> Result<(), String>, fn(&Reply, &Value) -> Vec<Value>);
type Responder = dyn FnMut(&Value) -> Reply + Send;

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    /// Answers once the script has ended.
    responder: Option<Box<Responder>>,
    /// A longer request is refused as too long.
    window_bytes: Option<usize>,
    requests: Vec<Request>,
    /// Keeps only the latest request.
    forgets: bool,
    rejections: Vec<String>,
    replied: Option<Instant>,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub raw: String,
    /// The client's port, which tells connections apart.
    pub port: u16,
    /// The time since the model last finished a reply, which is all devhelp's.
    #[allow(dead_code, reason = "the benchmark reads it")]
    pub gap: Option<Duration>,
    pub arrived: Instant,
}

impl Model {
    pub const KEY: &str = "fake-provider-key-0001";
    /// One model for each protocol.
    pub const EACH: [&str; 3] = ["anthropic/scripted", "local/scripted", "openai/scripted"];

    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let model = Self::listen(None);
        model.then(script);
        model
    }

    /// Also returns the certificate of the private CA that vouches for it.
    pub fn over_tls() -> (Self, String) {
        let mut of_ca = rcgen::CertificateParams::default();
        of_ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        of_ca.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
        let [ca_key, key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
        let ca = rcgen::CertifiedIssuer::self_signed(of_ca, ca_key).unwrap();
        let own = rcgen::CertificateParams::new(["127.0.0.1".to_owned()])
            .unwrap()
            .signed_by(&key, &ca)
            .unwrap();
        let private = rustls::pki_types::PrivatePkcs8KeyDer::from(key.serialize_der());
        #[allow(deprecated, reason = "ring is the provider that devhelp itself builds")]
        let config = rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![own.der().clone()], private.into());
        (Self::listen(Some(Arc::new(config.unwrap()))), ca.pem())
    }

    fn listen(tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let (listener, scheme) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            if tls.is_some() { "https" } else { "http" },
        );
        let model = Self {
            url: format!("{scheme}://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = model.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (state.clone(), tls.clone());
                std::thread::spawn(move || {
                    let port = stream.set_nodelay(true).and_then(|()| stream.peer_addr()).ok()?.port();
                    match tls {
                        Some(tls) => serve(
                            rustls::StreamOwned::new(rustls::ServerConnection::new(tls).ok()?, stream),
                            port,
                            &state,
                        ),
                        None => serve(stream, port, &state),
                    }
                });
            }
        });
        model
    }

    /// A model that answers from the request alone, however often it is sent.
    pub fn responding(responder: impl FnMut(&Value) -> Reply + Send + 'static) -> Self {
        let model = Self::new([]);
        model.state.lock().unwrap().responder = Some(Box::new(responder));
        model
    }

    pub fn with_window(self, bytes: usize) -> Self {
        self.state.lock().unwrap().window_bytes = Some(bytes);
        self
    }

    pub fn forgetful(self) -> Self {
        self.state.lock().unwrap().forgets = true;
        self
    }

    pub fn then(&self, script: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().script.extend(script);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Everything that the model was ever sent.
    pub fn heard(&self) -> String {
        self.requests().iter().map(|request| request.body.to_string()).collect()
    }

    /// The tool results in the last request.
    pub fn results(&self) -> Vec<String> {
        results_in(&self.state.lock().unwrap().requests.last().unwrap().body)
    }
}

pub fn results_in(body: &Value) -> Vec<String> {
    let messages = body["messages"].as_array().or(body["input"].as_array()).unwrap();
    let parts = messages
        .iter()
        .flat_map(|message| message["content"].as_array().map_or(vec![message], Vec::from_iter));
    let results =
        parts.filter(|part| part["type"] == "tool_result" || part["role"] == "tool" || part.get("output").is_some());
    results
        .map(|result| {
            result["content"]
                .as_str()
                .or(result["output"].as_str())
                .unwrap()
                .to_owned()
        })
        .collect()
}

impl Drop for Model {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(
                self.state.lock().unwrap().rejections,
                [""; 0],
                "the model rejected a request"
            );
        }
    }
}

fn serve(stream: impl Read + Write, port: u16, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let (request, stream) = (read_request(&mut reader, port)?, reader.get_mut());
        let (check, write_events): Protocol = match request.path.rsplit('/').next() {
            Some("messages") => (history::check_anthropic, Reply::anthropic_events),
            Some("responses") => (history::check_responses, Reply::responses_events),
            _ => (history::check_chat, Reply::chat_events),
        };
        let (reply, events) = {
            let state = &mut *state.lock().unwrap();
            let reply = check(&request.body).and_then(|()| {
                if state.window_bytes.is_some_and(|window| request.raw.len() > window) {
                    return Ok(Reply::http_error(
                        400,
                        json!({"error": {"message": "prompt is too long"}}),
                    ));
                }
                let respond = || state.responder.as_mut().map(|respond| respond(&request.body));
                state
                    .script
                    .pop_front()
                    .or_else(respond)
                    .ok_or("the script has ended".to_owned())
            });
            let reply = reply.unwrap_or_else(|rule| {
                state.rejections.push(rule.clone());
                Reply::http_error(
                    400,
                    json!({"error": {"type": "invalid_request_error", "message": rule}}),
                )
            });
            let (events, gap) = (
                write_events(&reply, &request.body),
                state.replied.map(|replied| request.arrived - replied),
            );
            state.requests.retain(|_| !state.forgets);
            state.requests.push(Request { gap, ..request });
            (reply, events)
        };
        if let Some((status, body)) = &reply.http_error {
            let body = body.to_string();
            let wait = reply.retry_after_ms;
            let wait = if wait > 0 {
                format!("retry-after-ms: {wait}\r\n")
            } else {
                String::new()
            };
            write!(
                stream,
                "HTTP/1.1 {status} Error\r\n{wait}content-length: {}\r\n\r\n{body}",
                body.len()
            )
            .ok()?;
            continue;
        }
        let frames: Vec<String> = events.iter().map(frame).collect();
        let (first, second) = frames.split_at(frames.len() / 2);
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
        stream.write_all((head.to_owned() + &first.concat()).as_bytes()).ok()?;
        let _ = reply.hold.as_ref().map(Receiver::recv);
        (!reply.breaks_off).then_some(())?;
        state.lock().unwrap().replied = Some(Instant::now());
        stream.write_all((second.concat() + "0\r\n\r\n").as_bytes()).ok()?;
    }
}

fn frame(event: &Value) -> String {
    let text = format!(
        "data: {}\n\n",
        event.as_str().map_or_else(|| event.to_string(), str::to_owned)
    );
    format!("{:x}\r\n{text}\r\n", text.len())
}

fn read_request(reader: &mut impl BufRead, port: u16) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        reader.read_until(b'\n', &mut head).ok().filter(|length| *length > 0)?;
    }
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).ok()?;
    let headers: BTreeMap<String, String> = parsed
        .headers
        .iter()
        .map(|header| {
            (
                header.name.to_lowercase(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        })
        .collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let (arrived, gap) = (Instant::now(), None);
    Some(Request {
        path: parsed.path?.to_owned(),
        headers,
        body: serde_json::from_slice(&body).ok()?,
        raw: String::from_utf8(body).ok()?,
        port,
        gap,
        arrived,
    })
}
