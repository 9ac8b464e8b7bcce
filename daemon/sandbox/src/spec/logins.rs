//! The logins for private registries that an install gets, after a yes to a question that names them.
//!
//! An install runs its packages' scripts. So it never gets the login for the public npm registry, which can publish.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::{fs, io};

use devhelp_base::config::key_variables;
use devhelp_base::files::read_text;
use devhelp_workspace::secrets::without_credentials;
use regex::Regex;

use super::{RunDir, SandboxInputs};
use crate::process::SandboxSpec;

const NODE_INSTALLERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const PUBLIC_NPM_HOSTS: [&str; 2] = ["registry.npmjs.org", "registry.yarnpkg.com"];
const PYTHON_INSTALLERS: [&str; 3] = ["pip", "pip3", "uv"];
const PYTHON_SETTINGS: [&str; 3] = ["~/.config/pip/pip.conf", "~/.pip/pip.conf", "~/.config/uv/uv.toml"];
const PYTHON_VARIABLES: [&str; 6] = [
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
];

/// In each, the first group is a host with its port, or a variable's name.
struct Patterns {
    npm_registry: Regex,
    npm_login: Regex,
    variable: Regex,
    url_with_login: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let compile = |pattern| Regex::new(pattern).expect("the pattern is valid");
    Patterns {
        npm_registry: compile(r#"(?m)^\s*(?:@[^:\s]+:)?registry\s*=\s*["']?https?://([^/\s"']+)"#),
        npm_login: compile(r"(?m)^\s*//([^/\s]+)/\S*:(?:_authToken|_auth|_password|username)\s*=[^\r\n]*"),
        variable: compile(r"\$\{(\w+)\??\}"),
        url_with_login: compile(r#"https?://[^/@\s]+@([^/\s"']+)"#),
    }
});

#[derive(Default, Clone)]
pub struct Logins {
    /// Each registry, in words for the question.
    pub names: BTreeSet<String>,
    /// Variables and paths, in the form of a task's `secrets`.
    pub secrets: Vec<String>,
    /// Takes the place of `~/.npmrc`.
    npm_config: Option<String>,
}

impl Logins {
    /// `words` are those of the install's command.
    pub fn for_install(inputs: &SandboxInputs, words: &[&str]) -> Self {
        let mut logins = Self::default();
        if words.iter().any(|word| NODE_INSTALLERS.contains(word)) {
            logins.add_for_npm(inputs);
        }
        if words.iter().any(|word| PYTHON_INSTALLERS.contains(word)) {
            logins.add_for_python(inputs);
        }
        logins
    }

    fn add_for_npm(&mut self, inputs: &SandboxInputs) {
        let read = |name| read_text(&inputs.expand(name)).unwrap_or_default();
        let users_config = read("~/.npmrc");
        let both = format!("{users_config}\n{}", read(".npmrc"));
        let registries = PATTERNS
            .npm_registry
            .captures_iter(&both)
            .map(|found| found[1].to_lowercase());
        let private_hosts: BTreeSet<String> = registries.filter(|host| !PUBLIC_NPM_HOSTS.contains(&&**host)).collect();
        let model_keys = key_variables(inputs.config);

        for login in PATTERNS.npm_login.captures_iter(&both) {
            let (line, host) = (login[0].trim(), login[1].to_lowercase());
            let variable = PATTERNS.variable.captures(line).map(|found| found[1].to_owned());
            if !private_hosts.contains(&host) || variable.as_deref().is_some_and(|name| model_keys.contains(&name)) {
                continue;
            }
            self.names.insert(match &variable {
                Some(name) => format!("{host} (from ${name})"),
                None => host,
            });
            self.secrets.extend(variable);
            let config = self
                .npm_config
                .get_or_insert_with(|| without_credentials(&users_config));
            *config += &format!("\n{line}\n");
        }
    }

    fn add_for_python(&mut self, inputs: &SandboxInputs) {
        let files = PYTHON_SETTINGS.map(|name| (name, read_text(&inputs.expand(name)).ok()));
        let variables = PYTHON_VARIABLES.map(|name| (name, inputs.caller.var(name).map(str::to_owned)));
        for (name, text) in files.into_iter().chain(variables) {
            let text = text.unwrap_or_default();
            let hosts: Vec<String> = PATTERNS
                .url_with_login
                .captures_iter(&text)
                .map(|found| found[1].to_owned())
                .collect();
            self.secrets.extend((!hosts.is_empty()).then(|| name.to_owned()));
            self.names.extend(hosts);
        }
    }

    /// The file is in the run's own directory, which no other command can read.
    pub(super) fn give_npm_config(&self, run_dir: &mut RunDir, spec: &mut SandboxSpec) -> io::Result<()> {
        let Some(config) = &self.npm_config else { return Ok(()) };
        let file = run_dir.dir.join("npmrc");
        fs::write(&file, config)?;
        for name in ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"] {
            run_dir.env.insert(name.to_owned(), file.clone().into());
        }
        spec.readable.push(file);
        Ok(())
    }
}
