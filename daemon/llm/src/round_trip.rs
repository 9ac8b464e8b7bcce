//! A fuzz target, which checks that whatever a server streams can be stored and sent back to that server.

use devhelp_base::config::Protocol;

use crate::adapters::{Flow, PendingText, Target, new_parser, serialize_request};
use crate::{Assistant, Block, Message, Preamble, Stop, Transcript};

/// The model that the replies in this check come from.
pub const SOURCE_MODEL: &str = "own/model";

/// Parses `events`, which has the data of one event on each line, and panics if the reply breaks an invariant.
pub fn assert_reply_round_trips(protocol: Protocol, events: &str) {
    let mut parser = new_parser(protocol);
    for data in events.lines() {
        if parser.feed(data, &mut PendingText::default()) != Ok(Flow::More) {
            break;
        }
    }
    let reply = parser.finish();

    let has_calls = reply.blocks.iter().any(|block| block.call().is_some());
    let impossible_stop = if has_calls { Stop::Done } else { Stop::Calls };
    assert_ne!(reply.stop, Ok(impossible_stop));

    let transcript = transcript_of_reply(reply.blocks);
    let body = next_request_body(protocol, &transcript, SOURCE_MODEL);
    serde_json::from_slice::<serde::de::IgnoredAny>(&body).unwrap();

    // The reply is also stored, and a session that could not be read back would be lost.
    let stored = serde_json::to_string(&transcript.messages[0]).unwrap();
    serde_json::from_str::<Message>(&stored).unwrap();
}

/// Returns a transcript whose only message is a reply of [`SOURCE_MODEL`].
pub fn transcript_of_reply(blocks: Vec<Block>) -> Transcript {
    let reply = Assistant {
        model: SOURCE_MODEL.to_owned(),
        blocks,
    };
    Transcript {
        preamble: Preamble::default(),
        messages: vec![Message::Assistant(reply)],
    }
}

pub fn next_request_body(protocol: Protocol, transcript: &Transcript, model_name: &str) -> Vec<u8> {
    let target = Target {
        name: model_name,
        id: "model",
        max_output_tokens: 1,
        effort: None,
        thinking: crate::capabilities::Thinking::Unknown,
        quirks: &[],
        cache_key: "",
    };
    serialize_request(protocol, &target, &transcript.request()).unwrap()
}
