//! Events as text for people. The answer goes to stdout, and everything about the work to stderr.

use std::io::{self, IsTerminal};

use anstyle::Style;
use anyhow::Result;
use devhelp_proto::text::{command_line, count, dollars, grouped, inert, quote, visible};
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{Event, Finished, Running, Started, TodoItem, Usage};

use super::prose::Prose;
use super::spinner::Spinner;
use super::{BAD, ProgressBar, QUIET, Renderer, STRONG, WARNING};
use crate::screen::{self, Look};
use crate::wrap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Turn,
    /// A turn whose sandbox and model are on the screen already.
    Conversation,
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
    /// Whether to narrate. A run whose stderr is captured adds nothing to it but trouble.
    narrates: bool,
    /// Which channels are in the middle of a line.
    mid_line: [bool; 2],
    /// The last output ended in a CR, whose LF may still come.
    after_cr: bool,
    bar: ProgressBar,
    /// On a terminal, for a model that writes Markdown.
    prose: Option<Prose>,
    spinner: Option<Spinner>,
    is_builtin: bool,
}

impl Renderer for Human {
    fn show(&mut self, event: &Event, asks_on_terminal: bool) -> Result<()> {
        let Some(kind) = &event.kind else { return Ok(()) };
        if !matches!(kind, Kind::Text(_) | Kind::Reasoning(_)) {
            self.finish_prose()?;
        }
        match kind {
            Kind::Started(started) => self.started(started)?,
            // The builtin model's comes whole, and indents its commands.
            Kind::Text(text) if self.is_builtin => {
                let columns = screen::columns(io::stdout());
                let fitted = |line| wrap::sentence(line, "  ", columns.filter(|_| !line.starts_with(' ')));
                self.write_text(
                    Channel::Out,
                    &text.text.split('\n').map(fitted).collect::<Vec<_>>().join("\n"),
                )?
            }
            Kind::Text(text) => self.write_text(Channel::Out, &text.text)?,
            Kind::Downloading(progress) if self.layout != Layout::Replay => {
                self.spinner.iter_mut().for_each(|spinner| spinner.note_written(b""));
                self.bar.show(progress)
            }
            Kind::Reasoning(_) | Kind::Downloading(_) | Kind::Result(_) => {}
            Kind::Tool(tool) => {
                let by = tool
                    .subagent
                    .as_ref()
                    .map(|role| format!("{role}: "))
                    .unwrap_or_default();
                let line = format!("· {by}{} {}", tool.name, visible(&tool.summary));
                self.narrate(&wrap::cut(&line, self.look().columns), QUIET)?
            }
            Kind::Todo(todo) => todo.items.iter().try_for_each(|item| self.todo(item))?,
            Kind::Running(running) if self.narrates => {
                let aside = if running.confinement.contains("rehearsal") {
                    "  (on a copy)"
                } else {
                    ""
                };
                let (look, line) = (self.look(), format!("$ {}", visible(&shell_line(running))));
                self.whole_line(Channel::Err, &(look.styled(&line, STRONG) + &look.styled(aside, QUIET)))?;
            }
            Kind::Running(_) => {}
            Kind::Applied(applied) => {
                let undo = if applied.can_be_undone {
                    " (`devhelp undo` takes it back)"
                } else {
                    ""
                };
                self.end_lines()?;
                self.write(
                    Channel::Err,
                    super::indented_diff(&applied.diff, self.look()).as_bytes(),
                )?;
                self.narrate(&format!("· applied: {}{undo}", applied.summary), QUIET)?;
            }
            Kind::WouldRun(running) => {
                self.whole_line(Channel::Out, &format!("Would run: {}", visible(&shell_line(running))))?
            }
            Kind::Output(output) if self.layout == Layout::Run => {
                self.write(
                    if output.stream == "stdout" {
                        Channel::Out
                    } else {
                        Channel::Err
                    },
                    &output.data,
                )?;
            }
            Kind::Output(output) => self.write_text(Channel::Err, &String::from_utf8_lossy(&output.data))?,
            Kind::Job(job) => {
                self.write_text(Channel::Err, &job.output)?;
                if self.layout == Layout::Run {
                    self.whole_line(Channel::Out, &visible(&job.id))?;
                }
            }
            Kind::Gap(gap) => self.narrate(
                &format!("[… {} of output left out …]", count(gap.bytes, "byte")),
                WARNING,
            )?,
            Kind::Exited(exited) => {
                let style = if exited.exit_code == Some(0) { QUIET } else { BAD };
                self.narrate(&format!("· {}; it ran {}", exited.summary, exited.confinement), style)?
            }
            Kind::Question(_) | Kind::Answered(_) if asks_on_terminal => self.end_lines()?,
            Kind::Question(question) => {
                self.end_lines()?;
                self.write(Channel::Err, super::question(question, self.look(), false).as_bytes())?;
            }
            Kind::Answered(answered) => {
                self.write(Channel::Err, format!("{}\n", super::answer(answered)).as_bytes())?
            }
            Kind::Notice(notice) => self.line(&notice.text, WARNING)?,
            Kind::Step(step) => {
                self.end_lines()?;
                if let Some(usage) = &step.usage {
                    let by = step
                        .subagent
                        .as_ref()
                        .map(|role| format!(" ({role})"))
                        .unwrap_or_default();
                    self.narrate(
                        &format!("· step {}{by}: {}", step.number, tokens(usage, step.cost)),
                        QUIET,
                    )?;
                }
            }
            Kind::Finished(finished) => self.finished(finished)?,
        }
        self.note_activity(kind);
        Ok(())
    }

