//! Reads a repository's `devcontainer.json`: its image, folder, user and variables, and nothing else.
//!
//! Whatever would run on this machine, copy one of its variables or lift a wall is left out, and the user is told.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use devhelp_base::config::engines::checked_name;
use devhelp_base::files::read_text;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_workspace::index::WorkspaceIndex;
use serde::Deserialize;
use serde_json::Value;

use super::OWN_FOLDER;

const FILES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
const MAX_FILE_BYTES: u64 = 1 << 20;
const IGNORED_SETTINGS: [&str; 12] = [
    "initializeCommand",
    "onCreateCommand",
    "updateContentCommand",
    "postCreateCommand",
    "postStartCommand",
    "postAttachCommand",
    "features",
    "runArgs",
    "mounts",
    "privileged",
    "capAdd",
    "securityOpt",
];
/// With these a step of a build would run in this machine's network, or with its privileges.
const UNSAFE_BUILD_OPTIONS: [&str; 3] = ["--network=host", "--security=insecure", "--device="];

pub struct Devcontainer {
    /// Relative to the workspace.
    pub file: String,
    /// A digest of that file and of its Dockerfile.
    pub fingerprint: String,
    pub source: ImageSource,
    /// Where the workspace's root is in the container.
    pub folder: PathBuf,
    pub user: Option<String>,
    /// In order. A value may still hold `${containerEnv:NAME}`.
    pub env: Vec<(String, String)>,
    /// The settings that devhelp does not follow.
    pub ignored: Vec<String>,
}

pub enum ImageSource {
    Named(String),
    Built(Build),
}

pub struct Build {
    /// Relative to the workspace.
    pub dockerfile: String,
    pub text: String,
    pub context: PathBuf,
    pub target: Option<String>,
    pub args: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    image: Option<String>,
    build: BuildSettings,
    /// This and `context` are the older form of `build`.
    docker_file: Option<String>,
    context: Option<String>,
    docker_compose_file: Value,
    workspace_folder: Option<String>,
    workspace_mount: Option<String>,
    remote_user: Option<String>,
    container_user: Option<String>,
    container_env: BTreeMap<String, Value>,
    remote_env: BTreeMap<String, Value>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BuildSettings {
    #[serde(alias = "dockerFile")]
    dockerfile: Option<String>,
    context: Option<String>,
    target: Option<String>,
    args: BTreeMap<String, Value>,
    options: Vec<String>,
}

/// Replaces the `${...}` of a devcontainer, and notes each that asks for one of the user's variables.
struct Variables<'a> {
    root: &'a Path,
    folder: String,
    ignored: Vec<String>,
}

impl Devcontainer {
    /// The file's path in the workspace. Of several in folders of their own, the first by name is taken.
    pub fn locate(root: &Path) -> Option<String> {
        let folders = std::fs::read_dir(root.join(".devcontainer"))
            .into_iter()
            .flatten()
            .flatten();
        let names = folders.filter_map(|folder| folder.file_name().into_string().ok());
        let mut in_folders = Vec::from_iter(names.map(|name| format!(".devcontainer/{name}/devcontainer.json")));
        in_folders.sort();
        let mut files = FILES.map(str::to_owned).into_iter().chain(in_folders);
        files.find(|file| root.join(file).is_file())
    }

