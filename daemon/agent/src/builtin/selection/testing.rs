//! Turns the tests that an order names into commands.

use devhelp_proto::text::{quote, visible};
use devhelp_workspace::tasks::vocabulary;

use super::declarations::Test;
use super::language::{Language, is_test_file, subject_of_file};
use super::launch::{Launch, forwarding_task, join};
use super::lookup::{Lookup, Target, is_benchmark};
use super::order::{Job, Name, Order, TypedPath};
use super::runner::{self, Runner};
use super::{Miss, Repository, Selected, folder_of, is_below, is_listed, own_task, paths, tie};
use crate::builtin::invocation::Invocation;
use crate::builtin::step::Step;

/// Words that fit more tests than this name none.
const MAX_TARGETS: usize = 30;

/// The targets that one command runs.
struct Group<'a> {
    runner: &'static Runner,
    launch: Launch<'a>,
    targets: Vec<Target>,
}

pub fn select<'a>(repository: &Repository<'a>, order: &Order) -> Result<Selected<'a>, Miss> {
    let mut resolved = Vec::new();
    for typed in &order.paths {
        resolved.push(paths::resolve(repository, order, typed)?);
    }
    let scopes = resolved.concat();

    // Each thing that the order names has its own targets.
    let mut named = Vec::new();
    if !order.names.is_empty() {
        let lookup = Lookup::new(repository, order, &scopes);
        for name in &order.names {
            named.push(lookup.by_name(name).map_err(|near| no_such_test(order, name, &near))?);
        }
    } else if !order.subject.is_empty() && order.job.is_some() {
        named.push(Lookup::new(repository, order, &scopes).by_words());
        if named[0].is_empty() && !scopes.is_empty() {
            named = by_paths(repository, order, &resolved)?;
        }
    } else {
        named = by_paths(repository, order, &resolved)?;
    }

    let mut groups = Vec::new();
    let count = named.len();
    for targets in named {
        let mut options = group(repository, order, targets)?;
        if options.len() > 1
            && options.iter().all(|option| {
                option.launch.dir == options[0].launch.dir && option.runner.concepts == options[0].runner.concepts
            })
        {
            groups.append(&mut options);
        } else if options.len() > 1 && count == 1 {
            return tie(options
                .into_iter()
                .filter_map(|option| option.steps(repository, order).ok()));
        }
        for option in options {
            add(&mut groups, option);
        }
    }
    let mut steps = Vec::new();
    for group in groups {
        steps.extend(group.steps(repository, order)?);
    }
    if steps.is_empty() {
        return Err(Miss::NoSelection);
    }
    Ok(Selected::Steps(steps))
}

fn no_such_test(order: &Order, name: &Name, near: &[String]) -> Miss {
    let is_plain = name.is_plainly_a_test() || (name.is_marked && (order.job.is_some() || !order.paths.is_empty()));
    // Other words may make it another kind of order: "run the migration add_test_column".
    let is_about_tests = order.subject.is_empty() || (order.job.is_some() && order.has_verb);
    if !is_plain || !is_about_tests {
        return Miss::NoSelection;
    }
    let place = order.paths.first().map_or("this repository", |path| &path.text);
    let mut sentence = format!(
        "devhelp found no test `{}` in {}, so nothing ran.",
        visible(&name.typed),
        visible(place)
    );
    if let Some(nearest) = near.iter().min_by_key(|name| name.len()) {
        sentence += &format!(" The nearest is `{}`.", visible(nearest));
    }
    Miss::NotFound(sentence)
}

fn by_paths(repository: &Repository, order: &Order, resolved: &[Vec<String>]) -> Result<Vec<Vec<Target>>, Miss> {
    let mut named = Vec::new();
    for (typed, paths) in order.paths.iter().zip(resolved) {
        let lookup = Lookup::new(repository, order, paths);
        let mut targets = Vec::new();
        for path in paths {
            if !lookup.accounts_for(path, &[]) {
                continue;
            }
            targets.extend(at_path(repository, order, &lookup, typed, path));
        }
        let is_file = |path: &String| repository.env.workspace().root.join(path).is_file();
        if targets.is_empty() && order.job.is_some() && order.subject.is_empty() && paths.iter().all(is_file) {
            return Err(Miss::NotFound(format!(
                "devhelp found no tests of {}, so nothing ran.",
                visible(&typed.text)
            )));
        }
        named.push(targets);
    }
    Ok(named)
}

