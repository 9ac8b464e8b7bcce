//! The steps that take an Autotools project to its Makefile, and on to its tests.

use super::source::Source;
use super::tool::Tool;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "configure.ac",
    read,
};

fn read(source: &Source) -> Result<Vec<Task>, String> {
    if source.nearest_above(&["configure.ac"]).is_some() {
        return Ok(Vec::new());
    }
    let tool = |program| Tool::new(source, "autotools", &[program]);
    // A project's own script also does what autoreconf needs first.
    let (program, args) = match ["./autogen.sh", "./bootstrap.sh", "./bootstrap"]
        .into_iter()
        .find(|script| is_script(source, script))
    {
        Some(script) => (script, ""),
        None => ("autoreconf", "--install"),
    };
    let generate = tool(program).task("autoreconf", args, "Generate the configure script");
    let mut configure = tool("./configure").task("configure", "", "Configure the build");
    if !source.has_file("configure") {
        configure = configure.needing("autoreconf");
    }

    let mut build = tool("make").task("build", "", "Compile the code");
    // Configuring again is slow, and would drop the options that were given before.
    if !source.has_file("config.status") {
        build = build.needing("configure");
    }
    let mut tasks = vec![generate, configure, build];
    // Automake gives every project this target.
    if source.has_file("Makefile.am") {
        tasks.push(tool("make").task("test", "check", "Run the tests").needing("build"));
    }
    Ok(tasks)
}

fn is_script(source: &Source, name: &str) -> bool {
    let text = source.text_of(name.trim_start_matches("./"));
    text.starts_with("#!") && (text.contains("autoreconf") || text.contains("autoconf"))
}
