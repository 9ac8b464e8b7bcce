//! The wording of questions. A question shows everything that a yes would run or change.

use devhelp_base::event::Question;
use devhelp_proto::text::{command_line, count, quote};
use devhelp_sandbox::spec::Tier;
use devhelp_workspace::changes::{Summary, listed};
use devhelp_workspace::tasks::FILE;

use super::build_output::UNSEEN_OUTPUT;
use super::plan::Plan;
use super::policy::{Escalation, Power, Why};
use super::topic::{Files, Topic};
use super::trust;

const BODY_LINES: usize = 6;
const RISKY_LINES: usize = 30;
const DIFF_LINES: usize = 200;
const DIFF_BYTES: usize = 32 << 10;

pub fn to_run(
    plan: &Plan,
    reason: Option<&str>,
    power: Power,
    why: Why,
    tier: Tier,
    unseen: &[String],
    after_failure: Option<&str>,
) -> Question {
    let mut lines = describe(plan, reason);
    let mut shown = Vec::new();
    if let Some(task) = plan
        .task
        .as_ref()
        .filter(|task| task.declared.is_none() && task.runner != "script" && !task.is_standard)
    {
        let more = task.body.lines().count().saturating_sub(BODY_LINES);
        let rest = (more > 0).then(|| format!("… and {more} more lines in {}", task.file));
        lines.extend(block(
            "which runs",
            task.body.lines().take(BODY_LINES).chain(rest.as_deref()),
        ));
        shown.extend(task.body.lines().take(BODY_LINES).map(str::trim));
        let called: Vec<String> = plan
            .index
            .catalog
            .with_called(task)
            .iter()
            .skip(1)
            .map(|called| called.name.clone())
            .collect();
        lines.extend((!called.is_empty()).then(|| field("and also", &listed(&called))));
    }
    if power.unconfined {
        lines.extend(risky_block(plan, &shown));
    }
    let cause = match why {
        Why::WriteTask => "it is a write task".to_owned(),
        Why::Outward => {
            format!(
                "it seems to reach outside the workspace: {}",
                plan.outward.as_deref().unwrap_or_default()
            )
        }
        Why::Install => "it downloads dependencies".to_owned(),
        Why::NoSandbox => "no sandbox confines it here".to_owned(),
        Why::Escalation(_) if after_failure.is_some() => {
            format!("it failed in the sandbox, and {}", after_failure.unwrap_or_default())
        }
        Why::Escalation(Escalation::Network) => "it asks for the network".to_owned(),
        Why::Escalation(Escalation::Write) => "it asks to write".to_owned(),
        Why::Escalation(Escalation::Unconfined) => "it asks to leave the sandbox".to_owned(),
        Why::UnseenChanges => "it could run code that a model wrote".to_owned(),
    };
    lines.push(field("why", &cause));
    lines.extend((!unseen.is_empty()).then(|| field("careful", &unseen_line(unseen))));
    let access = match tier {
        _ if power.unconfined => "all of yours. What it does cannot be undone",
        _ if power.write && power.network => {
            "the network, package caches and the whole workspace. That cannot be undone"
        }
        _ if power.write => "it can change or delete anything in the workspace. That cannot be undone",
        Tier::ReadOnly if power.network => {
            "the network, installed dependencies and package caches. That cannot be undone"
        }
        _ if power.network => "the network. File changes still wait for your yes; what it sends cannot be undone",
        _ if power.secrets => "its declared secrets",
        _ => "your .env files. After a no it runs without them",
    };
    lines.push(field("access", access));
    let hidden = plan
        .index
        .untracked_secrets()
        .filter_map(|path| path.strip_prefix(&plan.index.root).ok());
    let hidden: Vec<String> = hidden
        .filter(|_| power.write && !power.unconfined)
        .map(|path| path.display().to_string())
        .collect();
    lines.extend((!hidden.is_empty()).then(|| {
        field(
            "careful",
            &format!("that includes files that it cannot read: {}", listed(&hidden)),
        )
    }));
    let Power {
        unconfined,
        network,
        write,
        ..
    } = power;
    Question {
        topic: Topic::Run {
            unconfined,
            network,
            write,
            unseen: Files::new(unseen),
        },
        ..Question::new(
            lines,
            if after_failure.is_some() {
                "Run it again, with that access?"
            } else {
                "Run it?"
            },
        )
    }
}

/// What a task does that a yes cannot take back, beyond the lines that are `shown` already.
fn risky_block(plan: &Plan, shown: &[&str]) -> Vec<String> {
    let Some(id) = plan.task_id() else { return Vec::new() };
    let mut risky = plan.index.catalog.risky_lines(id, &plan.argv);
    risky.retain(|line| !shown.contains(&line.as_str()));
    if risky.len() > RISKY_LINES {
        let more = risky.split_off(RISKY_LINES).len();
        risky.push(format!("… and {} of that kind", count(more as u64, "more line")));
    }
    block("including", risky.iter().map(String::as_str))
}

