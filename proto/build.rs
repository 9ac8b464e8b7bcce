use std::path::Path;

use tonic_prost_build::{Builder, FileDescriptorSet};

/// `FieldDescriptorProto.Type.TYPE_ENUM`
const ENUM_FIELD_TYPE: i32 = 14;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=devhelp");
    let descriptors = protox::compile(["devhelp/v1/devhelp.proto"], ["."])?;
    std::fs::write(
        Path::new(&std::env::var("OUT_DIR")?).join("descriptors.bin"),
        prost::Message::encode_to_vec(&descriptors),
    )?;

    // `--json` prints the API's own messages, so the two cannot drift apart.
    let builder = tonic_prost_build::configure()
        .type_attribute(
            ".devhelp.v1",
            r#"#[derive(serde::Serialize)] #[serde(rename_all = "snake_case")]"#,
        )
        .type_attribute("Event.kind", r#"#[serde(tag = "type")]"#)
        .field_attribute("Event.kind", "#[serde(flatten)]")
        .field_attribute("QuestionPart.content", "#[serde(flatten)]")
        .field_attribute(
            "Output.data",
            r#"#[serde(rename = "text", serialize_with = "crate::json::lossy_text")]"#,
        );
    serialize_enums_by_name(builder, &descriptors).compile_fds(descriptors)?;
    Ok(())
}

/// prost keeps an enum field as an `i32`, which would otherwise be printed as a number.
fn serialize_enums_by_name(mut builder: Builder, descriptors: &FileDescriptorSet) -> Builder {
    for message in descriptors.file.iter().flat_map(|file| &file.message_type) {
        for field in &message.field {
            if field.r#type != Some(ENUM_FIELD_TYPE) {
                continue;
            }
            let enum_name = field.type_name().trim_start_matches(".devhelp.v1.");
            builder = builder.field_attribute(
                format!(".devhelp.v1.{}.{}", message.name(), field.name()),
                format!(r#"#[serde(serialize_with = "crate::json::enum_name::<{enum_name}, _>")]"#),
            );
        }
    }
    builder
}
