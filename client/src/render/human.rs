//! Events as text for people. The answer goes to stdout, and everything about the work to stderr.

use std::io::{self, IsTerminal};

use anstyle::Style;
use anyhow::Result;
use devhelp_proto::text::{count, inert, visible};
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{
    Applied, Downloading, EndingStatus, Event, FileAccess, Finished, ModelKind, Output, OutputStream, Running, Started,
    Step, TodoItem, TodoStatus, Tool,
};

use super::calm::{Calm, Folded};
use super::diff::indented_diff;
use super::escapes::{EscapeFilter, without_escapes};
use super::markdown::MarkdownStream;
use super::spinner::Spinner;
use super::{
    BAD, Layout, ProgressBar, QUIET, QuestionDisplay, ReasonHint, Renderer, STRONG, Typed, WARNING, usage_summary,
    words,
};
use crate::screen::{self, Capabilities};
use crate::wrap;

const TYPE_HINT: &str = "Type to tell the model more";
const STOP_HINT: &str = "Esc stops";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Stdout,
    Stderr,
}

pub struct Human {
    layout: Layout,
    /// Whether to print lines about the work's progress. They would pollute a run's stderr when that is captured.
    shows_progress: bool,
    /// Whether a person reads along on a terminal, and so gets the short form of devhelp's own lines.
    is_brief: bool,
    stdout_is_mid_line: bool,
    stdout_is_mid_reply: bool,
    /// What the user has sent during that reply, which is shown after it.
    told: Vec<String>,
    stderr_is_mid_line: bool,
    /// Whether the last text ended in a CR, whose LF may start the next text.
    ended_with_cr: bool,
    /// One for the running command's stdout, and one for the rest of its output.
    escape_filters: [EscapeFilter; 2],
    progress_bar: ProgressBar,
    /// Set when stdout is a terminal and the model writes Markdown.
    markdown: Option<MarkdownStream>,
    spinner: Option<Spinner>,
    /// Set for a language model's turn on a terminal that can be drawn on.
    calm: Option<Calm>,
    /// Which of the two was written last, in a calm turn. A blank line sets the model's words apart from the work.
    last_stream: Option<Stream>,
    is_builtin_model: bool,
}

impl Renderer for Human {
    fn show(&mut self, event: &Event, questions: QuestionDisplay) -> Result<()> {
        let Some(kind) = &event.kind else { return Ok(()) };
        if let Kind::Told(told) = kind
            && self.stdout_is_mid_reply
        {
            self.told.push(told.text.clone());
            return Ok(());
        }
        if !matches!(kind, Kind::Reasoning(_)) {
            self.stdout_is_mid_reply = matches!(kind, Kind::Text(_));
        }
        if !self.stdout_is_mid_reply {
            self.flush_markdown()?;
            for text in std::mem::take(&mut self.told) {
                self.show_prompt(&text)?;
            }
        }
        let display = self.display();
        match self.calm.as_mut().and_then(|calm| calm.take(kind, display)) {
            Some(lines) => self.write_lines(&lines)?,
            None => self.show_kind(kind, questions)?,
        }
        self.update_spinner(kind);
        Ok(())
    }

    fn is_animated(&self) -> bool {
        self.spinner.is_some()
    }

    fn animate(&mut self, typed: Option<Typed>) -> Result<()> {
        let Some(spinner) = &self.spinner else { return Ok(()) };
        let display = self.display();
        let mut lines = match &self.calm {
            Some(calm) => calm.live_lines(&spinner.text(), display),
            None if spinner.is_due() => vec![display.styled(&wrap::row(&spinner.text(), display.columns), QUIET)],
            None => Vec::new(),
        };
        for text in self.told.iter().chain(typed.map_or(&[][..], |typed| typed.queued)) {
            lines.push(display.styled(&wrap::row(&format!("next: {}", visible(text)), display.columns), QUIET));
        }
        match (typed, &self.calm) {
            (Some(typed), Some(calm)) if calm.has_folded() => {
                lines.push(typed.row(&[TYPE_HINT, "Ctrl-O shows all", STOP_HINT], display));
            }
            (Some(typed), Some(_)) => lines.push(typed.row(&[TYPE_HINT, STOP_HINT], display)),
            (Some(typed), None) if !typed.is_empty() => lines.push(typed.row(&[], display)),
            _ => {}
        }
        Ok(spinner.draw(&lines)?)
    }

    fn has_standing_lines(&self) -> bool {
        self.calm.is_some()
    }

    fn is_for_people(&self) -> bool {
        true
    }

    fn unfold(&mut self) -> Result<()> {
        let display = self.display();
        let text = self.calm.as_mut().and_then(|calm| calm.unfold(display));
        Ok(self.write_lines(&text.unwrap_or_default())?)
    }
}

