//! Ranks skills for a request, by their words and by their meaning. It is shared by the server, the runtime and the
//! command line, and is no interface for other programs: any release may change it.

#[cfg(feature = "embeddings")]
mod bert;
mod model;
mod text;
mod words;

pub use model::{Model, ModelError, ModelFiles, Vector};
pub use text::{Summary, is_stop_word, phrases};
pub use words::{WordIndex, suiting};
