//! Finds installed copies that their registry has taken back, and puts them out of agents' reach.

use std::collections::BTreeSet;
use std::path::PathBuf;

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{SkillName, Version};
use serde::Serialize;

use super::find_installed::{Found, Known};
use super::walk::{Place, Walk};
use crate::registry::offer::Offer;
use crate::state::staging::{Backup, Staging};
use crate::state::targets::SkillsFolder;
use crate::state::{Outcome, Project};
use crate::{Error, ErrorKind, Result};

/// How a registry has taken a release back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Standing {
    /// It is withdrawn from new installs, but installed copies may stay.
    Yanked,
    /// It must not be used, even where it is already installed.
    Revoked,
    /// The log has another release under this version, so the installed one was forged or lost in a restore.
    Unlogged,
}

/// A skill that is yanked, revoked or not in the log, and where its copies are.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Audited {
    /// None for banned content that is of no release known here.
    pub version: Option<Version>,
    /// Whether it is yanked, revoked or not in the log.
    pub standing: Standing,
    /// Why it was taken back, if that is known.
    pub reason: Option<String>,
    /// The project that it was found in, or for the user's own skills, their home folder.
    pub project: PathBuf,
    /// Where agents can still find it.
    pub paths: Vec<PathBuf>,
    /// Where it has just been moved to.
    pub quarantined: Vec<PathBuf>,
    /// Why a copy could not be moved.
    pub warnings: Vec<String>,
}

impl Audited {
    /// Whether an agent could still load what it must not.
    pub fn is_exposed(&self) -> bool {
        self.standing != Standing::Yanked && !self.paths.is_empty()
    }
}

/// What an audit asks the registries.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ask {
    Nothing,
    /// Only what it takes to find the copies of what is revoked.
    AboutRevoked,
    AboutAll,
}

impl Ask {
    pub(crate) fn unless(offline: bool) -> Self {
        if offline { Self::Nothing } else { Self::AboutAll }
    }
}

type Verdict = (Standing, Option<String>);

