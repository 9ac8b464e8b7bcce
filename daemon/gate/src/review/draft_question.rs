//! The question that a draft ends in. It reads like a pull request, with what would be lost at the top.

use std::sync::Arc;

use devhelp_base::event::{Question, Reply};
use devhelp_proto::question::{Label, Part};
use devhelp_proto::text::count;
use devhelp_workspace::changes::{BuildOutput, ChangeSet, CheckRun, DraftState, file_stats, listed};
use parking_lot::Mutex;

use super::question::{describe_undo, warn_of_overwriting};
use super::{Proposal, describe_build_output};
use crate::applying;
use crate::context::TurnContext;
use crate::record::Ask;

const MAX_FILES: usize = 60;

pub struct DraftReview {
    pub state: DraftState,
    /// A line for each new commit, oldest first.
    pub commits: Vec<String>,
    /// The files whose uncommitted changes by the user may be in those commits.
    pub committed_work: Vec<std::path::PathBuf>,
    /// Why the review comes before the turn's end, if it does.
    pub reason: Option<String>,
    /// The question about a command that a yes also runs.
    pub run_question: Option<Question>,
    /// The user's yes, once it is given.
    pub yes: Mutex<Option<Reply>>,
}

impl DraftReview {
    /// Turns the usual question about changes into this one.
    pub(super) fn reword(&self, ask: &mut Ask, ctx: &TurnContext, proposal: &Proposal) {
        let Proposal { set, summary, .. } = proposal;
        let mut parts = Vec::new();
        if let Some(run) = &self.run_question {
            ask.question.kind = run.kind;
            parts.extend_from_slice(&run.parts);
            parts.push(Part::Sentence("A yes first applies the draft:".to_owned()));
        }
        parts.extend(self.reason.iter().map(|reason| Part::field(Label::Why, reason)));

        let losses = summary.losses();
        parts.extend(
            losses
                .iter()
                .map(|loss| Part::field(Label::Warning, format!("it {loss}"))),
        );
        parts.extend(warn_of_overwriting(&proposal.overwritten_edits));
        if self.state.has_partial_step {
            parts.push(Part::field(
                Label::Warning,
                "after a crash or an error, it may hold only a part of one step's changes",
            ));
        }

        let index = &ctx.env.index;
        let mut build_output = BuildOutput::new(index, ctx.gate.undo.provenance(index));
        let files = file_stats(set, ctx.workspace(), &mut build_output);
        parts.extend(
            files
                .iter()
                .take(MAX_FILES)
                .map(|file| Part::field(Label::File, file.to_string())),
        );
        if files.len() > MAX_FILES {
            let more = count((files.len() - MAX_FILES) as u64, "more file");
            parts.push(Part::field(Label::File, format!("… and {more}")));
        }
        parts.extend(self.commits.iter().map(|commit| Part::field(Label::Commit, commit)));
        parts.extend(self.warn_of_committed_work(ctx));
        let side_effects = summary.side_effects();
        parts.extend(
            side_effects
                .iter()
                .map(|effect| Part::field(Label::Note, format!("it {effect}"))),
        );
        parts.extend(self.notes(ctx, set));
        parts.extend(self.checks());
        if self.run_question.is_none() || !summary.can_be_undone {
            parts.push(describe_undo(summary));
        }
        ask.question.parts = parts;

        // An install can hold more text than anyone reads, and the question must not wait for it.
        let mut changes = set.changes.clone();
        changes.retain(|change| !build_output.is_generated(change));
        let without_generated = ChangeSet {
            changes,
            ..ChangeSet::default()
        };
        ask.stored_diff_writer = Some(applying::diff_writer(ctx, &Arc::new(without_generated)));
    }

    fn warn_of_committed_work(&self, ctx: &TurnContext) -> Vec<Part> {
        let mut others = self.committed_work.clone();
        let secrets: Vec<_> = others
            .extract_if(.., |file| ctx.env.index.secret_paths.contains(file))
            .collect();
        let mut parts = Vec::new();
        for (files, ending) in [(secrets, ", where you may keep secrets"), (others, "")] {
            if !files.is_empty() {
                let names = listed(&ctx.relative_paths(&files));
                parts.push(Part::field(
                    Label::Warning,
                    format!("its commits may hold your own uncommitted changes to {names}{ending}"),
                ));
            }
        }
        parts
    }

    fn notes(&self, ctx: &TurnContext, set: &ChangeSet) -> Vec<Part> {
        let mut notes = Vec::new();
        if !self.state.merged.is_empty() {
            let merged = listed(&Vec::from_iter(self.state.merged.iter().cloned()));
            notes.push(format!("your own edits to {merged} are merged in"));
        }
        if self.state.has_unseen_output
            && let Some(output) = describe_build_output(ctx, set)
        {
            notes.push(format!("it also keeps {output}"));
        }
        notes.into_iter().map(|note| Part::field(Label::Note, note)).collect()
    }

    fn checks(&self) -> Vec<Part> {
        let describe = |check: &CheckRun| {
            let name = &check.name;
            match (check.passed, check.is_current) {
                (true, true) => Part::field(Label::Check, format!("{name} passed on these files")),
                (false, true) => Part::field(Label::Warning, format!("{name} failed on these files")),
                (true, false) => Part::field(
                    Label::Check,
                    format!("{name} passed, but files changed during or after it"),
                ),
                (false, false) => Part::field(Label::Warning, format!("{name} failed, and has not run since")),
            }
        };
        if self.state.checks.is_empty() {
            return vec![Part::field(Label::Check, "no task has run on these files")];
        }
        self.state.checks.iter().map(describe).collect()
    }
}
