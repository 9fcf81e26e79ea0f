//! The statement that a registry signs for each version, and its verification.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Attribution, ContentDigest, Envelope, Handle, Hash, Integrity, RegistryKey, Report, Selector, Severity, Signer,
    SkillName, Version,
};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:skill-registry:release:v1";

/// Everything that a registry vouches for when it publishes a version. It may gain fields, as a reply may.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// The registry's log name.
    pub registry: String,
    /// The skill's name.
    pub name: SkillName,
    /// The version's number.
    pub version: Version,
    /// The digest of the archive's bytes.
    pub integrity: Integrity,
    /// The digest of its files, which survives repacking.
    pub content_digest: ContentDigest,
    /// The archive's length in bytes.
    pub size: u64,
    /// The user or team that owned the skill when this was signed.
    pub owner: Handle,
    /// Epoch milliseconds.
    pub published_at: i64,
    /// The registry's scan when it signed.
    pub report: Report,
    /// The severities that the operator's policy changed, by rule id.
    pub overrides: BTreeMap<String, Severity>,
    /// The fingerprints of the findings that a reviewer accepted.
    pub waivers: BTreeSet<Hash>,
    /// Present when the version was held, then approved.
    pub review: Option<Review>,
    /// Its author's signature, CI job or import source, where it has one.
    pub attribution: Attribution,
}

/// A reviewer's decision.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Review {
    /// The user who decided.
    pub reviewer: Handle,
    /// Why, in their words.
    pub reason: String,
    /// When, in epoch milliseconds.
    pub decided_at: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement<P> {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Subject>,
    predicate_type: String,
    predicate: P,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, Hash>,
}

impl Release {
    /// Wraps it in an in-toto statement, and signs that as a DSSE envelope.
    pub fn sign(&self, signer: &Signer) -> Envelope {
        let statement = Statement {
            kind: STATEMENT_TYPE.to_owned(),
            subject: vec![self.subject()],
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: self,
        };
        Envelope::seal(&serde_json::to_vec(&statement).expect("a release has only string keys"), signer)
    }

    fn subject(&self) -> Subject {
        Subject { name: self.label(), digest: [("sha256".to_owned(), self.integrity.hash())].into() }
    }

    /// `name@version`.
    pub fn label(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }
}

/// Why a release, its archive or its log can't be believed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// No key of the log signed the envelope.
    #[error("the release has no valid signature by the pinned key")]
    Signature,
    /// The signed payload is not a release that can be read. The text says why.
    #[error("the signed statement is not a release that this version can read: {0}")]
    Statement(String),
    /// The release names this log, which is not the key's.
    #[error("the release was signed for the registry `{}`", crate::visible(.0))]
    OtherRegistry(String),
    /// The release is for another skill, or for a version that was not asked for.
    #[error("asked for {asked}, but the signed release is {signed}")]
    OtherRelease {
        /// What was wanted, as `name@selector`.
        asked: String,
        /// What the release is, as `name@version`.
        signed: String,
    },
    /// The archive is not the one that was expected.
    #[error("the archive's digest is {actual}, but {expected} was expected")]
    Integrity {
        /// The digest that it should have.
        expected: Integrity,
        /// The digest of the bytes that came.
        actual: Integrity,
    },
    /// The unpacked files don't have the signed content digest.
    #[error("the archive's files are not the ones that the release names")]
    Content,
    /// The author's signature in the release doesn't verify.
    #[error("the author's signature is not for this name, version and content")]
    Author,
    /// The head is not signed by the newest key, or the pinned key is not among the log's keys.
    #[error("the log's head has no valid signature by the pinned key, or by one that it signed in")]
    Checkpoint,
    /// The chain of key rotations is broken, or one of them is not under the head.
    #[error("a key rotation is not signed by the key before it, or is not in the log")]
    Rotation,
    /// A head or a release is signed by a key that was not in force for it.
    #[error("the signature is by a retired key, or not by the key in force at its place in the log")]
    RetiredKey,
    /// The log, or its chain of keys, contradicts what was seen before.
    #[error("the log has forked: it doesn't continue the one that was seen before")]
    Fork,
    /// The log is shorter than it was, and its source is not allowed to lag.
    #[error("the log has gone back, from {seen} entries to {shown}")]
    Rollback {
        /// The size of the known head.
        seen: u64,
        /// The size of the head that was shown.
        shown: u64,
    },
    /// The revocation list is missing, or doesn't have the hash in the head.
    #[error("the revocation list is not the one that the log's head commits to")]
    Revocations,
    /// The release has no valid inclusion proof, or the leaf is for another release.
    #[error("the release is not in the registry's log")]
    NotLogged,
    /// A leaf, or a line of the revocation list, can't be read. The text says why.
    #[error("the log has an entry that this version can't read: {0}")]
    Leaf(String),
    /// Leaves or their hashes don't lead to the head's root.
    #[error("the log's entries are not the ones that its head was signed over")]
    Leaves,
    /// A shorter log than the known one, and no leaf hashes to tell whether it is the same history.
    #[error("it has {shown} of the {seen} log entries seen before, and nothing here can prove that they are the same")]
    Unproven {
        /// The size of the known head.
        seen: u64,
        /// The size of the head that was shown.
        shown: u64,
    },
    /// The policy, an assignment or a collection is not what the head commits to. The text says why.
    #[error("its policy and assignments can't be verified: {}", crate::visible(.0))]
    Assignments(String),
    /// The head commits to an earlier revision of those than one that was seen before.
    #[error("its policy and assignments are older than the ones that were seen before")]
    OldAssignments,
}

