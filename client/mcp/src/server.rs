//! The MCP request handler, which lists the tools and routes each call.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::Result;
use devhelp_client::connect::{self, Client};
use devhelp_proto::command::from_json;
use devhelp_proto::home::Home;
use devhelp_proto::v1::{Caller, ListTasksRequest};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use crate::calls::{Call, ResumePoint};
use crate::tools::{self, ListTasksArguments, TaskResultArguments};

const MAX_LISTED_TASKS: usize = 100;
const INSTRUCTIONS: &str = "Prefer these tasks to commands of your own: they are what the team runs, and devhelp asks \
    the user before one changes anything. Never answer such a question for the user, by any means.";

pub type Context = RequestContext<RoleServer>;

pub struct Server {
    home: Home,
    pub caller: Caller,
    /// The calls that wait for the MCP client to call again with its user's answer, by question id.
    paused_calls: Mutex<HashMap<String, ResumePoint>>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("devhelp", devhelp_proto::VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::definitions()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        if !tools::NAMES.contains(&&*request.name) {
            let message = format!("there is no tool `{}`", request.name);
            return Err(ErrorData::invalid_params(message, None));
        }
        match self.route(request, &context).await {
            Ok(response) => Ok(response),
            // The model sees a tool's result, but may never see a protocol error.
            Err(error) => Ok(error_response(devhelp_client::error::message(&error))),
        }
    }
}

impl Server {
    pub fn new(home: Home, mut caller: Caller) -> Self {
        // The user can always answer a question, if only through `devhelp approve`.
        caller.interactive = true;
        Self {
            home,
            caller,
            paused_calls: Mutex::default(),
        }
    }

    pub fn pause_call(&self, question_id: String, resume_point: ResumePoint) {
        if let Ok(mut paused_calls) = self.paused_calls.lock() {
            paused_calls.insert(question_id, resume_point);
        }
    }

    pub fn take_paused_call(&self, question_id: &str) -> Option<ResumePoint> {
        self.paused_calls.lock().ok()?.remove(question_id)
    }

    async fn route(&self, request: CallToolRequestParams, context: &Context) -> Result<CallToolResponse> {
        let client = connect::connect(&self.home).await?.client;
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        if request.name == tools::LIST_TASKS {
            return self.list_tasks(client, from_json("", arguments)?).await;
        }

        let call = Call {
            server: self,
            client,
            context,
        };
        if let Some(question_id) = request.request_state {
            return call.resume(&question_id, request.input_responses).await;
        }
        if request.name == tools::TASK_RESULT {
            let TaskResultArguments { run } = from_json("", arguments)?;
            return call.fetch_result(&run).await;
        }
        call.relay(&request.name, &arguments).await
    }

    async fn list_tasks(&self, mut client: Client, arguments: ListTasksArguments) -> Result<CallToolResponse> {
        let request = ListTasksRequest {
            caller: Some(self.caller.clone()),
            query: arguments.query.unwrap_or_default(),
            masked: true,
        };
        let mut replies = client.list_tasks(request).await?.into_inner();

        let mut tasks = Vec::new();
        let mut total = 0;
        let mut notes = Vec::new();
        while let Some(reply) = replies.message().await? {
            total += reply.tasks.len();
            let room = MAX_LISTED_TASKS - tasks.len();
            tasks.extend(reply.tasks.into_iter().take(room));
            for problem in reply.problems {
                notes.push(format!("Skipped {problem}"));
            }
            if let Some(notice) = reply.notice {
                notes.push(notice);
            }
        }
        if total > tasks.len() {
            notes.push("Not all are shown. Give a query to reach the rest.".to_owned());
        }
        Ok(CallToolResult::structured(json!({"tasks": tasks, "total": total, "notes": notes})).into())
    }
}

pub fn success_response(text: String) -> CallToolResponse {
    CallToolResult::success(vec![ContentBlock::text(text)]).into()
}

pub fn error_response(text: String) -> CallToolResponse {
    CallToolResult::error(vec![ContentBlock::text(text)]).into()
}
