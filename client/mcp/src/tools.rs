//! The tools that the server offers. Each tool's input schema is derived from its argument type, and the doc comments
//! on the fields are the descriptions that a model reads.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;

pub const LIST_TASKS: &str = "list_tasks";
pub const RUN_TASK: &str = "run_task";
pub const TASK_RESULT: &str = "task_result";
pub const JOB: &str = "job";
pub const NAMES: [&str; 4] = [LIST_TASKS, RUN_TASK, TASK_RESULT, JOB];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListTasksArguments {
    /// What you want to do, in plain words
    pub query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskResultArguments {
    /// The id that run_task gave
    pub run: String,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(
    dead_code,
    reason = "the daemon parses these arguments, so this type only provides the schema"
)]
struct RunTaskArguments {
    /// The task's id, without its arguments
    task: String,
    /// Values for its parameters, in order
    args: Option<Vec<String>>,
    /// More than the sandbox gives; the user is asked. Use the smallest, and only when needed
    escalate: Option<Escalation>,
    /// For a server or a log tail: starts it as a job
    background: Option<bool>,
    /// Why, in a few words; the user sees it
    reason: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
#[expect(dead_code, reason = "this type only provides a schema")]
enum Escalation {
    Network,
    Write,
    Unconfined,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(
    dead_code,
    reason = "the daemon parses these arguments, so this type only provides the schema"
)]
struct JobArguments {
    id: String,
    action: JobAction,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
#[expect(dead_code, reason = "this type only provides a schema")]
enum JobAction {
    Read,
    Stop,
}

pub fn definitions() -> Vec<Tool> {
    let local = ToolAnnotations::new().open_world(false);
    let local_read_only = local.clone().read_only(true);
    vec![
        tool::<ListTasksArguments>(
            LIST_TASKS,
            "List this repository's tasks (Make, npm, just, Cargo, devhelp.toml and more), best match first. Runs \
            nothing.",
        )
        .with_annotations(local_read_only.clone()),
        tool::<RunTaskArguments>(
            RUN_TASK,
            "Run a task by its id from list_tasks. It runs in a sandbox with no network. The user is asked before any \
            file is changed, and before a deploy or another task that acts outside. Only the user can answer.",
        ),
        tool::<TaskResultArguments>(
            TASK_RESULT,
            "Get the result of a run_task call that was left waiting for the user's answer. It answers nothing itself.",
        )
        .with_annotations(local_read_only),
        tool::<JobArguments>(
            JOB,
            "Read the latest output of a task that runs in the background, or stop it.",
        )
        .with_annotations(local),
    ]
}

fn tool<Arguments: JsonSchema>(name: &'static str, description: &'static str) -> Tool {
    Tool::new(name, description, input_schema::<Arguments>())
}

/// Returns a schema with no references and no union types, which some model providers reject.
fn input_schema<Arguments: JsonSchema>() -> JsonObject {
    let mut settings = SchemaSettings::default().with_transform(RecursiveTransform(remove_null));
    settings.inline_subschemas = true;
    settings.meta_schema = None;

    let mut schema = settings.into_generator().into_root_schema_for::<Arguments>();
    schema.remove("title");
    schema.as_object().cloned().unwrap_or_default()
}

/// schemars describes an `Option` as nullable, but leaving the field out of `required` is enough.
fn remove_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(non_null) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".to_owned(), non_null);
    }
    if let Some(Value::Array(variants)) = schema.get_mut("enum") {
        variants.retain(|variant| !variant.is_null());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn optional_fields_have_one_plain_type() {
        let schema = input_schema::<RunTaskArguments>();
        assert_eq!(schema["required"], json!(["task"]));
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(schema["properties"]["args"]["type"], "array");
        assert_eq!(schema["properties"]["escalate"]["type"], "string");
        assert_eq!(
            schema["properties"]["escalate"]["enum"],
            json!(["network", "write", "unconfined"])
        );
    }
}
