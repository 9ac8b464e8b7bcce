//! `doctor`. The daemon and its service are checked from here, and the rest by the daemon.

use anyhow::Result;
use devhelp_proto::text::visible;
use devhelp_proto::v1::{Check, DiagnoseRequest};
use devhelp_proto::{VERSION, exit};

use super::Invocation;
use crate::render::{BAD, GOOD, WARNING};
use crate::screen::{self, Look};
use crate::{connect, service, wrap};

const INDENT: &str = "    ";

pub async fn examine(invocation: &Invocation, model: Option<String>) -> Result<u8> {
    let (home, caller) = (&invocation.home, invocation.caller(None)?);
    let mut checks = Vec::new();
    let connected = connect::connect(home).await;
    checks.push(match &connected {
        Ok(running) if running.status.version == VERSION => check(
            "daemon",
            "ok",
            format!("version {VERSION}, pid {}", running.status.pid),
            "",
        ),
        Ok(running) => {
            let found = format!("version {}, and this client is {VERSION}", running.status.version);
            check(
                "daemon",
                "warning",
                found,
                "Install both binaries of one version, then run `devhelp daemon stop`.",
            )
        }
        Err(error) => check(
            "daemon",
            "fault",
            crate::explain(error).0,
            "The other checks need the daemon.",
        ),
    });
    checks.push(
        match service::is_installed(home).then(|| service::verify(home, &connect::daemon_executable()?)) {
            None => check("service", "ok", "not installed, and not needed".to_owned(), ""),
            Some(Ok(())) => check("service", "ok", "installed and loaded".to_owned(), ""),
            Some(Err(error)) => check(
                "service",
                "fault",
                format!("{error:#}"),
                "Run `devhelp daemon install` again, or `devhelp daemon uninstall`.",
            ),
        },
    );
    if let Ok(mut running) = connected {
        checks.extend(
            running
                .client
                .diagnose(DiagnoseRequest { caller, model })
                .await?
                .into_inner()
                .checks,
        );
    }
    match invocation.global.json {
        true => screen::json_line(&checks)?,
        false => screen::out(checks.iter().map(describe).collect::<String>())?,
    }
    Ok(if checks.iter().any(|check| check.state == "fault") {
        exit::FAILED
    } else {
        exit::DONE
    })
}

fn check(id: &str, state: &str, found: String, fix: &str) -> Check {
    Check {
        id: id.to_owned(),
        state: state.to_owned(),
        found,
        fix: fix.to_owned(),
    }
}

fn describe(Check { id, state, found, fix }: &Check) -> String {
    let look = Look::of(&std::io::stdout());
    let (mark, style) = match state.as_str() {
        "ok" => ("ok ", GOOD),
        "warning" => ("!  ", WARNING),
        _ => ("BAD", BAD),
    };
    let line = format!("{mark} {id}: {}", visible(found));
    let line = wrap::sentence(&line, INDENT, look.columns);
    let mut text = format!("{}{}\n", look.styled(mark, style), &line[mark.len()..]);
    // Commands follow an empty line, and stay as they are so that they can be pasted.
    let (advice, commands) = fix.split_once("\n\n").unwrap_or((fix, ""));
    if !advice.is_empty() {
        text += &format!(
            "{}\n",
            wrap::sentence(&format!("{INDENT}{}", visible(advice)), INDENT, look.columns)
        );
    }
    if !commands.is_empty() {
        text += &format!("\n{}\n\n", devhelp_proto::text::inert(commands));
    }
    text
}
