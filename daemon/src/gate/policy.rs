//! The gate's rules, as one function with no side effects. Nothing here looks at a command's text.

use devhelp_sandbox::spec::Tier;
use serde::{Deserialize, Serialize};

/// More than the sandbox gives by default, smallest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Escalation {
    Network,
    Write,
    Unconfined,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Command,
    Discovered {
        outward: bool,
    },
    /// It installs dependencies.
    Install,
    Write,
    Read {
        network: bool,
        secrets: bool,
        trusted: bool,
    },
}

#[derive(Debug, Clone, Copy)]
pub struct Facts {
    pub tier: Tier,
    pub scratch: bool,
    pub kind: Kind,
    pub escalation: Option<Escalation>,
    /// A model has changed the workspace in a way that the user was not shown.
    pub unseen_changes: bool,
}

/// What a command runs with. The default is the sandbox and nothing more.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Power {
    pub unconfined: bool,
    pub network: bool,
    /// Those that its task declares.
    pub secrets: bool,
    pub write: bool,
    /// The user was asked about the network, and so about what installing with it writes.
    pub installs: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Run(Power),
    Ask(Power, Why),
    Refuse(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Why {
    WriteTask,
    Outward,
    NoSandbox,
    Install,
    Escalation(Escalation),
    UnseenChanges,
}

pub fn rule(facts: Facts) -> Ruling {
    let Facts {
        tier,
        scratch,
        kind,
        escalation,
        unseen_changes,
    } = facts;
    // A rehearsal can write already.
    let escalation = escalation.filter(|escalation| (tier, *escalation) != (Tier::Rehearsal, Escalation::Write));
    if scratch {
        return match (tier, escalation) {
            (Tier::Ask, _) => Ruling::Refuse("this machine has no sandbox, so nothing runs in a scratch session"),
            (_, Some(_)) => Ruling::Refuse("nothing escalates in a scratch session"),
            (_, None) => Ruling::Run(Power::default()),
        };
    }
    let as_the_user = Power {
        unconfined: true,
        network: true,
        secrets: true,
        write: true,
        installs: true,
    };
    let trusted = match kind {
        Kind::Read { trusted: true, .. } if tier == Tier::Ask => as_the_user,
        Kind::Read {
            trusted: true,
            network,
            secrets,
        } => Power {
            network,
            secrets,
            ..Power::default()
        },
        _ => Power::default(),
    };
    match (kind, escalation) {
        (Kind::Write, _) => Ruling::Ask(as_the_user, Why::WriteTask),
        (Kind::Discovered { outward: true }, _) => Ruling::Ask(as_the_user, Why::Outward),
        _ if tier == Tier::Ask && !trusted.unconfined => Ruling::Ask(as_the_user, Why::NoSandbox),
        (_, Some(asked @ Escalation::Unconfined)) if !trusted.unconfined => {
            Ruling::Ask(as_the_user, Why::Escalation(asked))
        }
        // Installing writes a lockfile too, which without an overlay needs leave beforehand.
        (Kind::Install, _) => Ruling::Ask(
            Power {
                network: true,
                installs: true,
                write: tier == Tier::ReadOnly,
                ..trusted
            },
            Why::Install,
        ),
        (_, Some(asked @ Escalation::Network)) if !trusted.network => Ruling::Ask(
            Power {
                network: true,
                installs: true,
                ..trusted
            },
            Why::Escalation(asked),
        ),
        (_, Some(asked @ Escalation::Write)) if !trusted.write => {
            Ruling::Ask(Power { write: true, ..trusted }, Why::Escalation(asked))
        }
        _ if unseen_changes && trusted != Power::default() => Ruling::Ask(trusted, Why::UnseenChanges),
        _ => Ruling::Run(trusted),
    }
}

impl Why {
    pub fn escalation(self) -> Option<Escalation> {
        match self {
            Self::Escalation(escalation) => Some(escalation),
            Self::Install => Some(Escalation::Network),
            _ => None,
        }
    }
}

impl Power {
    /// Whether the run itself, rather than a later yes, can have lasting effects.
    pub fn is_lasting(self) -> bool {
        self.unconfined || self.network || self.write
    }

    /// Completes "It ran …".
    pub fn describe(self, tier: Tier, scratch: bool) -> String {
        let place = match tier {
            _ if self.unconfined => return "unconfined".to_owned(),
            _ if self.write => "with the workspace writable",
            Tier::Rehearsal if scratch => "in the scratch view",
            Tier::Rehearsal => "as a rehearsal",
            _ => "read-only",
        };
        format!(
            "confined, {place}, with {} network",
            if self.network { "the" } else { "no" }
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn facts() -> impl Strategy<Value = Facts> {
        let kind = (0..5, any::<[bool; 3]>()).prop_map(|(kind, [a, b, trusted])| match kind {
            0 => Kind::Command,
            1 => Kind::Discovered { outward: a },
            2 => Kind::Write,
            3 => Kind::Install,
            _ => Kind::Read {
                network: a,
                secrets: b,
                trusted,
            },
        });
        let escalation = prop::option::of(select(
            &[Escalation::Network, Escalation::Write, Escalation::Unconfined][..],
        ));
        (
            select(&[Tier::Ask, Tier::ReadOnly, Tier::Rehearsal][..]),
            kind,
            escalation,
            any::<[bool; 2]>(),
        )
            .prop_map(|(tier, kind, escalation, [scratch, unseen_changes])| Facts {
                tier,
                scratch,
                kind,
                escalation,
                unseen_changes,
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn without_a_question_only_trust_gives_more_than_the_sandbox(facts in facts()) {
            let Ruling::Run(power) = rule(facts) else { return Ok(()) };
            prop_assert!(power.unconfined == (facts.tier == Tier::Ask));
            if power != Power::default() {
                let Kind::Read { trusted: true, network, secrets } = facts.kind else { panic!("{power:?}") };
                prop_assert!(!facts.unseen_changes && !facts.scratch);
                let declared = Power { network, secrets, ..Power::default() };
                prop_assert!(power.unconfined || power == declared);
            }
        }

        #[test]
        fn scratch_never_asks_and_elsewhere_a_write_task_always_does(facts in facts()) {
            let asks = matches!(rule(facts), Ruling::Ask(..));
            let must_ask = matches!(facts.kind, Kind::Write | Kind::Discovered { outward: true });
            prop_assert!(!(facts.scratch && asks) && (facts.scratch || asks || !must_ask));
        }
    }
}
