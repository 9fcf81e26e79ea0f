//! Everything that an operation needs.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use registry_protocol::{Hash, RegistryKey};
use registry_scanner::Policy;

use crate::capacity::Capacity;
use crate::db::Db;
use crate::download_counts::DownloadCounts;
use crate::embedding_model::EmbeddingModel;
use crate::error::{Result, StartError};
use crate::identity;
use crate::mode::{Mode, Purpose};
use crate::search_index::SearchIndex;
use crate::settings::Settings;
use crate::storage::Storage;
use crate::throttle::Throttle;

pub(crate) struct Registry {
    pub(crate) settings: Settings,
    pub(crate) db: Db,
    pub(crate) storage: Storage,
    pub(crate) mode: Mode,
    pub(crate) policy: Policy,
    pub(crate) downloads: DownloadCounts,
    /// The ids of tokens whose use is still to be saved.
    pub(crate) used_tokens: Mutex<HashSet<String>>,
    /// The revocation list as it was last read.
    pub(crate) revocations: Mutex<Arc<RevocationList>>,
    pub(crate) polls: crate::polls::Polls,
    pub(crate) search: Arc<SearchIndex>,
    pub(crate) throttle: Throttle,
    pub(crate) capacity: Capacity,
}

pub(crate) struct RevocationList {
    /// The position in the log of its last line.
    pub(crate) last: Option<i64>,
    pub(crate) text: String,
    pub(crate) hash: Hash,
}

impl Default for RevocationList {
    fn default() -> Self {
        Self { last: None, text: String::new(), hash: Hash::of("") }
    }
}

fn create_private_folder(path: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

pub(crate) async fn open_stores(settings: &Settings) -> Result<(Db, Storage), StartError> {
    let folder = &settings.data_dir;
    if settings.database_url()?.is_none() || (settings.signing_key.is_none() && settings.mirror.origin().is_none()) {
        create_private_folder(folder).map_err(StartError::about(format!("can't create {}", folder.display())))?;
    }
    let storage = Storage::open(settings)?;
    Ok((Db::open(settings).await?, storage))
}

impl Registry {
    /// Opens a registry that has been started before. A mistyped folder must not become a new one, with a new key.
    pub(crate) async fn open_existing(settings: Settings) -> Result<Self, StartError> {
        Self::open_existing_for(settings, Purpose::Command).await
    }

    pub(crate) async fn open_existing_for(settings: Settings, purpose: Purpose) -> Result<Self, StartError> {
        let url = settings.database_url()?;
        let has_database = url.is_some() || settings.data_dir.join(crate::db::SQLITE_FILE).exists();
        if !has_database || !identity::exists(&Db::open(&settings).await?).await? {
            let hint = "give the --data-dir or --database-url that the server runs with, or start it once first";
            return Err(StartError::new("there is no registry here", hint));
        }
        Self::open(settings, purpose).await
    }

    pub(crate) async fn open(settings: Settings, purpose: Purpose) -> Result<Self, StartError> {
        let policy = settings.policy.as_deref().map(Policy::load).transpose();
        let policy =
            policy.map_err(|error| StartError::new(error, "correct the file given to --policy"))?.unwrap_or_default();
        let (db, storage) = open_stores(&settings).await?;
        let model = if matches!(purpose, Purpose::Serve) { EmbeddingModel::open(&settings).await? } else { None };
        let search = SearchIndex::new(model);
        let mode = Mode::establish(&db, &settings, purpose).await?;
        let (capacity, throttle) = (Capacity::new(&settings.load)?, Throttle::new(&settings.load));
        settings.oidc.client_secret()?;
        let (downloads, used_tokens, revocations, polls) = Default::default();
        Ok(Self {
            settings,
            throttle,
            db,
            storage,
            mode,
            policy,
            downloads,
            used_tokens,
            revocations,
            polls,
            search,
            capacity,
        })
    }

    /// The newest public key.
    pub(crate) async fn key(&self) -> Result<RegistryKey> {
        Ok(identity::current(self.db.read()).await?.key.0)
    }

    /// The command that allowlists this registry, or routes its origin through it.
    pub(crate) async fn trust_command(&self) -> Result<String> {
        let (url, key) = (self.settings.base_url(), self.key().await?);
        Ok(match self.mode.mirror_of() {
            Some(origin) => format!("registry trust add {origin} --key {key} --mirror {url}"),
            None => format!("registry trust add {url} --key {key}"),
        })
    }

    /// On a mirror it pins no key, since skills are installed under the origin's name.
    pub(crate) async fn login_command(&self, token: Option<&str>) -> Result<String> {
        let token = token.map(|token| format!(" --token {token}")).unwrap_or_default();
        let key = if self.mode.mirror_of().is_none() { format!(" --key {}", self.key().await?) } else { String::new() };
        Ok(format!("registry login {}{token}{key}", self.settings.base_url()))
    }

    pub(crate) async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.capacity.cores.run(work).await
    }
}
