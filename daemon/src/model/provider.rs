//! Finds a provider's protocol, address and key, from the config and the caller's environment.

use anyhow::Result;
use devhelp_proto::bad_input;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use crate::caller::Caller;
use crate::config::Config;

pub const ANTHROPIC_KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", ANTHROPIC_TOKEN];
const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Anthropic,
    Chat,
}

struct Preset<'a> {
    name: &'a str,
    protocol: Protocol,
    base_url: &'a str,
    url_variable: Option<&'a str>,
    key_variables: &'a [&'a str],
    needs_key: bool,
}

const PRESETS: [Preset; 2] = [
    Preset {
        name: "anthropic",
        protocol: Protocol::Anthropic,
        base_url: "https://api.anthropic.com",
        url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &ANTHROPIC_KEYS,
        needs_key: true,
    },
    Preset {
        name: "local",
        protocol: Protocol::Chat,
        base_url: "http://localhost:8080/v1",
        url_variable: Some("DEVHELP_LOCAL_URL"),
        key_variables: &["DEVHELP_LOCAL_KEY"],
        needs_key: false,
    },
];

pub struct Provider {
    pub name: String,
    pub protocol: Protocol,
    pub url: Url,
    pub headers: HeaderMap,
    /// For messages about a wrong key.
    pub key_variable: Option<String>,
}

/// The variables that hold a provider's key.
pub fn key_variables(config: &Config) -> Vec<&str> {
    let configured = config.providers.values().filter_map(|provider| provider.key_variable.as_deref());
    PRESETS.iter().flat_map(|preset| preset.key_variables).copied().chain(configured).collect()
}

impl Provider {
    pub fn find(name: &str, config: &Config, caller: &Caller) -> Result<Self> {
        if let Some(configured) = config.providers.get(name) {
            let key_variable = configured.key_variable.as_deref();
            let preset = Preset {
                name,
                protocol: configured.protocol,
                base_url: &configured.base_url,
                url_variable: None,
                key_variables: key_variable.as_slice(),
                needs_key: key_variable.is_some(),
            };
            return preset.resolve(caller);
        }
        match PRESETS.iter().find(|preset| preset.name == name) {
            Some(preset) => preset.resolve(caller),
            None => {
                let known: Vec<&str> = PRESETS
                    .iter()
                    .map(|preset| preset.name)
                    .chain(config.providers.keys().map(String::as_str))
                    .collect();
                bad_input!("there is no provider `{name}`. Use one of {}, or add it to config.toml", known.join(", "))
            }
        }
    }
}

impl Preset<'_> {
    fn resolve(&self, caller: &Caller) -> Result<Provider> {
        let key = self.key_variables.iter().find_map(|variable| Some((*variable, caller.var(variable)?)));
        let key_variable = key.map(|(variable, _)| variable).or(self.key_variables.first().copied());
        if let (None, true, Some(variable)) = (key, self.needs_key, key_variable) {
            bad_input!("{} needs a key. Set {variable}, or use `--model builtin`", self.name);
        }
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some((variable, key)) = key {
            if self.protocol == Protocol::Anthropic && variable != ANTHROPIC_TOKEN {
                add_header(&mut headers, "x-api-key", key, variable)?;
            } else {
                add_header(&mut headers, AUTHORIZATION.as_str(), &format!("Bearer {key}"), variable)?;
            }
        }
        if self.protocol == Protocol::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if self.name == "anthropic" {
            const CUSTOM: &str = "ANTHROPIC_CUSTOM_HEADERS";
            for (name, value) in caller.var(CUSTOM).unwrap_or_default().lines().filter_map(|line| line.split_once(':'))
            {
                add_header(&mut headers, name.trim(), value.trim(), CUSTOM)?;
            }
        }
        let (name, key_variable) = (self.name.to_owned(), key_variable.map(str::to_owned));
        Ok(Provider { name, protocol: self.protocol, url: self.endpoint(caller)?, headers, key_variable })
    }

    fn endpoint(&self, caller: &Caller) -> Result<Url> {
        let base = self.url_variable.and_then(|variable| caller.var(variable)).unwrap_or(self.base_url);
        let Some(mut url) = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            let setting = self.url_variable.unwrap_or("`base_url` in config.toml");
            bad_input!("{setting} is not an http:// or https:// URL. It should look like {}", PRESETS[1].base_url);
        };
        let path = url.path().trim_end_matches('/');
        let path = match self.protocol {
            // Some tools want this variable with `/v1` and some without, so users have both.
            Protocol::Anthropic => format!("{}/v1/messages", path.strip_suffix("/v1").unwrap_or(path)),
            Protocol::Chat => format!("{path}/chat/completions"),
        };
        url.set_path(&path);
        Ok(url)
    }
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str, variable: &str) -> Result<()> {
    let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
        bad_input!("{variable} holds a character that an HTTP header cannot. Check it for line breaks");
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}
