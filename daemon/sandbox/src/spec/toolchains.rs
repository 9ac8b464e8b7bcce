//! What a confined command sees of a home directory: toolchains, their caches and their settings.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Programs and installed packages, which a command needs to read.
    Tool,
    /// Can be filled again, so without an overlay a command gets an empty one of its own.
    Cache,
}

pub struct Toolchain {
    pub kind: Kind,
    /// Relative to the home directory.
    pub path: &'static str,
    /// Names another place for it.
    pub variable: Option<&'static str>,
    /// What a command writes here lasts even if the directory does not exist yet.
    pub always: bool,
}

const fn tool(path: &'static str) -> Toolchain {
    Toolchain {
        kind: Kind::Tool,
        path,
        variable: None,
        always: false,
    }
}

const fn cache(path: &'static str) -> Toolchain {
    Toolchain {
        kind: Kind::Cache,
        ..tool(path)
    }
}

impl Toolchain {
    const fn or(self, variable: &'static str) -> Self {
        Self {
            variable: Some(variable),
            ..self
        }
    }

    const fn always(self) -> Self {
        Self { always: true, ..self }
    }
}

/// Shown whole, but for the real entries that no toolchain below names: browsers and logins cache there too.
pub const SHARED_CACHE: &str = ".cache";

pub const TOOLCHAINS: &[Toolchain] = &[
    tool(".asdf").or("ASDF_DATA_DIR"),
    tool(".bun").or("BUN_INSTALL"),
    tool(".cabal"),
    tool(".cache/Cypress").or("CYPRESS_CACHE_FOLDER"),
    tool(".cache/ms-playwright").or("PLAYWRIGHT_BROWSERS_PATH"),
    tool(".cache/node").or("COREPACK_HOME"),
    tool(".cache/puppeteer"),
    tool(".cache/pypoetry/virtualenvs"),
    tool(".cargo").or("CARGO_HOME").always(),
    tool(".conda/envs"),
    tool(".deno"),
    tool(".dotnet").or("DOTNET_ROOT"),
    tool(".fnm").or("FNM_DIR"),
    tool(".gem").or("GEM_HOME"),
    tool(".ghcup"),
    tool(".goenv"),
    tool(".jenv"),
    tool(".local/bin").always(),
    tool(".local/lib").always(),
    tool(".local/pipx"),
    tool(".local/share/fnm"),
    tool(".local/share/gem"),
    tool(".local/share/mise").or("MISE_DATA_DIR"),
    tool(".local/share/pipx").or("PIPX_HOME"),
    tool(".local/share/pnpm").or("PNPM_HOME").always(),
    tool(".local/share/pypoetry").or("POETRY_HOME"),
    tool(".local/share/uv").always(),
    tool(".local/share/virtualenvs"),
    tool(".local/state/fnm_multishells"),
    tool(".local/state/mise"),
    tool(".m2").always(),
    tool(".nix-profile"),
    tool(".nuget/packages"),
    tool(".nvm").or("NVM_DIR"),
    tool(".opam"),
    tool(".pyenv").or("PYENV_ROOT"),
    tool(".rbenv").or("RBENV_ROOT"),
    tool(".rustup").or("RUSTUP_HOME"),
    tool(".rvm"),
    tool(".sdkman").or("SDKMAN_DIR"),
    tool(".virtualenvs"),
    tool(".volta").or("VOLTA_HOME"),
    tool(".yarn").always(),
    tool("Library/Caches/ms-playwright"),
    tool("Library/Caches/pypoetry/virtualenvs"),
    tool("Library/Python"),
    tool("Library/pnpm"),
    tool("anaconda3"),
    tool("go/bin").or("GOBIN"),
    tool("go/pkg").always(),
    tool("micromamba"),
    tool("miniconda3"),
    tool("miniforge3"),
    cache(".cache/ccache").or("CCACHE_DIR"),
    cache(".cache/composer"),
    cache(".cache/coursier"),
    cache(".cache/deno").or("DENO_DIR"),
    cache(".cache/go-build").or("GOCACHE"),
    cache(".cache/golangci-lint"),
    cache(".cache/node-gyp"),
    cache(".cache/pip").or("PIP_CACHE_DIR"),
    cache(".cache/pnpm"),
    cache(".cache/pre-commit").or("PRE_COMMIT_HOME"),
    cache(".cache/sccache").or("SCCACHE_DIR"),
    cache(".cache/uv").or("UV_CACHE_DIR"),
    cache(".cache/yarn").or("YARN_CACHE_FOLDER"),
    cache(".gradle").or("GRADLE_USER_HOME").always(),
    cache(".ivy2"),
    cache(".npm").or("npm_config_cache").always(),
];

/// Variables that name a toolchain with no usual place.
pub const OTHER_TOOLS: [&str; 6] = [
    "GOROOT",
    "GOMODCACHE",
    "JAVA_HOME",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "ANDROID_HOME",
];
pub const OTHER_CACHES: [&str; 1] = ["CARGO_TARGET_DIR"];

/// Variables that list where compilers and interpreters find libraries.
pub const SEARCH_PATHS: &str = "LD_LIBRARY_PATH LD_PRELOAD DYLD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH \
    CPLUS_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH CLASSPATH PYTHONPATH NODE_PATH PERL5LIB RUBYLIB GEM_PATH \
    R_LIBS PIP_FIND_LINKS UV_FIND_LINKS";

/// Variables that name certificates to trust.
pub const CERTIFICATES: [&str; 8] = [
    "NIX_SSL_CERT_FILE",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
];

/// Hidden inside any toolchain's directory.
pub const CREDENTIALS: [&str; 8] = [
    "credentials",
    "credentials.toml",
    ".credentials",
    "auth.toml",
    "auth.json",
    "settings.xml",
    "settings-security.xml",
    "_logs",
];

/// Shown without their credentials.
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

/// Inside any toolchain's directory: where installing dependencies puts packages.
pub const PACKAGE_STORES: [&str; 7] = [
    "registry",
    "git",
    "mod",
    "sumdb",
    "repository",
    "store",
    "install/cache",
];
