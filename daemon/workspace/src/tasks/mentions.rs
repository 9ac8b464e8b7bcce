//! Finds where docs and workflows run a task, and the words around that.

use std::collections::HashMap;
use std::path::Path;

use crate::docs::read_all;
use crate::tasks::Task;

const MOST_PER_TASK: usize = 4;
const LONGEST_CONTEXT: usize = 180;
const LONGEST_LEAD: usize = 1000;

pub struct Mention {
    pub file: String,
    pub line: usize,
    pub context: String,
}

/// By the task's position in the catalog.
#[derive(Default)]
pub struct Mentions(HashMap<usize, Vec<Mention>>);

/// The tasks that a runner's word and a name could mean.
type Invocations<'a> = HashMap<(&'a str, &'a str), Vec<usize>>;

impl Mentions {
    pub fn find(root: &Path, files: &[String], tasks: &[Task]) -> Self {
        let mut invocations = Invocations::new();
        for (position, task) in tasks.iter().enumerate() {
            let name = if task.is_standard {
                task.argv
                    .iter()
                    .skip(1)
                    .rfind(|word| !word.starts_with(['-', '.']))
                    .unwrap_or(&task.name)
            } else {
                &task.name
            };
            let key = if task.runner == "script" {
                ("", name.as_str())
            } else {
                (family(task.runner), name.as_str())
            };
            invocations.entry(key).or_default().push(position);
        }
        let mut mentions = Self::default();
        for (file, text) in read_all(root, files) {
            let mut reader = Reader {
                is_workflow: file.ends_with("ml"),
                ..Reader::default()
            };
            for (index, line) in text.lines().enumerate() {
                let Some(code) = reader.code_in(line) else { continue };
                for candidates in invoked(&code, &invocations) {
                    // The task of the directory that the doc is in, or else the one nearest the root.
                    let beside = candidates
                        .iter()
                        .filter(|at| Path::new(file).starts_with(&tasks[**at].dir))
                        .max_by_key(|at| tasks[**at].dir.len());
                    let found = mentions.0.entry(*beside.unwrap_or(&candidates[0])).or_default();
                    let context = reader.context_of(line);
                    if found.len() < MOST_PER_TASK
                        && !context.is_empty()
                        && found.iter().all(|known| known.context != context)
                    {
                        found.push(Mention {
                            file: file.to_owned(),
                            line: index + 1,
                            context,
                        });
                    }
                }
            }
        }
        mentions
    }

    pub fn of(&self, task: usize) -> &[Mention] {
        self.0.get(&task).map_or(&[], Vec::as_slice)
    }
}

/// Docs often name another package manager or wrapper than the one in use.
fn family(program: &str) -> &str {
    match program.rsplit('/').next().unwrap_or(program) {
        "pnpm" | "yarn" | "bun" => "npm",
        "gradlew" => "gradle",
        "mvn" | "mvnw" => "maven",
        "docker-compose" => "compose",
        other => other,
    }
}

fn invoked<'a>(code: &'a str, invocations: &'a Invocations) -> impl Iterator<Item = &'a Vec<usize>> {
    const BETWEEN: [&str; 4] = ["run", "up", "r", "mod"];
    let words: Vec<&str> = code
        .split_whitespace()
        .map(|word| word.trim_matches(['"', '\'', ';']).trim_start_matches("./"))
        .collect();
    (0..words.len()).filter_map(move |at| {
        let following = words[at + 1..].iter().take(4).filter(|word| !word.starts_with('-'));
        let name = following
            .clone()
            .find(|word| !BETWEEN.contains(word))
            .into_iter()
            .chain(following.take(1));
        let mut keys = name.map(|name| (family(words[at]), *name)).chain([("", words[at])]);
        keys.find_map(|key| invocations.get(&key))
    })
}

/// Goes through a file line by line, and keeps what was last said.
#[derive(Default)]
struct Reader<'a> {
    is_workflow: bool,
    in_fence: bool,
    heading: &'a str,
    /// The last paragraph, comment or step name.
    lead: String,
    lead_is_over: bool,
}

impl<'a> Reader<'a> {
    fn code_in(&mut self, line: &'a str) -> Option<String> {
        let text = line.trim();
        let is_fence = text.starts_with("```") || text.starts_with("~~~");
        self.in_fence ^= is_fence;
        let comment = text.strip_prefix("# ").filter(|_| self.in_fence || self.is_workflow);
        let step = text
            .trim_start_matches("- ")
            .strip_prefix("name:")
            .filter(|_| self.is_workflow);
        if is_fence || text.is_empty() || text.starts_with(".. ") {
            self.lead_is_over = true;
        } else if let Some(said) = comment.or(step) {
            self.lead = said.trim().to_owned();
        } else if self.in_fence
            || self.is_workflow
            || (line.starts_with(['\t', ' ']) && self.lead_is_over && !text.contains('`'))
        {
            if self.is_workflow && text.starts_with("- ") {
                self.lead.clear();
            }
            return Some(text.to_owned());
        } else if text.starts_with('#') {
            (self.heading, self.lead) = (text.trim_start_matches('#').trim(), String::new());
        } else {
            if std::mem::take(&mut self.lead_is_over) || text.starts_with(['-', '*', '|']) {
                self.lead.clear();
            }
            // Only a paragraph's last sentence is used, and each line of it goes through what is kept.
            self.lead.drain(
                ..self
                    .lead
                    .ceil_char_boundary(self.lead.len().saturating_sub(LONGEST_LEAD)),
            );
            self.lead.extend([" ", text]);
            return text.contains('`').then(|| {
                text.replace("``", "`")
                    .split('`')
                    .skip(1)
                    .step_by(2)
                    .collect::<Vec<_>>()
                    .join(" ; ")
            });
        }
        None
    }

    fn context_of(&self, line: &str) -> String {
        let remark = line.split_once(" # ").map(|(_, remark)| remark);
        let lead = self.lead.trim();
        // The sentence nearest the command is the one about it.
        let said = remark.unwrap_or_else(|| {
            lead.trim_end_matches(['.', ':'])
                .rsplit(". ")
                .next()
                .unwrap_or_default()
        });
        let context = if self.heading.is_empty() || remark.is_some() {
            said.to_owned()
        } else {
            format!("{}: {said}", self.heading)
        };
        let plain = context
            .replace(['`', '*', '|'], " ")
            .split_whitespace()
            .filter(|word| !word.contains("://"))
            .collect::<Vec<_>>()
            .join(" ");
        plain[..plain.floor_char_boundary(LONGEST_CONTEXT)]
            .trim_matches([' ', ':', '-'])
            .to_owned()
    }
}
