//! Finds a server's address, in what it prints and among the ports that it listens on.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, OnceLock};

use devhelp_sandbox::process::ProcessTree;
use memchr::memmem;
use regex::bytes::Regex;
use tokio::task::block_in_place;

/// Linux hands out the ports from here on to whoever asks for any free one, as tests and build tools do.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let prefix = r"(https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):|[Ll]istening on (?:port |:)";
    // Vite prints its port in bold.
    Regex::new(&format!(r"(?-u)(?:{prefix})(?:\x1b\[\d+m)?(\d{{2,5}})")).expect("the pattern is valid")
});
/// Every match of [`ADDRESS`] contains one of these. Most output has none, and then the pattern is never compiled.
const ADDRESS_FRAGMENTS: [&str; 5] = ["localhost:", "0.1:", "0.0:", "]:", "istening on"];

/// An address on this machine.
#[derive(Clone)]
pub struct Address {
    /// Such as `http://`. Empty if the server has not said what it speaks.
    scheme: String,
    pub port: u16,
}

impl Address {
    /// The first address that `output` names.
    pub fn printed_in(output: &[u8]) -> Option<Self> {
        let may_match = ADDRESS_FRAGMENTS
            .iter()
            .any(|fragment| memmem::find(output, fragment.as_bytes()).is_some());
        if !may_match {
            return None;
        }
        let found = ADDRESS.captures(output)?;
        let text_of = |group| String::from_utf8_lossy(found.get(group).map_or(&[], |part| part.as_bytes()));
        Some(Self {
            scheme: text_of(1).into_owned(),
            port: text_of(2).parse().ok()?,
        })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}localhost:{}", self.scheme, self.port)
    }
}

/// Looks at the ports of a command, once it has started.
#[derive(Clone, Default)]
pub struct PortWatcher(Arc<OnceLock<ProcessTree>>);

impl PortWatcher {
    pub fn watch(&self, processes: ProcessTree) {
        self.0.get_or_init(|| processes);
    }

    pub fn listens_on(&self, port: u16) -> bool {
        self.0
            .get()
            .is_some_and(|processes| block_in_place(|| processes.listening_ports().contains(&port)))
    }

    /// Where the command listens now: the first of the `likely` addresses that is open, or else its lowest fixed port.
    pub fn open_address(&self, likely: impl IntoIterator<Item = Address>) -> Option<Address> {
        let processes = self.0.get()?;
        let ports: BTreeSet<u16> = block_in_place(|| processes.listening_ports());
        if let Some(address) = likely.into_iter().find(|address| ports.contains(&address.port)) {
            return Some(address);
        }
        let port = ports.into_iter().find(|port| *port < FIRST_EPHEMERAL_PORT)?;
        Some(Address {
            scheme: String::new(),
            port,
        })
    }
}
