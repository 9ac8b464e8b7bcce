use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::entry::{self, Change, Entry};
use super::*;
use crate::changes::remove_tree;
use crate::changes::twin::{Progress, Relocation, Size};
use crate::index::WorkspaceIndex;
use crate::layer::{LayeredTree, OverlayLayer};
use crate::root::Workspace;
use crate::secrets::SecretFiles;

const BUDGET: Size = Size { files: 100, bytes: 100 };

struct Pair {
    dir: tempfile::TempDir,
    real: PathBuf,
    copy: PathBuf,
    index: WorkspaceIndex,
    source: Source,
    replica: Replica,
}

impl Pair {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let [real, copy] = ["real", "copy"].map(|name| dir.path().canonicalize().unwrap().join(name));
        fs::create_dir(&real).unwrap();
        let home = devhelp_proto::home::Home {
            config_dir: "/none".into(),
            state_dir: "/none".into(),
            is_overridden: true,
        };
        let mut index = WorkspaceIndex::empty(real.clone());
        index.secret_files = SecretFiles::new(&Workspace::at(&real).unwrap(), &home, &[], &[]);
        let paths = RemotePaths {
            relocation: Relocation {
                prefix: "/unused".into(),
                roots: vec![real.clone()],
            },
            folder: Some(copy.clone()),
        };
        let root = |path: &Path| Root {
            path: path.to_owned(),
            is_git_dir: false,
        };
        Self {
            source: Source::at(root(&real), paths),
            replica: Replica::at(root(&copy), SystemTime::now()).unwrap(),
            dir,
            real,
            copy,
            index,
        }
    }

    fn sync(&mut self) {
        let (mut listing, mut changes) = (Vec::new(), Vec::new());
        self.replica.send(Report::Listing, &mut listing).unwrap();
        self.source.receive_listing(&mut &listing[..]).unwrap();
        let view = View {
            index: &self.index,
            layers: &[],
            masks: &[],
            granted: &[],
        };
        self.source.send(view, &mut changes, &Progress::default()).unwrap();
        self.replica.receive(&mut &changes[..]).unwrap();
    }

    /// The real files, with the changes in `sent` on top.
    fn receive(&mut self, sent: &[u8]) -> std::io::Result<LayeredTree> {
        let upper = self.dir.path().join("upper");
        remove_tree(&upper).unwrap();
        self.source
            .receive_changes(&mut &sent[..], (&upper, &[]), BUDGET, &mut Received::default())?;
        let real = self.real.clone();
        Ok(LayeredTree::new(vec![OverlayLayer { real, upper }]))
    }
}

fn contents(tree: &LayeredTree, root: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        for (name, kind) in tree.list(&root.join(&dir)).unwrap() {
            let path = dir.join(name);
            let stored = tree.locate(&root.join(&path)).unwrap();
            let content = if kind.is_dir() {
                pending.push(path.clone());
                "a directory".to_owned()
            } else if kind.is_symlink() {
                format!("a link to {:?}", fs::read_link(stored).unwrap())
            } else {
                fs::read_to_string(stored).unwrap()
            };
            found.insert(path, content);
        }
    }
    found
}

/// Makes one change of any kind. One that makes no sense in this tree fails, and changes nothing.
fn change(root: &Path, (kind, path, other): &(u8, String, String)) {
    let is_behind_link = |path: &str| root.join(path).ancestors().skip(1).any(Path::is_symlink);
    if is_behind_link(path) || is_behind_link(other) {
        return;
    }
    let (path, text) = (root.join(path), other.replace('/', ""));
    let _ = match kind {
        0 => remove_tree(&path),
        1 => fs::create_dir_all(&path),
        2 => symlink(&text, &path),
        3 => fs::rename(&path, root.join(other)),
        _ if path.is_symlink() => Ok(()),
        _ => fs::write(&path, text),
    };
}

fn any_changes() -> impl Strategy<Value = Vec<(u8, String, String)>> {
    const PATH: &str = "[ab](/[ab]){0,2}";
    prop::collection::vec((0..6u8, PATH, PATH), 0..8)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_copy_follows_the_workspace_and_its_changes_come_back_whole(
        rounds in prop::collection::vec((any_changes(), any_changes(), any::<bool>()), 1..6),
    ) {
        let mut pair = Pair::new();
        let plain = LayeredTree::default();
        for (users, commands, is_reported) in rounds {
            users.iter().for_each(|step| change(&pair.real, step));
            pair.sync();
            prop_assert_eq!(contents(&plain, &pair.copy), contents(&plain, &pair.real));

            commands.iter().for_each(|step| change(&pair.copy, step));
            if is_reported {
                let mut sent = Vec::new();
                pair.replica.send(Report::Changes, &mut sent).unwrap();
                let with_changes = pair.receive(&sent).unwrap();
                prop_assert_eq!(contents(&with_changes, &pair.real), contents(&plain, &pair.copy));
            }
        }
    }
}

#[test]
fn no_entry_that_comes_back_can_write_outside_its_layer() {
    let file = || Change::File {
        mode: 0o4755,
        modified: 0,
        is_source: false,
    };
    let link = || Change::Link { target: "/etc".into() };
    let dir = || Change::Dir { mode: 0o755 };
    let receive = |entries: Vec<(&str, Change)>, content: &[u8]| {
        let mut pair = Pair::new();
        symlink("/etc", pair.real.join("users-link")).unwrap();
        pair.sync();
        let mut sent = Vec::new();
        for (path, change) in entries {
            let has_content = matches!(change, Change::File { .. });
            Entry {
                path: path.into(),
                change,
            }
            .write(&mut sent)
            .unwrap();
            if has_content {
                entry::write_content(&mut sent, content, &Default::default()).unwrap();
            }
        }
        entry::write_end(&mut sent).unwrap();
        let tree = pair.receive(&sent)?;
        let stored = tree.locate(&pair.real.join("x")).unwrap();
        std::io::Result::Ok(crate::changes::disk::files::mode(&stored.metadata().unwrap()))
    };

    assert_eq!(receive(vec![("x", file())], b"").unwrap(), 0o755);
    for path in [
        "../x",
        "/x",
        "a/../../x",
        "",
        ".",
        "a//x",
        "x\0",
        "users-link/x",
        "unknown/x",
    ] {
        assert!(receive(vec![(path, file())], b"").is_err(), "{path:?}");
    }
    assert!(receive(vec![("a", link()), ("a/x", file())], b"").is_err());
    assert!(receive(vec![("a", dir()), ("a/b", dir()), ("a", link())], b"").is_err());
    assert!(receive(vec![("x", file())], &[0; 101]).is_err());
}
