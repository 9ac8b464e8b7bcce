//! What a confined command sees of a home directory: toolchains, their caches and their settings.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolKind {
    /// Programs and installed packages, which a command needs to read.
    Programs,
    /// A cache can be filled again, so without an overlay a command gets an empty one of its own.
    Cache,
}

pub struct Toolchain {
    pub kind: ToolKind,
    /// The default location, relative to the home directory.
    pub path: &'static str,
    /// The variable that can name another location.
    pub variable: Option<&'static str>,
    /// The directory is set up even if it does not exist yet, so that what a command writes there lasts.
    pub added_if_missing: bool,
}

const fn tool(path: &'static str) -> Toolchain {
    Toolchain {
        kind: ToolKind::Programs,
        path,
        variable: None,
        added_if_missing: false,
    }
}

const fn cache(path: &'static str) -> Toolchain {
    Toolchain {
        kind: ToolKind::Cache,
        ..tool(path)
    }
}

impl Toolchain {
    const fn moved_by(self, variable: &'static str) -> Self {
        Self {
            variable: Some(variable),
            ..self
        }
    }

    const fn added_if_missing(self) -> Self {
        Self {
            added_if_missing: true,
            ..self
        }
    }
}

/// Commands can write here. Existing entries that no toolchain names are hidden: browsers and logins use it too.
pub const SHARED_CACHE_DIR: &str = ".cache";

pub const TOOLCHAINS: &[Toolchain] = &[
    tool(".asdf").moved_by("ASDF_DATA_DIR"),
    tool(".bun").moved_by("BUN_INSTALL"),
    tool(".cabal"),
    tool(".cache/Cypress").moved_by("CYPRESS_CACHE_FOLDER"),
    tool(".cache/ms-playwright").moved_by("PLAYWRIGHT_BROWSERS_PATH"),
    tool(".cache/node").moved_by("COREPACK_HOME"),
    tool(".cache/puppeteer"),
    tool(".cache/pypoetry/virtualenvs"),
    tool(".cargo").moved_by("CARGO_HOME").added_if_missing(),
    tool(".conda/envs"),
    tool(".deno"),
    tool(".dotnet").moved_by("DOTNET_ROOT"),
    tool(".fnm").moved_by("FNM_DIR"),
    tool(".gem").moved_by("GEM_HOME"),
    tool(".ghcup"),
    tool(".goenv"),
    tool(".jenv"),
    tool(".local/bin").added_if_missing(),
    tool(".local/lib").added_if_missing(),
    tool(".local/pipx"),
    tool(".local/share/fnm"),
    tool(".local/share/gem"),
    tool(".local/share/mise").moved_by("MISE_DATA_DIR"),
    tool(".local/share/pipx").moved_by("PIPX_HOME"),
    tool(".local/share/pnpm").moved_by("PNPM_HOME").added_if_missing(),
    tool(".local/share/pypoetry").moved_by("POETRY_HOME"),
    tool(".local/share/uv").added_if_missing(),
    tool(".local/share/virtualenvs"),
    tool(".local/state/fnm_multishells"),
    tool(".local/state/mise"),
    tool(".m2").added_if_missing(),
    tool(".nix-profile"),
    tool(".nuget/packages"),
    tool(".nvm").moved_by("NVM_DIR"),
    tool(".opam"),
    tool(".pyenv").moved_by("PYENV_ROOT"),
    tool(".rbenv").moved_by("RBENV_ROOT"),
    tool(".rustup").moved_by("RUSTUP_HOME"),
    tool(".rvm"),
    tool(".sdkman").moved_by("SDKMAN_DIR"),
    tool(".virtualenvs"),
    tool(".volta").moved_by("VOLTA_HOME"),
    tool(".yarn").added_if_missing(),
    tool("Library/Caches/ms-playwright"),
    tool("Library/Caches/pypoetry/virtualenvs"),
    tool("Library/Python"),
    tool("Library/pnpm"),
    tool("anaconda3"),
    tool("go/bin").moved_by("GOBIN"),
    tool("go/pkg").added_if_missing(),
    tool("micromamba"),
    tool("miniconda3"),
    tool("miniforge3"),
    cache(".cache/ccache").moved_by("CCACHE_DIR"),
    cache(".cache/composer"),
    cache(".cache/coursier"),
    cache(".cache/deno").moved_by("DENO_DIR"),
    cache(".cache/go-build").moved_by("GOCACHE"),
    cache(".cache/golangci-lint"),
    cache(".cache/node-gyp"),
    cache(".cache/pip").moved_by("PIP_CACHE_DIR"),
    cache(".cache/pnpm"),
    cache(".cache/pre-commit").moved_by("PRE_COMMIT_HOME"),
    cache(".cache/sccache").moved_by("SCCACHE_DIR"),
    cache(".cache/uv").moved_by("UV_CACHE_DIR"),
    cache(".cache/yarn").moved_by("YARN_CACHE_FOLDER"),
    cache(".gradle").moved_by("GRADLE_USER_HOME").added_if_missing(),
    cache(".ivy2"),
    cache(".npm").moved_by("npm_config_cache").added_if_missing(),
];

/// Variables that name a toolchain or a cache with no default location.
pub const TOOL_VARIABLES: [&str; 6] = [
    "GOROOT",
    "GOMODCACHE",
    "JAVA_HOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "ANDROID_HOME",
];
pub const CACHE_VARIABLES: [&str; 1] = ["CARGO_TARGET_DIR"];

/// Variables that list where compilers and interpreters find libraries.
pub const SEARCH_PATH_VARIABLES: &str = "LD_LIBRARY_PATH LD_PRELOAD DYLD_LIBRARY_PATH LIBRARY_PATH CPATH \
    C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CLASSPATH PYTHONPATH NODE_PATH PERL5LIB \
    RUBYLIB GEM_PATH R_LIBS PIP_FIND_LINKS UV_FIND_LINKS";

/// Variables that name certificates to trust.
pub const CERTIFICATE_VARIABLES: [&str; 8] = [
    "NIX_SSL_CERT_FILE",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
];

/// Files and folders that are hidden inside any toolchain's directory.
pub const CREDENTIAL_FILES: [&str; 8] = [
    "credentials",
    "credentials.toml",
    ".credentials",
    "auth.toml",
    "auth.json",
    "settings.xml",
    "settings-security.xml",
    "_logs",
];

/// Settings files in the home directory, which are shown without their credentials.
pub const HOME_SETTINGS: &[&str] = &[
    ".bunfig.toml",
    ".config/husky/init.sh",
    ".config/git/ignore",
    ".config/git/attributes",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/pypoetry/config.toml",
    ".config/go/env",
    ".config/mise/config.toml",
    ".asdfrc",
    ".tool-versions",
    ".python-version",
    ".nvmrc",
    ".condarc",
    ".gemrc",
    ".bundle/config",
];

/// Tools look for these in every folder above a project.
pub const INHERITED_SETTINGS: &str = ".editorconfig .clang-format .prettierrc .prettierrc.json rustfmt.toml \
    .rustfmt.toml ruff.toml .ruff.toml .tool-versions mise.toml .mise.toml .nvmrc .node-version .python-version \
    .ruby-version rust-toolchain rust-toolchain.toml .cargo/config.toml go.work";

/// The folders inside a toolchain's directory where installing dependencies puts packages.
pub const PACKAGE_STORES: [&str; 7] = [
    "registry",
    "git",
    "mod",
    "sumdb",
    "repository",
    "store",
    "install/cache",
];
