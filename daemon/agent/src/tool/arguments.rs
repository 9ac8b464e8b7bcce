//! Mends the arguments that real models send, where the meaning is clear: values as JSON strings, and empty filler.

use serde_json::{Map, Value};

/// An empty text means something in these.
const MAY_BE_EMPTY: [&str; 3] = ["new", "new_string", "newText"];
/// What a model that must fill in every field writes for a choice that it does not want to make.
const NO_CHOICE: [&str; 3] = ["none", "null", "default"];

/// `schema` is that of `value`. Whatever cannot be mended is left for the parser to refuse.
pub fn mend(value: &mut Value, schema: &Value) {
    let kind = schema["type"].as_str().unwrap_or_default();
    if let Some(converted) = converted(value, kind) {
        *value = converted;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mend(item, &schema["items"])),
        // An object with no listed properties, such as `env`, is the model's own data.
        Value::Object(fields) if schema["properties"].is_object() => mend_fields(fields, schema),
        _ => {}
    }
}

fn converted(value: &Value, kind: &str) -> Option<Value> {
    match (value, kind) {
        (Value::String(text), "array" | "object" | "integer" | "boolean") => match serde_json::from_str(text) {
            Ok(decoded @ (Value::Array(_) | Value::Null)) => Some(decoded),
            // One word can only be a list of one. More could be one argument or several.
            _ if kind == "array" && !text.is_empty() && !text.contains([' ', '[', '{']) => {
                Some(vec![value.clone()].into())
            }
            decoded => decoded.ok(),
        },
        // A fraction is refused, since 3.10 has become 3.1 by now.
        (Value::Number(number), "string") if !number.is_f64() => Some(number.to_string().into()),
        (Value::Number(number), "integer") => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && *float >= 0.0)?;
            Some((whole as u64).into())
        }
        _ => None,
    }
}

fn mend_fields(fields: &mut Map<String, Value>, schema: &Value) {
    fields.retain(|name, value| {
        let property = &schema["properties"][name];
        mend(value, property);
        let is_kept_empty = value.is_string() && MAY_BE_EMPTY.contains(&name.as_str());
        required(schema).any(|required| required == name) || is_kept_empty || !is_filler(value, property)
    });
}

fn is_filler(value: &Value, schema: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_set) => !is_set,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty() || (schema["enum"].is_array() && NO_CHOICE.contains(&text.as_str())),
        Value::Array(items) => items.is_empty(),
        // Such as `{"dialect": "bash", "script": ""}`.
        Value::Object(fields) => {
            fields.is_empty() || required(schema).any(|name| fields.get(name).is_some_and(|field| field == ""))
        }
    }
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::tools;

    fn mended(tool: &str, mut arguments: Value) -> Value {
        mend(&mut arguments, tools::schema_of(tool));
        arguments
    }

    #[test]
    fn filler_goes_and_meaningful_emptiness_stays() {
        let filled = json!({"command": "ls", "program": "", "args": [], "shell": {"dialect": "sh", "script": ""},
            "timeoutMs": 0, "escalate": "none", "cwd": null, "notes": "", "env": {"A": "", "B": null}});
        assert_eq!(
            mended("exec", filled),
            json!({"command": "ls", "env": {"A": "", "B": null}})
        );
        for (tool, arguments) in [
            ("edit", json!({"path": "a", "old": "x", "new": ""})),
            ("write", json!({"path": "a", "content": ""})),
            ("exec", json!({"program": "echo", "args": ["", "[1]"]})),
            ("run_task", json!({"task": "test", "args": "-k two words"})),
        ] {
            assert_eq!(mended(tool, arguments.clone()), arguments);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_as_a_json_string_means_the_same(args in prop::collection::vec(".{0,6}", 1..4), timeout in 1..9999u64, text in ".{1,9}") {
            let plain = json!({"program": text, "args": args, "timeoutMs": timeout, "background": true});
            let encoded = json!({"program": text, "args": json!(args).to_string(), "timeoutMs": timeout.to_string(), "background": "true"});
            prop_assert_eq!(&mended("exec", plain.clone()), &plain);
            prop_assert_eq!(mended("exec", encoded), plain);
        }
    }
}
