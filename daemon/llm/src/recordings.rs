//! Tests the stream parsers on recorded API responses, and on streams that are cut short.
//!
//! The recordings are in the folder that `DEVHELP_STREAMS` names. Each `NAME.sse` has a `NAME.expected.json` beside it.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;
use devhelp_base::config::Protocol;
use devhelp_base::event::Event;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::adapters::{ParsedReply, new_parser};
use crate::round_trip::{SOURCE_MODEL, next_request_body, transcript_of_reply};
use crate::stream::{TextSink, read_reply};
use crate::{Block, Stop};

/// Everything that a user would have seen of a reply.
#[derive(Default)]
struct Shown {
    text: String,
    reasoning: String,
}

impl TextSink for Shown {
    async fn show(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Text(text) => self.text += &text,
            Event::Reasoning(text) => self.reasoning += &text,
            other => panic!("a stream showed {other:?}"),
        }
        Ok(())
    }
}

fn read_in_chunks(protocol: Protocol, body: &[u8], chunk_size: usize) -> (ParsedReply, Shown) {
    let chunks: Vec<Result<Bytes, Infallible>> = body
        .chunks(chunk_size)
        .map(|chunk| Ok(Bytes::copy_from_slice(chunk)))
        .collect();
    let stream = futures_util::stream::iter(chunks);
    let mut shown = Shown::default();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let reply = runtime.block_on(read_reply(stream, new_parser(protocol), &mut shown));
    (reply.unwrap(), shown)
}

/// Describes a reply in the format of the `.expected.json` files.
fn describe(reply: &ParsedReply, shown: &Shown) -> Value {
    let outcome = match &reply.stop {
        Ok(Stop::Done) => "done",
        Ok(Stop::Calls) => "tool_calls",
        Ok(Stop::CutOff) => "truncated",
        Ok(Stop::Refused(_)) => "refused",
        Ok(Stop::Paused | Stop::NoMatch) => "a stop that no recording has",
        Err(_) => "error",
    };
    let refusal = match &reply.stop {
        Ok(Stop::Refused(explanation)) => Some(explanation),
        _ => None,
    };
    let calls = reply.blocks.iter().filter_map(Block::call).map(|call| {
        json!({
            "id": call.id,
            "name": call.name,
            "arguments": call.parsed_arguments().ok(),
            "arguments_raw": call.arguments,
        })
    });
    let usage = reply.usage.map(|usage| {
        json!({
            "input_total": usage.input,
            "cache_read": usage.cache_read,
            "cache_write": usage.cache_write,
            "output": usage.output,
        })
    });
    json!({
        "outcome": outcome,
        "text": shown.text,
        "reasoning": shown.reasoning,
        "refusal": refusal,
        "tool_calls": calls.collect::<Vec<_>>(),
        "usage": usage,
    })
}

fn assert_reply_matches(reply: &ParsedReply, shown: &Shown, expected: &Value, case: &str) {
    for (field, value) in describe(reply, shown).as_object().unwrap() {
        assert_eq!(value, &expected[field], "{case}: {field}");
    }
    let error_message = reply.stop.as_ref().err().map(|error| &error.message);
    assert_eq!(json!(error_message), expected["error"]["message"], "{case}: error");
    let stored_text: String = reply.blocks.iter().filter_map(Block::text).collect();
    assert_eq!(stored_text, shown.text, "{case}: stored text");
}

fn assert_opaque_values_return_only_to_source(protocol: Protocol, blocks: Vec<Block>, expected: &Value, case: &str) {
    let transcript = transcript_of_reply(blocks);
    let body_for = |model_name| String::from_utf8(next_request_body(protocol, &transcript, model_name)).unwrap();
    for opaque in expected["opaque"].as_array().unwrap() {
        let serialized = opaque.to_string();
        assert!(
            body_for(SOURCE_MODEL).contains(&serialized),
            "{case}: an opaque value was not sent back"
        );
        assert!(
            !body_for("other/model").contains(&serialized),
            "{case}: an opaque value went to another provider"
        );
    }
}

fn check_recording(protocol: Protocol, path: &Path) {
    let expected_json = std::fs::read(path.with_extension("expected.json")).unwrap();
    let expected = serde_json::from_slice(&expected_json).unwrap();
    let recording = std::fs::read_to_string(path).unwrap();
    for (line_end, chunk_size) in [("\n", usize::MAX), ("\n", 1), ("\n", 7), ("\r\n", 1), ("\r\n", 64)] {
        let body = recording.replace('\n', line_end);
        let (reply, shown) = read_in_chunks(protocol, body.as_bytes(), chunk_size);
        let case = format!("{} in chunks of {chunk_size}", path.display());
        assert_reply_matches(&reply, &shown, &expected, &case);
        assert_opaque_values_return_only_to_source(protocol, reply.blocks, &expected, &case);
    }
}

fn recordings_with_prefix(folder: &str, prefix: &str) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if name.starts_with(prefix) && name.ends_with(".sse") {
            paths.push(path);
        }
    }
    paths
}

#[test]
#[ignore = "needs a folder of recordings in DEVHELP_STREAMS"]
fn recordings_read_as_expected() {
    let folder = std::env::var("DEVHELP_STREAMS").expect("DEVHELP_STREAMS is set");
    for (prefix, protocol) in [
        ("anthropic-", Protocol::Anthropic),
        ("chat-", Protocol::Chat),
        ("responses-", Protocol::Responses),
    ] {
        let paths = recordings_with_prefix(&folder, prefix);
        assert!(!paths.is_empty(), "no {prefix} recordings in {folder}");
        for path in paths {
            check_recording(protocol, &path);
        }
    }
}

/// Returns the body of a complete stream that holds one tool call.
fn stream_with_call(protocol: Protocol, arguments: &str) -> String {
    let events = match protocol {
        Protocol::Anthropic => {
            let block = json!({"type": "tool_use", "id": "a", "name": "read"});
            [
                json!({"type": "content_block_start", "index": 0, "content_block": block}),
                json!({"type": "content_block_delta", "index": 0, "delta": {"partial_json": arguments}}),
                json!({"type": "message_stop"}),
            ]
        }
        Protocol::Chat => [
            json!({"choices": [{"delta": {"tool_calls": [{"id": "a", "function": {"name": "read"}}]}}]}),
            json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": arguments}}]}}]}),
            json!({"choices": [{"finish_reason": "stop"}]}),
        ],
        Protocol::Responses => {
            let item = json!({"type": "function_call", "call_id": "a", "name": "read", "arguments": arguments});
            [
                json!({"type": "response.output_item.added", "item": {"type": "function_call", "call_id": "a"}}),
                json!({"type": "response.output_item.done", "item": item}),
                json!({"type": "response.completed"}),
            ]
        }
    };
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_call_runs_only_from_a_whole_stream(
        path in "\\PC{0,20}",
        chunk_size in 1..40usize,
        cut in any::<prop::sample::Index>(),
    ) {
        let arguments = json!({"path": path}).to_string();
        for protocol in [Protocol::Anthropic, Protocol::Chat, Protocol::Responses] {
            let body = stream_with_call(protocol, &arguments).into_bytes();
            let (whole, _) = read_in_chunks(protocol, &body, chunk_size);
            prop_assert_eq!(whole.stop, Ok(Stop::Calls));
            prop_assert_eq!(&whole.blocks[0].call().unwrap().arguments, &arguments);

            let truncated_body = &body[..cut.index(body.len() - 2)];
            let (partial, _) = read_in_chunks(protocol, truncated_body, chunk_size);
            prop_assert!(partial.stop.is_err());
        }
    }
}
