//! What a tool is, and what it works with. The tools themselves are in `tools/`.

mod arguments;
mod context;
mod plain_output;
mod result;
mod schema;

use anyhow::Result;
pub use context::{SubagentRunner, ToolContext};
use devhelp_llm::{Call, ToolDefinition};
use devhelp_proto::command::from_json;
use futures_util::future::BoxFuture;
pub use plain_output::plain;
pub use result::ToolResult;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::role::Role;

/// Something that a model can call.
pub trait Tool {
    const NAME: &str;
    /// Tells the model when to use the tool, and when not to.
    const DESCRIPTION: &str;
    const PROPERTIES: Properties;

    /// Parses a call, and gives the JSON schema that models are sent.
    type Arguments: DeserializeOwned + JsonSchema + Send;

    /// A `BadInput` error goes back to the model as a refusal. Any other error ends the turn.
    fn call(ctx: &ToolContext<'_>, arguments: Self::Arguments) -> impl Future<Output = Result<ToolResult>> + Send;

    /// Override this only if the answer depends on the arguments.
    fn is_read_only(_call: &Call) -> bool {
        Self::PROPERTIES.read_only
    }
}

#[derive(Clone, Copy)]
pub struct Properties {
    /// A call asks nothing and changes nothing, so it can run beside other read-only calls.
    pub read_only: bool,
    /// The model runs or writes something of its own making, which `commands = false` in devhelp.toml forbids.
    pub needs_own_commands: bool,
    /// The tool is offered only where there are skills.
    pub needs_skills: bool,
    /// A refused call counts as a command that did not run, and so can fail the turn.
    pub refusal_fails_turn: bool,
    /// Another agent can make the call through MCP.
    pub relayable: bool,
    /// The subagents that get the tool. The main agent gets every tool.
    pub roles: &'static [Role],
}

impl Properties {
    pub const DEFAULT: Self = Self {
        read_only: false,
        needs_own_commands: false,
        needs_skills: false,
        refusal_fails_turn: false,
        relayable: false,
        roles: &[],
    };

    /// `role` is `None` for the main agent.
    pub fn allows(&self, role: Option<Role>) -> bool {
        role.is_none_or(|role| self.roles.contains(&role))
    }
}

/// A [`Tool`] with its argument type erased, so that all tools fit in one list.
pub struct RegisteredTool {
    pub name: &'static str,
    pub properties: Properties,
    pub is_read_only: fn(&Call) -> bool,
    pub call: for<'a> fn(&'a ToolContext<'a>) -> BoxFuture<'a, Result<ToolResult>>,
    description: &'static str,
    schema: fn() -> Value,
}

impl RegisteredTool {
    pub const fn new<T: Tool + 'static>() -> Self {
        Self {
            name: T::NAME,
            properties: T::PROPERTIES,
            is_read_only: T::is_read_only,
            call: parse_and_call::<T>,
            description: T::DESCRIPTION,
            schema: schema::derive::<T::Arguments>,
        }
    }

    /// What models are told about the tool, unless the user has tuned it.
    pub fn definition(&self) -> ToolDefinition {
        ToolDefinition {
            name: self.name.to_owned(),
            description: self.description.to_owned(),
            parameters: (self.schema)(),
        }
    }
}

fn parse_and_call<'a, T: Tool + 'static>(ctx: &'a ToolContext<'a>) -> BoxFuture<'a, Result<ToolResult>> {
    Box::pin(async move {
        let mut arguments = ctx.raw_arguments()?;
        arguments::mend(&mut arguments, crate::tools::schema_of(T::NAME));
        T::call(ctx, from_json("", arguments)?).await
    })
}
