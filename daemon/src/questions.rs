//! Questions that wait for a person. The first answer wins.

use std::collections::HashMap;
use std::sync::Arc;

use devhelp_base::event::{Question, Reply};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Writes the diff behind a question. It can take long, so it is done only if someone asks.
pub type Details = Arc<dyn Fn() -> String + Send + Sync>;

struct Open {
    answer: oneshot::Sender<Reply>,
    question: Question,
    details: Option<Details>,
}

#[derive(Default)]
pub struct Questions(Mutex<HashMap<String, Open>>);

/// Withdraws its question when dropped.
pub struct Waiting<'a> {
    questions: &'a Questions,
    id: String,
    pub answer: oneshot::Receiver<Reply>,
}

impl Questions {
    pub fn open(&self, id: &str, question: Question, details: Option<Details>) -> Waiting<'_> {
        let (sender, answer) = oneshot::channel();
        self.0.lock().insert(
            id.to_owned(),
            Open {
                answer: sender,
                question,
                details,
            },
        );
        Waiting {
            questions: self,
            id: id.to_owned(),
            answer,
        }
    }

    /// False when the question is already settled.
    pub fn answer(&self, id: &str, reply: Reply) -> bool {
        let Some(open) = self.0.lock().remove(id) else {
            return false;
        };
        open.answer
            .send(Reply {
                answer: open.question.offered(reply.answer),
                ..reply
            })
            .is_ok()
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