    fn is_animated(&self) -> bool {
        self.spinner.is_some()
    }

    fn animate(&mut self) -> Result<()> {
        Ok(self.spinner.iter().try_for_each(Spinner::draw)?)
    }
}

impl Drop for Human {
    /// After a lost daemon, so that the error starts on a line of its own.
    fn drop(&mut self) {
        if self.layout != Layout::Run {
            let _ = self.finish_prose().and_then(|()| self.end_lines());
        }
    }
}

impl Human {
    pub fn new(layout: Layout) -> Self {
        let narrates = layout != Layout::Change && (layout != Layout::Run || io::stderr().is_terminal());
        // Whatever reads a piped stdout may be drawing on the same terminal.
        let spins = layout != Layout::Replay && Look::of(&io::stderr()).colour && io::stdout().is_terminal();
        let (mid_line, after_cr, bar, prose) = Default::default();
        Self {
            layout,
            narrates,
            mid_line,
            after_cr,
            bar,
            prose,
            spinner: spins.then(Spinner::new),
            is_builtin: false,
        }
    }

    /// Read afresh, since the window can change.
    fn look(&self) -> Look {
        if self.layout == Layout::Replay {
            Look::of(&io::stdout())
        } else {
            Look::of(&io::stderr())
        }
    }

    pub fn heading(&mut self, sandbox: &str, model: &str) -> io::Result<()> {
        self.narrate(&format!("Sandbox: {sandbox}"), QUIET)?;
        match model {
            "" => Ok(()),
            "builtin" => self.narrate(
                "Model: builtin (matches tasks by itself; set ANTHROPIC_API_KEY for a full agent)",
                QUIET,
            ),
            model => self.narrate(&format!("Model: {model}"), QUIET),
        }
    }

    fn started(&mut self, started: &Started) -> io::Result<()> {
        let is_hosted = started.model.contains('/');
        self.prose = (is_hosted && Look::of(&io::stdout()).colour).then(Prose::default);
        self.is_builtin = started.model == "builtin";
        if self.layout != Layout::Conversation {
            self.heading(&started.sandbox, &started.model)?;
        }
        if matches!(self.layout, Layout::Turn | Layout::Replay) {
            self.narrate(&format!("Session: {}", started.id), QUIET)?;
        }
        let prompt = started
            .prompt
            .lines()
            .filter(|_| self.layout == Layout::Replay)
            .collect::<Vec<_>>();
        prompt
            .into_iter()
            .try_for_each(|line| self.narrate(&format!("> {line}"), STRONG))
    }

