//! `sessions export`: a session as a Markdown document.

use anyhow::Result;
use devhelp_proto::question::Part;
use devhelp_proto::text::{command_line, inert, visible};
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Event, Question, Started};

use super::escapes::{EscapeFilter, without_escapes};
use super::{QuestionDisplay, Renderer, words};
use crate::screen;

#[derive(Default)]
pub struct Markdown {
    has_title: bool,
    block: Block,
    is_mid_line: bool,
    escape_filter: EscapeFilter,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Block {
    /// Commands and their output. The block is indented rather than fenced, so that nothing in it can end it.
    #[default]
    Code,
    Prose,
}

impl Renderer for Markdown {
    fn show(&mut self, event: &Event, _: QuestionDisplay) -> Result<()> {
        let Some(kind) = &event.kind else { return Ok(()) };
        match kind {
            Kind::Started(started) => self.start_turn(started),
            Kind::Text(text) => self.prose(&text.text),
            Kind::Output(output) => {
                let text = self.escape_filter.push(&String::from_utf8_lossy(&output.data));
                self.code(&text)
            }
            Kind::Job(job) => self.code(&format!("[job {}]\n{}", job.id, without_escapes(&job.output))),
            Kind::Tool(tool) => self.code_line(&format!("[{} {}]", tool.name, tool.summary)),
            Kind::Running(running) | Kind::WouldRun(running) => {
                self.escape_filter = EscapeFilter::default();
                self.code_line(&format!("$ {}", command_line(&running.argv)))
            }
            Kind::Todo(todo) => {
                for item in &todo.items {
                    self.code_line(&super::todo_line(item))?;
                }
                Ok(())
            }
            Kind::Gap(gap) => self.code_line(&format!("[{} bytes left out]", gap.bytes)),
            Kind::Exited(exited) => self.code_line(&format!("[{}]", words::exited(exited))),
            Kind::Question(question) => self.question(question),
            Kind::Answered(answered) => self.code_line(&super::answer(answered)),
            Kind::Applied(applied) => self.code_line(&format!("[applied: {}]", applied.summary)),
            Kind::Notice(notice) => self.code_line(&format!("[{}]", notice.text)),
            Kind::Finished(finished) => {
                let status = words::ending(finished.typed_status());
                self.prose(&format!("\n\n*Ended: {status}.* {}\n", finished.message))
            }
            Kind::Told(told) => self.prose(&format!("\n\n> {}\n\n", told.text.replace('\n', "\n> "))),
            Kind::Drafted(drafted) => self.code_line(&format!("[in the draft: {}]", drafted.summary)),
            Kind::Reasoning(_) | Kind::Step(_) | Kind::Result(_) | Kind::Downloading(_) => Ok(()),
        }
    }
}

impl Markdown {
    fn start_turn(&mut self, started: &Started) -> Result<()> {
        if !self.has_title {
            self.has_title = true;
            let id = visible(&started.id);
            let workspace = visible(&started.workspace);
            screen::out(format!("# Session {id}\n\nIn `{workspace}`.\n"))?;
        }
        let quoted_prompt: String = started.prompt.lines().map(|line| format!("> {line}\n")).collect();
        self.prose(&format!("\n\n## Turn with {}\n\n{quoted_prompt}\n", started.model))
    }

    fn question(&mut self, question: &Question) -> Result<()> {
        let lines: Vec<String> = question.shown_parts().iter().flat_map(Part::lines).collect();
        for line in lines.iter().chain(&question.options) {
            self.code_line(line)?;
        }
        for line in question.diff.lines() {
            self.code_line(line)?;
        }
        self.code_line(words::prompt(question))
    }

    fn prose(&mut self, text: &str) -> Result<()> {
        self.switch_to(Block::Prose)?;
        self.is_mid_line = !text.ends_with('\n');
        screen::out(inert(text).as_bytes())?;
        Ok(())
    }

    fn code_line(&mut self, line: &str) -> Result<()> {
        self.switch_to(Block::Code)?;
        let line_break = if self.is_mid_line { "\n" } else { "" };
        self.code(&format!("{line_break}{}\n", visible(line)))
    }

    fn code(&mut self, text: &str) -> Result<()> {
        self.switch_to(Block::Code)?;
        let mut indented = String::new();
        for line in inert(text).split_inclusive('\n') {
            if !self.is_mid_line {
                indented.push_str("    ");
            }
            indented.push_str(line);
            self.is_mid_line = !line.ends_with('\n');
        }
        screen::out(indented)?;
        Ok(())
    }

    /// Separates blocks of different kinds with an empty line.
    fn switch_to(&mut self, block: Block) -> Result<()> {
        if self.block == block {
            return Ok(());
        }
        let separator = if self.is_mid_line { "\n\n" } else { "\n" };
        self.block = block;
        self.is_mid_line = false;
        screen::out(separator)?;
        Ok(())
    }
}
