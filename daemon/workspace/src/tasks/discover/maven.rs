//! Maven's phases, and the goals of well-known plugins.

use super::source::Source;
use super::tool::{Row, Tool};
use super::upkeep::{AUDIT, OUTDATED, TREE};
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "pom.xml",
    read,
};

/// Maven finds the plugins of these goals without the project declaring them.
#[rustfmt::skip]
const ROOT_TASKS: [Row; 8] = [
    ("compile", "compile", "Compile the source code"),
    ("verify", "verify", "Run all checks and integration tests"),
    ("clean", "clean", "Delete the build output"),
    ("install-local", "install", "Install or publish the jar into the local Maven repository"),
    ("download-deps", "dependency:resolve", "Download the dependencies"),
    ("deps-tree", "dependency:tree", TREE),
    ("outdated", "versions:display-dependency-updates", OUTDATED),
    ("javadoc", "javadoc:javadoc", "Generate the API documentation"),
];

/// Each task that a plugin brings, after that plugin's artifact.
#[rustfmt::skip]
const PLUGIN_TASKS: [(&str, Row); 21] = [
    ("spring-boot-maven-plugin", ("spring-boot:run", "spring-boot:run", "Start the Spring Boot application locally")),
    ("quarkus-maven-plugin", ("quarkus:dev", "quarkus:dev", "Start the Quarkus application locally")),
    ("micronaut-maven-plugin", ("serve", "mn:run", "Start the Micronaut application locally")),
    ("jetty-maven-plugin", ("serve", "jetty:run", "Start the web application locally with Jetty")),
    ("tomcat7-maven-plugin", ("serve", "tomcat7:run", "Start the web application locally with Tomcat")),
    ("liberty-maven-plugin", ("serve", "liberty:dev", "Start the web application locally with Liberty")),
    ("spotless-maven-plugin", ("spotless:apply", "spotless:apply", "Format the source code")),
    ("spotless-maven-plugin", ("format-check", "spotless:check", "Check the formatting with Spotless")),
    ("spring-javaformat-maven-plugin", ("format", "spring-javaformat:apply", "Format the source code")),
    ("spring-javaformat-maven-plugin", ("format-check", "spring-javaformat:validate", "Check the formatting")),
    (">fmt-maven-plugin", ("format", "fmt:format", "Format the source code")),
    (">formatter-maven-plugin", ("format", "formatter:format", "Format the source code")),
    ("maven-checkstyle-plugin", ("checkstyle", "checkstyle:check", "Lint the Java code with Checkstyle")),
    ("maven-pmd-plugin", ("pmd", "pmd:check", "Lint the Java code with PMD")),
    ("spotbugs-maven-plugin", ("spotbugs", "compile spotbugs:check", "Look for bugs with SpotBugs")),
    ("jacoco-maven-plugin", ("coverage", "test jacoco:report", "Measure the test coverage with JaCoCo")),
    ("maven-failsafe-plugin", ("integration-test", "verify", "Run the integration tests")),
    ("dependency-check-maven", ("audit", "dependency-check:check", AUDIT)),
    ("flyway-maven-plugin", ("migrate", "flyway:migrate", "Apply the database migrations with Flyway")),
    ("liquibase-maven-plugin", ("migrate", "liquibase:update", "Apply the database migrations with Liquibase")),
    ("license-maven-plugin", ("license-check", "license:check", "Check the license headers")),
];
/// Plugins that build an image with no Dockerfile, the more deliberate choice first.
const IMAGE_GOALS: [(&str, &str); 2] = [
    ("jib-maven-plugin", "compile jib:dockerBuild"),
    ("spring-boot-maven-plugin", "spring-boot:build-image"),
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let maven = Tool::new(source, "maven", &[source.wrapper_script_or("mvnw", "mvn")]);
    let is_war = text.contains("<packaging>war<");

    let mut tasks = vec![
        maven.task("test", "test", "Run the unit tests"),
        maven.task(
            "package",
            "package",
            if is_war { "Build the war" } else { "Build the jar" },
        ),
    ];
    if source.nearest_above(&["pom.xml"]).is_none() {
        tasks.extend(maven.tasks(&ROOT_TASKS));
    }
    for (artifact, row) in PLUGIN_TASKS {
        // Two plugins have this name, and only Mycila's has the goal.
        let is_namesake = artifact == "license-maven-plugin" && !text.contains("com.mycila");
        if text.contains(artifact) && !is_namesake {
            tasks.extend(maven.tasks(&[row]));
        }
    }
    if !source.has_file("Dockerfile")
        && let Some((_, goals)) = IMAGE_GOALS.iter().find(|(artifact, _)| text.contains(artifact))
    {
        tasks.push(maven.task("image", goals, "Build the Docker image"));
    }
    if text.contains("exec-maven-plugin") && text.contains("mainClass>") {
        tasks.push(maven.task("run", "compile exec:java", "Build and start the program"));
    }
    Ok(tasks)
}