fn at_path(repository: &Repository, order: &Order, lookup: &Lookup, typed: &TypedPath, path: &str) -> Vec<Target> {
    if repository.env.workspace().root.join(path).is_dir() {
        // "Run cmd/server" means the program.
        let is_for_tests = order.job.is_some() || vocabulary::concepts(path).iter().any(|concept| concept == "test");
        return if is_for_tests {
            lookup.in_folder(path)
        } else {
            Vec::new()
        };
    }
    if order.job.is_none() && !is_test_file(path) {
        return Vec::new();
    }
    if let Some(line) = typed.line {
        let mut tests = lookup.tests_of(path);
        tests.retain(|test| test.line <= line);
        let test = tests.pop().map(|test| Test {
            has_lookalike: true,
            ..test
        });
        let line = Some(line);
        return vec![Target {
            test,
            line,
            ..Target::file(path)
        }];
    }
    if is_test_file(path) && order.job != Some(Job::Bench) {
        return vec![Target::file(path)];
    }
    match lookup.file_target(path) {
        Some(target) => vec![target],
        None => tests_of_source(repository, order, path),
    }
}

/// The test files that are named after a source file. Those that share the most folders with it win.
fn tests_of_source(repository: &Repository, order: &Order, source: &str) -> Vec<Target> {
    let mut targets = Lookup::new(repository, order, &[]).files_about(&subject_of_file(source));
    let shared = |target: &Target| {
        let own: Vec<&str> = folder_of(&target.file).split('/').collect();
        folder_of(source).split('/').filter(|part| own.contains(part)).count()
    };
    targets.retain(|target| Language::of(source).is_none_or(|language| Language::of(&target.file) == Some(language)));
    let most = targets.iter().map(shared).max();
    targets.retain(|target| Some(shared(target)) == most);
    targets
}

/// Sorts one thing's targets by the command that runs them. Those in the user's folder come before all others.
fn group<'a>(repository: &Repository<'a>, order: &Order, mut targets: Vec<Target>) -> Result<Vec<Group<'a>>, Miss> {
    prefer(&mut targets, |target| repository.is_here(&target.file));
    prefer(&mut targets, |target| {
        !target
            .file
            .split('/')
            .any(|part| is_listed(part, "example examples samples"))
    });
    for concept in &order.context {
        prefer(&mut targets, |target| {
            vocabulary::concepts(&target.path).contains(concept)
        });
    }
    if targets.is_empty() || targets.len() > MAX_TARGETS {
        return Err(Miss::NoSelection);
    }

    let mut groups = Vec::new();
    let mut without_runner = None;
    for target in targets {
        match runner::for_file(repository, &target.file) {
            Some((runner, launch)) if fits_context(repository, order, runner, &launch, &target) => {
                let targets = vec![target];
                add(
                    &mut groups,
                    Group {
                        runner,
                        launch,
                        targets,
                    },
                );
            }
            Some(_) => {}
            None => without_runner = Some(target),
        }
    }
    match without_runner {
        _ if !groups.is_empty() => Ok(groups),
        Some(target) if !target.is_folder() && order.subject.is_empty() => Err(no_way_to_run(&target)),
        _ => Err(Miss::NoSelection),
    }
}

fn no_way_to_run(target: &Target) -> Miss {
    Miss::NotFound(format!(
        "devhelp cannot tell how this project runs {} alone, so nothing ran. `devhelp tasks test` lists its test tasks.",
        visible(&target.path)
    ))
}

fn prefer(targets: &mut Vec<Target>, is_better: impl Fn(&Target) -> bool) {
    if targets.iter().any(&is_better) {
        targets.retain(is_better);
    }
}

