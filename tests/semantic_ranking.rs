//! Downloading the embedding model and ranking with it, against a hub on loopback that serves a tiny one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const DIMENSIONS: usize = 8;
/// The words of one group share a vector.
const SYNONYMS: [&[&str]; 3] = [&["[PAD]", "[UNK]"], &["car", "automobile"], &["boat", "ship"]];
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Each word, with the index of its group in `SYNONYMS`. A word's position is its token id.
fn vocabulary() -> Vec<(&'static str, usize)> {
    let mut vocabulary = Vec::new();
    for (group, words) in SYNONYMS.iter().enumerate() {
        vocabulary.extend(words.iter().map(|word| (*word, group)));
    }
    vocabulary
}

/// One file of a BERT model with no layers, in which a text's vector is the mean of its words' vectors.
fn model_file(name: &str) -> Vec<u8> {
    match name {
        "config.json" => model_config().to_string().into(),
        "tokenizer.json" => tokenizer().to_string().into(),
        _ => safetensors(),
    }
}

fn model_config() -> Value {
    json!({
        "vocab_size": vocabulary().len(),
        "hidden_size": DIMENSIONS,
        "num_hidden_layers": 0,
        "num_attention_heads": 1,
        "intermediate_size": 1,
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.0,
        "max_position_embeddings": 64,
        "type_vocab_size": 1,
        "initializer_range": 0.0,
        "layer_norm_eps": 1e-12,
        "pad_token_id": 0,
    })
}

fn tokenizer() -> Value {
    let ids: Value = vocabulary()
        .into_iter()
        .enumerate()
        .map(|(id, (word, _))| (word, id))
        .collect();
    let model = json!({"type": "WordLevel", "vocab": ids, "unk_token": "[UNK]"});
    json!({"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model})
}

/// The special tokens of group 0 get the zero vector. The other groups get vectors at right angles to each other.
fn group_vector(group: usize) -> [f32; DIMENSIONS] {
    let mut vector = [0.0; DIMENSIONS];
    if group > 0 {
        vector[2 * group] = 1.0;
        vector[2 * group + 1] = -1.0;
    }
    vector
}

fn safetensors() -> Vec<u8> {
    // The padding makes the file large enough for a progress bar.
    let mut header = json!({"__metadata__": {"padding": " ".repeat(6 << 20)}});
    let mut data = Vec::new();
    let mut add_tensor = |name: &str, shape: &[usize], values: &[f32]| {
        let start = data.len();
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        header[format!("embeddings.{name}")] =
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
    };

    let words = vocabulary();
    let word_vectors: Vec<f32> = words.iter().flat_map(|(_, group)| group_vector(*group)).collect();
    add_tensor("word_embeddings.weight", &[words.len(), DIMENSIONS], &word_vectors);
    add_tensor("position_embeddings.weight", &[64, DIMENSIONS], &[0.0; 64 * DIMENSIONS]);
    add_tensor("token_type_embeddings.weight", &[1, DIMENSIONS], &[0.0; DIMENSIONS]);
    add_tensor("LayerNorm.weight", &[DIMENSIONS], &[1.0; DIMENSIONS]);
    add_tensor("LayerNorm.bias", &[DIMENSIONS], &[0.0; DIMENSIONS]);

    let header_json = header.to_string();
    let header_length = (header_json.len() as u64).to_le_bytes();
    [&header_length[..], header_json.as_bytes(), &data].concat()
}

/// A world with a hub of its own, and the number of requests that the hub has had.
fn with_hub(claimed_sha256: Option<&'static str>) -> (World, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = World::new();
    world
        .set("HF_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()))
        .set("HF_HUB_OFFLINE", "0");
    world.write("Makefile", "alpha: ## wash the car\nbeta: ## wash the boat\n");

    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            counter.fetch_add(1, Ordering::Relaxed);
            // The client may hang up without reading the body.
            let _ = stream.write_all(&hub_response(path, claimed_sha256));
        }
    });
    (world, requests)
}

/// Like the real hub, this redirects each file to a store.
fn hub_response(path: &str, claimed_sha256: Option<&str>) -> Vec<u8> {
    let name = path.rsplit('/').next().unwrap();
    let mut head = String::new();
    let mut body = Vec::new();
    if path.starts_with("/store/") {
        head += "HTTP/1.1 200 OK\r\n";
        body = model_file(name);
    } else {
        head += &format!("HTTP/1.1 302 Found\r\nlocation: /store/{name}\r\nx-repo-commit: {COMMIT}\r\n");
        if let Some(digest) = claimed_sha256 {
            head += &format!("x-linked-etag: \"{digest}\"\r\n");
        }
    }
    head += &format!("connection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    [head.as_bytes(), &body].concat()
}

#[test]
fn the_model_is_downloaded_on_first_need_and_finds_a_paraphrase() {
    let (mut world, requests) = with_hub(None);
    world.run(&["tasks"]).code(0);
    world.run(&["--dry-run", "run beta"]).code(0);
    assert_eq!(requests.load(Ordering::Relaxed), 0);

    let first = world
        .on_terminal(&["tasks", "ship"])
        .end()
        .code(0)
        .out("Downloading the embedding model")
        .out("] 100%");
    assert!(
        first.stdout.contains("\nbeta") && !first.stdout.contains("\nalpha"),
        "{}",
        first.stdout
    );
    assert!(
        world
            .home
            .join(format!(
                ".cache/huggingface/hub/models--sentence-transformers--all-MiniLM-L6-v2/snapshots/{COMMIT}/config.json"
            ))
            .exists()
    );

    world.run(&["daemon", "stop"]).code(0);
    world
        .set("HF_HUB_OFFLINE", "1")
        .run(&["how do I clean an automobile?"])
        .code(0)
        .out("make alpha");
    // A match by meaning alone offers a task, and never runs it.
    world
        .run(&["--allow", "alpha", "clean the automobile"])
        .code(1)
        .out("devhelp run alpha");
    assert_eq!(
        (requests.load(Ordering::Relaxed), world.audit_entries("started").len()),
        (12, 0)
    );
}

#[test]
fn without_the_model_it_ranks_by_keywords_and_says_so() {
    let (mut world, requests) = with_hub(Some("00000000000000000000000000000000000000000000000000000000deadbeef"));
    let cache = world.home.join("models");
    for _ in 0..2 {
        world
            .set("HF_HOME", &cache)
            .run(&["tasks", "boat"])
            .code(0)
            .out("beta")
            .err("keywords only")
            .err("arrived damaged");
    }
    assert!(requests.load(Ordering::Relaxed) == 4 && cache.join("hub").exists());
    world
        .set("HF_HUB_OFFLINE", "1")
        .run(&["wash something"])
        .code(1)
        .err("HF_HUB_OFFLINE is set");
}
