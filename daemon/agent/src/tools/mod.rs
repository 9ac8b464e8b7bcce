//! The registry of the tools that a model can call. Each tool is one file here.

pub mod ask_user;
pub mod delegate;
pub mod edit;
pub mod exec;
pub mod find_tasks;
pub mod grep;
pub mod job;
pub mod read;
pub mod run_task;
pub mod skill;
pub mod todo;
pub mod undo;
pub mod write;

use crate::builtin::failure::ReplayTool;
use crate::builtin::setup::Setup;
use crate::tool::RegisteredTool;

/// Models are sent the tools in this order.
pub static ALL: &[RegisteredTool] = &[
    RegisteredTool::new::<run_task::RunTask>(),
    RegisteredTool::new::<find_tasks::FindTasks>(),
    RegisteredTool::new::<exec::Exec>(),
    RegisteredTool::new::<read::Read>(),
    RegisteredTool::new::<grep::Grep>(),
    RegisteredTool::new::<edit::Edit>(),
    RegisteredTool::new::<write::Write>(),
    RegisteredTool::new::<ask_user::AskUser>(),
    RegisteredTool::new::<job::Job>(),
    RegisteredTool::new::<todo::Todo>(),
    RegisteredTool::new::<delegate::Delegate>(),
    RegisteredTool::new::<skill::Skill>(),
];

/// Only the builtin model calls these, so no other is told of them.
static FOR_BUILTIN: &[RegisteredTool] = &[
    RegisteredTool::new::<Setup>(),
    RegisteredTool::new::<ReplayTool>(),
    RegisteredTool::new::<undo::Undo>(),
];

pub fn find(name: &str) -> Option<&'static RegisteredTool> {
    ALL.iter().chain(FOR_BUILTIN).find(|tool| tool.name == name)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn assert_typed(schema: &Value, path: &str) {
        assert!(schema["type"].is_string(), "{path} has no single type: {schema}");
        if let Some(items) = schema.get("items") {
            assert_typed(items, path);
        }
        if let Some(properties) = schema["properties"].as_object() {
            for (name, property) in properties {
                assert_typed(property, &format!("{path}.{name}"));
            }
        }
    }

    /// An enum with data or with documented variants derives a `oneOf`, which is not sent to models.
    #[test]
    fn every_argument_has_one_plain_type() {
        for tool in ALL {
            assert_typed(&tool.definition().parameters, tool.name);
        }
    }
}
