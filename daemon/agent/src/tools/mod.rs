//! The registry of the tools that a model can call. Each tool is one file here.

pub mod ask_user;
pub mod delegate;
pub mod edit;
pub mod exec;
pub mod fetch;
pub mod find_tasks;
pub mod glob;
pub mod grep;
pub mod job;
pub mod read;
pub mod run_task;
pub mod skill;
pub mod todo;
pub mod undo;
pub mod write;

use std::sync::LazyLock;

use devhelp_llm::ToolDefinition;
use serde_json::Value;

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
    RegisteredTool::new::<glob::Glob>(),
    RegisteredTool::new::<edit::Edit>(),
    RegisteredTool::new::<write::Write>(),
    RegisteredTool::new::<fetch::Fetch>(),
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

/// The built-in definition of each tool in [`ALL`].
pub static DEFINITIONS: LazyLock<Vec<ToolDefinition>> =
    LazyLock::new(|| ALL.iter().map(RegisteredTool::definition).collect());

/// Null for a tool that only the builtin model has.
pub fn schema_of(name: &str) -> &'static Value {
    let definition = DEFINITIONS.iter().find(|definition| definition.name == name);
    definition.map_or(&Value::Null, |definition| &definition.parameters)
}

#[cfg(test)]
mod tests {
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