/// Whether words such as "pytest", "backend" and "e2e" are true of the target.
fn fits_context(repository: &Repository, order: &Order, runner: &Runner, launch: &Launch, target: &Target) -> bool {
    let catalog = repository.catalog();
    order.context.iter().all(|concept| {
        let is_of_task = || {
            let position = launch.task.and_then(|task| catalog.tasks.element_offset(task));
            let profile = position.map(|position| &catalog.profiles().of_tasks[position]);
            profile.is_some_and(|profile| profile.does(concept) || profile.project.contains(concept))
        };
        let is_unit = concept == "unit" && !is_listed("e2e", runner.concepts);
        is_unit
            || is_listed(concept, runner.concepts)
            || vocabulary::concepts(&target.path).contains(concept)
            || is_of_task()
    })
}

fn add<'a>(groups: &mut Vec<Group<'a>>, new: Group<'a>) {
    let is_same_command = |group: &&mut Group| {
        let is_same_kind = group.targets[0].test.is_some() == new.targets[0].test.is_some();
        is_same_kind && group.launch.dir == new.launch.dir && group.launch.argv == new.launch.argv
    };
    match groups.iter_mut().find(is_same_command) {
        Some(group) => group.targets.extend(new.targets),
        None => groups.push(new),
    }
}

impl<'a> Group<'a> {
    fn steps(mut self, repository: &Repository<'a>, order: &Order) -> Result<Vec<Step<'a>>, Miss> {
        let job = order.job.unwrap_or(Job::Test);
        // A whole project has tasks of its own.
        let is_project = |folder: &str| {
            let is_nx_project = repository
                .env
                .workspace()
                .root
                .join(join(folder, "project.json"))
                .exists();
            is_nx_project || is_below(&self.launch.dir, folder) || own_task(repository, folder, job).is_some()
        };
        if let Some(whole) = self
            .targets
            .iter()
            .find(|target| target.is_folder() && is_project(&target.path))
        {
            let task = own_task(repository, &whole.path, job).filter(|_| order.flags.is_empty());
            return Ok(vec![task.ok_or(Miss::NoSelection)?]);
        }

        let mut args = Vec::new();
        for concept in &order.flags {
            match self.runner.flag(concept) {
                Some(flag) => args.push(flag.to_owned()),
                None if concept == "verbose" => {}
                None => return Err(Miss::NoSelection),
            }
        }
        if job == Job::Bench {
            self.name_go_benchmarks(repository, order);
            let is_one = |target: &Target| {
                is_benchmark(
                    &target.file,
                    &target.test.as_ref().map(|test| test.full_name("/")).unwrap_or_default(),
                )
            };
            if !self.targets.iter().all(is_one) {
                return Err(Miss::NoSelection);
            }
        }
        let selecting = (self.runner.syntax)(repository, &mut self.launch, &self.targets);
        args.extend(selecting.ok_or_else(|| no_way_to_run(&self.targets[0]))?);

        // A recipe may paste its arguments into a shell line, so it gets only plain words.
        let is_standard = self.launch.is_task_usable && self.launch.task.is_some_and(|task| task.is_standard);
        if is_standard
            && args.iter().all(|arg| quote(arg) == *arg && !arg.contains('='))
            && args.first().is_some_and(|first| !first.starts_with('-'))
            && let Some(task) = forwarding_task(repository, &self.launch.dir, self.runner.usual_tool())
        {
            return Ok(vec![Step::Task(Invocation { task, args })]);
        }
        Ok(self.launch.steps(repository, args))
    }

    /// Go keeps benchmarks among the tests, so a file or a folder stands for those that it declares.
    fn name_go_benchmarks(&mut self, repository: &Repository, order: &Order) {
        if self.runner.concepts != "go" || self.targets[0].test.is_some() {
            return;
        }
        let scopes: Vec<String> = self.targets.iter().map(|target| target.path.clone()).collect();
        let mut tests = Lookup::new(repository, order, &scopes).tests_near("benchmark");
        tests.retain(|(_, test)| test.groups.is_empty());
        if !tests.is_empty() {
            self.targets = tests.into_iter().map(|(file, test)| Target::test(file, test)).collect();
        }
    }
}
