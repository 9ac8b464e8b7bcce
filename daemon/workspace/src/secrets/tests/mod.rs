//! Unit tests of detection and masking, by topic, and the helpers that they share.

mod in_files;
mod in_text;
mod properties;
mod stand_ins;

use std::path::Path;

use super::{Masker, Origin, StreamMask, secret_values_in_file};

/// The body of a token. Tests add the prefix at run time, so that no secret scanner takes their source for a leak.
const BODY: &str = "q7Zk2Vn9Lw4Xc8Rt1Hb6Md3Pf5Gs0JyUe2Ka";

fn masker_for_file(name: &str, text: &str, origin: Origin) -> Masker {
    let masker = Masker::default();
    masker.learn(&secret_values_in_file(Path::new(name), text, origin));
    masker
}

fn mask_in_chunks(masker: &Masker, text: &str, chunk_bytes: usize) -> String {
    let mut stream = StreamMask::new(masker);
    let mut masked = Vec::new();
    for chunk in text.as_bytes().chunks(chunk_bytes) {
        masked.extend(stream.push(chunk));
    }
    masked.extend(stream.finish());
    String::from_utf8(masked).unwrap()
}