impl Drop for Human {
    /// Ends any open line, so that an error such as a lost daemon starts on a line of its own.
    fn drop(&mut self) {
        screen::clear_status();
        if self.layout != Layout::Run {
            let _ = self.flush_markdown().and_then(|()| self.end_open_lines());
        }
    }
}

impl Human {
    pub fn new(layout: Layout) -> Self {
        let shows_progress = match layout {
            Layout::Change => false,
            Layout::Run => io::stderr().is_terminal(),
            Layout::Turn | Layout::Conversation | Layout::Replay => true,
        };
        // A piped stdout gets no spinner, because the pipe's reader may be drawing on the same terminal.
        let has_spinner =
            layout != Layout::Replay && Capabilities::of(&io::stderr()).colour && io::stdout().is_terminal();
        Self {
            layout,
            shows_progress,
            is_brief: layout != Layout::Replay && io::stderr().is_terminal(),
            stdout_is_mid_line: false,
            stdout_is_mid_reply: false,
            told: Vec::new(),
            stderr_is_mid_line: false,
            ended_with_cr: false,
            escape_filters: Default::default(),
            progress_bar: ProgressBar::default(),
            markdown: None,
            spinner: has_spinner.then(Spinner::new),
            calm: None,
            last_stream: None,
            is_builtin_model: false,
        }
    }

    /// What Ctrl-O can still show after the turn.
    pub fn take_folded(&mut self) -> Folded {
        self.calm.take().map(|calm| calm.folded).unwrap_or_default()
    }

    fn heading(&mut self, sandbox: &str, model: &str, model_kind: ModelKind) -> io::Result<()> {
        self.progress_line(&format!("Sandbox: {sandbox}"), QUIET)?;
        let description = match model_kind {
            ModelKind::None => return Ok(()),
            ModelKind::Builtin => "builtin (matches tasks by itself; set ANTHROPIC_API_KEY for a full agent)",
            ModelKind::Hosted | ModelKind::Agent | ModelKind::Unspecified => model,
        };
        self.progress_line(&format!("Model: {description}"), QUIET)
    }

    fn show_kind(&mut self, kind: &Kind, questions: QuestionDisplay) -> io::Result<()> {
        match kind {
            Kind::Started(started) => self.show_started(started),
            Kind::Text(text) if self.is_builtin_model => {
                self.write_text(Stream::Stdout, &wrap_builtin_reply(&text.text))
            }
            Kind::Text(text) => self.write_text(Stream::Stdout, &text.text),
            Kind::Downloading(progress) => {
                self.show_download(progress);
                Ok(())
            }
            Kind::Reasoning(_) | Kind::Result(_) | Kind::Drafted(_) => Ok(()),
            Kind::Told(told) => self.show_prompt(&told.text),
            Kind::Tool(tool) => self.show_tool(tool),
            Kind::Todo(todo) => self.show_todo(&todo.items),
            Kind::Running(running) => self.show_running(running),
            Kind::Applied(applied) => self.show_applied(applied),
            Kind::WouldRun(running) => self.write_line(
                Stream::Stdout,
                &format!("Would run: {}", visible(&words::shell_line(running))),
            ),
            Kind::Output(output) => self.show_output(output),
            Kind::Job(job) => {
                self.write_text(Stream::Stderr, &without_escapes(&job.output))?;
                if self.layout == Layout::Run {
                    self.write_line(Stream::Stdout, &visible(&job.id))?;
                }
                Ok(())
            }
            Kind::Gap(gap) => {
                let size = count(gap.bytes, "byte");
                self.progress_line(&format!("[… {size} of output left out …]"), WARNING)
            }
            Kind::Exited(exited) => {
                let went_well = exited.exit_code == Some(0) || exited.stopped_for_job;
                let style = if went_well { QUIET } else { BAD };
                let describe = if self.is_brief {
                    words::exited_briefly
                } else {
                    words::exited
                };
                self.progress_line(&format!("· {}", describe(exited)), style)
            }
            Kind::Question(_) | Kind::Answered(_) if questions == QuestionDisplay::OnTerminal => self.end_open_lines(),
            Kind::Question(question) => {
                self.end_open_lines()?;
                let text = super::question(question, self.display(), ReasonHint::Hide);
                self.write(Stream::Stderr, text.as_bytes())
            }
            Kind::Answered(answered) => self.write(Stream::Stderr, format!("{}\n", super::answer(answered)).as_bytes()),
            Kind::Notice(notice) => self.message_line(&notice.text, WARNING),
            Kind::Step(step) => self.show_step(step),
            Kind::Finished(finished) => self.show_finished(finished),
        }
    }

