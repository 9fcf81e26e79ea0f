//! Downloads a release, verifies it and scans it.

use registry_protocol::{
    FileEntry, Finding, Grant, Handle, Integrity, Report, SkillName, VerifiedArchive, VerifiedRelease, VerifyError,
    Version, complete_version,
};
use registry_scanner::{Policy, Scan, SkillTree};

use super::gate::Applicant;
use super::parallel::turn_if_large;
use crate::client::Client;
use crate::net::address::RegistryUrl;
use crate::registry::cache::not_cached;
use crate::registry::offer::revoked;
use crate::registry::remote::Remote;
use crate::state::Project;
use crate::state::lockfile::{Entry, Source};
use crate::{Error, Result};

/// Files that were scanned here, after their release, if they have one, was verified. Only this is ever written to a
/// skills folder.
pub(super) struct Candidate {
    pub(super) name: SkillName,
    /// Its lockfile entry, but for the range and the folders.
    pub(super) facts: Entry,
    pub(super) owner: Handle,
    pub(super) release: Option<VerifiedRelease>,
    pub(super) report: Report,
    first_rules_report: Option<Report>,
    /// Whether any change to a script needs approval.
    pub(super) strict_scripts: bool,
    policy: Policy,
    /// The files themselves wait in the cache, so that a plan for many skills takes little memory.
    pub(super) files: Vec<FileEntry>,
}

impl Candidate {
    /// The files that were scanned, from the cache. Their digest is checked again.
    pub(super) fn read_files(&self, client: &Client) -> Result<SkillTree> {
        let tree = client.cache().bytes(&self.facts.integrity).map(|archive| SkillTree::reopen(&archive));
        tree.filter(|tree| tree.entries() == self.files).ok_or_else(|| {
            Error::failed(format!("{} went missing from the cache while it was being installed", self.label()))
                .hint("run this again")
        })
    }

    pub(super) fn at_gate(&self) -> Applicant<'_> {
        let Self { name, owner, facts, report, strict_scripts, .. } = self;
        let signed_report = self.release.as_ref().map(|release| &release.report);
        let first_rules_report = self.first_rules_report.as_ref();
        Applicant { name, owner, facts, report, signed_report, first_rules_report, strict_scripts: *strict_scripts }
    }

    pub(super) fn label(&self) -> String {
        format!("{}@{}", self.name, self.facts.version)
    }

    /// Scans it as release 0.1.0 did, if that is what made its lockfile entry.
    pub(super) fn scan_for(&mut self, client: &Client, locked: Option<&Entry>) {
        if locked.is_some_and(|entry| entry.rules_version == 1 && entry.has_files_of(&self.facts)) {
            let (archive, policy) = (client.cache().bytes(&self.facts.integrity), self.policy.clone().as_first_rules());
            self.first_rules_report = archive.map(|archive| Scan::archive(&archive, &policy).report().clone());
            // It also recorded what the operator's own rules found.
            let operators = self.report.findings.iter().filter(|finding| finding.rule.starts_with("policy/"));
            self.first_rules_report.iter_mut().for_each(|report| report.findings.extend(operators.clone().cloned()));
        }
    }

    /// What today's rules, under this one's policy, see in an archive that was approved earlier.
    pub(super) fn rescan(&self, client: &Client, approved: &Integrity) -> Option<Report> {
        Some(Scan::archive(&client.cache().bytes(approved)?, &self.policy).report().clone())
    }
}

impl Client {
    fn is_strict(&self) -> bool {
        self.options.strict_scripts || self.config.strict_scripts
    }

    fn unpack(&self, url: &RegistryUrl, archive: &VerifiedArchive) -> Result<Candidate> {
        let release = archive.release().clone();
        let policy =
            Policy::for_release(release.overrides.clone()).with_waivers(release.waivers.clone()).at_least(&self.policy);
        let scan = Scan::archive(archive.bytes(), &policy);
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
        // So are the kinds of capability that only a newer release can see.
        report.capabilities.extend(release.report.later_capabilities());
        let (name, owner, facts) = (release.name.clone(), release.owner.clone(), Entry::signed(&release, url, &report));
        Ok(Candidate {
            name,
            facts,
            owner,
            release: Some(release),
            report,
            first_rules_report: None,
            strict_scripts: self.is_strict(),
            policy,
            files: skill.files().to_vec(),
        })
    }
}

impl Project<'_> {
    fn check_allowed(&self, candidate: &Candidate) -> Result<()> {
        let from = candidate.facts.source.log_name();
        self.policies.check_readable(from)?;
        self.policies.check_asks(from, &candidate.label(), &candidate.at_gate().asks(), &candidate.report.findings)
    }

    /// What a policy forbids is not even cached.
    pub(super) fn fetch(&self, remote: &Remote, release: &VerifiedRelease, offline: bool) -> Result<Candidate> {
        self.policies.check_release(release)?;
        let turn = turn_if_large(release.size);
        let cached = self.client.cache().bytes(&release.integrity);
        let is_new = cached.is_none();
        let archive = match cached {
            Some(bytes) => release.verify_archive(bytes)?,
            None if offline => return Err(not_cached(release.label())),
            None => remote.download(release)?,
        };
        let _turn = turn.or_else(|| turn_if_large(SkillTree::unpacked_size(archive.bytes())));
        let candidate = self.client.unpack(remote.url(), &archive)?;
        self.check_allowed(&candidate)?;
        self.client.cache().store(&archive, is_new)?;
        Ok(candidate)
    }

    /// Its version ends in a part of its content digest, so that `--approve` names exactly these files.
    pub(super) fn unsigned_candidate(&self, name: &SkillName, source: Source, scan: Scan) -> Result<Candidate> {
        let (client, place) = (self.client, source.identity());
        let skill = scan.accept().map_err(|report| Error::rejected(&place, report.findings))?;
        let (content_digest, archive, report) = (skill.content_digest(), skill.pack(), skill.report().clone());
        if client.revokes_content(content_digest)? {
            return Err(revoked(&place, Some("its files are banned, or are those of a revoked release")));
        }
        let stated = skill.manifest().version.as_deref().and_then(|text| complete_version(text).ok());
        let version = format!("{}+{}", stated.unwrap_or(Version::new(0, 0, 0)), &content_digest.to_string()[7..23]);
        let owner: Handle = "unsigned".parse()?;
        let facts = Entry {
            range: Default::default(),
            targets: Default::default(),
            required_by: Default::default(),
            version: version.parse().map_err(Error::failed)?,
            source,
            integrity: Integrity::of(&archive),
            content_digest,
            statement: None,
            signer: None,
            rules_version: report.rules_version,
            grant: Grant::of(&owner, &report),
            unknown: Default::default(),
        };
        let (name, policy, strict_scripts) = (name.clone(), client.policy.clone(), client.is_strict());
        let candidate = Candidate {
            name,
            facts,
            owner,
            release: None,
            report,
            first_rules_report: None,
            strict_scripts,
            policy,
            files: skill.files().to_vec(),
        };
        self.check_allowed(&candidate)?;
        client.cache().store_bytes(&candidate.facts.integrity, &archive)?;
        Ok(candidate)
    }
}
