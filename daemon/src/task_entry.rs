//! A task written as an entry of `devhelp.toml`.

use devhelp_proto::text::json_string;

/// A task as it would stand in `devhelp.toml`.
#[derive(Default)]
pub struct Entry {
    pub name: String,
    pub description: String,
    pub argv: Vec<String>,
    pub dir: String,
    pub is_write: bool,
    pub network: bool,
    pub background: bool,
}

impl Entry {
    /// JSON's escapes are TOML's too.
    pub fn to_toml(&self) -> String {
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
