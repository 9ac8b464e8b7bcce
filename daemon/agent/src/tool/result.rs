//! What a tool call returns.

use devhelp_base::files::{FileVersion, Image};
use devhelp_gate::{ChangeOutcome, DispatchResult};
use devhelp_proto::confinement::FileAccess;

#[derive(Default)]
pub struct ToolResult {
    /// The text that the model is sent.
    pub content: String,
    pub is_error: bool,
    /// The gate's answer, if the call was to run, change or ask something. Code reads this, and never `content`.
    pub outcome: Option<DispatchResult>,
    /// The version of the file that the call read or wrote.
    pub file: Option<FileVersion>,
    pub image: Option<Image>,
    /// Less than all of `content` is worth sending, however much room there is.
    pub max_sent_bytes: Option<usize>,
}

impl ToolResult {
    pub fn text(content: String) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }

    /// For a call that has passed the gate.
    pub fn of(outcome: DispatchResult, content: String) -> Self {
        Self {
            is_error: !outcome.went_well(),
            outcome: Some(outcome),
            ..Self::text(content)
        }
    }

    /// Whether the call was a command that changed files, or that could do so unseen.
    pub fn changed_files(&self) -> bool {
        let Some(DispatchResult::Ran(report)) = self.outcome.as_ref().map(DispatchResult::cause) else {
            return false;
        };
        matches!(report.changes, ChangeOutcome::Applied(_) | ChangeOutcome::Drafted(_))
            || matches!(
                report.confinement.files,
                FileAccess::Unconfined | FileAccess::Writable | FileAccess::Scratch
            )
    }

    pub fn error(content: String) -> Self {
        Self {
            is_error: true,
            ..Self::text(content)
        }
    }
}
