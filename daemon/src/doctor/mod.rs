//! `devhelp doctor`: tries each part of the set-up, and says how to mend what fails.

mod sandbox;

use std::path::Path;

use anyhow::Result;
use devhelp_agent::{BUILTIN, Model};
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_gate::RequestEnv;
use devhelp_llm::{Failure, FailureKind};
use devhelp_proto::text::count;
use devhelp_rank::Hub;
use serde::Serialize;

use crate::state::Daemon;

pub struct Check {
    pub id: &'static str,
    pub state: State,
    pub found: String,
    /// Empty where `found` says what to do.
    pub fix: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ok,
    /// devhelp works, and could do more.
    Warning,
    Fault,
}

impl Check {
    fn new(id: &'static str, state: State, found: impl ToString) -> Self {
        Self {
            id,
            state,
            found: found.to_string(),
            fix: String::new(),
        }
    }

    fn of(id: &'static str, tried: Result<String>) -> Self {
        tried.map_or_else(
            |error| Self::new(id, State::Fault, format!("{error:#}")),
            |found| Self::new(id, State::Ok, found),
        )
    }

    fn with_fix(self, fix: impl ToString) -> Self {
        Self {
            fix: fix.to_string(),
            ..self
        }
    }
}

pub async fn diagnose(daemon: &Daemon, caller: Caller, model: Option<&str>) -> Result<Vec<Check>> {
    let mut checks = vec![audit(daemon), certificates(&caller), embedding(&caller)];
    if let Err(error) = Config::load(&daemon.home) {
        let fix = "Mend that line, then run `devhelp doctor` again for the model and the sandbox.";
        checks.push(Check::new("config", State::Fault, error).with_fix(fix));
        return Ok(checks);
    }
    let file = Config::path(&daemon.home);
    let found = format!(
        "{}{}",
        file.display(),
        if file.exists() {
            ""
        } else {
            " is absent, and not needed"
        }
    );
    checks.push(Check::new("config", State::Ok, found));

    // The rest can be tried in any folder.
    let elsewhere = tempfile::tempdir()?;
    let env = match daemon.request_env(caller.clone()).await {
        Ok(env) => {
            checks.push(workspace(&env));
            env
        }
        Err(error) => {
            let is_workspace = devhelp_workspace::root::Workspace::of(&caller).is_ok();
            let state = if is_workspace { State::Fault } else { State::Warning };
            checks.push(Check::new("workspace", state, format!("{error:#}")));
            daemon
                .request_env(Caller {
                    dir: elsewhere.path().to_owned(),
                    ..caller
                })
                .await?
        }
    };
    checks.push(sandbox::check(daemon, &env).await);
    checks.extend(model_and_key(daemon, &env, model).await);
    checks
        .iter_mut()
        .for_each(|check| check.found = env.masker().mask(&check.found));
    Ok(checks)
}

fn audit(daemon: &Daemon) -> Check {
    match daemon.audit.sync() {
        Ok(()) => Check::new("audit", State::Ok, daemon.audit.current().display()),
        Err(error) => Check::new("audit", State::Fault, format!("{error:#}"))
            .with_fix("Nothing runs until that is a file that you can write."),
    }
}

fn certificates(caller: &Caller) -> Check {
    let source = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .into_iter()
        .find(|name| caller.var(name).is_some());
    let found = |roots| {
        format!(
            "{} from {}",
            count(roots as u64, "root"),
            source.unwrap_or("the system")
        )
    };
    Check::of("certificates", devhelp_llm::count_roots(caller).map(found))
}

fn embedding(caller: &Caller) -> Check {
    match Hub::of(caller) {
        Some(hub) if hub.cached().is_some() => Check::new("embedding", State::Ok, "the model is downloaded"),
        Some(hub) if !hub.is_offline => Check::new("embedding", State::Ok, "the model is downloaded on first need"),
        _ => Check::new(
            "embedding",
            State::Warning,
            "no model can be had, so tasks are ranked by keywords only",
        )
        .with_fix("Unset HF_HUB_OFFLINE, or name a cache that has the model in HF_HUB_CACHE."),
    }
}

fn workspace(env: &RequestEnv) -> Check {
    let (catalog, root): (_, &Path) = (env.catalog(), &env.workspace().root);
    let found = format!(
        "{} in {}",
        count(catalog.listed().count() as u64, "task"),
        root.display()
    );
    match &catalog.problems[..] {
        [] => Check::new("workspace", State::Ok, found),
        problems => Check::new(
            "workspace",
            State::Warning,
            format!("{found}. Skipped {}", problems.join("; ")),
        )
        .with_fix("Mend those files to get their tasks."),
    }
}

async fn model_and_key(daemon: &Daemon, env: &RequestEnv, name: Option<&str>) -> Vec<Check> {
    let model = match Model::select(name, None, env) {
        Ok(model) => model,
        Err(error) => return vec![Check::of("model", Err(error))],
    };
    let Some(hosted) = model.hosted() else {
        let found = format!("{BUILTIN}, which needs no key. For a full agent, set ANTHROPIC_API_KEY or pass --model");
        return vec![Check::new("model", State::Ok, found)];
    };
    let place = format!("{} at {}", hosted.name, hosted.url().origin().ascii_serialization());
    match hosted.probe(&daemon.agents.connections, &env.caller).await {
        Ok(()) => {
            vec![
                Check::new("model", State::Ok, format!("{place} answers")),
                Check::new("key", State::Ok, "accepted"),
            ]
        }
        Err(error) if matches!(Failure::kind_of(&error), Some(FailureKind::Key | FailureKind::Quota)) => {
            vec![
                Check::new("model", State::Ok, format!("{place} is in reach")),
                Check::of("key", Err(error)),
            ]
        }
        Err(error) => vec![Check::of("model", Err(error))],
    }
}
