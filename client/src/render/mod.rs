//! Turns events into what the user sees.

mod calm;
mod diff;
pub mod escapes;
mod highlight;
mod human;
mod json;
mod json_result;
mod markdown;
mod markdown_export;
mod progress;
mod question;
mod spinner;
mod typed;
pub mod words;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
pub use calm::Folded;
use devhelp_proto::text::{count, dollars, grouped};
use devhelp_proto::v1::{Event, TodoItem, TodoStatus, Usage};
pub use diff::diff;
pub use human::Human;
pub use json::{JsonArray, JsonLines};
pub use json_result::JsonResult;
pub use markdown::markdown;
pub use markdown_export::Markdown;
pub use progress::ProgressBar;
pub use question::{ReasonHint, answer, prompt, question, question_lines};
pub use typed::Typed;

pub const QUIET: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A single turn, with a heading that names its sandbox, model and session.
    Turn,
    /// A turn whose sandbox and model are on the screen already.
    Conversation,
    /// A stored session: all of it goes to stdout, prompts included.
    Replay,
    /// A direct run: both streams pass through untouched.
    Run,
    /// An undo or an apply, which prints only its result.
    Change,
}

/// Where questions and their answers are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QuestionDisplay {
    /// The caller asks them on the terminal, so a renderer for people must not repeat them.
    OnTerminal,
    /// The renderer prints them with the other events.
    InOutput,
}

pub trait Renderer {
    fn show(&mut self, event: &Event, questions: QuestionDisplay) -> Result<()>;

    /// Whether the renderer also wants output that the user has already seen through a relayed pty.
    fn wants_relayed_output(&self) -> bool {
        false
    }

    /// Whether `animate` should be called for each frame in which nothing else uses the terminal.
    fn is_animated(&self) -> bool {
        false
    }

    /// Draws what is going on, and the input line if the keys go there.
    fn animate(&mut self, _typed: Option<Typed>) -> Result<()> {
        Ok(())
    }

    /// Whether it keeps lines below the output at all times, which each write erases.
    fn has_standing_lines(&self) -> bool {
        false
    }

    fn is_for_people(&self) -> bool {
        false
    }

    /// Shows all of the latest thing that was shown only in part.
    fn unfold(&mut self) -> Result<()> {
        Ok(())
    }
}

fn todo_line(item: &TodoItem) -> String {
    let mark = match item.typed_status() {
        TodoStatus::Done => 'x',
        TodoStatus::InProgress => '>',
        TodoStatus::Pending | TodoStatus::Unspecified => ' ',
    };
    format!("[{mark}] {}", item.text)
}

/// Returns text such as `1,200 tokens in (800 cached), 40 out, $0.0031`.
pub fn usage_summary(usage: &Usage, cost: Option<f64>) -> String {
    let mut summary = format!("{} in", count(usage.input, "token"));
    if usage.cache_read > 0 {
        summary += &format!(" ({} cached)", grouped(usage.cache_read));
    }
    summary += &format!(", {} out", grouped(usage.output));
    if let Some(cost) = cost {
        summary += &format!(", {}", dollars(cost));
    }
    summary
}
