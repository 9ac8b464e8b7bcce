//! Turns an order into the steps that carry it out. If any part of the order is unclear, nothing runs.

use devhelp_gate::RequestEnv;
use devhelp_workspace::tasks::vocabulary::{self, Kind};

use super::fit::{DESTRUCTIVE_ACTIONS, SHIPPING_ACTIONS};
use super::matching::{self, Candidate, is_outward};
use super::order::{Clause, Order, is_listed, spelling};
use super::selection::{self, Selected};
use super::step::{Program, Step};
use super::{dependencies, literal, prohibitions, projects, sequence, services};

pub enum Decision<'a> {
    Run(Vec<Step<'a>>),
    /// The options of a real tie.
    Choose(Vec<Step<'a>>),
    SetUp,
    /// The order was understood and cannot be carried out, for this reason.
    Refuse(String),
    NoMatch,
}

struct Decider<'a, 'o> {
    env: &'a RequestEnv,
    here: &'o str,
    order: &'o Order,
    /// Whether the order's spelling was corrected.
    is_guess: bool,
}

pub fn decide<'a>(env: &'a RequestEnv, here: &str, order: &Order) -> Decision<'a> {
    if order.clauses.is_empty() && !order.prohibitions.is_empty() {
        return Decision::Refuse("That only says what not to do, so nothing ran.".to_owned());
    }
    let decide = |order: &Order, is_guess| {
        Decider {
            env,
            here,
            order,
            is_guess,
        }
        .decide()
    };
    let decision = decide(order, false);
    if matches!(decision, Decision::NoMatch)
        && let Some(tokens) = spelling::corrected(&order.tokens, env.catalog().profiles())
        && let Some(corrected) = Order::from_tokens(tokens, false)
    {
        return decide(&corrected, true);
    }
    decision
}

