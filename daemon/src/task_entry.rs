//! A task written as an entry of `devhelp.toml`.

use devhelp_proto::text::json_string;

#[derive(Default)]
pub struct TaskEntry {
    pub name: String,
    pub description: String,
    pub argv: Vec<String>,
    pub dir: String,
    pub is_write: bool,
    pub network: bool,
    pub background: bool,
}

impl TaskEntry {
    /// Strings are quoted as JSON, whose escapes are valid in TOML too.
    pub fn to_toml(&self) -> String {
        let mut lines = vec![format!("[tasks.{}]", toml_key(&self.name))];
        if !self.description.is_empty() {
            lines.push(format!("description = {}", json_string(&self.description)));
        }

        let quoted_argv: Vec<String> = self.argv.iter().map(|word| json_string(word)).collect();
        lines.push(format!("run = [{}]", quoted_argv.join(", ")));
        if !self.dir.is_empty() && self.dir != "." {
            lines.push(format!("dir = {}", json_string(&self.dir)));
        }

        let access = if self.is_write { "write" } else { "read" };
        lines.push(format!("access = \"{access}\""));
        // A write task always has the network.
        if self.network && !self.is_write {
            lines.push("network = true".to_owned());
        }
        if self.background {
            lines.push("background = true".to_owned());
        }
        lines.join("\n") + "\n"
    }
}

fn toml_key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { json_string(name) }
}
