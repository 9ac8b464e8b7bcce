//! The form in which a task's definition is hashed for trust and remembered approvals.
//!
//! Users' stores hold these hashes, so the names and the order below never change. Something new that affects what a
//! task runs is added last, and only for the tasks that use it.

use serde_json::{Value, json};

use super::{Access, Declared, Param, Task};

pub fn definition(task: &Task) -> String {
    let mut form = json!({
        "name": task.name,
        "runner": task.runner,
        "dir": task.dir,
        "argv": task.argv,
        "file": task.file,
        "body": task.body,
        "expanded": task.expanded,
        "calls": task.calls,
        "aliases": task.aliases,
        "is_standard": task.is_standard,
        "installs": task.installs,
        "confirms": task.confirms,
        "separates_args": task.separates_args,
        "makes_file": task.makes_file,
        // Release 0.1.0 listed every script.
        "private": task.private && task.runner != "script",
        "params": task.params.iter().map(param).collect::<Vec<_>>(),
        "declared": task.declared.as_ref().map(declared),
    });
    if task.downloads {
        form["downloads"] = true.into();
    }
    if let Some(dir) = &task.runs_in {
        form["runs_in"] = dir.as_str().into();
    }
    if let Some(declared) = task
        .declared
        .as_ref()
        .filter(|declared| !declared.hosts.is_empty() || !declared.writes.is_empty())
    {
        form["hosts"] = declared.hosts.clone().into();
        form["writes"] = declared.writes.clone().into();
    }
    if let Some(engine) = task.declared.as_ref().and_then(|declared| declared.engine.as_deref()) {
        form["engine"] = engine.into();
    }
    form.to_string()
}

fn param(param: &Param) -> Value {
    json!({"name": param.name, "choices": param.choices, "pattern": param.pattern, "default": param.default})
}

fn declared(declared: &Declared) -> Value {
    json!({
        "access": match declared.access {
            Access::Read => "read",
            Access::Write => "write",
        },
        "network": declared.network,
        "secrets": declared.secrets,
        "needs": declared.needs,
        "env": declared.env,
        "timeout": declared.timeout.map(|time| json!({"secs": time.as_secs(), "nanos": time.subsec_nanos()})),
        "background": declared.background,
    })
}
