//! The gate's rules, as one function with no side effects. Nothing here looks at a command's text.

use devhelp_sandbox::engine::Access;
use devhelp_sandbox::working_copy::Lifetime;
use devhelp_sandbox::{Permissions, Tier};

use crate::request::Escalation;

#[derive(Debug, Clone, Copy)]
pub struct PolicyInput {
    pub tier: Tier,
    pub lifetime: Lifetime,
    pub kind: CommandKind,
    pub escalation: Option<Escalation>,
    /// A model has changed the workspace in a way that the user was not shown.
    pub has_unseen_changes: bool,
    /// What the command cannot be kept from on its engine.
    pub least_access: Access,
    /// A model's own command has run on its engine, and what that left among the packages there never came back.
    pub engine_has_unseen_code: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandKind {
    /// A command that is no task.
    AdHoc,
    /// A task that was found in a Makefile, a `package.json` or the like.
    Discovered { has_external_effects: bool },
    /// A discovered task that installs dependencies.
    Install,
    /// A task that `devhelp.toml` declares with `access = "write"`.
    DeclaredWrite,
    /// A task that `devhelp.toml` declares with `access = "read"`.
    DeclaredRead {
        network: bool,
        secrets: bool,
        is_trusted: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Run(Permissions),
    /// The command runs with these permissions only after a yes.
    Ask(Permissions, AskReason),
    Refuse(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AskReason {
    WriteTask,
    ExternalEffects,
    NoSandbox,
    Install,
    Escalation(Escalation),
    UnseenChanges,
    /// Its engine cannot withhold this access.
    OpenEngine,
    /// Its secrets would leave this machine.
    SecretsTravel,
}

pub fn decide(input: PolicyInput) -> Decision {
    let decision = decide_anywhere(input);
    let (Tier::Engine, Decision::Run(wanted) | Decision::Ask(wanted, _)) = (input.tier, decision) else {
        return decision;
    };
    let given = match input.least_access {
        Access::Confined => wanted,
        Access::Network => Permissions {
            network: true,
            ..wanted
        },
        Access::Everything => Permissions {
            secrets: wanted.secrets,
            ..Permissions::UNCONFINED
        },
    };
    match decision {
        _ if given != wanted => Decision::Ask(given, AskReason::OpenEngine),
        // Trust was given for this machine.
        Decision::Run(permissions) if permissions.secrets => Decision::Ask(permissions, AskReason::SecretsTravel),
        Decision::Run(permissions) if permissions.network && input.engine_has_unseen_code => {
            Decision::Ask(permissions, AskReason::UnseenChanges)
        }
        decision => decision,
    }
}

fn decide_anywhere(input: PolicyInput) -> Decision {
    let escalation = match (input.tier, input.escalation) {
        // A rehearsal can write already.
        (Tier::Engine | Tier::Rehearsal | Tier::Copy, Some(Escalation::Write)) => None,
        (_, escalation) => escalation,
    };
    if input.lifetime == Lifetime::Session {
        return decide_in_scratch(input.tier, escalation);
    }

    let trusted = permissions_by_trust(input.kind, input.tier);
    match input.kind {
        CommandKind::DeclaredWrite => return Decision::Ask(Permissions::UNCONFINED, AskReason::WriteTask),
        CommandKind::Discovered {
            has_external_effects: true,
        } => return Decision::Ask(Permissions::UNCONFINED, AskReason::ExternalEffects),
        _ => {}
    }
    if input.tier == Tier::Ask && !trusted.unconfined {
        return Decision::Ask(Permissions::UNCONFINED, AskReason::NoSandbox);
    }
    if escalation == Some(Escalation::Unconfined) && !trusted.unconfined {
        return Decision::Ask(Permissions::UNCONFINED, AskReason::Escalation(Escalation::Unconfined));
    }

    // A yes to the network also covers what installing with it writes.
    let with_network = Permissions {
        network: true,
        installs: true,
        ..trusted
    };
    if input.kind == CommandKind::Install {
        // An install writes a lockfile too. With no overlay to review, that needs its yes beforehand.
        let write = input.tier == Tier::ReadOnly;
        return Decision::Ask(Permissions { write, ..with_network }, AskReason::Install);
    }
    if escalation == Some(Escalation::Network) && !trusted.network {
        return Decision::Ask(with_network, AskReason::Escalation(Escalation::Network));
    }
    if escalation == Some(Escalation::Write) && !trusted.write {
        return Decision::Ask(
            Permissions { write: true, ..trusted },
            AskReason::Escalation(Escalation::Write),
        );
    }

    // Trust was given to the repository's code, and a model may have changed that since.
    if input.has_unseen_changes && trusted != Permissions::default() {
        return Decision::Ask(trusted, AskReason::UnseenChanges);
    }
    Decision::Run(trusted)
}

/// A scratch session promises that nothing real changes, so it never asks and never grants.
fn decide_in_scratch(tier: Tier, escalation: Option<Escalation>) -> Decision {
    if tier == Tier::Ask {
        Decision::Refuse("this machine has no sandbox, so nothing runs in a scratch session")
    } else if escalation.is_some() {
        Decision::Refuse("nothing escalates in a scratch session")
    } else {
        Decision::Run(Permissions::default())
    }
}

fn permissions_by_trust(kind: CommandKind, tier: Tier) -> Permissions {
    let CommandKind::DeclaredRead {
        network,
        secrets,
        is_trusted: true,
    } = kind
    else {
        return Permissions::default();
    };
    if tier == Tier::Ask {
        return Permissions::UNCONFINED;
    }
    Permissions {
        network,
        secrets,
        ..Permissions::default()
    }
}

impl AskReason {
    /// The escalation that a remembered yes to this question would stand for.
    pub fn escalation(self) -> Option<Escalation> {
        match self {
            Self::Escalation(escalation) => Some(escalation),
            Self::Install => Some(Escalation::Network),
            Self::WriteTask | Self::ExternalEffects | Self::NoSandbox | Self::UnseenChanges => None,
            Self::OpenEngine | Self::SecretsTravel => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_kind() -> impl Strategy<Value = CommandKind> {
        prop_oneof![
            select(&[CommandKind::AdHoc, CommandKind::Install, CommandKind::DeclaredWrite][..]),
            any::<bool>().prop_map(|has_external_effects| CommandKind::Discovered { has_external_effects }),
            any::<[bool; 3]>().prop_map(|[network, secrets, is_trusted]| CommandKind::DeclaredRead {
                network,
                secrets,
                is_trusted
            }),
        ]
    }

    prop_compose! {
        fn any_input()(
            tier in select(&[Tier::Ask, Tier::ReadOnly, Tier::Copy, Tier::Rehearsal, Tier::Engine][..]),
            least_access in select(&[Access::Confined, Access::Network, Access::Everything][..]),
            lifetime in select(&[Lifetime::Command, Lifetime::Session][..]),
            kind in any_kind(),
            escalation in prop::option::of(select(&[Escalation::Network, Escalation::Write, Escalation::Unconfined][..])),
            has_unseen_changes: bool,
            engine_has_unseen_code: bool,
        ) -> PolicyInput {
            // A scratch session never uses an engine.
            let lifetime = if tier == Tier::Engine { Lifetime::Command } else { lifetime };
            PolicyInput { tier, lifetime, kind, escalation, has_unseen_changes, least_access, engine_has_unseen_code }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn without_a_question_only_trust_gives_more_than_the_sandbox(input in any_input()) {
            let Decision::Run(permissions) = decide(input) else { return Ok(()) };
            prop_assert!(permissions.unconfined == (input.tier == Tier::Ask));
            if permissions != Permissions::default() {
                let CommandKind::DeclaredRead { is_trusted: true, network, secrets } = input.kind else {
                    panic!("{permissions:?} without trust");
                };
                prop_assert!(!input.has_unseen_changes && input.lifetime == Lifetime::Command);
                let declared = Permissions { network, secrets, ..Permissions::default() };
                prop_assert!(permissions.unconfined || permissions == declared);
            }
        }

        #[test]
        fn on_an_engine_secrets_and_what_cannot_be_withheld_always_ask(input in any_input()) {
            let (Tier::Engine, Decision::Run(permissions)) = (input.tier, decide(input)) else { return Ok(()) };
            prop_assert!(!permissions.secrets && input.least_access != Access::Everything);
            prop_assert!(input.least_access == Access::Confined || permissions.network);
            prop_assert!(!(permissions.network && input.engine_has_unseen_code));
        }

        #[test]
        fn scratch_never_asks_and_elsewhere_a_write_task_always_does(input in any_input()) {
            let asks = matches!(decide(input), Decision::Ask(..));
            let has_external_effects = input.kind == CommandKind::Discovered { has_external_effects: true };
            if input.lifetime == Lifetime::Session {
                prop_assert!(!asks);
            } else if input.kind == CommandKind::DeclaredWrite || has_external_effects {
                prop_assert!(asks);
            }
        }
    }
}
