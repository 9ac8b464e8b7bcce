//! Gradle's usual tasks, and those that a build script registers.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::LineIndex;
use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |dir, name| BUILD_SCRIPTS.contains(&name) && !dir.ends_with("buildSrc"),
    read,
};

const BUILD_SCRIPTS: [&str; 2] = ["build.gradle.kts", "build.gradle"];

struct Plugin {
    id: &'static str,
    task: &'static str,
    description: &'static str,
}

const PLUGINS: [Plugin; 12] = [
    // A team's own plugin that applies Spring Boot's.
    Plugin {
        id: "spring-boot",
        task: "bootRun",
        description: "Start the Spring Boot application locally",
    },
    Plugin {
        id: "org.springframework.boot",
        task: "bootRun",
        description: "Start the Spring Boot application locally",
    },
    Plugin {
        id: "application",
        task: "run",
        description: "Start the application",
    },
    Plugin {
        id: "spotless",
        task: "spotlessApply",
        description: "Format the source code",
    },
    Plugin {
        id: "spotless",
        task: "spotlessCheck",
        description: "Check the formatting",
    },
    Plugin {
        id: "checkstyle",
        task: "checkstyleMain",
        description: "Lint the Java code with Checkstyle",
    },
    Plugin {
        id: "ktlint",
        task: "ktlintCheck",
        description: "Lint the Kotlin code with ktlint",
    },
    Plugin {
        id: "ktlint",
        task: "ktlintFormat",
        description: "Format the Kotlin code with ktlint",
    },
    Plugin {
        id: "detekt",
        task: "detekt",
        description: "Lint the Kotlin code with detekt",
    },
    Plugin {
        id: "jacoco",
        task: "jacocoTestReport",
        description: "Report the coverage of the last test run",
    },
    Plugin {
        id: "io.quarkus",
        task: "quarkusDev",
        description: "Start the Quarkus application locally",
    },
    Plugin {
        id: "com.android.application",
        task: "assembleDebug",
        description: "Build the Android app for debugging",
    },
];

/// The first group is the line's indentation. Each form then has one group, for the task's name.
static REGISTRATION: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r#"(?:tasks\.)?(?:register|task)(?:<[\w.]+>)?\(\s*["']([\w-]+)"#,
        r#"tasks\.create(?:<[\w.]+>)?\(\s*["']([\w-]+)"#,
        r"task\s+(\w+)",
        r"val\s+(\w+)\s+by\s+tasks\.(?:registering|creating)",
    ];
    let pattern = format!(r"(?m)^([ \t]*)(?:(?:val|def) \w+ = )?(?:{})", forms.join("|"));
    Regex::new(&pattern).expect("the pattern is valid")
});
static DESCRIPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"description\s*[=(]?\s*["']([^"'\n]+)"#).expect("the pattern is valid"));

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let gradle = source.wrapper_script_or("gradlew", "gradle");
    let task = |name, description| source.standard_task("gradle", name, &format!("{gradle} {name}"), description);

    let mut tasks = vec![
        task("build", "Compile, test and package"),
        task("test", "Run the unit tests"),
    ];
    let is_root_project = source.nearest_above(&BUILD_SCRIPTS).is_none();
    if is_root_project {
        tasks.push(task("check", "Run all checks"));
        tasks.push(task("assemble", "Build the jar, without running the tests"));
        tasks.push(task("clean", "Delete the build output"));
    }
    for plugin in PLUGINS {
        if text.lines().any(|line| applies_plugin(line, plugin.id)) {
            tasks.push(task(plugin.task, plugin.description));
        }
    }
    tasks.extend(registered_tasks(source, &text, &gradle));
    Ok(tasks)
}

fn applies_plugin(line: &str, id: &str) -> bool {
    if line.trim() == id {
        return true;
    }
    // A version catalog names a plugin freely, but by custom after its id, as in `libs.plugins.spring.boot`.
    if let Some((_, alias)) = line.split_once("alias(libs.plugins.") {
        let alias = alias
            .split(')')
            .next()
            .unwrap_or_default()
            .replace('.', "")
            .to_lowercase();
        let short_id = id.replace("framework", "").replace('.', "");
        let short_id = short_id
            .trim_start_matches("org")
            .trim_start_matches("com")
            .trim_start_matches("io");
        return alias == short_id && !line.contains("false");
    }
    let is_about_plugins = line.contains("id") || line.contains("plugin");
    is_about_plugins && line.split(['"', '\'']).any(|part| part.ends_with(id))
}

fn registered_tasks(source: &Source, text: &str, gradle: &str) -> Vec<Task> {
    let lines = LineIndex::new(text);
    let mut tasks = Vec::new();
    let mut registrations = REGISTRATION.captures_iter(text).peekable();
    while let Some(registration) = registrations.next() {
        let Some(name) = registration.iter().skip(2).flatten().next() else {
            continue;
        };

        // The body ends at a brace that is indented as the registration is, or else at the next registration.
        let next_start = registrations.peek().map_or(text.len(), |next| next.get_match().start());
        let closing_brace = format!("\n{}}}", &registration[1]);
        let body = text[name.end()..next_start]
            .split(&closing_brace)
            .next()
            .unwrap_or_default();

        tasks.push(Task {
            description: DESCRIPTION.captures(body).map(|found| found[1].to_owned()),
            body: body.to_owned(),
            ..source.task("gradle", &[gradle], name.as_str(), lines.line_at(name.start()))
        });
    }
    tasks
}
