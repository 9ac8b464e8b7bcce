//! Gradle's usual tasks, and those that a build script registers.

use std::sync::LazyLock;

use regex::Regex;

use super::formats::LineIndex;
use super::source::Source;
use super::tool::{Row, Tool};
use super::upkeep::{AUDIT, OUTDATED, TREE};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |dir, name| BUILD_SCRIPTS.contains(&name) && !dir.ends_with("buildSrc"),
    read,
};
pub const SETTINGS: Runner = Runner {
    matches: |_, name| SETTINGS_SCRIPTS.contains(&name),
    read: read_settings,
};

const BUILD_SCRIPTS: [&str; 2] = ["build.gradle.kts", "build.gradle"];
const SETTINGS_SCRIPTS: [&str; 2] = ["settings.gradle.kts", "settings.gradle"];

const PROJECT_TASKS: [Row; 2] = [
    ("build", "build", "Compile, test and package"),
    ("test", "test", "Run the unit tests"),
];
#[rustfmt::skip]
const ROOT_TASKS: [Row; 6] = [
    ("check", "check", "Run all checks"),
    ("assemble", "assemble", "Build the jar, without running the tests"),
    ("clean", "clean", "Delete the build output"),
    ("compile", "classes", "Compile the source code"),
    ("deps-tree", "dependencies", TREE),
    ("tasks", "tasks", "List the Gradle tasks"),
];

/// Each task that a plugin brings, after the end of that plugin's id. Of two tasks with one name, the first counts.
#[rustfmt::skip]
const PLUGIN_TASKS: [(&str, Row); 31] = [
    // A team's own plugin that applies Spring Boot's.
    ("spring-boot", ("bootRun", "bootRun", "Start the Spring Boot application locally")),
    ("org.springframework.boot", ("bootRun", "bootRun", "Start the Spring Boot application locally")),
    ("org.springframework.boot", ("jar", "bootJar", "Build the executable jar")),
    ("shadow", ("jar", "shadowJar", "Build the fat jar with its dependencies")),
    ("application", ("run", "run", "Start the application")),
    ("io.ktor.plugin", ("run", "run", "Start the Ktor application locally")),
    ("io.quarkus", ("quarkusDev", "quarkusDev", "Start the Quarkus application locally")),
    ("spotless", ("spotlessApply", "spotlessApply", "Format the source code")),
    ("spotless", ("format-check", "spotlessCheck", "Check the formatting with Spotless")),
    ("io.spring.javaformat", ("format", "format", "Format the source code")),
    ("checkstyle", ("checkstyle", "checkstyleMain checkstyleTest", "Lint the Java code with Checkstyle")),
    ("pmd", ("pmd", "pmdMain", "Lint the Java code with PMD")),
    ("spotbugs", ("spotbugs", "spotbugsMain", "Look for bugs with SpotBugs")),
    ("ktlint", ("ktlintCheck", "ktlintCheck", "Lint the Kotlin code with ktlint")),
    ("ktlint", ("ktlintFormat", "ktlintFormat", "Format the Kotlin code with ktlint")),
    ("detekt", ("detekt", "detekt", "Lint the Kotlin code with detekt")),
    // The report does not run the tests by itself.
    ("jacoco", ("coverage", "test jacocoTestReport", "Measure the test coverage with JaCoCo")),
    ("kover", ("coverage", "koverHtmlReport", "Measure the test coverage with Kover")),
    ("jmh", ("bench", "jmh", "Run the benchmarks with JMH")),
    ("ben-manes.versions", ("outdated", "dependencyUpdates", OUTDATED)),
    ("org.owasp.dependencycheck", ("audit", "dependencyCheckAnalyze", AUDIT)),
    ("maven-publish", ("publish-local", "publishToMavenLocal", "Publish the jar to the local Maven repository")),
    ("flyway", ("migrate", "flywayMigrate", "Apply the database migrations with Flyway")),
    ("org.liquibase.gradle", ("migrate", "update", "Apply the database migrations with Liquibase")),
    ("dgs.codegen", ("generate:graphql", "generateJava", "Generate the Java classes from the GraphQL schema")),
    ("org.openapi.generator", ("generate:openapi", "openApiGenerate", "Generate the code from the OpenAPI spec")),
    ("com.google.protobuf", ("generate:proto", "generateProto", "Generate the code for the protobuf files")),
    ("com.android.application", ("assembleDebug", "assembleDebug", "Build the Android app for debugging")),
    ("com.android.application", ("installDebug", "installDebug", "Install the Android app on a device or emulator")),
    ("com.android.application", ("lint", "lint", "Lint the Android app")),
    ("com.android.library", ("lint", "lint", "Lint the Android library")),
];
/// Plugins that build an image with no Dockerfile, the more deliberate choice first.
const IMAGE_TASKS: [(&str, &str); 2] = [
    ("jib", "jibDockerBuild"),
    ("org.springframework.boot", "bootBuildImage"),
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
    let program = source.wrapper_script_or("gradlew", "gradle");
    let gradle = Tool::new(source, "gradle", &[&program]);
    let applies = |id: &str| text.lines().any(|line| applies_plugin(line, id));

    let mut tasks = gradle.tasks(&PROJECT_TASKS);
    if source.nearest_above(&BUILD_SCRIPTS).is_none() {
        tasks.extend(gradle.tasks(&ROOT_TASKS));
    }
    for (plugin, row) in PLUGIN_TASKS {
        if applies(plugin) {
            tasks.extend(gradle.tasks(&[row]));
        }
    }
    if !source.sorted_names_in("src/main/java").is_empty() && !text.contains("android") {
        tasks.push(gradle.task("javadoc", "javadoc", "Generate the API documentation"));
    }
    if !source.has_file("Dockerfile")
        && let Some((_, name)) = IMAGE_TASKS.iter().find(|(plugin, _)| applies(plugin))
    {
        tasks.push(gradle.task("image", name, "Build the Docker image"));
    }
    tasks.extend(registered_tasks(source, &text, &program));
    Ok(tasks)
}

/// The root of a build of several projects may have only settings, as `gradle init` leaves it.
fn read_settings(source: &Source) -> Result<Vec<Task>, String> {
    if source.nearest(&BUILD_SCRIPTS).is_some() || source.nearest_above(&SETTINGS_SCRIPTS).is_some() {
        return Ok(Vec::new());
    }
    let gradle = Tool::new(source, "gradle", &[source.wrapper_script_or("gradlew", "gradle")]);
    let mut tasks = gradle.tasks(&[&PROJECT_TASKS[..], &ROOT_TASKS].concat());
    // Such a root has no dependencies of its own.
    tasks.retain(|task| task.name != "deps-tree");
    for task in &mut tasks {
        task.yields_id = true;
    }
    Ok(tasks)
}

fn applies_plugin(line: &str, id: &str) -> bool {
    if line.trim().trim_matches('`') == id {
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
