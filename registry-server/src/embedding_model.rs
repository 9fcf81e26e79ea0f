//! Finds, fetches and loads the model that `--embedding-model` names.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use registry_protocol::Hash;
use registry_search::{Model, ModelFiles};
use reqwest::StatusCode;
use url::Url;

use crate::error::StartError;
use crate::outbound;
use crate::settings::Settings;

const HUB: &str = "https://huggingface.co";
const POOLING: &str = "1_Pooling/config.json";
const FILES: [&str; 4] = ["config.json", POOLING, "tokenizer.json", "model.safetensors"];
const LARGEST_FILE: usize = 2 << 30;
const HINT: &str = "give --embedding-model a model such as sentence-transformers/all-MiniLM-L6-v2, or a folder with its \
                    config.json, tokenizer.json and model.safetensors";

pub(crate) struct EmbeddingModel {
    pub(crate) model: Model,
    /// Of its files, so that a folder whose model was replaced counts as another model.
    pub(crate) fingerprint: Hash,
}

fn is_hub_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

/// The folder appears whole or not at all.
async fn fetch(name: &str, folder: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let hub: Url = std::env::var("HF_ENDPOINT").as_deref().unwrap_or(HUB).parse()?;
    // The hub sends large files from another host. No credential goes with them.
    let client = outbound::client_for(&hub).redirect(reqwest::redirect::Policy::limited(5));
    let client = client.connect_timeout(Duration::from_secs(20)).read_timeout(Duration::from_secs(120)).build()?;
    let parent = folder.parent().unwrap_or(folder);
    std::fs::create_dir_all(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    std::fs::create_dir(draft.path().join("1_Pooling"))?;
    for file in FILES {
        let url = format!("{}/{name}/resolve/main/{file}", hub.as_str().trim_end_matches('/'));
        let mut reply = client.get(url).send().await?;
        match reply.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND if file == POOLING => continue,
            status => return Err(format!("{} answered {status} for {file}", hub.host_str().unwrap_or_default()).into()),
        }
        let (mut target, mut size) = (std::fs::File::create(draft.path().join(file))?, 0);
        while let Some(piece) = reply.chunk().await? {
            size += piece.len();
            if size > LARGEST_FILE {
                return Err(format!("{file} is larger than 2 GiB").into());
            }
            target.write_all(&piece)?;
        }
        target.sync_all()?;
    }
    match std::fs::rename(draft.path(), folder) {
        Err(error) if !folder.is_dir() => Err(error.into()),
        _ => Ok(()),
    }
}

fn load(folder: &Path) -> Result<EmbeddingModel, StartError> {
    let read = |file: &str| std::fs::read(folder.join(file));
    let unreadable =
        |file: &str, cause| StartError::new(format!("can't read {}: {cause}", folder.join(file).display()), HINT);
    let needed = |file| read(file).map_err(|cause| unreadable(file, cause));
    let files = ModelFiles {
        config: needed("config.json")?,
        tokenizer: needed("tokenizer.json")?,
        weights: needed("model.safetensors")?,
        pooling: match read(POOLING) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            other => Some(other.map_err(|cause| unreadable(POOLING, cause))?),
        },
    };
    let parts = [&files.config, &files.tokenizer, &files.weights].into_iter().chain(&files.pooling);
    let fingerprint = Hash::of(String::from_iter(parts.map(|bytes| Hash::of(bytes).to_string())));
    let unusable = |cause| StartError::new(format!("can't use the model in {}: {cause}", folder.display()), HINT);
    Ok(EmbeddingModel { model: Model::load(files).map_err(unusable)?, fingerprint })
}

impl EmbeddingModel {
    /// None, and no request to anywhere, if no model is set.
    pub(crate) async fn open(settings: &Settings) -> Result<Option<Self>, StartError> {
        let Some(name) = settings.search.embedding_model.as_deref().filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        if !Model::IS_BUILT_IN {
            let hint = "build it with `--features embeddings`, or leave out --embedding-model";
            return Err(StartError::new("this server was built without search by meaning", hint));
        }
        if Path::new(name).is_dir() {
            return load(Path::new(name)).map(Some);
        }
        if !is_hub_name(name) {
            return Err(StartError::new(format!("`{name}` is neither a folder nor a model's name"), HINT));
        }
        let folder = settings.data_dir.join("models").join(name);
        if !folder.is_dir() {
            tracing::info!("fetching the model {name}");
            fetch(name, &folder).await.map_err(|error| {
                let cause = outbound::root_cause(&*error);
                StartError::new(
                    format!("there is no folder `{name}`, and no such model could be fetched: {cause}"),
                    HINT,
                )
            })?;
        }
        load(&folder).map(Some)
    }
}
