//! A dispatch's trail: its stored state, its audit entries and its questions.

use anyhow::Result;
use devhelp_base::caller::Window;
use devhelp_base::event::{Answer, Event, Question, Reply, Suspended};
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::parked::{HeldRun, Parked, Passed, Resumed};
use super::question::field;
use super::verdict::Denial;
use super::{NOT_RUN, OUTCOME_UNKNOWN, Verdict, topic};
use crate::questions::Details;
use crate::store::DispatchState;
use crate::work::Work;

pub struct Record<'a> {
    pub work: &'a Work,
    pub id: String,
    /// What every audit entry of this dispatch repeats, so that one grep finds them all.
    pub label: Value,
    /// What a question needs to be taken up after a restart: see [`Parked`].
    pub fingerprint: String,
    pub passed: Vec<Passed>,
    pub held: Option<HeldRun>,
    /// The reason given with the last no.
    reason: Mutex<Option<String>>,
    /// What the user has been told of its changes, for the model to hear too.
    pub told: Mutex<Vec<String>>,
    /// Of the client that answered last.
    pub window: Mutex<Option<Window>>,
}

impl<'a> Record<'a> {
    pub fn new(work: &'a Work) -> Self {
        Self {
            work,
            id: devhelp_base::ids::new_id(),
            label: Value::Null,
            fingerprint: String::new(),
            passed: Vec::new(),
            held: None,
            reason: Mutex::default(),
            told: Mutex::default(),
            window: Mutex::default(),
        }
    }

    pub fn open(&mut self, label: Value, details: Value, call: Option<&str>) -> Result<()> {
        self.label = label;
        self.audit("requested", details)?;
        let mut stored = self.work.setting.masker().mask_json(self.label.clone());
        stored["dispatch"] = self.id.as_str().into();
        stored["workspace"] = self.work.workspace().key().into();
        // The stored transcript knows a subagent's work only by the call that started it.
        let call = self
            .work
            .delegation
            .as_ref()
            .map(|delegation| delegation.call.as_str())
            .or(call);
        self.work
            .daemon
            .store
            .create_dispatch(&self.id, self.work.session(), call, &stored)
    }

    pub fn close(&self, verdict: Result<Verdict>) -> Result<Verdict> {
        match &verdict {
            // The job closes it when it ends.
            Ok(Verdict::Job { .. }) => return verdict,
            Err(error) if error.is::<Suspended>() => {
                return self.work.daemon.store.finish_dispatch(&self.id, NOT_RUN).and(verdict);
            }
            _ => {}
        }
        let refused = |by: &str, reason: &str| self.audit("refused", json!({"by": by, "reason": reason}));
        let verdict = verdict.and_then(|verdict| {
            match &verdict {
                // Logged as they happened.
                Verdict::Ran(_) | Verdict::Job { .. } | Verdict::Reviewed(_) | Verdict::Chosen { .. } => Ok(()),
                Verdict::Previewed(_) => self.audit("finished", json!({"outcome": "dry run"})),
                Verdict::Refused(reason) => refused("gate", reason),
                Verdict::NotApproved(denial) => refused(denial.by(), &format!("not approved: {denial}")),
                Verdict::NeedUnmet { need, .. } => refused("gate", &format!("it needs {need}, which did not pass")),
                Verdict::Cancelled => refused("cancel", "interrupted before it ran"),
            }
            .map(|()| verdict)
        });
        let outcome = verdict
            .as_ref()
            .map_or_else(|error| format!("{OUTCOME_UNKNOWN} ({error:#})"), Verdict::to_string);
        if verdict.is_err() {
            let _ = self.audit("finished", json!({"outcome": outcome}));
        }
        self.work
            .daemon
            .store
            .finish_dispatch(&self.id, &self.work.mask(&outcome))?;
        verdict
    }

    pub fn audit(&self, event: &str, details: Value) -> Result<()> {
        self.work
            .audit(event, [json!({"dispatch": self.id}), self.label.clone(), details])
    }

    pub async fn tell(&self, notice: String) -> Result<()> {
        self.work.notice(&notice).await?;
        self.told.lock().push(self.work.mask(&notice));
        Ok(())
    }

    pub fn set_state(&self, state: DispatchState) -> Result<()> {
        self.work.daemon.store.set_dispatch_state(&self.id, state)
    }

    /// Before anything with lasting effects: what was logged and stored so far then survives a power cut.
    pub async fn commit_to_running(&self) -> Result<()> {
        let (daemon, id) = (self.work.daemon.clone(), self.id.clone());
        spawn_blocking(move || daemon.audit.sync().and_then(|()| daemon.store.mark_running_synced(&id))).await?
    }

    /// With no terminal the answer is no, at once. In a session the question outlives the daemon.
    pub async fn ask(&self, question: Question, details: Option<Details>) -> Result<Answer> {
        if self.held.is_none() {
            self.set_state(DispatchState::Waiting)?;
        }
        self.put(question, details, None).await
    }

