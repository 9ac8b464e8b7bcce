//! Runs the end-to-end tests. Rust's own harness decides at compile time what is ignored, so a test that finds no
//! sandbox on the machine could only pass. This harness reports such a test as ignored, with the reason.
//!
//! `#[test]` takes these options, in this order:
//!
//! | Option | Effect |
//! | --- | --- |
//! | `on = TIERS` | Runs the function, which takes a [`Tier`], as one test for each of the tiers |
//! | `needs = [CHECK, ...]` | Ignores the test unless each check passes; see [`crate::support::needs`] |
//! | `ignore = "REASON"` | Runs the test only with `--ignored` or `--include-ignored` |

mod case;

use std::process::ExitCode;

use case::Case;
use libtest_mimic::{Arguments, Trial};

use crate::support::{Missing, Tier};

/// A function that is marked `#[test]`.
pub struct Test {
    /// The path of the function, starting with the name of this crate.
    pub path: &'static str,
    pub body: Body,
    pub needs: &'static [fn() -> Result<(), Missing>],
    pub ignore_reason: Option<&'static str>,
}

pub enum Body {
    Once(fn()),
    OnTiers(&'static [Tier], fn(Tier)),
}

inventory::collect!(Test);

/// What `#[test]` expands to.
macro_rules! register {
    ($name:ident $(, on = $tiers:expr)? $(, needs = $needs:expr)? $(, ignore = $reason:literal)? $(,)?) => {
        inventory::submit!($crate::harness::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            body: $crate::harness::register!(@body $name $($tiers)?),
            needs: $crate::harness::register!(@first $(&$needs,)? &[],),
            ignore_reason: $crate::harness::register!(@first $(Some($reason),)? None,),
        });
    };
    (@body $name:ident) => { $crate::harness::Body::Once($name) };
    (@body $name:ident $tiers:expr) => { $crate::harness::Body::OnTiers($tiers, $name) };
    (@first $first:expr, $($default:expr,)?) => { $first };
}
pub(crate) use register;

pub fn main() -> ExitCode {
    let command_line: Vec<String> = std::env::args().collect();
    if let [_, option, name] = command_line.as_slice()
        && option == case::CHILD_OPTION
    {
        let case = Case::all().into_iter().find(|case| case.name == *name);
        case.expect("there is no such test").run_in_this_process();
        return ExitCode::SUCCESS;
    }

    let (arguments, filters) = parse(command_line);
    let trials = Case::all()
        .into_iter()
        .filter(|case| is_selected(&case.name, &filters, &arguments))
        .map(|case| trial(case, &arguments))
        .collect();
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Separates the name filters from the options, because `libtest_mimic` accepts only one filter.
fn parse(command_line: Vec<String>) -> (Arguments, Vec<String>) {
    const OPTIONS_WITH_A_VALUE: [&str; 6] = ["--color", "--format", "--logfile", "--skip", "--test-threads", "-Z"];

    let mut options = vec![command_line[0].clone()];
    let mut filters = Vec::new();
    for [previous, word] in command_line.array_windows() {
        if word.starts_with('-') || OPTIONS_WITH_A_VALUE.contains(&previous.as_str()) {
            options.push(word.clone());
        } else {
            filters.push(word.clone());
        }
    }
    (Arguments::from_iter(options), filters)
}

fn is_selected(name: &str, filters: &[String], arguments: &Arguments) -> bool {
    if filters.is_empty() {
        true
    } else if arguments.exact {
        filters.iter().any(|filter| filter == name)
    } else {
        filters.iter().any(|filter| name.contains(filter))
    }
}

fn trial(case: Case, arguments: &Arguments) -> Trial {
    let name = case.name.clone();
    let ignore_reason = case.test.ignore_reason;
    let runs_ignored_tests = arguments.ignored || arguments.include_ignored;

    // `libtest_mimic` prints a reason only for a test that starts and then reports itself as ignored.
    if let Some(reason) = ignore_reason
        && !runs_ignored_tests
    {
        return Trial::ignorable_test(name, move || Ok(libtest_mimic::Completion::ignored_with(reason)));
    }

    let output = if arguments.nocapture || arguments.show_output {
        case::Output::Shown
    } else {
        case::Output::Captured
    };
    Trial::ignorable_test(name, move || case.run_or_ignore(output)).with_ignored_flag(ignore_reason.is_some())
}

#[test]
fn every_test_file_contributes_a_test() {
    static TESTS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/tests");
    const NOT_TESTS: [&str; 5] = ["bench", "fixtures", "harness", "main.rs", "support"];

    let cases = Case::all();
    let mut pending: Vec<_> = TESTS.entries().iter().collect();
    while let Some(entry) = pending.pop() {
        let path = entry.path().to_str().unwrap();
        if NOT_TESTS.contains(&path) {
            continue;
        }
        pending.extend(entry.children());
        if let Some(module) = path.strip_suffix(".rs") {
            let prefix = module.replace('/', "::") + "::";
            let is_run = cases.iter().any(|case| case.name.starts_with(&prefix));
            assert!(is_run, "tests/{path} is never run");
        }
    }
}
