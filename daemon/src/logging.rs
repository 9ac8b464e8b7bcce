//! The daemon's log, which goes to stderr.
//!
//! `DEVHELP_LOG=debug` adds a line for each decision. Each line then starts with its spans: the turn or direct run,
//! and the dispatch within it. The spans are at the debug level too, so they cost nothing by default.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const LEVEL_VARIABLE: &str = "DEVHELP_LOG";

/// The name of each of devhelp's crates starts with this.
const OWN_TARGET_PREFIX: &str = "devhelp_";

pub fn init() {
    let requested = std::env::var(LEVEL_VARIABLE).ok().and_then(|name| name.parse().ok());
    let format = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(format)
        .with(filter(requested.unwrap_or(Level::INFO)))
        .init();
}

/// Other crates never log below `INFO`, because an HTTP library's debug lines can hold API keys.
fn filter(level: Level) -> Targets {
    Targets::new()
        .with_target(OWN_TARGET_PREFIX, level)
        .with_default(level.min(Level::INFO))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_devhelps_own_crates_log_debug_lines() {
        let verbose = filter(Level::TRACE);
        assert!(verbose.would_enable(module_path!(), &Level::DEBUG));
        assert!(verbose.would_enable("devhelp_gate::dispatch", &Level::DEBUG));
        assert!(verbose.would_enable("h2::codec", &Level::WARN));
        assert!(!verbose.would_enable("h2::codec", &Level::DEBUG));

        assert!(!filter(Level::INFO).would_enable(module_path!(), &Level::DEBUG));
        assert!(!filter(Level::ERROR).would_enable("h2::codec", &Level::WARN));
    }
}