    /// For a question about a command that is still running, which lapses when that has `ended`.
    pub async fn ask_until(&self, question: Question, ended: &CancellationToken) -> Result<Answer> {
        self.put(question, None, Some(ended)).await
    }

    async fn put(
        &self,
        mut question: Question,
        details: Option<Details>,
        lapses: Option<&CancellationToken>,
    ) -> Result<Answer> {
        let (work, store, id) = (self.work, &self.work.daemon.store, devhelp_base::ids::new_id());
        if work.cancel.is_cancelled() {
            return Ok(Answer::No);
        }
        question.lines.extend(
            work.role()
                .map(|role| field("asked by", &format!("the {} subagent", role.name()))),
        );
        question.lines.extend(
            work.actor
                .relayed()
                .map(|agent| field("asked by", &format!("{agent}, through MCP"))),
        );
        question.lines = question.lines.iter().map(|line| work.mask(line)).collect();
        let outlives_daemon = lapses.is_none() && work.role().is_none();
        question.has_details = details.is_some();
        let shown = [&question.lines[..], &question.options].concat();
        self.audit("asked", json!({"question": question.prompt, "shown": shown}))?;
        // A held run's diff can be written again from its files. Any other changes are made anew after a restart.
        let may_wait = work.can_ask() && work.session().is_some();
        let diff = match details.clone() {
            Some(write) if may_wait && self.held.is_none() => Some(spawn_blocking(move || write()).await?),
            _ => None,
        };
        let is_answer = |Resumed { parked, reply }: &mut Resumed| {
            let is_same_thing =
                parked.fingerprint == self.fingerprint && (parked.diff.is_none() || parked.diff == diff);
            (is_same_thing && topic::covers(&parked.question, &question))
                || (reply.answer == Answer::No && topic::is_same_kind(&parked.question, &question))
        };
        let given = work.resumed.lock().take_if(is_answer).map(|resumed| resumed.reply);
        if work
            .resumed
            .lock()
            .take_if(|resumed| topic::is_same_kind(&resumed.parked.question, &question))
            .is_some()
        {
            self.audit(
                "answered",
                json!({"answer": "yes", "by": "user", "outcome": "not counted: the request has changed"}),
            )?;
            work.notice("The request has changed since that yes, so it is asked again.")
                .await?;
        }
        let waiting =
            (work.can_ask() && given.is_none()).then(|| work.daemon.questions.open(&id, question.clone(), details));
        let session = work.session().filter(|_| waiting.is_some());
        if let Some(session) = session {
            let (id, session, question, turn) = (id.clone(), session.to_owned(), question.clone(), work.terms.clone());
            let (fingerprint, passed, held) = (self.fingerprint.clone(), self.passed.clone(), self.held.clone());
            store.park(&Parked {
                id,
                session,
                asked: devhelp_base::time::now(),
                question,
                fingerprint,
                turn,
                passed,
                held,
                lapses: !outlives_daemon,
                diff,
                tally: Some(work.setting.masker().mask_json(work.tally.save()?)),
            })?;
        }
        work.emit(Event::Question {
            id: id.clone(),
            question: question.clone(),
        })
        .await?;

        let no = || Reply {
            answer: Answer::No,
            reason: None,
            window: None,
        };
        let (Reply { answer, reason, window }, by) = match (given, waiting) {
            (Some(reply), _) => (reply, "user"),
            (None, None) => (no(), "no terminal"),
            (None, Some(mut waiting)) => tokio::select! {
                biased;
                Ok(reply) = &mut waiting.answer => (reply, "user"),
                () = work.cancel.cancelled() => match work.daemon.shutdown.is_cancelled() && session.is_some() && outlives_daemon {
                    true => return Err(Suspended(id).into()),
                    false => (no(), "cancel"),
                },
                () = work.sink.abandoned() => (no(), "no terminal"),
                Some(()) = OptionFuture::from(lapses.map(CancellationToken::cancelled)) => (no(), "no longer asked"),
            },
        };
        session.map(|_| store.unpark(&id)).transpose()?;
        self.audit(
            "answered",
            json!({"answer": answer.to_string(), "by": by, "reason": reason}),
        )?;
        *self.window.lock() = window;
        let reason = reason.filter(|_| answer == Answer::No).map(|reason| work.mask(&reason));
        work.heard.lock().extend(question.exchange(answer, reason.as_deref()));
        *self.reason.lock() = reason;
        work.emit(Event::Answered {
            id,
            answer,
            by: by.to_owned(),
        })
        .await?;
        Ok(answer)
    }

    pub fn reason(&self) -> Option<String> {
        self.reason.lock().clone()
    }

    /// Why a question got a no. `flag` would have said yes in advance.
    pub fn denial(&self, flag: Option<String>) -> Denial {
        let remedy = flag.map_or("Ask again on a terminal.".to_owned(), |flag| {
            format!("To say yes in advance, {flag}.")
        });
        if self.work.can_ask() {
            Denial::User { reason: self.reason() }
        } else {
            Denial::NoTerminal { remedy }
        }
    }
}
