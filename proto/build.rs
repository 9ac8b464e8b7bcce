fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=devhelp");
    let descriptors = protox::compile(["devhelp/v1/devhelp.proto"], ["."])?;
    std::fs::write(
        std::path::Path::new(&std::env::var("OUT_DIR")?).join("descriptors.bin"),
        prost::Message::encode_to_vec(&descriptors),
    )?;
    // `--json` prints the API's own messages, so the two cannot drift apart.
    tonic_prost_build::configure()
        .type_attribute(".devhelp.v1", "#[derive(serde::Serialize)]")
        .type_attribute("Event.kind", r#"#[serde(tag = "type", rename_all = "snake_case")]"#)
        .field_attribute("Event.kind", "#[serde(flatten)]")
        .field_attribute(
            "Output.data",
            r#"#[serde(rename = "text", serialize_with = "crate::text::lossy")]"#,
        )
        .compile_fds(descriptors)?;
    Ok(())
}
