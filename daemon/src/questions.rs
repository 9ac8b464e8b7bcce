//! Questions that wait for a person. The first answer wins.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::event::Answer;

#[derive(Default)]
pub struct Questions(Mutex<HashMap<String, oneshot::Sender<Answer>>>);

/// Withdraws its question when dropped.
pub struct Waiting<'a> {
    questions: &'a Questions,
    id: String,
    pub answer: oneshot::Receiver<Answer>,
}

impl Questions {
    pub fn open(&self, id: &str) -> Waiting<'_> {
        let (sender, answer) = oneshot::channel();
        self.0.lock().insert(id.to_owned(), sender);
        Waiting { questions: self, id: id.to_owned(), answer }
    }

    /// False when the question is already settled.
    pub fn answer(&self, id: &str, answer: Answer) -> bool {
        self.0.lock().remove(id).is_some_and(|sender| sender.send(answer).is_ok())
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.questions.0.lock().remove(&self.id);
    }
}