impl<'a> Decider<'a, '_> {
    fn decide(&self) -> Decision<'a> {
        let order = self.order;
        match &order.clauses[..] {
            [] => return Decision::NoMatch,
            [only] => return self.decide_clause(only, false),
            _ => {}
        }
        if let Some(step) = self.one_task_for_all() {
            return Decision::Run(vec![step]);
        }

        let mut steps: Vec<Step> = Vec::new();
        let clauses = complete(self.env, &order.clauses);
        let mut is_setting_up = false;
        for (clause, is_completed) in &clauses {
            match self.decide_clause(clause, *is_completed) {
                Decision::Run(more) => steps.extend(more),
                // Setup installs and ends with the tests, so "set it up and run the tests" needs no more.
                Decision::SetUp if clauses.iter().all(|(other, _)| is_part_of_setup(other)) => is_setting_up = true,
                Decision::Refuse(reason) => return Decision::Refuse(reason),
                _ => return Decision::NoMatch,
            }
        }
        if is_setting_up {
            return Decision::SetUp;
        }
        Decision::Run(sequence::simplify(steps, &self.env.workspace().root))
    }

    /// A task such as `lint-and-test`, or one whose arguments stand after a comma.
    fn one_task_for_all(&self) -> Option<Step<'a>> {
        let whole = &self.order.whole;
        // "The backend and the frontend" are two things, though a task in one folder may be about both.
        let place_count = whole.things().filter(|word| projects::is_place(self.env, word)).count();
        let mut candidates = self.candidates(whole);
        candidates.retain(|candidate| candidate.fit.says_every_action && !candidate.fit.is_narrower);
        let best = matching::leader(self.env.catalog(), &Vec::from_iter(&candidates))?;
        let is_named_for_all = whole.things().all(|word| best.profile.name.contains(&word.concept));
        let is_action_left_to_place = best.fit.names_place && whole.actions().count() > 2;
        if (place_count > 1 && !is_named_for_all) || is_action_left_to_place {
            return None;
        }
        self.step(best, whole, false).ok()
    }

    /// `is_completed` says that the clause took words from its neighbours.
    fn decide_clause(&self, clause: &Clause, is_completed: bool) -> Decision<'a> {
        let has_no_prohibitions = self.order.prohibitions.is_empty();
        if has_no_prohibitions
            && !is_completed
            && !self.is_guess
            && let Some(steps) = literal::steps(self.env, self.here, &clause.text)
        {
            return Decision::Run(steps);
        }

        let candidates = self.candidates(clause);
        let candidates = Vec::from_iter(&candidates);
        let best = candidates.first();
        let is_exact = best.is_some_and(|best| best.fit.is_exact || best.task.declared.is_some());
        let names_code = clause.given_name.is_some() || clause.tokens.iter().any(|token| token.is_compound());
        let is_too_wide = |best: &&Candidate| best.fit.is_loose || (clause.points_here() && best.task.dir != self.here);
        if (best.is_none_or(is_too_wide) || (names_code && !is_exact))
            && let Some(decision) = self.select(clause, best)
        {
            return decision;
        }
        if asks_for_setup(self.env, clause) && !is_exact && has_no_prohibitions {
            return Decision::SetUp;
        }
        let catalog = self.env.catalog();
        if candidates.is_empty() {
            let command = services::command_for_one(catalog, clause, self.here).filter(|_| has_no_prohibitions);
            return command.map_or(Decision::NoMatch, |command| Decision::Run(vec![Step::Task(command)]));
        }

        let chosen = projects::one_for_each(catalog, clause, &candidates)
            .or_else(|| Some(vec![matching::leader(catalog, &candidates)?]));
        let Some(chosen) = chosen else {
            let level = matching::front_runners(&candidates).into_iter();
            return Decision::Choose(level.filter_map(|tied| self.step(tied, clause, false).ok()).collect());
        };
        if let [only] = chosen[..]
            && only.arguments.doubts_default
        {
            return Decision::Choose(
                only.invocation()
                    .with_each_choice()
                    .into_iter()
                    .map(Step::Task)
                    .collect(),
            );
        }
        let steps = chosen
            .iter()
            .map(|candidate| self.step(candidate, clause, is_completed));
        steps
            .collect::<Result<_, _>>()
            .map_or_else(|unmet| unmet, Decision::Run)
    }

    /// Reads the clause as naming one test, file or package.
    fn select(&self, clause: &Clause, best: Option<&&Candidate>) -> Option<Decision<'a>> {
        if !prohibitions::allow_selection(clause, &self.order.prohibitions) {
            return None;
        }
        // A team's task that is about the package knows better than the package manager.
        let has_own_task = best.is_some_and(|best| !best.task.is_standard && !best.fit.is_loose);
        let change_package = || dependencies::change(self.env, self.here, &clause.text).filter(|_| !has_own_task);
        let selected = selection::select(self.env, self.here, &clause.text).or_else(change_package)?;
        Some(match selected {
            Selected::Steps(steps) => Decision::Run(steps),
            Selected::Tie(steps) => Decision::Choose(steps),
            Selected::NotFound(sentence) => Decision::Refuse(sentence),
        })
    }

    fn candidates(&self, clause: &Clause) -> Vec<Candidate<'a>> {
        let mut candidates = matching::candidates(self.env.catalog(), clause, self.here);
        // "The server without the mocks" is `dev:no-mocks`.
        if let [prohibition] = &self.order.prohibitions[..] {
            let mut reading = clause.clone();
            reading.imply("no");
            for word in &prohibition.words {
                reading.imply(&word.concept);
            }
            candidates.splice(0..0, matching::candidates(self.env.catalog(), &reading, self.here));
        }
        candidates.retain_mut(|candidate| prohibitions::honour(candidate, &self.order.prohibitions));
        candidates
    }

    /// The error is the decision to make instead.
    fn step(&self, candidate: &Candidate<'a>, clause: &Clause, is_completed: bool) -> Result<Step<'a>, Decision<'a>> {
        let catalog = self.env.catalog();
        let task = candidate.task;
        let is_risky_action =
            |action: &str| is_listed(action, SHIPPING_ACTIONS) || is_listed(action, DESTRUCTIVE_ACTIONS);
        let is_risky = clause.actions().any(|word| is_risky_action(&word.concept));
        let is_doubtful = self.is_guess || is_completed;
        if candidate.fit.is_loose && is_outward(catalog, task) {
            return Err(Decision::NoMatch);
        }
        // A confined run is cheap to get wrong, and a deployment is not.
        if is_doubtful && is_risky && is_outward(catalog, task) {
            return Err(Decision::NoMatch);
        }
        if candidate.fit.is_narrower && task.declared.is_some() && is_outward(catalog, task) {
            return Err(Decision::NoMatch);
        }

        let invocation = candidate.invocation();
        let variables = &candidate.arguments.environment;
        if variables.is_empty() {
            return Ok(Step::Task(invocation));
        }
        // A plain command gets none of the task's permissions, and runs none of the tasks that it needs.
        if task.installs || !task.needs.is_empty() || is_outward(catalog, task) {
            let variables = devhelp_proto::text::command_line(variables);
            let command = format!("env {variables} devhelp run {}", invocation.usage());
            return Err(Decision::Refuse(format!(
                "Nothing ran: this task takes variables only from your shell.\n\n    {command}"
            )));
        }
        let command = task.argv_with(&invocation.args, &Default::default());
        // To just, a word after the recipe is its argument, and a variable of its own is no environment variable.
        let is_own_variable = |text: &String| task.variables.iter().any(|name| text.starts_with(&format!("{name}=")));
        let argv = if task.runner == "just" && variables.iter().all(is_own_variable) {
            let (launcher, recipe) = command.split_at(task.argv.len() - 1);
            [launcher, variables, recipe].concat()
        } else {
            [&["env".to_owned()], &variables[..], &command].concat()
        };
        Ok(Step::Program(Program {
            argv,
            dir: task.dir.clone(),
            ..Program::default()
        }))
    }
}

