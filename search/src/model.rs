//! Turns text into a vector, so that texts with a like meaning have like vectors.

#[cfg(feature = "embeddings")]
use crate::bert::Bert;

/// Without the feature, no model can be made.
#[cfg(not(feature = "embeddings"))]
enum Bert {}

#[cfg(not(feature = "embeddings"))]
impl Bert {
    fn load(_: ModelFiles) -> Result<Self, ModelError> {
        Err(ModelError("this program was built without the `embeddings` feature".to_owned()))
    }

    fn embed(&self, _: &str) -> Result<Vec<f32>, ModelError> {
        match *self {}
    }
}

/// Why a model can't be loaded or run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ModelError(pub(crate) String);

/// The files of a sentence-transformers model.
pub struct ModelFiles {
    /// `config.json`.
    pub config: Vec<u8>,
    /// `tokenizer.json`.
    pub tokenizer: Vec<u8>,
    /// `model.safetensors`.
    pub weights: Vec<u8>,
    /// `1_Pooling/config.json`. Without it, a text's vector is the mean of its tokens'.
    pub pooling: Option<Vec<u8>>,
}

/// A sentence encoder of the BERT family, which runs on the processor.
pub struct Model(Bert);

impl Model {
    /// Whether this build can load one.
    pub const IS_BUILT_IN: bool = cfg!(feature = "embeddings");

    /// Loads a model, and tries it once.
    pub fn load(files: ModelFiles) -> Result<Self, ModelError> {
        let model = Self(Bert::load(files)?);
        model.embed("A first text.")?;
        Ok(model)
    }

    /// It reads only the start of a long text.
    pub fn embed(&self, text: &str) -> Result<Vector, ModelError> {
        let values = self.0.embed(text)?;
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        Ok(Vector::from_bytes(&Vec::from_iter(
            values.iter().map(|value| (value / largest * 127.0).round() as i8 as u8),
        )))
    }
}

/// A text's meaning, in one byte for each dimension.
#[derive(Debug, Clone)]
pub struct Vector {
    values: Box<[i8]>,
    length: f32,
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).map(|(a, b)| i32::from(i16::from(*a) * i16::from(*b))).sum::<i32>() as f32
}

impl Vector {
    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let values: Box<[i8]> = bytes.iter().map(|byte| *byte as i8).collect();
        Self { length: dot(&values, &values).sqrt().max(1.0), values }
    }

    /// The form in which it is stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.values.iter().map(|value| *value as u8).collect()
    }

    /// The cosine between the two: 1 for the same meaning, and about 0 for unrelated ones.
    pub fn similarity(&self, other: &Self) -> f32 {
        dot(&self.values, &other.values) / (self.length * other.length)
    }
}
