//! The questions that wait for a person in this daemon. The first answer wins.

use std::collections::HashMap;
use std::sync::Arc;

use devhelp_base::event::{Question, Reply};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Writes the diff behind a question. That can take long, so it is done only on demand.
pub type DiffWriter = Arc<dyn Fn() -> String + Send + Sync>;

#[derive(Default)]
pub struct OpenQuestions(Mutex<HashMap<String, OpenQuestion>>);

struct OpenQuestion {
    question: Question,
    diff_writer: Option<DiffWriter>,
    reply: oneshot::Sender<Reply>,
}

/// Withdraws its question when it is dropped.
pub struct AwaitedReply<'a> {
    questions: &'a OpenQuestions,
    id: String,
    pub receiver: oneshot::Receiver<Reply>,
}

impl OpenQuestions {
    /// Returns false if the question is not open any more.
    pub fn answer(&self, id: &str, mut reply: Reply) -> bool {
        let Some(open) = self.0.lock().remove(id) else {
            return false;
        };
        reply.answer = open.question.admit(reply.answer);
        open.reply.send(reply).is_ok()
    }

    pub(crate) fn open(&self, id: &str, question: Question, diff_writer: Option<DiffWriter>) -> AwaitedReply<'_> {
        let (reply, receiver) = oneshot::channel();
        self.0.lock().insert(
            id.to_owned(),
            OpenQuestion {
                question,
                diff_writer,
                reply,
            },
        );
        AwaitedReply {
            questions: self,
            id: id.to_owned(),
            receiver,
        }
    }

    pub(crate) fn diff_writer(&self, id: &str) -> Option<DiffWriter> {
        self.0.lock().get(id)?.diff_writer.clone()
    }
}

impl Drop for AwaitedReply<'_> {
    fn drop(&mut self) {
        self.questions.0.lock().remove(&self.id);
    }
}
