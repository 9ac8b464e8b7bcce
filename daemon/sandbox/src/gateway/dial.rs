//! Connects to a target that was allowed, through the caller's proxy if they have one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Result, anyhow, bail, ensure};
use devhelp_base::caller::Caller;
use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;

use super::Target;

const HTTP_PORT: u16 = 80;

pub struct Dialer {
    /// A setting that cannot be read fails each connection, so that none goes around the proxy.
    proxies: Result<Matcher, String>,
}

impl Dialer {
    pub fn new(caller: &Caller) -> Self {
        let setting = |name: &str| {
            let value = caller
                .var(&name.to_uppercase())
                .filter(|value| !value.is_empty())
                .or(caller.var(name));
            value.unwrap_or_default().to_owned()
        };
        let proxies = Matcher::builder()
            .all(setting("all_proxy"))
            .http(setting("http_proxy"))
            .https(setting("https_proxy"))
            .no(setting("no_proxy"))
            .build_strict()
            .map_err(|error| error.to_string());
        Self { proxies }
    }

    pub async fn dial(&self, target: &Target) -> Result<TcpStream> {
        if target.is_local() {
            return Ok(TcpStream::connect(&addresses_of(target).await?[..]).await?);
        }
        let scheme = if target.port == HTTP_PORT { "http" } else { "https" };
        let uri: Uri = format!("{scheme}://{target}").parse()?;
        let proxies = self.proxies.as_ref().map_err(|error| anyhow!("{error}"))?;
        if let Some(proxy) = proxies.intercept(&uri) {
            return through(&proxy, uri).await;
        }
        Ok(TcpStream::connect(&addresses_of(target).await?[..]).await?)
    }
}

/// Where a connection to `target` may go.
pub async fn addresses_of(target: &Target) -> Result<Vec<SocketAddr>> {
    if target.is_local() {
        let loopback = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
        return Ok(loopback.map(|ip| SocketAddr::new(ip, target.port)).to_vec());
    }
    // Whoever owns a name chooses its address, so a yes to it must not lead to this machine's own services.
    let mut addresses: Vec<SocketAddr> = lookup_host((target.host.as_str(), target.port)).await?.collect();
    addresses.retain(|address| is_elsewhere(address.ip()) && !is_own_interface(*address));
    ensure!(!addresses.is_empty(), "the name leads only to this machine");
    Ok(addresses)
}

async fn through(proxy: &Intercept, target: Uri) -> Result<TcpStream> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    match proxy.uri().scheme_str().unwrap_or_default() {
        "http" => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            Ok(tunnel.call(target).await?.into_inner())
        }
        "socks5" | "socks5h" => {
            let mut socks = SocksV5::new(proxy.uri().clone(), connector);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            Ok(socks.call(target).await?.into_inner())
        }
        scheme => bail!("a proxy of the kind {scheme} is not supported here"),
    }
}

/// A link-local address counts as this machine's, since that is where a cloud keeps the machine's credentials.
fn is_elsewhere(ip: IpAddr) -> bool {
    let is_link_local = match ip.to_canonical() {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !is_link_local && !ip.to_canonical().is_loopback() && !ip.to_canonical().is_unspecified()
}

/// Connecting a UDP socket sends nothing. It only picks the address from which `address` would be reached.
fn is_own_interface(address: SocketAddr) -> bool {
    let any = if address.is_ipv4() {
        IpAddr::from(Ipv4Addr::UNSPECIFIED)
    } else {
        Ipv6Addr::UNSPECIFIED.into()
    };
    let source =
        std::net::UdpSocket::bind((any, 0)).and_then(|socket| socket.connect(address).and(socket.local_addr()));
    source.is_ok_and(|source| source.ip().to_canonical() == address.ip().to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_not_lead_to_this_machine() {
        for own in [
            "127.0.0.1",
            "127.9.9.9",
            "0.0.0.0",
            "::1",
            "::ffff:127.0.0.1",
            "169.254.1.1",
            "fe80::1",
        ] {
            assert!(!is_elsewhere(own.parse().unwrap()), "{own}");
        }
        for other in ["192.0.2.1", "10.0.0.5", "2001:db8::1"] {
            assert!(is_elsewhere(other.parse().unwrap()), "{other}");
        }
    }
}
