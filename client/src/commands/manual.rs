//! `man`: the manual pages, made from the command line's own help.

use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use devhelp_proto::exit;

use crate::cli::Cli;
use crate::screen;

/// Writes every page into `dir`, or prints the main page if no directory is given.
pub fn write(dir: Option<&Path>) -> Result<u8> {
    let Some(dir) = dir else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        screen::out(page)?;
        return Ok(exit::DONE);
    };
    let written = std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(Cli::command(), dir));
    written.with_context(|| format!("cannot write to {}", dir.display()))?;
    screen::note(&format!("Wrote the pages to {}.", dir.display()));
    Ok(exit::DONE)
}
