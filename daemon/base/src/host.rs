//! The hosts that a user names in advance, for a confined command to connect to.

/// The name of this machine, however it was written.
pub const LOCALHOST: &str = "localhost";
/// For an error, after "takes".
pub const EXAMPLES: &str = "a name such as pypi.org or pypi.org:443, or a local port such as localhost:5432";

/// Returns `HOST` or `HOST:PORT`, spelled as a connection's target is. This machine always needs a port.
pub fn parse(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) => (host, Some(port.parse::<u16>().ok()?)),
        None => (text.as_str(), None),
    };
    if [LOCALHOST, "127.0.0.1", "[::1]"].contains(&host) {
        return Some(format!("{LOCALHOST}:{}", port?));
    }

    is_name(host).then(|| port.map_or(host.to_owned(), |port| format!("{host}:{port}")))
}

/// Whether `text` is a plain host name with a dot, and no IP address.
pub fn is_name(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    is_plain
        && text
            .rsplit_once('.')
            .is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_a_name_or_a_local_port() {
        assert_eq!(parse("PyPI.org").unwrap(), "pypi.org");
        assert_eq!(parse("pypi.org:0443").unwrap(), "pypi.org:443");
        assert_eq!(parse("[::1]:5432").unwrap(), "localhost:5432");
        for other in [
            "",
            "localhost",
            "db",
            "192.0.2.1:80",
            "*.org",
            "https://pypi.org",
            "pypi.org:x",
        ] {
            assert_eq!(parse(other), None, "{other}");
        }
    }
}
