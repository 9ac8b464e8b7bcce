//! Reads recorded API responses, `NAME.sse` beside `NAME.expected.json`, from the folder in `DEVHELP_STREAMS`.

use std::convert::Infallible;

use anyhow::Result;
use bytes::Bytes;
use devhelp_base::event::Event;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::hosted::{Target, assembler, write_request};
use super::reading::{Reading, Unshown, Viewer, read};
use super::{Assistant, Block, Message, Preamble, Protocol, Stop, Transcript};

impl Viewer for Unshown {
    async fn show(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Text(text) => self.text += &text,
            Event::Reasoning(text) => self.reasoning += &text,
            other => panic!("a stream showed {other:?}"),
        }
        Ok(())
    }
}

fn read_in_pieces(protocol: Protocol, body: &[u8], size: usize) -> (Reading, Unshown) {
    let pieces: Vec<_> = body
        .chunks(size)
        .map(|piece| Ok::<_, Infallible>(Bytes::copy_from_slice(piece)))
        .collect();
    let mut shown = Unshown::default();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let reading = runtime.block_on(read(
        futures_util::stream::iter(pieces),
        assembler(protocol),
        &mut shown,
    ));
    (reading.unwrap(), shown)
}

fn check(protocol: Protocol, (reading, shown): (Reading, Unshown), expected: &Value, case: &str) {
    let (outcome, refusal, error) = match &reading.stop {
        Ok(Stop::Done) => ("done", None, None),
        Ok(Stop::Calls) => ("tool_calls", None, None),
        Ok(Stop::CutOff) => ("truncated", None, None),
        Ok(Stop::Refused(why)) => ("refused", Some(why), None),
        Ok(other) => panic!("{case}: {other:?}"),
        Err(error) => ("error", None, Some(&error.message)),
    };
    let calls = reading.blocks.iter().filter_map(Block::call).map(|call| {
        json!({"id": call.id, "name": call.name, "arguments": call.parsed_arguments().ok(), "arguments_raw": call.arguments})
    });
    let usage = reading.usage.map(|usage| {
        json!({"input_total": usage.input, "cache_read": usage.cache_read, "cache_write": usage.cache_write, "output": usage.output})
    });
    let got = json!({
        "outcome": outcome, "text": shown.text, "reasoning": shown.reasoning, "refusal": refusal,
        "tool_calls": calls.collect::<Vec<_>>(), "usage": usage,
    });
    for (field, value) in got.as_object().unwrap() {
        assert_eq!(value, &expected[field], "{case}: {field}");
    }
    assert_eq!(json!(error), expected["error"]["message"], "{case}: error");
    assert_eq!(
        reading.blocks.iter().filter_map(Block::text).collect::<String>(),
        shown.text,
        "{case}: stored text"
    );

    let transcript = Transcript {
        preamble: Preamble::default(),
        messages: vec![Message::Assistant(Assistant {
            model: "own/model".into(),
            blocks: reading.blocks,
        })],
    };
    let next_request = |name| {
        let target = Target {
            name,
            id: "model",
            max_output_tokens: 1,
            effort: None,
            quirks: &[],
            cache_key: "",
        };
        String::from_utf8(write_request(protocol, &target, &transcript.request()).unwrap()).unwrap()
    };
    for opaque in expected["opaque"].as_array().unwrap() {
        assert!(
            next_request("own/model").contains(&opaque.to_string()),
            "{case}: an opaque value was not sent back"
        );
        assert!(
            !next_request("other/model").contains(&opaque.to_string()),
            "{case}: it went to another provider"
        );
    }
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
        let mut checked = 0;
        for entry in std::fs::read_dir(&folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_string_lossy();
            if !name.starts_with(prefix) || !name.ends_with(".sse") {
                continue;
            }
            let expected =
                serde_json::from_slice(&std::fs::read(path.with_extension("expected.json")).unwrap()).unwrap();
            let body = std::fs::read_to_string(&path).unwrap();
            for (line_end, size) in [("\n", usize::MAX), ("\n", 1), ("\n", 7), ("\r\n", 1), ("\r\n", 64)] {
                let read = read_in_pieces(protocol, body.replace('\n', line_end).as_bytes(), size);
                check(protocol, read, &expected, &format!("{name} in pieces of {size}"));
            }
            checked += 1;
        }
        assert!(checked > 0, "no {prefix} recordings in {folder}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_call_runs_only_from_a_whole_stream(argument in "\\PC{0,20}", size in 1..40usize, cut in any::<prop::sample::Index>()) {
        let arguments = json!({"path": argument}).to_string();
        let anthropic = vec![
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "read"}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"partial_json": arguments}}),
            json!({"type": "message_stop"}),
        ];
        let chat = vec![
            json!({"choices": [{"delta": {"tool_calls": [{"id": "a", "function": {"name": "read"}}]}}]}),
            json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": arguments}}]}}]}),
            json!({"choices": [{"finish_reason": "stop"}]}),
        ];
        let item = json!({"type": "function_call", "call_id": "a", "name": "read", "arguments": arguments});
        let responses = vec![
            json!({"type": "response.output_item.added", "item": {"type": "function_call", "call_id": "a"}}),
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed"}),
        ];
        for (protocol, events) in [(Protocol::Anthropic, anthropic), (Protocol::Chat, chat), (Protocol::Responses, responses)] {
            let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
            let (whole, _) = read_in_pieces(protocol, body.as_bytes(), size);
            prop_assert_eq!(whole.stop, Ok(Stop::Calls));
            prop_assert_eq!(&whole.blocks[0].call().unwrap().arguments, &arguments);
            let (part, _) = read_in_pieces(protocol, &body.as_bytes()[..cut.index(body.len() - 2)], size);
            prop_assert!(part.stop.is_err());
        }
    }
}
