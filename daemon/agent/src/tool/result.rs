//! What a tool call returns.

use devhelp_base::files::FileVersion;
use devhelp_gate::DispatchResult;

pub struct ToolResult {
    /// The text that the model is sent.
    pub content: String,
    pub is_error: bool,
    /// The gate's answer, if the call was to run, change or ask something. Code reads this, and never `content`.
    pub outcome: Option<DispatchResult>,
    /// The version of the file that the call read or wrote.
    pub file: Option<FileVersion>,
}

impl ToolResult {
    pub fn text(content: String) -> Self {
        Self {
            content,
            is_error: false,
            outcome: None,
            file: None,
        }
    }

    pub fn error(content: String) -> Self {
        Self {
            is_error: true,
            ..Self::text(content)
        }
    }
}
