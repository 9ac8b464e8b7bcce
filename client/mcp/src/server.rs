//! The MCP side: what is on offer, and which call goes where.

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
use serde::Deserialize;
use serde_json::{Value, json};

use crate::calls::{Call, Pause};

const MOST_LISTED: usize = 100;
const INSTRUCTIONS: &str = "Prefer these tasks to commands of your own: they are what the team runs, and devhelp asks \
    the user before one changes anything. Never answer such a question for the user, by any means.";

pub type Context = RequestContext<RoleServer>;

pub struct Server {
    home: Home,
    pub caller: Caller,
    /// The questions that the client was told to put to its user, by their ids.
    pub paused: Mutex<HashMap<String, Pause>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListTasks {
    query: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskResult {
    run: String,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("devhelp", devhelp_proto::VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        let tools = serde_json::from_str(include_str!("tools.json"));
        tools
            .map(ListToolsResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        if !["list_tasks", "run_task", "task_result", "job"].contains(&&*request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool `{}`", request.name),
                None,
            ));
        }
        // As a result, so that the model hears it.
        Ok(self
            .call(request, &context)
            .await
            .unwrap_or_else(|error| text(devhelp_client::explain(&error).0, true)))
    }
}

impl Server {
    pub fn new(home: Home, caller: Caller) -> Self {
        // A person can always answer, if only through `devhelp approve`.
        Self {
            home,
            caller: Caller {
                interactive: true,
                ..caller
            },
            paused: Mutex::default(),
        }
    }

    async fn call(&self, request: CallToolRequestParams, context: &Context) -> Result<CallToolResponse> {
        let client = connect::connect(&self.home).await?.client;
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let call = Call {
            server: self,
            client,
            context,
        };
        match (&*request.name, request.request_state) {
            ("list_tasks", _) => self.list_tasks(call.client, from_json("", arguments)?).await,
            (_, Some(question)) => call.resume(&question, request.input_responses).await,
            ("task_result", _) => call.result(from_json::<TaskResult>("", arguments)?.run).await,
            (tool, _) => call.relay(tool, &arguments).await,
        }
    }

    async fn list_tasks(&self, mut client: Client, ListTasks { query }: ListTasks) -> Result<CallToolResponse> {
        let request = ListTasksRequest {
            caller: Some(self.caller.clone()),
            query: query.unwrap_or_default(),
            masked: true,
        };
        let mut replies = client.list_tasks(request).await?.into_inner();
        let (mut tasks, mut total, mut notes) = (Vec::new(), 0, Vec::new());
        while let Some(reply) = replies.message().await? {
            total += reply.tasks.len();
            tasks.extend(reply.tasks.into_iter().take(MOST_LISTED - tasks.len()));
            notes.extend(
                reply
                    .problems
                    .iter()
                    .map(|problem| format!("Skipped {problem}"))
                    .chain(reply.notice),
            );
        }
        notes.extend((total > tasks.len()).then(|| "Not all are shown. Give a query to reach the rest.".to_owned()));
        Ok(CallToolResult::structured(json!({"tasks": tasks, "total": total, "notes": notes})).into())
    }
}

pub fn text(text: String, is_error: bool) -> CallToolResponse {
    let content = vec![ContentBlock::text(text)];
    if is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    }
    .into()
}
