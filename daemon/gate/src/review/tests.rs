use std::fs;
use std::time::SystemTime;

use devhelp_workspace::changes::NewState;
use devhelp_workspace::files::edit::{Edit, TextChange};

use super::*;
use crate::context::Actor;
use crate::files::edit_file;
use crate::record::NewRequest;
use crate::result::DispatchResult;
use crate::testing::{TestGate, model};
use crate::undo::{Direction, UndoRequest, undo};

fn workspace() -> TestGate {
    TestGate::new(&[("notes.txt", "old\n")])
}

/// Has a model write `notes.txt`, in a new turn.
async fn write_notes(gate: &TestGate, content: &str) -> DispatchResult {
    let edit = Edit {
        path: "notes.txt".to_owned(),
        change: TextChange::Whole(content.to_owned()),
        known: Default::default(),
        has_seen_mask: false,
    };
    let (result, _) = edit_file(&gate.turn(model()).await, "call", edit).await.unwrap();
    result
}

/// Reviews a command's deletion of `notes.txt`, from a copy that was taken at `since`.
async fn review_deletion(gate: &TestGate, since: SystemTime, adjust: impl FnOnce(&mut Review)) -> ChangeOutcome {
    let ctx = gate.turn(Actor::User).await;
    let deletion = Change {
        path: gate.root.join("notes.txt"),
        existed: true,
        new: NewState::Nothing,
    };
    let set = ChangeSet {
        changes: vec![deletion],
        ..ChangeSet::default()
    };
    let pending = PendingChanges::new(set, ctx.env.index.clone(), since);
    let record = Record::open(&ctx, NewRequest::new(None, json!({}))).unwrap();
    let mut review = Review::new(&record, "rm notes.txt".to_owned(), Vec::new());
    adjust(&mut review);
    match review.review_once(&pending).await.unwrap() {
        ReviewResult::Settled(outcome) => outcome,
        ReviewResult::Outdated => panic!("nothing changed meanwhile"),
    }
}

/// A time after every file of the test, whatever the grain of the file system's clock.
fn later() -> SystemTime {
    SystemTime::now() + std::time::Duration::from_secs(60)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_yes_applies_the_shown_diff_and_undo_takes_it_back() {
    let gate = workspace();
    gate.will_answer(Answer::Yes);
    assert!(write_notes(&gate, "new\n").await.went_well());
    assert_eq!(gate.read("notes.txt"), "new\n");
    assert!(gate.take_questions()[0].diff.ends_with("-old\n+new\n"));
    assert!(gate.ledger.unseen_changes.lock().is_empty());

    let latest = UndoRequest {
        direction: Direction::Undo,
        id: None,
    };
    assert!(undo(&gate.turn(Actor::User).await, &latest).await.unwrap().went_well());
    assert_eq!(gate.read("notes.txt"), "old\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_no_changes_nothing_and_is_logged() {
    let gate = workspace();
    gate.will_answer(Answer::No);
    assert!(write_notes(&gate, "new\n").await.denial().is_some());
    assert_eq!(gate.read("notes.txt"), "old\n");
    assert!(gate.audit_log().contains(r#""event":"refused""#));
    assert!(!gate.audit_log().contains(r#""event":"applied""#));
}

#[tokio::test(flavor = "multi_thread")]
async fn always_applies_later_edits_and_marks_them_unseen() {
    let gate = workspace();
    gate.will_answer(Answer::Always);
    write_notes(&gate, "first\n").await;
    write_notes(&gate, "second\n").await;
    assert_eq!(gate.read("notes.txt"), "second\n");
    assert_eq!(gate.take_questions().len(), 1);
    assert_eq!(*gate.ledger.unseen_changes.lock(), ["notes.txt"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_made_while_the_question_waits_is_not_overwritten() {
    let gate = workspace();
    let notes = gate.root.join("notes.txt");
    gate.will_react(move || {
        fs::write(notes, "the user's own\n").unwrap();
        Some(Answer::Yes)
    });
    assert!(matches!(write_notes(&gate, "new\n").await, DispatchResult::Refused(_)));
    assert_eq!(gate.read("notes.txt"), "the user's own\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_yes_in_advance_does_not_cover_an_edit_that_the_user_made_since() {
    let gate = workspace();
    let with_yes = |review: &mut Review| review.approved_in_advance = Some(Approver::YesFlag);
    let outcome = review_deletion(&gate, SystemTime::UNIX_EPOCH, with_yes).await;
    assert!(matches!(outcome, ChangeOutcome::Declined(..)));
    assert!(
        gate.take_questions()[0]
            .lines()
            .concat()
            .contains("you changed notes.txt meanwhile")
    );

    assert!(matches!(
        review_deletion(&gate, later(), with_yes).await,
        ChangeOutcome::Applied(_)
    ));
    assert!(gate.take_questions().is_empty());
    assert!(!gate.root.join("notes.txt").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn half_of_a_commands_work_is_never_offered() {
    let gate = workspace();
    gate.will_answer(Answer::Yes);
    let outcome = review_deletion(&gate, later(), |review| review.completion = Completion::Stopped).await;
    assert!(matches!(outcome, ChangeOutcome::Dropped(_)));
    assert!(gate.take_questions().is_empty());
    assert_eq!(gate.read("notes.txt"), "old\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn allow_changes_does_not_cover_a_deletion_that_may_be_half_of_a_move() {
    let mut gate = workspace();
    gate.flags.changes = true;
    let moved_out = |review: &mut Review| review.discarded_writes = Some("It wrote /tmp/notes.txt.".to_owned());
    assert!(matches!(
        review_deletion(&gate, later(), moved_out).await,
        ChangeOutcome::Declined(..)
    ));
    assert_eq!(gate.take_questions()[0].always, None);

    assert!(matches!(
        review_deletion(&gate, later(), |_| {}).await,
        ChangeOutcome::Applied(_)
    ));
}
