//! Archives in object storage, each under its own digest.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::signer::{Method, Signer};
use object_store::{ClientConfigKey, GetResult, ObjectStore, ObjectStoreExt, RetryConfig};
use registry_protocol::{Hash, Integrity};
use url::Url;

use crate::error::{Error, Result, StartError};
use crate::settings::Settings;

const PATIENCE: Duration = Duration::from_secs(5);
/// In bytes a second. Storage that is slower than this is as good as down.
const SLOWEST: u64 = 1 << 20;
const LINK_LIFETIME: Duration = Duration::from_secs(60);
const RECENT_BYTES: u64 = 16 << 20;

pub(crate) struct Storage {
    store: Box<dyn ObjectStore>,
    /// None for S3.
    folder: Option<PathBuf>,
    /// With its prefix, if downloads are sent there.
    signer: Option<(AmazonS3, Path)>,
    /// Archives never change, so only whether one may be given is ever asked again.
    recent: moka::sync::Cache<Integrity, Bytes>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Object {
    Archive(Hash),
    /// One file of a skill that is still arriving, under its ticket.
    Upload(Hash),
    /// Says that the registry whose log name has this hash stores here.
    Tenant(Hash),
}

pub(crate) struct Listed {
    pub(crate) object: Object,
    pub(crate) size: u64,
    pub(crate) stored_at: i64,
}

impl Object {
    fn location(self) -> Path {
        match self {
            Self::Archive(hash) => Path::from(format!("sha256/{hash:.2}/{hash}.zip")),
            Self::Tenant(name) => Path::from(format!("registries/{name}")),
            Self::Upload(ticket) => Path::from(format!("uploads/{ticket}")),
        }
    }

    fn at(location: &Path) -> Option<Self> {
        let hash = location.filename()?.trim_end_matches(".zip").parse().ok()?;
        [Self::Archive(hash), Self::Upload(hash), Self::Tenant(hash)]
            .into_iter()
            .find(|object| object.location() == *location)
    }
}

fn failed(error: object_store::Error) -> Error {
    Error::unwritable("storage", &error)
}

/// None if there is no such object.
async fn promptly<T>(bytes: u64, work: impl Future<Output = object_store::Result<T>>) -> Result<Option<T>> {
    match tokio::time::timeout(PATIENCE + Duration::from_secs(bytes / SLOWEST), work).await {
        Ok(Ok(outcome)) => Ok(Some(outcome)),
        Ok(Err(object_store::Error::NotFound { source, .. })) if source.to_string().contains("NoSuchBucket") => {
            Err(Error::unavailable("storage", "there is no such bucket"))
        }
        Ok(Err(object_store::Error::NotFound { .. })) => Ok(None),
        Ok(Err(error)) => Err(failed(error)),
        Err(_) => Err(Error::unavailable("storage", "it did not answer in time")),
    }
}

fn lost(integrity: &Integrity) -> Error {
    Error::internal(format!("storage has lost {}", Object::Archive(integrity.hash()).location()))
}

fn open_folder(folder: &std::path::Path) -> Result<Box<dyn ObjectStore>, StartError> {
    let about = format!("can't store archives in {}", folder.display());
    std::fs::create_dir_all(folder).map_err(StartError::about(&about))?;
    Ok(Box::new(LocalFileSystem::new_with_prefix(folder).map_err(StartError::about(&about))?.with_fsync(true)))
}

/// Otherwise every request would fail, with only "builder error" for its cause.
fn check_scheme(builder: &AmazonS3Builder) -> Result<(), StartError> {
    let [endpoint, allows_http] = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp)]
        .map(|key| builder.get_config_value(&key).unwrap_or_default());
    if endpoint.starts_with("http://") && allows_http == "false" {
        return Err(StartError::new("the S3 endpoint uses plain HTTP", "use https, or set AWS_ALLOW_HTTP=true"));
    }
    Ok(())
}

