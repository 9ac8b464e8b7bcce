//! Runs the sentence-embedding model, which turns a text into a vector that stands for its meaning.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::BertModel;
use parking_lot::Mutex;
use tokenizers::{Encoding, PaddingParams, Tokenizer, TruncationParams};

use crate::hub::{CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE};
use crate::task_texts::TaskTextCache;

const MAX_TOKENS: usize = 64;
/// A text is cut to this length first, so that no time goes into tokens that would be dropped.
const MAX_TEXT_BYTES: usize = MAX_TOKENS * 16;
const MAX_CACHED_VECTORS: usize = 50_000;
const BACKGROUND_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// An embedding, normalized to length 1.
pub type Vector = Arc<[f32]>;

pub struct Embedder {
    model: BertModel,
    tokenizer: Tokenizer,
    /// Vectors by their text. The cache outlives an edit to a task file, which leaves most texts unchanged.
    vector_cache: Mutex<HashMap<String, Vector>>,
    /// The number of running jobs that a user waits for. Background work pauses while there are any.
    foreground_jobs: AtomicUsize,
    pub(crate) task_texts: TaskTextCache,
}

impl Embedder {
    /// Loads the model from a snapshot directory in the Hugging Face cache. This blocks.
    pub(crate) fn load(snapshot: &Path) -> Result<Self> {
        Self::read_files(snapshot)
            .with_context(|| format!("cannot load it; remove {} to download it again", snapshot.display()))
    }

    fn read_files(snapshot: &Path) -> Result<Self> {
        let config = serde_json::from_slice(&std::fs::read(snapshot.join(CONFIG_FILE))?)?;
        let weights = map_weights(&snapshot.join(WEIGHTS_FILE))?;
        let tokenizer = load_tokenizer(&snapshot.join(TOKENIZER_FILE))?;
        Ok(Self {
            model: BertModel::load(weights, &config)?,
            tokenizer,
            vector_cache: Mutex::default(),
            foreground_jobs: AtomicUsize::new(0),
            task_texts: TaskTextCache::default(),
        })
    }

    /// Embeds texts that a user is waiting for, ahead of any background work.
    pub(crate) async fn embed_in_foreground(self: &Arc<Self>, texts: Vec<String>) -> Result<Vec<Vector>> {
        let embedder = self.clone();
        let job = tokio::task::spawn_blocking(move || {
            let borrowed_texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            embedder.foreground_jobs.fetch_add(1, Ordering::Relaxed);
            let vectors = embedder.embed(&borrowed_texts);
            embedder.foreground_jobs.fetch_sub(1, Ordering::Relaxed);
            vectors
        });
        job.await?
    }

    /// Embeds texts that will be needed again, through the cache. This blocks, and first waits for foreground jobs.
    pub(crate) fn embed_in_background(&self, texts: &[&str]) -> Result<Vec<Vector>> {
        while self.foreground_jobs.load(Ordering::Relaxed) > 0 {
            std::thread::sleep(BACKGROUND_POLL_INTERVAL);
        }

        let mut cached_vectors = Vec::new();
        let mut missing_texts = Vec::new();
        for &text in texts {
            let cached = self.vector_cache.lock().get(text).cloned();
            if cached.is_none() {
                missing_texts.push(text);
            }
            cached_vectors.push(cached);
        }

        let mut new_vectors = self.embed(&missing_texts)?.into_iter();
        let mut vectors = Vec::new();
        for cached in cached_vectors {
            match cached {
                Some(vector) => vectors.push(vector),
                None => vectors.extend(new_vectors.next()),
            }
        }

        let mut cache = self.vector_cache.lock();
        if cache.len() > MAX_CACHED_VECTORS {
            cache.clear();
        }
        for (&text, vector) in texts.iter().zip(&vectors) {
            cache.insert(text.to_owned(), vector.clone());
        }
        Ok(vectors)
    }

    /// A text's vector is the normalized mean of its tokens' vectors, which is what the model was trained for.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vector>> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let truncated: Vec<&str> = texts
            .iter()
            .map(|text| &text[..text.floor_char_boundary(MAX_TEXT_BYTES)])
            .collect();
        let encodings = self.tokenizer.encode_batch(truncated, true).map_err(Error::msg)?;
        let token_ids = batch_tensor(&encodings, Encoding::get_ids)?;
        let attention_mask = batch_tensor(&encodings, Encoding::get_attention_mask)?;
        let token_type_ids = token_ids.zeros_like()?;
        let token_vectors = self.model.forward(&token_ids, &token_type_ids, Some(&attention_mask))?;

        // Multiplying by the mask sums each text's token vectors and leaves out the padding.
        let sums = attention_mask
            .to_dtype(DType::F32)?
            .unsqueeze(1)?
            .matmul(&token_vectors)?
            .squeeze(1)?
            .to_vec2::<f32>()?;
        Ok(sums.iter().map(|sum| normalize(sum)).collect())
    }
}

#[allow(
    unsafe_code,
    reason = "mapping the weights avoids reading the whole file into a buffer"
)]
fn map_weights(path: &Path) -> Result<VarBuilder<'static>> {
    // SAFETY: files in the cache are named by their content, and never written in place.
    let weights = unsafe { VarBuilder::from_mmaped_safetensors(&[path], DType::F32, &Device::Cpu) }?;
    Ok(weights)
}

fn load_tokenizer(path: &Path) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(path).map_err(Error::msg)?;
    tokenizer.with_padding(Some(PaddingParams::default()));
    let truncation = TruncationParams {
        max_length: MAX_TOKENS,
        ..Default::default()
    };
    tokenizer.with_truncation(Some(truncation)).map_err(Error::msg)?;
    Ok(tokenizer)
}

/// Builds a tensor with one row for each encoding.
fn batch_tensor(encodings: &[Encoding], row_of: fn(&Encoding) -> &[u32]) -> Result<Tensor> {
    let rows: Vec<Vec<u32>> = encodings.iter().map(|encoding| row_of(encoding).to_vec()).collect();
    Ok(Tensor::new(rows, &Device::Cpu)?)
}

fn normalize(vector: &[f32]) -> Vector {
    let sum_of_squares: f32 = vector.iter().map(|value| value * value).sum();
    let length = sum_of_squares.sqrt().max(f32::EPSILON);
    vector.iter().map(|value| value / length).collect()
}

/// Returns the cosine similarity of two normalized vectors, whose dimension must be a multiple of eight.
pub fn similarity(left: &[f32], right: &[f32]) -> f32 {
    // Keeping separate sums lets the compiler use SIMD instructions.
    const LANES: usize = 8;
    let (left_chunks, _) = left.as_chunks::<LANES>();
    let (right_chunks, _) = right.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left_chunk, right_chunk) in left_chunks.iter().zip(right_chunks) {
        for lane in 0..LANES {
            sums[lane] += left_chunk[lane] * right_chunk[lane];
        }
    }
    sums.iter().sum()
}
