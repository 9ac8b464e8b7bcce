//! `sessions export`: a session as a Markdown document.

use anyhow::Result;
use devhelp_proto::text::{command_line, inert, visible};
use devhelp_proto::v1::Event;
use devhelp_proto::v1::event::Kind;

use super::Renderer;
use crate::screen;

/// Commands and their output are indented rather than fenced, so that nothing in them can end their block.
#[derive(Default)]
pub struct Markdown {
    has_title: bool,
    in_prose: bool,
    mid_line: bool,
}

impl Renderer for Markdown {
    fn show(&mut self, event: &Event, _: bool) -> Result<()> {
        match &event.kind {
            Some(Kind::Started(started)) => {
                if !std::mem::replace(&mut self.has_title, true) {
                    screen::out(format!(
                        "# Session {}\n\nIn `{}`.\n",
                        visible(&started.id),
                        visible(&started.workspace)
                    ))?;
                }
                let quoted: String = started.prompt.lines().map(|line| format!("> {line}\n")).collect();
                self.prose(&format!("\n\n## Turn with {}\n\n{quoted}\n", started.model))
            }
            Some(Kind::Text(text)) => self.prose(&text.text),
            Some(Kind::Output(output)) => self.block(&String::from_utf8_lossy(&output.data)),
            Some(Kind::Job(job)) => self.block(&format!("[job {}]\n{}", job.id, job.output)),
            Some(Kind::Tool(tool)) => self.line(&format!("[{} {}]", tool.name, tool.summary)),
            Some(Kind::Running(running) | Kind::WouldRun(running)) => {
                self.line(&format!("$ {}", command_line(&running.argv)))
            }
            Some(Kind::Todo(todo)) => todo
                .items
                .iter()
                .try_for_each(|item| self.line(&super::todo_line(item))),
            Some(Kind::Gap(gap)) => self.line(&format!("[{} bytes left out]", gap.bytes)),
            Some(Kind::Exited(exited)) => self.line(&format!("[{}; it ran {}]", exited.summary, exited.confinement)),
            Some(Kind::Question(question)) => question
                .lines
                .iter()
                .chain(&question.options)
                .map(String::as_str)
                .chain(question.diff.lines())
                .chain([question.prompt.as_str()])
                .try_for_each(|line| self.line(line)),
            Some(Kind::Answered(answered)) => self.line(&super::answer(answered)),
            Some(Kind::Applied(applied)) => self.line(&format!("[applied: {}]", applied.summary)),
            Some(Kind::Notice(notice)) => self.line(&format!("[{}]", notice.text)),
            Some(Kind::Finished(finished)) => self.prose(&format!(
                "\n\n*Ended: {}.* {}\n",
                finished.status.replace('_', " "),
                finished.message
            )),
            Some(Kind::Reasoning(_) | Kind::Step(_) | Kind::Result(_) | Kind::Downloading(_)) | None => Ok(()),
        }
    }
}

impl Markdown {
    fn prose(&mut self, text: &str) -> Result<()> {
        self.switch_to(true)?;
        self.mid_line = !text.ends_with('\n');
        Ok(screen::out(inert(text).as_bytes())?)
    }

    fn line(&mut self, line: &str) -> Result<()> {
        self.switch_to(false)?;
        self.block(&format!("{}{}\n", if self.mid_line { "\n" } else { "" }, visible(line)))
    }

    fn block(&mut self, text: &str) -> Result<()> {
        self.switch_to(false)?;
        let mut indented = String::new();
        for piece in inert(text).split_inclusive('\n') {
            indented.extend([if self.mid_line { "" } else { "    " }, piece]);
            self.mid_line = !piece.ends_with('\n');
        }
        Ok(screen::out(indented)?)
    }

    fn switch_to(&mut self, prose: bool) -> Result<()> {
        if std::mem::replace(&mut self.in_prose, prose) != prose {
            screen::out(if std::mem::take(&mut self.mid_line) {
                "\n\n"
            } else {
                "\n"
            })?;
        }
        Ok(())
    }
}