    pub fn read(index: &WorkspaceIndex) -> Result<Self, BadInput> {
        let root = &index.root;
        let Some(file) = Self::locate(root) else {
            bad_input!("this repository has no devcontainer. Name an image, as in `--sandbox container:IMAGE`");
        };
        let text = read_own_file(index, &root.join(&file))?;
        let mut settings: Settings = match jsonc_parser::parse_to_serde_value(&text, &Default::default()) {
            Ok(settings) => settings,
            Err(error) => bad_input!("{file}: {error}"),
        };
        let mut variables = Variables {
            root,
            folder: String::new(),
            ignored: Vec::new(),
        };
        let folder = settings.folder(&mut variables, &file)?;
        let source = settings.source(index, &mut variables, &file)?;

        let mut digest = blake3::Hasher::new();
        digest.update(blake3::hash(text.as_bytes()).as_bytes());
        if let ImageSource::Built(build) = &source {
            digest.update(build.text.as_bytes());
        }
        let mut env = variables.expand_all(&settings.container_env);
        env.extend(variables.expand_all(&settings.remote_env));
        let user = settings.remote_user.take().or(settings.container_user.take());
        let user = user.map(|user| variables.expand(&user)).filter(|user| !user.is_empty());
        let mut ignored = settings.ignored();
        ignored.append(&mut variables.ignored);
        Ok(Self {
            file,
            fingerprint: digest.finalize().to_string(),
            source,
            folder,
            user,
            env,
            ignored,
        })
    }

    /// A line for each thing that trust would let happen.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = vec![match &self.source {
            ImageSource::Named(image) => format!("run commands in the image {image}"),
            ImageSource::Built(build) => format!(
                "build {}, with the network and your files but no secret file, and run commands in it",
                build.dockerfile
            ),
        }];
        if !self.env.is_empty() {
            let names = Vec::from_iter(self.env.iter().map(|(name, _)| name.as_str()));
            lines.push(format!("set {} there", names.join(", ")));
        }
        lines
    }

    pub fn describe_ignored(&self) -> Option<String> {
        let ignored = self.ignored.join(", ");
        (!ignored.is_empty()).then(|| format!("devhelp does not follow these parts of {}: {ignored}.", self.file))
    }
}

impl Settings {
    /// `workspaceFolder` is where an editor opens, which may be below the place where the repository is.
    fn folder(&self, variables: &mut Variables, file: &str) -> Result<PathBuf, BadInput> {
        let default = variables.expand("/workspaces/${localWorkspaceFolderBasename}");
        let mut mount_options = self.workspace_mount.iter().flat_map(|mount| mount.split(','));
        let target = mount_options.find_map(|option| option.trim().strip_prefix("target="));
        let target = target.map_or(default, |target| variables.expand(target));
        let opened = self.workspace_folder.as_ref().map(|folder| variables.expand(folder));
        variables.folder = opened.unwrap_or(target.clone());

        let is_below_target = Path::new(&variables.folder).starts_with(&target);
        let is_parent_mounted = self.workspace_mount.iter().any(|mount| mount.contains("/.."));
        let text = if is_below_target && !is_parent_mounted {
            &target
        } else {
            &variables.folder
        };
        let folder = PathBuf::from_iter(Path::new(text).components());
        let is_plain = folder
            .components()
            .skip(1)
            .all(|part| matches!(part, Component::Normal(_)));
        let is_own = folder.parent().is_none() || folder.starts_with(OWN_FOLDER);
        if !folder.is_absolute() || !is_plain || is_own || text.contains([':', ',']) {
            bad_input!("{file}: the workspace cannot be at {text:?}. Set `workspaceFolder` to a plain absolute path");
        }
        Ok(folder)
    }

