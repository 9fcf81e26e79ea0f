//! What one skill's leaves add up to.

use std::collections::BTreeMap;

use super::{Event, Leaf};
use crate::version_state::{Deprecation, VersionState, Withdrawal};
use crate::{Handle, Tag, Version};

/// A skill's state, as a mirror or a bundle's reader works it out.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct History {
    /// `latest` is here only while it is moved from its natural place.
    pub tags: BTreeMap<Tag, Version>,
    /// The yanked and the revoked versions.
    pub withdrawn: BTreeMap<Version, (VersionState, Withdrawal)>,
    /// The owner after the last transfer. None until it is transferred.
    pub owner: Option<Handle>,
    /// Whether it is private after the last change of visibility. None until that changes.
    pub private: Option<bool>,
    /// None unless it is deprecated or renamed.
    pub deprecation: Option<Deprecation>,
    /// How many leaves have been applied.
    pub leaves: u64,
    /// How many of those were releases.
    pub releases: u64,
}

impl History {
    /// Takes the leaves in the log's order.
    pub fn apply(&mut self, leaf: Leaf) {
        let withdrawal = |state, reason| (state, Withdrawal { reason, at: leaf.time });
        self.leaves += 1;
        match leaf.event {
            Event::Release { .. } => self.releases += 1,
            Event::Tag { tag, version: Some(version), .. } => _ = self.tags.insert(tag, version),
            Event::Tag { tag, version: None, .. } => _ = self.tags.remove(&tag),
            Event::Owner { owner, .. } => self.owner = Some(owner),
            Event::Visibility { private, .. } => self.private = Some(private),
            Event::Yank { version, reason: Some(reason), .. } => {
                self.withdrawn.insert(version, withdrawal(VersionState::Yanked, reason));
            }
            Event::Yank { version, reason: None, .. } => _ = self.withdrawn.remove(&version),
            Event::Revoke { version, reason, .. } => {
                self.withdrawn.insert(version, withdrawal(VersionState::Revoked, reason));
            }
            Event::Deprecation { notice, .. } => self.deprecation = notice,
            Event::Ban { .. } | Event::Rotate { .. } | Event::Unknown(_) => {}
        }
    }

    /// A version's state and the reason for it. Take `is_revoked` from the revocation list: whoever passes the leaves
    /// on can leave one out, but can't shorten that list.
    pub fn state_of(&self, version: &Version, is_revoked: bool) -> (VersionState, Option<Withdrawal>) {
        match self.withdrawn.get(version) {
            Some((state, withdrawal)) if !is_revoked || *state == VersionState::Revoked => {
                (*state, Some(withdrawal.clone()))
            }
            _ => (if is_revoked { VersionState::Revoked } else { VersionState::Published }, None),
        }
    }
}
