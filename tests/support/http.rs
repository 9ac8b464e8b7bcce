//! The part of an HTTP/1.1 server that the scripted model needs, with or without TLS.

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const EVENT_STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
pub const LAST_CHUNK: &str = "0\r\n\r\n";

#[derive(Clone)]
pub struct Request {
    pub path: String,
    /// The names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The body as it was sent.
    pub raw: String,
    /// The client's port, which tells connections apart.
    pub port: u16,
    pub arrived: Instant,
    /// The time between the model's previous reply and this request, all of which devhelp spent.
    pub since_last_reply: Option<Duration>,
}

/// Returns `None` if the connection has closed, or if the request is malformed.
pub fn read_request(reader: &mut impl BufRead, port: u16) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head).ok()? == 0 {
            return None;
        }
    }
    let mut header_slots = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut header_slots);
    parsed.parse(&head).ok()?;

    let mut headers = BTreeMap::new();
    for header in parsed.headers.iter() {
        let value = String::from_utf8_lossy(header.value).into_owned();
        headers.insert(header.name.to_lowercase(), value);
    }

    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let arrived = Instant::now();
    Some(Request {
        path: parsed.path?.to_owned(),
        headers,
        body: serde_json::from_slice(&body).ok()?,
        raw: String::from_utf8(body).ok()?,
        port,
        arrived,
        since_last_reply: None,
    })
}

/// Leaves out the `retry-after-ms` header if `retry_after_ms` is 0.
pub fn write_error(stream: &mut impl io::Write, status: u16, body: &Value, retry_after_ms: u32) -> io::Result<()> {
    let body = body.to_string();
    let mut head = format!("HTTP/1.1 {status} Error\r\n");
    if retry_after_ms > 0 {
        head += &format!("retry-after-ms: {retry_after_ms}\r\n");
    }
    write!(stream, "{head}content-length: {}\r\n\r\n{body}", body.len())
}

/// One server-sent event as an HTTP chunk. A JSON string is sent without its quotes, as `[DONE]` must be.
pub fn event_chunk(event: &Value) -> String {
    let data = match event {
        Value::String(text) => format!("data: {text}\n\n"),
        other => format!("data: {other}\n\n"),
    };
    format!("{:x}\r\n{data}\r\n", data.len())
}

/// TLS settings for 127.0.0.1, and the PEM certificate of the new private CA that vouches for them.
pub fn tls_with_private_ca() -> (Arc<rustls::ServerConfig>, String) {
    let mut ca_params = rcgen::CertificateParams::default();
    ca_params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    ca_params.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
    let ca_key = rcgen::KeyPair::generate().unwrap();
    let ca = rcgen::CertifiedIssuer::self_signed(ca_params, ca_key).unwrap();

    let server_params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let server_key = rcgen::KeyPair::generate().unwrap();
    let certificate = server_params.signed_by(&server_key, &ca).unwrap();
    let private_key = rustls::pki_types::PrivatePkcs8KeyDer::from(server_key.serialize_der());

    #[allow(deprecated, reason = "ring is the provider that devhelp itself builds")]
    let config = rustls::ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], private_key.into())
        .unwrap();
    (Arc::new(config), ca.pem())
}
