//! The signed head of the log, and the revocation list that it commits to.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use signed_note::{Note, Signature, Verifier, VerifierList};

use crate::{ContentDigest, Hash, InvalidValue, RegistryKey, Revision, Signer};

/// What a checkpoint says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// How many leaves the log has.
    pub size: u64,
    /// The RFC 6962 root hash of those leaves.
    pub root: Hash,
    /// When it was signed, in epoch milliseconds.
    pub time: i64,
    /// The hash of the revocation list's text.
    pub revocations: Hash,
}

struct NoteKey(RegistryKey);

impl Verifier for NoteKey {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn key_id(&self) -> u32 {
        self.0.number()
    }

    fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        self.0.verifies(message, signature)
    }
}

impl Head {
    /// A C2SP checkpoint, as a signed note.
    pub fn sign(&self, signer: &Signer) -> String {
        self.sign_with(signer, None)
    }

    /// The same, with a further line that commits to the registry's statements.
    #[doc(hidden)]
    pub fn sign_with(&self, signer: &Signer, statements: Option<Revision>) -> String {
        let (key, root) = (signer.key(), BASE64_STANDARD.encode(self.root.as_bytes()));
        let mut text =
            format!("{}\n{}\n{root}\ntime {}\nrevocations {}\n", key.name(), self.size, self.time, self.revocations);
        if let Some(Revision { number, index }) = statements {
            text += &format!("statements {number} {index}\n");
        }
        let signature = Signature::new(key.name().to_owned(), key.number(), signer.sign(text.as_bytes()).to_vec());
        let note = signature.and_then(|signature| Note::new(text.as_bytes(), &[signature]));
        String::from_utf8_lossy(&note.expect("a log name is a valid name in a note").to_bytes()).into_owned()
    }

    /// The head in `checkpoint`, if `key` signed it. Further extension lines are ignored.
    pub(super) fn open(checkpoint: &str, key: &RegistryKey) -> Option<Self> {
        let note = Note::from_bytes(checkpoint.as_bytes()).ok()?;
        let verifiers = VerifierList::new(vec![Box::new(NoteKey(key.clone()))]);
        let (verified, _) = note.verify(&verifiers).ok()?;
        if verified.is_empty() {
            return None;
        }
        let mut lines = std::str::from_utf8(note.text()).ok()?.lines();
        if lines.next()? != key.name() {
            return None;
        }
        let size: u64 = lines.next()?.parse().ok()?;
        if size > super::tree::MOST_LEAVES {
            return None;
        }
        Some(Self {
            size,
            root: Hash::from_bytes(BASE64_STANDARD.decode(lines.next()?).ok()?.try_into().ok()?),
            time: lines.next()?.strip_prefix("time ")?.parse().ok()?,
            revocations: lines.next()?.strip_prefix("revocations ")?.parse().ok()?,
        })
    }
}

/// One line of the revocation list. It names no skill, so the list can be public.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revocation {
    /// One release is revoked.
    Release {
        /// The index of the release's leaf.
        index: u64,
        /// The release's [`statement_hash`](crate::Envelope::statement_hash).
        statement: Hash,
    },
    /// This content is revoked under every name.
    Content(ContentDigest),
}

impl FromStr for Revocation {
    type Err = InvalidValue;

    fn from_str(line: &str) -> Result<Self, InvalidValue> {
        let invalid =
            || InvalidValue::new("revocation", line, "this release doesn't know its kind; upgrade `registry`");
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["release", index, hash] => {
                Ok(Self::Release { index: index.parse().map_err(|_| invalid())?, statement: hash.parse()? })
            }
            ["content", digest] => digest.parse().map(Self::Content),
            _ => Err(invalid()),
        }
    }
}

impl fmt::Display for Revocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release { index, statement } => write!(f, "release {index} {statement}"),
            Self::Content(digest) => write!(f, "content {digest}"),
        }
    }
}

/// Revocations, for looking up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revocations {
    statements: std::collections::BTreeSet<Hash>,
    contents: std::collections::BTreeSet<ContentDigest>,
}

impl Revocations {
    /// Adds the lines of a revocation list.
    pub fn extend(&mut self, list: &str) -> Result<(), InvalidValue> {
        for line in list.lines() {
            match line.parse()? {
                Revocation::Release { statement, .. } => self.statements.insert(statement),
                Revocation::Content(digest) => self.contents.insert(digest),
            };
        }
        Ok(())
    }

    /// Whether it has this revocation. A release is compared by its statement hash alone.
    pub fn has(&self, revocation: &Revocation) -> bool {
        match revocation {
            Revocation::Release { statement, .. } => self.statements.contains(statement),
            Revocation::Content(digest) => self.contents.contains(digest),
        }
    }

    /// Whether the release with this statement hash and content is revoked.
    pub fn covers(&self, statement: Hash, content: ContentDigest) -> bool {
        self.statements.contains(&statement) || self.contents.contains(&content)
    }
}
