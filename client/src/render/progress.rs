//! The progress bar for the download of the embedding model.

use std::io::IsTerminal;

use devhelp_proto::v1::Downloading;

use crate::screen;

/// The bar must never wrap, because `\r` could then not redraw it.
const BAR_COLUMNS: usize = 20;

#[derive(Default)]
pub struct ProgressBar {
    has_started: bool,
}

impl ProgressBar {
    pub fn show(&mut self, progress: &Downloading) {
        if !self.has_started {
            self.has_started = true;
            let megabytes = progress.total / 1_000_000;
            screen::note(&format!("Downloading the embedding model, once ({megabytes} MB)."));
        }
        if !std::io::stderr().is_terminal() {
            return;
        }

        let percent = (progress.done.min(progress.total) * 100 / progress.total.max(1)) as usize;
        let bar = "#".repeat(percent * BAR_COLUMNS / 100);
        let line_end = if progress.done >= progress.total { "\n" } else { "" };
        let _ = screen::err(format!("\r[{bar:<BAR_COLUMNS$}] {percent:>3}%{line_end}"));
    }
}
