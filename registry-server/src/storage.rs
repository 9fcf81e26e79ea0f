//! Archives in object storage, each under its own digest.

use std::time::Duration;

use actix_web::web::Bytes;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use registry_protocol::{Hash, Integrity};
use url::Url;

use crate::error::{Error, Result, StartError};

pub(crate) struct Storage(Box<dyn ObjectStore>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Object {
    Archive(Integrity),
    /// One file of a skill that is still arriving, under its ticket.
    Upload(Hash),
}

impl Object {
    fn location(self) -> Path {
        match self {
            Self::Archive(integrity) => {
                let hash = integrity.hash().to_string();
                Path::from(format!("sha256/{}/{hash}.zip", &hash[..2]))
            }
            Self::Upload(ticket) => Path::from(format!("uploads/{ticket}")),
        }
    }
}

fn unavailable(error: object_store::Error) -> Error {
    Error::unavailable("storage", error)
}

impl Storage {
    pub(crate) fn open(url: Option<&Url>, data_dir: &std::path::Path) -> Result<Self, StartError> {
        let folder = match url {
            None => data_dir.join("archives"),
            Some(url) if url.scheme() == "s3" => {
                let retry =
                    RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
                let bucket = AmazonS3Builder::from_env().with_url(url.as_str()).with_retry(retry).build();
                let bucket = bucket.map_err(StartError::about(format!("can't use {url}")))?;
                let prefix = Path::from_url_path(url.path()).map_err(StartError::about(format!("can't use {url}")))?;
                return Ok(Self(Box::new(PrefixStore::new(bucket, prefix))));
            }
            Some(url) => url.to_file_path().ok().filter(|_| url.scheme() == "file").ok_or_else(|| {
                StartError::new(format!("can't store archives at {url}"), "write s3://BUCKET/PREFIX or file:///FOLDER")
            })?,
        };
        let about = format!("can't store archives in {}", folder.display());
        std::fs::create_dir_all(&folder).map_err(StartError::about(&about))?;
        let local = LocalFileSystem::new_with_prefix(&folder).map_err(StartError::about(&about))?;
        Ok(Self(Box::new(local.with_fsync(true))))
    }

    /// Returns once the object is durable.
    pub(crate) async fn put(&self, object: Object, bytes: Bytes) -> Result<()> {
        self.0.put(&object.location(), bytes.into()).await.map(drop).map_err(unavailable)
    }

    pub(crate) async fn find(&self, object: Object) -> Result<Option<Bytes>> {
        match self.0.get(&object.location()).await {
            Ok(found) => found.bytes().await.map(Some).map_err(unavailable),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(unavailable(error)),
        }
    }

    /// An archive that a row names.
    pub(crate) async fn get(&self, integrity: &Integrity) -> Result<Bytes> {
        let object = Object::Archive(*integrity);
        self.find(object).await?.ok_or_else(|| Error::internal(format!("storage has lost {}", object.location())))
    }

    pub(crate) async fn delete(&self, object: Object) -> Result<()> {
        match self.0.delete(&object.location()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => other.map_err(unavailable),
        }
    }
}
