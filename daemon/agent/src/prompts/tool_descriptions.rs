//! `tools.toml`: the file in which a user tunes what models are told about each tool.

use std::path::Path;

use devhelp_base::config::parse_toml;
use devhelp_llm::ToolDefinition;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tools;

const HEADER: &str = "# What models are told about each tool. `parameters` is a JSON Schema. \
    In a tuned copy, only the descriptions count.";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolFile<T> {
    tools: Vec<T>,
}

pub fn built_in() -> Vec<ToolDefinition> {
    tools::DEFINITIONS.clone()
}

/// Writes the built-in definitions as a `tools.toml` for the user to tune.
pub fn built_in_file() -> String {
    let body = toml::to_string(&ToolFile { tools: built_in() }).expect("a schema holds no null, so it fits in TOML");
    format!("{HEADER}\n\n{body}")
}

/// Returns the built-in definitions with the descriptions from `text`, which is the content of the file at `path`.
///
/// Only descriptions can be tuned, so that an old copy never hides a new tool or argument.
pub fn tuned(path: &Path, text: &str) -> Result<Vec<ToolDefinition>, BadInput> {
    let mut definitions = built_in();
    for entry in parse_toml::<ToolFile<Value>>(path, text)?.tools {
        let name = &entry["name"];
        let Some(definition) = definitions.iter_mut().find(|definition| *name == *definition.name) else {
            bad_input!("{}: there is no tool named {name}. Remove its entry", path.display());
        };
        if let Some(description) = entry["description"].as_str() {
            definition.description = description.to_owned();
        }
        copy_descriptions(&entry["parameters"], &mut definition.parameters);
    }
    Ok(definitions)
}

fn copy_descriptions(tuned: &Value, schema: &mut Value) {
    if let Some(description) = tuned["description"].as_str() {
        schema["description"] = description.into();
    }
    if let Some(items) = schema.get_mut("items") {
        copy_descriptions(&tuned["items"], items);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, property) in properties {
            copy_descriptions(&tuned["properties"][name], property);
        }
    }
}