impl Project<'_> {
    /// The skills that are yanked or revoked, and those that could not be checked. `fix` moves revoked ones into
    /// `.registry-backups`, and leaves the lockfile as it is. With `offline`, only known revocations count.
    pub fn audit(&self, fix: bool, offline: bool) -> Vec<Outcome<Audited>> {
        self.audit_along(&mut Walk::default(), fix, Ask::unless(offline))
    }

    /// The same, leaving out the folders that `walk` has been to.
    pub(crate) fn audit_along(&self, walk: &mut Walk, fix: bool, ask: Ask) -> Vec<Outcome<Audited>> {
        let offline = ask == Ask::Nothing;
        let Found { mut releases, banned, unchecked } = self.copies(offline, walk);
        if ask == Ask::AboutRevoked {
            releases.retain(|(known, places)| !places.is_empty() && self.client.has_revoked(known).unwrap_or(true));
        }
        let remote_of =
            |known: &Known| self.client.remote_for_revocations(self.client.by_identity(&known.log_name, &known.url)?.0);
        let remotes: Vec<_> = releases.iter().map(|(known, _)| remote_of(known)).collect();
        let wanted = releases
            .iter()
            .map(|(known, _)| Wanted { name: known.name.clone(), selector: known.version.clone().into() });
        let requests: Vec<_> =
            remotes.iter().zip(wanted).filter_map(|(remote, wanted)| Some((remote.clone().ok()?, wanted))).collect();
        let offers = self.offers_if(if offline { &[] } else { &requests }, false, |_| Ok(()));
        // One entry of a lockfile can spoil a whole request, which must not keep the revocation list from being read.
        let mut asked_again = BTreeSet::new();
        for ((remote, _), offer) in requests.iter().zip(&offers) {
            let is_spoiled = offer.as_ref().is_err_and(|error| error.kind != ErrorKind::Untrusted);
            if is_spoiled && asked_again.insert(remote.url()) {
                // If this fails too, the request's own error is reported.
                drop(remote.catch_up());
            }
        }
        let mut offers = offers.into_iter();

        let mut outcomes: Vec<_> =
            unchecked.into_iter().map(|(name, error)| Outcome { name, result: Err(error) }).collect();
        for ((known, places), remote) in releases.into_iter().zip(remotes) {
            let offer = remote.and_then(|remote| match (offers.next(), remote.stand_in()) {
                // Its revocation list is whole, whatever else it leaves out.
                (Some(Err(error)), Some(source)) if error.kind == ErrorKind::NotFound => {
                    let label = format!("{}@{}", known.name, known.version);
                    self.client
                        .logs
                        .warn(format!("{source} doesn't have {label}, so it was checked only for revocation"));
                    Ok(None)
                }
                (offer, _) => offer.transpose(),
            });
            let Some(verdict) = self.standing(&known, offer).transpose() else { continue };
            let result = verdict.map(|verdict| self.settle(&known.name, Some(known.version), verdict, &places, fix));
            outcomes.push(Outcome { name: known.name, result });
        }
        for (name, place) in banned {
            let verdict = (Standing::Revoked, Some("its content is banned under every name".to_owned()));
            outcomes.push(Outcome { result: Ok(self.settle(&name, None, verdict, &[place], fix)), name });
        }
        outcomes.sort_by(|a, b| a.name.cmp(&b.name));
        outcomes
    }

    /// A known revocation counts even when the registry can't be asked, or no longer shows the skill.
    fn standing(&self, known: &Known, offer: Result<Option<Offer>>) -> Result<Option<Verdict>> {
        let Known { log_name: name, url, .. } = known;
        if self.client.has_revoked(known)? {
            return Ok(Some((Standing::Revoked, offer.ok().flatten().and_then(|offer| offer.reason))));
        }
        let offer = offer.map_err(|error| match error.kind {
            ErrorKind::NotFound => {
                Error::failed(format!("{url} doesn't show {}@{}, so it can't be checked", known.name, known.version))
                    .hint("sign in if it is private; otherwise it was forged or lost in a restore, so remove it")
            }
            _ => error,
        });
        let Some(offer) = offer? else {
            let signed_at = self.client.logs.get(name)?.head().map_or(0, |head| head.time);
            return self.policies.check_head(name, url, signed_at).map(|()| None);
        };
        Ok(match offer.state {
            _ if offer.release.content_digest != known.content => Some((Standing::Unlogged, None)),
            VersionState::Revoked => Some((Standing::Revoked, offer.reason)),
            VersionState::Yanked => Some((Standing::Yanked, offer.reason)),
            _ => None,
        })
    }

    /// A copy that can't be moved doesn't keep the others in place.
    fn settle(
        &self,
        name: &SkillName,
        version: Option<Version>,
        (standing, reason): Verdict,
        places: &[Place],
        fix: bool,
    ) -> Audited {
        let mut paths = Vec::new();
        let mut quarantined = Vec::new();
        let mut warnings = Vec::new();
        for place in places {
            if !fix || standing == Standing::Yanked {
                paths.push(place.path.clone());
                continue;
            }
            match self.quarantine(name, place) {
                Ok(moved) => quarantined.extend(moved),
                Err(error) => {
                    paths.push(place.path.clone());
                    warnings.push(error.message);
                }
            }
        }
        Audited { version, standing, reason, project: self.root.clone(), paths, quarantined, warnings }
    }

    /// Gives nothing for a link, which is only deleted.
    pub(crate) fn quarantine(&self, name: &SkillName, place: &Place) -> Result<Option<PathBuf>> {
        let path = &place.path;
        // It has gone with the skill that it was inside.
        if path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
            return Ok(None);
        }
        Staging::open(self, &self.folder_of(name, place)?)?.remove(path, true)?.map_or(Ok(None), Backup::disarm)
    }

    /// The skills folder through which a place may be changed.
    pub(crate) fn folder_of(&self, name: &SkillName, Place { folder, path }: &Place) -> Result<SkillsFolder> {
        // It may have been reached from outside the project, and still be inside.
        let own_folder = |_| self.check_place(name, path.parent().unwrap_or(path).to_owned());
        self.check_place(name, folder.clone()).or_else(own_folder).map_err(|error| match error.kind {
            ErrorKind::Untrusted => Error::failed(format!(
                "{} is outside the project; to move it, name its skills folder with --dir",
                path.display()
            )),
            _ => error,
        })
    }
}
