//! A read, a search or an edit of a working copy's files, and the helper process that does one inside an overlay.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use devhelp_base::files::FileVersion;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;
use devhelp_workspace::changes::{Change, NewState};
use devhelp_workspace::files::edit::{Edit, PreparedEdit};
use devhelp_workspace::files::{EditReport, FileOpOutput, glob, grep, read};
use devhelp_workspace::root::Workspace;
use devhelp_workspace::secrets::{Masker, SecretFiles};
use devhelp_workspace::view::View;
use serde::{Deserialize, Serialize};

use crate::process::own_executable;

/// The argument that makes `devhelpd` do one file operation, which it reads from its standard input.
pub const FILE_OP_MODE: &str = "--file-op";

#[derive(Serialize, Deserialize)]
pub enum FileOp {
    Read(read::Arguments),
    Grep(grep::Arguments),
    Glob(glob::Arguments),
    Edit {
        edit: Edit,
        umask: u32,
        /// The edit is checked, and nothing is written.
        dry_run: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum FileOpResult {
    /// What a read or a search found.
    Found(FileOpOutput),
    Edited {
        version: FileVersion,
        /// The file has other changes that the model has not read.
        was_rewritten: bool,
        report: EditReport,
        /// The change, if it was staged and not made in place. The working copy takes it.
        #[serde(skip)]
        staged: Option<Change>,
    },
    /// The file was removed after the model read it, so the edit was not made.
    Removed(FileVersion),
}

#[derive(Serialize, Deserialize)]
struct FileOpRequest {
    op: FileOp,
    workspace: Workspace,
    secret_files: SecretFiles,
    secrets: Vec<String>,
}

impl FileOp {
    pub(super) fn writes(&self) -> bool {
        matches!(self, Self::Edit { dry_run: false, .. })
    }

    /// Whether it walks real directories, and so cannot see changes that lie over them.
    pub(crate) fn is_search(&self) -> bool {
        matches!(self, Self::Grep(_) | Self::Glob(_))
    }

    /// An edit is written to `stage_at` if that is given, and else in place.
    pub(super) fn run(self, view: &View, stage_at: Option<PathBuf>) -> Result<FileOpResult> {
        match self {
            Self::Read(arguments) => Ok(FileOpResult::Found(read::read(view, arguments)?)),
            Self::Grep(arguments) => Ok(FileOpResult::Found(grep::grep(view, arguments)?.into())),
            Self::Glob(arguments) => Ok(FileOpResult::Found(glob::glob(view, arguments)?.into())),
            Self::Edit { edit, umask, dry_run } => {
                if let Some(removed) = edit.version_if_removed(view) {
                    return Ok(FileOpResult::Removed(removed));
                }
                let edited = edit.prepare(view)?;
                let staged = if dry_run {
                    None
                } else {
                    write_edit(&edit, &edited, umask, stage_at)?
                };
                Ok(FileOpResult::Edited {
                    version: edited.version,
                    was_rewritten: edited.was_rewritten,
                    report: edited.report,
                    staged,
                })
            }
        }
    }
}

/// Returns the change if it was staged, and the file's content differs from before.
fn write_edit(edit: &Edit, edited: &PreparedEdit, umask: u32, stage_at: Option<PathBuf>) -> Result<Option<Change>> {
    let real_path = edited.outermost_path();
    let Some(staged) = stage_at else {
        if let Err(error) = edited.write_at(real_path, umask) {
            bad_input!("cannot write {}: {error}", edit.path);
        }
        return Ok(None);
    };

    edited
        .write_at(&staged, umask)
        .with_context(|| format!("cannot write {}", staged.display()))?;
    if !edited.changes_content {
        return Ok(None);
    }
    Ok(Some(Change {
        path: real_path.to_owned(),
        existed: edited.replaces(),
        new: NewState::Content(staged),
    }))
}

pub(super) fn helper_argv() -> Result<Vec<String>> {
    let program = own_executable()?.to_string_lossy().into_owned();
    Ok(vec![program, FILE_OP_MODE.to_owned()])
}

pub(super) fn encode_request(op: FileOp, view: View) -> Result<String> {
    let request = FileOpRequest {
        op,
        secrets: view.masker.secrets(),
        workspace: view.workspace,
        secret_files: view.secret_files,
    };
    Ok(serde_json::to_string(&request)?)
}

pub(super) fn decode_reply(reply: &[u8]) -> Result<FileOpResult> {
    let reply: Result<FileOpResult, String> = serde_json::from_slice(reply)?;
    Ok(reply.map_err(BadInput)?)
}

/// The helper process's `main`.
pub fn serve_file_op() -> ExitCode {
    match answer_request() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn answer_request() -> Result<()> {
    let request: FileOpRequest = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let view = View {
        workspace: request.workspace,
        secret_files: request.secret_files,
        masker: Masker::new(&request.secrets),
        tree: Default::default(),
    };
    let reply = match request.op.run(&view, None) {
        Ok(result) => Ok(result),
        Err(error) => Err(error.downcast::<BadInput>()?.0),
    };
    Ok(serde_json::to_writer(io::stdout(), &reply)?)
}
