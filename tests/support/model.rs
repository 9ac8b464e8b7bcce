//! A scripted model on loopback. It speaks each protocol, and rejects invalid history as the real APIs do.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::history;

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    /// Answers once the script has ended.
    responder: Option<fn(&Value) -> Reply>,
    requests: Vec<Request>,
    rejections: Vec<String>,
    replied: Option<Instant>,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The client's port, which tells connections apart.
    pub port: u16,
    /// The time since the model last finished a reply, which is all devhelp's.
    #[allow(dead_code, reason = "the benchmark reads it")]
    pub gap: Option<Duration>,
    pub arrived: Instant,
}

#[derive(Default)]
pub struct Reply {
    pieces: Vec<String>,
    /// Names, and arguments as text.
    calls: Vec<(String, String)>,
    cut_off: bool,
    breaks_off: bool,
    http_error: Option<(u16, Value)>,
    /// The second half of the stream waits for this.
    hold: Option<Receiver<()>>,
}

pub fn say(text: &str) -> Reply {
    Reply { pieces: text.split_inclusive(' ').map(str::to_owned).collect(), ..Reply::default() }
}

pub fn call(name: &str, arguments: Value) -> Reply {
    let text = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
    Reply { calls: vec![(name.to_owned(), text)], ..Reply::default() }
}

pub fn task(id: &str, args: &[&str]) -> Reply {
    call("run_task", json!({"task": id, "args": args}))
}

pub fn exec(script: &str) -> Reply {
    call("exec", json!({"shell": {"dialect": "bash", "script": script}}))
}

impl Reply {
    pub fn http_error(status: u16, body: Value) -> Self {
        Self { http_error: Some((status, body)), ..Self::default() }
    }

    /// Both replies' calls in one.
    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }

    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    /// The connection closes halfway.
    pub fn breaks_off(self) -> Self {
        Self { breaks_off: true, ..self }
    }

    /// The stream pauses halfway until the sender is dropped.
    pub fn held(self) -> (Self, Sender<()>) {
        let (release, hold) = channel();
        (Self { hold: Some(hold), ..self }, release)
    }

    fn anthropic_events(&self, id: usize) -> Vec<Value> {
        let mut events =
            vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 1200, "output_tokens": 1}}})];
        let mut block = |index: usize, start: Value, deltas: Vec<Value>| {
            events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
            events.extend(
                deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            events.push(json!({"type": "content_block_stop", "index": index}));
        };
        let pieces = self.pieces.iter().map(|text| json!({"type": "text_delta", "text": text}));
        block(0, json!({"type": "text", "text": ""}), pieces.collect());
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let start = json!({"type": "tool_use", "id": format!("toolu_{id}_{index}"), "name": name, "input": {}});
            block(
                index + 1,
                start,
                halves(arguments).map(|json| json!({"type": "input_json_delta", "partial_json": json})).into(),
            );
        }
        let reason = if self.cut_off {
            "max_tokens"
        } else if self.calls.is_empty() {
            "end_turn"
        } else {
            "tool_use"
        };
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 34}}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn chat_events(&self) -> Vec<Value> {
        let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]});
        let mut events: Vec<Value> = self.pieces.iter().map(|text| chunk(json!({"content": text}))).collect();
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            // As on some local servers, ids start again in each reply.
            events.push(chunk(
                json!({"tool_calls": [{"index": index, "id": format!("call_{index}"), "function": {"name": name}}]}),
            ));
            events.extend(
                halves(arguments)
                    .map(|text| chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": text}}]}))),
            );
        }
        let reason = if self.cut_off {
            "length"
        } else if self.calls.is_empty() {
            "stop"
        } else {
            "tool_calls"
        };
        events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        events.push(json!({"choices": [], "usage": {"prompt_tokens": 1200, "completion_tokens": 34}}));
        events.push(json!("[DONE]"));
        events
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

impl Model {
    pub const KEY: &str = "fake-provider-key-0001";
    /// One model for each protocol.
    pub const EACH: [&str; 2] = ["anthropic/scripted", "local/scripted"];

    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        model.then(script);
        let state = model.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        model
    }

    /// A model that answers from the request alone, however often it is sent.
    pub fn responding(responder: fn(&Value) -> Reply) -> Self {
        let model = Self::new([]);
        model.state.lock().unwrap().responder = Some(responder);
        model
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
        let body = self.requests().pop().unwrap().body;
        let parts =
            body["messages"].as_array().unwrap().iter().flat_map(|message| match message["content"].as_array() {
                Some(blocks) => blocks.iter().collect(),
                None => vec![message],
            });
        let results = parts.filter(|part| part["type"] == "tool_result" || part["role"] == "tool");
        results.map(|result| result["content"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.state.lock().unwrap().rejections, [""; 0], "the model rejected a request");
        }
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream);
    loop {
        let request = read_request(&mut reader)?;
        let is_anthropic = request.path.ends_with("/v1/messages");
        let (reply, id) = {
            let mut state = state.lock().unwrap();
            let checked =
                if is_anthropic { history::check_anthropic(&request.body) } else { history::check_chat(&request.body) };
            let gap = state.replied.map(|replied| request.arrived - replied);
            let response = state.responder.map(|respond| respond(&request.body));
            state.requests.push(Request { gap, ..request });
            let reply =
                checked.and_then(|()| state.script.pop_front().or(response).ok_or("the script has ended".to_owned()));
            let reply = reply.unwrap_or_else(|rule| {
                state.rejections.push(rule.clone());
                Reply::http_error(400, json!({"error": {"type": "invalid_request_error", "message": rule}}))
            });
            (reply, state.requests.len())
        };
        if let Some((status, body)) = &reply.http_error {
            let body = body.to_string();
            write!(
                stream,
                "HTTP/1.1 {status} Error\r\nretry-after-ms: 1\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .ok()?;
            continue;
        }
        let events = if is_anthropic { reply.anthropic_events(id) } else { reply.chat_events() };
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
    let text = format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned));
    format!("{:x}\r\n{text}\r\n", text.len())
}

fn read_request(reader: &mut BufReader<&TcpStream>) -> Option<Request> {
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
        .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned()))
        .collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let (arrived, gap) = (Instant::now(), None);
    let port = reader.get_ref().peer_addr().ok()?.port();
    Some(Request {
        path: parsed.path?.to_owned(),
        headers,
        body: serde_json::from_slice(&body).ok()?,
        port,
        gap,
        arrived,
    })
}
