//! Downloading the embedding model and ranking with it, against a hub on loopback that serves a tiny one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::*;

const WIDTH: usize = 8;
/// Words in one group get one vector.
const GROUPS: [&[&str]; 3] = [&["[PAD]", "[UNK]"], &["car", "automobile"], &["boat", "ship"]];
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A BERT with no layers: a text's vector is the mean of its words'.
fn model_file(name: &str) -> Vec<u8> {
    let words = GROUPS
        .iter()
        .enumerate()
        .flat_map(|(group, words)| words.iter().map(move |word| (*word, group)));
    let size = words.clone().count();
    if name == "config.json" {
        let config = json!({
            "vocab_size": size, "hidden_size": WIDTH, "num_hidden_layers": 0, "num_attention_heads": 1, "intermediate_size": 1,
            "hidden_act": "gelu", "hidden_dropout_prob": 0.0, "max_position_embeddings": 64, "type_vocab_size": 1,
            "initializer_range": 0.0, "layer_norm_eps": 1e-12, "pad_token_id": 0,
        });
        return config.to_string().into();
    }
    if name == "tokenizer.json" {
        let vocabulary: Value = words.enumerate().map(|(id, (word, _))| (word, id)).collect();
        let model = json!({"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"});
        return json!({"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model})
            .to_string()
            .into();
    }
    let vector = |group: usize| {
        (0..WIDTH).map(move |at| {
            if group > 0 && at / 2 == group {
                [1.0, -1.0][at % 2]
            } else {
                0.0
            }
        })
    };
    let tensors: [(&str, Vec<usize>, Vec<f32>); 5] = [
        (
            "word_embeddings.weight",
            vec![size, WIDTH],
            words.flat_map(|(_, group)| vector(group)).collect(),
        ),
        ("position_embeddings.weight", vec![64, WIDTH], vec![0.0; 64 * WIDTH]),
        ("token_type_embeddings.weight", vec![1, WIDTH], vec![0.0; WIDTH]),
        ("LayerNorm.weight", vec![WIDTH], vec![1.0; WIDTH]),
        ("LayerNorm.bias", vec![WIDTH], vec![0.0; WIDTH]),
    ];
    // The padding makes it large enough for a progress bar.
    let (mut header, mut data) = (json!({"__metadata__": {"padding": " ".repeat(6 << 20)}}), Vec::new());
    for (name, shape, values) in tensors {
        let start = data.len();
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        header[format!("embeddings.{name}")] =
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
    }
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &data].concat()
}

/// A world whose hub redirects each file to a store, as the real one does, and counts its requests.
fn with_hub(claimed_sha256: Option<&'static str>) -> (World, Arc<AtomicUsize>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let mut world = World::new();
    world
        .set("HF_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()))
        .set("HF_HUB_OFFLINE", "0");
    world.write("Makefile", "alpha: ## wash the car\nbeta: ## wash the boat\n");
    let counted = requests.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let name = path.rsplit('/').next().unwrap();
            counted.fetch_add(1, Ordering::Relaxed);
            let etag = claimed_sha256
                .map(|digest| format!("x-linked-etag: \"{digest}\"\r\n"))
                .unwrap_or_default();
            let (status, body) = match path.starts_with("/store/") {
                true => ("200 OK\r\n".to_owned(), model_file(name)),
                false => (
                    format!("302 Found\r\nlocation: /store/{name}\r\nx-repo-commit: {COMMIT}\r\n{etag}"),
                    Vec::new(),
                ),
            };
            let head = format!(
                "HTTP/1.1 {status}connection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    (world, requests)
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
    // Nearness in meaning offers a task, and never runs one.
    world
        .run(&["--allow", "alpha", "clean the automobile"])
        .code(1)
        .out("devhelp run alpha");
    assert_eq!(
        (requests.load(Ordering::Relaxed), world.audited("started").len()),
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
