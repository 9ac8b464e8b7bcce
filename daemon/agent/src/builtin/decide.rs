//! Turns an order into the steps that carry it out. If any part of the order is unclear, nothing runs.

use devhelp_gate::RequestEnv;
use devhelp_workspace::tasks::vocabulary::{self, Kind};

use super::fit::{DESTRUCTIVE_ACTIONS, SHIPPING_ACTIONS};
use super::matching::{self, Candidate, is_outward};
use super::order::{Clause, Order, Token, Word, is_listed, spelling};
use super::selection::{self, Selected};
use super::step::Step;
use super::{dependencies, ellipsis, literal, prohibitions, projects, sequence, services, variables};

const MAX_CHECKED_CANDIDATES: usize = 30;
const LOCAL_ACTIONS: &str = "serve build install test lint logs migrate create generate shell";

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
        if let Some(steps) = self.one_task_for_all() {
            return Decision::Run(steps);
        }

        let mut steps: Vec<Step> = Vec::new();
        let clauses = ellipsis::complete(self.env, &order.clauses);
        let root = &self.env.workspace().root;
        let mut is_setting_up = false;
        for (clause, is_completed) in &clauses {
            match self.decide_clause(clause, *is_completed) {
                // Another verb that leads to the same task was not understood.
                Decision::Run(more)
                    if !is_completed
                        && !clause.has("pack")
                        && !clause.has("package")
                        && sequence::repeats(&steps, &more, root) =>
                {
                    return Decision::NoMatch;
                }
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
        let steps = sequence::simplify(steps, root);
        let is_in_order = order.tokens.iter().any(|token| token.is("then after first"));
        match sequence::task_that_starts_all(self.env.catalog(), &steps) {
            Some(step) if !is_in_order => Decision::Run(vec![step]),
            _ => Decision::Run(steps),
        }
    }

    /// A task such as `lint-and-test`, or one whose arguments stand after a comma.
    fn one_task_for_all(&self) -> Option<Vec<Step<'a>>> {
        let Order { whole, clauses, .. } = self.order;
        // As one clause, "format, then check the formatting" would lose a step.
        let repeats_action = clauses.iter().enumerate().any(|(position, clause)| {
            let is_said_before = |word: &Word| clauses[..position].iter().any(|earlier| earlier.has(&word.concept));
            clause.actions().any(is_said_before)
        });
        if repeats_action
            || clauses[1..]
                .iter()
                .any(|clause| (clause.refers_back() || clause.has("run")) && clause.actions().next().is_none())
        {
            return None;
        }
        // "The backend and the frontend" are two things, though a task in one folder may be about both.
        let place_count = whole.things().filter(|word| projects::is_place(self.env, word)).count();
        let mut candidates = self.candidates(whole);
        candidates.retain(|candidate| candidate.fit.says_every_action && !candidate.fit.is_narrower);
        let best = matching::leader(self.env.catalog(), &Vec::from_iter(&candidates))?;
        let is_named_for_all = whole.things().all(|word| best.profile.name.contains(&word.concept));
        let is_action_left_to_place = best.fit.names_place && whole.actions().count() > 2;
        // In "the client and the server", the server is a second task, though it adds nothing beside "start".
        let is_taken = |word: &Word| {
            best.profile.name.contains(&word.concept)
                || best.profile.summary.contains(&word.concept)
                || best.profile.place.contains(&word.concept)
        };
        let mut list_items = clauses[1..].iter().filter(|clause| clause.actions().next().is_none());
        let loses_item = best.arguments.args.is_empty() && list_items.any(|clause| !clause.things().all(is_taken));
        if (place_count > 1 && !is_named_for_all) || is_action_left_to_place || loses_item {
            return None;
        }
        self.steps(best, whole, false).ok()
    }

    /// `is_completed` says that the clause took words from its neighbours.
    fn decide_clause(&self, clause: &Clause, is_completed: bool) -> Decision<'a> {
        let has_no_prohibitions = self.order.prohibitions.is_empty();
        // The clause has lost its punctuation, so only a plain command is sure to be what was typed.
        let is_list_item = is_completed && clause.tokens.len() == 1;
        let is_as_typed = !is_list_item && !self.is_guess && !clause.text.contains(['$', '(', '{']);
        if is_as_typed
            && !self.order.is_hedged
            && !self.order.is_tentative
            && let Some(steps) = literal::steps(self.env, self.here, &clause.text)
        {
            return Decision::Run(steps);
        }

        let candidates = self.candidates(clause);
        let candidates = Vec::from_iter(&candidates);
        let best = candidates.first();
        let is_exact = best.is_some_and(|best| best.fit.is_exact || best.task.declared.is_some());
        // "Test zod-plugin" names a package, though a test file may have that name too.
        let is_package =
            |token: &Token| best.is_some_and(|best| token.text == best.task.package || token.text == best.task.dir);
        let mut code = clause
            .tokens
            .iter()
            .filter(|token| token.is_compound() && !is_package(token));
        let names_code = clause.given_name.is_some() || code.next().is_some();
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
        if best.is_none_or(|best| best.task.runner == "compose")
            && has_no_prohibitions
            && let Some(command) = services::command_for_one(catalog, clause, self.here)
        {
            return Decision::Run(vec![Step::Task(command)]);
        }
        if candidates.is_empty() {
            return Decision::NoMatch;
        }

        let chosen = projects::one_for_each(catalog, clause, &candidates)
            .or_else(|| Some(vec![matching::leader(catalog, &candidates)?]));
        let Some(chosen) = chosen else {
            let level = matching::front_runners(&candidates).into_iter();
            let mut ways = Vec::from_iter(level.filter_map(|tied| self.steps(tied, clause, false).ok()));
            ways.retain(|steps| steps.len() == 1);
            return Decision::Choose(ways.concat());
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
        let mut steps = Vec::new();
        for candidate in chosen {
            match self.steps(candidate, clause, is_completed) {
                Ok(more) => steps.extend(more),
                Err(instead) => return instead,
            }
        }
        Decision::Run(steps)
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
        // Checking a prohibition reads all that a task calls, and a monorepo may have thousands that fit.
        if !self.order.prohibitions.is_empty() {
            candidates.truncate(MAX_CHECKED_CANDIDATES);
            // One service is only a part of "everything but the queue".
            let wants_all = clause.tokens.iter().any(|token| token.is("all everything"));
            candidates.retain(|candidate| !(wants_all && candidate.is_one_service()));
        }
        candidates
            .retain_mut(|candidate| prohibitions::honour(self.env.catalog(), candidate, &self.order.prohibitions));
        candidates
    }

    /// The error is the decision to make instead.
    fn steps(
        &self,
        candidate: &Candidate<'a>,
        clause: &Clause,
        is_completed: bool,
    ) -> Result<Vec<Step<'a>>, Decision<'a>> {
        let catalog = self.env.catalog();
        let Candidate { task, fit, .. } = candidate;
        // Starting a container or a migration asks first, but is too ordinary to refuse for "so I can look around".
        let is_everyday = !candidate.profile.does("reset")
            && clause.actions().all(|word| is_listed(&word.concept, LOCAL_ACTIONS))
            && !candidate.ships();
        let is_risky_action =
            |word: &Word| is_listed(&word.concept, SHIPPING_ACTIONS) || is_listed(&word.concept, DESTRUCTIVE_ACTIONS);
        let is_risky_guess = (self.is_guess || is_completed) && clause.actions().any(is_risky_action);
        let is_doubtful = is_risky_guess
            || (!self.order.is_plain && !is_everyday)
            || fit.is_loose
            || (fit.is_narrower && task.declared.is_some());
        // A confined run is cheap to get wrong, and a deployment is not.
        let wipes_data = clause.has("reset") || (clause.has("remove") && clause.has("db"));
        if is_doubtful && (is_outward(catalog, task) || wipes_data) {
            return Err(Decision::NoMatch);
        }
        let mut steps = Vec::from_iter(variables::to_build_tests(self.env, task));
        steps.extend(
            variables::steps(catalog, candidate.invocation(), &candidate.arguments.environment)
                .map_err(Decision::Refuse)?,
        );
        Ok(steps)
    }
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
    clause.actions().next().is_some()
        && clause
            .actions()
            .all(|word| is_listed(&word.concept, "setup install test migrate"))
}