    fn show_started(&mut self, started: &Started) -> io::Result<()> {
        let model_kind = started.model_kind();
        let styles_markdown = model_kind == ModelKind::Hosted && Capabilities::of(&io::stdout()).colour;
        self.markdown = styles_markdown.then(MarkdownStream::default);
        self.calm = (styles_markdown && self.spinner.is_some()).then(|| Calm::new(started));
        self.is_builtin_model = model_kind == ModelKind::Builtin;

        if self.is_brief {
            // A direct run's closing line says how it was confined, and a conversation has its heading already.
            if self.layout != Layout::Turn {
                return Ok(());
            }
            let heading = words::brief_heading(
                &started.sandbox,
                &started.model,
                Some(&started.id),
                self.display().columns,
            );
            return self.progress_line(&heading, QUIET);
        }
        if self.layout != Layout::Conversation {
            self.heading(&started.sandbox, &started.model, model_kind)?;
        }
        if matches!(self.layout, Layout::Turn | Layout::Replay) {
            self.progress_line(&format!("Session: {}", started.id), QUIET)?;
        }
        if self.layout == Layout::Replay {
            self.show_prompt(&started.prompt)?;
        }
        Ok(())
    }

    fn show_prompt(&mut self, prompt: &str) -> io::Result<()> {
        prompt
            .lines()
            .try_for_each(|line| self.progress_line(&format!("> {line}"), STRONG))
    }

    fn show_download(&mut self, progress: &Downloading) {
        if self.layout == Layout::Replay {
            return;
        }
        // The bar counts as output, which keeps the spinner hidden.
        if let Some(spinner) = &mut self.spinner {
            spinner.record_output(b"");
        }
        self.progress_bar.show(progress);
    }

    fn show_tool(&mut self, tool: &Tool) -> io::Result<()> {
        let summary = visible(&tool.summary);
        let line = match &tool.subagent {
            Some(role) => format!("· {role}: {} {summary}", tool.name),
            None => format!("· {} {summary}", tool.name),
        };
        self.progress_line(&wrap::truncate(&line, self.display().columns), QUIET)
    }

    fn show_todo(&mut self, items: &[TodoItem]) -> io::Result<()> {
        let display = self.display();
        for item in items {
            let style = match item.typed_status() {
                TodoStatus::Done => QUIET,
                TodoStatus::InProgress => STRONG,
                TodoStatus::Pending | TodoStatus::Unspecified => Style::new(),
            };
            let line = format!("  {}", visible(&super::todo_line(item)));
            let wrapped = wrap::hanging(&line, "      ", display.columns);
            self.write_line(Stream::Stderr, &display.styled(&wrapped, style))?;
        }
        Ok(())
    }

    fn show_running(&mut self, running: &Running) -> io::Result<()> {
        self.escape_filters = Default::default();
        if !self.shows_progress {
            return Ok(());
        }
        let display = self.display();
        let mut line = display.styled(&format!("$ {}", words::as_written(running).join("\n  ")), STRONG);
        let confinement = running.typed_confinement.unwrap_or_default();
        match confinement.files() {
            FileAccess::Rehearsal => line += &display.styled("  (on a copy)", QUIET),
            FileAccess::Draft => line += &display.styled("  (in the draft)", QUIET),
            _ => {}
        }
        self.write_line(Stream::Stderr, &line)
    }

    fn show_applied(&mut self, applied: &Applied) -> io::Result<()> {
        self.end_open_lines()?;
        self.write(Stream::Stderr, indented_diff(&applied.diff, self.display()).as_bytes())?;
        let mut line = format!("· applied: {}", applied.summary);
        if applied.can_be_undone {
            line += " (`devhelp undo` takes it back)";
        }
        self.progress_line(&line, QUIET)
    }

    fn show_output(&mut self, output: &Output) -> io::Result<()> {
        let stream = if output.typed_stream() == OutputStream::Stdout {
            Stream::Stdout
        } else {
            Stream::Stderr
        };
        if self.layout == Layout::Run {
            return self.write(stream, &output.data);
        }
        let text = self.escape_filters[stream as usize].push(&String::from_utf8_lossy(&output.data));
        self.write_text(Stream::Stderr, &text)
    }

    fn show_step(&mut self, step: &Step) -> io::Result<()> {
        self.end_open_lines()?;
        let Some(usage) = &step.usage else { return Ok(()) };
        let summary = usage_summary(usage, step.cost);
        let line = match &step.subagent {
            Some(role) => format!("· step {} ({role}): {summary}", step.number),
            None => format!("· step {}: {summary}", step.number),
        };
        self.progress_line(&line, QUIET)
    }

