//! Shows the plan, gets its one yes, and takes each step through the gate.

use anyhow::Result;
use devhelp_base::event::Event;
use devhelp_gate::setup::{self, SetupApproval, SetupStep};
use devhelp_gate::{DispatchResult, Request, TaskCall, TurnContext};
use devhelp_proto::text::visible;
use tokio::task::block_in_place;

use super::projects::Repository;
use super::step::{Done, Kind, Step};
use super::summary::{self, State};
use super::tools::{self, Problem};
use super::{plan, remote};
use crate::tool::ToolResult;

const NOTHING_FOUND: &str = "Found nothing to set up: no lockfile, manifest, build or tests that devhelp knows. \
    A task named `setup` in devhelp.toml would be used.";
const DEVCONTAINER_HINT: &str = "The repository has a devcontainer, which needs Docker or podman and nothing else: \
    `devhelp setup --sandbox container`.";
const LATER_COMMANDS: &str = "Add `--sandbox container` to later commands, so that they run there too.";

struct Progress<'a> {
    repo: &'a Repository<'a>,
    call: &'a str,
    steps: &'a [Step],
    /// One for each step.
    states: Vec<State>,
    /// The first result in which the user said no, or could not be asked.
    denied: Option<DispatchResult>,
    /// A sentence on the tests that another step, such as the build, ran by itself.
    other_tests: Option<String>,
}

pub async fn run(turn: &TurnContext, call: &str) -> Result<ToolResult> {
    if let Some(withheld) = setup::reach_engine(turn, call).await? {
        return Ok(end_without_steps(turn, withheld));
    }
    let repo = block_in_place(|| Repository::new(turn));
    let plan = block_in_place(|| plan::make(&repo));
    if plan.steps.is_empty() && plan.notes.is_empty() {
        return Ok(ToolResult::error(NOTHING_FOUND.to_owned()));
    }
    let mut progress = block_in_place(|| Progress::new(&repo, call, &plan.steps));

    let pending: Vec<&Step> = progress.pending().into_iter().map(|index| &plan.steps[index]).collect();
    let problems = tools::check(&repo, &pending).await;
    let mut notes = plan.notes.clone();
    if let Some(missing) = missing_outside_devcontainer(&repo, &problems) {
        let has_engine = ["docker", "podman"].iter().any(|program| turn.is_installed(program));
        let may_ask = has_engine && turn.can_ask() && !turn.options().dry_run && !setup::is_approved_in_advance(turn)?;
        if !may_ask {
            notes.push(DEVCONTAINER_HINT.to_owned());
        } else if let Some(in_container) = setup::offer_devcontainer(turn, call, &missing).await? {
            let mut result = Box::pin(run(&in_container, call)).await?;
            result.content = format!("{}\n{LATER_COMMANDS}", result.content.trim_end());
            return Ok(result);
        }
    }
    // A dry run shows the whole plan, as it will be once the tools are there.
    if !turn.options().dry_run {
        progress.skip_steps_without_tools(&problems);
    }
    progress.show_preface(&problems, &notes).await?;

    if let Some(withheld) = progress.run_pending().await? {
        return Ok(end_without_steps(turn, withheld));
    }
    let summary = summary::write(turn, &plan.steps, &progress.states, &problems, progress.other_tests);
    // An interrupted turn ends before its reply.
    if turn.cancel.is_cancelled() {
        turn.emit(Event::Text(summary.content.clone())).await?;
    }
    Ok(ToolResult {
        outcome: progress.denied,
        ..summary
    })
}

fn end_without_steps(turn: &TurnContext, withheld: DispatchResult) -> ToolResult {
    let mut score = turn.progress.score.lock();
    score.count_call(&withheld);
    score.record_choice(&withheld);
    let content = withheld.to_string();
    ToolResult {
        outcome: Some(withheld),
        ..ToolResult::error(content)
    }
}

/// The programs that this machine lacks, if the repository has a devcontainer that may have them.
fn missing_outside_devcontainer(repo: &Repository, problems: &[Problem]) -> Option<String> {
    let missing = problems
        .iter()
        .filter(|problem| problem.is_missing && problem.program != "docker");
    let names = Vec::from_iter(missing.map(|problem| problem.program.as_str()));
    (!names.is_empty() && setup::could_use_devcontainer(repo.turn)).then(|| names.join(", "))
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
            other_tests: None,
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
            lines.extend(step.warning.clone());
            match state {
                State::DoneBefore => lines.push(self.why_not_needed(step)),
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

    fn why_not_needed(&self, step: &Step) -> String {
        match &step.done {
            // The file may come from another command than this one.
            Done::IfExists(path) => {
                let file = path.strip_prefix(self.repo.root).unwrap_or(path);
                format!("Not needed: {}, since {} exists.", step.label(), file.display())
            }
            _ => format!("Done already: {} ({}).", step.label(), step.request.source),
        }
    }

    /// Returns why nothing ran, if the plan got no yes.
    async fn run_pending(&mut self) -> Result<Option<DispatchResult>> {
        let turn = self.repo.turn;
        let pending = self.pending();
        if pending.is_empty() {
            return Ok(None);
        }
        let is_dry_run = turn.options().dry_run;
        // Only an approved step gets variables of its own.
        let is_plain_test = |step: &Step| step.kind == Kind::Test && step.request.env.is_empty();
        let is_only_tests = pending.iter().all(|index| is_plain_test(&self.steps[*index]));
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
            let result = setup::run(turn, self.call, approved_step, self.met_needs()).await?;
            self.record(index, result).await?;
        }
        Ok(None)
    }

    /// With everything installed, the tests are an ordinary confined run, which needs no yes.
    async fn run_unasked(&mut self, tests: &[usize]) -> Result<()> {
        for &index in tests {
            if let Some(reason) = self.reason_to_skip(index) {
                self.states[index] = State::Skipped(reason);
                continue;
            }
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
        if step.migrates
            && let Some(setting) = block_in_place(|| remote::database(self.repo, &step.dir))
        {
            return Some(setting);
        }
        // Tests often wait for their database without end. A service that was only left out may run outside Docker.
        let mut all = self.steps.iter().zip(&self.states);
        let have_services_failed =
            all.any(|(other, state)| other.kind == Kind::Services && matches!(state, State::Failed(_)));
        if step.kind == Kind::Test && have_services_failed {
            return Some("its services did not start, and it could hang waiting for them".to_owned());
        }
        self.unmet_dependency(index)
    }

    /// The tasks that have passed as steps of their own, and so do not run again for a later task that needs them.
    fn met_needs(&self) -> Vec<TaskCall> {
        let all = self.steps.iter().zip(&self.states);
        let passed = all.filter(|(_, state)| matches!(state, State::Passed | State::DoneBefore));
        let ids = passed.filter_map(|(step, _)| step.request.task.clone());
        ids.map(|task| TaskCall { task, args: Vec::new() }).collect()
    }

    async fn record(&mut self, index: usize, result: DispatchResult) -> Result<()> {
        let turn = self.repo.turn;
        turn.progress.score.lock().count_call(&result);
        if let DispatchResult::Ran(report) = &result
            && let Some(offer) = &report.offer
        {
            turn.notice(offer.advice_for_user()).await?;
        }
        if !turn.cancel.is_cancelled() {
            self.states[index] = State::after(turn, &self.steps[index], &result);
        }
        if let Some(sentence) = summary::tests_within(&self.steps[index], &result) {
            self.other_tests = Some(sentence);
        }
        if result.denial().is_some() {
            self.denied.get_or_insert(result);
        }
        Ok(())
    }
}

pub fn as_text(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{}\n", visible(line))).collect()
}
