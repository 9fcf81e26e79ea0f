//! What a reader has verified of one log, and the checks that take it further.

use serde::{Deserialize, Serialize};

use super::leaf::rotation_text;
use super::{Event, Head, Inclusion, Leaf, LeafHashes, Revocations, tree};
use crate::{Envelope, Hash, RegistryKey, Selector, SkillName, VerifiedRelease, VerifyError};

/// A log as a server shows it. None of it is believed until [`LogState::advance`] has checked it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LogView {
    /// A C2SP signed note.
    pub checkpoint: String,
    /// The revocation list. It is left out for a reader who sent its hash.
    pub revocations: Option<String>,
    /// Every key rotation, oldest first.
    pub rotations: Vec<Inclusion>,
    /// The proof that the head extends the size that the reader sent.
    pub consistency: Vec<Hash>,
    /// For a reader who sent `hashesFrom`: up to 10,000 leaf hashes, from that index on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hashes: Option<Vec<Hash>>,
}

/// A key, and the part of the log that it signs for: from `start` until the next key's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct KeyPeriod {
    key: RegistryKey,
    /// The index of the first leaf that is this key's. It is 0 for the oldest key that the reader has been shown.
    start: u64,
}

/// A log's keys, its newest head, and every revocation ever seen in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogState {
    keys: Vec<KeyPeriod>,
    head: Option<Head>,
    /// The note that `head` is from. Two that disagree prove a fork to anyone.
    checkpoint: String,
    revoked: Revocations,
}

/// The keys that `rotations` lead through, of which `pinned` must be one.
fn key_periods(pinned: &RegistryKey, rotations: &[Inclusion]) -> Result<Vec<KeyPeriod>, VerifyError> {
    let mut keys: Vec<KeyPeriod> = Vec::new();
    for Inclusion { index, leaf, .. } in rotations {
        let Event::Rotate { from, to, signature } = Leaf::parse(leaf)?.event else { return Err(VerifyError::Rotation) };
        if keys.is_empty() {
            keys.push(KeyPeriod { key: (*from).clone(), start: 0 });
        }
        let follows = keys.last().is_some_and(|last| last.key == *from && last.start <= *index);
        if !follows || to.name() != from.name() || !from.verifies_text(&rotation_text(*index, &to), &signature) {
            return Err(VerifyError::Rotation);
        }
        keys.push(KeyPeriod { key: *to, start: index.saturating_add(1) });
    }
    if keys.is_empty() {
        keys.push(KeyPeriod { key: pinned.clone(), start: 0 });
    }
    if keys.iter().any(|period| period.key == *pinned) { Ok(keys) } else { Err(VerifyError::Checkpoint) }
}

/// Whether `shown` has all the `known` keys, in their places. It may also have earlier ones: a head doesn't say how
/// many rotations there were, so whoever showed the known keys could have left the first rotations out.
fn continues(shown: &[KeyPeriod], known: &[KeyPeriod]) -> bool {
    let Some((oldest, later)) = known.split_first() else { return true };
    let place = shown.iter().position(|period| period.key == oldest.key);
    place.is_some_and(|place| shown[place + 1..].starts_with(later))
}

impl LogState {
    /// The newest head that was verified. None before the first, and after a [`reset`](Self::reset).
    pub fn head(&self) -> Option<&Head> {
        self.head.as_ref()
    }

    /// Every revocation ever seen in this log.
    pub fn revoked(&self) -> &Revocations {
        &self.revoked
    }

