//! Tries each engine that the user has named, and the repository's devcontainer.

use devhelp_base::config::engines::Engine;
use devhelp_gate::RequestEnv;
use devhelp_sandbox::engine::devcontainer::Devcontainer;
use futures_util::future::join_all;

use super::{Check, State};

const ID: &str = "engine";

/// `requested` is from `--sandbox`. An engine that only `devhelp.toml` names is not contacted, since that needs trust.
pub async fn check(env: &RequestEnv, requested: Option<&str>) -> Vec<Check> {
    let mut names = Vec::from_iter(Engine::configured(&env.config));
    names.extend(requested.filter(|name| !names.contains(name)));
    let mut checks = join_all(names.iter().map(|name| check_one(env, name))).await;

    if !names.contains(&"container") && Devcontainer::locate(&env.index.root).is_some() {
        // Nobody has asked for it, so devhelp works without it.
        let mut optional = check_one(env, "container").await;
        if let Some(check) = optional.as_mut().filter(|check| matches!(check.state, State::Fault)) {
            check.state = State::Warning;
        }
        checks.push(optional);
    }
    checks.into_iter().flatten().collect()
}

/// `None` for the name of this machine.
async fn check_one(env: &RequestEnv, name: &str) -> Option<Check> {
    let engine = match Engine::named(name, &env.config) {
        Ok(engine) => engine?,
        Err(error) => return Some(Check::new(ID, State::Fault, error)),
    };
    Some(
        match devhelp_sandbox::engine::check(&engine, &env.sandbox_inputs()).await {
            Ok(found) => Check::ok(ID, format!("{name}: {found}")),
            Err(error) => Check::new(ID, State::Fault, format!("{name}: {error:#}")),
        },
    )
}
