//! `doctor`. The client checks the daemon and its service, and the daemon checks everything else.

use anyhow::Result;
use devhelp_proto::home::Home;
use devhelp_proto::text::{inert, visible};
use devhelp_proto::v1::{Check, CheckState, DiagnoseRequest};
use devhelp_proto::{VERSION, exit, wire};

use super::Invocation;
use crate::connect::{self, Connection};
use crate::render::{BAD, GOOD, WARNING};
use crate::screen::{self, Capabilities};
use crate::{error, service, wrap};

const INDENT: &str = "    ";

pub async fn run(invocation: &Invocation, model: Option<String>, engine: Option<String>) -> Result<u8> {
    let request = DiagnoseRequest {
        caller: Some(invocation.caller()?),
        model,
        engine,
    };
    let connection = connect::connect(&invocation.home).await;
    let mut checks = vec![check_daemon(&connection), check_service(&invocation.home)];
    if let Ok(mut running) = connection {
        let reply = running.client.diagnose(request).await?.into_inner();
        checks.extend(reply.checks);
    }

    if invocation.global.json {
        screen::json_line(&checks)?;
    } else {
        screen::out(checks.iter().map(format_check).collect::<String>())?;
    }
    let has_fault = checks.iter().any(|check| check.typed_state() == CheckState::Fault);
    Ok(if has_fault { exit::FAILED } else { exit::DONE })
}

fn check_daemon(connection: &Result<Connection>) -> Check {
    let status = match connection {
        Ok(running) => &running.status,
        Err(error) => {
            return check(
                "daemon",
                CheckState::Fault,
                error::message(error),
                "The other checks need the daemon.",
            );
        }
    };
    if status.version != VERSION {
        let found = format!("version {}, and this client is {VERSION}", status.version);
        let fix = "Install both binaries of one version, then run `devhelp daemon stop`.";
        return check("daemon", CheckState::Warning, found, fix);
    }
    check(
        "daemon",
        CheckState::Ok,
        format!("version {VERSION}, pid {}", status.pid),
        "",
    )
}

fn check_service(home: &Home) -> Check {
    if !service::is_installed(home) {
        return check(
            "service",
            CheckState::Ok,
            "not installed, and not needed".to_owned(),
            "",
        );
    }
    match connect::daemon_executable().and_then(|daemon| service::verify(home, &daemon)) {
        Ok(()) => check("service", CheckState::Ok, "installed and loaded".to_owned(), ""),
        Err(error) => {
            let fix = "Run `devhelp daemon install` again, or `devhelp daemon uninstall`.";
            check("service", CheckState::Fault, format!("{error:#}"), fix)
        }
    }
}

fn check(id: &str, state: CheckState, found: String, fix: &str) -> Check {
    Check {
        id: id.to_owned(),
        state: wire::name(state),
        typed_state: state.into(),
        found,
        fix: fix.to_owned(),
    }
}

fn format_check(check: &Check) -> String {
    let Check { id, found, fix, .. } = check;
    let display = Capabilities::of(&std::io::stdout());
    let (mark, style) = match check.typed_state() {
        CheckState::Ok => ("ok ", GOOD),
        CheckState::Warning => ("!  ", WARNING),
        CheckState::Fault | CheckState::Unspecified => ("BAD", BAD),
    };
    let line = format!("{mark} {id}: {}", visible(found));
    // The line is wrapped before its mark is styled, because escape sequences would count as width.
    let wrapped = wrap::sentence(&line, INDENT, display.columns);
    let mut text = format!("{}{}\n", display.styled(mark, style), &wrapped[mark.len()..]);

    // Any commands in a fix follow an empty line. They are not wrapped, so that they can be pasted.
    let (advice, commands) = fix.split_once("\n\n").unwrap_or((fix, ""));
    if !advice.is_empty() {
        text += &wrap::sentence(&format!("{INDENT}{}", visible(advice)), INDENT, display.columns);
        text.push('\n');
    }
    if !commands.is_empty() {
        text += &format!("\n{}\n\n", inert(commands));
    }
    text
}
