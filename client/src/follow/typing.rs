//! What the user types while a turn runs: messages for the model, Esc and Ctrl-O.

use std::io::{self, IsTerminal};

use anyhow::Result;
use devhelp_proto::v1::{ModelKind, TellRequest};
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};

use super::input_line::Action;
use super::{Focus, Follower};
use crate::interrupt::{AfterCtrlC, Interrupt};

impl Follower<'_> {
    /// Elsewhere, what is typed is left for the user's shell or for the program that reads the output.
    pub(super) fn takes_input(&self) -> bool {
        let has_reader = self.model_kind == ModelKind::Hosted || self.is_in_conversation();
        has_reader && self.renderer.is_for_people() && io::stdout().is_terminal()
    }

    fn is_in_conversation(&self) -> bool {
        self.after_ctrl_c == AfterCtrlC::Continue
    }

    /// Gives the keys to the input line whenever nothing else needs them.
    pub(super) fn update_listening(&mut self, focus: &Focus, interrupt: &Interrupt) -> Result<()> {
        let wants_keys = self.has_input_line && focus.leaves_keys() && !interrupt.is_triggered();
        match &mut self.terminal {
            Some(terminal) if wants_keys => terminal.listen(),
            Some(terminal) => {
                terminal.stop_listening();
                Ok(())
            }
            None => Ok(()),
        }
    }

    pub(super) async fn act(&mut self, action: Action, interrupt: &Interrupt) -> Result<()> {
        match action {
            Action::Send(text) => self.send(text, interrupt).await,
            Action::Unfold => self.renderer.unfold()?,
            // Esc does what Ctrl-C does.
            Action::Stop => kill_process(getpid(), Signal::INT)?,
            // The shell must get the terminal back in its own modes.
            Action::Suspend => {
                self.terminal.iter_mut().for_each(|terminal| terminal.stop_listening());
                kill_current_process_group(Signal::TSTP)?;
            }
        }
        Ok(())
    }

    async fn send(&mut self, text: String, interrupt: &Interrupt) {
        let is_command = self.is_in_conversation() && crate::commands::is_conversation_command(text.trim());
        let request = TellRequest {
            session: interrupt.target_id.get().cloned().unwrap_or_default(),
            text: text.clone(),
        };
        if is_command
            || !self
                .client
                .tell(request)
                .await
                .is_ok_and(|reply| reply.get_ref().accepted)
        {
            self.unsent.lines.push_back(text);
        }
    }
}
