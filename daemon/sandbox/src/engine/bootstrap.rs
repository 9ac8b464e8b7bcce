//! Puts the supervisor on a machine that has only a POSIX shell, and starts it, all over one pipe.

use anyhow::{Context, Result, ensure};
use devhelp_proto::home::Home;
use tokio::io::AsyncWriteExt;
use tokio::task::block_in_place;

use super::client::Pipe;
use super::supervisor_file;
use crate::remote::SERVE;
use crate::remote::protocol::GREETING;

const SYSTEM_LINE: &str = "devhelp-system ";
const UPLOAD_LINE: &str = "devhelp-upload ";
/// Sets `d` to a folder that only this account can write.
pub const ACCOUNTS_FOLDER: &str = r#"d=${XDG_CACHE_HOME:-$HOME/.cache}/devhelp-remote;
mkdir -p "$d" 2>/dev/null && [ -w "$d" ] || { d=${TMPDIR:-/tmp}/devhelp-remote-$(id -u); mkdir -p "$d"; };
[ -O "$d" ] && chmod 700 "$d" || { echo "it has no folder that this account can write" >&2; exit 1; }"#;

/// `choose_folder` sets `d`. ssh passes the script through the account's own shell, which may be fish or csh. So it is one
/// line, with no single quote, backslash or exclamation mark.
pub fn script(choose_folder: &str) -> String {
    // `head` may read ahead, which is safe since the daemon sends nothing more before the greeting.
    let script = format!(
        r#"echo; echo "{SYSTEM_LINE}$(uname -s) $(uname -m)"; read name size || exit;
m=$(umask); umask 077; {choose_folder}; mkdir -p "$d/bin" || exit; f=$d/bin/$name;
if [ -x "$f" ]; then echo "{UPLOAD_LINE}no"; else echo "{UPLOAD_LINE}yes";
head -c "$size" >"$f.$$" && [ $(wc -c <"$f.$$") -eq "$size" ] && chmod 700 "$f.$$" && mv "$f.$$" "$f" ||
{{ rm -f "$f.$$"; exit 1; }}; fi; umask "$m"; exec "$f" {SERVE} "$d""#
    );
    script.replace('\n', " ")
}

/// Reads the script's first line. Returns the system's name, and the supervisor that suits it.
pub async fn identify(pipe: &mut Pipe, home: &Home) -> Result<(String, Result<std::path::PathBuf>)> {
    let line = pipe.line_after(SYSTEM_LINE).await?;
    let (system, architecture) = line.split_once(' ').unwrap_or((&line, ""));
    let file = supervisor_file::find(home, system, architecture);
    Ok((line, file))
}

/// Goes on from [`identify`], until the supervisor has greeted.
pub async fn install(pipe: &mut Pipe, file: &std::path::Path) -> Result<()> {
    let program = block_in_place(|| std::fs::read(file)).with_context(|| format!("cannot read {}", file.display()))?;
    let name = format!("devhelp-remote-{}", &blake3::hash(&program).to_hex()[..16]);
    // If a write fails, the next read tells why.
    let _ = pipe
        .input
        .write_all(format!("{name} {}\n", program.len()).as_bytes())
        .await;
    if pipe.line_after(UPLOAD_LINE).await? == "yes" {
        let _ = pipe.input.write_all(&program).await;
    }
    await_greeting(pipe, file).await
}

pub async fn await_greeting(pipe: &mut Pipe, file: &std::path::Path) -> Result<()> {
    let (start, wanted) = GREETING.split_at("devhelp-remote ".len());
    let found = pipe.line_after(start).await?;
    ensure!(
        found == wanted,
        "{} is version {found}, and this devhelp needs {wanted}. Replace that file",
        file.display()
    );
    Ok(())
}
