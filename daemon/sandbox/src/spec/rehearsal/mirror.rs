//! The sandbox of a job that follows a draft.

use std::path::PathBuf;

use devhelp_workspace::changes::Mirror;

use crate::process::{Layer, SandboxSpec};

/// Makes a rehearsal's `spec` show `mirror` in the workspace's place, and lets local programs reach its servers.
pub fn show_mirror(spec: &mut SandboxSpec, mirror: &Mirror) {
    let Some(namespaces) = &mut spec.namespaces else { return };
    namespaces.shares_network = true;

    for layer in namespaces.layers.iter_mut().filter(|layer| !layer.is_cache) {
        // The draft's own folders change and go while the job runs.
        layer.middle = None;
        if layer.real == mirror.root() {
            layer.upper = mirror.files_dir().to_owned();
            layer.is_copy = true;
        }
    }
    for dir in mirror.shared_dirs() {
        namespaces.layers.push(Layer {
            real: dir.path.clone(),
            upper: dir.upper.clone(),
            middle: dir.drafted.clone(),
            shown: vec![PathBuf::new()],
            ..Layer::default()
        });
    }
}
