//! Tells whether a host, a URL or a connection string leads to this machine.

use std::net::IpAddr;

use devhelp_workspace::words::is_listed;

/// The keys of a connection string that say where the server is. `Data Source` is known by its last word.
const HOST_KEYS: &str = "host hostaddr hostname server servername source addr address service endpoint socket";
const FILE_SCHEMES: &str = "sqlite sqlite3 spatialite duckdb file";
const FILE_EXTENSIONS: &str = "db db3 sqlite sqlite3 duckdb sql json yml yaml toml";

/// `address` is a host with an optional port, or the path of a socket. No address at all means this machine.
pub fn is_local_host(address: &str) -> bool {
    let address = address.trim();
    if address.is_empty() || address.starts_with('/') {
        // The socket of Google's Cloud SQL proxy leads to the cloud, and Oracle writes a host as `//host`.
        return !address.contains("/cloudsql") && !address.starts_with("//");
    }
    let host = match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next().unwrap_or(bracketed),
        None if address.matches(':').count() == 1 => address.split(':').next().unwrap_or(address),
        None => address,
    };
    match host.parse::<IpAddr>() {
        Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
        Err(_) => host.is_empty() || host.eq_ignore_ascii_case("localhost") || host.ends_with(".localhost"),
    }
}

/// `None` if `text` is neither a URL nor a connection string that names a host.
pub fn is_local_connection(text: &str) -> Option<bool> {
    let mut hosts = hosts_in_pairs(text);
    if let Some((scheme, rest)) = text.split_once("://") {
        // `sqlite+libsql` is reached over the network.
        if is_listed(scheme, FILE_SCHEMES) || is_listed(scheme, "sqlite+aiosqlite sqlite+pysqlite") {
            return Some(true);
        }
        let authority = rest.split(['/', '?', ';']).next().unwrap_or(rest);
        let after_login = authority.rsplit('@').next().unwrap_or(authority);
        // Go's MySQL driver writes `user@tcp(host)/name`.
        let listed = after_login.trim_start_matches("tcp(").trim_end_matches(')');
        hosts.extend(listed.split(','));
    } else if let Some((_, rest)) = text.split_once("@tcp(").or(text.split_once("@unix(")) {
        hosts.extend(rest.split(')').next());
    }
    let is_local = |host: &&str| is_local_host(&host.replace("%2F", "/")) || is_file(host);
    (!hosts.is_empty()).then(|| hosts.iter().all(is_local))
}

/// Whether `text` names a file, as `./data`, `app.sqlite3` and `file:dev.db` do.
pub fn is_file(text: &str) -> bool {
    let has_scheme = text.split(':').any(|part| is_listed(part, FILE_SCHEMES));
    let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
    let has_extension = is_listed(extension, FILE_EXTENSIONS) && !text.contains(['@', ':']);
    has_scheme || has_extension || text == ":memory:" || ["./", "../", "~/"].iter().any(|start| text.starts_with(start))
}

/// The hosts of `host=a dbname=b`, of `Server=a;Database=b`, and of a URL's query.
fn hosts_in_pairs(text: &str) -> Vec<&str> {
    let mut hosts = Vec::new();
    for (before, after) in text.split('=').zip(text.split('=').skip(1)) {
        let mut words = before.trim_end().rsplit(|c: char| !c.is_ascii_alphabetic());
        if !is_listed(&words.next().unwrap_or_default().to_lowercase(), HOST_KEYS) {
            continue;
        }
        let value = after.trim_start().split([' ', ';', '&']).next().unwrap_or_default();
        let listed = value.trim_matches(['"', '\'']).trim_start_matches("tcp:").split(',');
        // SQL Server writes the port after a comma.
        hosts.extend(listed.filter(|host| host.parse::<u16>().is_err()));
    }
    hosts
}
