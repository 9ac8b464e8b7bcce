//! The bar for the one download that devhelp makes.

use std::io::IsTerminal;

use devhelp_proto::v1::Downloading;

use crate::screen;

/// Narrow enough never to wrap, which would break redrawing it.
const WIDTH: u64 = 20;

#[derive(Default)]
pub struct ProgressBar {
    has_begun: bool,
}

impl ProgressBar {
    pub fn show(&mut self, &Downloading { done, total }: &Downloading) {
        if !std::mem::replace(&mut self.has_begun, true) {
            screen::note(&format!(
                "Downloading the embedding model, once ({} MB).",
                total / 1_000_000
            ));
        }
        if std::io::stderr().is_terminal() {
            let (filled, percent) = [WIDTH, 100]
                .map(|whole| (done.min(total) * whole / total.max(1)) as usize)
                .into();
            let end = if done >= total { "\n" } else { "" };
            let _ = screen::err(format!(
                "\r[{:<width$}] {percent:>3}%{end}",
                "#".repeat(filled),
                width = WIDTH as usize
            ));
        }
    }
}
