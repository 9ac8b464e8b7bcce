//! Answers "how do I run a single test?" with the command of the project's own runner.

use devhelp_gate::RequestEnv;
use devhelp_proto::text::{command_line, quote, visible};

use super::language::{Language, is_test_file, may_declare_tests};
use super::launch::Launch;
use super::{Standing, folder_of, repository_at, runner, standing};
use crate::builtin::answer::repository::in_dir;

const MAX_RUNNERS: usize = 2;
/// How many folders are asked for their runner.
const MAX_FOLDERS: usize = 40;

pub fn how_to_select(env: &RequestEnv, here: &str) -> Option<String> {
    let repository = repository_at(env, here);
    let mut files = repository.files_where(may_declare_tests);
    files.retain(|file| standing(file) != Standing::Foreign);
    files.sort_by_cached_key(|file| (!repository.is_here(file), !is_test_file(file), file.contains("example")));
    files.retain(|file| !Language::of(file).is_some_and(Language::is_build_file));
    let mut seen_folders = std::collections::HashSet::new();
    files.retain(|file| seen_folders.insert((folder_of(file), Language::of(file))));

    let mut shown = Vec::new();
    let mut answers = Vec::new();
    let files = files.into_iter().take(MAX_FOLDERS);
    let mut runners: Vec<_> = files.filter_map(|file| runner::for_file(&repository, file)).collect();
    if runners.is_empty() {
        runners = runner::above(&repository, here);
    }
    for (runner, launch) in runners {
        if !shown.contains(&runner.concepts) && shown.len() < MAX_RUNNERS {
            shown.push(runner.concepts);
            answers.push(describe(launch, runner.usage));
        }
    }
    if answers.is_empty() {
        return None;
    }
    Some(answers.join("\n") + "\nOr name the test or its file: devhelp \"run NAME\"\n")
}

fn describe(mut launch: Launch, [one_test, one_file]: [&str; 2]) -> String {
    if let Some(position) = launch.argv.iter().position(|word| word == "discover") {
        launch.argv.truncate(position);
        launch.is_task_usable = false;
    }
    let command = match launch.task {
        Some(task) if launch.is_task_usable && task.separates_args => format!("{} --", command_line(&task.argv)),
        Some(task) if launch.is_task_usable => command_line(&task.argv),
        _ => {
            let variables = launch
                .env
                .iter()
                .map(|(name, value)| format!("{name}={} ", quote(value)));
            variables.collect::<String>() + &command_line(&launch.argv)
        }
    };
    let command = in_dir(&launch.dir, &command);
    let mut text = format!("    {command} {one_test}\n");
    if !one_file.is_empty() {
        text += &format!("    {command} {one_file}\n");
    }
    text + &format!("\nSource: {}\n", visible(&launch.source))
}
