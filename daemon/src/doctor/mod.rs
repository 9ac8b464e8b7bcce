//! `devhelp doctor`: tries each part of the set-up, and says how to fix what fails.

mod check;
mod engines;
mod sandbox;

use anyhow::Result;
use devhelp_agent::{BUILTIN, Model};
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_gate::RequestEnv;
use devhelp_llm::{Failure, FailureKind};
use devhelp_proto::home::Home;
use devhelp_proto::text::count;
use devhelp_rank::Hub;
use devhelp_workspace::root::Workspace;
use tokio::task::block_in_place;

pub use self::check::{Check, State};
use crate::state::Daemon;

pub async fn diagnose(
    daemon: &Daemon,
    caller: Caller,
    model_name: Option<&str>,
    engine: Option<&str>,
) -> Result<Vec<Check>> {
    let mut checks = block_in_place(|| {
        vec![
            check_audit_log(daemon),
            check_certificates(&caller),
            check_embedding(&caller),
        ]
    });

    let config = block_in_place(|| check_config(&daemon.home));
    let has_config_fault = matches!(config.state, State::Fault);
    checks.push(config);
    if has_config_fault {
        return Ok(checks);
    }

    // If the workspace cannot be loaded, the sandbox and the model are tried in an empty folder.
    let empty_dir = block_in_place(tempfile::tempdir)?;
    let env = match daemon.request_env(caller.clone()).await {
        Ok(env) => {
            checks.push(check_workspace(&env));
            env
        }
        Err(error) => {
            checks.push(block_in_place(|| unusable_workspace(&caller, &error)));
            let dir = empty_dir.path().to_owned();
            daemon.request_env(Caller { dir, ..caller }).await?
        }
    };
    checks.push(sandbox::check(daemon, &env).await);
    checks.extend(engines::check(&env, engine).await);
    checks.extend(check_model_and_key(daemon, &env, model_name).await);

    for check in &mut checks {
        check.found = env.masker().mask(&check.found);
    }
    Ok(checks)
}

fn check_audit_log(daemon: &Daemon) -> Check {
    match daemon.audit.sync() {
        Ok(()) => Check::ok("audit", daemon.audit.current().display()),
        Err(error) => Check::fault("audit", &error).with_fix("Nothing runs until that is a file that you can write."),
    }
}

fn check_certificates(caller: &Caller) -> Check {
    let source = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .into_iter()
        .find(|name| caller.var(name).is_some())
        .unwrap_or("the system");
    match devhelp_llm::count_roots(caller) {
        Ok(roots) => Check::ok("certificates", format!("{} from {source}", count(roots as u64, "root"))),
        Err(error) => Check::fault("certificates", &error),
    }
}

fn check_embedding(caller: &Caller) -> Check {
    match Hub::of(caller) {
        Some(hub) if hub.cached().is_some() => Check::ok("embedding", "the model is downloaded"),
        Some(hub) if !hub.is_offline => Check::ok("embedding", "the model is downloaded on first need"),
        _ => Check::warning("embedding", "no model can be had, so tasks are ranked by keywords only")
            .with_fix("Unset HF_HUB_OFFLINE, or name a cache that has the model in HF_HUB_CACHE."),
    }
}

fn check_config(home: &Home) -> Check {
    if let Err(error) = Config::load(home) {
        return Check::new("config", State::Fault, error)
            .with_fix("Mend that line, then run `devhelp doctor` again for the model and the sandbox.");
    }
    let path = Config::path(home);
    if path.exists() {
        Check::ok("config", path.display())
    } else {
        Check::ok("config", format!("{} is absent, and not needed", path.display()))
    }
}

fn check_workspace(env: &RequestEnv) -> Check {
    let catalog = env.catalog();
    let tasks = count(catalog.listed().count() as u64, "task");
    let found = format!("{tasks} in {}", env.workspace().root.display());
    if catalog.problems.is_empty() {
        return Check::ok("workspace", found);
    }
    Check::warning("workspace", format!("{found}. Skipped {}", catalog.problems.join("; ")))
        .with_fix("Mend those files to get their tasks.")
}

/// Running the doctor in a folder that is no workspace is only a warning.
fn unusable_workspace(caller: &Caller, error: &anyhow::Error) -> Check {
    if Workspace::of(caller).is_ok() {
        Check::fault("workspace", error)
    } else {
        Check::warning("workspace", format!("{error:#}"))
    }
}

async fn check_model_and_key(daemon: &Daemon, env: &RequestEnv, model_name: Option<&str>) -> Vec<Check> {
    let model = match Model::select(model_name, None, env) {
        Ok(model) => model,
        Err(error) => return vec![Check::fault("model", &error)],
    };
    let Some(hosted) = model.hosted() else {
        let found = format!("{BUILTIN}, which needs no key. For a full agent, set ANTHROPIC_API_KEY or pass --model");
        return vec![Check::ok("model", found)];
    };

    let endpoint = format!("{} at {}", hosted.name, hosted.url().origin().ascii_serialization());
    match hosted.probe(&daemon.agents.connections, &env.caller).await {
        Ok(()) => vec![
            Check::ok("model", format!("{endpoint} answers")),
            Check::ok("key", "accepted"),
        ],
        Err(error) if matches!(Failure::kind_of(&error), Some(FailureKind::Key | FailureKind::Quota)) => vec![
            Check::ok("model", format!("{endpoint} is in reach")),
            Check::fault("key", &error),
        ],
        Err(error) => vec![Check::fault("model", &error)],
    }
}
