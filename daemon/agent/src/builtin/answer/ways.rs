//! Finds the commands that do what a question asks: tasks, blocks of the docs, and the tools' usual commands.

use devhelp_proto::text::command_line;
use devhelp_workspace::tasks::Task;
use devhelp_workspace::words::is_listed;
use indexmap::IndexMap;

use super::meaning::{Meaning, Need, OUTER_WORTH, TITLE_WORTH, needs_of, score};
use super::question::Question;
use super::repository::{Quote, Repository};
use super::{documented, usual};
use crate::builtin::invocation::Invocation;
use crate::builtin::matching::clear_match;
use crate::builtin::wording;

/// How many of the tasks near the user are scored, and how many of those that share a word with the question.
const MAX_NEAR_TASKS: usize = 150;
const MAX_RANKED_TASKS: usize = 30;
const MAX_LIKELY_TASKS: usize = 2;
const MIN_SCORE: f32 = 0.6;
/// Beside a certain way, another must have what is asked for in two places, such as its heading and its command.
const MIN_SCORE_BESIDE_CERTAIN: f32 = 1.05;
/// A way that scores this much less than the best is left out.
const MAX_SCORE_GAP: f32 = 0.3;
/// What a task earns for being the team's own, and again for being where the user is.
const TASK_BONUS: f32 = 0.05;
const BODY_WORTH: f32 = 0.7;
const MAX_TELLING_BODY_LINES: usize = 6;

pub struct Way {
    pub text: String,
    /// Whether it does exactly what was asked, so that no prose need follow.
    pub is_certain: bool,
    command: String,
    quote: Option<Quote>,
    score: f32,
}

impl Way {
    fn of_task(repository: &Repository, invocation: &Invocation, score: f32) -> Self {
        Self {
            text: wording::explain(invocation, repository.catalog()),
            is_certain: false,
            command: command_line(&invocation.task.argv),
            quote: None,
            score,
        }
    }

    pub fn overlaps(&self, other: &Quote) -> bool {
        let has_line = |line: &str| line.contains(' ') && other.text.lines().any(|its| its.trim() == line.trim());
        let overlaps =
            |own: &Quote| own.file == other.file && (own.line == other.line || own.text.lines().any(has_line));
        self.quote.as_ref().is_some_and(overlaps)
    }
}

/// The likeliest first.
pub fn find(repository: &Repository, question: &Question) -> Vec<Way> {
    if let Some(thing) = question.thing_to_check() {
        let checker = clear_match(repository.catalog(), &format!("check the {thing}"), &repository.here);
        let rewrites = |code: &str| code.split_whitespace().any(|word| ["--write", "--fix"].contains(&word));
        let checker = checker.filter(|checker| !rewrites(checker.task.code()));
        // A formatter does not tell whether the files are in order: it rewrites them.
        if checker.is_some() || thing.contains("format") {
            let to_way = |task| Way {
                is_certain: true,
                ..Way::of_task(repository, task, 0.0)
            };
            return checker.iter().map(to_way).collect();
        }
    }
    let needs = needs_of(question);
    let usual = usual::command(repository, question);
    let mut task = clear_match(repository.catalog(), question.as_order(), &repository.here);
    // "Add a dependency" and "run one test" are near the tasks that install and test, but ask for more.
    if usual.is_some() {
        task = None;
    }

    let mut ways = Vec::new();
    if let Some(task) = &task {
        ways.push(Way {
            is_certain: true,
            ..Way::of_task(repository, task, 0.0)
        });
    }
    let mut others = blocks(repository, question, &needs, task.is_some() || usual.is_some());
    if task.is_none() {
        others.extend(likely_tasks(repository, question, &needs));
    }
    others.sort_by(|a, b| b.score.total_cmp(&a.score));
    let floor = if task.is_some() {
        MIN_SCORE_BESIDE_CERTAIN
    } else {
        MIN_SCORE
    };
    let min_score = others
        .first()
        .map_or(floor, |best| floor.max(best.score - MAX_SCORE_GAP));
    for way in others.into_iter().take_while(|way| way.score >= min_score) {
        let repeats =
            |shown: &Way| shown.command == way.command || way.quote.as_ref().is_some_and(|quote| shown.overlaps(quote));
        if !ways.iter().any(repeats) {
            ways.push(way);
        }
    }

    if let Some(usual) = usual {
        // Where the docs give the same command, theirs has the project's own flags and folder.
        let documented = ways.iter().position(|way| way.command.contains(&usual.start));
        let way = match documented {
            Some(position) => ways.remove(position),
            None => Way {
                text: usual.text,
                is_certain: false,
                command: usual.start,
                quote: None,
                score: 0.0,
            },
        };
        let has_better = ways
            .first()
            .is_some_and(|best| best.score > way.score.max(MIN_SCORE_BESIDE_CERTAIN));
        ways.insert(
            usize::from(has_better),
            Way {
                is_certain: true,
                ..way
            },
        );
    }
    ways
}

