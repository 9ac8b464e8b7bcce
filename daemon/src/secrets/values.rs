//! Collects the values that are known to be secret.

use crate::caller::Caller;
use crate::config::Config;
use crate::tasks::Catalog;
use crate::workspace::{Workspace, read_text};

/// Masking anything shorter would garble ordinary output.
const SHORTEST: usize = 8;

pub fn gather(caller: &Caller, config: &Config, catalog: &Catalog, workspace: &Workspace) -> Vec<String> {
    let declared = catalog.tasks.iter().filter_map(|task| task.declared.as_ref()).flat_map(|task| &task.secrets);
    let named: Vec<&String> =
        config.providers.values().filter_map(|provider| provider.key_variable.as_ref()).chain(declared).collect();
    let mut values = Vec::new();
    for (name, value) in &caller.env {
        let value = value.to_string_lossy();
        values.extend(secret_parts(named.contains(&name) || looks_secret(name), &value));
    }
    for text in dotenv_files(workspace) {
        for (name, value) in text.lines().filter_map(assignment) {
            values.extend(secret_parts(looks_secret(name), value));
        }
    }
    values.retain(|value| value.len() >= SHORTEST);
    values
}

/// Whether a variable's name suggests a credential.
pub fn looks_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 7] = ["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "ACCESSKEY"];
    const WORDS: [&str; 9] = ["TOKEN", "KEY", "PASS", "PAT", "AUTH", "DSN", "COOKIE", "JWT", "HEADERS"];
    let name = name.to_ascii_uppercase();
    let words = || name.split(|c: char| !c.is_ascii_alphanumeric());
    ANYWHERE.iter().any(|part| name.contains(part))
        || words().any(|word| WORDS.contains(&word) || word.ends_with("TOKEN"))
        || name.ends_with("_PWD")
}

fn secret_parts(is_secret: bool, value: &str) -> Vec<String> {
    let value = value.trim();
    // A path says where a secret is, and is not one.
    let is_path = value.starts_with("~/") || (value.starts_with('/') && std::path::Path::new(value).exists());
    let whole = (is_secret && !is_path).then_some(value);
    whole.into_iter().chain(url_password(value)).map(str::to_owned).collect()
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

fn dotenv_files(workspace: &Workspace) -> impl Iterator<Item = String> {
    let dirs = workspace.dir.ancestors().take_while(|dir| dir.starts_with(&workspace.root));
    dirs.flat_map(|dir| [".env", ".env.local", ".envrc"].map(|name| dir.join(name)))
        .filter_map(|path| read_text(&path).ok())
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.trim();
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next()?,
        _ => value.split(" #").next()?,
    };
    Some((name.trim(), value))
}
