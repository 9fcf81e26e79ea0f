//! Compares an installed folder with the signed release in its `origin.json`.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::Path;

use registry_protocol::{ContentDigest, FileEntry, Hash, SkillName, VerifyError};
use serde::Serialize;

use super::approvals::Approval;
use super::lockfile::Entry;
use super::origin::{self, Claim, ORIGIN_FILE, ORIGIN_FOLDER, OtherClientClaim, UnsignedClaim};
use crate::client::Client;
use crate::{Error, ErrorKind, Result};

/// How a file on disk differs from the one that was installed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DifferenceKind {
    /// It is on disk, but was not installed.
    Added,
    /// It was installed, but is gone.
    Missing,
    /// Its content changed, or it is no longer a regular file.
    Edited,
    /// The same text with other line endings, as git's `autocrlf` leaves it.
    LineEndings,
    /// The executable flag changed.
    Mode,
    /// A `__pycache__` or `.DS_Store`. It is reported, but is nobody's work, so an update drops it.
    Generated,
}

/// One file or folder of a skill that is not as it was installed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its path within the skill's folder, with `/`.
    pub path: String,
    /// How it differs.
    pub kind: DifferenceKind,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = match self.kind {
            DifferenceKind::Added => "was added",
            DifferenceKind::Missing => "is missing",
            DifferenceKind::Edited => "was edited",
            DifferenceKind::LineEndings => "differs only in line endings",
            DifferenceKind::Mode => "has another executable flag",
            DifferenceKind::Generated => "was generated, and is not checked",
        };
        write!(f, "{} {what}", self.path)
    }
}

pub(crate) enum OnDisk {
    Nothing,
    /// Something that we did not install, or can't prove that we did.
    Unproven(Error),
    Installed(Box<Entry>, Vec<Difference>),
}

impl OnDisk {
    pub(crate) fn read(client: &Client, path: &Path, name: &SkillName) -> Result<Self> {
        Self::read_for(client, path, path, name)
    }

    /// For a folder that is not in its `place`.
    pub(crate) fn read_for(client: &Client, path: &Path, place: &Path, name: &SkillName) -> Result<Self> {
        let metadata = match fs::symlink_metadata(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Self::Nothing),
            other => other.map_err(Error::io("read", path))?,
        };
        let (entry, files) = if let Some(claim) = Claim::read(path)
            && metadata.is_dir()
        {
            match claim.recall(client, name) {
                Ok((release, _)) => (Entry::signed(&release, &claim.registry, &release.report), claim.files),
                Err(error) => return Ok(Self::unverified(path, error)),
            }
        } else if let Some(claim) = UnsignedClaim::read(path)
            && metadata.is_dir()
            && Approval::load(client, place)?.is_some()
        {
            (claim.unsigned, claim.files)
        } else if let Err(error) = origin::check_format(path) {
            return Ok(Self::Unproven(Error { kind: ErrorKind::Modified, ..error }));
        } else {
            let error = Error::new(ErrorKind::Modified, format!("{} was not installed by `registry`", path.display()));
            return Ok(Self::Unproven(match OtherClientClaim::read(path) {
                Some(_) => error.hint(format!("another client installed it; `registry adopt {name}` takes it over")),
                None => error,
            }));
        };
        if ContentDigest::of(&files) != entry.content_digest {
            return Ok(Self::unverified(path, Error::new(ErrorKind::Modified, VerifyError::Content)));
        }
        Ok(Self::Installed(Box::new(entry), differences(path, &files)?))
    }

    fn unverified(path: &Path, error: Error) -> Self {
        Self::Unproven(Error { message: format!("can't verify {}: {error}", path.display()), ..error })
    }

    pub(crate) fn entry(&self) -> Option<&Entry> {
        if let Self::Installed(entry, _) = self { Some(entry) } else { None }
    }

    /// Why replacing the folder would lose somebody's work.
    pub(crate) fn objection(&self, path: &Path) -> Option<Error> {
        match self {
            Self::Nothing => None,
            Self::Unproven(error) => Some(error.clone()),
            Self::Installed(_, differences) => edits_in(differences).map(|edits| {
                Error::new(ErrorKind::Modified, format!("{} differs from what was installed: {edits}", path.display()))
            }),
        }
    }
}

