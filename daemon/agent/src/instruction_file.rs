//! Reads a file of instructions for a model: a prompt, a skill or an `AGENTS.md`.

use std::path::Path;

use devhelp_base::files::read_text;
use devhelp_proto::bad_input;
use devhelp_proto::exit::BadInput;

const MAX_FILE_KIB: usize = 256;

/// Blocks on the disk. Errors call the file `name`.
pub fn read(path: &Path, name: &str) -> Result<String, BadInput> {
    let text = read_text(path).map_err(|error| BadInput(format!("cannot read {name}: {error}")))?;
    // NUL bytes mean UTF-16 with no byte order mark, or a binary file.
    if text.contains('\0') {
        bad_input!("{name} is not UTF-8 text. Save it as UTF-8");
    }
    if text.len() > MAX_FILE_KIB * 1024 {
        bad_input!("{name} is over the limit of {MAX_FILE_KIB} KiB. Move its details to other files");
    }
    Ok(text.replace("\r\n", "\n"))
}
