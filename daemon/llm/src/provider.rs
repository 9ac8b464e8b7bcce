//! Finds a provider's protocol, address and key, from the config and the caller's environment.

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_base::config::{Config, Protocol, ProviderConfig};
use devhelp_proto::bad_input;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use super::presets::{ANTHROPIC_TOKEN, PRESETS, Preset, Quirk};

pub struct Provider {
    pub protocol: Protocol,
    pub url: Url,
    pub headers: HeaderMap,
    pub quirks: &'static [Quirk],
    /// For messages about a wrong key.
    pub key_variable: Option<String>,
}

impl Provider {
    pub fn find(name: &str, config: &Config, caller: &Caller) -> Result<Self> {
        let (known, unchanged) = (
            PRESETS.iter().find(|preset| preset.name == name),
            ProviderConfig::default(),
        );
        let configured = config.providers.get(name).unwrap_or(&unchanged);
        let (protocol, base_url) = (configured.protocol, configured.base_url.as_deref());
        let key_variable = configured.key_variable.as_deref();
        let key_variables = key_variable.as_slice();
        let preset = match (known, protocol, base_url) {
            // A whole entry stands by itself, so that no key goes to its server unless it names the variable.
            (_, Some(protocol), Some(base_url)) => {
                let quirks = known.map_or(&[][..], |known| known.quirks);
                Preset {
                    name,
                    protocol,
                    base_url,
                    url_variable: None,
                    key_variables,
                    quirks,
                }
            }
            (Some(known), ..) => Preset {
                protocol: protocol.unwrap_or(known.protocol),
                base_url: base_url.unwrap_or(known.base_url),
                url_variable: known.url_variable.filter(|_| base_url.is_none()),
                key_variables: if key_variables.is_empty() {
                    known.key_variables
                } else {
                    key_variables
                },
                ..*known
            },
            _ if config.providers.contains_key(name) => {
                bad_input!("`[providers.{name}]` in config.toml needs both `protocol` and `base_url`")
            }
            _ => {
                let names = PRESETS
                    .iter()
                    .map(|preset| preset.name)
                    .chain(config.providers.keys().map(String::as_str));
                let names = Vec::from_iter(names.collect::<indexmap::IndexSet<_>>()).join(", ");
                bad_input!("there is no provider `{name}`. Use one of {names}, or add it to config.toml")
            }
        };
        let key = preset
            .key_variables
            .iter()
            .find_map(|variable| Some((*variable, caller.var(variable)?)));
        let named = key
            .map(|(variable, _)| variable)
            .or(preset.key_variables.first().copied());
        let needs_key = key_variable.is_some() || !preset.quirks.contains(&Quirk::KeyIsOptional);
        if let (None, true, Some(variable)) = (key, needs_key, named) {
            bad_input!("{name} needs a key. Set {variable}, or use `--model builtin`");
        }
        Ok(Self {
            protocol: preset.protocol,
            url: endpoint(&preset, caller)?,
            headers: headers(&preset, key, configured.key_header.as_deref(), caller)?,
            quirks: preset.quirks,
            key_variable: named.map(str::to_owned),
        })
    }
}

/// `key` is a variable and its value.
fn headers(preset: &Preset, key: Option<(&str, &str)>, key_header: Option<&str>, caller: &Caller) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let is_anthropic = preset.protocol == Protocol::Anthropic;
    if let Some((variable, key)) = key {
        match key_header.or((is_anthropic && variable != ANTHROPIC_TOKEN).then_some("x-api-key")) {
            Some(header) => add_header(&mut headers, header, key, variable)?,
            None => add_header(&mut headers, AUTHORIZATION.as_str(), &format!("Bearer {key}"), variable)?,
        }
    }
    if is_anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    for quirk in preset
        .quirks
        .iter()
        .filter(|_| preset.url_variable.is_some() || key.is_some())
    {
        match *quirk {
            Quirk::Header(name, variable) => {
                caller
                    .var(variable)
                    .map(|value| add_header(&mut headers, name, value, variable))
                    .transpose()?;
            }
            Quirk::HeaderLines(variable) => {
                let lines = caller.var(variable).unwrap_or_default().lines();
                for (name, value) in lines.filter_map(|line| line.split_once(':')) {
                    add_header(&mut headers, name.trim(), value.trim(), variable)?;
                }
            }
            _ => {}
        }
    }
    Ok(headers)
}

fn endpoint(preset: &Preset, caller: &Caller) -> Result<Url> {
    let base = match preset.url_variable.and_then(|variable| caller.var(variable)) {
        Some(host) if preset.quirks.contains(&Quirk::VariableIsHost) => base_of_host(host),
        chosen => chosen.unwrap_or(preset.base_url).to_owned(),
    };
    let Some(mut url) = Url::parse(&base)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
    else {
        let setting = preset.url_variable.unwrap_or("`base_url` in config.toml");
        bad_input!("{setting} is not an http:// or https:// URL. It should look like http://localhost:8080/v1");
    };
    let path = url.path().trim_end_matches('/');
    let path = match preset.protocol {
        // Some tools want this variable with `/v1` and some without, so users have both.
        Protocol::Anthropic => format!("{}/v1/messages", path.strip_suffix("/v1").unwrap_or(path)),
        Protocol::Chat => format!("{path}/chat/completions"),
        Protocol::Responses => format!("{path}/responses"),
    };
    url.set_path(&path);
    Ok(url)
}

/// As Ollama reads its variable: with no scheme, it is plain HTTP on Ollama's own port.
fn base_of_host(host: &str) -> String {
    let host = host.trim_end_matches('/').trim_end_matches("/v1");
    let has_port = host
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    match host {
        _ if host.contains("://") => format!("{host}/v1"),
        "ollama.com" => "https://ollama.com/v1".to_owned(),
        _ if host.starts_with(':') => format!("http://localhost{host}/v1"),
        _ if has_port => format!("http://{host}/v1"),
        _ => format!("http://{host}:11434/v1"),
    }
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str, variable: &str) -> Result<()> {
    let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
        bad_input!("{variable} or its header holds a character that HTTP cannot carry. Check it for line breaks");
    };
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}
