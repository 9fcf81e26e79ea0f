//! The signing key, and its tie to one database.

use std::io::Write as _;
use std::path::Path;

use registry_protocol::Signer;
use sea_orm::{ActiveModelTrait, EntityTrait, IntoActiveModel};

use crate::db::tables::identity;
use crate::db::{Db, Text};
use crate::error::StartError;
use crate::settings::Settings;

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}

/// Writes a new key, whole or not at all. On Unix, a temporary file has mode 0600.
fn create_key(folder: &Path, path: &Path) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(Signer::pem_from_seed(random()).as_bytes())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    if cfg!(unix) { std::fs::File::open(folder)?.sync_all() } else { Ok(()) }
}

pub(crate) async fn exists(db: &Db) -> Result<bool, StartError> {
    Ok(identity::Entity::find().one(db.read()).await?.is_some())
}

/// Loads the key. The first start fixes the log name and the key; every later one must bring the same key.
pub(crate) async fn establish(db: &Db, settings: &Settings) -> Result<Signer, StartError> {
    let write = db.write().await?;
    let known = identity::Entity::find().one(&*write).await?.map(|row| row.key.0);
    let path = settings.signing_key.clone().unwrap_or_else(|| settings.data_dir.join("signing-key.pem"));
    if known.is_none() && settings.signing_key.is_none() && !path.exists() {
        create_key(&settings.data_dir, &path).map_err(StartError::about(format!("can't write {}", path.display())))?;
    }
    let unusable = |cause: String| {
        let hint = if known.is_some() {
            "give --signing-key the key that this registry was first started with"
        } else {
            "make a key with `openssl genpkey -algorithm ed25519`, or leave --signing-key out"
        };
        StartError::new(format!("can't use the signing key {}: {cause}", path.display()), hint)
    };
    let pem = std::fs::read_to_string(&path).map_err(|error| unusable(error.to_string()))?;
    let name = known.as_ref().map(|key| key.name().to_owned()).or_else(|| settings.log_name.clone());
    let name = name.unwrap_or_else(|| format!("registry-{}", hex::encode(random::<6>())));
    if settings.log_name.as_ref().is_some_and(|wanted| *wanted != name) {
        return Err(StartError::new(
            format!("the log name was fixed as `{name}` at first start"),
            "leave --log-name out",
        ));
    }
    let signer = Signer::from_pem(&name, &pem).map_err(|error| unusable(error.to_string()))?;
    match &known {
        Some(key) if key != signer.key() => return Err(unusable(format!("the database belongs to the key {key}"))),
        Some(_) => {}
        None => {
            let row = identity::Model { id: 1, key: Text(signer.key().clone()), log_size: 0 };
            row.into_active_model().insert(&*write).await?;
        }
    }
    write.commit().await?;
    Ok(signer)
}
