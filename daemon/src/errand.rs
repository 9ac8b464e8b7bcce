//! Runs the tools that only look at the workspace: here, or in a scratch session inside its view.

use std::io::Read;
use std::process::ExitCode;

use anyhow::Result;
use devhelp_proto::command::from_json;
use devhelp_proto::exit::BadInput;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ToolResult, grep, read};
use crate::event::Event;
use crate::sandbox::Tier;
use crate::secrets::{Masker, SecretFiles};
use crate::work::Work;
use crate::workspace::{View, Workspace};

/// The argument that makes `devhelpd` answer one [`Errand`] from its standard input.
pub const LOOK: &str = "--look";

enum Look {
    Read(read::Arguments),
    Grep(grep::Arguments),
}

#[derive(Serialize, Deserialize)]
struct Errand {
    tool: String,
    arguments: Value,
    workspace: Workspace,
    secret_files: SecretFiles,
    secrets: Vec<String>,
}

pub async fn call(work: &Work, tool: &str, arguments: Value) -> Result<ToolResult> {
    let look = Look::parse(tool, arguments.clone())?;
    work.audit("requested", [json!({"tool": tool, "arguments": arguments})])?;
    work.emit(Event::Tool { name: tool.to_owned(), summary: work.mask(&look.summary()) }).await?;
    let view = work.setting.view.clone();
    let looking = async {
        if work.sandbox.tier != Tier::Rehearsal
            || !work.sandbox.scratch.as_ref().is_some_and(|scratch| scratch.exists())
        {
            return anyhow::Ok(tokio::task::spawn_blocking(move || look.run(&view)).await??);
        }
        let View { workspace, secret_files, masker } = view;
        let errand = Errand { tool: tool.to_owned(), arguments, workspace, secret_files, secrets: masker.secrets() };
        let printed =
            work.daemon.sandboxes.call_self(&work.site(), &work.sandbox, LOOK, serde_json::to_string(&errand)?).await?;
        Ok(serde_json::from_slice::<Result<String, String>>(&printed)?.map_err(BadInput)?)
    };
    let content = work.cancel.run_until_cancelled(looking).await.transpose()?.unwrap_or("Interrupted.".to_owned());
    Ok(ToolResult::text(content))
}

pub fn serve_errand() -> ExitCode {
    let serve = || {
        let mut input = String::new();
        std::io::stdin().read_to_string(&mut input)?;
        let Errand { tool, arguments, workspace, secret_files, secrets } = serde_json::from_str(&input)?;
        let view = View { workspace, secret_files, masker: Masker::new(secrets, |_| false)? };
        let result = Look::parse(&tool, arguments).and_then(|look| look.run(&view)).map_err(|BadInput(reason)| reason);
        anyhow::Ok(serde_json::to_writer(std::io::stdout(), &result)?)
    };
    serve().inspect_err(|error| eprintln!("{error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Look {
    fn parse(tool: &str, arguments: Value) -> Result<Self, BadInput> {
        if tool == "read" { from_json("", arguments).map(Self::Read) } else { from_json("", arguments).map(Self::Grep) }
    }

    fn summary(&self) -> String {
        match self {
            Self::Read(arguments) => arguments.to_string(),
            Self::Grep(arguments) => arguments.to_string(),
        }
    }

    fn run(self, view: &View) -> Result<String, BadInput> {
        match self {
            Self::Read(arguments) => read::read(view, arguments),
            Self::Grep(arguments) => grep::grep(view, arguments),
        }
    }
}
