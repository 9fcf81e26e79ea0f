//! The flags for search.

use clap::Args;

#[derive(Clone, Args)]
#[command(next_help_heading = "Search")]
pub(crate) struct Search {
    /// Search by meaning too, with this BERT sentence encoder. A name, as in sentence-transformers/all-MiniLM-L6-v2, is
    /// fetched from Hugging Face once; a folder needs no network
    #[arg(long, env = "REGISTRY_EMBEDDING_MODEL", value_name = "NAME|FOLDER")]
    pub(crate) embedding_model: Option<String>,
}
