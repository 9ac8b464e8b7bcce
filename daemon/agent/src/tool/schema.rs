//! Derives a tool's JSON schema from its argument type, in the small subset that every provider accepts.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// Every other keyword is dropped. Each would cost tokens in every request, and some providers reject them.
const KEPT_KEYWORDS: [&str; 6] = ["type", "required", "properties", "items", "enum", "description"];

pub fn derive<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // This is the type's doc comment, which is not written for models.
    schema.remove("description");
    simplify(schema.as_value())
}

fn simplify(schema: &Value) -> Value {
    let mut simplified = Map::new();
    for keyword in KEPT_KEYWORDS {
        let Some(value) = schema.get(keyword) else {
            continue;
        };
        // An optional argument is one that is not `required`, so its type need not allow null as well.
        let value = match (keyword, value) {
            ("type", Value::Array(types)) => types.iter().find(|name| *name != "null").cloned().into(),
            ("enum", Value::Array(values)) => values.iter().filter(|value| !value.is_null()).cloned().collect(),
            ("description", Value::String(text)) if text.is_empty() => continue,
            ("items", items) => simplify(items),
            ("properties", Value::Object(properties)) => properties
                .iter()
                .map(|(name, property)| (name.clone(), simplify(property)))
                .collect(),
            _ => value.clone(),
        };
        simplified.insert(keyword.to_owned(), value);
    }
    Value::Object(simplified)
}
