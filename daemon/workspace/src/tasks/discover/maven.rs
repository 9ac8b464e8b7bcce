//! Maven's phases, and the goals of well-known plugins.

use super::source::Source;
use super::{Runner, Task};

pub const RUNNER: Runner = Runner {
    matches: |_, name| name == "pom.xml",
    read,
};

struct Plugin {
    artifact: &'static str,
    goal: &'static str,
    description: &'static str,
}

const PLUGINS: [Plugin; 8] = [
    Plugin {
        artifact: "spring-boot-maven-plugin",
        goal: "spring-boot:run",
        description: "Start the Spring Boot application locally",
    },
    Plugin {
        artifact: "quarkus-maven-plugin",
        goal: "quarkus:dev",
        description: "Start the Quarkus application locally",
    },
    Plugin {
        artifact: "spotless-maven-plugin",
        goal: "spotless:apply",
        description: "Format the source code",
    },
    Plugin {
        artifact: "spotless-maven-plugin",
        goal: "spotless:check",
        description: "Check the formatting",
    },
    Plugin {
        artifact: "spring-javaformat-maven-plugin",
        goal: "spring-javaformat:apply",
        description: "Format the source code",
    },
    Plugin {
        artifact: "maven-checkstyle-plugin",
        goal: "checkstyle:check",
        description: "Lint the Java code with Checkstyle",
    },
    Plugin {
        artifact: "jetty-maven-plugin",
        goal: "jetty:run",
        description: "Start the web application locally",
    },
    Plugin {
        artifact: "maven-javadoc-plugin",
        goal: "javadoc:javadoc",
        description: "Build the API documentation",
    },
];

fn read(source: &Source) -> Result<Vec<Task>, String> {
    let text = source.text()?;
    let maven = source.wrapper_script_or("mvnw", "mvn");
    let task = |name, description| source.standard_task("maven", name, &format!("{maven} {name}"), description);

    let mut tasks = vec![task("test", "Run the unit tests"), task("package", "Build the jar")];
    let is_root_project = source.nearest_above(&["pom.xml"]).is_none();
    if is_root_project {
        tasks.push(task("compile", "Compile the source code"));
        tasks.push(task("verify", "Run all checks and integration tests"));
        tasks.push(task("clean", "Delete the build output"));
    }
    for plugin in PLUGINS {
        if text.contains(plugin.artifact) {
            tasks.push(task(plugin.goal, plugin.description));
        }
    }
    if text.contains("exec-maven-plugin") && text.contains("mainClass>") {
        tasks.push(source.standard_task(
            "maven",
            "run",
            &format!("{maven} compile exec:java"),
            "Build and start the program",
        ));
    }
    Ok(tasks)
}
