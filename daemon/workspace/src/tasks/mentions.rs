//! Finds where docs and CI workflows run a task, and what the text around that says.

use std::collections::HashMap;
use std::path::Path;

use crate::docs::read_all;
use crate::tasks::Task;

const MAX_MENTIONS_PER_TASK: usize = 4;
const MAX_CONTEXT_BYTES: usize = 180;
const MAX_PARAGRAPH_BYTES: usize = 1000;
/// How many words after a runner are searched for a task's name.
const MAX_NAME_DISTANCE: usize = 4;
/// Subcommands that can come between a runner and a task's name.
const SUBCOMMANDS: [&str; 4] = ["run", "up", "r", "mod"];

pub struct Mention {
    pub file: String,
    pub line: usize,
    /// What the doc says about the command, such as its heading and the sentence before it.
    pub context: String,
}

/// The mentions of each task, by the task's position in the catalog.
#[derive(Default)]
pub struct Mentions(HashMap<usize, Vec<Mention>>);

/// The positions of the tasks that a runner and a name could mean. A script's runner is empty.
type Invocations<'a> = HashMap<(&'a str, &'a str), Vec<usize>>;

impl Mentions {
    pub fn find(root: &Path, files: &[String], tasks: &[Task]) -> Self {
        let mut invocations = Invocations::new();
        for (position, task) in tasks.iter().enumerate() {
            invocations.entry(invocation_of(task)).or_default().push(position);
        }

        let mut mentions = Self::default();
        for (file, text) in read_all(root, files) {
            let mut reader = DocReader::new(file);
            for (line, number) in text.lines().zip(1..) {
                let Some(code) = reader.read_line(line) else {
                    continue;
                };
                for candidates in invoked_tasks(&code, &invocations) {
                    let mention = Mention {
                        file: file.to_owned(),
                        line: number,
                        context: reader.context_of(line),
                    };
                    mentions.add(nearest_to_doc(file, candidates, tasks), mention);
                }
            }
        }
        mentions
    }

    /// The mentions of the task at `position` in the catalog.
    pub fn of(&self, position: usize) -> &[Mention] {
        self.0.get(&position).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, position: usize, mention: Mention) {
        let known = self.0.entry(position).or_default();
        let says_something_new =
            !mention.context.is_empty() && known.iter().all(|other| other.context != mention.context);
        if says_something_new && known.len() < MAX_MENTIONS_PER_TASK {
            known.push(mention);
        }
    }
}

/// The runner and the name with which a doc would run the task.
fn invocation_of(task: &Task) -> (&str, &str) {
    if task.runner == "script" {
        return ("", &task.name);
    }
    let runner = canonical_runner(task.runner);
    // A standard task's name can differ from its subcommand, as `install` does from `npm ci`.
    if task.is_standard
        && let Some(subcommand) = task.argv.iter().skip(1).rfind(|word| !word.starts_with(['-', '.']))
    {
        return (runner, subcommand);
    }
    (runner, &task.name)
}

/// Docs often name another package manager or wrapper than the one in use.
fn canonical_runner(program: &str) -> &str {
    match program.rsplit('/').next().unwrap_or(program) {
        "pnpm" | "yarn" | "bun" => "npm",
        "gradlew" => "gradle",
        "mvn" | "mvnw" => "maven",
        "docker-compose" => "compose",
        other => other,
    }
}

/// For each invocation in `code`, the tasks that it could mean.
fn invoked_tasks<'a>(code: &'a str, invocations: &'a Invocations) -> Vec<&'a [usize]> {
    let words: Vec<&str> = code
        .split_whitespace()
        .map(|word| word.trim_matches(['"', '\'', ';']).trim_start_matches("./"))
        .collect();

    let mut invoked = Vec::new();
    for (position, &program) in words.iter().enumerate() {
        let operands = || {
            words[position + 1..]
                .iter()
                .copied()
                .take(MAX_NAME_DISTANCE)
                .filter(|word| !word.starts_with('-'))
        };
        let task_named = |name: &'a str| invocations.get(&(canonical_runner(program), name));
        // A subcommand is also tried as the name, for tasks such as `make run`.
        let candidates = operands()
            .find(|word| !SUBCOMMANDS.contains(word))
            .and_then(task_named)
            .or_else(|| task_named(operands().next()?))
            .or_else(|| invocations.get(&("", program)));
        if let Some(candidates) = candidates {
            invoked.push(candidates.as_slice());
        }
    }
    invoked
}

