use std::fs;

use devhelp_base::event::Suspended;
use devhelp_proto::question::QuestionKind;
use serde_json::json;

use super::*;
use crate::context::Actor;
use crate::pending::AnsweredApproval;
use crate::record::NewRequest;
use crate::request::{Subject, TaskCall};
use crate::result::Denial;
use crate::testing::{TestGate, model};

const TASKS: &str = r#"
[tasks.check]
run = ["sh", "check.sh"]
access = "read"

[tasks.status]
run = ["sh", "status.sh"]
access = "read"
network = true

[tasks.deploy]
run = ["sh", "deploy.sh"]
"#;

fn workspace() -> TestGate {
    TestGate::new(&[
        ("devhelp.toml", TASKS),
        ("check.sh", "true"),
        ("status.sh", "true"),
        ("deploy.sh", "true"),
    ])
}

fn task(name: &str) -> Subject {
    Subject::Task(TaskCall {
        task: name.to_owned(),
        args: Vec::new(),
    })
}

/// Calls `approve` with a request for the task, on the rehearsal tier.
async fn with_request<T>(ctx: &TurnContext, name: &str, approve: impl AsyncFnOnce(ApprovalRequest) -> T) -> T {
    let plan = Plan::new(&ctx.env, &ctx.env.index, &task(name), "id").unwrap();
    let mut record = Record::open(ctx, NewRequest::new(None, json!({}))).unwrap();
    record.resume_point.fingerprint = plan.fingerprint.clone();
    approve(ApprovalRequest {
        record: &record,
        plan: &plan,
        tier: Tier::Rehearsal,
        reason: None,
        is_typed: false,
    })
    .await
}

async fn try_approve(ctx: &TurnContext, name: &str, escalation: Option<Escalation>) -> Result<ApprovalResult> {
    with_request(ctx, name, async |request| request.approve(escalation).await).await
}

/// In a new turn of a model. `None` if the task may not run.
async fn approve(gate: &TestGate, name: &str, escalation: Option<Escalation>) -> Option<Approval> {
    match try_approve(&gate.turn(model()).await, name, escalation).await.unwrap() {
        ApprovalResult::Approved(approval) => Some(approval),
        ApprovalResult::Denied(_) => None,
    }
}