pub fn to_restart_as_job(plan: &Plan, address: &str) -> Question {
    let mut lines = describe(plan, None);
    lines.push(field(
        "why",
        &format!("it seems to be a server ({address}), and in a rehearsal nobody can open that"),
    ));
    lines.push(field(
        "access",
        "as a job it runs read-only in the background, where this machine can reach it",
    ));
    Question::new(lines, "Restart it as a job?")
}

pub fn to_trust(plan: &Plan, was_trusted: bool) -> Question {
    let mut lines = describe(plan, None);
    let why = if was_trusted {
        "it or its scripts changed since you trusted it"
    } else {
        "you have not trusted it yet"
    };
    lines.push(field("why", &format!("{FILE} calls this a read task, but {why}")));
    lines.push("Trusting the file lets these tasks run without a question, until it changes:".to_owned());
    lines.extend(
        trust::allowances(&plan.index.catalog)
            .into_iter()
            .map(|allowance| format!("  {allowance}")),
    );
    Question::new(lines, &format!("Trust {FILE} and run it?"))
}

/// A `diff` says the first of the summary's lines better.
pub fn to_apply(origin: &[String], summary: &Summary, edited: &[String], diff: &str) -> Question {
    let mut lines = origin.to_vec();
    if diff.is_empty() {
        let why = if summary.were_put_back {
            "these files have been put back for now, since it"
        } else {
            "nothing has changed yet: this happened on a copy, where it"
        };
        lines.push(field("why", why));
        lines.extend(summary.lines.iter().map(|line| field("", &format!("- {line}"))));
    } else {
        lines.extend(
            summary
                .lines
                .iter()
                .skip(1)
                .map(|line| field("careful", &format!("it {line}"))),
        );
    }
    lines.extend((!edited.is_empty()).then(|| {
        field(
            "careful",
            &format!("you changed {} meanwhile; a yes overwrites that", listed(edited)),
        )
    }));
    lines.extend(summary.caution.iter().map(|caution| field("careful", caution)));
    let undo = if summary.can_be_undone {
        "`devhelp undo` takes it back"
    } else {
        "this is too large to keep, so it cannot be undone"
    };
    lines.push(field("undo", undo));
    let topic = Topic::Apply {
        overwrites: Files::new(edited),
        can_be_undone: summary.can_be_undone,
    };
    Question {
        diff: diff.to_owned(),
        topic,
        ..Question::new(lines, "Apply these changes?")
    }
}

/// The start of one file's diff, without the lines that only name the file.
pub fn excerpt(diff: &str) -> String {
    let is_heading = |line: &&str| {
        ["diff --git ", "--- ", "+++ ", "new file mode "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let lines: Vec<&str> = diff.split_inclusive('\n').skip_while(is_heading).collect();
    let mut bytes = 0;
    let shown = lines.iter().take(DIFF_LINES).take_while(|line| {
        bytes += line.len();
        bytes <= DIFF_BYTES
    });
    match lines.split_at(shown.count()) {
        ([], []) => "(an empty file)\n".to_owned(),
        (shown, []) => shown.concat(),
        (shown, rest) => format!(
            "{}… and {} not shown\n",
            shown.concat(),
            count(rest.len() as u64, "more line")
        ),
    }
}

pub fn unseen_line(unseen: &[String]) -> String {
    let files: Vec<String> = unseen
        .iter()
        .filter(|path| !path.ends_with(UNSEEN_OUTPUT))
        .cloned()
        .collect();
    if files.is_empty() {
        return "A model's own command wrote build output, which this could run.".to_owned();
    }
    format!("A model changed {}, and you were not asked.", listed(&files))
}

pub fn describe(plan: &Plan, reason: Option<&str>) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(
        plan.task
            .iter()
            .map(|task| field("task", &format!("{} ({})", task.id, task.source()))),
    );
    match plan.argv.split_last() {
        // A script reads better line by line than as one quoted word.
        Some((script, shell)) if script.contains('\n') && shell.last().is_some_and(|flag| flag == "-c") => {
            lines.push(field("command", &command_line(shell)));
            lines.extend(block("script", script.split('\n')));
        }
        _ => lines.push(field("command", &command_line(&plan.argv))),
    }
    lines.extend(
        plan.script
            .iter()
            .flat_map(|script| block("script", script.content.split('\n'))),
    );
    lines.extend(plan.env.iter().map(|(name, value)| match value {
        Some(value) => field("env", &format!("{}={}", quote(name), quote(value))),
        None => field("env", &format!("{} removed", quote(name))),
    }));
    lines.extend(plan.stdin.iter().flat_map(|stdin| block("stdin", stdin.split('\n'))));
    lines.push(field("directory", &plan.dir.to_string_lossy()));
    lines.extend(reason.map(|reason| field("model says", reason)));
    lines
}

pub fn field(label: &str, value: &str) -> String {
    format!("{label:<10} {value}")
}

/// Each line is marked, so that none can pass for a line of the question.
fn block<'a>(label: &str, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines: Vec<&str> = lines.collect();
    lines.pop_if(|last| last.is_empty());
    let marked = lines
        .into_iter()
        .map(|line| format!("| {}", line.replace('\t', "    ")));
    marked
        .enumerate()
        .map(|(index, line)| field(if index == 0 { label } else { "" }, &line))
        .collect()
}
