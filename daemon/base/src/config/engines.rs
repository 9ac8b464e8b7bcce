//! Engines: the places other than this machine where commands can run, as `--sandbox` and `config.toml` name them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use serde::Deserialize;

use super::Config;

/// Names this machine, whatever a task asks for.
pub const LOCAL: &str = "local";
const FORMS: &str = "local, scratch, container[:IMAGE], ssh:HOST, kubernetes:IMAGE or kubernetes:pod/NAME";
const MAX_NAME_BYTES: usize = 512;
const DEFAULT_IDLE_MINUTES: u32 = 30;

/// One table below `[engines]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineSettings {
    /// As `--sandbox` would take it. The table of a kind's defaults has none.
    pub target: Option<String>,
    /// The client program with its first arguments, such as `["podman"]` or `["ssh", "-F", "/etc/ci/ssh_config"]`.
    pub command: Vec<String>,
    /// Who commands run as in a container or a new pod: a name, `UID` or `UID:GID`.
    pub user: Option<String>,
    /// Variables for every command there.
    pub env: BTreeMap<String, String>,
    /// The names of the caller's variables that commands get there.
    pub pass_env: Vec<String>,
    pub cpu: Option<String>,
    pub memory: Option<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// How long a new pod may live.
    pub deadline_hours: Option<u32>,
    /// How long a container, a pod or a connection is kept with nothing to do.
    pub idle_minutes: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// With no image, the repository's devcontainer.
    Container {
        image: Option<String>,
    },
    Ssh {
        host: String,
    },
    NewPod {
        image: String,
    },
    ExistingPod {
        name: String,
        container: Option<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Engine {
    /// As the user wrote it.
    pub name: String,
    pub target: Target,
    pub settings: EngineSettings,
}

impl Engine {
    /// `None` for [`LOCAL`].
    pub fn named(name: &str, config: &Config) -> Result<Option<Self>, BadInput> {
        if name == LOCAL {
            return Ok(None);
        }
        let own_settings = config.engines.get(name).filter(|settings| settings.target.is_some());
        let form = own_settings.and_then(|settings| settings.target.as_deref());
        let Some(target) = Target::parse(form.unwrap_or(name))? else {
            if form.is_some() || (config.engines.contains_key(name) && !Target::KINDS.contains(&name)) {
                bad_input!(
                    "`[engines.{name}]` in config.toml needs a `target`, such as \"ssh:HOST\" or \"container:IMAGE\""
                );
            }
            let names = Vec::from_iter(Self::configured(config));
            if names.is_empty() {
                bad_input!("there is no sandbox {name:?}. Use {FORMS}");
            }
            bad_input!(
                "there is no sandbox {name:?}. Use {FORMS}, or from config.toml {}",
                names.join(", ")
            );
        };
        let settings = own_settings.or(config.engines.get(target.kind()));
        Ok(Some(Self {
            name: name.to_owned(),
            settings: settings.cloned().unwrap_or_default(),
            target,
        }))
    }

    /// The names that `config.toml` gives to engines.
    pub fn configured(config: &Config) -> impl Iterator<Item = &str> {
        let named = config.engines.iter();
        named
            .filter(|(name, settings)| settings.target.is_some() || !Target::KINDS.contains(&name.as_str()))
            .map(|(name, _)| name.as_str())
    }

    pub fn idle_limit(&self) -> Duration {
        Duration::from_mins(self.settings.idle_minutes.unwrap_or(DEFAULT_IDLE_MINUTES).into())
    }

    /// Whether devhelp makes the place itself, so that nothing of anyone else's is in it.
    pub fn is_disposable(&self) -> bool {
        matches!(self.target, Target::Container { .. } | Target::NewPod { .. })
    }
}

/// Always shows the real place, since a name says nothing about where a secret would go.
impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Container { image: None } => f.write_str("the devcontainer"),
            Target::Container { image: Some(image) } => write!(f, "container:{image}"),
            Target::Ssh { host } => write!(f, "ssh:{host}"),
            Target::NewPod { image } => write!(f, "kubernetes:{image}"),
            Target::ExistingPod { name, container: None } => write!(f, "kubernetes:pod/{name}"),
            Target::ExistingPod {
                name,
                container: Some(container),
            } => write!(f, "kubernetes:pod/{name}/{container}"),
        }
    }
}

impl Target {
    const KINDS: [&str; 3] = ["container", "ssh", "kubernetes"];

    /// `None` if `text` starts with no kind of engine.
    fn parse(text: &str) -> Result<Option<Self>, BadInput> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        let target = match (kind, rest.strip_prefix("pod/")) {
            ("container", _) if text == kind => Self::Container { image: None },
            ("container", _) => Self::Container {
                image: Some(checked_name(rest, "an image, as in `container:rust:1`")?),
            },
            ("ssh", _) => Self::Ssh {
                host: checked_name(rest, "a host, as in `ssh:build-01`")?,
            },
            ("kubernetes", None) => Self::NewPod {
                image: checked_name(rest, "an image, as in `kubernetes:rust:1`")?,
            },
            ("kubernetes", Some(pod)) => {
                let wanted = "a pod, as in `kubernetes:pod/NAME` or `kubernetes:pod/NAME/CONTAINER`";
                let (name, container) = pod
                    .split_once('/')
                    .map_or((pod, None), |(name, rest)| (name, Some(rest)));
                Self::ExistingPod {
                    name: checked_name(name, wanted)?,
                    container: container.map(|name| checked_name(name, wanted)).transpose()?,
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(target))
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Container { .. } => "container",
            Self::Ssh { .. } => "ssh",
            Self::NewPod { .. } | Self::ExistingPod { .. } => "kubernetes",
        }
    }
}

/// The name becomes an argument of the engine's client, which must not take it for an option. ssh also puts a host's
/// name into the shell commands of its own config.
pub fn checked_name(name: &str, wanted: &str) -> Result<String, BadInput> {
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-:/@[]%+".contains(c));
    if name.is_empty() {
        bad_input!("the sandbox needs the name of {wanted}");
    }
    if !is_plain || name.starts_with('-') || name.len() > MAX_NAME_BYTES {
        bad_input!("{name:?} cannot be the name of {wanted}");
    }
    Ok(name.to_owned())
}