    fn finish_prose(&mut self) -> io::Result<()> {
        let rest = self.prose.as_mut().map(Prose::finish).unwrap_or_default();
        self.write(Channel::Out, rest.as_bytes())
    }

    fn note_activity(&mut self, kind: &Kind) {
        let between = if self.prose.is_some() { "thinking" } else { "working" };
        let activity = match kind {
            Kind::Running(_) => "running",
            Kind::Started(_) | Kind::Exited(_) | Kind::Tool(_) | Kind::Step(_) | Kind::Answered(_) => between,
            _ => return,
        };
        self.spinner.iter_mut().for_each(|spinner| spinner.begin(activity));
    }

    fn todo(&mut self, item: &TodoItem) -> io::Result<()> {
        let style = match item.status.as_str() {
            "done" => QUIET,
            "in_progress" => STRONG,
            _ => Style::new(),
        };
        let (look, line) = (self.look(), format!("  {}", visible(&super::todo_line(item))));
        self.whole_line(
            Channel::Err,
            &look.styled(&wrap::hanging(&line, "      ", look.columns), style),
        )
    }

    fn finished(&mut self, finished: &Finished) -> io::Result<()> {
        for line in finished.message.lines() {
            self.line(line, WARNING)?;
        }
        if self.layout == Layout::Run {
            return Ok(());
        }
        let used = finished
            .usage
            .as_ref()
            .map(|usage| format!(", {}", tokens(usage, finished.cost)))
            .unwrap_or_default();
        let status = if finished.status == "done" {
            String::new()
        } else {
            format!(" ({})", finished.status.replace('_', " "))
        };
        self.narrate(
            &format!("{}{used}{status}", count(finished.steps.into(), "step")),
            QUIET,
        )
    }

    fn narrate(&mut self, text: &str, style: Style) -> io::Result<()> {
        if self.narrates { self.line(text, style) } else { Ok(()) }
    }

    fn line(&mut self, text: &str, style: Style) -> io::Result<()> {
        let look = self.look();
        self.whole_line(
            Channel::Err,
            &look.styled(&wrap::sentence(&visible(text), "  ", look.columns), style),
        )
    }

    fn whole_line(&mut self, channel: Channel, line: &str) -> io::Result<()> {
        self.end_lines()?;
        self.write(channel, format!("{line}\n").as_bytes())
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
        if self.mid_line[Channel::Err as usize] {
            self.write(Channel::Err, b"\n")
        } else {
            Ok(())
        }
    }

    fn write_text(&mut self, channel: Channel, text: &str) -> io::Result<()> {
        let after_cr = std::mem::replace(&mut self.after_cr, text.ends_with('\r'));
        let text = inert(text.strip_prefix('\n').filter(|_| after_cr).unwrap_or(text));
        let text = self
            .prose
            .as_mut()
            .filter(|_| channel == Channel::Out)
            .map(|prose| prose.push(&text).into())
            .unwrap_or(text);
        self.write(channel, text.as_bytes())
    }

    fn write(&mut self, channel: Channel, bytes: &[u8]) -> io::Result<()> {
        let Some(last) = bytes.last() else { return Ok(()) };
        self.mid_line[channel as usize] = *last != b'\n';
        self.spinner.iter_mut().for_each(|spinner| spinner.note_written(bytes));
        if channel == Channel::Out || self.layout == Layout::Replay {
            screen::out(bytes)
        } else {
            screen::err(bytes)
        }
    }
}

fn shell_line(running: &Running) -> String {
    let change_dir = if running.dir == "." {
        String::new()
    } else {
        format!("cd {} && ", quote(&running.dir))
    };
    change_dir + &command_line(&running.argv)
}

pub fn tokens(usage: &Usage, cost: Option<f64>) -> String {
    let cached = if usage.cache_read > 0 {
        format!(" ({} cached)", grouped(usage.cache_read))
    } else {
        String::new()
    };
    let cost = cost.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default();
    format!(
        "{} in{cached}, {} out{cost}",
        count(usage.input, "token"),
        grouped(usage.output)
    )
}
