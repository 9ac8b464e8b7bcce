//! What is read from disk before a request starts, so that bad input is refused before anything is stored.

use std::sync::Arc;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_base::config::Config;
use devhelp_base::masked::{Maskable, Masked};
use devhelp_proto::home::Home;
use devhelp_sandbox::spec::SandboxInputs;
use devhelp_workspace::index::{IndexCache, WorkspaceIndex};
use devhelp_workspace::root::Workspace;
use devhelp_workspace::secrets::{self, Masker};
use devhelp_workspace::tasks::Catalog;
use devhelp_workspace::view::View;
use tokio::task::block_in_place;

#[derive(Clone)]
pub struct RequestEnv {
    pub home: Home,
    pub caller: Caller,
    pub config: Config,
    pub view: View,
    /// The workspace as it was when the request came.
    pub index: Arc<WorkspaceIndex>,
    /// Commands run on an engine, so this machine's programs say nothing about them.
    pub runs_elsewhere: bool,
    indexes: Arc<IndexCache>,
}

impl RequestEnv {
    pub async fn load(home: &Home, indexes: &Arc<IndexCache>, caller: Caller) -> Result<Self> {
        let config = block_in_place(|| Config::load(home))?;
        let workspace = block_in_place(|| Workspace::of(&caller))?;
        let index = indexes.get_or_build(&workspace, home, &config.hidden).await?;
        let secret_files = index.secret_files.clone()?;
        let masker = block_in_place(|| secrets::build_masker(&caller, &config, &index))?;
        let view = View {
            workspace,
            secret_files,
            masker,
            tree: Default::default(),
        };
        Ok(Self {
            home: home.clone(),
            caller,
            config,
            view,
            index,
            runs_elsewhere: false,
            indexes: indexes.clone(),
        })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.view.workspace
    }

    pub fn masker(&self) -> &Masker {
        &self.view.masker
    }

    pub fn masked<T: Maskable>(&self, value: T) -> Masked<T> {
        Masked::new(value, self.masker())
    }

    pub fn catalog(&self) -> &Catalog {
        &self.index.catalog
    }

    /// The workspace as it is now.
    pub async fn fresh_index(&self) -> Result<Arc<WorkspaceIndex>> {
        self.indexes
            .get_or_build(self.workspace(), &self.home, &self.config.hidden)
            .await
    }

    pub fn sandbox_inputs(&self) -> SandboxInputs<'_> {
        SandboxInputs {
            home: &self.home,
            caller: &self.caller,
            config: &self.config,
            index: &self.index,
            masker: self.masker(),
        }
    }
}
