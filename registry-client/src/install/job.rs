//! One skill to install, and whether what a registry offers is the answer to it.

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{Handle, VerifiedRelease};

use super::admit::Slot;
use crate::client::Client;
use crate::registry::offer::{Offer, revoked};
use crate::registry::remote::Remote;
use crate::state::lockfile::{Entry, Source};
use crate::{Error, ErrorKind, Result};

pub(super) struct Job {
    pub(super) remote: Remote,
    pub(super) wanted: Wanted,
    pub(super) owner: Option<Handle>,
    pub(super) slot: Slot,
}

pub(super) enum Choice {
    Take(Box<Offer>),
    /// An update found nothing to move to. It has these warnings.
    Stay(Vec<String>),
}

impl Job {
    fn is_locked_source(&self, release: &VerifiedRelease) -> impl Fn(&&Entry) -> bool {
        move |entry| matches!(&entry.source, Source::Registry { name, .. } if *name == release.registry)
    }

    /// Decides between the offer and the locked version. An update goes back only from a revoked one.
    pub(super) fn choose(&self, client: &Client, offer: Result<Offer>, is_update: bool) -> Result<Choice> {
        let Wanted { name, selector } = &self.wanted;
        let is_revoked = self.slot.locked.as_ref().map_or(Ok(false), |entry| client.is_revoked(entry))?;
        let stuck = match &self.slot.locked {
            Some(entry) if is_revoked && (is_update || selector.exact() == Some(&entry.version)) => {
                Some(revoked(&format!("{name}@{}", entry.version), None))
            }
            _ => None,
        };
        // A mirror or a bundle may have less than the lockfile has, which is no reason for an update to fail.
        let lagging = if is_update && !is_revoked { self.remote.stand_in() } else { None };
        if let Some(source) = &lagging
            && offer.as_ref().is_err_and(|error| error.kind == ErrorKind::NotFound)
        {
            let mut warnings = Vec::new();
            if self.remote.bundle.is_none() {
                warnings.push(format!("{source} doesn't have {name}@{selector}"));
            }
            return Ok(Choice::Stay(warnings));
        }
        let offer = match offer {
            Ok(offer) => offer,
            // A failed verification must be reported as such, even when the locked version is revoked.
            Err(error) if error.kind == ErrorKind::Untrusted => return Err(error),
            Err(error) => return Err(stuck.unwrap_or(error)),
        };
        self.check(&offer.release)?;

        let offered = &offer.release.version;
        let label = offer.release.label();
        let current =
            self.slot.locked.as_ref().filter(self.is_locked_source(&offer.release)).map(|entry| &entry.version);
        // A source that hides the locked version could be forcing a downgrade.
        if !is_revoked
            && let Some(current) = current
            && current > offered
            && selector.allows(current)
            && !offer.passed_over.contains_key(current)
        {
            let source = self.remote.stand_in().unwrap_or_else(|| self.remote.url().to_string());
            let message = format!("{source} offers {label} and leaves out {current}, which skills.lock has");
            if lagging.is_some() {
                return Ok(Choice::Stay(vec![message]));
            }
            return Err(Error::new(ErrorKind::Untrusted, message)
                .hint(format!("tell its operator; to go back on purpose, run `registry install {label}`")));
        }
        let is_withdrawn = offer.state != VersionState::Published && current != Some(offered);
        if is_update && !is_revoked && (is_withdrawn || current > Some(offered)) {
            let mut warnings = Vec::new();
            if let Some(current) = current
                && offer.passed_over.get(current) == Some(&VersionState::Yanked)
            {
                warnings.push(format!("{name}@{current} is yanked"));
            }
            return Ok(Choice::Stay(warnings));
        }
        if is_withdrawn && offer.state == VersionState::Yanked && selector.exact().is_none() {
            let message = format!("{label} is yanked: {}", offer.reason.unwrap_or_default());
            let hint = format!("no other version fits; to take it all the same, run `registry install {label}`");
            return Err(stuck.unwrap_or_else(|| Error::failed(message).hint(hint)));
        }
        Ok(Choice::Take(offer.unless_revoked()?.into()))
    }

    /// What the user should know about the locked version, if `offer` replaces it.
    pub(super) fn notice(&self, client: &Client, offer: &Offer) -> Result<Option<String>> {
        let Wanted { name, selector } = &self.wanted;
        let Some(entry) = &self.slot.locked else { return Ok(None) };
        let old = format!("{name}@{}", entry.version);
        if client.is_revoked(entry)? {
            return Ok(Some(format!("{old} is revoked, and `registry info {name}` says why")));
        }
        if entry.version > offer.release.version && selector.exact().is_none() {
            return Ok(Some(format!("this goes back from {old}, which is not what `{selector}` gives now")));
        }
        Ok(None)
    }

    fn check(&self, release: &VerifiedRelease) -> Result<()> {
        if let Some(owner) = &self.owner
            && *owner != release.owner
        {
            let message = format!("`{}` is from {}, not {owner}", release.name, release.owner);
            return Err(Error::new(ErrorKind::Untrusted, message)
                .hint("check the name; a release keeps the owner that it was published under, even after a transfer"));
        }
        let same = self
            .slot
            .locked
            .as_ref()
            .filter(self.is_locked_source(release))
            .filter(|entry| entry.version == release.version);
        if same
            .is_some_and(|entry| (entry.integrity, entry.content_digest) != (release.integrity, release.content_digest))
        {
            let message =
                format!("the registry's {} is not the one in skills.lock: their digests differ", release.label());
            return Err(Error::new(ErrorKind::Untrusted, message)
                .hint("a version never changes, so check the lockfile's history and tell the operator"));
        }
        Ok(())
    }
}
