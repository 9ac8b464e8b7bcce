//! How a plan is shown: in a question, in an event, and by name.

use devhelp_base::event::Announcement;
use devhelp_proto::question::{Label, Part};
use devhelp_proto::text::{command_line, quote};

use super::Plan;
use crate::record::Record;

impl Plan {
    /// Everything that would run. `reason` is the model's.
    pub fn describe(&self, reason: Option<&str>) -> Vec<Part> {
        let command = &self.command;
        let mut parts = Vec::new();
        if let Some(task) = &self.task {
            parts.push(Part::field(Label::Task, format!("{} ({})", task.id, task.source())));
        }
        match command.argv.split_last() {
            // A script reads better line by line than as one quoted word.
            Some((script, shell)) if script.contains(['\n', '\'']) && shell.last().is_some_and(|flag| flag == "-c") => {
                parts.push(Part::field(Label::Command, command_line(shell)));
                parts.extend(code_part(Label::Script, script.split('\n')));
            }
            _ => parts.push(Part::field(Label::Command, command_line(&command.argv))),
        }
        if let Some(script) = &command.script {
            parts.extend(code_part(Label::Script, script.content.split('\n')));
        }
        for (name, value) in &command.env {
            let change = match value {
                Some(value) => format!("{}={}", quote(name), quote(value)),
                None => format!("{} removed", quote(name)),
            };
            parts.push(Part::field(Label::Env, change));
        }
        if let Some(stdin) = &command.stdin {
            parts.extend(code_part(Label::Stdin, stdin.split('\n')));
        }
        parts.push(Part::field(Label::Directory, command.dir.to_string_lossy()));
        if let Some(reason) = reason {
            parts.push(Part::field(Label::ModelSays, reason));
        }
        parts
    }

    /// The announcement of a dry run, which has no confinement and no approver.
    pub fn announcement(&self, record: &Record) -> Announcement {
        Announcement {
            dispatch: record.id.clone(),
            call: record.call.clone(),
            task: self.task_id().map(str::to_owned),
            argv: self.command.argv.clone(),
            script: self.command.script.as_ref().map(|script| script.content.clone()),
            dir: record.ctx.workspace().relative(&self.command.dir),
            confinement: None,
            has_terminal: false,
            approved_by: None,
        }
    }

    /// Each word is masked before it is quoted, since quoting could disguise a secret.
    pub fn masked_command_line(&self, record: &Record) -> String {
        command_line(&record.ctx.env.masked(self.command.argv.clone()))
    }

    /// The task's id and arguments.
    pub fn task_line(&self) -> Option<String> {
        let mut words = vec![self.task_id()?.to_owned()];
        words.extend(self.args.iter().cloned());
        Some(command_line(&words))
    }
}

/// `None` if there are no lines.
pub fn code_part<'a>(label: Label, lines: impl Iterator<Item = &'a str>) -> Option<Part> {
    let mut lines: Vec<String> = lines.map(|line| line.replace('\t', "    ")).collect();
    lines.pop_if(|last| last.is_empty());
    if lines.is_empty() {
        return None;
    }
    Some(Part::Code(label, lines))
}
