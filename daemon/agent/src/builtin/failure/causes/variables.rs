//! An environment variable that is not set. No value is ever shown.

use devhelp_workspace::secrets::{line_settings, read_dotenv};

use super::{Cause, Context};
use crate::builtin::selection::join;
use crate::builtin::setup::env_example;

pub fn missing(context: &Context, written: &str) -> Option<Cause> {
    let repo = &context.repo;
    let name = written.to_uppercase();
    if repo.caller.var(&name).is_some() {
        return None;
    }
    let example = context.dirs().into_iter().find_map(|dir| {
        let file = env_example(repo, dir)?;
        let text = repo.text(dir, file);
        let is_listed = line_settings(&text).iter().any(|setting| setting.name == name);
        is_listed.then_some((dir, file))
    });
    // Pydantic names a field, whose variable may have a prefix.
    if name != written && example.is_none() {
        return None;
    }

    if let Some(dir) = context.dirs().into_iter().find(|dir| dotenv_sets(context, dir, &name)) {
        let finding = format!("{name} is in {}, but did not reach the command.", join(dir, ".env"));
        let load = format!("set -a; source {}; set +a", typed_dotenv(context, dir));
        return Some(Cause::new(finding).then_type(Some(load)));
    }
    let Some((dir, example)) = example else {
        return Some(Cause::new(format!("{name} is not set.")).then_type(Some(format!("export {name}=VALUE"))));
    };
    let (example_file, dotenv) = (join(dir, example), join(dir, ".env"));
    if repo.has(dir, ".env") {
        return Some(Cause::new(format!(
            "{name} is not set. Give it a value in {dotenv}, as {example_file} shows."
        )));
    }
    let copy = format!(
        "cp {} {}",
        context.typed_path(dir, example),
        context.typed_path(dir, ".env")
    );
    let finding = format!("{name} is not set. {example_file} lists it, and there is no {dotenv} yet.");
    Some(Cause::new(finding).then_type(Some(copy)))
}

fn dotenv_sets(context: &Context, dir: &str, name: &str) -> bool {
    let text = read_dotenv(&context.repo.path(dir, ".env")).unwrap_or_default();
    let settings = line_settings(&text);
    settings
        .iter()
        .any(|setting| setting.name == name && !setting.value.is_empty())
}

/// Without a slash, `source` would search the PATH first.
fn typed_dotenv(context: &Context, dir: &str) -> String {
    let path = context.typed_path(dir, ".env");
    if path.contains('/') { path } else { format!("./{path}") }
}
