//! BERT's encoder, for one text at a time. So nothing is padded, and attention needs no mask.

use candle_core::{DType, Device, Module, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use crate::{ModelError, ModelFiles};

/// Sentence encoders are trained on about this many, and the time grows with them.
const MOST_TOKENS: usize = 128;
const MOST_BYTES: usize = MOST_TOKENS * 16;

#[derive(Deserialize)]
struct Kind {
    model_type: String,
}

#[derive(Deserialize)]
struct Config {
    hidden_act: String,
    position_embedding_type: Option<String>,
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: std::num::NonZeroUsize,
    num_hidden_layers: usize,
    layer_norm_eps: f64,
}

#[derive(Deserialize)]
struct Pooling {
    #[serde(default)]
    pooling_mode_cls_token: bool,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    norm: LayerNorm,
}

struct Encoder {
    tokens: Embedding,
    positions: Embedding,
    segments: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
}

pub(crate) struct Bert {
    tokenizer: Tokenizer,
    encoder: Encoder,
    takes_first_token: bool,
}

fn about<E: std::fmt::Display>(what: &str) -> impl FnOnce(E) -> ModelError {
    move |cause| ModelError(format!("{what}: {}", cause.to_string().lines().next().unwrap_or_default()))
}

impl Layer {
    fn load(config: &Config, weights: &VarBuilder) -> candle_core::Result<Self> {
        let (size, wide) = (config.hidden_size, config.intermediate_size);
        let square = |name: &str| linear(size, size, weights.pp(name));
        let norm = |name: &str| layer_norm(size, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            attended: square("attention.output.dense")?,
            attended_norm: norm("attention.output.LayerNorm")?,
            widen: linear(size, wide, weights.pp("intermediate.dense"))?,
            narrow: linear(wide, size, weights.pp("output.dense"))?,
            norm: norm("output.LayerNorm")?,
        })
    }

    /// `input` has a row for each token.
    fn forward(&self, input: &Tensor, heads: usize) -> candle_core::Result<Tensor> {
        let (tokens, size) = input.dims2()?;
        let by_head =
            |of: &Linear| of.forward(input)?.reshape((tokens, heads, size / heads))?.transpose(0, 1)?.contiguous();
        let scores = (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / ((size / heads) as f64).sqrt())?;
        let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&by_head(&self.value)?)?;
        let mixed = mixed.transpose(0, 1)?.reshape((tokens, size))?;
        let attended = self.attended_norm.forward(&(self.attended.forward(&mixed)? + input)?)?;
        let fed = self.narrow.forward(&self.widen.forward(&attended)?.gelu_erf()?)?;
        self.norm.forward(&(fed + attended)?)
    }
}

impl Encoder {
    fn load(config: &Config, weights: Vec<u8>) -> candle_core::Result<Self> {
        let mut weights = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)?;
        if weights.contains_tensor("bert.embeddings.word_embeddings.weight") {
            weights = weights.pp("bert");
        }
        let table = |rows, name: &str| embedding(rows, config.hidden_size, weights.pp("embeddings").pp(name));
        let layer = |number| Layer::load(config, &weights.pp("encoder.layer").pp(number));
        Ok(Self {
            tokens: table(config.vocab_size, "word_embeddings")?,
            positions: table(config.max_position_embeddings, "position_embeddings")?,
            segments: table(config.type_vocab_size, "token_type_embeddings")?,
            norm: layer_norm(config.hidden_size, config.layer_norm_eps, weights.pp("embeddings.LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_, _>>()?,
            heads: config.num_attention_heads.get(),
        })
    }

    fn forward(&self, ids: &[u32]) -> candle_core::Result<Tensor> {
        let (places, ids) = (Tensor::arange(0, ids.len() as u32, &Device::Cpu)?, Tensor::new(ids, &Device::Cpu)?);
        let sum = (self.tokens.forward(&ids)? + self.positions.forward(&places)?)?;
        let mut state = self.norm.forward(&(sum + self.segments.forward(&ids.zeros_like()?)?)?)?;
        for layer in &self.layers {
            state = layer.forward(&state, self.heads)?;
        }
        Ok(state)
    }
}

impl Bert {
    pub(crate) fn load(files: ModelFiles) -> Result<Self, ModelError> {
        let Kind { model_type } = serde_json::from_slice(&files.config).map_err(about("config.json"))?;
        if model_type != "bert" {
            return Err(ModelError(format!("its `model_type` is `{model_type}`, and only `bert` can be run")));
        }
        let config: Config = serde_json::from_slice(&files.config).map_err(about("config.json"))?;
        if config.hidden_act != "gelu" || config.position_embedding_type.as_ref().is_some_and(|it| it != "absolute") {
            return Err(ModelError("only a BERT with `gelu` and absolute positions can be run".to_owned()));
        }
        let pooling = files.pooling.map(|bytes| serde_json::from_slice::<Pooling>(&bytes)).transpose();
        let pooling = pooling.map_err(about("1_Pooling/config.json"))?;
        let mut tokenizer = Tokenizer::from_bytes(&files.tokenizer).map_err(about("tokenizer.json"))?;
        let cut =
            TruncationParams { max_length: MOST_TOKENS.min(config.max_position_embeddings), ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(cut)).map_err(about("tokenizer.json"))?;
        Ok(Self {
            tokenizer,
            encoder: Encoder::load(&config, files.weights).map_err(about("model.safetensors"))?,
            takes_first_token: pooling.is_some_and(|pooling| pooling.pooling_mode_cls_token),
        })
    }

    pub(crate) fn embed(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        let text = &text[..text.floor_char_boundary(MOST_BYTES)];
        let encoding = self.tokenizer.encode(text, true).map_err(about("the tokenizer failed"))?;
        let pooled = || {
            let state = self.encoder.forward(encoding.get_ids())?;
            if self.takes_first_token { state.get(0)?.to_vec1() } else { state.mean(0)?.to_vec1() }
        };
        pooled().map_err(about("the model failed"))
    }
}
