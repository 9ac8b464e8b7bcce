//! The screen of a language model's turn on a terminal. What is done takes a line or a few, and scrolls away as usual.
//! What is going on is drawn below that, and then erased.

mod command;
mod status;

use devhelp_proto::text::{count, visible};
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Drafted, Started};

use self::command::FoldedCommand;
use self::status::Status;
use super::diff::numbered_diff;
use super::{QUIET, WARNING};
use crate::screen::Capabilities;
use crate::wrap;

const MAX_DIFF_LINES: usize = 14;
/// How many of the latest folded things Ctrl-O can go back to.
const MAX_FOLDED: usize = 20;
const MAX_THOUGHT_BYTES: usize = 400;
const JOINING_WORDS: [&str; 7] = ["and", "but", "if", "then", "to", "until", "why"];

/// What the screen shows only in part, oldest first.
#[derive(Default)]
pub struct Folded(Vec<String>);

impl Folded {
    /// Each call goes one further back.
    pub fn unfold(&mut self) -> Option<String> {
        self.0.pop()
    }

    fn add(&mut self, text: String) {
        self.0.push(text);
        if self.0.len() > MAX_FOLDED {
            self.0.remove(0);
        }
    }
}

pub struct Calm {
    prompt: String,
    status: Status,
    /// `None` while a command's output is shown in full.
    command: Option<FoldedCommand>,
    pub folded: Folded,
    /// The model's call for the one task that the user asked for.
    requested_call: Option<String>,
    has_called: bool,
    /// What the latest `edit` or `write` named.
    edited_path: String,
    /// The end of the model's reasoning.
    thought: String,
}

impl Calm {
    pub fn new(started: &Started) -> Self {
        Self {
            prompt: started.prompt.to_lowercase(),
            status: Status::new(&started.model),
            command: None,
            folded: Folded::default(),
            requested_call: None,
            has_called: false,
            edited_path: String::new(),
            thought: String::new(),
        }
    }

    /// Returns the lines to print for an event, or `None` if it is to be shown as anywhere else.
    pub fn take(&mut self, kind: &Kind, display: Capabilities) -> Option<String> {
        if !matches!(kind, Kind::Reasoning(_)) {
            self.thought.clear();
        }
        match kind {
            Kind::Reasoning(reasoning) => {
                self.thought += &reasoning.text;
                self.thought.drain(
                    ..self
                        .thought
                        .ceil_char_boundary(self.thought.len().saturating_sub(MAX_THOUGHT_BYTES)),
                );
            }
            Kind::Tool(tool) => {
                self.has_called |= tool.name != "find_tasks";
                self.edited_path.clone_from(&tool.summary);
                return None;
            }
            Kind::Running(running) => {
                let is_first = !std::mem::replace(&mut self.has_called, true);
                if is_first
                    && running
                        .task
                        .as_ref()
                        .is_some_and(|task| is_plain_order(&self.prompt, task))
                {
                    self.requested_call.clone_from(&running.call);
                }
                // The tasks that it needs have the same call.
                if running.has_terminal || (running.call.is_some() && running.call == self.requested_call) {
                    return None;
                }
                self.command = Some(FoldedCommand::new(running));
            }
            Kind::Output(output) => {
                let text = String::from_utf8_lossy(&output.data);
                self.command.as_mut()?.push(output.typed_stream() as usize, &text);
            }
            Kind::Gap(gap) => {
                let note = format!("\n[… {} of output left out …]\n", count(gap.bytes, "byte"));
                self.command.as_mut()?.push(0, &note);
            }
            Kind::Exited(exited) => {
                let command = self.command.take()?;
                self.folded.add(command.in_full(display));
                return Some(command.summary(exited, display));
            }
            Kind::Job(job) => {
                let mut command = self.command.take()?;
                command.push(0, &job.output);
                self.folded.add(command.in_full(display));
                return Some(command.live_lines(display).join("\n") + "\n");
            }
            Kind::Drafted(drafted) => return Some(self.drafted(drafted, display)),
            Kind::Applied(_) => {
                self.status.draft_paths = 0;
                return None;
            }
            Kind::Step(step) => self.status.add_step(step),
            _ => return None,
        }
        Some(String::new())
    }

    /// What Ctrl-O shows. A command that still runs is shown in full from then on.
    pub fn unfold(&mut self, display: Capabilities) -> Option<String> {
        match self.command.take() {
            Some(command) => Some(command.in_full(display)),
            None => self.folded.unfold(),
        }
    }

    pub fn has_folded(&self) -> bool {
        self.command.is_some() || !self.folded.0.is_empty()
    }

    /// `activity` says what is going on, and for how long.
    pub fn live_lines(&self, activity: &str, display: Capabilities) -> Vec<String> {
        let mut lines = self
            .command
            .as_ref()
            .map(|command| command.live_lines(display))
            .unwrap_or_default();
        if let Some(thought) = self.thought.lines().rfind(|line| !line.trim().is_empty()) {
            let rows = wrap::hanging(&visible(thought), "", display.columns.map(|columns| columns - 1)).into_owned();
            let row = wrap::row(rows.lines().last().unwrap_or_default(), display.columns);
            lines.push(display.styled(&row, QUIET.italic()));
        }
        lines.push(display.styled(&self.status.line(activity, display.columns), QUIET));
        lines
    }

    pub fn closing_line(&mut self, lead: &str, display: Capabilities) -> String {
        self.status.draft_paths = 0;
        self.status.line(lead, display.columns)
    }

    fn drafted(&mut self, drafted: &Drafted, display: Capabilities) -> String {
        self.status.draft_paths = drafted.total_paths;
        if drafted.diff.is_empty() && drafted.summary.is_empty() {
            return String::new();
        }
        if drafted.diff.is_empty() {
            let line = format!("  in the draft: {}", visible(&drafted.summary));
            return display.styled(&wrap::sentence(&line, "    ", display.columns), QUIET) + "\n";
        }
        let lines = numbered_diff(&drafted.diff, &self.edited_path, display);
        let Some(hidden) = lines.len().checked_sub(MAX_DIFF_LINES).filter(|hidden| *hidden > 1) else {
            return lines.concat();
        };
        let heading = display.styled(&visible(&self.edited_path), WARNING);
        self.folded.add(format!("{heading}\n{}", lines.concat()));
        let note = format!("       … {} (Ctrl-O)", count(hidden as u64, "more line"));
        lines[..MAX_DIFF_LINES].concat() + &display.styled(&note, QUIET) + "\n"
    }
}

/// Whether the prompt asks for `task` and no more, so that the output is the answer. A wrong guess only folds it or not.
fn is_plain_order(prompt: &str, task: &str) -> bool {
    let words: Vec<&str> = prompt.split_whitespace().filter(|word| *word != "please").collect();
    let is_order = |verb: &&str| ["run", "rerun", "show", "list"].contains(verb) || task.contains(verb);
    let goes_on = |word: &&str| JOINING_WORDS.contains(word) || word.ends_with([',', ';']);
    (words.len() == 1 || words.first().is_some_and(is_order)) && !words.iter().any(goes_on)
}
