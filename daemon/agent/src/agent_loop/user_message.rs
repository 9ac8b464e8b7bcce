//! Adds the user's message to the transcript, with the context that devhelp sends beside it.

use anyhow::Result;
use devhelp_llm::Message;

use super::{Agent, attachments};
use crate::builtin::failure;
use crate::prompts::MessageContext;
use crate::role::Role;

impl Agent<'_> {
    pub(super) async fn push_user_message(&mut self, prompt: String, piped: &str) -> Result<()> {
        let turn = &self.ctx.turn;
        self.close_open_calls()?;
        // An earlier turn may have been stopped before it read these.
        self.read_inbox().await?;
        if !self.ctx.is_subagent() {
            for problem in &turn.env.catalog().problems {
                turn.notice(format!("Skipped {problem}")).await?;
            }
        }

        let mut context = self.context_for(&prompt, piped).await?;
        if !self.ctx.is_subagent() {
            let failed_jobs = devhelp_gate::tell_of_failed_jobs(turn).await?;
            if turn.actor().is_llm() {
                context += &failed_jobs;
            }
        }
        let mut images = Vec::new();
        if !self.ctx.is_subagent() && self.model.reads_text() {
            let attached = attachments::read_mentioned_files(turn, &prompt).await?;
            context += &turn.mask(&attached.text);
            images = attached.images;
        }
        let max_context_bytes = self.window.message_bytes() / 2;
        let is_cut = context.len() > max_context_bytes;
        if is_cut && !piped.is_empty() {
            let notice =
                "The piped input is too long for the model's window. It gets both ends, and can read the rest.";
            turn.notice(notice).await?;
        }
        self.append(Message::User {
            prompt,
            context,
            max_sent_bytes: is_cut.then_some(max_context_bytes),
            images,
        })
    }

    /// Adds what the user has written meanwhile. Returns whether there was anything.
    pub(super) async fn read_inbox(&mut self) -> Result<bool> {
        let Some(inbox) = self.inbox else { return Ok(false) };
        let mut has_read = false;
        while let Some((id, prompt)) = inbox.first_unread()? {
            let attached = attachments::read_mentioned_files(&self.ctx.turn, &prompt).await?;
            self.append(Message::User {
                prompt,
                context: format!("The user wrote this while you were at work.{}", attached.text),
                max_sent_bytes: Some(self.window.message_bytes() / 2),
                images: attached.images,
            })?;
            inbox.remove(id)?;
            has_read = true;
        }
        Ok(has_read)
    }

    async fn context_for(&self, prompt: &str, piped: &str) -> Result<String> {
        // An explorer runs nothing, so it has no use for the tasks or the sandbox.
        if self.ctx.role == Some(Role::Explorer) || !self.model.takes_prompts() {
            return Ok(String::new());
        }

        let turn = &self.ctx.turn;
        let context = MessageContext {
            prompt,
            piped,
            describes_machine: self.model.reads_text(),
            sandbox: &turn.describe_sandbox_for_model(),
            dry_run: turn.options().dry_run,
            in_draft: turn.works_in_draft(),
            is_planning: turn.is_planning(),
        };
        let mut text = context.render(&turn.env);
        if !self.ctx.is_subagent() && self.model.reads_text() {
            text += &self.undos_since_previous_turn()?;
            text += &devhelp_gate::begin_turn(turn).await?;
            if piped.is_empty() {
                text += &failure::context_for_model(turn, prompt);
            }
        }
        Ok(turn.mask(&text))
    }

    fn undos_since_previous_turn(&self) -> Result<String> {
        if self.transcript.messages().is_empty() {
            return Ok(String::new());
        }
        match self.ctx.services.history.start_of_previous_turn(self.session)? {
            Some(time) => Ok(devhelp_gate::describe_undos_since(&self.ctx.turn, time)),
            None => Ok(String::new()),
        }
    }
}
