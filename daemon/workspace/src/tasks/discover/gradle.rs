//! Gradle's usual tasks, and those that a build script registers.

use std::sync::LazyLock;

use regex::Regex;

use super::source::{Lines, Source};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |dir, name| SCRIPTS.contains(&name) && !dir.ends_with("buildSrc"),
    read,
};

const SCRIPTS: [&str; 2] = ["build.gradle.kts", "build.gradle"];

static REGISTERED: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r#"(?:tasks\.)?(?:register|task)(?:<[\w.]+>)?\(\s*["']([\w-]+)"#,
        r#"tasks\.create(?:<[\w.]+>)?\(\s*["']([\w-]+)"#,
        r"task\s+(\w+)",
        r"val\s+(\w+)\s+by\s+tasks\.(?:registering|creating)",
    ];
    Regex::new(&format!(r"(?m)^([ \t]*)(?:(?:val|def) \w+ = )?(?:{})", forms.join("|"))).expect("it is valid")
});
static DESCRIPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"description\s*[=(]?\s*["']([^"'\n]+)"#).expect("it is valid"));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (text, gradle) = (source.text()?, source.wrapper("gradlew", "gradle"));
    let task = |name, description| source.standard("gradle", name, &format!("{gradle} {name}"), description);
    let mut tasks = vec![
        task("build", "Compile, test and package"),
        task("test", "Run the unit tests"),
    ];
    if source.above(&SCRIPTS).is_none() {
        tasks.extend([
            task("check", "Run all checks"),
            task("clean", "Delete the build output"),
        ]);
    }
    let plugins = [
        (
            "org.springframework.boot",
            "bootRun",
            "Start the Spring Boot application locally",
        ),
        ("application", "run", "Start the application"),
        ("spotless", "spotlessApply", "Format the source code"),
    ];
    let applies = |plugin: &str| {
        text.lines().any(|line| {
            line.trim() == plugin
                || ((line.contains("id") || line.contains("plugin"))
                    && line.split(['"', '\'']).any(|id| id.ends_with(plugin)))
        })
    };
    tasks.extend(
        plugins
            .iter()
            .filter(|(plugin, ..)| applies(plugin))
            .map(|(_, name, description)| task(name, description)),
    );

    let lines = Lines::of(&text);
    let found: Vec<_> = REGISTERED.captures_iter(&text).collect();
    for (position, registered) in found.iter().enumerate() {
        let Some(name) = registered.iter().skip(2).flatten().next() else {
            continue;
        };
        let rest = &text[name.end()
            ..found
                .get(position + 1)
                .map_or(text.len(), |next| next.get_match().start())];
        let body = rest
            .split(&format!("\n{}}}", &registered[1]))
            .next()
            .unwrap_or_default();
        let description = DESCRIPTION.captures(body).map(|described| described[1].to_owned());
        tasks.push(Task {
            description,
            body: body.to_owned(),
            ..source.task("gradle", &[&gradle], name.as_str(), lines.at(name.start()))
        });
    }
    Ok(tasks)
}
