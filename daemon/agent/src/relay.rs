//! Stands in for another agent, which chose one call and waits for its result.

use anyhow::Result;
use devhelp_base::audit::{AuditEvent, AuditLog, Origin};
use devhelp_base::event::Event;
use devhelp_gate::RequestEnv;
use devhelp_llm::{Block, Call, Message, Reply, Stop, Transcript};
use devhelp_proto::exit::BadInput;
use devhelp_proto::text::command_line;
use devhelp_proto::{RELAY_PREFIX, bad_input};
use serde_json::json;

use crate::context::AgentContext;
use crate::tools::{JOB, RUN_TASK};

const LONGEST_NAME: usize = 64;

pub struct Relay {
    pub name: String,
    /// Gone after a restart, when the transcript has it.
    call: Option<Call>,
}

impl Relay {
    pub fn new(client: &str, tool: &str, arguments: &str) -> Result<Self> {
        if ![RUN_TASK, JOB].contains(&tool) {
            bad_input!("only `{RUN_TASK}` and `{JOB}` can be relayed");
        }
        let call = Call {
            name: tool.to_owned(),
            arguments: arguments.to_owned(),
            ..Call::default()
        };
        Ok(Self {
            name: format!("{RELAY_PREFIX}{}", &client[..client.floor_char_boundary(LONGEST_NAME)]),
            call: Some(call),
        })
    }

    pub fn resumed(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            call: None,
        }
    }

    /// The call in a few words, which stand for the turn's prompt. A call that is refused here is logged here.
    pub fn prompt(&self, audit: &AuditLog, env: &RequestEnv) -> Result<String> {
        let Some(call) = &self.call else {
            return Ok(String::new());
        };
        let arguments = call.parsed_arguments().map_err(BadInput)?;
        // Unlike a model, the other agent may know one, and a call is stored.
        let masker = env.masker();
        let masked = masker.mask_json(arguments.clone());
        if masked != arguments || masker.finds_secret(&call.arguments) {
            let reason = "the call holds a secret";
            let refusal = json!({
                "tool": call.name,
                "task": masked["task"].as_str(),
                "by": "gate",
                "reason": reason,

            });
            let origin = Origin {
                workspace: Some(env.workspace().key()),
                actor: Some(masker.mask(&self.name)),
                ..Origin::default()
            };
            audit.record(AuditEvent::Refused, &origin, env.masked(refusal))?;
            bad_input!("{reason}, so nothing ran. A task gets one through `secrets` in devhelp.toml");
        }
        let words = ["task", "action", "id"].iter().map(|name| &arguments[name]);
        let words = words
            .chain(arguments["args"].as_array().into_iter().flatten())
            .filter_map(|word| word.as_str());
        Ok(format!("{} {}", call.name, command_line(&words.collect::<Vec<_>>())))
    }

    pub async fn reply(&self, ctx: &AgentContext, transcript: &Transcript) -> Result<Reply> {
        let (blocks, stop) = match (transcript.messages.last(), &self.call) {
            (Some(Message::Result { content, .. }), _) => {
                ctx.turn.emit(Event::Result(content.clone())).await?;
                (Vec::new(), Stop::Done)
            }
            (_, Some(call)) => (vec![Block::Call(call.clone())], Stop::Calls),
            (_, None) => (Vec::new(), Stop::Done),
        };
        Ok(Reply {
            blocks,
            stop,
            usage: None,
            cost: None,
        })
    }
}
