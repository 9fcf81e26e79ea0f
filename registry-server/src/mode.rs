//! Whether this server is a registry's origin or a mirror of it. Its database is one or the other, for good.

use registry_protocol::{Head, RegistryKey};
use sea_orm::{ActiveModelTrait, ConnectionTrait, EntityTrait, IntoActiveModel, Set};

use crate::db::tables::{identity, mirror, restoring};
use crate::db::{Db, Only, Text, Write, transact_quietly};
use crate::error::{Error, ErrorKind, Result, StartError};
use crate::identity::KeyFile;
use crate::settings::{Mirroring, Settings};

pub(crate) enum Mode {
    Origin(KeyFile),
    Mirror(Box<Mirror>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Serve,
    Command,
    /// After a restore, when the key at hand may be newer than the log.
    CatchUp,
}

pub(crate) struct Mirror {
    pub(crate) origin: String,
    pub(crate) pinned: RegistryKey,
    pub(crate) settings: Mirroring,
    /// Held for a whole import, which is verified against what the one before it left.
    pub(crate) turn: tokio::sync::Mutex<()>,
}

impl Mode {
    /// A server must be told that it is a mirror. The other commands go by the database.
    pub(crate) async fn establish(db: &Db, settings: &Settings, purpose: Purpose) -> Result<Self, StartError> {
        // Quietly, so that when nothing changes nothing is written, and a full disk can be opened.
        transact_quietly(db, async |write| Self::establish_in(write, settings, purpose).await).await
    }

    async fn establish_in(write: &Write, settings: &Settings, purpose: Purpose) -> Result<Self, StartError> {
        let (known, row) = (identity::Entity::find().only(write).await?, mirror::Entity::find().only(write).await?);
        if restoring::Entity::find().only(write).await?.is_some() {
            return Err(StartError::new(
                "a restore into this data was interrupted",
                "run `registry-server restore FILE` again, or start a new registry with other data",
            ));
        }
        let flags = &settings.mirror;
        let given = flags.origin().zip(flags.mirror_key.clone());
        let another_folder = "give the mirror a --data-dir or a database of its own";
        let (origin, pinned) = match (given, known, row) {
            (None, Some(known), Some(row)) if purpose != Purpose::Serve => (row.origin, known.key.0),
            (None, Some(known), Some(row)) => {
                let hint = format!("start it with --mirror-of {} --mirror-key {}", row.origin, *known.key);
                return Err(StartError::new("this data is a mirror's", &hint));
            }
            (None, ..) => {
                return KeyFile::establish(write, settings, purpose != Purpose::CatchUp).await.map(Self::Origin);
            }
            (Some(_), Some(_), None) => return Err(StartError::new("this data is a registry's own", another_folder)),
            (Some((_, key)), Some(known), Some(row)) if row.log.is_some() && known.key.name() != key.name() => {
                let cause = format!("this data is a mirror of `{}`, not of `{}`", known.key.name(), key.name());
                return Err(StartError::new(cause, another_folder));
            }
            (Some((origin, key)), Some(known), Some(row)) => {
                if row.log.is_none() {
                    identity::ActiveModel { key: Set(Text(key.clone())), ..known.into() }.update(write).await?;
                }
                let whole_to = Set(row.whole_to.or(flags.first_whole_size()));
                let problem = Set(if flags.offline { None } else { row.problem.clone() });
                mirror::ActiveModel { origin: Set(origin.clone()), whole_to, problem, ..row.into() }
                    .update(write)
                    .await?;
                (origin, key)
            }
            (Some((origin, key)), None, _) => {
                identity::Model { id: 1, key: Text(key.clone()), log_size: 0 }
                    .into_active_model()
                    .insert(write)
                    .await?;
                let whole_to = flags.first_whole_size();
                let row = mirror::Model {
                    id: 1,
                    origin: origin.clone(),
                    log: None,
                    whole_to,
                    catalog_size: 0,
                    problem: None,
                };
                row.into_active_model().insert(write).await?;
                (origin, key)
            }
        };
        Ok(Self::Mirror(Mirror { origin, pinned, settings: flags.clone(), turn: Default::default() }.into()))
    }

    pub(crate) fn key_file(&self) -> Result<&KeyFile> {
        match self {
            Self::Origin(file) => Ok(file),
            Self::Mirror(mirror) => Err(Error::new(ErrorKind::ReadOnlyMirror, "this is a read-only mirror")
                .hint(format!("publish to, and manage skills at, {}", mirror.origin))),
        }
    }

    /// Every operation that changes a skill starts with this.
    pub(crate) fn require_origin(&self) -> Result<()> {
        self.key_file().map(drop)
    }

    pub(crate) fn mirror(&self) -> Result<&Mirror> {
        match self {
            Self::Mirror(mirror) => Ok(mirror),
            Self::Origin(_) => {
                Err(Error::conflict("this registry is not a mirror").hint("name the mirror with --registry URL"))
            }
        }
    }

    pub(crate) fn mirror_of(&self) -> Option<&str> {
        if let Self::Mirror(mirror) = self { Some(&mirror.origin) } else { None }
    }
}

/// A mirror's one row: its origin, and how much of the log it has.
pub(crate) async fn mirror_state(db: &impl ConnectionTrait) -> Result<mirror::Model> {
    mirror::Entity::find().only(db).await?.ok_or_else(|| Error::internal("the mirror's row is missing"))
}

impl mirror::Model {
    pub(crate) fn head(&self) -> Option<Head> {
        self.log.as_ref().map(|log| log.0.1)
    }

    pub(crate) fn size(&self) -> u64 {
        self.head().map_or(0, |head| head.size)
    }

    /// The size that the next bundle must start at, or before.
    pub(crate) fn since(&self) -> u64 {
        self.whole_to.map_or(self.size(), |size| size as u64)
    }
}