impl Storage {
    pub(crate) fn open(settings: &Settings) -> Result<Self, StartError> {
        let redirects = settings.operations.redirect_downloads;
        let mut local = None;
        let (store, signer): (Box<dyn ObjectStore>, _) = match &settings.storage_url {
            Some(url) if url.scheme() == "s3" => {
                let retry =
                    RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
                let builder = AmazonS3Builder::from_env().with_url(url.as_str()).with_retry(retry);
                // The library's limit of 30 seconds is for a whole download, which a slow reader can outlast. And
                // Google's storage has no bulk delete.
                let builder = builder
                    .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "24h")
                    .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::ReadTimeout), "30s")
                    .with_config(AmazonS3ConfigKey::DisableBulkDelete, "true");
                check_scheme(&builder)?;
                let bucket = builder.build().map_err(StartError::about(format!("can't use {url}")))?;
                let prefix = Path::from_url_path(url.path()).map_err(StartError::about(format!("can't use {url}")))?;
                (Box::new(PrefixStore::new(bucket.clone(), prefix.clone())), redirects.then_some((bucket, prefix)))
            }
            _ if redirects => {
                return Err(StartError::new("only S3 can take downloads over", "leave --redirect-downloads out"));
            }
            None => (open_folder(local.insert(settings.data_dir.join("archives")))?, None),
            Some(url) => {
                let folder = match url.to_file_path() {
                    Ok(folder) if url.scheme() == "file" => folder,
                    _ => {
                        return Err(StartError::new(
                            format!("can't store archives at {url}"),
                            "write s3://BUCKET/PREFIX or file:///FOLDER",
                        ));
                    }
                };
                (open_folder(local.insert(folder))?, None)
            }
        };
        let recent = moka::sync::Cache::builder()
            .max_capacity(RECENT_BYTES)
            .weigher(|_, bytes: &Bytes| bytes.len() as u32 + 200);
        Ok(Self { store, folder: local, signer, recent: recent.build() })
    }

    /// Returns once the object is durable.
    pub(crate) async fn put(&self, object: Object, bytes: Bytes) -> Result<()> {
        let stored = promptly(bytes.len() as u64, self.store.put(&object.location(), bytes.into())).await?;
        stored.map(drop).ok_or_else(|| Error::unavailable("storage", "there is no such bucket"))
    }

    /// Marks the storage as one registry's, so that no other one's `gc` takes its archives for garbage.
    pub(crate) async fn claim(&self, log_name: &str) -> Result<()> {
        self.put(Object::Tenant(Hash::of(log_name)), log_name.to_owned().into()).await
    }

    /// What a killed `put` has left in a local folder, with its size. It writes to `NAME#1`, which no listing shows.
    pub(crate) fn unfinished_files(&self, min_age: Duration) -> Result<Vec<(PathBuf, u64)>> {
        let Some(root) = &self.folder else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for entry in ignore::WalkBuilder::new(root).standard_filters(false).max_depth(Some(3)).build() {
            let entry = entry.map_err(|error| Error::unavailable("storage", error))?;
            let below = entry.path().strip_prefix(root).unwrap_or(root).to_string_lossy().replace('\\', "/");
            if let Some((name, number)) = below.split_once('#')
                && number.parse::<u32>().is_ok()
                && Object::at(&Path::from(name)).is_some()
                && let Ok(metadata) = entry.metadata()
                && metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age >= min_age))
            {
                found.push((entry.into_path(), metadata.len()));
            }
        }
        Ok(found)
    }

    async fn begin(&self, object: Object) -> Result<Option<GetResult>> {
        promptly(0, self.store.get(&object.location())).await
    }

    pub(crate) async fn find(&self, object: Object) -> Result<Option<Bytes>> {
        let Some(found) = self.begin(object).await? else { return Ok(None) };
        promptly(found.meta.size, found.bytes()).await
    }

    /// An archive that a row names, as storage has it now.
    pub(crate) async fn get(&self, integrity: &Integrity) -> Result<Bytes> {
        self.find(Object::Archive(integrity.hash())).await?.ok_or_else(|| lost(integrity))
    }

    /// The same for a small one, which may come from memory.
    pub(crate) async fn get_recent(&self, integrity: &Integrity) -> Result<Bytes> {
        if let Some(bytes) = self.recent.get(integrity) {
            return Ok(bytes);
        }
        let bytes = self.get(integrity).await?;
        if Integrity::of(&bytes) == *integrity {
            // Copied, since what arrived may be part of a much larger buffer.
            self.recent.insert(*integrity, Bytes::copy_from_slice(&bytes));
        }
        Ok(bytes)
    }

    /// The same for a large one, with its size, a piece at a time.
    pub(crate) async fn stream(&self, integrity: &Integrity) -> Result<(u64, BoxStream<'static, Result<Bytes>>)> {
        let found = self.begin(Object::Archive(integrity.hash())).await?.ok_or_else(|| lost(integrity))?;
        Ok((found.meta.size, found.into_stream().map_err(failed).boxed()))
    }

    /// Where anybody can get an archive for a minute, if downloads are sent to storage.
    pub(crate) async fn link(&self, integrity: &Integrity) -> Result<Option<Url>> {
        let Some((bucket, prefix)) = &self.signer else { return Ok(None) };
        let location = Object::Archive(integrity.hash()).location();
        promptly(0, bucket.signed_url(Method::GET, &prefix.parts().chain(location.parts()).collect(), LINK_LIFETIME))
            .await
    }

    pub(crate) async fn delete(&self, object: Object) -> Result<()> {
        promptly(0, self.store.delete(&object.location())).await.map(drop)
    }

    pub(crate) async fn ping(&self) -> Result<()> {
        self.begin(Object::Upload(Hash::of(""))).await.map(drop)
    }

    /// Only what a registry stores. Anything else in the same place is somebody else's.
    pub(crate) fn list(&self) -> BoxStream<'static, Result<Listed>> {
        let ours = |found: object_store::ObjectMeta| async move {
            let stored_at = found.last_modified.timestamp_millis();
            Ok(Object::at(&found.location).map(|object| Listed { object, size: found.size, stored_at }))
        };
        self.store.list(None).map_err(failed).try_filter_map(ours).boxed()
    }
}
