//! Notices that a confined command is a server, whose address nobody outside its sandbox could open.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;
use tokio::sync::watch;

/// A test suite names addresses too, but goes on printing.
const QUIET: Duration = Duration::from_secs(2);
/// A server announces itself early.
pub const SEARCHED_BYTES: u64 = 64 << 10;

/// The address that the output has named, if any. It is sent again with each piece of output.
pub type Sighting = watch::Receiver<Option<String>>;

pub fn address_in(output: &[u8]) -> Option<String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):\d{2,5}|[Ll]istening on (?:port |:)\d{2,5}")
            .expect("it is valid")
    });
    // Most output has none of these, and then the pattern is never even compiled.
    let may_hold = ["localhost:", "0.1:", "0.0:", "]:", "istening on"]
        .iter()
        .any(|mark| memchr::memmem::find(output, mark.as_bytes()).is_some());
    may_hold
        .then(|| ADDRESS.find(output))
        .flatten()
        .map(|found| String::from_utf8_lossy(found.as_bytes()).into_owned())
}

/// Resolves once an address has been named and the output has then gone quiet.
pub async fn settled(mut sighting: Sighting) -> Option<String> {
    sighting.wait_for(Option::is_some).await.ok()?;
    while let Ok(changed) = tokio::time::timeout(QUIET, sighting.changed()).await {
        changed.ok()?;
    }
    sighting.borrow().clone()
}

pub fn advice(address: &str) -> String {
    format!(
        "It seems to be a server ({address}), which nobody can open in the sandbox. `devhelp run TASK --background` starts it as a job."
    )
}