/// The team's own task for setting the project up.
pub fn setup_task(repository: &Repository) -> Option<String> {
    let is_setup =
        |task: &&Task| repository.is_near(task) && !task.is_standard && is_listed(task.base_name(), "setup bootstrap");
    let task = repository.catalog().listed().find(is_setup)?;
    Some(wording::explain(&Invocation::suggested(task, ""), repository.catalog()))
}

fn blocks(repository: &Repository, question: &Question, needs: &[Need], has_other_way: bool) -> Vec<Way> {
    let mut blocks = documented::find(repository, question, needs);
    // CI's commands are written for its own machines, so they are the last resort.
    if has_other_way || blocks.iter().any(|block| !block.is_from_ci && block.score >= MIN_SCORE) {
        blocks.retain(|block| !block.is_from_ci);
    }
    blocks.sort_by(|a, b| b.score.total_cmp(&a.score));
    blocks.truncate(2 * super::MAX_PARTS);
    let to_way = |block: documented::Block| Way {
        text: block.show(repository),
        is_certain: false,
        command: block.quote.text.trim().trim_start_matches("$ ").to_owned(),
        score: block.score,
        quote: Some(block.quote),
    };
    blocks.into_iter().map(to_way).collect()
}

/// The tasks that are no clear match, but whose names, descriptions and commands have what is asked for.
fn likely_tasks(repository: &Repository, question: &Question, needs: &[Need]) -> Vec<Way> {
    let catalog = repository.catalog();
    let near = catalog.listed().filter(|task| repository.is_near(task));
    let ranked = catalog.rank(question.for_ranking(), &repository.here).into_iter();
    let ranked = ranked.map(|ranked| ranked.task).take(MAX_RANKED_TASKS);
    let tasks: IndexMap<&str, &Task> = near
        .take(MAX_NEAR_TASKS)
        .chain(ranked)
        .map(|task| (&*task.id, task))
        .collect();

    // A documented command is found with its block.
    let tasks = tasks
        .into_values()
        .filter(|task| !task.is_documented() && !task.private);
    let mut scored: Vec<(f32, &Task)> = tasks
        .filter_map(|task| Some((score_task(repository, task, needs)?, task)))
        .collect();
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    scored.truncate(MAX_LIKELY_TASKS);
    let to_way = |(score, task)| Way::of_task(repository, &Invocation::suggested(task, question.for_ranking()), score);
    scored.into_iter().map(to_way).collect()
}

fn score_task(repository: &Repository, task: &Task, needs: &[Need]) -> Option<f32> {
    let name = Meaning::of(task.base_name());
    let description = Meaning::of(task.split_description().0);
    // A body has many words that are not what it is for, so alone it tells only which program a short task runs.
    let is_telling =
        task.code().lines().count() <= MAX_TELLING_BODY_LINES && needs.iter().filter(|need| need.is_main).count() == 1;
    let body_worth = if is_telling { BODY_WORTH } else { OUTER_WORTH };
    let body = Meaning::of_command(if task.runner == "script" { "" } else { task.code() }, "");
    let place = Meaning::of(&format!("{} {} {}", task.dir, task.package, task.runner));
    let context = [(&description, TITLE_WORTH), (&body, body_worth), (&place, OUTER_WORTH)];

    let bonuses = usize::from(!task.is_standard && !task.is_wrapped) + usize::from(task.dir == repository.here);
    Some(score(needs, &name, &context)? + TASK_BONUS * bonuses as f32 - name.title_penalty(needs))
}
