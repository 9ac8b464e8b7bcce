//! Questions that wait for a person. The first answer wins.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::event::{Answer, Question};

/// Writes the diff behind a question. It can take long, so it is done only if someone asks.
pub type Details = Arc<dyn Fn() -> String + Send + Sync>;

struct Open {
    answer: oneshot::Sender<Answer>,
    question: Question,
    details: Option<Details>,
}

#[derive(Default)]
pub struct Questions(Mutex<HashMap<String, Open>>);

/// Withdraws its question when dropped.
pub struct Waiting<'a> {
    questions: &'a Questions,
    id: String,
    pub answer: oneshot::Receiver<Answer>,
}

impl Questions {
    pub fn open(&self, id: &str, question: Question, details: Option<Details>) -> Waiting<'_> {
        let (sender, answer) = oneshot::channel();
        self.0.lock().insert(id.to_owned(), Open { answer: sender, question, details });
        Waiting { questions: self, id: id.to_owned(), answer }
    }

    /// False when the question is already settled. An answer that was not on offer is a no.
    pub fn answer(&self, id: &str, answer: Answer) -> bool {
        let Some(open) = self.0.lock().remove(id) else { return false };
        let is_offered = match answer {
            Answer::Yes | Answer::No => open.question.options.is_empty(),
            Answer::Always => open.question.always.is_some(),
            Answer::Option(number) => (1..=open.question.options.len()).contains(&number),
        };
        open.answer.send(if is_offered { answer } else { Answer::No }).is_ok()
    }

    pub fn details(&self, id: &str) -> Option<Details> {
        self.0.lock().get(id)?.details.clone()
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.questions.0.lock().remove(&self.id);
    }
}
