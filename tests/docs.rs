//! The samples in the docs work.

use regex::Regex;

use crate::support::*;

static DOCS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/docs");

fn pages() -> impl Iterator<Item = &'static str> {
    let pages = DOCS
        .files()
        .filter(|file| file.path().extension().is_some_and(|extension| extension == "md"));
    let others = [
        include_str!("../README.md"),
        include_str!("../examples/payments/README.md"),
    ];
    pages.filter_map(|file| file.contents_utf8()).chain(others)
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let block = Regex::new(&format!("(?s)```{language}\n(.*?)```")).unwrap();
    block.captures_iter(page).map(|found| found[1].to_owned()).collect()
}

/// The code blocks of one language, from every page.
fn samples(language: &str) -> Vec<String> {
    let samples: Vec<String> = pages().flat_map(|page| blocks(page, language)).collect();
    assert!(!samples.is_empty(), "no {language} sample was found");
    samples
}

fn shell(world: &World, line: &str) -> Ended {
    run_to_end(world.shell("bash", &["-c", line]))
}

#[test]
fn each_config_sample_is_valid() {
    for sample in samples("toml") {
        let world = World::new();
        if sample.contains("[tasks.") {
            world.write("devhelp.toml", &sample)
        } else {
            world.configure(&sample)
        };
        assert_lacks(&world.run(&["tasks"]).code(0).stderr, "Skipped");
    }
    for sample in samples("json") {
        serde_json::from_str::<Value>(&sample).unwrap();
    }
}

#[test]
fn each_command_runs_in_the_example_repository() {
    let mut commands_run = 0;
    for page in pages() {
        let model = Model::responding(|_| say("Done."));
        let world = World::example().with_model(&model);
        world.commit();
        let lines = blocks(page, "sh").concat();
        let is_devhelps = |line: &&str| {
            ["devhelp ", "git diff | devhelp", "source <(devhelp completions bash"]
                .iter()
                .any(|start| line.starts_with(start))
        };
        for line in lines
            .lines()
            .filter(is_devhelps)
            .filter(|line| !line.contains("| source"))
        {
            let ended = shell(&world, line);
            // Without a terminal nothing is approved, so there is nothing to undo either.
            let is_expected = [0, 77].contains(&ended.exit_code)
                || ["nothing to undo", "is there already"]
                    .iter()
                    .any(|reason| ended.stderr.contains(reason));
            assert!(is_expected, "{line}\n{}", ended.stderr);
            commands_run += 1;
        }
        for session in blocks(page, "console") {
            let (line, printed) = session.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
            assert_eq!(
                shell(&world, line)
                    .code(0)
                    .stdout
                    .replace(world.repo.to_str().unwrap(), "/repo"),
                printed
            );
        }
    }
    assert!(commands_run > 15, "only {commands_run} samples were found");
}

#[test]
fn each_option_that_is_named_exists() {
    let world = World::new();
    let command_pattern = Regex::new(r"`devhelp((?: [a-z]+)*)( [^`]*)?`").unwrap();
    let option_pattern = Regex::new("--[a-z-]+").unwrap();
    let mut checked = 0;
    for command in pages().flat_map(|page| command_pattern.captures_iter(page)) {
        let Some(arguments) = command.get(2) else { continue };
        let help = shell(&world, &format!("devhelp {} --help", &command[1])).code(0).stdout;
        // What follows ` -- ` belongs to another program.
        let own_arguments = arguments.as_str().split(" -- ").next().unwrap();
        for option in option_pattern.find_iter(own_arguments) {
            assert_has(&help, option.as_str());
            checked += 1;
        }
    }
    assert!(checked > 0, "no option was found");
}