/// The candidate in the deepest directory that holds the doc, or else the one nearest the root.
fn nearest_to_doc(doc: &str, candidates: &[usize], tasks: &[Task]) -> usize {
    candidates
        .iter()
        .copied()
        .filter(|&position| Path::new(doc).starts_with(&tasks[position].dir))
        .max_by_key(|&position| tasks[position].dir.len())
        .unwrap_or(candidates[0])
}

/// Goes through a doc or a workflow line by line, and remembers the prose that came last.
#[derive(Default)]
struct DocReader<'a> {
    is_workflow: bool,
    in_code_fence: bool,
    heading: &'a str,
    /// The last paragraph, comment or name of a step.
    paragraph: String,
    paragraph_has_ended: bool,
}

impl<'a> DocReader<'a> {
    fn new(file: &str) -> Self {
        Self {
            is_workflow: file.ends_with("yml") || file.ends_with("yaml"),
            ..Self::default()
        }
    }

    /// Takes in the next line, and returns the code on it, if any.
    fn read_line(&mut self, line: &'a str) -> Option<String> {
        let text = line.trim();
        let is_fence = text.starts_with("```") || text.starts_with("~~~");
        if is_fence {
            self.in_code_fence = !self.in_code_fence;
        }
        // `.. ` starts a directive of reStructuredText, such as a code block.
        if is_fence || text.is_empty() || text.starts_with(".. ") {
            self.paragraph_has_ended = true;
            return None;
        }
        if let Some(label) = self.comment_or_step_name(text) {
            self.paragraph = label.trim().to_owned();
            return None;
        }

        let is_indented_code = line.starts_with(['\t', ' ']) && self.paragraph_has_ended && !text.contains('`');
        if self.in_code_fence || self.is_workflow || is_indented_code {
            let starts_step = self.is_workflow && text.starts_with("- ");
            if starts_step {
                self.paragraph.clear();
            }
            return Some(text.to_owned());
        }
        if text.starts_with('#') {
            self.heading = text.trim_start_matches('#').trim();
            self.paragraph.clear();
            return None;
        }
        self.add_prose(text);
        inline_code(text)
    }

    fn comment_or_step_name<'t>(&self, text: &'t str) -> Option<&'t str> {
        if self.is_workflow {
            text.strip_prefix("# ")
                .or(text.trim_start_matches("- ").strip_prefix("name:"))
        } else if self.in_code_fence {
            text.strip_prefix("# ")
        } else {
            None
        }
    }

    fn add_prose(&mut self, text: &str) {
        let starts_item_or_row = text.starts_with(['-', '*', '|']);
        if self.paragraph_has_ended || starts_item_or_row {
            self.paragraph.clear();
            self.paragraph_has_ended = false;
        }
        // Only the last sentence is used, and a paragraph of any length would be searched again for each of its lines.
        let excess = self.paragraph.len().saturating_sub(MAX_PARAGRAPH_BYTES);
        self.paragraph.drain(..self.paragraph.ceil_char_boundary(excess));
        self.paragraph.extend([" ", text]);
    }

    /// The comment at the end of `line`, or else the heading and the sentence nearest the line.
    fn context_of(&self, line: &str) -> String {
        if let Some((_, comment)) = line.split_once(" # ") {
            return plain_text(comment);
        }
        let paragraph = self.paragraph.trim().trim_end_matches(['.', ':']);
        let sentence = paragraph.rsplit(". ").next().unwrap_or_default();
        if self.heading.is_empty() {
            plain_text(sentence)
        } else {
            plain_text(&format!("{}: {sentence}", self.heading))
        }
    }
}

/// The spans between backticks, as a list of commands.
fn inline_code(text: &str) -> Option<String> {
    if !text.contains('`') {
        return None;
    }
    let single_ticked = text.replace("``", "`");
    let spans: Vec<&str> = single_ticked.split('`').skip(1).step_by(2).collect();
    Some(spans.join(" ; "))
}

/// The start of `text`, without markup or URLs.
fn plain_text(text: &str) -> String {
    let without_markup = text.replace(['`', '*', '|'], " ");
    let words: Vec<&str> = without_markup
        .split_whitespace()
        .filter(|word| !word.contains("://"))
        .collect();
    let plain = words.join(" ");
    plain[..plain.floor_char_boundary(MAX_CONTEXT_BYTES)]
        .trim_matches([' ', ':', '-'])
        .to_owned()
}
