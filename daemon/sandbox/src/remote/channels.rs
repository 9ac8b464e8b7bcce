//! Many channels over one pipe, each with its own flow control, so that a slow reader of one stalls no other.

use std::future::poll_fn;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::task::Poll;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};
use tokio_util::io::SyncIoBridge;
use yamux::{Config, Connection, Mode};

const BUFFER_BYTES: usize = 128 << 10;
const MAX_CHANNELS: usize = 1024;

pub type Channel = Compat<yamux::Stream>;

/// The daemon's end.
pub struct Opener(mpsc::UnboundedSender<oneshot::Sender<yamux::Stream>>);

/// The remote supervisor's end.
pub struct Acceptor<P>(Connection<Compat<P>>);

impl Opener {
    /// The future moves the bytes. It ends when the pipe breaks, and dropping it closes the pipe and every channel.
    pub fn over(pipe: impl AsyncRead + AsyncWrite + Unpin) -> (Self, impl Future<Output = ()>) {
        let mut connection = connect(pipe, Mode::Client);
        let (sender, mut requests) = mpsc::unbounded_channel::<oneshot::Sender<_>>();
        let mut waiting = None;
        let driver = poll_fn(move |cx| {
            loop {
                if waiting.is_none()
                    && let Poll::Ready(request) = requests.poll_recv(cx)
                {
                    waiting = request;
                }
                if waiting.is_some()
                    && let Poll::Ready(opened) = connection.poll_new_outbound(cx)
                {
                    let Some((reply, stream)) = waiting.take().zip(opened.ok()) else {
                        return Poll::Ready(());
                    };
                    let _ = reply.send(stream);
                    continue;
                }
                // The other side opens no channel, so whatever this returns ends the link.
                return connection.poll_next_inbound(cx).map(drop);
            }
        });
        (Self(sender), driver)
    }

    pub async fn open(&self) -> io::Result<Channel> {
        let (reply, opened) = oneshot::channel();
        let _ = self.0.send(reply);
        Ok(opened.await.map_err(|_| io::ErrorKind::BrokenPipe)?.compat())
    }
}

impl<P: AsyncRead + AsyncWrite + Unpin> Acceptor<P> {
    pub fn over(pipe: P) -> Self {
        Self(connect(pipe, Mode::Server))
    }

    /// Bytes move only while this is awaited. `None` once the pipe has closed.
    pub async fn accept(&mut self) -> Option<Channel> {
        Some(poll_fn(|cx| self.0.poll_next_inbound(cx)).await?.ok()?.compat())
    }
}

fn connect<P: AsyncRead + AsyncWrite + Unpin>(pipe: P, mode: Mode) -> Connection<Compat<P>> {
    let mut config = Config::default();
    config
        .set_split_send_size(BUFFER_BYTES)
        .set_max_num_streams(MAX_CHANNELS);
    Connection::new(pipe.compat(), config, mode)
}

/// Blocks, and may read ahead. So it is for all that the other side sends before it waits for an answer.
pub fn blocking_reader<'a>(channel: &'a mut Channel, runtime: &Handle) -> impl Read + use<'a> {
    BufReader::with_capacity(BUFFER_BYTES, SyncIoBridge::new_with_handle(channel, runtime.clone()))
}

/// Blocks, and must be flushed.
pub fn blocking_writer<'a>(channel: &'a mut Channel, runtime: &Handle) -> impl Write + use<'a> {
    BufWriter::with_capacity(BUFFER_BYTES, SyncIoBridge::new_with_handle(channel, runtime.clone()))
}
