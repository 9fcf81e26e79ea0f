//! Decides whether a version needs a person's approval, and for what. Nothing here reads or writes anything.

#[cfg(test)]
mod tests;

use registry_protocol::{CapabilityId, Escalation, Grant, Handle, Integrity, Report, SkillName, Version};

use crate::state::lockfile::Entry;
use crate::{Error, ErrorKind};

/// What the caller must decide, or put to a person.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Question {
    /// The skill that needs approval.
    pub name: SkillName,
    /// The version that a yes would install.
    pub version: Version,
    /// The version that was approved, installed or locked before, if any.
    pub previous: Option<Version>,
    /// True when `gains` go beyond an earlier approval or the lockfile. False for what a first install asks for.
    pub is_escalation: bool,
    /// What a yes would allow. Show these to whoever decides.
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

/// What is known of earlier versions of a skill in a project.
#[derive(Default)]
pub(super) struct History<'a> {
    /// The user's own approvals. Only these can let anything pass unasked.
    pub(super) approved: Vec<&'a Entry>,
    /// Their approvals in other projects that share a folder with this one, or are around it or inside it. These only
    /// ever raise a question.
    pub(super) elsewhere: Vec<&'a Entry>,
    /// The lockfile's entry and the installed releases. A repository can supply these, so they only ever raise a question.
    pub(super) locked: Option<&'a Entry>,
    pub(super) installed: Vec<&'a Entry>,
}

/// A version at the gate.
pub(super) struct Applicant<'a> {
    pub(super) name: &'a SkillName,
    pub(super) owner: &'a Handle,
    /// Its lockfile entry, but for the range and the folders.
    pub(super) facts: &'a Entry,
    /// From the scan that was made here.
    pub(super) report: &'a Report,
    /// The registry's own scan, if it is a signed release.
    pub(super) signed_report: Option<&'a Report>,
    /// What version 1 of the rules sees in it, if its lockfile entry was made under those.
    pub(super) first_rules_report: Option<&'a Report>,
    /// Whether any change to a script needs approval.
    pub(super) strict_scripts: bool,
}

/// Gives what today's rules see in an archive that was approved earlier, if that is at hand.
pub(super) type Rescan<'a> = &'a dyn Fn(&Integrity) -> Option<Report>;

impl Applicant<'_> {
    fn beyond(&self, grant: &Grant) -> Vec<Escalation> {
        let mut gains = grant.escalations(self.name, self.owner, self.report);
        if self.strict_scripts && grant.owner().is_some() {
            gains.extend(grant.changed_scripts(self.report));
        }
        gains
    }

    fn new_signer(&self, old: &Entry) -> Option<Escalation> {
        Escalation::of_signer(old.signer.as_ref(), self.facts.signer.as_ref())
    }

    /// `gains`, after any change in where it is from.
    fn with_origin(&self, old: &Entry, gains: Vec<Escalation>) -> Vec<Escalation> {
        let (source, mut all) = (&self.facts.source, Vec::new());
        if !source.is_same(&old.source) {
            let id = if source.log_name().is_some() { CapabilityId::Registry } else { CapabilityId::Source };
            all.push(Escalation::replacing(id(source.identity()), old.source.identity()));
        }
        all.extend(self.new_signer(old));
        all.extend(gains);
        all
    }

    /// Everything that it asks for. A title that only spells its name another way asks for nothing.
    pub(super) fn asks(&self) -> Vec<Escalation> {
        let mut asks = self.beyond(&Grant::default());
        asks.retain(|ask| match &ask.id {
            CapabilityId::Name(title) => SkillName::from_title(title).as_ref() != Some(self.name),
            _ => true,
        });
        asks
    }

    /// What it can do that the user's approval doesn't cover. A newer scanner must not make approved files look new.
    fn beyond_approval(&self, approved: &Entry, rescan: Rescan) -> Vec<Escalation> {
        let mut gains = self.beyond(&approved.grant);
        if approved.content_digest == self.facts.content_digest {
            gains.retain(|gain| matches!(gain.id, CapabilityId::Owner(_)));
        } else if !gains.is_empty()
            && let Some(owner) = approved.grant.owner()
            && let Some(report) = rescan(&approved.integrity)
        {
            let still_new = self.beyond(&Grant::of(owner, &report));
            gains.retain(|gain| still_new.iter().any(|new| new.id == gain.id));
        }
        self.with_origin(approved, gains)
    }

    /// What it can do that a lockfile's entry doesn't show.
    pub(super) fn beyond_lock(&self, entry: &Entry) -> Vec<Escalation> {
        // An entry from before today's rules is held to the registry's signed scan of that time. The entry's own word
        // for its age is not enough, since anyone can lower a number.
        let is_covered = self.signed_report.is_some_and(|signed| {
            entry.integrity == self.facts.integrity
                && entry.rules_version.max(signed.rules_version) < self.report.rules_version
                && entry.grant.escalations(self.name, self.owner, signed).is_empty()
        });
        // Release 0.1.0 recorded what its own rules saw, whichever rules the registry had, and for unsigned sources too.
        let is_covered = is_covered
            || self.first_rules_report.is_some_and(|report| {
                entry.rules_version == 1
                    && entry.has_files_of(self.facts)
                    && Applicant { report, ..*self }.beyond(&entry.grant).is_empty()
            });
        self.with_origin(entry, if is_covered { Vec::new() } else { self.beyond(&entry.grant) })
    }

    fn beyond_installed(&self, old: &Entry) -> Vec<Escalation> {
        let is_same = old.content_digest == self.facts.content_digest;
        self.with_origin(old, if is_same { Vec::new() } else { self.beyond(&old.grant) })
    }

    /// None if it may be installed unasked.
    pub(super) fn question(&self, history: &History, rescan: Rescan) -> Option<Question> {
        let (is_first, mut gains) = (history.approved.is_empty(), Vec::new());
        for approved in history.approved.iter().chain(&history.elsewhere) {
            gains.extend(self.beyond_approval(approved, rescan));
        }
        if let Some(locked) = history.locked {
            // The locked version itself must never exceed its entry, or a pull request could hide an escalation.
            if is_first || locked.has_files_of(self.facts) {
                gains.extend(self.beyond_lock(locked));
            }
            // A teammate may have pinned a signer since this user's approval.
            gains.extend(self.new_signer(locked));
        }
        if is_first {
            gains.extend(history.installed.iter().flat_map(|old| self.beyond_installed(old)));
        }
        let is_escalation = !gains.is_empty();
        if is_first {
            gains.extend(self.asks());
        }
        if gains.is_empty() {
            return None;
        }
        let mut seen = std::collections::HashSet::new();
        gains.retain(|gain| seen.insert(gain.id.clone()));
        let mut earlier =
            history.approved.iter().chain(&history.elsewhere).chain(&history.installed).chain(&history.locked);
        let previous = earlier.next().map(|entry| entry.version.clone());
        Some(Question { name: self.name.clone(), version: self.facts.version.clone(), previous, is_escalation, gains })
    }
}