impl VerifyError {
    /// The next step.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Statement(_) | Self::Leaf(_) => {
                "upgrade this program; if it is current, tell the registry's operator"
            }
            Self::OldAssignments => {
                "the ones that you have stay in force; if this lasts, tell the operator, who after a restore must set the policy again"
            }
            Self::Unproven { .. } => {
                "use a newer bundle or mirror, or run `registry log verify` once where the registry is in reach"
            }
            _ => "tell the registry's operator: its data, or the connection to it, may have been tampered with",
        }
    }
}

/// A release that the pinned key signed, and that is the one that was asked for.
#[derive(Debug, Clone)]
pub struct VerifiedRelease {
    release: Release,
    envelope: Envelope,
}

impl VerifiedRelease {
    pub(crate) fn verify(
        envelope: Envelope,
        key: &RegistryKey,
        name: &SkillName,
        selector: &Selector,
    ) -> Result<Self, VerifyError> {
        let unreadable = |error: serde_json::Error| VerifyError::Statement(error.to_string());
        let statement: Statement<serde_json::Value> =
            serde_json::from_slice(&envelope.open(key)?).map_err(unreadable)?;
        if statement.kind != STATEMENT_TYPE || statement.predicate_type != PREDICATE_TYPE {
            return Err(VerifyError::Statement(format!("its type is {}", statement.predicate_type)));
        }
        let release = Release::deserialize(statement.predicate).map_err(unreadable)?;
        if statement.subject != [release.subject()] {
            return Err(VerifyError::Statement("its subject and its predicate disagree".to_owned()));
        }
        if release.registry != key.name() {
            return Err(VerifyError::OtherRegistry(release.registry));
        }
        if release.name != *name || !selector.allows(&release.version) {
            return Err(VerifyError::OtherRelease { asked: format!("{name}@{selector}"), signed: release.label() });
        }
        if let Some(author) = &release.attribution.author
            && !author.is_for(name, &release.version, release.content_digest)
        {
            return Err(VerifyError::Author);
        }
        Ok(Self { release, envelope })
    }

    /// The signed form, to store or pass on.
    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    /// Checks that `bytes` are the archive that this release names.
    pub fn verify_archive(&self, bytes: Vec<u8>) -> Result<VerifiedArchive, VerifyError> {
        let actual = Integrity::of(&bytes);
        if actual != self.integrity {
            return Err(VerifyError::Integrity { expected: self.integrity, actual });
        }
        Ok(VerifiedArchive { release: self.clone(), bytes })
    }
}

impl std::ops::Deref for VerifiedRelease {
    type Target = Release;

    fn deref(&self) -> &Release {
        &self.release
    }
}

/// An archive whose digest a verified release names. Only this is ever unpacked.
#[derive(Debug)]
pub struct VerifiedArchive {
    release: VerifiedRelease,
    bytes: Vec<u8>,
}

impl VerifiedArchive {
    /// The release that names this archive.
    pub fn release(&self) -> &VerifiedRelease {
        &self.release
    }

    /// The zip file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
