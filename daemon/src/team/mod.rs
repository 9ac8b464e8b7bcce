//! Helps a team grow its `devhelp.toml`: a first draft, and entries for what people keep asking for.

mod gaps;
mod init;

use devhelp_proto::text::json_string;
pub use gaps::gaps;
pub use init::init;

/// A task as it would stand in `devhelp.toml`.
#[derive(Default)]
struct Entry {
    name: String,
    description: String,
    argv: Vec<String>,
    dir: String,
    is_write: bool,
    network: bool,
    background: bool,
}

impl Entry {
    /// JSON's escapes are TOML's too.
    fn to_toml(&self) -> String {
        let is_bare = self.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let run: Vec<String> = self.argv.iter().map(|word| json_string(word)).collect();
        let mut lines = vec![format!(
            "[tasks.{}]",
            if is_bare {
                self.name.clone()
            } else {
                json_string(&self.name)
            }
        )];
        lines.extend(
            (!self.description.is_empty()).then(|| format!("description = {}", json_string(&self.description))),
        );
        lines.push(format!("run = [{}]", run.join(", ")));
        lines.extend((!["", "."].contains(&self.dir.as_str())).then(|| format!("dir = {}", json_string(&self.dir))));
        lines.push(format!("access = \"{}\"", if self.is_write { "write" } else { "read" }));
        lines.extend((self.network && !self.is_write).then(|| "network = true".to_owned()));
        lines.extend(self.background.then(|| "background = true".to_owned()));
        lines.join("\n") + "\n"
    }
}
