//! Configuring, building and testing a Meson project.

use super::source::Source;
use super::tool::Tool;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "meson.build",
    read,
};

fn read(source: &Source) -> Result<Vec<Task>, String> {
    // A subdirectory is built as part of the project above it.
    if source.nearest_above(&["meson.build"]).is_some() {
        return Ok(Vec::new());
    }
    let meson = Tool::on_path(source, "meson");
    Ok(vec![
        meson.task("configure", "setup build", "Configure the Meson build"),
        meson
            .task("build", "compile -C build", "Compile the code")
            .needing("configure"),
        // This builds what the tests need by itself.
        meson
            .task("test", "test -C build", "Run the tests with Meson")
            .needing("configure"),
        meson.task(
            "configure:release",
            "setup build/release --buildtype=release",
            "Configure a release build",
        ),
        meson
            .task(
                "build:release",
                "compile -C build/release",
                "Compile an optimized release build",
            )
            .needing("configure:release"),
        meson
            .task(
                "install-program",
                "install -C build",
                "Install the program on this machine",
            )
            .needing("build"),
        meson.task("clean", "compile -C build --clean", "Delete the build output"),
    ])
}
