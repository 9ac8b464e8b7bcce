//! The gRPC service. It converts and delegates, and holds no policy.

mod approvals;
mod changes;
mod convert;
mod jobs;
mod project;
mod reply;
mod sessions;
mod task_details;
mod task_list;
mod terminal;
mod turns;

use std::io;
use std::sync::Arc;

use anyhow::Result;
use devhelp_proto::limits::{MAX_COMMAND_BYTES, MIB};
use devhelp_proto::v1::devhelp_server::{Devhelp, DevhelpServer};
use devhelp_proto::v1::*;
use futures_util::Stream;
use tokio::net::UnixStream;
use tonic::{Request, Response, Streaming};

use self::reply::{Reply, ReplyStream, reply};
use crate::state::Daemon;

/// This leaves room for the largest command together with the largest environment.
const MAX_REQUEST_BYTES: usize = MAX_COMMAND_BYTES + 8 * MIB;

struct Service {
    daemon: Arc<Daemon>,
}

/// Serves until `connections` ends and the open calls are done.
pub async fn serve(daemon: Arc<Daemon>, connections: impl Stream<Item = io::Result<UnixStream>>) -> Result<()> {
    let service = DevhelpServer::new(Service { daemon }).max_decoding_message_size(MAX_REQUEST_BYTES);
    let (health_reporter, health) = tonic_health::server::health_reporter();
    health_reporter.set_serving::<DevhelpServer<Service>>().await;

    tonic::transport::Server::builder()
        .add_service(service)
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming_shutdown(connections, std::future::pending())
        .await?;
    Ok(())
}

