//! An HTTP proxy on loopback, for a command that has no network namespace in which to catch its connections.
//!
//! Nothing here keeps a command in. Its sandbox does, by refusing every other connection.

use std::fs::File;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::Target;
use super::relay::{MAX_CONNECTIONS, RETRY_PAUSE, Relay};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 200;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const LOGIN_NEEDED: &str = "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"devhelp\"";

pub struct Proxy {
    pub port: u16,
    /// Other users can reach the port too.
    login: String,
    requests: mpsc::Receiver<Request>,
    _accepting: AbortOnDropHandle<()>,
}

/// A connection whose request has been read.
pub struct Request {
    pub target: Target,
    stream: TcpStream,
    is_tunnel: bool,
    /// What the target is to get first.
    opening: Vec<u8>,
}

impl Proxy {
    pub fn open() -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let mut password = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut password)?;
        let login = format!("devhelp:{:032x}", u128::from_le_bytes(password));
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(&login));
        let (sender, requests) = mpsc::channel(1);
        Ok(Self {
            port: listener.local_addr()?.port(),
            login,
            requests,
            _accepting: AbortOnDropHandle::new(tokio::spawn(accept_all(
                TcpListener::from_std(listener)?,
                authorization,
                sender,
            ))),
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let url = format!("http://{}@127.0.0.1:{}", self.login, self.port);
        let settings = [
            ("http_proxy", url.clone()),
            ("https_proxy", url),
            ("no_proxy", "localhost,127.0.0.1,::1,0.0.0.0".to_owned()),
        ];
        let in_both_cases =
            |(name, value): (&str, String)| [(name.to_uppercase(), value.clone()), (name.to_owned(), value)];
        settings.into_iter().flat_map(in_both_cases)
    }

    pub async fn next(&mut self) -> Option<Request> {
        self.requests.recv().await
    }
}

impl Request {
    pub async fn carry(mut self, relay: Relay) {
        let Some(mut outside) = relay.dial().await else {
            return answer(self.stream, "502 Bad Gateway").await;
        };
        if self.is_tunnel {
            let _ = self.stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await;
        }
        let _ = outside.write_all(&self.opening).await;
        Relay::join(self.stream, outside).await;
    }

    pub async fn refuse(self) {
        answer(self.stream, "403 Refused by devhelp").await;
    }
}

async fn accept_all(listener: TcpListener, authorization: String, requests: mpsc::Sender<Request>) {
    let mut readers = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        };
        let (authorization, requests) = (authorization.clone(), requests.clone());
        readers.spawn(async move {
            if let Ok(Ok(request)) = tokio::time::timeout(HEAD_TIMEOUT, read_request(stream, &authorization)).await {
                let _ = requests.send(request).await;
            }
        });
        while readers.try_join_next().is_some() {}
        if readers.len() >= MAX_CONNECTIONS {
            readers.join_next().await;
        }
    }
}

async fn read_request(mut stream: TcpStream, authorization: &str) -> Result<Request> {
    let mut received = Vec::new();
    loop {
        let length = stream.read_buf(&mut received).await?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(head_length) = head.parse(&received)? else {
            ensure!(length > 0 && received.len() < MAX_HEAD_BYTES, "the request has no end");
            continue;
        };

        let is_login = |header: &httparse::Header| {
            header.name.eq_ignore_ascii_case("proxy-authorization") && header.value == authorization.as_bytes()
        };
        if !head.headers.iter().any(is_login) {
            answer(stream, LOGIN_NEEDED).await;
            anyhow::bail!("the request has no login");
        }
        let uri: Uri = head.path.unwrap_or_default().parse()?;
        let is_tunnel = head.method == Some("CONNECT");
        let mut opening = if is_tunnel {
            Vec::new()
        } else {
            head_for_target(&head, &uri)
        };
        opening.extend_from_slice(&received[head_length..]);
        let target = Target {
            host: uri.host().context("the request names no host")?.to_lowercase(),
            port: uri.port_u16().unwrap_or(80),
        };
        return Ok(Request {
            target,
            stream,
            is_tunnel,
            opening,
        });
    }
}

/// The connection is closed afterwards, since the client could send its next request on it, meant for another host.
fn head_for_target(head: &httparse::Request, uri: &Uri) -> Vec<u8> {
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let (method, version) = (head.method.unwrap_or_default(), head.version.unwrap_or(1));
    let mut text = format!("{method} {path} HTTP/1.{version}\r\nConnection: close\r\n").into_bytes();
    for header in head.headers.iter() {
        let name = header.name.to_lowercase();
        if name != "connection" && !name.starts_with("proxy-") {
            text.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    text.extend_from_slice(b"\r\n");
    text
}

async fn answer(mut stream: TcpStream, status: &str) {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    let _ = stream.write_all(head.as_bytes()).await;
}