/// Lets each clause take what it lacks from its neighbours, as in "lint and test the frontend" and "start the API and
/// the worker". Each comes with whether it took anything.
fn complete(env: &RequestEnv, clauses: &[Clause]) -> Vec<(Clause, bool)> {
    let is_place = |word: &&super::order::Word| projects::is_place(env, word);
    let has_action = |clause: &Clause| clause.actions().any(|word| !is_place(&word));
    let mut completed = Vec::new();
    for (position, clause) in clauses.iter().enumerate() {
        let (before, after) = (&clauses[..position], &clauses[position + 1..]);
        let mut own = clause.clone();
        let is_list_item = !has_action(clause) && (position == 0 || !clause.has("run"));
        if is_list_item && !names_program(clause) {
            let donor = before.iter().rev().chain(after).find(|other| has_action(other));
            for word in donor
                .into_iter()
                .flat_map(Clause::actions)
                .filter(|word| !is_place(word))
            {
                own.imply(&word.concept);
            }
        } else if !clause.words.iter().any(|word| is_place(&word)) {
            // In "run the tests, backend and frontend", the list says what the first clause means.
            let introduces_list = after.len() > 1 && after.iter().all(|other| !has_action(other) && !other.has("run"));
            if introduces_list && clause.things().next().is_none() {
                continue;
            }
            let is_bare_verb = clause.tokens.len() == 1;
            let refers_back = clause.tokens.iter().any(|token| token.is("it its"));
            let donor = match after.last() {
                _ if refers_back => before.last(),
                Some(last) if is_bare_verb || clause.has("install") => Some(last).filter(|last| has_action(last)),
                _ => None,
            };
            for word in donor.into_iter().flat_map(|donor| &donor.words).filter(is_place) {
                own.imply(&word.concept);
            }
        }
        let is_completed = own.words.len() > clause.words.len();
        completed.push((own, is_completed));
    }
    completed
}

/// "Eslint" and "e2e" need no verb.
fn names_program(clause: &Clause) -> bool {
    clause.things().any(|word| {
        let implied = vocabulary::entry(&word.concept).map_or(&[][..], |entry| &entry.implies);
        implied.iter().any(|concept| vocabulary::kind(concept) == Kind::Action)
    })
}

fn asks_for_setup(env: &RequestEnv, clause: &Clause) -> bool {
    let context = vocabulary::entry("setup").map_or(&[][..], |entry| &entry.context);
    let repository_name = &env.catalog().profiles().repository_name;
    let adds_nothing =
        |concept: &String| concept == "setup" || context.contains(concept) || repository_name.contains(concept);
    clause.has("setup")
        && !clause.has_settings()
        && clause
            .words
            .iter()
            .all(|word| word.kind == Kind::Optional || adds_nothing(&word.concept))
}

fn is_part_of_setup(clause: &Clause) -> bool {
    clause
        .actions()
        .all(|word| is_listed(&word.concept, "setup install test migrate"))
}
