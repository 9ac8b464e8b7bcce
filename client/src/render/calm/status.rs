//! The one line that says what a turn has used so far.

use devhelp_proto::text::{count, dollars, visible};
use devhelp_proto::v1::Step;
use unicode_width::UnicodeWidthStr;

use crate::wrap;

#[derive(Default)]
pub struct Status {
    model: String,
    context_percent: Option<u64>,
    cost: Option<f64>,
    pub draft_paths: u32,
}

impl Status {
    pub fn new(model: &str) -> Self {
        Self {
            model: visible(model.rsplit('/').next().unwrap_or(model)).into_owned(),
            ..Self::default()
        }
    }

    pub fn add_step(&mut self, step: &Step) {
        if let Some(cost) = step.cost {
            *self.cost.get_or_insert_default() += cost;
        }
        if let (Some(usage), Some(window), None) = (&step.usage, step.context_tokens, &step.subagent) {
            let used = usage.input.saturating_add(usage.output);
            self.context_percent = Some(used.saturating_mul(100).div_ceil(window.max(1)));
        }
    }

    /// `lead` says what is going on. A narrow window gets the figures without their words, and then without the model.
    pub fn line(&self, lead: &str, columns: Option<usize>) -> String {
        let form = |has_words: bool, has_model: bool| {
            let word = |word: &'static str| if has_words { word } else { "" };
            let parts = [
                Some(lead.to_owned()),
                has_model.then(|| self.model.clone()),
                self.context_percent
                    .map(|percent| format!("{percent}%{}", word(" of context"))),
                self.cost.map(dollars),
                (self.draft_paths > 0)
                    .then(|| format!("{}{}", word("draft: "), count(self.draft_paths.into(), "file"))),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
        };
        let fits = |line: &String| columns.is_none_or(|columns| line.width() < columns);
        let fitting = [form(true, true), form(false, true)].into_iter().find(fits);
        fitting.unwrap_or_else(|| wrap::row(&form(false, false), columns))
    }
}
