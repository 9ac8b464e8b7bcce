//! The kinds of subagent.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Explorer,
    Executor,
}

impl Role {
    pub fn name(self) -> &'static str {
        if self == Self::Explorer { "explorer" } else { "executor" }
    }

    pub fn max_steps(self) -> u32 {
        if self == Self::Explorer { 5 } else { 15 }
    }

    pub fn prompt_file(self) -> String {
        format!("{}.md", self.name())
    }

    /// Neither can delegate, or ask the user to choose.
    pub fn may_use(self, tool: &str) -> bool {
        const ACTING: [&str; 6] = ["run_task", "find_tasks", "exec", "job", "edit", "write"];
        ["read", "grep"].contains(&tool) || (self == Self::Executor && ACTING.contains(&tool))
    }
}
