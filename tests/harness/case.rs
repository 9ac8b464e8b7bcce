//! One line of the test report: a test function, on one tier if it takes one.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use libtest_mimic::{Completion, Failed};

use super::{Body, Test};
use crate::support::{Missing, Tier};

/// Makes the test binary run the one case that is named next, with no checks and no report.
pub const CHILD_OPTION: &str = "--run-case";

const EVERY_TIER_VARIABLE: &str = "DEVHELP_TEST_EVERY_TIER";

/// Read once, because Linux reports another path after a build has replaced the file.
static TEST_BINARY: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_exe().unwrap());

pub struct Case {
    pub name: String,
    pub test: &'static Test,
    tier: Option<Tier>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// Printed only if the case fails.
    Captured,
    Shown,
}

impl Case {
    /// Every case of every test, sorted by name.
    pub fn all() -> Vec<Self> {
        let mut cases = Vec::new();
        for test in inventory::iter::<Test> {
            let (_crate_name, name) = test.path.split_once("::").unwrap();
            match test.body {
                Body::Once(_) => cases.push(Self {
                    name: name.to_owned(),
                    test,
                    tier: None,
                }),
                Body::OnTiers(tiers, _) => cases.extend(tiers.iter().map(|tier| Self {
                    name: format!("{name}::{}", tier.label()),
                    test,
                    tier: Some(*tier),
                })),
            }
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases
    }

    pub fn run_or_ignore(&self, output: Output) -> Result<Completion, Failed> {
        let requires_every_tier = std::env::var_os(EVERY_TIER_VARIABLE).is_some();
        match self.check_machine() {
            Ok(()) => {
                self.run_in_child_process(output)?;
                Ok(Completion::Completed)
            }
            Err(Missing::Sandbox(reason)) if requires_every_tier => {
                Err(format!("{reason}, and {EVERY_TIER_VARIABLE} is set").into())
            }
            Err(Missing::Sandbox(reason) | Missing::Other(reason)) => Ok(Completion::ignored_with(reason)),
        }
    }

    fn check_machine(&self) -> Result<(), Missing> {
        if let Some(tier) = self.tier {
            tier.check_available()?;
        }
        for check in self.test.needs {
            check()?;
        }
        Ok(())
    }

    /// A child process is the only way to capture a test's output on stable Rust.
    fn run_in_child_process(&self, output: Output) -> Result<(), Failed> {
        // A pipe would stay open for as long as any process that a failed test leaves behind.
        let mut log = tempfile::tempfile()?;
        let mut command = Command::new(&*TEST_BINARY);
        command.args([CHILD_OPTION, &self.name]).stdin(Stdio::null());
        if output == Output::Captured {
            command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        }

        let status = command.status()?;
        if status.success() {
            return Ok(());
        }

        let mut printed = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut printed)?;
        Err(format!("{}{status}", String::from_utf8_lossy(&printed)).into())
    }

    pub fn run_in_this_process(&self) {
        match self.test.body {
            Body::Once(function) => function(),
            Body::OnTiers(_, function) => function(self.tier.unwrap()),
        }
    }
}
