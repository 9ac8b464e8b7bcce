//! Lends this terminal to an approved command, until it ends.

use anyhow::Result;
use devhelp_proto::v1::{Output, TerminalInput};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::connect::Client;
use crate::terminal::{Keys, Terminal, leave_raw_mode, note_modes};

pub struct Loan {
    input: UnboundedSender<TerminalInput>,
    screen: Streaming<Output>,
    resized: Signal,
    /// The last byte shown, to know whether a line is open.
    last: u8,
}

#[derive(PartialEq, Eq)]
pub enum Step {
    GoesOn,
    Ended,
    HungUp,
}

impl Loan {
    /// `None` if the command has ended, or another client has lent its terminal.
    pub async fn offer(client: &mut Client, terminal: &Terminal, dispatch: &str) -> Result<Option<Self>> {
        let (input, inputs) = unbounded_channel();
        let resized = signal(SignalKind::window_change())?;
        input.send(TerminalInput {
            dispatch: dispatch.to_owned(),
            window: Some(terminal.window(false)),
            ..Default::default()
        })?;
        let screen = match client.terminal(UnboundedReceiverStream::new(inputs)).await {
            Ok(screen) => screen,
            Err(refusal) => {
                if refusal.message().contains("another client") {
                    crate::screen::note(
                        "Another client has this command's terminal, so keys typed here do not reach it.",
                    );
                }
                return Ok(None);
            }
        };
        terminal.enter_raw_mode()?;
        Ok(Some(Self {
            input,
            screen: screen.into_inner(),
            resized,
            last: b'\n',
        }))
    }

    /// Relays one thing, whichever comes first. Safe to cancel.
    pub async fn step(&mut self, terminal: &mut Terminal) -> Result<Step> {
        let input = tokio::select! {
            output = self.screen.message() => return self.show(output?, terminal),
            keys = terminal.keys() => match keys {
                Keys::Typed(keys) => TerminalInput { keys, ..Default::default() },
                Keys::EndOfInput => TerminalInput { keys: vec![4], ..Default::default() },
                Keys::HungUp => return Ok(Step::HungUp),
            },
            _ = self.resized.recv() => TerminalInput { window: Some(terminal.window(false)), ..Default::default() },
        };
        let _ = self.input.send(input);
        Ok(Step::GoesOn)
    }

    /// Shows the rest, once the command has ended.
    pub async fn finish(mut self, terminal: &Terminal) -> Result<()> {
        while let output @ Some(_) = self.screen.message().await? {
            self.show(output, terminal)?;
        }
        self.show(None, terminal).map(drop)
    }

    fn show(&mut self, output: Option<Output>, terminal: &Terminal) -> Result<Step> {
        let Some(Output { data, .. }) = output else {
            leave_raw_mode();
            terminal.write(if std::mem::replace(&mut self.last, b'\n') == b'\n' {
                ""
            } else {
                "\n"
            })?;
            return Ok(Step::Ended);
        };
        self.last = data.last().copied().unwrap_or(self.last);
        note_modes(&data);
        terminal.write(data)?;
        Ok(Step::GoesOn)
    }
}