fn reflection() -> tonic_reflection::server::Builder<'static> {
    tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(devhelp_proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

#[tonic::async_trait]
impl Devhelp for Service {
    type AskStream = ReplyStream<Event>;
    type FollowStream = ReplyStream<Event>;
    type RunStream = ReplyStream<Event>;
    type TerminalStream = ReplyStream<Output>;
    type ReadJobStream = ReplyStream<Output>;
    type ListTasksStream = ReplyStream<ListTasksReply>;

    async fn status(&self, request: Request<StatusRequest>) -> Reply<StatusReply> {
        let daemon = &self.daemon;
        let notice = if request.get_ref().leaves_notice {
            None
        } else {
            daemon.store.startup_notice.lock().take()
        };
        Ok(Response::new(StatusReply {
            version: devhelp_proto::VERSION.to_owned(),
            api_revision: devhelp_proto::API_REVISION,
            pid: std::process::id(),
            executable: daemon.executable.to_string_lossy().into_owned(),
            executable_time: daemon.executable_time,
            active: daemon.tasks.len() as u32,
            started: daemon.started.clone(),
            notice,
            inherited_rlimits: crate::resources::inherited_rlimits().map(Into::into),
        }))
    }

    async fn stop(&self, request: Request<StopRequest>) -> Reply<StopReply> {
        let stopping = !request.get_ref().only_if_idle || self.daemon.tasks.is_empty();
        if stopping {
            self.daemon.shutdown.cancel();
        }
        Ok(Response::new(StopReply { stopping }))
    }

    async fn list_jobs(&self, _: Request<ListJobsRequest>) -> Reply<ListJobsReply> {
        Ok(Response::new(jobs::list(&self.daemon)))
    }

    async fn list_tasks(&self, request: Request<ListTasksRequest>) -> Reply<ReplyStream<ListTasksReply>> {
        reply(
            "ListTasks",
            task_list::stream(self.daemon.clone(), request.into_inner()),
        )
    }

    async fn describe_task(&self, request: Request<DescribeTaskRequest>) -> Reply<DescribeTaskReply> {
        reply(
            "DescribeTask",
            task_details::describe(&self.daemon, request.into_inner()).await,
        )
    }

    async fn ask(&self, request: Request<AskRequest>) -> Reply<ReplyStream<Event>> {
        reply("Ask", turns::ask(&self.daemon, request.into_inner()).await)
    }

    async fn tell(&self, request: Request<TellRequest>) -> Reply<TellReply> {
        reply("Tell", turns::tell(&self.daemon, request.into_inner()).await)
    }

    async fn describe(&self, request: Request<DescribeRequest>) -> Reply<DescribeReply> {
        reply("Describe", turns::describe(&self.daemon, request.into_inner()).await)
    }

    async fn follow(&self, request: Request<FollowRequest>) -> Reply<ReplyStream<Event>> {
        reply("Follow", turns::follow(&self.daemon, request.into_inner()).await)
    }

    async fn run(&self, request: Request<RunRequest>) -> Reply<ReplyStream<Event>> {
        reply("Run", turns::run(&self.daemon, request.into_inner()).await)
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Reply<CancelReply> {
        reply("Cancel", turns::cancel(&self.daemon, request.into_inner()).await)
    }

    async fn terminal(&self, request: Request<Streaming<TerminalInput>>) -> Reply<ReplyStream<Output>> {
        reply("Terminal", terminal::attach(&self.daemon, request.into_inner()).await)
    }

    async fn answer(&self, request: Request<AnswerRequest>) -> Reply<AnswerReply> {
        reply("Answer", approvals::answer(&self.daemon, request.into_inner()).await)
    }

    async fn details(&self, request: Request<DetailsRequest>) -> Reply<DiffReply> {
        reply("Details", approvals::details(&self.daemon, request.into_inner()).await)
    }

    async fn list_approvals(&self, _: Request<ListApprovalsRequest>) -> Reply<ListApprovalsReply> {
        reply("ListApprovals", approvals::list(&self.daemon).await)
    }

    async fn list_grants(&self, _: Request<ListGrantsRequest>) -> Reply<GrantsReply> {
        reply("ListGrants", approvals::list_grants(&self.daemon).await)
    }

    async fn revoke(&self, request: Request<RevokeRequest>) -> Reply<GrantsReply> {
        reply("Revoke", approvals::revoke(&self.daemon, request.into_inner()).await)
    }

    async fn read_audit(&self, request: Request<ReadAuditRequest>) -> Reply<ReadAuditReply> {
        reply(
            "ReadAudit",
            approvals::read_audit(&self.daemon, request.into_inner()).await,
        )
    }

    async fn list_steps(&self, request: Request<ListStepsRequest>) -> Reply<ListStepsReply> {
        reply(
            "ListSteps",
            changes::list_steps(&self.daemon, request.into_inner()).await,
        )
    }

    async fn diff(&self, request: Request<DiffRequest>) -> Reply<DiffReply> {
        reply("Diff", changes::diff(&self.daemon, request.into_inner()).await)
    }

    async fn read_job(&self, request: Request<JobRequest>) -> Reply<ReplyStream<Output>> {
        reply("ReadJob", jobs::read(&self.daemon, request.into_inner()).await)
    }

    async fn stop_job(&self, request: Request<JobRequest>) -> Reply<Job> {
        reply("StopJob", jobs::stop(&self.daemon, request.into_inner()).await)
    }

    async fn init(&self, request: Request<InitRequest>) -> Reply<InitReply> {
        reply("Init", project::init(&self.daemon, request.into_inner()).await)
    }

    async fn list_gaps(&self, request: Request<ListGapsRequest>) -> Reply<ListGapsReply> {
        reply("ListGaps", project::list_gaps(&self.daemon, request.into_inner()).await)
    }

    async fn trust(&self, request: Request<TrustRequest>) -> Reply<TrustReply> {
        reply("Trust", project::trust(&self.daemon, request.into_inner()).await)
    }

    async fn list_prompts(&self, request: Request<ListPromptsRequest>) -> Reply<ListPromptsReply> {
        reply(
            "ListPrompts",
            project::list_prompts(&self.daemon, request.into_inner()).await,
        )
    }

    async fn export_prompts(&self, request: Request<ExportPromptsRequest>) -> Reply<ExportPromptsReply> {
        reply(
            "ExportPrompts",
            project::export_prompts(&self.daemon, request.into_inner()).await,
        )
    }

    async fn diagnose(&self, request: Request<DiagnoseRequest>) -> Reply<DiagnoseReply> {
        reply("Diagnose", project::diagnose(&self.daemon, request.into_inner()).await)
    }

    async fn list_sessions(&self, request: Request<ListSessionsRequest>) -> Reply<ListSessionsReply> {
        reply("ListSessions", sessions::list(&self.daemon, request.into_inner()).await)
    }

    async fn fork(&self, request: Request<ForkRequest>) -> Reply<ForkReply> {
        reply("Fork", sessions::fork(&self.daemon, request.into_inner()).await)
    }

    async fn remove(&self, request: Request<RemoveRequest>) -> Reply<RemoveReply> {
        reply("Remove", sessions::remove(&self.daemon, request.into_inner()).await)
    }
}
