//! Turns an error into a message and an exit code.

use devhelp_proto::exit::{self, BadInput};
use devhelp_proto::text::inert;
use tonic::{Code, Status};

use crate::{screen, wrap};

const DAEMON_TOO_OLD: &str = "the running daemon is too old for this. Run `devhelp daemon stop` once it is idle";
const DAEMON_LOST: &str = "lost the daemon, which ends whatever it was running. Sessions are kept: \
    `devhelp --continue \"go on\"` goes on, and `devhelp daemon logs` may say why";

/// Prints an error to stderr and returns its exit code. No other code prints errors.
pub fn report(error: &anyhow::Error) -> u8 {
    if screen::is_closed_pipe(error) {
        return exit::DONE;
    }
    let text = format!("devhelp: {}", inert(&message(error)));
    let columns = screen::columns(std::io::stderr());
    for line in text.lines() {
        screen::note(&wrap::sentence(line, "  ", columns));
    }
    exit_code(error)
}

/// Returns the text that describes an error to a user or a model.
pub fn message(error: &anyhow::Error) -> String {
    let Some(status) = error.downcast_ref::<Status>() else {
        return format!("{error:#}");
    };
    match status.code() {
        Code::InvalidArgument | Code::FailedPrecondition => status.message().to_owned(),
        Code::Unimplemented => DAEMON_TOO_OLD.to_owned(),
        _ => DAEMON_LOST.to_owned(),
    }
}

fn exit_code(error: &anyhow::Error) -> u8 {
    let is_bad_input = match error.downcast_ref::<Status>() {
        Some(status) => status.code() == Code::InvalidArgument,
        None => error.is::<BadInput>(),
    };
    if is_bad_input { exit::BAD_INPUT } else { exit::FAILED }
}
