//! The builtin model's few fixed sentences, around the repository's own words.

use devhelp_proto::text::{command_line, quote, visible};
use devhelp_rank::Passage;
use devhelp_workspace::tasks::{Catalog, FILE};

use super::matching::Choice;

impl Choice<'_> {
    /// What follows `devhelp run`.
    pub fn invocation(&self) -> String {
        let open: String = self
            .task
            .params
            .iter()
            .skip(self.args.len())
            .map(|param| format!(" {}", param.usage()))
            .collect();
        command_line(&[std::slice::from_ref(&self.task.id), &self.args].concat()) + &open
    }

    /// The command, where it is defined, and what the docs say of it.
    pub fn explain(&self, catalog: &Catalog) -> String {
        let Self { task, args } = self;
        let change_dir = if task.dir == "." {
            String::new()
        } else {
            format!("cd {} && ", quote(&task.dir))
        };
        let mut lines = Vec::new();
        lines.extend(
            task.description
                .iter()
                .flat_map(|description| [description.clone(), String::new()]),
        );
        match &task.declared {
            Some(declared) => {
                let values = task
                    .params
                    .iter()
                    .zip(args)
                    .map(|(param, value)| (param.name.clone(), value.clone()))
                    .collect();
                lines.extend([format!("    devhelp run {}", self.invocation()), String::new()]);
                lines.push(format!(
                    "It runs: {change_dir}{}",
                    command_line(&task.argv_with(args, &values))
                ));
                lines.extend(
                    (!declared.needs.is_empty()).then(|| format!("First it needs: {}", declared.needs.join(", "))),
                );
            }
            None => {
                let open: String = task.params.iter().map(|param| format!(" {}", param.usage())).collect();
                lines.extend([
                    format!("    {change_dir}{}{open}", command_line(&task.argv)),
                    String::new(),
                ]);
                lines.push(format!("Or: devhelp run {}", self.invocation()));
            }
        }
        lines.push(format!("Source: {}", task.source()));
        lines.extend(
            catalog
                .mentions_of(task)
                .first()
                .map(|mention| format!("Docs: {}:{}: {}", mention.file, mention.line, mention.context)),
        );
        lines.iter().map(|line| format!("{}\n", visible(line))).collect()
    }
}

pub fn list(choices: &[Choice]) -> String {
    choices
        .iter()
        .map(|choice| {
            format!(
                "    devhelp run {}  ({})\n",
                visible(&choice.invocation()),
                visible(&choice.task.about())
            )
        })
        .collect()
}

pub fn passages(passages: &[Passage]) -> String {
    let quoted = |passage: &Passage| {
        let text: String = passage
            .text
            .lines()
            .map(|line| format!("    {}\n", visible(line)))
            .collect();
        format!("{}:{}\n{text}", visible(&passage.file), passage.line)
    };
    passages.iter().map(quoted).collect::<Vec<_>>().join("\n")
}

pub fn nothing_fits(catalog: &Catalog) -> String {
    match catalog.tasks.is_empty() {
        true => {
            format!("This repository has no tasks that devhelp can find, so nothing ran. Declare some in {FILE}.\n")
        }
        false => "No task fits, so nothing ran. `devhelp tasks` lists them all.\n".to_owned(),
    }
}