    /// Every key that the log has had, oldest first.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &RegistryKey> {
        self.keys.iter().map(|period| &period.key)
    }

    /// Forgets the keys and the head. Revocations stay in force.
    pub fn reset(&mut self) {
        *self = Self { revoked: std::mem::take(&mut self.revoked), ..Self::default() };
    }

    /// Checks `view` against the pinned key and all that is known, learns from it, and gives its head. After an error,
    /// nothing has changed.
    ///
    /// A mirror or a bundle `may_lag`: its head may be smaller than the known one, which then stays. Nothing under such
    /// a head may be believed until [`check_prefix`](Self::check_prefix) has passed it.
    pub fn advance(&mut self, pinned: &RegistryKey, view: &LogView, may_lag: bool) -> Result<Head, VerifyError> {
        self.advance_if(pinned, view, may_lag, |new, old| tree::extends(new, old, &view.consistency))
    }

    /// Checks that `head` is the known head, or an earlier state of that same log. Only `hashes` of the whole known log
    /// can show the latter, since whoever is behind doesn't have the later leaves.
    pub fn check_prefix(&self, head: &Head, hashes: &LeafHashes) -> Result<(), VerifyError> {
        let Some(known) = &self.head else { return Ok(()) };
        if (head.size, head.root) == (known.size, known.root) {
            Ok(())
        } else if !hashes.lead_to(known) {
            Err(VerifyError::Unproven { seen: known.size, shown: head.size })
        } else if head.size < known.size && hashes.lead_to(head) {
            Ok(())
        } else {
            Err(VerifyError::Fork)
        }
    }

    /// Like [`advance`](Self::advance), with another way to tell that a larger head `extends` the known one.
    pub(crate) fn advance_if(
        &mut self,
        pinned: &RegistryKey,
        view: &LogView,
        may_lag: bool,
        extends: impl Fn(&Head, &Head) -> bool,
    ) -> Result<Head, VerifyError> {
        let is_retired = |key| Head::open(&view.checkpoint, key).is_some();
        if self.keys().rev().skip(1).any(is_retired) {
            return Err(VerifyError::RetiredKey);
        }
        let keys = key_periods(pinned, &view.rotations)?;
        let head =
            keys.last().and_then(|newest| Head::open(&view.checkpoint, &newest.key)).ok_or(VerifyError::Checkpoint)?;
        if !view.rotations.iter().all(|rotation| rotation.is_under(&head)) {
            return Err(VerifyError::Rotation);
        }
        if !continues(&keys, &self.keys) {
            return Err(VerifyError::Fork);
        }
        let list_hash = view.revocations.as_ref().map(Hash::of).or(self.head.map(|known| known.revocations));
        if list_hash != Some(head.revocations) {
            return Err(VerifyError::Revocations);
        }
        let has_known_key = keys.last().map(|newest| &newest.key) == self.keys().last();
        let is_newer = match self.head {
            None => true,
            Some(known) if head.size < known.size && may_lag && has_known_key => false,
            Some(known) if head.size < known.size => {
                return Err(VerifyError::Rollback { seen: known.size, shown: head.size });
            }
            Some(known)
                if head.size == known.size && (head.root, head.revocations) == (known.root, known.revocations) =>
            {
                head.time > known.time
            }
            Some(known) if head.size > known.size && extends(&head, &known) => true,
            Some(_) => return Err(VerifyError::Fork),
        };

        if let Some(list) = &view.revocations {
            let mut revoked = self.revoked.clone();
            revoked.extend(list).map_err(|error| VerifyError::Leaf(error.to_string()))?;
            self.revoked = revoked;
        }
        self.keys = keys;
        if is_newer {
            (self.head, self.checkpoint) = (Some(head), view.checkpoint.clone());
        }
        Ok(head)
    }

    /// Verifies a release against the key in force at the index of its leaf, and that the leaf names it. The caller
    /// must know that the leaf is in the log.
    pub(crate) fn verify_at(
        &self,
        index: u64,
        leaf: &Leaf,
        envelope: Envelope,
    ) -> Result<VerifiedRelease, VerifyError> {
        let Event::Release { name, version, statement } = &leaf.event else { return Err(VerifyError::NotLogged) };
        let period = self.keys.iter().rfind(|period| period.start <= index).ok_or(VerifyError::NotLogged)?;
        if *statement != envelope.statement_hash() {
            return Err(VerifyError::NotLogged);
        }
        VerifiedRelease::verify(envelope, &period.key, name, &version.clone().into()).map_err(|error| match error {
            VerifyError::Signature if self.keys.len() > 1 => VerifyError::RetiredKey,
            other => other,
        })
    }

    /// Verifies that a release is the one that was asked for, and is under a `head` that [`advance`](Self::advance)
    /// gave. It may still be revoked.
    pub fn admit(
        &self,
        head: &Head,
        envelope: Envelope,
        inclusion: Option<&Inclusion>,
        name: &SkillName,
        selector: &Selector,
    ) -> Result<VerifiedRelease, VerifyError> {
        let key = self.keys().rfind(|key| envelope.open(key).is_ok()).ok_or(VerifyError::Signature)?;
        VerifiedRelease::verify(envelope.clone(), key, name, selector)?;
        let Some(inclusion) = inclusion else { return Err(VerifyError::NotLogged) };
        if !inclusion.is_under(head) {
            return Err(VerifyError::NotLogged);
        }
        self.verify_at(inclusion.index, &Leaf::parse(&inclusion.leaf)?, envelope)
    }

    /// Verifies a stored release, with no proof, against any key of the log. It also says whether that key is retired:
    /// such a release may be believed only if it was once admitted.
    pub fn recall(
        &self,
        pinned: &RegistryKey,
        envelope: Envelope,
        name: &SkillName,
        selector: &Selector,
    ) -> Result<(VerifiedRelease, bool), VerifyError> {
        let keys: Vec<_> =
            if self.keys().any(|key| key == pinned) { self.keys().rev().collect() } else { vec![pinned] };
        let age = keys.iter().position(|key| envelope.open(key).is_ok()).ok_or(VerifyError::Signature)?;
        Ok((VerifiedRelease::verify(envelope, keys[age], name, selector)?, age > 0))
    }
}
