//! Connects the user's terminal to the pseudo-terminal of an approved command, until the command ends.

use anyhow::Result;
use devhelp_proto::error::kind_in_status;
use devhelp_proto::v1::{ErrorKind, FileAccess, Output, Running, TerminalInput, Window};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::connect::Client;
use crate::screen;
use crate::terminal::{Input, Terminal, modes};

const CTRL_D: u8 = 4;

pub struct PtyRelay {
    input: UnboundedSender<TerminalInput>,
    output: Streaming<Output>,
    window_changes: Signal,
    /// Whether the output shown so far lacks a final newline.
    is_mid_line: bool,
}

#[derive(PartialEq, Eq)]
pub enum RelayState {
    Open,
    /// The command's output has ended.
    Closed,
    /// The user's terminal is gone.
    HungUp,
}

impl PtyRelay {
    /// Returns `None` if the command has already ended, or if another client is attached to it.
    pub async fn attach(client: &mut Client, terminal: &Terminal, running: &Running) -> Result<Option<Self>> {
        let (sender, receiver) = unbounded_channel();
        let window_changes = signal(SignalKind::window_change())?;
        sender.send(TerminalInput {
            dispatch: running.dispatch.clone(),
            ..resize_message(terminal.window())
        })?;

        let output = match client.terminal(UnboundedReceiverStream::new(receiver)).await {
            Ok(response) => response.into_inner(),
            Err(refusal) => {
                if kind_in_status(&refusal) == Some(ErrorKind::TerminalInUse) {
                    screen::note("Another client has this command's terminal, so keys typed here do not reach it.");
                }
                return Ok(None);
            }
        };

        // In a console Ctrl-C is an everyday key, and a cancel would drop all that a confined one has written.
        let is_confined = running
            .typed_confinement
            .is_some_and(|confinement| confinement.files() != FileAccess::Unconfined);
        terminal.enter_raw_mode(is_confined)?;
        Ok(Some(Self {
            input: sender,
            output,
            window_changes,
            is_mid_line: false,
        }))
    }

    /// Relays whichever comes first: output, keys or a change of window size. This method is cancel safe.
    pub async fn relay_next(&mut self, terminal: &mut Terminal) -> Result<RelayState> {
        let message = tokio::select! {
            output = self.output.message() => {
                let Some(output) = output? else {
                    self.restore_terminal(terminal)?;
                    return Ok(RelayState::Closed);
                };
                self.show(&output.data, terminal)?;
                return Ok(RelayState::Open);
            }
            input = terminal.read_keys() => match input {
                Input::Bytes(keys) => keys_message(keys),
                Input::Eof => keys_message(vec![CTRL_D]),
                Input::HungUp => return Ok(RelayState::HungUp),
            },
            _ = self.window_changes.recv() => resize_message(terminal.window()),
        };
        // Sending fails only if the command has ended, which the output stream reports.
        let _ = self.input.send(message);
        Ok(RelayState::Open)
    }

    /// Shows the remaining output of a command that has ended.
    pub async fn finish(mut self, terminal: &Terminal) -> Result<()> {
        while let Some(output) = self.output.message().await? {
            self.show(&output.data, terminal)?;
        }
        self.restore_terminal(terminal)
    }

    fn show(&mut self, output: &[u8], terminal: &Terminal) -> Result<()> {
        if let Some(last) = output.last() {
            self.is_mid_line = *last != b'\n';
        }
        modes::track_escapes(output);
        terminal.write(output)?;
        Ok(())
    }

    fn restore_terminal(&mut self, terminal: &Terminal) -> Result<()> {
        modes::restore();
        let line_end = if self.is_mid_line { "\n" } else { "" };
        self.is_mid_line = false;
        terminal.write(line_end)?;
        Ok(())
    }
}

fn keys_message(keys: Vec<u8>) -> TerminalInput {
    TerminalInput {
        keys,
        ..Default::default()
    }
}

fn resize_message(window: Window) -> TerminalInput {
    TerminalInput {
        window: Some(window),
        ..Default::default()
    }
}