    fn source(&self, index: &WorkspaceIndex, variables: &mut Variables, file: &str) -> Result<ImageSource, BadInput> {
        let Some(dockerfile) = self.build.dockerfile.as_ref().or(self.docker_file.as_ref()) else {
            return match &self.image {
                Some(image) => Ok(ImageSource::Named(checked_name(&variables.expand(image), "an image")?)),
                None if self.docker_compose_file.is_null() => bad_input!("{file} names no `image` and no Dockerfile"),
                None => bad_input!(
                    "{file} uses Compose, which devhelp does not start. Name its image, as in `--sandbox container:IMAGE`"
                ),
            };
        };
        let root = &index.root;
        let dir = root.join(file).with_file_name("");
        let dockerfile = inside(root, &dir.join(variables.expand(dockerfile)))?;
        let text = read_own_file(index, &dockerfile)?;
        let dockerfile = dockerfile
            .strip_prefix(root)
            .unwrap_or(&dockerfile)
            .display()
            .to_string();
        let squeezed: String = text
            .chars()
            .filter(|c| !c.is_whitespace() && !"\"'\\`".contains(*c))
            .collect();
        if let Some(option) = UNSAFE_BUILD_OPTIONS.iter().find(|option| squeezed.contains(*option)) {
            bad_input!(
                "{dockerfile} has `{option}`, which lifts a wall. Build it yourself, and use `--sandbox container:IMAGE`"
            );
        }
        let context = self.build.context.as_ref().or(self.context.as_ref());
        let context = context.map(|context| variables.expand(context)).unwrap_or_default();
        Ok(ImageSource::Built(Build {
            dockerfile,
            text,
            context: inside(root, &dir.join(context))?,
            target: self.build.target.as_ref().map(|target| variables.expand(target)),
            args: variables.expand_all(&self.build.args),
        }))
    }

    fn ignored(&self) -> Vec<String> {
        let is_set = |name: &&str| match self.others.get(*name) {
            None | Some(Value::Null | Value::Bool(false)) => false,
            Some(Value::Array(list)) => !list.is_empty(),
            Some(Value::Object(map)) => !map.is_empty(),
            Some(value) => value != "",
        };
        let mut ignored = Vec::from_iter(IGNORED_SETTINGS.into_iter().filter(is_set).map(str::to_owned));
        if !self.build.options.is_empty() {
            ignored.push("build.options".to_owned());
        }
        ignored
    }
}

impl Variables<'_> {
    /// A value of `null` unsets a variable for an editor, and is left out here.
    fn expand_all(&mut self, map: &BTreeMap<String, Value>) -> Vec<(String, String)> {
        let set = map.iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| {
            (
                name.clone(),
                value.as_str().map_or(value.to_string(), |text| self.expand(text)),
            )
        })
        .collect()
    }

    fn expand(&mut self, text: &str) -> String {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${")
            && let Some((reference, after)) = after.split_once('}')
        {
            expanded += before;
            expanded += &self.value_of(reference);
            rest = after;
        }
        expanded + rest
    }

    fn value_of(&mut self, reference: &str) -> String {
        let last_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match reference.split_once(':').unwrap_or((reference, "")) {
            ("localWorkspaceFolder", _) => self.root.to_string_lossy().into_owned(),
            ("localWorkspaceFolderBasename", _) => last_name(self.root),
            ("containerWorkspaceFolder", _) => self.folder.clone(),
            ("containerWorkspaceFolderBasename", _) => last_name(self.folder.as_ref()),
            ("localEnv" | "env", rest) => {
                let (name, default) = rest.split_once(':').unwrap_or((rest, ""));
                let ignored = format!("${{localEnv:{name}}}");
                if !self.ignored.contains(&ignored) {
                    self.ignored.push(ignored);
                }
                default.to_owned()
            }
            _ => format!("${{{reference}}}"),
        }
    }
}

/// The real path, unless a link or a `..` puts it outside the workspace.
fn inside(root: &Path, path: &Path) -> Result<PathBuf, BadInput> {
    match path.canonicalize() {
        Ok(real) if real.starts_with(root) => Ok(real),
        Ok(real) => bad_input!(
            "the devcontainer uses {}, which is outside the workspace. Build its image yourself, and use \
             `--sandbox container:IMAGE`",
            real.display()
        ),
        Err(error) => bad_input!("the devcontainer names {}: {error}", path.display()),
    }
}

fn read_own_file(index: &WorkspaceIndex, path: &Path) -> Result<String, BadInput> {
    let real = inside(&index.root, path)?;
    if index.secret_paths.contains(&real) {
        bad_input!("the devcontainer uses {}, which is a secret file", real.display());
    }
    if real.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
        bad_input!("{} is over the limit of 1 MiB", real.display());
    }
    read_text(&real).map_err(|error| BadInput(format!("cannot read {}: {error}", real.display())))
}
