//! Decides whether a version needs a person's approval, and for what.

use registry_protocol::{Escalation, Grant, SkillName, Version};

use super::fetch::Candidate;
use super::records::Entry;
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
            // Only a registry keeps the old version to compare with.
            Some(previous) if !previous.build.is_empty() || !version.build.is_empty() => (
                format!("update of `{name}` {previous} -> {version} needs approval"),
                format!("read the change at its source, then run this again with `--approve {name}@{version}`"),
            ),
            Some(previous) => (
                format!("update of `{name}` {previous} -> {version} needs approval"),
                format!(
                    "read it with `registry diff {name} {previous} {version}`, then run this again with `--approve {name}@{version}`"
                ),
            ),
            None => (
                format!("`{name}` {version} can do more than was recorded for it"),
                format!("if that is right, run this again with `--approve {name}@{version}`"),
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
    pub(super) installed: Vec<&'a Entry>,
}

impl Candidate {
    fn beyond(&self, grant: &Grant) -> Vec<Escalation> {
        let mut gains = grant.escalations(&self.name, &self.owner, &self.report);
        if self.strict_scripts && grant.owner().is_some() {
            gains.extend(grant.changed_scripts(&self.report));
        }
        gains
    }

    fn new_signer(&self, old: &Entry) -> Option<Escalation> {
        Escalation::of_signer(old.signer.as_ref(), self.facts.signer.as_ref())
    }

    /// `gains`, after any change in where it is from.
    fn with_origin(&self, old: &Entry, gains: Vec<Escalation>) -> Vec<Escalation> {
        let (new, kind) = (&self.facts.source, if self.release.is_some() { "registry" } else { "source" });
        let source = (!new.is_same(&old.source))
            .then(|| Escalation::new(kind, format!("{} (was {})", new.identity(), old.source.identity()), None));
        source.into_iter().chain(self.new_signer(old)).chain(gains).collect()
    }

    /// Everything that it asks for. A title that only spells its name another way asks for nothing.
    pub(super) fn asks(&self) -> Vec<Escalation> {
        let is_own_name =
            |gain: &Escalation| gain.kind == "name" && SkillName::from_title(&gain.value).as_ref() == Some(&self.name);
        self.beyond(&Grant::default()).into_iter().filter(|gain| !is_own_name(gain)).collect()
    }

    /// What it can do that the user's approval doesn't cover. A newer scanner must not make approved files look new.
    fn beyond_approval(&self, client: &Client, approved: &Entry) -> Vec<Escalation> {
        let mut gains = self.beyond(&approved.grant);
        if approved.content_digest == self.facts.content_digest {
            gains.retain(|gain| gain.kind == "owner");
        } else if let Some(owner) = approved.grant.owner().filter(|_| !gains.is_empty())
            && let Some(report) = self.rescan(client, &approved.integrity)
        {
            let still_new = self.beyond(&Grant::of(owner, &report));
            gains.retain(|gain| still_new.contains(gain));
        }
        self.with_origin(approved, gains)
    }

    /// What it can do that a lockfile's entry doesn't show.
    pub(super) fn beyond_lock(&self, entry: &Entry) -> Vec<Escalation> {
        // An entry from before today's rules is held to the registry's signed scan of that time. The entry's own word
        // for its age is not enough, since anyone can lower a number.
        let is_covered = self.release.as_ref().is_some_and(|release| {
            entry.integrity == release.integrity
                && entry.rules_version.max(release.report.rules_version) < self.report.rules_version
                && entry.grant.escalations(&self.name, &self.owner, &release.report).is_empty()
        });
        self.with_origin(entry, if is_covered { Vec::new() } else { self.beyond(&entry.grant) })
    }

    fn beyond_installed(&self, old: &Entry) -> Vec<Escalation> {
        let is_same = old.content_digest == self.facts.content_digest;
        self.with_origin(old, if is_same { Vec::new() } else { self.beyond(&old.grant) })
    }

    pub(super) fn question(&self, client: &Client, history: &History) -> Option<Question> {
        let mut gains: Vec<_> =
            history.approved.iter().flat_map(|approved| self.beyond_approval(client, approved)).collect();
        let is_first = history.approved.is_empty();
        // The locked version itself must never exceed its entry, or a pull request could hide an escalation.
        let locked = history.locked.filter(|entry| is_first || entry.has_files_of(&self.facts));
        gains.extend(locked.iter().flat_map(|entry| self.beyond_lock(entry)));
        // A teammate may have pinned a signer since this user's approval.
        gains.extend(history.locked.and_then(|entry| self.new_signer(entry)));
        gains.extend(history.installed.iter().filter(|_| is_first).flat_map(|old| self.beyond_installed(old)));
        let is_escalation = !gains.is_empty();
        if is_first {
            gains.extend(self.asks());
        }
        let mut seen = std::collections::HashSet::new();
        gains.retain(|gain| seen.insert((gain.kind.clone(), gain.value.clone(), gain.location.clone())));

        let mut earlier = history.approved.iter().chain(&history.installed).chain(&history.locked);
        let previous = earlier.next().map(|entry| entry.version.clone());
        let (name, version) = (self.name.clone(), self.facts.version.clone());
        (!gains.is_empty()).then_some(Question { name, version, previous, is_escalation, gains })
    }
}
