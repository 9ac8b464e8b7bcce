//! Takes the model's place when another agent, through MCP, has chosen one call and waits for its result.

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, AuditLog, Origin};
use devhelp_base::event::Event;
use devhelp_gate::RequestEnv;
use devhelp_llm::{Block, Call, Message, Reply, Stop, Transcript};
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::command_line;
use devhelp_proto::{RELAY_PREFIX, bad_input};
use serde_json::{Value, json};

use crate::context::AgentContext;
use crate::tools;

const MAX_CLIENT_NAME_BYTES: usize = 64;

pub struct Relay {
    pub name: String,
    /// The call to make. It is `None` after a restart, when the transcript already holds it.
    call: Option<Call>,
}

impl Relay {
    pub fn new(client: &str, tool: &str, arguments: &str) -> Result<Self> {
        if !tools::find(tool).is_some_and(|tool| tool.properties.relayable) {
            let relayable = tools::ALL.iter().filter(|tool| tool.properties.relayable);
            let names: Vec<String> = relayable.map(|tool| format!("`{}`", tool.name)).collect();
            bad_input!("only {} can be relayed", names.join(" and "));
        }

        let client = &client[..client.floor_char_boundary(MAX_CLIENT_NAME_BYTES)];
        let call = Call {
            name: tool.to_owned(),
            arguments: arguments.to_owned(),
            ..Call::default()
        };
        Ok(Self {
            name: format!("{RELAY_PREFIX}{client}"),
            call: Some(call),
        })
    }

    pub fn resumed(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            call: None,
        }
    }

    /// Describes the call in a few words, which serve as the turn's prompt. Refuses a call that holds a secret.
    pub fn prompt(&self, audit: &AuditLog, env: &RequestEnv) -> Result<String> {
        let Some(call) = &self.call else {
            return Ok(String::new());
        };
        let arguments = call.parsed_arguments().map_err(BadInput)?;
        self.refuse_secrets(call, &arguments, audit, env)?;

        let mut words: Vec<&str> = ["task", "action", "id"]
            .iter()
            .filter_map(|name| arguments[name].as_str())
            .collect();
        if let Some(args) = arguments["args"].as_array() {
            words.extend(args.iter().filter_map(Value::as_str));
        }
        Ok(format!("{} {}", call.name, command_line(&words)))
    }

    /// Calls are stored unmasked. A model is never sent a secret, but another agent may know one.
    fn refuse_secrets(&self, call: &Call, arguments: &Value, audit: &AuditLog, env: &RequestEnv) -> Result<()> {
        let masker = env.masker();
        let masked = masker.mask_json(arguments.clone());
        if masked == *arguments && !masker.finds_secret(&call.arguments) {
            return Ok(());
        }

        let reason = "the call holds a secret";
        let refusal = json!({"tool": call.name, "task": masked["task"].as_str(), "by": "gate", "reason": reason});
        let origin = Origin {
            workspace: Some(env.workspace().key()),
            actor: Some(masker.mask(&self.name)),
            ..Origin::default()
        };
        audit.record(AuditEvent::Refused, &origin, env.masked(refusal))?;
        bad_input!("{reason}, so nothing ran. A task gets one through `secrets` in devhelp.toml");
    }

    /// The first reply makes the call, and the second passes its result on.
    pub(crate) async fn reply(&self, ctx: &AgentContext, transcript: &Transcript) -> Result<Reply> {
        let mut reply = Reply {
            blocks: Vec::new(),
            stop: Stop::Done,
            usage: None,
            cost: None,
        };
        if let Some(Message::Result { content, .. }) = transcript.messages().last() {
            ctx.turn.emit(Event::Result(content.clone())).await?;
        } else if let Some(call) = &self.call {
            reply.blocks.push(Block::Call(call.clone()));
            reply.stop = Stop::Calls;
        }
        Ok(reply)
    }
}
