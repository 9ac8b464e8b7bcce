//! Shows the plan, gets its one yes, takes each step through the gate, and sums up.

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_gate::setup::{self, SetupApproval, SetupStep};
use devhelp_gate::{DispatchResult, Request, TurnContext};
use devhelp_proto::text::{count, visible};
use tokio::task::block_in_place;

use super::projects::Repository;
use super::step::{Kind, Step};
use super::tools::{self, Problem};
use super::{database, plan};
use crate::tool::ToolResult;

const NOTHING_FOUND: &str = "Found nothing to set up: no lockfile, manifest, build or tests that devhelp knows. \
    A task named `setup` in devhelp.toml would be used.";

enum State {
    Pending,
    DoneBefore,
    Passed,
    /// This says how it failed, in a whole sentence.
    Failed(String),
    /// This completes "It did not run, since …".
    Skipped(String),
}

struct Progress<'a> {
    repo: &'a Repository<'a>,
    call: &'a str,
    steps: &'a [Step],
    /// One for each step.
    states: Vec<State>,
    /// The first result in which the user said no, or could not be asked.
    denied: Option<DispatchResult>,
}

pub async fn run(turn: &TurnContext, call: &str) -> Result<ToolResult> {
    let repo = block_in_place(|| Repository::new(turn));
    let plan = block_in_place(|| plan::make(&repo));
    if plan.steps.is_empty() && plan.notes.is_empty() {
        return Ok(ToolResult::error(NOTHING_FOUND.to_owned()));
    }
    let mut progress = block_in_place(|| Progress::new(&repo, call, &plan.steps));

    let pending: Vec<&Step> = progress.pending().into_iter().map(|index| &plan.steps[index]).collect();
    let problems = tools::check(&repo, &pending).await;
    // A dry run shows the whole plan, as it will be once the tools are there.
    if !turn.options().dry_run {
        progress.skip_steps_without_tools(&problems);
    }
    progress.show_preface(&problems, &plan.notes).await?;

    if let Some(withheld) = progress.run_pending().await? {
        let mut score = turn.progress.score.lock();
        score.count_call(&withheld);
        score.record_choice(&withheld);
        let content = withheld.to_string();
        return Ok(ToolResult {
            outcome: Some(withheld),
            ..ToolResult::error(content)
        });
    }
    Ok(progress.into_summary(&problems))
}

impl<'a> Progress<'a> {
    fn new(repo: &'a Repository<'a>, call: &'a str, steps: &'a [Step]) -> Self {
        let mut states = Vec::new();
        for step in steps {
            // What was installed into an environment goes with it, when that is made again.
            let mut earlier = steps.iter().zip(&states);
            let follows_pending =
                earlier.any(|(other, state)| matches!(state, State::Pending) && step.depends_on(other));
            let is_done = !follows_pending && step.is_done(repo.turn);
            states.push(match &step.left_out {
                _ if is_done => State::DoneBefore,
                Some(reason) => State::Skipped(reason.clone()),
                None => State::Pending,
            });
        }
        Self {
            repo,
            call,
            steps,
            states,
            denied: None,
        }
    }

    fn pending(&self) -> Vec<usize> {
        let indexes = 0..self.steps.len();
        indexes
            .filter(|index| matches!(self.states[*index], State::Pending))
            .collect()
    }

    fn skip_steps_without_tools(&mut self, problems: &[Problem]) {
        for index in self.pending() {
            let programs = &self.steps[index].programs;
            let missing = problems
                .iter()
                .find(|problem| problem.is_missing && programs.contains(&problem.program));
            if let Some(problem) = missing {
                self.states[index] = State::Skipped(format!("{} is not installed", problem.program));
            } else if let Some(reason) = self.unmet_dependency(index) {
                self.states[index] = State::Skipped(reason);
            }
        }
    }

    fn unmet_dependency(&self, index: usize) -> Option<String> {
        let mut earlier = self.steps[..index].iter().zip(&self.states);
        let (unmet, _) = earlier.find(|(other, state)| {
            matches!(state, State::Failed(_) | State::Skipped(_)) && self.steps[index].depends_on(other)
        })?;
        Some(format!("it needs {}", unmet.label()))
    }

    /// What stands before the plan: first what is wrong with the tools, and then what the plan leaves out.
    async fn show_preface(&self, problems: &[Problem], notes: &[String]) -> Result<()> {
        let mut lines: Vec<String> = problems.iter().map(|problem| problem.message.clone()).collect();
        lines.extend_from_slice(notes);
        let will_run_something = !self.pending().is_empty();
        for (step, state) in self.steps.iter().zip(&self.states) {
            match state {
                State::DoneBefore => lines.push(format!("Done already: {} ({}).", step.label(), step.request.source)),
                // Otherwise the summary follows at once, and says the same.
                State::Skipped(reason) if will_run_something => {
                    lines.push(format!("Left out: {}, since {reason}.", step.label()));
                }
                _ => {}
            }
        }
        if lines.is_empty() {
            return Ok(());
        }
        self.repo.turn.emit(Event::Text(as_text(&lines))).await
    }

