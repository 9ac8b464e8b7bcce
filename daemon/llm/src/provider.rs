//! Resolves a provider's protocol, URL and key from the presets, the config and the caller's environment.

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_base::config::presets::{ANTHROPIC_TOKEN_VARIABLE, PRESETS, Preset, Quirk};
use devhelp_base::config::{Config, Protocol, ProviderConfig};
use devhelp_proto::bad_input;
use indexmap::IndexSet;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

pub struct Provider {
    pub protocol: Protocol,
    pub url: Url,
    pub headers: HeaderMap,
    pub quirks: &'static [Quirk],
    /// The environment variable to name in a message about a wrong key.
    pub key_variable: Option<String>,
}

/// An API key, and the environment variable that it came from.
#[derive(Clone, Copy)]
struct ApiKey<'a> {
    variable: &'a str,
    value: &'a str,
}

impl Provider {
    pub fn resolve(name: &str, config: &Config, caller: &Caller) -> Result<Self> {
        let no_overrides = ProviderConfig::default();
        let configured = config.providers.get(name).unwrap_or(&no_overrides);
        let configured_key_variable = configured.key_variable.as_deref();
        let Some(settings) = merge_with_preset(name, configured, configured_key_variable.as_slice()) else {
            if config.providers.contains_key(name) {
                bad_input!("`[providers.{name}]` in config.toml needs both `protocol` and `base_url`");
            }
            let names = provider_names(config).join(", ");
            bad_input!("there is no provider `{name}`. Use one of {names}, or add it to config.toml");
        };

        let key = find_key(&settings, caller);
        let key_variable = match key {
            Some(key) => Some(key.variable),
            None => settings.key_variables.first().copied(),
        };
        let needs_key = configured_key_variable.is_some() || !settings.quirks.contains(&Quirk::KeyIsOptional);
        if needs_key
            && key.is_none()
            && let Some(variable) = key_variable
        {
            bad_input!("{name} needs a key. Set {variable}, or use `--model builtin`");
        }

        Ok(Self {
            protocol: settings.protocol,
            url: request_url(&settings, caller)?,
            headers: request_headers(&settings, key, configured.key_header.as_deref(), caller)?,
            quirks: settings.quirks,
            key_variable: key_variable.map(str::to_owned),
        })
    }
}

/// Lays a config entry over the preset of the same name. Returns `None` if the two leave the protocol or URL unknown.
fn merge_with_preset<'a>(
    name: &'a str,
    configured: &'a ProviderConfig,
    configured_key_variables: &'a [&'a str],
) -> Option<Preset<'a>> {
    let preset = PRESETS.iter().find(|preset| preset.name == name);

    // A complete entry inherits no key variables, so that its server gets a key only if the entry names one.
    if let (Some(protocol), Some(base_url)) = (configured.protocol, &configured.base_url) {
        return Some(Preset {
            name,
            protocol,
            base_url,
            url_variable: None,
            key_variables: configured_key_variables,
            quirks: preset.map(|preset| preset.quirks).unwrap_or_default(),
        });
    }

    let mut merged = *preset?;
    if let Some(protocol) = configured.protocol {
        merged.protocol = protocol;
    }
    if let Some(base_url) = &configured.base_url {
        merged.base_url = base_url;
        merged.url_variable = None;
    }
    if !configured_key_variables.is_empty() {
        merged.key_variables = configured_key_variables;
    }
    Some(merged)
}

fn provider_names(config: &Config) -> Vec<&str> {
    let mut names: IndexSet<&str> = PRESETS.iter().map(|preset| preset.name).collect();
    names.extend(config.providers.keys().map(String::as_str));
    names.into_iter().collect()
}

fn find_key<'a>(settings: &Preset<'a>, caller: &'a Caller) -> Option<ApiKey<'a>> {
    settings.key_variables.iter().find_map(|&variable| {
        let value = caller.var(variable)?;
        Some(ApiKey { variable, value })
    })
}

fn request_headers(
    settings: &Preset,
    key: Option<ApiKey>,
    key_header: Option<&str>,
    caller: &Caller,
) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));

    let is_anthropic = settings.protocol == Protocol::Anthropic;
    if let Some(ApiKey { variable, value }) = key {
        if let Some(name) = key_header {
            add_header(&mut headers, name, value, variable)?;
        } else if is_anthropic && variable != ANTHROPIC_TOKEN_VARIABLE {
            add_header(&mut headers, "x-api-key", value, variable)?;
        } else {
            add_header(
                &mut headers,
                AUTHORIZATION.as_str(),
                &format!("Bearer {value}"),
                variable,
            )?;
        }
    }
    if is_anthropic {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }

    // Extra headers can hold secrets, so a URL from the config gets them only if it also gets a key.
    if settings.url_variable.is_some() || key.is_some() {
        add_headers_from_environment(&mut headers, settings.quirks, caller)?;
    }
    Ok(headers)
}

fn add_headers_from_environment(headers: &mut HeaderMap, quirks: &[Quirk], caller: &Caller) -> Result<()> {
    for quirk in quirks {
        match *quirk {
            Quirk::Header { name, variable } => {
                if let Some(value) = caller.var(variable) {
                    add_header(headers, name, value, variable)?;
                }
            }
            Quirk::HeaderLines(variable) => {
                let lines = caller.var(variable).unwrap_or_default().lines();
                for (name, value) in lines.filter_map(|line| line.split_once(':')) {
                    add_header(headers, name.trim(), value.trim(), variable)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Adds a header whose value came from the environment variable `variable`. An error names only the variable.
fn add_header(headers: &mut HeaderMap, name: &str, value: &str, variable: &str) -> Result<()> {
    let (Ok(header_name), Ok(mut header_value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
        bad_input!("{variable} or its header holds a character that HTTP cannot carry. Check it for line breaks");
    };
    header_value.set_sensitive(true);
    headers.insert(header_name, header_value);
    Ok(())
}

fn request_url(settings: &Preset, caller: &Caller) -> Result<Url> {
    let base_url = match settings.url_variable.and_then(|variable| caller.var(variable)) {
        Some(host) if settings.quirks.contains(&Quirk::UrlVariableIsHost) => ollama_base_url(host),
        Some(url) => url.to_owned(),
        None => settings.base_url.to_owned(),
    };
    let mut url = match Url::parse(&base_url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => {
            let source = settings.url_variable.unwrap_or("`base_url` in config.toml");
            bad_input!("{source} is not an http:// or https:// URL. It should look like http://localhost:8080/v1");
        }
    };

    let base_path = url.path().trim_end_matches('/');
    let path = match settings.protocol {
        // Some tools want this base URL with `/v1` and some without, so users have both.
        Protocol::Anthropic => format!("{}/v1/messages", base_path.strip_suffix("/v1").unwrap_or(base_path)),
        Protocol::Chat => format!("{base_path}/chat/completions"),
        Protocol::Responses => format!("{base_path}/responses"),
    };
    url.set_path(&path);
    Ok(url)
}

/// Reads `OLLAMA_HOST` as Ollama does: a host with no scheme means plain HTTP, by default on Ollama's own port.
fn ollama_base_url(host: &str) -> String {
    let host = host.trim_end_matches('/').trim_end_matches("/v1");
    let has_port = host
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if host.contains("://") {
        format!("{host}/v1")
    } else if host == "ollama.com" {
        "https://ollama.com/v1".to_owned()
    } else if host.starts_with(':') {
        format!("http://localhost{host}/v1")
    } else if has_port {
        format!("http://{host}/v1")
    } else {
        format!("http://{host}:11434/v1")
    }
}
