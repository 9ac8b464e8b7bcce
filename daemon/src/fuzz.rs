//! Feeds any bytes to the parsers that are written here, and panics if one breaks a promise.
//!
//! The first line names the parser, and the rest is its input. `fuzz/` holds the seeds and the libFuzzer harness.

use std::path::Path;

use devhelp_base::config::Protocol;
use devhelp_proto::command::Command;
use devhelp_proto::text::{inert, json_string, quote, visible};
use devhelp_workspace::secrets::{Masker, StreamMask, without_credentials};
use devhelp_workspace::tasks::{Catalog, Declarations, FILE, may_define_tasks};

pub fn any_parser(input: &[u8]) {
    let (name, bytes) = input.split_at(memchr::memchr(b'\n', input).map_or(0, |end| end + 1));
    let text = String::from_utf8_lossy(bytes);
    match std::str::from_utf8(name).unwrap_or_default().trim_end() {
        "anthropic" => devhelp_llm::echo(Protocol::Anthropic, &text),
        "chat" => devhelp_llm::echo(Protocol::Chat, &text),
        "responses" => devhelp_llm::echo(Protocol::Responses, &text),
        "command" => command(&text),
        "escaping" => escaping(&text),
        "masking" => masking(&text),
        file if file.len() < 40 && !file.starts_with('/') && !file.contains("..") && !file.contains('\0') => {
            task_file(file, bytes)
        }
        _ => {}
    }
}

fn task_file(name: &str, content: &[u8]) {
    let is_directory = name.ends_with('/') || name.ends_with("/.");
    if is_directory || (![FILE, "README.md"].contains(&name) && !may_define_tasks(Path::new(name))) {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let (root, files) = (dir.path(), ["GNUmakefile".to_owned(), name.to_owned()]);
    std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
    std::fs::write(root.join(name), content).unwrap();
    let is_doc = name == "README.md";
    // A doc is read for what it says of some task.
    is_doc.then(|| std::fs::write(root.join(&files[0]), "test:\n").unwrap());
    let docs = Vec::from_iter(is_doc.then(|| name.to_owned()));
    let (catalog, _) = Catalog::new(root, Declarations::read(root), &files[usize::from(!is_doc)..], docs);
    catalog.rank("run the tests", ".");
    for task in &catalog.tasks {
        assert!(!task.argv.is_empty() && task.line > 0, "{task:?}");
        assert!(catalog.find(&task.id, ".").is_ok(), "{task:?} cannot be run by its id");
        let _ = (
            catalog.looks_outward(task),
            catalog.fingerprint(root, task),
            task.for_model(),
            task.bind(&[]),
        );
    }
}

fn command(json: &str) {
    let Ok(command) = Command::parse(json) else { return };
    assert_eq!(
        Command::try_from(devhelp_proto::v1::Command::from(command.clone())).as_ref(),
        Ok(&command)
    );
    let directories = devhelp_proto::command::Directories {
        cwd: "/repo".into(),
        script_dir: None,
    };
    assert!(
        !command
            .preview(&directories)
            .contains(|c: char| c.is_control() && c != '\n')
    );
}

fn escaping(text: &str) {
    let acts = |c: char| c.is_control() || ('\u{202a}'..='\u{202e}').contains(&c);
    for line in [visible(text).into_owned(), quote(text).into_owned(), json_string(text)] {
        assert!(!line.contains(acts), "{line:?}");
    }
    assert!(!inert(text).contains(|c| acts(c) && !"\n\t".contains(c)));
    assert_eq!(serde_json::from_str::<String>(&json_string(text)).unwrap(), text);
}

/// The first line holds the secrets.
fn masking(text: &str) {
    let (secrets, text) = text.split_once('\n').unwrap_or_default();
    without_credentials(text);
    devhelp_workspace::secrets::in_file(".env".as_ref(), text, devhelp_workspace::secrets::Origin::SecretFile);
    let secrets: Vec<String> = secrets
        .split(' ')
        .filter(|secret| secret.len() >= 8)
        .map(str::to_owned)
        .collect();
    let masker = Masker::new(&secrets);
    let (whole, mut stream) = (masker.mask(text), StreamMask::new(&masker));
    let mut streamed: Vec<u8> = text
        .as_bytes()
        .chunks(1 + text.len() % 11)
        .flat_map(|piece| stream.push(piece))
        .collect();
    streamed.extend(stream.finish());
    for masked in [whole, String::from_utf8_lossy(&streamed).into_owned()] {
        assert!(
            masked
                .split(devhelp_workspace::secrets::MASK)
                .all(|rest| secrets.iter().all(|secret| !rest.contains(secret)))
        );
    }
}

#[test]
fn every_seed_and_its_mutations() {
    let mutations = std::env::var("DEVHELP_TEST_MUTATIONS").map_or(40, |number| number.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let seeds = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds")).unwrap();
    let mut seeds: Vec<_> = seeds.map(|seed| seed.unwrap().path()).collect();
    seeds.sort();
    assert!(!seeds.is_empty());
    for seed in seeds.iter().map(|path| std::fs::read(path).unwrap()) {
        let start = memchr::memchr(b'\n', &seed).unwrap() + 1;
        any_parser(&seed);
        for _ in 0..mutations {
            let mut input = seed.clone();
            for _ in 0..random.usize(1..5) {
                let [at, from] = [(); 2].map(|()| random.usize(start..=seed.len()));
                let (at, piece) = (
                    at.min(input.len()),
                    seed[from..].iter().take(random.usize(..12)).copied(),
                );
                input.splice(at..input.len().min(at + random.usize(..6)), piece);
            }
            any_parser(&input);
        }
    }
}
