//! Links `devhelp-remote` statically, so that it runs in any image and on any Linux host.
//!
//! Cargo can set `crt-static` only for a whole build. So for this one program, the linker finds scripts under the names of
//! the shared libraries, which lead it to the static ones.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SHARED_LIBRARIES: [&str; 7] = ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"];
const STATIC_LIBRARIES: &str = "GROUP(-l:libc.a -l:libm.a -l:libgcc_eh.a -l:libgcc.a)";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // A build for musl is static already, and macOS has no static programs.
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(());
    }
    let linker = env::var("RUSTC_LINKER").unwrap_or("cc".to_owned());
    let found = Command::new(linker).arg("-print-file-name=libc.a").output()?.stdout;
    if !Path::new(String::from_utf8(found)?.trim()).is_absolute() {
        println!(
            "cargo::warning=With no static C library (glibc-static), devhelp-remote runs only on systems like this one"
        );
        return Ok(());
    }

    let scripts = PathBuf::from(env::var("OUT_DIR")?);
    for name in SHARED_LIBRARIES {
        fs::write(scripts.join(format!("lib{name}.so")), STATIC_LIBRARIES)?;
    }
    println!("cargo::rustc-link-arg-bin=devhelp-remote=-L{}", scripts.display());
    println!("cargo::rustc-link-arg-bin=devhelp-remote=-static-pie");
    // It is uploaded, so even a debug build should be small.
    println!("cargo::rustc-link-arg-bin=devhelp-remote=-s");
    Ok(())
}
