//! Pooled HTTP clients, one for each combination of a caller's proxy and certificate settings.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_proto::bad_input;
use parking_lot::Mutex;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url};
use rustls::{ClientConfig, RootCertStore};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 8;
const MAX_CLIENTS: usize = 16;

#[derive(Default)]
pub struct Connections {
    clients: Mutex<HashMap<ClientSettings, Client>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ClientSettings {
    proxy: Option<String>,
    no_proxy: Option<String>,
    /// This is `None` for plain HTTP, because loading the root certificates takes longer than a whole local request.
    roots: Option<RootCertPaths>,
    idle_timeout: Duration,
}

/// Where the trusted root certificates are. If neither path is set, the system's certificates are used.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RootCertPaths {
    file: Option<String>,
    /// A list of directories, separated as in `PATH`.
    dirs: Option<String>,
}

impl Connections {
    /// Returns a client for `url`, whose requests fail after `idle_timeout` without data.
    pub fn client(&self, caller: &Caller, url: &Url, idle_timeout: Duration) -> Result<Client> {
        let settings = ClientSettings::new(caller, url, idle_timeout);
        if let Some(client) = self.clients.lock().get(&settings) {
            return Ok(client.clone());
        }

        tracing::debug!(
            uses_proxy = settings.proxy.is_some(),
            uses_tls = settings.roots.is_some(),
            "building an HTTP client"
        );
        let client = settings.builder()?.build()?;
        let mut clients = self.clients.lock();
        if clients.len() >= MAX_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(settings).or_insert(client).clone())
    }

    /// A client of its own for `url`, which looks up no address for that host and takes only `addresses`.
    pub fn client_for_addresses(
        &self,
        caller: &Caller,
        url: &Url,
        addresses: &[SocketAddr],
        idle_timeout: Duration,
    ) -> Result<Client> {
        let mut settings = ClientSettings::new(caller, url, idle_timeout);
        if addresses.iter().any(|address| address.ip().is_loopback()) {
            settings.proxy = None;
        }
        let builder = settings.builder()?;
        Ok(builder
            .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses)
            .build()?)
    }
}

impl ClientSettings {
    fn new(caller: &Caller, url: &Url, idle_timeout: Duration) -> Self {
        let is_https = url.scheme() == "https";
        let proxy_variable = if is_https { "HTTPS_PROXY" } else { "HTTP_PROXY" };
        let proxy = var_in_either_case(caller, proxy_variable).or_else(|| var_in_either_case(caller, "ALL_PROXY"));
        let uses_tls = is_https || proxy.as_ref().is_some_and(|proxy| proxy.starts_with("https:"));
        Self {
            proxy,
            no_proxy: var_in_either_case(caller, "NO_PROXY"),
            roots: uses_tls.then(|| RootCertPaths::of(caller)),
            idle_timeout,
        }
    }

    fn builder(&self) -> Result<ClientBuilder> {
        let mut builder = Client::builder()
            .tls_backend_preconfigured(self.tls_config()?)
            .user_agent(format!("devhelp/{}", devhelp_proto::VERSION))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST)
            .read_timeout(self.idle_timeout)
            // A redirect would carry the key to another host.
            .redirect(reqwest::redirect::Policy::none())
            // The proxy must come from the caller's environment, and reqwest would read the daemon's.
            .no_proxy();
        if let Some(address) = &self.proxy {
            let Ok(proxy) = Proxy::all(address) else {
                bad_input!("the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a URL such as http://proxy:3128");
            };
            let exceptions = self.no_proxy.as_deref().and_then(NoProxy::from_string);
            builder = builder.proxy(proxy.no_proxy(exceptions));
        }
        Ok(builder)
    }

    fn tls_config(&self) -> Result<ClientConfig> {
        let roots = match &self.roots {
            Some(paths) => paths.load()?,
            None => RootCertStore::empty(),
        };
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with nothing but a C compiler"
        )]
        let crypto_provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ClientConfig::builder_with_provider(crypto_provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }
}

impl RootCertPaths {
    fn of(caller: &Caller) -> Self {
        Self {
            file: var_in_either_case(caller, "SSL_CERT_FILE"),
            dirs: var_in_either_case(caller, "SSL_CERT_DIR"),
        }
    }

    /// This can read hundreds of files, so the runtime is told to move its other tasks off this thread.
    fn load(&self) -> Result<RootCertStore> {
        tokio::task::block_in_place(|| self.read_files())
    }

    fn read_files(&self) -> Result<RootCertStore> {
        let mut loaded = if self.file.is_none() && self.dirs.is_none() {
            rustls_native_certs::load_native_certs()
        } else {
            rustls_native_certs::load_certs_from_paths(self.file.as_deref().map(Path::new), None)
        };
        for dir in self.dirs.iter().flat_map(std::env::split_paths) {
            let in_dir = rustls_native_certs::load_certs_from_paths(None, Some(&dir));
            loaded.certs.extend(in_dir.certs);
        }

        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(loaded.certs);
        if roots.is_empty() {
            let cause = match loaded.errors.first() {
                Some(error) => format!(" ({error})"),
                None => String::new(),
            };
            bad_input!(
                "found no CA certificates{cause}. Install your system's, or check SSL_CERT_FILE and SSL_CERT_DIR"
            );
        }
        Ok(roots)
    }
}

/// Returns how many root certificates the caller trusts.
pub fn count_roots(caller: &Caller) -> Result<usize> {
    Ok(RootCertPaths::of(caller).load()?.len())
}

/// Reads an environment variable by its lowercase name, or else by `name` as it is given.
fn var_in_either_case(caller: &Caller, name: &str) -> Option<String> {
    caller.var(&name.to_lowercase()).or(caller.var(name)).map(str::to_owned)
}
