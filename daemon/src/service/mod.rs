//! The gRPC service. It converts and delegates, and holds no policy.

mod convert;
mod project;
mod sessions;
mod task_list;
mod undo;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::event;
use devhelp_gate::{Ledger, PreApprovals};
use devhelp_proto::limits::{COMMAND_BYTES, MIB};
use devhelp_proto::v1::devhelp_server::{Devhelp, DevhelpServer};
use devhelp_proto::v1::*;
use devhelp_workspace::root::Workspace;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use tokio::net::UnixStream;
use tonic::{Request, Response, Status, Streaming};

use crate::run::{self, Action};
use crate::session;
use crate::state::Daemon;

/// Room for the largest command together with the largest environment.
const LARGEST_REQUEST: usize = COMMAND_BYTES + 8 * MIB;

struct Service(Arc<Daemon>);

type Reply<T> = Result<Response<T>, Status>;
type Events = BoxStream<'static, Result<Event, Status>>;

/// Serves until `connections` ends and the open calls are done.
pub async fn serve(daemon: Arc<Daemon>, connections: impl Stream<Item = std::io::Result<UnixStream>>) -> Result<()> {
    let service = DevhelpServer::new(Service(daemon)).max_decoding_message_size(LARGEST_REQUEST);
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<DevhelpServer<Service>>().await;
    let reflection = || {
        let known = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(devhelp_proto::DESCRIPTORS);
        known.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let server = tonic::transport::Server::builder()
        .add_service(service)
        .add_service(health);
    let server = server
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    Ok(server
        .serve_with_incoming_shutdown(connections, std::future::pending())
        .await?)
}

async fn reply<T>(body: impl Future<Output = Result<T>>) -> Reply<T> {
    body.await.map(Response::new).map_err(convert::status)
}

/// For work that grows with what is stored, and must not hold up the runtime.
async fn slow_reply<R: Send + 'static, T: Send + 'static>(
    daemon: &Arc<Daemon>,
    request: Request<R>,
    body: fn(&Daemon, R) -> Result<T>,
) -> Reply<T> {
    let daemon = daemon.clone();
    reply(async { tokio::task::spawn_blocking(move || body(&daemon, request.into_inner())).await? }).await
}

fn events(stream: impl Stream<Item = Result<(u64, event::Event)>> + Send + 'static) -> Events {
    stream
        .map(|item| {
            item.map(|(seq, event)| convert::event(seq, event))
                .map_err(convert::status)
        })
        .boxed()
}

fn or_all(limit: u32) -> u32 {
    if limit == 0 { u32::MAX } else { limit }
}

#[tonic::async_trait]
impl Devhelp for Service {
    type AskStream = Events;
    type FollowStream = Events;
    type RunStream = Events;
    type TerminalStream = BoxStream<'static, Result<Output, Status>>;
    type ReadJobStream = BoxStream<'static, Result<Output, Status>>;
    type ListTasksStream = BoxStream<'static, Result<ListTasksReply, Status>>;

    async fn status(&self, request: Request<StatusRequest>) -> Reply<StatusReply> {
        Ok(Response::new(StatusReply {
            version: devhelp_proto::VERSION.to_owned(),
            pid: std::process::id(),
            executable: self.0.executable.to_string_lossy().into_owned(),
            executable_time: self.0.executable_time,
            active: self.0.tasks.len() as u32,
            started: self.0.started.clone(),
            notice: self.0.store.notice.lock().take_if(|_| !request.get_ref().leaves_notice),
            inherited_rlimits: crate::resources::inherited_rlimits().map(Into::into),
        }))
    }

    async fn stop(&self, request: Request<StopRequest>) -> Reply<StopReply> {
        let stopping = !request.get_ref().only_if_idle || self.0.tasks.is_empty();
        if stopping {
            self.0.shutdown.cancel();
        }
        Ok(Response::new(StopReply { stopping }))
    }

    async fn ask(&self, request: Request<AskRequest>) -> Reply<Events> {
        reply(sessions::ask(&self.0, request.into_inner())).await
    }

    async fn describe(&self, request: Request<DescribeRequest>) -> Reply<DescribeReply> {
        reply(sessions::describe(&self.0, request.into_inner())).await
    }

    async fn diagnose(&self, request: Request<DiagnoseRequest>) -> Reply<DiagnoseReply> {
        reply(project::diagnose(&self.0, request.into_inner())).await
    }

    async fn follow(&self, request: Request<FollowRequest>) -> Reply<Events> {
        let FollowRequest {
            session,
            dir,
            from,
            replay_only,
        } = request.into_inner();
        reply(async {
            let session = session::find(&self.0.store, session.as_deref(), Path::new(&dir))?;
            let turn = self.0.turns.get(&session.id).filter(|_| !replay_only);
            let from = from.unwrap_or(session.turn_start).max(1);
            Ok(events(session::follow(
                self.0.clone(),
                session.id,
                from,
                turn.as_deref(),
                session::Ownership::None,
            )))
        })
        .await
    }

    async fn run(&self, request: Request<RunRequest>) -> Reply<Events> {
        let RunRequest {
            caller,
            subject,
            yes,
            dry_run,
            allow,
            allow_changes,
            escalate,
            background,
        } = request.into_inner();
        reply(async {
            let action = convert::action(subject, escalate, background)?;
            let typed = if let (Action::Dispatch(request), true) = (&action, yes) {
                Some(request.subject.clone())
            } else {
                None
            };
            let advance = PreApprovals {
                tasks: allow,
                changes: allow_changes,
                typed,
            };
            Ok(events(
                run::start(self.0.clone(), convert::caller(caller)?, action, advance, dry_run).await?,
            ))
        })
        .await
    }

    async fn list_steps(&self, request: Request<ListStepsRequest>) -> Reply<ListStepsReply> {
        slow_reply(&self.0, request, undo::list).await
    }

    async fn answer(&self, request: Request<AnswerRequest>) -> Reply<AnswerReply> {
        reply(sessions::answer(&self.0, request.into_inner())).await
    }

    async fn list_approvals(&self, _: Request<ListApprovalsRequest>) -> Reply<ListApprovalsReply> {
        reply(async { sessions::approvals(&self.0) }).await
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Reply<CancelReply> {
        reply(sessions::cancel(&self.0, request.into_inner())).await
    }

    async fn terminal(&self, request: Request<Streaming<TerminalInput>>) -> Reply<Self::TerminalStream> {
        reply(async { Ok(sessions::terminal(&self.0, request.into_inner()).await?.boxed()) }).await
    }

    async fn list_jobs(&self, _: Request<ListJobsRequest>) -> Reply<ListJobsReply> {
        Ok(Response::new(ListJobsReply {
            jobs: self.0.gate.jobs().all().iter().map(|job| convert::job(job)).collect(),
        }))
    }

    async fn read_job(&self, request: Request<JobRequest>) -> Reply<Self::ReadJobStream> {
        let output = |data| {
            Ok(Output {
                stream: "stdout".to_owned(),
                data,
            })
        };
        reply(async {
            Ok(sessions::job(&self.0, request.get_ref())?
                .read(request.get_ref().follow)
                .map(output)
                .boxed())
        })
        .await
    }

    async fn stop_job(&self, request: Request<JobRequest>) -> Reply<Job> {
        reply(async {
            let job = sessions::job(&self.0, request.get_ref())?;
            job.stop().await;
            Ok(convert::job(&job))
        })
        .await
    }

    async fn list_tasks(&self, request: Request<ListTasksRequest>) -> Reply<Self::ListTasksStream> {
        let ListTasksRequest { caller, query, masked } = request.into_inner();
        reply(async { Ok(task_list::stream(self.0.clone(), convert::caller(caller)?, query, masked).boxed()) }).await
    }

    async fn init(&self, request: Request<InitRequest>) -> Reply<InitReply> {
        reply(project::init(&self.0, request.into_inner())).await
    }

    async fn list_gaps(&self, request: Request<ListGapsRequest>) -> Reply<ListGapsReply> {
        reply(project::gaps(self.0.clone(), request.into_inner())).await
    }

    async fn trust(&self, request: Request<TrustRequest>) -> Reply<TrustReply> {
        reply(project::trust(&self.0, request.into_inner())).await
    }

    async fn list_prompts(&self, request: Request<ListPromptsRequest>) -> Reply<ListPromptsReply> {
        reply(project::list_prompts(&self.0, request.into_inner())).await
    }

    async fn export_prompts(&self, request: Request<ExportPromptsRequest>) -> Reply<ExportPromptsReply> {
        reply(project::export_prompts(&self.0, request.into_inner())).await
    }

    async fn details(&self, request: Request<DetailsRequest>) -> Reply<DiffReply> {
        reply(async {
            Ok(DiffReply {
                diff: devhelp_gate::diff_behind(
                    &self.0.gate,
                    &self.0.home,
                    &self.0.indexes,
                    &request.get_ref().question,
                )
                .await?,
            })
        })
        .await
    }

    async fn diff(&self, request: Request<DiffRequest>) -> Reply<DiffReply> {
        let DiffRequest { caller, session } = request.into_inner();
        reply(async {
            let env = self.0.request_env(convert::caller(caller)?).await?;
            let session = session::idle_scratch(&self.0, session.as_deref(), env.workspace())?;
            Ok(DiffReply {
                diff: devhelp_gate::diff_scratch(&self.0.gate, &env, &session).await?,
            })
        })
        .await
    }

    async fn list_grants(&self, _: Request<ListGrantsRequest>) -> Reply<GrantsReply> {
        reply(async { Ok(convert::grants(self.0.store.grants(None)?)) }).await
    }

    async fn revoke(&self, request: Request<RevokeRequest>) -> Reply<GrantsReply> {
        let RevokeRequest { ids, dir } = request.into_inner();
        reply(async {
            let workspace = ids
                .is_empty()
                .then(|| Workspace::at(Path::new(&dir)))
                .transpose()?
                .map(|workspace| workspace.key());
            Ok(convert::grants(devhelp_gate::revoke(
                &self.0.gate,
                &ids,
                workspace.as_deref(),
            )?))
        })
        .await
    }

    async fn list_sessions(&self, request: Request<ListSessionsRequest>) -> Reply<ListSessionsReply> {
        slow_reply(&self.0, request, sessions::list).await
    }

    async fn fork(&self, request: Request<ForkRequest>) -> Reply<ForkReply> {
        slow_reply(&self.0, request, sessions::fork).await
    }

    async fn remove(&self, request: Request<RemoveRequest>) -> Reply<RemoveReply> {
        slow_reply(&self.0, request, sessions::remove).await
    }

    async fn read_audit(&self, request: Request<ReadAuditRequest>) -> Reply<ReadAuditReply> {
        slow_reply(&self.0, request, |daemon, request| {
            let page = daemon
                .audit
                .newest(or_all(request.limit) as usize, &convert::filter(request)?)?;
            Ok(ReadAuditReply {
                entries: page.entries,
                unreadable: page.unreadable,
            })
        })
        .await
    }
}
