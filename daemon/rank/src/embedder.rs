//! The sentence-embedding model. It is downloaded and loaded only when a request first needs it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_transformers::models::bert::BertModel;
use devhelp_base::caller::Caller;
use parking_lot::Mutex;
use tokenizers::{PaddingParams, Tokenizer, TruncationParams};

use super::Downloads;
use super::download::{self, Hub};

const MOST_TOKENS: usize = 64;
const MOST_REMEMBERED: usize = 50_000;
/// A failed download is not tried again for this long, so that being offline costs one wait.
const RETRY_AFTER: Duration = Duration::from_secs(600);

/// Of length 1.
pub type Vector = Arc<[f32]>;

/// Hears how far a download has got, in bytes.
pub trait Progress: Send {
    fn report(&mut self, done: u64, total: u64) -> impl Future<Output = ()> + Send;
}

pub struct Embedder {
    model: BertModel,
    tokenizer: Tokenizer,
    /// Survives an edit to a task file, which leaves most texts as they were.
    remembered: Mutex<HashMap<String, Vector>>,
    /// Requests that someone waits for. Background work gives way to them.
    urgent: AtomicUsize,
    pub(crate) task_texts: super::meaning::TaskTextCache,
}

#[derive(Default)]
pub struct Embedders(tokio::sync::Mutex<State>);

#[derive(Default)]
struct State {
    loaded: Option<Arc<Embedder>>,
    failed: Option<(Hub, Instant, String)>,
}

impl Embedders {
    /// The error is a notice for the user.
    pub async fn get(
        &self,
        downloads: &impl Downloads,
        caller: &Caller,
        progress: &mut impl Progress,
    ) -> Result<Arc<Embedder>, String> {
        self.load(downloads, caller, progress)
            .await
            .map_err(|why| format!("Ranking by keywords only, without the embedding model: {why}."))
    }

    async fn load(
        &self,
        downloads: &impl Downloads,
        caller: &Caller,
        progress: &mut impl Progress,
    ) -> Result<Arc<Embedder>, String> {
        let mut state = self.0.lock().await;
        if let Some(loaded) = &state.loaded {
            return Ok(loaded.clone());
        }
        let hub = Hub::of(caller).ok_or("there is no home directory to keep it in")?;
        let load = async |snapshot: PathBuf| tokio::task::spawn_blocking(move || Embedder::load(&snapshot)).await?;
        let loaded = match (hub.cached(), &state.failed) {
            (Some(snapshot), _) => load(snapshot).await,
            (None, _) if hub.is_offline => return Err("it is not downloaded, and HF_HUB_OFFLINE is set".to_owned()),
            (None, Some((tried, when, why))) if *tried == hub && when.elapsed() < RETRY_AFTER => {
                return Err(why.clone());
            }
            (None, _) => async { load(download::fetch(&hub, downloads, caller, progress).await?).await }.await,
        };
        match loaded {
            Ok(embedder) => Ok(state.loaded.insert(Arc::new(embedder)).clone()),
            Err(error) => Err(state
                .failed
                .insert((hub, Instant::now(), format!("{error}: {}", error.root_cause())))
                .2
                .clone()),
        }
    }
}

impl Embedder {
    fn load(snapshot: &Path) -> Result<Self> {
        let load = || {
            let config = serde_json::from_slice(&std::fs::read(snapshot.join("config.json"))?)?;
            // SAFETY: files in the cache are named by their content, and never written in place.
            let weights = unsafe {
                candle_nn::VarBuilder::from_mmaped_safetensors(
                    &[snapshot.join("model.safetensors")],
                    DType::F32,
                    &Device::Cpu,
                )?
            };
            let mut tokenizer = Tokenizer::from_file(snapshot.join("tokenizer.json")).map_err(Error::msg)?;
            tokenizer.with_padding(Some(PaddingParams::default()));
            tokenizer
                .with_truncation(Some(TruncationParams {
                    max_length: MOST_TOKENS,
                    ..Default::default()
                }))
                .map_err(Error::msg)?;
            anyhow::Ok(Self {
                model: BertModel::load(weights, &config)?,
                tokenizer,
                remembered: Mutex::default(),
                task_texts: Default::default(),
                urgent: AtomicUsize::new(0),
            })
        };
        load().map_err(|error| {
            error.context(format!(
                "cannot load it; remove {} to download it again",
                snapshot.display()
            ))
        })
    }

