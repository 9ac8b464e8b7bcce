//! For fuzzing: whatever a server streams, the reply can be sent back to it.

use super::hosted::{Target, assembler, write_request};
use super::reading::{Flow, Unshown};
use super::{Assistant, Message, Preamble, Protocol, Stop, Transcript};

/// Each line is the data of one event.
pub fn echo(protocol: Protocol, events: &str) {
    let mut stream = assembler(protocol);
    let _ = events
        .lines()
        .find(|data| stream.feed(data, &mut Unshown::default()) != Ok(Flow::More));
    let reading = stream.finish();
    let has_calls = reading.blocks.iter().any(|block| block.call().is_some());
    assert!(reading.stop != Ok(if has_calls { Stop::Done } else { Stop::Calls }));
    let messages = vec![Message::Assistant(Assistant {
        model: "own/m".to_owned(),
        blocks: reading.blocks,
    })];
    let transcript = Transcript {
        preamble: Preamble::default(),
        messages,
    };
    let target = Target {
        name: "own/m",
        id: "m",
        max_output_tokens: 1,
        effort: None,
        quirks: &[],
        cache_key: "",
    };
    let request = write_request(protocol, &target, &transcript.request()).unwrap();
    serde_json::from_slice::<serde::de::IgnoredAny>(&request).unwrap();
    // It is stored too, and a session that could not be read back would be lost.
    serde_json::from_str::<Message>(&serde_json::to_string(&transcript.messages[0]).unwrap()).unwrap();
}
