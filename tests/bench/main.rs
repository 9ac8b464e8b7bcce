//! `cargo bench [PART...]`: what devhelp adds around a model that answers at once, as Markdown tables of medians.

mod basics;
mod build;
mod changes;
mod copy_tier;
mod engines;
mod grpc;
mod history;
mod monorepo;
mod report;
mod repository;
mod setup;
#[allow(dead_code, unused_imports, reason = "shared with the tests")]
#[path = "../support/mod.rs"]
mod support;
mod timing;

fn main() {
    let parts: [(&str, fn()); 8] = [
        ("basics", basics::run),
        ("monorepo", monorepo::run),
        ("repository", repository::run),
        ("changes", changes::run),
        ("copy", copy_tier::run),
        ("engines", engines::run),
        ("history", history::run),
        ("build", build::run),
    ];
    let selected: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in parts {
        if selected.is_empty() || selected.iter().any(|word| word == name) {
            println!("\n## {name}\n");
            run();
        }
    }
}
