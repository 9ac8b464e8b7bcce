//! `!COMMAND`: runs a shell line through the gate, and keeps its output for the model.

use anyhow::Result;
use devhelp_proto::command::Command;
use devhelp_proto::v1::Event;
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::run_request::Subject;
use serde_json::json;

use crate::cli::RunOptions;
use crate::commands::{Invocation, run};
use crate::render::escapes::without_escapes;
use crate::render::{Human, Layout, QuestionDisplay, Renderer, Typed};

/// Longer output is not sent at all, since a secret that a cut went through could not be masked.
const MAX_OUTPUT_BYTES: usize = 32 << 10;

/// What the model is to hear with the next prompt. The daemon masks it.
#[derive(Default)]
pub struct CommandsRun {
    pub lines: Vec<String>,
    pub report: String,
}

struct Recorder {
    screen: Human,
    output: Vec<u8>,
    ending: String,
}

impl Renderer for Recorder {
    fn show(&mut self, event: &Event, questions: QuestionDisplay) -> Result<()> {
        match &event.kind {
            Some(Kind::Running(_)) => self.output.clear(),
            Some(Kind::Output(output)) if self.output.len() <= MAX_OUTPUT_BYTES => self.output.extend(&output.data),
            Some(Kind::Exited(exited)) => self.ending = format!("It {}.", exited.summary),
            Some(Kind::Finished(finished)) => self.ending += &format!(" {}", finished.message),
            _ => {}
        }
        self.screen.show(event, questions)
    }

    fn is_animated(&self) -> bool {
        self.screen.is_animated()
    }

    fn animate(&mut self, typed: Option<Typed>) -> Result<()> {
        self.screen.animate(typed)
    }
}

/// Returns the exit code, and adds the command to `history`.
pub async fn run_line(
    invocation: &Invocation,
    line: &str,
    options: RunOptions,
    history: &mut CommandsRun,
) -> Result<u8> {
    let command = Command::from_value(json!({"shell": {"dialect": "bash", "script": line}}))?;
    let mut recorder = Recorder {
        screen: Human::new(Layout::Run),
        output: Vec::new(),
        ending: String::new(),
    };
    let outcome = run::execute(invocation, Subject::Command(command.into()), options, &mut recorder).await?;

    let output = match recorder.output.len() {
        ..=MAX_OUTPUT_BYTES => without_escapes(&String::from_utf8_lossy(&recorder.output)),
        _ => "[Its output is too long to send.]\n".to_owned(),
    };
    let ending = recorder.ending.trim();
    history.report += &format!("The user ran this on the real files:\n{line}\n{ending}\n{output}\n");
    history.lines.push(line.to_owned());
    Ok(outcome.exit_code)
}
