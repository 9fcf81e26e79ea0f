//! The signing key: its file, and its tie to one database.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use registry_protocol::{RegistryKey, Signer};
use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel};

use crate::db::tables::identity;
use crate::db::{Db, Only, Text, Write};
use crate::error::{Error, Result, StartError};
use crate::secret_file::SecretFile;
use crate::settings::Settings;

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}

fn create_key(path: &Path) -> Result<(), StartError> {
    SecretFile::write(path, Signer::pem_from_seed(random()).as_bytes())
}

pub(crate) fn read_key(path: &Path, log_name: &str) -> Result<Signer, String> {
    let pem = std::fs::read_to_string(path).map_err(|error| error.to_string());
    let signer = pem.and_then(|pem| Signer::from_pem(log_name, &pem).map_err(|error| error.to_string()));
    signer.map_err(|cause| format!("can't use the signing key {}: {cause}", path.display()))
}

pub(crate) async fn exists(db: &Db) -> Result<bool, StartError> {
    Ok(identity::Entity::find().only(db.read()).await?.is_some())
}

/// The newest key and the log's size.
pub(crate) async fn current(db: &impl ConnectionTrait) -> Result<identity::Model> {
    identity::Entity::find().only(db).await?.ok_or_else(|| Error::internal("the identity row is missing"))
}

/// The private key. It is read again when the database names another, so a rotation needs no restart.
pub(crate) struct KeyFile {
    path: PathBuf,
    loaded: Mutex<Option<Arc<Signer>>>,
}

impl KeyFile {
    /// The first start fixes the log name and the key. Every later one must bring the newest key.
    pub(crate) async fn establish(write: &Write, settings: &Settings, must_sign: bool) -> Result<Self, StartError> {
        let path = settings.key_path();
        let file = Self { path, loaded: Mutex::default() };
        if let Some(known) = identity::Entity::find().only(write).await? {
            let name = known.key.name();
            if settings.log_name.as_ref().is_some_and(|wanted| wanted != name) {
                return Err(StartError::new(
                    format!("the log name was fixed as `{name}` at first start"),
                    "leave --log-name out",
                ));
            }
            if must_sign {
                file.load(&known.key)
                    .map_err(|cause| StartError::new(cause, "give --signing-key this registry's newest key"))?;
                // Finishes an interrupted rotation. If that fails, the key still works from where it is.
                drop(file.promote_next(&known.key));
            }
        } else {
            if settings.signing_key.is_none() && !file.path.exists() {
                create_key(&file.path)?;
            }
            let name = settings.log_name.clone().unwrap_or_else(|| format!("registry-{}", hex::encode(random::<6>())));
            let signer = read_key(&file.path, &name).map_err(|cause| {
                StartError::new(
                    cause,
                    "make a key with `openssl genpkey -algorithm ed25519`, or leave --signing-key out",
                )
            })?;
            identity::Model { id: 1, key: Text(signer.key().clone()), log_size: 0 }
                .into_active_model()
                .insert(write)
                .await?;
        }
        Ok(file)
    }

    fn load(&self, key: &RegistryKey) -> Result<Arc<Signer>, String> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(signer) = loaded.as_ref().filter(|signer| signer.key() == key) {
            return Ok(signer.clone());
        }
        // A rotation commits while its key is still in the second file. Reading that first never misses the rename.
        let next = read_key(&self.next_path(), key.name()).ok().filter(|signer| signer.key() == key);
        let signer = next.map_or_else(|| read_key(&self.path, key.name()), Ok)?;
        if signer.key() != key {
            return Err(format!(
                "can't use the signing key {}: the database belongs to the key {key}",
                self.path.display()
            ));
        }
        Ok(loaded.insert(Arc::new(signer)).clone())
    }

    pub(crate) fn signer(&self, key: &RegistryKey) -> Result<Arc<Signer>> {
        self.load(key).map_err(|cause| Error::unavailable("signing key", cause))
    }

    /// The text of `key`'s file, which after an interrupted rotation is the second one.
    pub(crate) fn pem(&self, key: &RegistryKey) -> Result<String, StartError> {
        for path in [self.next_path(), self.path.clone()] {
            if let Ok(pem) = std::fs::read_to_string(path)
                && Signer::from_pem(key.name(), &pem).is_ok_and(|signer| signer.key() == key)
            {
                return Ok(pem);
            }
        }
        Err(StartError::new(
            format!("{} doesn't hold the key {key}", self.path.display()),
            "if the key was rotated just now, run this again",
        ))
    }

    fn next_path(&self) -> PathBuf {
        self.path.with_added_extension("next")
    }

    /// Makes the key that is to follow `current`, durably, beside it.
    pub(crate) fn create_next(&self, current: &RegistryKey) -> Result<Signer, StartError> {
        self.promote_next(current)?;
        create_key(&self.next_path())?;
        read_key(&self.next_path(), current.name()).map_err(StartError::about("the new key was not saved"))
    }

    /// Moves the next key into place if it is `current`, and says where the one that it replaces now is.
    pub(crate) fn promote_next(&self, current: &RegistryKey) -> Result<Option<PathBuf>, StartError> {
        if !read_key(&self.next_path(), current.name()).is_ok_and(|next| next.key() == current) {
            return Ok(None);
        }
        let retired = self.path.with_added_extension(format!("retired-{}", crate::time::now()));
        let moved = std::fs::copy(&self.path, &retired).and_then(|_| std::fs::rename(self.next_path(), &self.path));
        moved.map(|()| Some(retired)).map_err(StartError::about(format!("can't replace {}", self.path.display())))
    }
}
