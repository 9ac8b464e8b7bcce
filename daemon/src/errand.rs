//! Runs a file tool on the workspace: here, or for a scratch session in a process inside its view.

use std::io::Read;
use std::process::ExitCode;

use anyhow::Result;
use devhelp_proto::exit::BadInput;
use devhelp_sandbox::spec::Tier;
use devhelp_workspace::files::edit::Edit;
use devhelp_workspace::files::{FileOpOutput, grep, read};
use devhelp_workspace::root::Workspace;
use devhelp_workspace::secrets::{Masker, SecretFiles};
use devhelp_workspace::view::View;
use serde::{Deserialize, Serialize};

use crate::work::Work;

/// The argument that makes `devhelpd` run one errand from its standard input.
pub const MODE: &str = "--errand";

#[derive(Serialize, Deserialize)]
pub enum Errand {
    Read(read::Arguments),
    Grep(grep::Arguments),
    /// With a umask. It writes at once, so it is only for a scratch view.
    Edit(Edit, u32),
}

#[derive(Serialize, Deserialize)]
struct Order {
    errand: Errand,
    workspace: Workspace,
    secret_files: SecretFiles,
    secrets: Vec<String>,
}

impl Errand {
    pub async fn run(self, work: &Work) -> Result<FileOpOutput> {
        // Long lines are cut as they are read, and half a secret could not be masked afterwards.
        crate::gate::refresh::refresh(work).await?;
        let (view, sandbox) = (work.setting.view.clone(), &work.sandbox);
        let has_view = sandbox.tier == Tier::Rehearsal && sandbox.scratch.as_ref().is_some_and(|view| view.exists());
        if !has_view && !matches!(self, Self::Edit(..)) {
            return Ok(tokio::task::spawn_blocking(move || self.run_on(&view)).await??);
        }
        let View {
            workspace,
            secret_files,
            masker,
        } = view;
        let order = serde_json::to_string(&Order {
            errand: self,
            workspace,
            secret_files,
            secrets: masker.secrets(),
        })?;
        let printed = work
            .daemon
            .sandboxes
            .call_self(&work.inputs(), sandbox, MODE, order)
            .await?;
        Ok(serde_json::from_slice::<Result<FileOpOutput, String>>(&printed)?.map_err(BadInput)?)
    }

    fn run_on(self, view: &View) -> Result<FileOpOutput, BadInput> {
        match self {
            Self::Read(arguments) => read::read(view, arguments),
            Self::Grep(arguments) => Ok(FileOpOutput {
                text: grep::grep(view, arguments)?,
                file: None,
            }),
            Self::Edit(edit, umask) => {
                let draft = edit.draft(view)?;
                let written = draft.write_at(draft.top(), umask);
                written.map_err(|error| BadInput(format!("cannot write {}: {error}", edit.path)))?;
                Ok(FileOpOutput {
                    text: String::new(),
                    file: Some(draft.version),
                })
            }
        }
    }
}

pub fn serve() -> ExitCode {
    let serve = || {
        let mut input = String::new();
        std::io::stdin().read_to_string(&mut input)?;
        let Order {
            errand,
            workspace,
            secret_files,
            secrets,
        } = serde_json::from_str(&input)?;
        let view = View {
            workspace,
            secret_files,
            masker: Masker::new(&secrets),
        };
        anyhow::Ok(serde_json::to_writer(
            std::io::stdout(),
            &errand.run_on(&view).map_err(|BadInput(reason)| reason),
        )?)
    };
    serve()
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
