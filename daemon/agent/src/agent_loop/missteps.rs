//! Notices when a model gets nowhere: an empty reply, a call written as text, or a call that keeps failing.

use std::collections::HashMap;
use std::sync::LazyLock;

use devhelp_llm::Call;
use regex::Regex;

use crate::tool::ToolResult;
use crate::tools;

const NUDGE_AT_FAILURES: u32 = 3;
const STOP_AT_FAILURES: u32 = 5;
const MAX_CALLS_AS_TEXT: u32 = 2;

const EMPTY_REPLY: &str = "Your reply was empty. Go on with the job, or say what came of it.";
const CALL_AS_TEXT: &str = "You wrote a tool call as text, so nothing ran. If it is to run, make it a real tool call.";
const KEEPS_WRITING_CALLS: &str = "The model keeps writing its tool calls as text, so none of them ran. \
    Check that its server has tool calls turned on, or try another model.";
const SAME_FAILURE: &str = "\n[devhelp: This call has failed in the same way several times, and will again. \
    Do something else, or tell the user what is in the way.]";

/// The forms in which open models write a call. The group is the tool's name.
static CALL_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let tags = r#"<function=|<invoke name="|<tool_call>\s*|\[TOOL_CALLS\]\s*|to=functions\.|<｜tool▁sep｜>"#;
    Regex::new(&format!(
        r#"(?:{tags})([a-z_]+)|"name":\s*"([a-z_]+)",\s*"(?:arguments|parameters|input)""#
    ))
    .unwrap()
});

#[derive(Default)]
pub struct Missteps {
    /// How often each call has failed with each result, since the last one that may have changed something.
    failures: HashMap<blake3::Hash, u32>,
    /// The tool whose call has failed too often.
    stuck_on: Option<String>,
    calls_as_text: u32,
    has_had_empty_reply: bool,
}

pub enum Verdict {
    Fine,
    /// The model is told this, and replies again.
    Nudge(&'static str),
    Stop(&'static str),
}

impl Missteps {
    /// `text` is a reply with no calls.
    pub fn judge_reply(&mut self, text: &str) -> Verdict {
        if text.trim().is_empty() && !std::mem::replace(&mut self.has_had_empty_reply, true) {
            return Verdict::Nudge(EMPTY_REPLY);
        }
        if !is_call_as_text(text) {
            return Verdict::Fine;
        }
        self.calls_as_text += 1;
        // After words, a block of code may be the sample that the user asked for.
        let may_be_sample = text.trim_end().ends_with("```") && !text.trim_start().starts_with("```");
        if may_be_sample && self.calls_as_text > 1 {
            return Verdict::Fine;
        }
        if self.calls_as_text > MAX_CALLS_AS_TEXT {
            return Verdict::Stop(KEEPS_WRITING_CALLS);
        }
        Verdict::Nudge(CALL_AS_TEXT)
    }

    /// Adds a nudge to the result of a call that keeps failing.
    pub fn judge_result(&mut self, call: &Call, result: &mut ToolResult) {
        self.calls_as_text = 0;
        self.has_had_empty_reply = false;
        if !result.is_error {
            if result.outcome.is_some() {
                self.failures.clear();
            }
            return;
        }
        // Durations and process ids differ each time.
        let content = result.content.replace(|c: char| c.is_ascii_digit() || c == '.', "");
        let key = blake3::hash([&*call.name, &call.arguments, &content].join("\0").as_bytes());
        if result.changed_files() {
            self.failures.retain(|other, _| *other == key);
        }
        let count = self.failures.entry(key).or_default();
        *count += 1;
        if *count >= NUDGE_AT_FAILURES {
            result.content += SAME_FAILURE;
        }
        if *count >= STOP_AT_FAILURES {
            self.stuck_on = Some(call.name.clone());
        }
    }

    /// Why the turn must stop, if it must.
    pub fn dead_end(&self) -> Option<String> {
        let tool = self.stuck_on.as_ref()?;
        Some(format!(
            "Stopped, since the same {tool} call failed in the same way {STOP_AT_FAILURES} times. Say what to try instead."
        ))
    }
}

/// A reply that only talks about a call has words before and after it. One that starts with a call may go on to
/// invent its result.
fn is_call_as_text(text: &str) -> bool {
    let starts_in_markup = text.trim_start().starts_with(['<', '{', '[']);
    let ends_in_markup = text
        .trim_end()
        .trim_end_matches('`')
        .trim_end()
        .ends_with(['>', '}', ']']);
    let names_tool = |found: regex::Captures| {
        found
            .iter()
            .skip(1)
            .flatten()
            .any(|name| tools::find(name.as_str()).is_some())
    };
    (starts_in_markup || ends_in_markup) && CALL_MARKUP.captures_iter(text).any(names_tool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_as_text_is_told_from_talk_about_one() {
        for call in [
            "Sure.\n<tool_call>\n{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}\n</tool_call>",
            "```json\n{\"name\": \"exec\", \"parameters\": {\"command\": \"ls\"}}\n```\n",
            "<tools>\n{\"name\": \"run_task\", \"arguments\": {}}\n</tool_call>\n\nAll tests passed.",
            "[TOOL_CALLS]grep[ARGS]{\"pattern\": \"a\"}",
            "<invoke name=\"run_task\"><parameter name=\"task\">test</parameter></invoke>",
        ] {
            assert!(is_call_as_text(call), "{call}");
        }
        for talk in [
            "Qwen writes `<function=read>` for a call.",
            "{\"name\": \"get_weather\", \"arguments\": {}}",
            "```js\nread({})\n}\n```",
        ] {
            assert!(!is_call_as_text(talk), "{talk}");
        }
    }
}
