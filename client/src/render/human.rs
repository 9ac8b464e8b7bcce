//! Events as text for people. The answer goes to stdout, and everything about the work to stderr.

use std::io::{self, IsTerminal};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use devhelp_proto::text::{command_line, count, dollars, grouped, inert, quote, visible};
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Event, Finished, Running, Started, Usage};

use super::{ProgressBar, Renderer};
use crate::screen::{self, styled};

const QUIET: Style = Style::new().dimmed();
const COMMAND: Style = Style::new().bold();
const WARNING: Style = AnsiColor::Yellow.on_default();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Turn,
    /// A stored session: all of it goes to stdout, prompts included.
    Replay,
    /// A direct run: both streams pass through untouched.
    Run,
    /// An undo or an apply, which says only what it did.
    Change,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Channel {
    Out,
    Err,
}

pub struct Human {
    layout: Layout,
    colour: bool,
    /// Whether to narrate. A run whose stderr is captured adds nothing to it but trouble.
    narrates: bool,
    /// Which channels are in the middle of a line.
    mid_line: [bool; 2],
    /// The last output ended in a CR, whose LF may still come.
    after_cr: bool,
    bar: ProgressBar,
}

impl Renderer for Human {
    fn show(&mut self, event: &Event, asks_on_terminal: bool) -> Result<()> {
        let Some(kind) = &event.kind else { return Ok(()) };
        match kind {
            Kind::Started(started) => self.started(started)?,
            Kind::Text(text) => self.write_text(Channel::Out, &text.text)?,
            Kind::Downloading(progress) if self.layout == Layout::Turn => self.bar.show(progress),
            Kind::Reasoning(_) | Kind::Downloading(_) => {}
            Kind::Tool(tool) => {
                let by = tool.subagent.as_ref().map(|role| format!("{role}: ")).unwrap_or_default();
                self.narrate(&format!("· {by}{} {}", tool.name, tool.summary), QUIET)?
            }
            Kind::Todo(todo) => todo
                .items
                .iter()
                .try_for_each(|item| self.narrate(&format!("  {}", super::todo_line(item)), Style::new()))?,
            Kind::Running(running) => {
                let aside = if running.confinement.contains("rehearsal") { "  (on a copy)" } else { "" };
                self.narrate(&format!("$ {}{aside}", shell_line(running)), COMMAND)?;
            }
            Kind::Applied(applied) => {
                let undo = if applied.can_be_undone { " (`devhelp undo` takes it back)" } else { "" };
                self.end_lines()?;
                self.write(Channel::Err, super::indented_diff(&applied.diff, self.colour).as_bytes())?;
                self.narrate(&format!("· applied: {}{undo}", applied.summary), QUIET)?;
            }
            Kind::WouldRun(running) => {
                self.line(Channel::Out, &format!("Would run: {}", shell_line(running)), Style::new())?
            }
            Kind::Output(output) if self.layout == Layout::Run => {
                self.write(if output.stream == "stdout" { Channel::Out } else { Channel::Err }, &output.data)?;
            }
            Kind::Output(output) => self.write_text(Channel::Err, &String::from_utf8_lossy(&output.data))?,
            Kind::Job(job) => {
                self.write_text(Channel::Err, &job.output)?;
                if self.layout == Layout::Run {
                    self.line(Channel::Out, &job.id, Style::new())?;
                }
            }
            Kind::Gap(gap) => {
                self.narrate(&format!("[… {} of output left out …]", count(gap.bytes, "byte")), WARNING)?
            }
            Kind::Exited(exited) => {
                self.narrate(&format!("· {}; it ran {}", exited.summary, exited.confinement), QUIET)?
            }
            Kind::Question(_) | Kind::Answered(_) if asks_on_terminal => self.end_lines()?,
            Kind::Question(question) => {
                self.end_lines()?;
                self.write(Channel::Err, super::question(question, self.colour).as_bytes())?;
            }
            Kind::Answered(answered) => {
                self.write(Channel::Err, format!("{}\n", super::answer(answered)).as_bytes())?
            }
            Kind::Notice(notice) => self.line(Channel::Err, &notice.text, WARNING)?,
            Kind::Step(step) => {
                self.end_lines()?;
                if let Some(usage) = &step.usage {
                    let by = step.subagent.as_ref().map(|role| format!(" ({role})")).unwrap_or_default();
                    self.narrate(&format!("· step {}{by}: {}", step.number, tokens(usage, step.cost)), QUIET)?;
                }
            }
            Kind::Finished(finished) => self.finished(finished)?,
        }
        Ok(())
    }
}