/// Checks that another client's copy has `files`. Those clients lose the executable flags, and leave records of their own.
pub(crate) fn check_files(path: &Path, label: &str, files: &[FileEntry]) -> Result<()> {
    let mut found = differences(path, files)?;
    found.retain(|difference| match difference.kind {
        DifferenceKind::Mode => false,
        DifferenceKind::Added => !matches!(difference.path.as_str(), "_meta.json" | ".clawdhub"),
        _ => true,
    });
    edits_in(&found).map_or(Ok(()), |edits| {
        Err(Error::new(ErrorKind::Modified, format!("{} is not {label}: {edits}", path.display()))
            .hint("undo that, or replace the folder with `registry install NAME --overwrite`, which keeps a backup"))
    })
}

/// In words, the differences that are somebody's work.
pub(crate) fn edits_in(differences: &[Difference]) -> Option<String> {
    let edits: Vec<_> = differences.iter().filter(|difference| difference.kind != DifferenceKind::Generated).collect();
    let listed: Vec<_> = edits.iter().take(10).map(ToString::to_string).collect();
    let more =
        if edits.len() > listed.len() { format!(", and {} more", edits.len() - listed.len()) } else { String::new() };
    if edits.is_empty() { None } else { Some(listed.join(", ") + &more) }
}

pub(crate) fn differences(path: &Path, files: &[FileEntry]) -> Result<Vec<Difference>> {
    let mut expected = files.iter().map(|file| (file.path.as_str(), file)).collect();
    let mut found = Vec::new();
    compare(path, "", &mut expected, &mut found).map_err(Error::io("read", path))?;
    found.extend(expected.keys().map(|path| Difference { path: (*path).to_owned(), kind: DifferenceKind::Missing }));
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

fn compare(
    folder: &Path,
    prefix: &str,
    expected: &mut BTreeMap<&str, &FileEntry>,
    found: &mut Vec<Difference>,
) -> std::io::Result<()> {
    for child in fs::read_dir(folder)? {
        let child = child?;
        let name = child.file_name().to_string_lossy().into_owned();
        let metadata = child.metadata()?;
        let path = format!("{prefix}{name}");
        let inside = format!("{path}/");
        let holds_expected = metadata.is_dir() && expected.keys().any(|file| file.starts_with(&inside));
        let kind = match expected.remove(path.as_str()) {
            Some(entry) => compare_file(&child.path(), &metadata, entry)?,
            None if path == ORIGIN_FILE => None,
            None if holds_expected || (metadata.is_dir() && path == ORIGIN_FOLDER) => {
                compare(&child.path(), &inside, expected, found)?;
                None
            }
            None if is_generated(&child.path(), &metadata)? => Some(DifferenceKind::Generated),
            None => Some(DifferenceKind::Added),
        };
        found.extend(kind.map(|kind| Difference { path, kind }));
    }
    Ok(())
}

/// Finder's file, or Python's folder of plain files. Anything else under those names could be a skill.
fn is_generated(path: &Path, metadata: &Metadata) -> std::io::Result<bool> {
    if !(path.ends_with("__pycache__") && metadata.is_dir()) {
        return Ok(path.ends_with(".DS_Store") && metadata.is_file());
    }
    for child in fs::read_dir(path)? {
        let child = child?;
        if !child.file_type()?.is_file() || child.file_name().eq_ignore_ascii_case("SKILL.md") {
            return Ok(false);
        }
    }
    Ok(true)
}

fn compare_file(path: &Path, metadata: &Metadata, entry: &FileEntry) -> std::io::Result<Option<DifferenceKind>> {
    if !metadata.is_file() || metadata.len() > entry.size.saturating_mul(2) {
        return Ok(Some(DifferenceKind::Edited));
    }
    let bytes = fs::read(path)?;
    if Hash::of(&bytes) == entry.sha256 {
        if is_executable(metadata).is_some_and(|flag| flag != entry.executable) {
            return Ok(Some(DifferenceKind::Mode));
        }
        return Ok(None);
    }
    let unix = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let only_endings = [Hash::of(&unix), Hash::of(unix.replace('\n', "\r\n"))].contains(&entry.sha256);
    Ok(Some(if only_endings { DifferenceKind::LineEndings } else { DifferenceKind::Edited }))
}

#[cfg(unix)]
fn is_executable(metadata: &Metadata) -> Option<bool> {
    Some(std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0)
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> Option<bool> {
    None
}
