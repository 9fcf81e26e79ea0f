//! Finds installed copies that their registry has taken back, and puts them out of agents' reach.

use std::collections::BTreeMap;
use std::path::PathBuf;

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{ContentDigest, Hash, SkillName, Version};
use serde::Serialize;

use super::origin::Claim;
use super::records::Source;
use super::swap::{Workbench, disarm};
use super::{Outcome, Project};
use crate::offer::Offer;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Standing {
    Yanked,
    Revoked,
    /// The log has another release under this version, so the installed one was forged or lost in a restore.
    Unlogged,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Audited {
    pub version: Version,
    pub standing: Standing,
    pub reason: Option<String>,
    /// Where agents can still find it.
    pub paths: Vec<PathBuf>,
    /// Where it has just been moved to.
    pub quarantined: Vec<PathBuf>,
}

impl Audited {
    /// Whether an agent could still load what it must not.
    pub fn is_exposed(&self) -> bool {
        self.standing != Standing::Yanked && !self.paths.is_empty()
    }
}

/// One release, and the targets and folder names under which it is on disk.
struct Copies {
    source: Source,
    content: ContentDigest,
    places: Vec<(String, String)>,
}

type Found = BTreeMap<(SkillName, Version, Hash), Copies>;

impl Project<'_> {
    /// Goes by the folders, so that a copy made by hand is found too. One whose record is gone counts as the locked release.
    fn copies(&self) -> Found {
        let mut found = Found::new();
        let mut note = |key, source: &Source, content, place| {
            let copies =
                found.entry(key).or_insert_with(|| Copies { source: source.clone(), content, places: Vec::new() });
            copies.places.extend(place);
        };
        let entries = self.select(&[], &self.usual_folders()).into_iter();
        let entries: BTreeMap<_, _> =
            entries.filter_map(|outcome| Some((outcome.name, outcome.result.ok()?))).collect();
        for (name, entry) in &entries {
            note((name.clone(), entry.version.clone(), entry.statement), &entry.source, entry.content_digest, None);
        }
        let folders: BTreeMap<_, _> =
            self.usual_folders().into_iter().map(|target| (self.folder(&target), target)).collect();
        for (folder, target) in folders {
            for child in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
                let Ok(file_name) = child.file_name().into_string() else { continue };
                let locked = file_name.parse().ok().and_then(|name| entries.get_key_value(&name));
                let place = Some((target.clone(), file_name));
                let proven = Claim::read(&child.path())
                    .and_then(|claim| Some((claim.recall(self.client, &claim.slug).ok()?.0, claim)));
                if let Some((release, claim)) = proven {
                    let key = (release.name.clone(), release.version.clone(), claim.release.statement_hash());
                    note(
                        key,
                        &Source::Registry { name: claim.registry_name, url: claim.registry },
                        release.content_digest,
                        place,
                    );
                } else if let Some((name, entry)) =
                    locked.filter(|(_, entry)| entry.targets.iter().any(|own| self.folder(own) == folder))
                {
                    note(
                        (name.clone(), entry.version.clone(), entry.statement),
                        &entry.source,
                        entry.content_digest,
                        place,
                    );
                }
            }
        }
        found
    }

    /// The skills that are yanked or revoked, and those that could not be checked. `fix` moves revoked ones into
    /// `.registry-backups`, and leaves the lockfile as it is. With `offline`, only known revocations count.
    pub fn audit(&self, fix: bool, offline: bool) -> Vec<Outcome<Audited>> {
        let found = self.copies();
        let remotes: Vec<_> = found.values().map(|copies| self.client.remote_for(&copies.source)).collect();
        let wanted =
            found.keys().map(|(name, version, _)| Wanted { name: name.clone(), selector: version.clone().into() });
        let requests: Vec<_> =
            remotes.iter().zip(wanted).filter_map(|(remote, wanted)| Some((remote.clone().ok()?, wanted))).collect();
        let mut offers = self.offers(if offline { &[] } else { &requests }, false).into_iter();

        let mut outcomes = Vec::new();
        for (((name, version, statement), copies), remote) in found.into_iter().zip(remotes) {
            let offer = remote.and_then(|_| offers.next().transpose());
            let result = self.standing(statement, &copies, offer).and_then(|standing| {
                let Some((standing, reason)) = standing else { return Ok(None) };
                let paths =
                    copies.places.iter().map(|(target, file_name)| self.folder(target).join(file_name)).collect();
                let mut audited = Audited { version, standing, reason, paths, quarantined: Vec::new() };
                if fix && audited.is_exposed() {
                    (audited.paths, audited.quarantined) = (Vec::new(), self.quarantine(&name, &copies)?);
                }
                Ok(Some(audited))
            });
            outcomes.extend(result.transpose().map(|result| Outcome { name, result }));
        }
        outcomes
    }

    /// A known revocation counts even when the registry can't be asked, or no longer shows the skill.
    fn standing(
        &self,
        statement: Hash,
        copies: &Copies,
        offer: Result<Option<Offer>>,
    ) -> Result<Option<(Standing, Option<String>)>> {
        let Source::Registry { name, url } = &copies.source;
        let log = self.client.logs.get(name)?;
        if log.revoked().covers(statement, copies.content) {
            return Ok(Some((Standing::Revoked, offer.ok().flatten().and_then(|offer| offer.reason))));
        }
        let Some(offer) = offer? else {
            return self.restrictions.check_head(url, log.head().map_or(0, |head| head.time)).map(|()| None);
        };
        Ok(match offer.state {
            _ if offer.release.content_digest != copies.content => Some((Standing::Unlogged, None)),
            VersionState::Revoked => Some((Standing::Revoked, offer.reason)),
            VersionState::Yanked => Some((Standing::Yanked, offer.reason)),
            _ => None,
        })
    }

    fn quarantine(&self, name: &SkillName, copies: &Copies) -> Result<Vec<PathBuf>> {
        self.check_targets(name, &copies.places.iter().map(|(target, _)| target.clone()).collect())?;
        let mut moved = Vec::new();
        for (target, file_name) in &copies.places {
            moved.extend(Workbench::open(self, &self.folder(target))?.remove(file_name, true)?);
        }
        moved.iter().try_for_each(|path| disarm(path).map_err(Error::io("quarantine", path)))?;
        moved.retain(|path| path.exists());
        Ok(moved)
    }
}
