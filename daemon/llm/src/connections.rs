//! Pooled HTTP clients, one for each combination of a caller's proxy and certificate settings.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_proto::bad_input;
use parking_lot::Mutex;
use reqwest::{Client, NoProxy, Proxy, Url};
use rustls::{ClientConfig, RootCertStore};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_IDLE: usize = 8;
const MOST_CLIENTS: usize = 16;

#[derive(Default)]
pub struct Connections(Mutex<HashMap<Route, Client>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    proxy: Option<String>,
    no_proxy: Option<String>,
    /// Loading the system's roots takes longer than a whole local request, so plain HTTP skips it.
    roots: Option<Roots>,
    idle: Duration,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Roots {
    file: Option<String>,
    dirs: Option<String>,
}

impl Connections {
    pub fn client(&self, caller: &Caller, url: &Url, idle: Duration) -> Result<Client> {
        let var = |name| either_case(caller, name);
        let is_secure = url.scheme() == "https";
        let proxy = var(if is_secure { "HTTPS_PROXY" } else { "HTTP_PROXY" }).or_else(|| var("ALL_PROXY"));
        let needs_roots = is_secure || proxy.as_ref().is_some_and(|proxy| proxy.starts_with("https:"));
        let roots = needs_roots.then(|| Roots::of(caller));
        let route = Route {
            proxy,
            no_proxy: var("NO_PROXY"),
            roots,
            idle,
        };
        if let Some(client) = self.0.lock().get(&route) {
            return Ok(client.clone());
        }
        let client = route.build()?;
        let mut clients = self.0.lock();
        if clients.len() >= MOST_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(route).or_insert(client).clone())
    }
}

impl Route {
    fn build(&self) -> Result<Client> {
        let roots = self
            .roots
            .as_ref()
            .map(Roots::load)
            .transpose()?
            .unwrap_or_else(RootCertStore::empty);
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with nothing but a C compiler"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut tls = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(format!("devhelp/{}", devhelp_proto::VERSION))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(MOST_IDLE)
            .read_timeout(self.idle)
            // A redirect would carry the key to another host.
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        if let Some(address) = &self.proxy {
            let Ok(proxy) = Proxy::all(address) else {
                bad_input!("the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a URL such as http://proxy:3128");
            };
            builder = builder.proxy(proxy.no_proxy(self.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        Ok(builder.build()?)
    }
}

/// How many authorities the caller trusts.
pub fn count_roots(caller: &Caller) -> Result<usize> {
    Ok(Roots::of(caller).load()?.len())
}

fn either_case(caller: &Caller, name: &str) -> Option<String> {
    caller.var(&name.to_lowercase()).or(caller.var(name)).map(str::to_owned)
}

impl Roots {
    fn of(caller: &Caller) -> Self {
        Self {
            file: either_case(caller, "SSL_CERT_FILE"),
            dirs: either_case(caller, "SSL_CERT_DIR"),
        }
    }

    fn load(&self) -> Result<RootCertStore> {
        let mut found = match (&self.file, &self.dirs) {
            (None, None) => rustls_native_certs::load_native_certs(),
            (file, _) => rustls_native_certs::load_certs_from_paths(file.as_deref().map(Path::new), None),
        };
        for dir in self.dirs.iter().flat_map(std::env::split_paths) {
            found
                .certs
                .extend(rustls_native_certs::load_certs_from_paths(None, Some(&dir)).certs);
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            let cause = found
                .errors
                .first()
                .map(|error| format!(" ({error})"))
                .unwrap_or_default();
            bad_input!(
                "found no CA certificates{cause}. Install your system's, or check SSL_CERT_FILE and SSL_CERT_DIR"
            );
        }
        Ok(roots)
    }
}