fn kinds_asked(gate: &TestGate) -> Vec<QuestionKind> {
    gate.take_questions().iter().map(|question| question.kind).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_task_runs_confined_with_no_question() {
    let gate = workspace();
    let approval = approve(&gate, "check", None).await.unwrap();
    assert_eq!(approval.by, Approver::Sandbox);
    assert_eq!(approval.permissions, Permissions::default());
    assert_eq!(kinds_asked(&gate), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_task_asks_every_time_and_offers_no_always() {
    let gate = workspace();
    gate.will_answer(Answer::Yes);
    let approval = approve(&gate, "deploy", None).await.unwrap();
    assert_eq!(approval.by, Approver::User);
    assert!(approval.permissions.unconfined && approval.has_waited);

    gate.will_answer(Answer::Always);
    assert!(approve(&gate, "deploy", None).await.is_none());
    assert_eq!(kinds_asked(&gate), [QuestionKind::Run, QuestionKind::Run]);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_terminal_the_denial_names_the_flag() {
    let mut gate = workspace();
    gate.interactive = false;
    let result = try_approve(&gate.turn(model()).await, "deploy", None).await.unwrap();
    let ApprovalResult::Denied(DispatchResult::NotApproved(Denial::NoTerminal { remedy })) = result else {
        panic!("it was not denied for want of a terminal");
    };
    assert_eq!(remedy, "To say yes in advance, add `--allow deploy`.");
}

#[tokio::test(flavor = "multi_thread")]
async fn allow_stops_counting_once_a_model_has_changed_files_unseen() {
    let mut gate = workspace();
    gate.flags.tasks.push("deploy".to_owned());
    assert_eq!(approve(&gate, "deploy", None).await.unwrap().by, Approver::AllowFlag);

    gate.ledger.unseen_changes.lock().push("lib.sh".to_owned());
    gate.will_answer(Answer::Yes);
    assert_eq!(approve(&gate, "deploy", None).await.unwrap().by, Approver::User);
    assert!(
        gate.take_questions()[0]
            .lines()
            .concat()
            .contains("A model changed lib.sh")
    );
    assert!(gate.ledger.unseen_changes.lock().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn always_remembers_an_escalation_until_the_script_changes() {
    let gate = workspace();
    gate.will_answer(Answer::Always);
    approve(&gate, "check", Some(Escalation::Network)).await.unwrap();

    let remembered = approve(&gate, "check", None).await.unwrap();
    assert_eq!(remembered.by, Approver::RememberedYes);
    assert!(remembered.permissions.network);

    fs::write(gate.root.join("check.sh"), "curl example.com").unwrap();
    assert!(!approve(&gate, "check", None).await.unwrap().permissions.network);
    assert_eq!(kinds_asked(&gate), [QuestionKind::Run]);
}

#[tokio::test(flavor = "multi_thread")]
async fn declared_network_needs_trust_which_is_asked_for_once() {
    let gate = workspace();
    gate.will_answer(Answer::No);
    assert!(!approve(&gate, "status", None).await.unwrap().permissions.network);

    gate.will_answer(Answer::Yes);
    for _ in 0..2 {
        let approval = approve(&gate, "status", None).await.unwrap();
        assert_eq!(approval.by, Approver::Trust);
        assert!(approval.permissions.network);
    }
    assert_eq!(kinds_asked(&gate), [QuestionKind::Trust, QuestionKind::Trust]);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_unseen_changes_a_no_runs_the_task_without_dotenv() {
    let gate = workspace();
    fs::write(gate.root.join(".env"), "MODE=local\n").unwrap();
    assert!(approve(&gate, "check", None).await.unwrap().dotenv);

    gate.ledger.unseen_changes.lock().push("check.sh".to_owned());
    gate.will_answer(Answer::No);
    assert!(!approve(&gate, "check", None).await.unwrap().dotenv);
    assert_eq!(kinds_asked(&gate), [QuestionKind::Run]);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_allow_accepts_an_offer_in_advance_and_never_one_to_leave_the_sandbox() {
    let accepts = async |gate: &TestGate, escalation| {
        let ctx = gate.turn(Actor::User).await;
        let offer = Offer {
            free_remedy: None,
            escalation,
            evidence: String::new(),
        };
        with_request(&ctx, "check", async |request| {
            request.approve_offer(&offer).await.unwrap().is_some()
        })
        .await
    };
    let mut gate = workspace();
    gate.interactive = false;

    gate.flags.typed = Some(task("check"));
    assert!(!accepts(&gate, Escalation::Network).await);

    gate.flags.tasks.push("check".to_owned());
    assert!(accepts(&gate, Escalation::Network).await);
    assert!(!accepts(&gate, Escalation::Unconfined).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_yes_after_a_restart_counts_only_for_what_was_asked() {
    let mut gate = workspace();
    gate.will_react(|| None);
    let error = try_approve(&gate.turn(model()).await, "deploy", None)
        .await
        .err()
        .unwrap();
    assert!(error.is::<Suspended>());
    let pending = gate.ledger.pending.lock().clone().unwrap();

    let is_approved = async |gate: &TestGate| {
        let answered = AnsweredApproval {
            pending: pending.clone(),
            reply: Reply {
                answer: Answer::Yes,
                ..Reply::NO
            },
        };
        let ctx = gate.turn(model()).await.resuming(answered);
        matches!(
            try_approve(&ctx, "deploy", None).await.unwrap(),
            ApprovalResult::Approved(_)
        )
    };
    gate.restart();
    assert!(is_approved(&gate).await);

    fs::write(gate.root.join("deploy.sh"), "rm -r data").unwrap();
    assert!(!is_approved(&gate).await);
    assert!(gate.audit_log().contains("not counted: the request has changed"));
}
