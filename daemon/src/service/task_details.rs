//! The reply to `DescribeTask`.

use anyhow::Result;
use devhelp_proto::exit::BadInput;
use devhelp_proto::v1::{DescribeTaskReply, DescribeTaskRequest, TaskParam};
use devhelp_workspace::tasks::Task;

use super::convert;
use super::task_list::{mask_all, masked_task};
use crate::state::Daemon;

pub async fn describe(daemon: &Daemon, request: DescribeTaskRequest) -> Result<DescribeTaskReply> {
    let env = daemon.request_env(convert::caller(request.caller)?).await?;
    let here = env.workspace().relative_dir();
    let task = env.catalog().find(&request.task, &here).map_err(BadInput)?;

    let mut reply = DescribeTaskReply {
        task: Some(masked_task(task, Some(env.masker()))),
        params: params(task),
        is_declared: task.declared.is_some(),
        ..Default::default()
    };
    match &task.declared {
        Some(declared) => reply.needs = declared.needs.clone(),
        None => {
            reply.needs = task.calls.clone();
            // The calls are only words that may name tasks.
            let tasks = &env.catalog().tasks;
            let siblings: Vec<&Task> = tasks.iter().filter(|other| other.file == task.file).collect();
            reply
                .needs
                .retain(|name| siblings.iter().any(|other| other.name == *name));
            reply.body = env.masker().mask(&task.body).lines().map(str::to_owned).collect();
        }
    }
    for param in &mut reply.params {
        mask_all(param.default_value.as_mut_slice(), Some(env.masker()));
    }
    Ok(reply)
}

fn params(task: &Task) -> Vec<TaskParam> {
    let converted = task.params.iter().map(|param| TaskParam {
        name: param.name.clone(),
        choices: param.choices.clone(),
        pattern: param.pattern.clone(),
        default_value: param.default.clone(),
    });
    converted.collect()
}
