//! Maven's phases, and the goals of well-known plugins.

use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    claims: |_, name| name == "pom.xml",
    read,
};

const PLUGINS: [(&str, &str, &str); 3] = [
    (
        "spring-boot-maven-plugin",
        "spring-boot:run",
        "Start the Spring Boot application locally",
    ),
    (
        "quarkus-maven-plugin",
        "quarkus:dev",
        "Start the Quarkus application locally",
    ),
    ("spotless-maven-plugin", "spotless:apply", "Format the source code"),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let (text, maven) = (source.text()?, source.wrapper("mvnw", "mvn"));
    let task = |name, description| source.standard("maven", name, &format!("{maven} {name}"), description);
    let mut tasks = vec![task("test", "Run the unit tests"), task("package", "Build the jar")];
    if source.above(&["pom.xml"]).is_none() {
        tasks.extend([
            task("compile", "Compile the source code"),
            task("verify", "Run all checks and integration tests"),
            task("clean", "Delete the build output"),
        ]);
    }
    tasks.extend(
        PLUGINS
            .iter()
            .filter(|(plugin, ..)| text.contains(plugin))
            .map(|(_, goal, description)| task(goal, description)),
    );
    Ok(tasks)
}
