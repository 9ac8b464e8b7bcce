//! Feeds any bytes to the parsers that are written here, and panics if one breaks an invariant.
//!
//! The first line names the parser, and the rest is its input. `fuzz/` holds the seeds and the libFuzzer harness.

use std::path::Path;

use devhelp_base::config::Protocol;
use devhelp_proto::command::{Command, Directories};
use devhelp_proto::text::{inert, json_string, quote, visible};
use devhelp_workspace::secrets::{self, MASK, Masker, StreamMask};
use devhelp_workspace::tasks::{Catalog, Declarations, TASK_FILE, may_define_tasks};

const README: &str = "README.md";
const MAX_FILE_NAME_BYTES: usize = 39;
const MIN_SECRET_BYTES: usize = 8;

pub fn any_parser(input: &[u8]) {
    let (name, bytes) = input.split_at(first_line_length(input));
    let text = String::from_utf8_lossy(bytes);
    match std::str::from_utf8(name).unwrap_or_default().trim_end() {
        "anthropic" => devhelp_llm::assert_reply_round_trips(Protocol::Anthropic, &text),
        "chat" => devhelp_llm::assert_reply_round_trips(Protocol::Chat, &text),
        "responses" => devhelp_llm::assert_reply_round_trips(Protocol::Responses, &text),
        "command" => check_command(&text),
        "escaping" => check_escaping(&text),
        "masking" => check_masking(&text),
        file if is_task_file_name(file) => check_task_file(file, bytes),
        _ => {}
    }
}

/// The length includes the newline, and is 0 if there is none.
fn first_line_length(input: &[u8]) -> usize {
    memchr::memchr(b'\n', input).map_or(0, |newline| newline + 1)
}

/// Whether the catalog reads a file of this name, and the file can be created inside a temporary folder.
fn is_task_file_name(name: &str) -> bool {
    let stays_inside = !name.starts_with('/') && !name.contains("..");
    let is_directory = name.ends_with('/') || name.ends_with("/.");
    let can_be_created = name.len() <= MAX_FILE_NAME_BYTES && !name.contains('\0') && !is_directory;
    stays_inside && can_be_created && (name == TASK_FILE || name == README || may_define_tasks(Path::new(name)))
}

fn check_task_file(name: &str, content: &[u8]) {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path();
    std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
    std::fs::write(root.join(name), content).unwrap();

    let mut files = vec![name.to_owned()];
    let mut docs = Vec::new();
    if name == README {
        // A doc is only read for what it says about a task, so there must be one.
        std::fs::write(root.join("GNUmakefile"), "test:\n").unwrap();
        files.insert(0, "GNUmakefile".to_owned());
        docs.push(name.to_owned());
    }

    let (catalog, _) = Catalog::new(root, &Default::default(), Declarations::read(root), &files, docs);
    catalog.rank("run the tests", ".");
    for task in &catalog.tasks {
        assert!(!task.argv.is_empty() && task.line > 0, "{task:?}");
        assert!(catalog.find(&task.id, ".").is_ok(), "{task:?} cannot be run by its id");
        // These only have to return without a panic.
        let _ = catalog.external_effects_reason(task);
        let _ = catalog.fingerprint(root, task);
        let _ = catalog.line_for_model(task);
        let _ = task.bind(&[]);
    }
}

fn check_command(json: &str) {
    let Ok(command) = Command::parse(json) else { return };
    assert_eq!(
        Command::try_from(devhelp_proto::v1::Command::from(command.clone())).as_ref(),
        Ok(&command)
    );
    let directories = Directories {
        cwd: "/repo".into(),
        script_dir: None,
    };
    assert!(
        !command
            .preview(&directories)
            .contains(|c: char| c.is_control() && c != '\n')
    );
}

fn check_escaping(text: &str) {
    let is_terminal_control = |c: char| c.is_control() || ('\u{202a}'..='\u{202e}').contains(&c);
    for line in [visible(text).into_owned(), quote(text).into_owned(), json_string(text)] {
        assert!(!line.contains(is_terminal_control), "{line:?}");
    }
    assert!(!inert(text).contains(|c| is_terminal_control(c) && !"\n\t".contains(c)));
    assert_eq!(serde_json::from_str::<String>(&json_string(text)).unwrap(), text);
}

/// The first line of `input` holds the secrets, separated by spaces.
fn check_masking(input: &str) {
    let (first_line, text) = input.split_once('\n').unwrap_or_default();
    secrets::without_credentials(text);
    secrets::secret_values_in_file(".env".as_ref(), text, secrets::Origin::SecretFile);

    let values: Vec<String> = first_line
        .split(' ')
        .filter(|value| value.len() >= MIN_SECRET_BYTES)
        .map(str::to_owned)
        .collect();
    let masker = Masker::new(&values);
    for masked in [masker.mask(text), mask_in_pieces(&masker, text)] {
        for unmasked_part in masked.split(MASK) {
            assert!(!values.iter().any(|value| unmasked_part.contains(value)));
        }
    }
}

fn mask_in_pieces(masker: &Masker, text: &str) -> String {
    // The size depends on the input, so that the fuzzer varies it.
    let piece_bytes = 1 + text.len() % 11;
    let mut stream = StreamMask::new(masker);
    let mut masked: Vec<u8> = Vec::new();
    for piece in text.as_bytes().chunks(piece_bytes) {
        masked.extend(stream.push(piece));
    }
    masked.extend(stream.finish());
    String::from_utf8_lossy(&masked).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT_MUTATIONS_PER_SEED: u32 = 40;

    #[test]
    fn every_seed_and_its_mutations() {
        let mutations = match std::env::var("DEVHELP_TEST_MUTATIONS") {
            Ok(number) => number.parse().unwrap(),
            Err(_) => DEFAULT_MUTATIONS_PER_SEED,
        };
        let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds")).unwrap();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        assert!(!paths.is_empty());

        let mut random = fastrand::Rng::with_seed(1);
        for path in paths {
            let seed = std::fs::read(path).unwrap();
            any_parser(&seed);
            for _ in 0..mutations {
                any_parser(&mutate(&seed, &mut random));
            }
        }
    }

    /// Replaces a few short ranges after the first line with other pieces of the seed.
    fn mutate(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
        let body_start = first_line_length(seed);
        let mut input = seed.to_vec();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(body_start..=seed.len()).min(input.len());
            let source = random.usize(body_start..=seed.len());
            let piece = seed[source..].iter().take(random.usize(..12)).copied();
            let end = input.len().min(start + random.usize(..6));
            input.splice(start..end, piece);
        }
        input
    }
}
