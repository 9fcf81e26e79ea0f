//! Decides whether a version needs a person's approval, and for what.

use registry_protocol::{Escalation, Grant, RegistryKey, SkillName, VerifiedRelease, Version};

use super::fetch::Candidate;
use super::records::{Entry, Source};
use crate::{Client, Error, ErrorKind};

/// What the caller must decide, or put to a person.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Question {
    pub name: SkillName,
    pub version: Version,
    pub previous: Option<Version>,
    /// True when `gains` go beyond an earlier approval or the lockfile. False for what a first install asks for.
    pub is_escalation: bool,
    pub gains: Vec<Escalation>,
}

impl Question {
    /// The error for an answer of no.
    pub(super) fn refusal(self) -> Error {
        let Self { name, version, previous, is_escalation, gains } = self;
        let (message, hint) = match previous.filter(|previous| *previous != version) {
            _ if !is_escalation => {
                (format!("`{name}` {version} needs approval"), "to accept what it asks for, add --yes".to_owned())
            }
            Some(previous) => (
                format!("update of `{name}` {previous} -> {version} needs approval"),
                format!(
                    "read it with `registry diff {name} {previous} {version}`, then run this again with `--approve {name}@{version}`"
                ),
            ),
            None => (
                format!("`{name}` {version} can do more than was recorded for it"),
                format!("if that is right, run `registry install --approve {name}@{version}`"),
            ),
        };
        Error { escalations: gains, ..Error::new(ErrorKind::NeedsApproval, message).hint(hint) }
    }
}

/// What is known of earlier versions in the folders that a candidate is to go to.
#[derive(Default)]
pub(super) struct History<'a> {
    /// The user's own approvals. Only these can let anything pass unasked.
    pub(super) approved: Vec<&'a Entry>,
    /// The lockfile's entry and the installed releases. A repository can supply these, so they only ever raise a question.
    pub(super) locked: Option<&'a Entry>,
    pub(super) installed: Vec<&'a VerifiedRelease>,
}

impl Candidate {
    fn beyond(&self, grant: &Grant) -> Vec<Escalation> {
        let mut gains = grant.escalations(&self.release.name, &self.release.owner, &self.report);
        if self.strict_scripts && grant.owner().is_some() {
            gains.extend(grant.changed_scripts(&self.report));
        }
        gains
    }

    fn new_registry(&self, old: &str) -> Option<Escalation> {
        (old != self.release.registry)
            .then(|| Escalation::new("registry", format!("{} (was {old})", self.release.registry), None))
    }

    /// A first signature is pinned without a question.
    fn new_signer(&self, old: Option<&RegistryKey>) -> Option<Escalation> {
        let new = self.release.attribution.signer();
        let old = old.filter(|old| new != Some(*old))?;
        Some(Escalation::new(
            "signer",
            format!("{} (was {old})", new.map_or_else(|| "none".to_owned(), ToString::to_string)),
            None,
        ))
    }

    /// Everything that it asks for. A title that only spells its name another way asks for nothing.
    pub(super) fn asks(&self) -> Vec<Escalation> {
        let is_own_name = |gain: &Escalation| {
            gain.kind == "name" && SkillName::from_title(&gain.value).as_ref() == Some(&self.release.name)
        };
        self.beyond(&Grant::default()).into_iter().filter(|gain| !is_own_name(gain)).collect()
    }

    /// What it can do that the user's approval doesn't cover. A newer scanner must not make approved files look new.
    fn beyond_approval(&self, client: &Client, approved: &Entry) -> Vec<Escalation> {
        let Source::Registry { name: registry, .. } = &approved.source;
        let mut gains = self.beyond(&approved.grant);
        if approved.content_digest == self.release.content_digest {
            gains.retain(|gain| gain.kind == "owner");
        } else if let Some((owner, report)) = approved
            .grant
            .owner()
            .filter(|_| !gains.is_empty())
            .and_then(|owner| Some((owner, client.rescan(&approved.integrity, &self.release)?)))
        {
            let still_new = self.beyond(&Grant::of(owner, &report));
            gains.retain(|gain| still_new.contains(gain));
        }
        self.new_registry(registry).into_iter().chain(self.new_signer(approved.signer.as_ref())).chain(gains).collect()
    }

    /// What it can do that a lockfile's entry doesn't show.
    pub(super) fn beyond_lock(&self, entry: &Entry) -> Vec<Escalation> {
        let Source::Registry { name: registry, .. } = &entry.source;
        let signed = &self.release.report;
        // An entry from before today's rules is held to the registry's signed scan of that time. The entry's own word
        // for its age is not enough, since anyone can lower a number.
        let is_older = entry.integrity == self.release.integrity
            && entry.rules_version.max(signed.rules_version) < self.report.rules_version;
        let gains = self.beyond(&entry.grant);
        let is_covered =
            is_older && entry.grant.escalations(&self.release.name, &self.release.owner, signed).is_empty();
        let source = self.new_registry(registry).into_iter().chain(self.new_signer(entry.signer.as_ref()));
        source.chain(gains.into_iter().filter(|_| !is_covered)).collect()
    }

    fn beyond_release(&self, old: &VerifiedRelease) -> Vec<Escalation> {
        let gains = if old.content_digest == self.release.content_digest {
            Vec::new()
        } else {
            self.beyond(&Grant::of(&old.owner, &old.report))
        };
        self.new_registry(&old.registry)
            .into_iter()
            .chain(self.new_signer(old.attribution.signer()))
            .chain(gains)
            .collect()
    }

    pub(super) fn question(&self, client: &Client, history: &History) -> Option<Question> {
        let mut gains: Vec<_> =
            history.approved.iter().flat_map(|approved| self.beyond_approval(client, approved)).collect();
        let is_first = history.approved.is_empty();
        // The locked version itself must never exceed its entry, or a pull request could hide an escalation.
        let locked = history.locked.filter(|entry| is_first || entry.integrity == self.release.integrity);
        gains.extend(locked.iter().flat_map(|entry| self.beyond_lock(entry)));
        // A teammate may have pinned a signer since this user's approval.
        gains.extend(history.locked.and_then(|entry| self.new_signer(entry.signer.as_ref())));
        gains.extend(history.installed.iter().filter(|_| is_first).flat_map(|old| self.beyond_release(old)));

        let is_escalation = !gains.is_empty();
        if is_first {
            gains.extend(self.asks());
        }
        let mut seen = std::collections::HashSet::new();
        gains.retain(|gain| seen.insert((gain.kind.clone(), gain.value.clone(), gain.location.clone())));
        let earlier =
            history.approved.iter().map(|entry| &entry.version).chain(history.installed.iter().map(|old| &old.version));
        let previous = earlier.chain(history.locked.map(|entry| &entry.version)).next().cloned();
        let (name, version) = (self.release.name.clone(), self.release.version.clone());
        (!gains.is_empty()).then_some(Question { name, version, previous, is_escalation, gains })
    }
}
