//! The context that every subcommand runs in.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use devhelp_proto::home::Home;
use devhelp_proto::v1::{Caller, Window};

use crate::cli::{GlobalOptions, PageOptions};
use crate::connect::{self, Client};
use crate::render::{Human, JsonLines, Layout, Renderer};
use crate::terminal::Terminal;
use crate::{caller, screen};

const DEFAULT_PAGE_ROWS: u32 = 50;

pub struct Invocation {
    pub home: Home,
    pub global: GlobalOptions,
}

impl Invocation {
    pub fn new(global: GlobalOptions) -> Result<Self> {
        Ok(Self {
            home: Home::locate()?,
            global,
        })
    }

    pub fn dir(&self) -> Result<PathBuf> {
        caller::directory(self.global.dir.as_deref())
    }

    pub fn dir_string(&self) -> Result<String> {
        Ok(self.dir()?.to_string_lossy().into_owned())
    }

    /// Describes this process as a caller that cannot answer questions.
    pub fn caller(&self) -> Result<Caller> {
        Ok(caller::describe(&self.dir()?, None))
    }

    /// Describes this process as a caller that answers questions on `terminal`, if there is one. `layout` decides
    /// which streams a command's output goes to.
    pub fn interactive_caller(&self, terminal: Option<&Terminal>, layout: Layout) -> Result<Caller> {
        let output_is_terminal = match layout {
            Layout::Run => io::stdout().is_terminal() && io::stderr().is_terminal(),
            _ => io::stderr().is_terminal(),
        };
        let window = terminal.map(|terminal| Window {
            shows_output: output_is_terminal && !self.global.json,
            shows_answer: io::stdout().is_terminal() && !self.global.json,
            ..terminal.window()
        });
        Ok(caller::describe(&self.dir()?, window))
    }

    /// Connects to the daemon, and starts one if necessary.
    pub async fn connect(&self) -> Result<Client> {
        Ok(connect::connect(&self.home).await?.client)
    }

    /// Connects even to a daemon with an older API. Only a command that needs no typed field may use this.
    pub async fn connect_to_any_revision(&self) -> Result<Client> {
        Ok(connect::connect_to_any_revision(&self.home).await?.client)
    }

    pub fn renderer(&self, layout: Layout) -> Box<dyn Renderer> {
        if self.global.json {
            Box::new(JsonLines::default())
        } else {
            Box::new(Human::new(layout))
        }
    }

    /// Returns how many rows to list, where 0 means all. By default, people get one page and programs get everything.
    pub fn row_limit(&self, page: &PageOptions) -> u32 {
        let default = if self.global.json { 0 } else { DEFAULT_PAGE_ROWS };
        page.limit.unwrap_or(default)
    }

    pub fn note_if_truncated(&self, page: &PageOptions, shown: usize) {
        if page.limit.is_none() && shown > 0 && shown == self.row_limit(page) as usize {
            screen::note(&format!("These are the newest {shown}. `-n 0` shows all."));
        }
    }
}
