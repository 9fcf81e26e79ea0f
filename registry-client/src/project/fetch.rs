//! From a wanted skill to verified, scanned files in memory.

use std::collections::BTreeMap;

use registry_protocol::api::Wanted;
use registry_protocol::{Finding, Report, VerifiedArchive, VerifiedRelease, VerifyError};
use registry_scanner::{CheckedSkill, Policy, Scan};

use super::Project;
use super::records::{Entry, Source};
use crate::offer::Offer;
use crate::{Client, Error, RegistryUrl, Remote, Result};

/// A release whose archive was verified, then scanned here. Only this is ever written to a skills folder.
pub(super) struct Candidate {
    pub(super) url: RegistryUrl,
    pub(super) release: VerifiedRelease,
    pub(super) report: Report,
    /// Whether any change to a script needs approval.
    pub(super) strict_scripts: bool,
    skill: CheckedSkill,
}

impl Candidate {
    pub(super) fn skill(&self) -> &CheckedSkill {
        &self.skill
    }
}

impl Client {
    pub(super) fn remote_for(&self, Source::Registry { name, url }: &Source) -> Result<Remote> {
        self.remote_at(self.by_identity(name, url)?.0)
    }

    fn cached_offer(&self, remote: &Remote, wanted: &Wanted, published_before: Option<i64>) -> Result<Option<Offer>> {
        let key = remote.key()?;
        Ok(self.cache().offer(key, &*self.logs.get(key.name())?, wanted, published_before))
    }

    pub(super) fn locate_cached(&self, wanted: &Wanted) -> Result<Remote> {
        self.locate_by(&wanted.name, |remote| Ok(self.cached_offer(remote, wanted, None)?.is_some()))
    }

    /// Whether the revocations known so far cover an entry's release.
    pub(super) fn is_revoked(&self, entry: &Entry) -> Result<bool> {
        let Source::Registry { name, .. } = &entry.source;
        self.logs.revokes(name, entry.statement, entry.content_digest)
    }

    fn policy_for(&self, release: &VerifiedRelease) -> Policy {
        Policy::for_release(release.overrides.clone()).with_waivers(release.waivers.clone()).at_least(&self.policy)
    }

    fn unpack(&self, url: &RegistryUrl, archive: &VerifiedArchive) -> Result<Candidate> {
        let release = archive.release().clone();
        let scan = Scan::archive(archive.bytes(), &self.policy_for(&release));
        let skill = scan.accept().map_err(|report| Error::rejected(release.label(), report.findings))?;
        if skill.content_digest() != release.content_digest {
            return Err(VerifyError::Content.into());
        }
        let mut report = skill.report().clone();
        // The operator's own rules, and those of a newer release, can't be run here. Their findings are signed.
        let is_unknown = |finding: &&Finding| {
            registry_scanner::rules().all(|rule| rule.id != finding.rule)
                && skill.report().findings.iter().all(|own| own.fingerprint != finding.fingerprint)
        };
        report.findings.extend(release.report.findings.iter().filter(is_unknown).cloned());
        let strict_scripts = self.options.strict_scripts || self.config.strict_scripts;
        Ok(Candidate { url: url.clone(), release, report, strict_scripts, skill })
    }

    /// What today's rules, under the policy of `release`, see in an archive that was approved earlier.
    pub(super) fn rescan(&self, approved: &registry_protocol::Integrity, release: &VerifiedRelease) -> Option<Report> {
        Some(Scan::archive(&self.cache().bytes(approved)?, &self.policy_for(release)).report().clone())
    }
}

impl Project<'_> {
    /// What a policy forbids is not even cached.
    pub(super) fn fetch(&self, remote: &Remote, release: &VerifiedRelease, offline: bool) -> Result<Candidate> {
        self.restrictions.check_release(release)?;
        let cached = self.client.cache().bytes(&release.integrity);
        let is_new = cached.is_none();
        let archive = match cached {
            Some(bytes) => release.verify_archive(bytes)?,
            None if offline => return Err(not_cached(release.label())),
            None => remote.download(release)?,
        };
        let candidate = self.client.unpack(remote.url(), &archive)?;
        self.restrictions.check_asks(&release.label(), &candidate.asks())?;
        self.client.cache().store(&archive, is_new)?;
        Ok(candidate)
    }

    /// Resolves every request, with one round trip to each registry.
    pub(super) fn offers(&self, requests: &[(Remote, Wanted)], offline: bool) -> Vec<Result<Offer>> {
        let before = self.restrictions.published_before();
        let mut by_registry: BTreeMap<_, (&Remote, Vec<usize>)> = BTreeMap::new();
        for (index, (remote, _)) in requests.iter().enumerate() {
            by_registry.entry(remote.url()).or_insert((remote, Vec::new())).1.push(index);
        }
        let mut results = BTreeMap::new();
        for (remote, indexes) in by_registry.into_values() {
            let wanted: Vec<_> = indexes.iter().map(|index| requests[*index].1.clone()).collect();
            let cached = |wanted: &Wanted| {
                self.client
                    .cached_offer(remote, wanted, before)?
                    .ok_or_else(|| not_cached(format!("{}@{}", wanted.name, wanted.selector)))
            };
            let offers = self.restrictions.check_registry(remote.url());
            let offers = offers.and_then(|()| {
                if offline { Ok(wanted.iter().map(cached).collect()) } else { remote.offers(&wanted, before) }
            });
            let fresh = |offer: Offer| self.restrictions.check_head(remote.url(), offer.head_time).map(|()| offer);
            let offers = offers.unwrap_or_else(|error| vec![Err(error); wanted.len()]);
            results.extend(indexes.into_iter().zip(offers.into_iter().map(|offer| offer.and_then(fresh))));
        }
        results.into_values().collect()
    }
}

fn not_cached(what: String) -> Error {
    Error::failed(format!("{what} is not in the cache")).hint("install it once without --offline")
}
