//! Publishing, from a person or from CI, and tagging.

use super::{VersionState, bodies, queries};
use crate::{ContentDigest, Finding, Handle, Integrity, RegistryKey, SkillName, Tag, Version};

queries! {
    /// The options of an upload.
    pub struct PublishQuery {
        /// By default, the manifest's name.
        pub name: Option<SkillName>,
        /// By default, the manifest's version; without one, 1.0.0 and then the next patch.
        pub version: Option<String>,
        /// A tag to point at the version.
        pub tag: Option<Tag>,
        /// A team of yours to own a new skill. By default, you own it.
        pub owner: Option<Handle>,
        /// Used when the manifest has no category.
        pub category: Option<String>,
        /// What changed, in a line. It is shown, but not signed or mirrored.
        pub changelog: Option<String>,
        /// Makes the skill private to its owner.
        pub private: bool,
        /// With `authorSignature`, the author's own signature of the name, version and content digest.
        pub author_key: Option<RegistryKey>,
        /// The signature by `authorKey`, in base64.
        pub author_signature: Option<String>,
        /// The outside source that it is copied from. Such a version is always held for review.
        pub import_source: Option<String>,
        /// The commit, digest or version at `importSource`.
        pub import_revision: Option<String>,
        /// For an administrator: publishes it for the upstream with this id, as `upstream-sync`.
        pub upstream: Option<i64>,
        /// Holds a new version for review, whatever the scan finds.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub for_review: bool,
        /// Checks everything and stores nothing.
        pub dry_run: bool,
    }
}

bodies! {
    /// The outcome of an upload that was not rejected, or of a dry run.
    pub struct Published {
        /// The skill's name.
        pub name: SkillName,
        /// The number that it was given, or if it is `unchanged`, the one that it had.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        /// `published` or `held` for a new version. An unchanged one keeps its state.
        pub state: VersionState,
        /// True when this content was already there.
        pub unchanged: bool,
        /// Whether the skill is private now. Asking for that takes effect even if the content is unchanged.
        pub private: bool,
        /// The digest of the stored archive, which the registry packs itself.
        pub integrity: Integrity,
        /// The digest of its files, which survives repacking.
        pub content_digest: ContentDigest,
        /// The author's key, if the stored version is signed with one.
        pub signer: Option<RegistryKey>,
        /// What the scan found, worst first.
        pub findings: Vec<Finding>,
        /// Why it is held, or listed for review.
        pub reasons: Vec<String>,
        /// What the author should know, such as that another client can't read the skill.
        #[serde(default)]
        pub warnings: Vec<String>,
    }

    /// A change to a skill's owner or visibility. What is left out stays as it is.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct SkillChange {
        /// The user or team to transfer it to.
        pub owner: Option<Handle>,
        /// True makes it private, and false public.
        pub private: Option<bool>,
    }

    /// A CI workflow that may publish a skill with no stored secret.
    pub struct TrustedPublisher {
        /// The CI provider's OpenID Connect issuer URL. It must be one that the operator allows.
        pub issuer: String,
        /// The `aud` claim that the job's token must have.
        pub audience: String,
        /// `owner/repository`, or GitLab's project path.
        pub repository: String,
        /// The workflow's path in the repository.
        pub workflow: String,
        /// Limits it to these refs, as in `refs/tags/v*`.
        pub git_ref: Option<String>,
    }

    /// Narrows which of a trusted workflow's jobs may publish. Start from `default`.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct PublisherLimits {
        /// Only jobs that run in this deployment environment.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub environment: Option<String>,
        /// Those of `pull_request_target` and `workflow_run` that may publish. A stranger's pull request can start both.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub allowed_events: Vec<String>,
    }


    /// A trusted publisher that a skill has.
    pub struct PublisherEntry {
        /// Names the entry, as when removing it.
        pub id: String,
        /// Who set it up. The job publishes as them, for as long as they may.
        pub user: Handle,
        /// The workflow that is trusted.
        #[serde(flatten)]
        pub publisher: TrustedPublisher,
    }

    /// Trades a CI job's OpenID Connect token for a registry token.
    pub struct CiLogin {
        /// The skill to publish. It must have the job as a trusted publisher.
        pub name: SkillName,
        /// The job's OpenID Connect token.
        pub id_token: String,
    }

    /// A token that lets a CI job publish one skill.
    pub struct CiToken {
        /// The bearer token.
        pub token: String,
        /// When it stops working, in epoch milliseconds. It lasts 15 minutes.
        pub expires_at: i64,
    }

    /// A skill's new name.
    pub struct NewName {
        /// It must be free.
        pub name: SkillName,
    }

    /// Where to point a tag.
    pub struct TagTarget {
        /// A version that is published, and not yanked or revoked.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
    }
}

/// A [`TrustedPublisher`] or a [`PublisherEntry`], with its limits.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WithLimits<T> {
    /// What every release reads.
    #[serde(flatten)]
    pub body: T,
    /// Release 0.1.0 ignores these.
    #[serde(flatten)]
    pub limits: PublisherLimits,
}

impl<T> WithLimits<T> {
    /// Puts the two together.
    pub fn new(body: T, limits: PublisherLimits) -> Self {
        Self { body, limits }
    }
}