    /// Returns why nothing ran, if the plan got no yes.
    async fn run_pending(&mut self) -> Result<Option<DispatchResult>> {
        let turn = self.repo.turn;
        let pending = self.pending();
        if pending.is_empty() {
            return Ok(None);
        }
        let is_dry_run = turn.options().dry_run;
        let is_only_tests = pending.iter().all(|index| self.steps[*index].kind == Kind::Test);
        let was_set_up = self.states.iter().any(|state| matches!(state, State::DoneBefore));
        if is_only_tests && was_set_up && !is_dry_run && !setup::is_approved_in_advance(turn)? {
            self.run_unasked(&pending).await?;
            return Ok(None);
        }

        let requests: Vec<SetupStep> = pending.iter().map(|index| self.steps[*index].request.clone()).collect();
        let approved = match setup::approve(turn, self.call, &requests).await? {
            SetupApproval::Given(approved) => approved,
            SetupApproval::Withheld(result) => return Ok(Some(result)),
        };
        for (index, approved_step) in pending.into_iter().zip(approved) {
            // The tests' command depends on what the steps install, so a dry run cannot give it.
            if turn.cancel.is_cancelled() || (is_dry_run && self.steps[index].kind == Kind::Test) {
                continue;
            }
            if let Some(reason) = self.reason_to_skip(index) {
                self.states[index] = State::Skipped(reason);
                continue;
            }
            let result = setup::run(turn, self.call, approved_step).await?;
            self.record(index, result).await?;
        }
        Ok(None)
    }

    /// With everything installed, the tests are an ordinary confined run, which needs no yes.
    async fn run_unasked(&mut self, tests: &[usize]) -> Result<()> {
        for &index in tests {
            let request = Request {
                call: Some(self.call.to_owned()),
                ..Request::new(self.steps[index].request.subject.clone())
            };
            let result = devhelp_gate::dispatch(self.repo.turn, &request).await?;
            self.record(index, result).await?;
        }
        Ok(())
    }

    fn reason_to_skip(&self, index: usize) -> Option<String> {
        let step = &self.steps[index];
        // The settings may have changed while the question waited, or through an earlier step.
        if step.kind == Kind::Migrate
            && let Some(setting) = block_in_place(|| database::remote_setting(self.repo, &step.dir))
        {
            return Some(setting);
        }
        self.unmet_dependency(index)
    }

    async fn record(&mut self, index: usize, result: DispatchResult) -> Result<()> {
        let turn = self.repo.turn;
        turn.progress.score.lock().count_call(&result);
        self.states[index] = match &result {
            _ if result.went_well() => State::Passed,
            DispatchResult::Ran(report) if !report.outcome.passed() => {
                if let Some(offer) = &report.offer {
                    turn.notice(offer.advice_for_user()).await?;
                }
                State::Failed(format!("`{}` {}.", report.command, report.outcome))
            }
            DispatchResult::Ran(report) => State::Failed(format!("`{}` ran. {}", report.command, report.changes)),
            _ => State::Failed(format!("{}: {result}", self.steps[index].label())),
        };
        if result.denial().is_some() {
            self.denied.get_or_insert(result);
        }
        Ok(())
    }

    fn into_summary(self, problems: &[Problem]) -> ToolResult {
        let mut shortfalls = Vec::new();
        let mut has_run_something = false;
        for (step, state) in self.steps.iter().zip(&self.states) {
            has_run_something |= matches!(state, State::Passed | State::Failed(_));
            match state {
                State::Failed(sentence) => shortfalls.push(format!("  {sentence}")),
                State::Skipped(reason) => shortfalls.push(format!("  {} did not run, since {reason}.", step.label())),
                State::Pending | State::DoneBefore | State::Passed => {}
            }
        }
        if shortfalls.is_empty() {
            return ToolResult::text(self.describe_success());
        }

        let heading = match self.tests_passed() {
            Some(true) => "The tests pass, but setup is not complete:",
            Some(false) | None => "Setup is not complete:",
        };
        let mut lines = vec![heading.to_owned()];
        lines.extend(shortfalls);
        // By now the first mention has scrolled away.
        if has_run_something {
            lines.extend(problems.iter().map(|problem| problem.message.clone()));
        }
        lines.push("Once that is mended, `devhelp setup` goes on from here.".to_owned());
        ToolResult {
            outcome: self.denied,
            ..ToolResult::error(as_text(&lines))
        }
    }

    fn describe_success(&self) -> String {
        if self.repo.turn.options().dry_run {
            return "Dry run: nothing ran.".to_owned();
        }
        let states = self.steps.iter().zip(&self.states);
        let ran = states.filter(|(step, state)| step.kind != Kind::Test && matches!(state, State::Passed));
        let steps = match ran.count() {
            0 => "Nothing was left to set up".to_owned(),
            number => format!("Set up in {}", count(number as u64, "step")),
        };
        match self.tests_passed() {
            Some(true) => format!("{steps}, and the tests pass."),
            Some(false) => "Setup was interrupted.".to_owned(),
            None => format!("{steps}. No tests were found, so none ran."),
        }
    }

    /// `None` if there are no tests.
    fn tests_passed(&self) -> Option<bool> {
        let states = self.steps.iter().zip(&self.states);
        let tests: Vec<&State> = states
            .filter(|(step, _)| step.kind == Kind::Test)
            .map(|(_, state)| state)
            .collect();
        (!tests.is_empty()).then(|| tests.iter().all(|state| matches!(state, State::Passed)))
    }
}

fn as_text(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{}\n", visible(line))).collect()
}