    /// For texts that someone is waiting on.
    pub async fn embed_now(self: &Arc<Self>, texts: Vec<String>) -> Result<Vec<Vector>> {
        let embedder = self.clone();
        let embedding = tokio::task::spawn_blocking(move || {
            embedder.urgent.fetch_add(1, Ordering::Relaxed);
            let vectors = embedder.embed(texts.iter().map(String::as_str).collect());
            embedder.urgent.fetch_sub(1, Ordering::Relaxed);
            vectors
        });
        embedding.await?
    }

    /// For texts that will be needed again.
    pub(super) fn embed_lasting(&self, texts: &[&str]) -> Result<Vec<Vector>> {
        while self.urgent.load(Ordering::Relaxed) > 0 {
            std::thread::sleep(Duration::from_millis(2));
        }
        let known: Vec<Option<Vector>> = texts
            .iter()
            .map(|text| self.remembered.lock().get(*text).cloned())
            .collect();
        let mut new = self
            .embed(
                texts
                    .iter()
                    .zip(&known)
                    .filter(|(_, known)| known.is_none())
                    .map(|(text, _)| *text)
                    .collect(),
            )?
            .into_iter();
        let vectors: Vec<Vector> = known
            .into_iter()
            .filter_map(|known| known.or_else(|| new.next()))
            .collect();
        let mut remembered = self.remembered.lock();
        if remembered.len() > MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.extend(texts.iter().map(|text| text.to_string()).zip(vectors.iter().cloned()));
        Ok(vectors)
    }

    /// The mean of the tokens' vectors, as the model was trained to be used.
    fn embed(&self, texts: Vec<&str>) -> Result<Vec<Vector>> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let starts: Vec<&str> = texts
            .iter()
            .map(|text| &text[..text.floor_char_boundary(MOST_TOKENS * 16)])
            .collect();
        let encoded = self.tokenizer.encode_batch(starts, true).map_err(Error::msg)?;
        let tensor = |part: fn(&tokenizers::Encoding) -> &[u32]| {
            Tensor::new(
                encoded.iter().map(|one| part(one).to_vec()).collect::<Vec<_>>(),
                &Device::Cpu,
            )
        };
        let (ids, mask) = (
            tensor(tokenizers::Encoding::get_ids)?,
            tensor(tokenizers::Encoding::get_attention_mask)?,
        );
        let tokens = self.model.forward(&ids, &ids.zeros_like()?, Some(&mask))?;
        let sums = mask
            .to_dtype(DType::F32)?
            .unsqueeze(1)?
            .matmul(&tokens)?
            .squeeze(1)?
            .to_vec2::<f32>()?;
        let normalized = |sum: Vec<f32>| {
            let length = sum
                .iter()
                .map(|value| value * value)
                .sum::<f32>()
                .sqrt()
                .max(f32::EPSILON);
            sum.into_iter().map(|value| value / length).collect()
        };
        Ok(sums.into_iter().map(normalized).collect())
    }

    /// How near in meaning each of `texts` is to `query`.
    pub async fn similarities(self: &Arc<Self>, query: &str, texts: Vec<String>) -> Result<Vec<f32>> {
        let vectors = self.embed_now([vec![query.to_owned()], texts].concat()).await?;
        Ok(vectors[1..]
            .iter()
            .map(|vector| similarity(&vectors[0], vector))
            .collect())
    }
}

pub fn similarity(a: &[f32], b: &[f32]) -> f32 {
    // Eight sums side by side, which the compiler can do in one instruction.
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum()
}
