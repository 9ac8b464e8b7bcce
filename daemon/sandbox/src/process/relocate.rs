//! Points a launch at the twin that it is to run in, and puts the real workspace out of its reach.

use std::mem::take;
use std::path::PathBuf;

use devhelp_workspace::changes::transfer::RemotePaths;
use devhelp_workspace::changes::twin::Relocation;

use super::{Launch, SandboxSpec};

impl Launch {
    /// For the arguments, the input, the script and the variables.
    pub(crate) fn translate_paths(&mut self, paths: &RemotePaths) {
        let script = self.script.iter_mut().map(|script| &mut script.content);
        for text in self.argv.iter_mut().chain(&mut self.stdin).chain(script) {
            *text = paths.text(text);
        }
        for (_, value) in &mut self.env {
            *value = paths.word(value);
        }
    }

    /// Does nothing unless the spec has a copy.
    pub(super) fn relocated(mut self) -> Self {
        let Some(spec) = &mut self.spec else { return self };
        let Some(relocation) = spec.copy.as_ref().map(|copy| copy.relocation.clone()) else {
            return self;
        };
        relocate_spec(spec, &relocation);

        let relocate_text = |text: &mut String| {
            *text = String::from_utf8_lossy(&relocation.to_copy(text.as_bytes())).into_owned();
        };
        self.argv.iter_mut().chain(&mut self.stdin).for_each(relocate_text);
        relocate_path(&mut self.dir, &relocation);
        if let Some(script) = &mut self.script {
            relocate_text(&mut script.content);
            relocate_path(&mut script.path, &relocation);
        }
        for (_, value) in &mut self.env {
            *value = relocation.word_to_copy(take(value));
        }
        // Git must not find a repository around devhelp's state, such as one for dotfiles.
        self.env.retain(|(name, _)| name != "GIT_CEILING_DIRECTORIES");
        self.env
            .push(("GIT_CEILING_DIRECTORIES".to_owned(), relocation.prefix.into()));
        self
    }
}

fn relocate_spec(spec: &mut SandboxSpec, relocation: &Relocation) {
    // The twin does not have these at all.
    spec.hidden.retain(|path| !relocation.covers(path));
    for paths in [
        &mut spec.readable,
        &mut spec.writable,
        &mut spec.own_sockets,
        &mut spec.caches,
    ] {
        paths.iter_mut().for_each(|path| relocate_path(path, relocation));
    }
    // Above the workspace, the twin has nothing but links to what may be read anyway.
    spec.readable.push(relocation.prefix.clone());
    // With the real tree readable, a tool that still names it would silently use the old code.
    spec.denied.extend(relocation.roots.iter().cloned());
}

fn relocate_path(path: &mut PathBuf, relocation: &Relocation) {
    if relocation.covers(path) {
        *path = relocation.path(path);
    }
}
