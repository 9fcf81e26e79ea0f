//! Finds every skill in a project's skills folders, and tells which release each one is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use registry_protocol::{ContentDigest, Hash, Revocation, SkillName, VerifiedRelease, Version};
use registry_scanner::Scan;

use super::Project;
use super::origin::Claim;
use super::records::{Approval, Entry, Source};
use crate::{Error, RegistryUrl, Result};

/// How far below a skills folder to look, since some agents load skills that are grouped in folders.
const DEPTH: usize = 6;

#[derive(Clone)]
pub(super) struct Known {
    pub(super) name: SkillName,
    pub(super) version: Version,
    pub(super) log_name: String,
    pub(super) url: RegistryUrl,
    pub(super) statement: Hash,
    pub(super) content: ContentDigest,
}

impl Known {
    /// None for an unsigned skill, which only a ban of its content can reach.
    fn locked(name: &SkillName, entry: &Entry) -> Option<Self> {
        let Entry { version, source, statement, content_digest: content, .. } = entry.clone();
        let Source::Registry { name: log_name, url } = source else { return None };
        Some(Self { name: name.clone(), version, log_name, url, statement: statement?, content })
    }

    fn signed(release: &VerifiedRelease, url: &RegistryUrl) -> Self {
        Self {
            name: release.name.clone(),
            version: release.version.clone(),
            log_name: release.registry.clone(),
            url: url.clone(),
            statement: release.envelope().statement_hash(),
            content: release.content_digest,
        }
    }
}

pub(super) struct Place {
    pub(super) target: String,
    pub(super) path: PathBuf,
}

#[derive(Default)]
pub(super) struct Found {
    /// A release in the lockfile is here even if it is nowhere on disk.
    pub(super) releases: Vec<(Known, Vec<Place>)>,
    /// Folders of no known release, whose content a registry has banned.
    pub(super) banned: Vec<(SkillName, Place)>,
    pub(super) unchecked: Vec<(SkillName, Error)>,
}

impl Found {
    fn note(&mut self, release: Known, place: Option<Place>) {
        let is_same = |known: &Known| {
            (&known.name, &known.version, known.statement) == (&release.name, &release.version, release.statement)
        };
        match self.releases.iter_mut().find(|(known, _)| is_same(known)) {
            Some((_, places)) => places.extend(place),
            None => self.releases.push((release, place.into_iter().collect())),
        }
    }

    fn fail(&mut self, name: SkillName, path: &Path, error: Error) {
        self.unchecked.push((name, Error { message: format!("can't check {}: {error}", path.display()), ..error }));
    }
}

fn name_of(path: &Path) -> SkillName {
    let title = path.file_name().unwrap_or_default().to_string_lossy();
    SkillName::from_title(&title).unwrap_or_else(|| "unnamed".parse().expect("it is a valid name"))
}

/// A folder that can't be read is noted as unchecked.
fn children(folder: &Path, found: &mut Found) -> Vec<PathBuf> {
    let listing = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        listing => listing.and_then(|listing| listing.map(|child| Ok(child?.path())).collect()),
    };
    let failed = |error| found.unchecked.push((name_of(folder), Error::io("search", folder)(error)));
    listing.map_err(failed).unwrap_or_default()
}

/// Adds the skills at or below `paths` to `skills`. A link can be a skill, but is not searched.
fn search(paths: Vec<PathBuf>, depth: usize, skills: &mut BTreeSet<PathBuf>, found: &mut Found) {
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(".registry-") || matches!(&*name, ".git" | "node_modules") {
            continue;
        }
        let is_manifest = |path: &PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
        let inside = children(&path, found);
        if inside.iter().any(is_manifest) || Claim::read(&path).is_some() {
            skills.insert(path);
        } else if depth > 1 && !path.is_symlink() {
            search(inside, depth - 1, skills, found);
        }
    }
}

