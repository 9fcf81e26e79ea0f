//! Decides whether an upload is a version that exists, or a new one, and under which number.

use registry_protocol::api::VersionState;
use registry_protocol::{ContentDigest, Version};

use crate::db::tables::version;
use crate::error::{Error, Result};
use crate::ops::catalog::withdraw;

pub(super) enum Target {
    Existing(Box<version::Model>),
    New(Version),
}

/// `versions` are the skill's, highest first. `explicit` is from the command line, and `stated` from the manifest.
pub(super) fn choose_version(
    versions: &[version::Model],
    digest: ContentDigest,
    explicit: Option<Version>,
    stated: Option<Version>,
) -> Result<Target> {
    let wanted = explicit.as_ref().or(stated.as_ref());
    let taken = versions.iter().find(|row| Some(&*row.version) == wanted);
    let newest = [versions.iter().max_by_key(|row| row.id), versions.first()];
    let same = [taken].into_iter().chain(newest).flatten().find(|row| *row.content_digest == digest);
    if let Some(row) = versions.iter().find(|row| *row.content_digest == digest && *row.state == VersionState::Rejected)
    {
        let reason = row.review.as_ref().map_or("", |review| &review.reason);
        let detail = format!("a reviewer rejected this content as {}@{}: {reason}", *row.skill, *row.version);
        return Err(Error::conflict(detail)
            .hint("mend it and publish a new version, or ask for a second look with `registry review appeal`")
            .on_a_page("mend it, or ask for a second look on that version's page"));
    }
    withdraw::check_not_revoked(versions, digest)?;
    // Asking for another number by hand promotes the same content, as from 2.0.0-rc.1 to 2.0.0.
    if let Some(row) = same.filter(|row| explicit.as_ref().is_none_or(|number| *number == *row.version)) {
        return Ok(Target::Existing(Box::new(row.clone())));
    }
    let next = versions.first().map_or(Some(Version::new(1, 0, 0)), |row| {
        let patch = row.version.patch.checked_add(row.version.pre.is_empty().into())?;
        Some(Version::new(row.version.major, row.version.minor, patch))
    });
    if let Some(row) = taken {
        let example = next.map_or_else(|| "VERSION".to_owned(), |next| next.to_string());
        let detail = format!("{}@{} exists with other content, and a version never changes", *row.skill, *row.version);
        return Err(Error::conflict(detail)
            .hint(format!("raise `version` in SKILL.md, or publish with --version {example}"))
            .on_a_page(format!("type {example} as the Version, or raise `version` in SKILL.md")));
    }
    let number = wanted.cloned().or(next);
    number.map(Target::New).ok_or_else(|| {
        Error::conflict("no patch number is left").hint("publish with --version").on_a_page("fill in Version")
    })
}