    fn show_finished(&mut self, finished: &Finished) -> io::Result<()> {
        for line in finished.message.lines() {
            self.message_line(line, WARNING)?;
        }
        // The builtin model's steps cost nothing, so their count tells a person nothing.
        if self.layout == Layout::Run || (self.is_brief && self.is_builtin_model) {
            return Ok(());
        }

        let mut summary = count(finished.steps.into(), "step");
        if let (Some(usage), None) = (&finished.usage, &self.calm) {
            summary += &format!(", {}", usage_summary(usage, finished.cost));
        }
        if finished.typed_status() != EndingStatus::Done {
            summary += &format!(" ({})", words::ending(finished.typed_status()));
        }
        let display = self.display();
        if let Some(calm) = &mut self.calm {
            summary = calm.closing_line(&summary, display);
        }
        self.progress_line(&summary, QUIET)
    }

    fn update_spinner(&mut self, kind: &Kind) {
        let Some(spinner) = &mut self.spinner else { return };
        match kind {
            Kind::Running(_) => spinner.start_activity("running"),
            Kind::Started(_) | Kind::Exited(_) | Kind::Tool(_) | Kind::Step(_) | Kind::Answered(_) => {
                spinner.start_activity(if self.markdown.is_some() { "thinking" } else { "working" });
            }
            _ => {}
        }
    }

    /// The capabilities are read on each call, because the window can be resized.
    fn display(&self) -> Capabilities {
        if self.layout == Layout::Replay {
            Capabilities::of(&io::stdout())
        } else {
            Capabilities::of(&io::stderr())
        }
    }

    fn progress_line(&mut self, text: &str, style: Style) -> io::Result<()> {
        if self.shows_progress {
            self.message_line(text, style)?;
        }
        Ok(())
    }

    /// Prints one of devhelp's own lines: escaped, wrapped and styled.
    fn message_line(&mut self, text: &str, style: Style) -> io::Result<()> {
        let display = self.display();
        let line = display.styled(&wrap::sentence(&visible(text), "  ", display.columns), style);
        self.write_line(Stream::Stderr, &line)
    }

    /// Writes whole lines about the work, if there are any.
    fn write_lines(&mut self, lines: &str) -> io::Result<()> {
        if !lines.is_empty() {
            self.end_open_lines()?;
        }
        self.write(Stream::Stderr, lines.as_bytes())
    }

    fn write_line(&mut self, stream: Stream, line: &str) -> io::Result<()> {
        self.end_open_lines()?;
        self.write(stream, format!("{line}\n").as_bytes())
    }

    fn end_open_lines(&mut self) -> io::Result<()> {
        if self.stdout_is_mid_line {
            self.stdout_is_mid_line = false;
            if self.layout != Layout::Run {
                self.write(Stream::Stdout, b"\n")?;
            } else if io::stdout().is_terminal() {
                // Nothing may be added to a run's stdout, so the newline reaches the terminal through stderr.
                self.write(Stream::Stderr, b"\n")?;
            }
        }
        if self.stderr_is_mid_line {
            self.write(Stream::Stderr, b"\n")?;
        }
        Ok(())
    }

    /// Writes untrusted text, with its control characters escaped.
    fn write_text(&mut self, stream: Stream, mut text: &str) -> io::Result<()> {
        let follows_cr = self.ended_with_cr;
        self.ended_with_cr = text.ends_with('\r');
        // The CR has already been shown as a line break.
        if follows_cr && let Some(rest) = text.strip_prefix('\n') {
            text = rest;
        }

        let escaped = inert(text);
        if stream == Stream::Stdout
            && let Some(markdown) = &mut self.markdown
        {
            let styled = markdown.push(&escaped, screen::columns(io::stdout()));
            return self.write(stream, styled.as_bytes());
        }
        self.write(stream, escaped.as_bytes())
    }

    fn flush_markdown(&mut self) -> io::Result<()> {
        let Some(markdown) = &mut self.markdown else {
            return Ok(());
        };
        let rest = markdown.finish();
        self.write(Stream::Stdout, rest.as_bytes())
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        let Some(last) = bytes.last() else { return Ok(()) };
        if self.calm.is_some() && self.last_stream.replace(stream).is_some_and(|last| last != stream) {
            screen::err("\n")?;
        }
        match stream {
            Stream::Stdout => self.stdout_is_mid_line = *last != b'\n',
            Stream::Stderr => self.stderr_is_mid_line = *last != b'\n',
        }
        if let Some(spinner) = &mut self.spinner {
            spinner.record_output(bytes);
        }
        if stream == Stream::Stdout || self.layout == Layout::Replay {
            screen::out(bytes)
        } else {
            screen::err(bytes)
        }
    }
}

/// The builtin model's reply arrives whole, so it can be wrapped. Its indented lines are commands, which stay intact.
fn wrap_builtin_reply(text: &str) -> String {
    let columns = screen::columns(io::stdout());
    let mut lines = Vec::new();
    for line in text.split('\n') {
        if line.starts_with(' ') {
            lines.push(line.into());
        } else {
            lines.push(wrap::sentence(line, "  ", columns));
        }
    }
    lines.join("\n")
}
