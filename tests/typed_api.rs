//! A gRPC client can tell what happens from typed fields alone, without reading any of devhelp's wording.

use devhelp_client::connect::{Client, connect};
use devhelp_proto::error::kind_in_status;
use devhelp_proto::home::Home;
use devhelp_proto::question::{Answer, Label, Part};
use devhelp_proto::v1::event::Kind;
use devhelp_proto::v1::{
    self, AnswerRequest, AskRequest, Caller, Decider, EndingStatus, ErrorKind, Event, FileAccess, JobRequest,
    ListSessionsRequest, ModelKind, OutputStream, QuestionKind, SessionState, TodoStatus,
};
use tonic::{Code, Status, Streaming};

use crate::support::*;

/// Skips events until one of the given kind arrives, and returns its content.
macro_rules! next {
    ($events:expr, $kind:path) => {
        loop {
            if let $kind(content) = next_event(&mut $events).await {
                break content;
            }
        }
    };
}

async fn next_event(events: &mut Streaming<Event>) -> Kind {
    let event = events.message().await.unwrap().expect("the events ended early");
    event.kind.unwrap()
}

fn with_client(world: &World, test: impl AsyncFnOnce(Client)) {
    // The command line starts the daemon, so that it gets the world's environment.
    world.run(&["daemon", "start"]).code(0);
    let home = Home {
        config_dir: world.state.clone(),
        state_dir: world.state.clone(),
        is_overridden: true,
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async { test(connect(&home).await.unwrap().client).await });
}

fn ask_request(world: &World) -> AskRequest {
    let env = world
        .env
        .iter()
        .map(|(name, value)| (name.clone(), value.clone().into_bytes()));
    AskRequest {
        caller: Some(Caller {
            dir: world.repo.display().to_string(),
            env: env.collect(),
            interactive: true,
            ..Default::default()
        }),
        prompt: "go".to_owned(),
        session: Some("typed".to_owned()),
        ..Default::default()
    }
}

async fn only_session(client: &mut Client) -> v1::Session {
    let reply = client.list_sessions(ListSessionsRequest::default()).await.unwrap();
    reply.into_inner().sessions.remove(0)
}

#[track_caller]
fn assert_error<T>(result: Result<T, Status>, code: Code, kind: ErrorKind) {
    let status = result.err().expect("the call succeeded");
    assert_eq!((status.code(), kind_in_status(&status)), (code, Some(kind)), "{status}");
}

#[test]
fn a_turn_is_followed_and_answered_by_typed_fields() {
    let plan = call("todo", json!({"items": [{"text": "Warn", "status": "in_progress"}]}));
    let model = Model::new([plan, read("notes"), exec("echo careful >&2"), say("Done.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    world.write("notes", "a note\n");

    with_client(&world, async |mut client| {
        let mut events = client.ask(ask_request(&world)).await.unwrap().into_inner();
        assert_eq!(next!(events, Kind::Started).model_kind(), ModelKind::Hosted);
        assert_eq!(
            next!(events, Kind::Todo).items[0].typed_status(),
            TodoStatus::InProgress
        );
        let read_call = next!(events, Kind::Tool).call.unwrap();

        let question = next!(events, Kind::Question);
        assert_eq!(question.kind(), QuestionKind::Run);
        let parts = question.shown_parts();
        assert_eq!(parts[0], Part::field(Label::Command, "bash -c 'echo careful >&2'"));
        assert_eq!(parts.iter().flat_map(Part::lines).collect::<Vec<_>>(), question.lines);
        assert_eq!(only_session(&mut client).await.typed_state(), SessionState::Waiting);

        let answer_with = |typed_answer| AnswerRequest {
            question: question.id.clone(),
            typed_answer: Some(typed_answer),
            ..Default::default()
        };
        let without_kind = client.answer(answer_with(v1::Answer::default())).await;
        assert_error(without_kind, Code::InvalidArgument, ErrorKind::BadInput);
        client.answer(answer_with(Answer::Yes.into())).await.unwrap();
        let answered = next!(events, Kind::Answered);
        assert_eq!(answered.typed_answer, Some(Answer::Yes.into()));
        assert_eq!(answered.typed_by(), Decider::User);

        let running = next!(events, Kind::Running);
        assert_eq!(running.typed_confinement.unwrap().files(), FileAccess::Unconfined);
        assert_eq!(running.approved_by(), devhelp_proto::v1::Approver::User);
        assert_ne!(running.call.unwrap(), read_call);
        assert_eq!(next!(events, Kind::Output).typed_stream(), OutputStream::Stderr);
        assert_eq!(next!(events, Kind::Exited).typed_confinement, running.typed_confinement);
        assert_eq!(next!(events, Kind::Finished).typed_status(), EndingStatus::Done);
        assert_has(&model.received_text(), &read_call);

        let session = only_session(&mut client).await;
        assert_eq!(session.typed_state(), SessionState::Done);
        assert_eq!(session.typed_ending(), EndingStatus::Done);
    });
}

#[test]
fn an_error_carries_its_kind() {
    let model = Model::new([exec("true"), say("Done.")]);
    let world = World::new().on_ask_tier().with_model(&model);

    with_client(&world, async |mut client| {
        let without_caller = client.ask(AskRequest::default()).await;
        assert_error(without_caller, Code::InvalidArgument, ErrorKind::BadInput);

        let missing_job = JobRequest {
            id: Some("missing".to_owned()),
            ..Default::default()
        };
        assert_error(
            client.stop_job(missing_job).await,
            Code::InvalidArgument,
            ErrorKind::NotFound,
        );

        let mut events = client.ask(ask_request(&world)).await.unwrap().into_inner();
        next!(events, Kind::Question);
        assert_error(
            client.ask(ask_request(&world)).await,
            Code::FailedPrecondition,
            ErrorKind::Busy,
        );
    });
}

#[test]
fn json_names_typed_values_beside_the_text_fields() {
    let model = Model::new([exec("true"), say("Done.")]);
    let world = World::new().on_ask_tier().with_model(&model);
    let printed = world.run(&["--json", "go"]).code(77).stdout;
    let events: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let event = |name: &str| events.iter().find(|event| event["type"] == name).unwrap();

    let question = event("question");
    assert_eq!(question["prompt"], "Run it?");
    assert_eq!(question["kind"], "run");
    assert_eq!(question["typed_always"], Value::Null);
    let command = json!({"field": {"label": "command", "text": "bash -c true"}});
    assert_eq!(question["parts"][0], command);

    assert_eq!(event("answered")["by"], "no terminal");
    assert_eq!(event("answered")["typed_by"], "no_terminal");
    assert_eq!(event("answered")["typed_answer"]["kind"], "no");
    assert_eq!(event("finished")["status"], "not_approved");
    assert_eq!(event("finished")["typed_status"], "not_approved");
}