impl Human {
    pub fn new(layout: Layout) -> Self {
        let colour = if layout == Layout::Replay {
            screen::wants_colour(&io::stdout())
        } else {
            screen::wants_colour(&io::stderr())
        };
        let narrates =
            matches!(layout, Layout::Turn | Layout::Replay) || (layout == Layout::Run && io::stderr().is_terminal());
        Self { layout, colour, narrates, mid_line: [false; 2], after_cr: false, bar: ProgressBar::default() }
    }

    fn started(&mut self, started: &Started) -> io::Result<()> {
        self.narrate(&format!("Sandbox: {}", started.sandbox), QUIET)?;
        if self.layout != Layout::Run {
            let note = if started.model == "builtin" {
                " (matches tasks by itself; set ANTHROPIC_API_KEY for a full agent)"
            } else {
                ""
            };
            self.narrate(&format!("Model: {}{note}", started.model), QUIET)?;
            self.narrate(&format!("Session: {}", started.id), QUIET)?;
        }
        let prompt = started.prompt.lines().filter(|_| self.layout == Layout::Replay).collect::<Vec<_>>();
        prompt.into_iter().try_for_each(|line| self.narrate(&format!("> {line}"), COMMAND))
    }

    fn finished(&mut self, finished: &Finished) -> io::Result<()> {
        for line in finished.message.lines() {
            self.line(Channel::Err, line, WARNING)?;
        }
        if self.layout == Layout::Run {
            return Ok(());
        }
        let used =
            finished.usage.as_ref().map(|usage| format!(", {}", tokens(usage, finished.cost))).unwrap_or_default();
        let status =
            if finished.status == "done" { String::new() } else { format!(" ({})", finished.status.replace('_', " ")) };
        self.narrate(&format!("{}{used}{status}", count(finished.steps.into(), "step")), QUIET)
    }

    fn narrate(&mut self, text: &str, style: Style) -> io::Result<()> {
        if self.narrates { self.line(Channel::Err, text, style) } else { Ok(()) }
    }

    fn line(&mut self, channel: Channel, text: &str, style: Style) -> io::Result<()> {
        self.end_lines()?;
        self.write(channel, format!("{}\n", styled(&visible(text), style, self.colour)).as_bytes())
    }

    fn end_lines(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.mid_line[Channel::Out as usize]) {
            match self.layout {
                // Not a byte may be added to a run's stdout.
                Layout::Run if io::stdout().is_terminal() => self.write(Channel::Err, b"\n")?,
                Layout::Run => {}
                _ => self.write(Channel::Out, b"\n")?,
            }
        }
        if self.mid_line[Channel::Err as usize] { self.write(Channel::Err, b"\n") } else { Ok(()) }
    }

    fn write_text(&mut self, channel: Channel, text: &str) -> io::Result<()> {
        let after_cr = std::mem::replace(&mut self.after_cr, text.ends_with('\r'));
        self.write(channel, inert(text.strip_prefix('\n').filter(|_| after_cr).unwrap_or(text)).as_bytes())
    }

    fn write(&mut self, channel: Channel, bytes: &[u8]) -> io::Result<()> {
        if let Some(last) = bytes.last() {
            self.mid_line[channel as usize] = *last != b'\n';
        }
        if channel == Channel::Out || self.layout == Layout::Replay { screen::out(bytes) } else { screen::err(bytes) }
    }
}

fn shell_line(running: &Running) -> String {
    let change_dir = if running.dir == "." { String::new() } else { format!("cd {} && ", quote(&running.dir)) };
    change_dir + &command_line(&running.argv)
}

fn tokens(usage: &Usage, cost: Option<f64>) -> String {
    let cached = if usage.cache_read > 0 { format!(" ({} cached)", grouped(usage.cache_read)) } else { String::new() };
    let cost = cost.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default();
    format!("{} in{cached}, {} out{cost}", count(usage.input, "token"), grouped(usage.output))
}
