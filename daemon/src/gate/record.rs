//! A dispatch's trail: its stored state, its audit entries and its questions.

use anyhow::Result;
use serde_json::{Value, json};

use super::verdict::Denial;
use super::{OUTCOME_UNKNOWN, Verdict};
use crate::event::{Answer, Event, Question};
use crate::questions::Details;
use crate::store::DispatchState;
use crate::work::Work;

pub struct Record<'a> {
    pub work: &'a Work,
    pub id: String,
    /// What every audit entry of this dispatch repeats, so that one grep finds them all.
    pub label: Value,
}

impl<'a> Record<'a> {
    pub fn new(work: &'a Work) -> Self {
        Self { work, id: crate::new_id(), label: Value::Null }
    }

    pub fn open(&mut self, label: Value, details: Value, call: Option<&str>) -> Result<()> {
        self.label = label;
        self.audit("requested", details)?;
        let mut stored = self.work.setting.masker().mask_json(self.label.clone());
        stored["dispatch"] = self.id.as_str().into();
        stored["workspace"] = self.work.workspace().key().into();
        self.work.daemon.store.create_dispatch(&self.id, self.work.session(), call, &stored)
    }

    pub fn close(&self, verdict: Result<Verdict>) -> Result<Verdict> {
        let refused = |by: &str, reason: &str| self.audit("refused", json!({"by": by, "reason": reason}));
        let verdict = verdict.and_then(|verdict| {
            match &verdict {
                // Logged as they happened.
                Verdict::Ran(_) | Verdict::Reviewed(_) | Verdict::Chosen(_) => Ok(()),
                Verdict::Previewed(_) => self.audit("finished", json!({"outcome": "dry run"})),
                Verdict::Refused(reason) => refused("gate", reason),
                Verdict::NotApproved(denial) => refused(denial.by(), "not approved"),
                Verdict::NeedUnmet { need, .. } => refused("gate", &format!("it needs {need}, which did not pass")),
                Verdict::Cancelled => refused("cancel", "interrupted before it ran"),
            }
            .map(|()| verdict)
        });
        let outcome =
            verdict.as_ref().map_or_else(|error| format!("{OUTCOME_UNKNOWN} ({error:#})"), Verdict::to_string);
        if verdict.is_err() {
            let _ = self.audit("finished", json!({"outcome": outcome}));
        }
        self.work.daemon.store.finish_dispatch(&self.id, &self.work.mask(&outcome))?;
        verdict
    }

    pub fn audit(&self, event: &str, details: Value) -> Result<()> {
        self.work.audit(event, [json!({"dispatch": self.id}), self.label.clone(), details])
    }

    pub fn set_state(&self, state: DispatchState) -> Result<()> {
        self.work.daemon.store.set_dispatch_state(&self.id, state)
    }

    /// Before anything with lasting effects: what was logged and stored so far then survives a power cut.
    pub async fn commit_to_running(&self) -> Result<()> {
        let (daemon, id) = (self.work.daemon.clone(), self.id.clone());
        tokio::task::spawn_blocking(move || daemon.audit.sync().and_then(|()| daemon.store.mark_running_synced(&id)))
            .await?
    }

    /// With no terminal the answer is no, at once.
    pub async fn ask(&self, mut question: Question, details: Option<Details>) -> Result<Answer> {
        let (work, id) = (self.work, crate::new_id());
        if work.cancel.is_cancelled() {
            return Ok(Answer::No);
        }
        question.lines = question.lines.iter().map(|line| work.mask(line)).collect();
        question.has_details = details.is_some();
        let shown = [&question.lines[..], &question.options].concat();
        self.audit("asked", json!({"question": question.prompt, "shown": shown}))?;
        self.set_state(DispatchState::Waiting)?;
        let waiting = work.can_ask().then(|| work.daemon.questions.open(&id, question.clone(), details));
        work.emit(Event::Question { id: id.clone(), question }).await?;
        let (answer, by) = match waiting {
            None => (Answer::No, "no terminal"),
            Some(mut waiting) => tokio::select! {
                Ok(answer) = &mut waiting.answer => (answer, "user"),
                () = work.cancel.cancelled() => (Answer::No, "cancel"),
                () = work.sink.abandoned() => (Answer::No, "no terminal"),
            },
        };
        self.audit("answered", json!({"answer": answer.to_string(), "by": by}))?;
        self.set_state(DispatchState::Requested)?;
        work.emit(Event::Answered { id, answer, by: by.to_owned() }).await?;
        Ok(answer)
    }

    /// Why a question got a no. `flag` would have said yes in advance.
    pub fn denial(&self, flag: Option<String>) -> Denial {
        let remedy =
            flag.map_or("Ask again on a terminal.".to_owned(), |flag| format!("To say yes in advance, {flag}."));
        if self.work.can_ask() { Denial::User } else { Denial::NoTerminal { remedy } }
    }
}
