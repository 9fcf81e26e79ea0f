//! What is different about a version that is copied from outside.

use registry_protocol::api::{PublishQuery, VersionState};
use registry_protocol::{ContentDigest, Import, Version, complete_version};
use sea_orm::ConnectionTrait;

use super::versioning::{self, Target};
use crate::db::tables::version;
use crate::error::{Error, Result};
use crate::ops::{catalog, input};

pub(super) fn stated_in(query: &PublishQuery) -> Result<Option<Import>> {
    let revision = query.import_revision.as_deref().map(|text| input::required("revision", text)).transpose()?;
    match query.import_source.as_deref() {
        Some(source) => Ok(Some(Import { source: input::required("source", source)?, revision })),
        None if revision.is_some() => Err(Error::invalid("`importRevision` needs `importSource`")),
        None => Ok(None),
    }
}

/// An import may follow only another one from the same place. Once anybody has published by hand, the skill is internal.
pub(super) async fn check_replaces_nothing(
    db: &impl ConnectionTrait,
    import: &Import,
    versions: &[version::Model],
) -> Result<()> {
    let Some(newest) = versions.iter().max_by_key(|row| row.id) else { return Ok(()) };
    let whose = match &catalog::content(db, newest).await?.attribution.import {
        Some(earlier) if earlier.site() == import.site() => return Ok(()),
        Some(earlier) => format!("was imported from {}", earlier.site()),
        None => "is this registry's own".to_owned(),
    };
    Err(Error::conflict(format!("`{}` {whose}, and an import never replaces it", *newest.skill))
        .hint("import it under another name, with --prefix"))
}

/// An importer can't mend the source. So a number that is taken gives way to its next free patch, and content
/// that was turned down before is no failure, and nothing new.
pub(super) fn choose_version(
    versions: &[version::Model],
    digest: ContentDigest,
    stated: Option<&str>,
) -> Result<Target> {
    let is_refused = |row: &&version::Model| matches!(*row.state, VersionState::Rejected | VersionState::Revoked);
    if let Some(row) = versions.iter().filter(is_refused).find(|row| *row.content_digest == digest) {
        return Ok(Target::Existing(row.clone().into()));
    }
    let is_usable = |number: &_| versions.iter().all(|row| *row.version != *number || *row.content_digest == digest);
    let next = |number: &Version| Some(Version { patch: number.patch.checked_add(1)?, ..number.clone() });
    let stated = std::iter::successors(stated.and_then(|text| complete_version(text).ok()), next).find(is_usable);
    versioning::choose_version(versions, digest, None, stated)
}