impl Project<'_> {
    /// The usual folders, and any other that this user installed into for this project.
    fn searched_folders(&self, found: &mut Found) -> Vec<String> {
        let mut targets = self.usual_folders();
        if self.named.is_empty() {
            match Approval::all(self.client) {
                Ok(all) => targets.extend(
                    all.into_iter().filter(|given| given.project == self.root).flat_map(|given| given.entry.targets),
                ),
                Err(error) => found.unchecked.push((name_of(&self.root), error)),
            }
        }
        targets
    }

    fn places(&self, targets: &[String], found: &mut Found) -> Vec<Place> {
        let (mut places, mut seen, mut searched) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for target in targets.iter().filter(|target| searched.insert(self.folder(target))) {
            let mut skills = BTreeSet::new();
            search(children(&self.folder(target), found), DEPTH, &mut skills, found);
            let new = skills.into_iter().filter(|path| seen.insert(path.clone()));
            places.extend(new.map(|path| Place { target: target.clone(), path }));
        }
        places
    }

    fn recalled(&self, claim: &Claim) -> Result<Known> {
        Ok(Known::signed(&claim.recall(self.client, &claim.slug)?.0, &claim.registry))
    }

    /// Goes by the folders, so that a copy made by hand is found too.
    pub(super) fn copies(&self, offline: bool) -> Found {
        let mut found = Found::default();
        let targets = self.searched_folders(&mut found);
        let entries = self.entries(&targets);
        entries.iter().filter_map(|(name, entry)| Known::locked(name, entry)).for_each(|known| found.note(known, None));

        let mut unproven = Vec::new();
        for place in self.places(&targets, &mut found) {
            let claim = Claim::read(&place.path);
            match claim.as_ref().map(|claim| self.recalled(claim)) {
                Some(Ok(release)) => found.note(release, Some(place)),
                _ => unproven.push((place, claim)),
            }
        }
        if unproven.is_empty() {
            return found;
        }

        // Only a fresh head names the key of a record from before a rotation, and lists the newest bans.
        let (cached, stale) = self.survey_registries(offline);
        for (place, claim) in unproven {
            if let Some(claim) = claim {
                let statement = claim.release.statement_hash();
                let locked = entries.iter().find(|(_, entry)| entry.statement == Some(statement));
                match self
                    .recalled(&claim)
                    .or_else(|error| locked.and_then(|(n, entry)| Known::locked(n, entry)).ok_or(error))
                {
                    Ok(release) => found.note(release, Some(place)),
                    Err(error) => {
                        let hint = "trust its registry and run this while that is in reach, or delete the folder";
                        found.fail(claim.slug, &place.path, error.hint(hint));
                    }
                }
                continue;
            }
            let content = match Scan::path(&place.path, &self.client.policy, false) {
                Ok(scan) => ContentDigest::of(&scan.tree().entries()),
                Err(error) => {
                    found.fail(name_of(&place.path), &place.path, Error::failed(error));
                    continue;
                }
            };
            let same =
                found.releases.iter().map(|(known, _)| known).chain(&cached).filter(|known| known.content == content);
            // One owner's revocation says nothing about another's release of the same files.
            let same = same.min_by_key(|known| self.client.has_revoked(known).unwrap_or(true)).cloned();
            let locked = entries.iter().find(|(name, entry)| self.paths(name, &entry.targets).contains(&place.path));
            match (same, locked.and_then(|(name, entry)| Known::locked(name, entry))) {
                (Some(release), _) => found.note(release, Some(place)),
                _ if self.client.is_banned(content) => found.banned.push((name_of(&place.path), place)),
                (_, Some(release)) => found.note(release, Some(place)),
                _ => stale.iter().for_each(|error| found.fail(name_of(&place.path), &place.path, error.clone())),
            }
        }
        found
    }

    /// Refreshes the log of every registry in use. Gives their cached releases, and why any log is not fresh.
    fn survey_registries(&self, offline: bool) -> (Vec<Known>, Vec<Error>) {
        let (mut cached, mut failures) = (Vec::new(), Vec::new());
        for trusted in self.client.trusted() {
            let (url, Some(key)) = (&trusted.url, &trusted.key) else { continue };
            let is_in_reach =
                !offline && self.client.bundle.as_ref().is_none_or(|bundle| bundle.log_name == key.name());
            if is_in_reach && self.restrictions.check_registry(url).is_ok() {
                failures.extend(self.client.remote_at(url).and_then(|remote| remote.catch_up()).err());
            }
            match self.client.logs.get(key.name()) {
                Ok(log) => cached.extend(self.client.cache().all(key, &log).iter().map(|r| Known::signed(r, url))),
                Err(error) => failures.push(error),
            }
        }
        (cached, failures)
    }
}

impl crate::Client {
    pub(super) fn is_banned(&self, content: ContentDigest) -> bool {
        let keys = self.trusted().into_iter().filter_map(|trusted| trusted.key);
        keys.flat_map(|key| self.logs.get(key.name())).any(|log| log.revoked().has(&Revocation::Content(content)))
    }

    pub(super) fn has_revoked(&self, release: &Known) -> Result<bool> {
        self.logs.revokes(&release.log_name, release.statement, release.content)
    }
}
