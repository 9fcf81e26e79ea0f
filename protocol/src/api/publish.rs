//! Publishing, from a person or from CI, and tagging.

use super::{VersionState, bodies, queries};
use crate::{ContentDigest, Finding, Handle, Integrity, RegistryKey, SkillName, Tag, Version};

queries! {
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
        pub author_signature: Option<String>,
        /// The outside source that it is copied from. Such a version is always held for review.
        pub import_source: Option<String>,
        pub import_revision: Option<String>,
        /// Checks everything and stores nothing.
        pub dry_run: bool,
    }
}

bodies! {
    pub struct Published {
        pub name: SkillName,
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        pub state: VersionState,
        /// True when this content was already there.
        pub unchanged: bool,
        /// Whether the skill is private now. Asking for that takes effect even if the content is unchanged.
        pub private: bool,
        pub integrity: Integrity,
        pub content_digest: ContentDigest,
        /// The author's key, if the stored version is signed with one.
        pub signer: Option<RegistryKey>,
        pub findings: Vec<Finding>,
        /// Why it is held, or listed for review.
        pub reasons: Vec<String>,
        /// What the author should know, such as that another client can't read the skill.
        #[serde(default)]
        pub warnings: Vec<String>,
    }

    /// What is left out stays as it is.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct SkillChange {
        pub owner: Option<Handle>,
        pub private: Option<bool>,
    }

    /// A CI workflow that may publish a skill with no stored secret.
    pub struct TrustedPublisher {
        /// One that the operator allows.
        pub issuer: String,
        pub audience: String,
        /// `owner/repository`, or GitLab's project path.
        pub repository: String,
        /// The workflow's path in the repository.
        pub workflow: String,
        /// Limits it to these refs, as in `refs/tags/v*`.
        pub git_ref: Option<String>,
    }

    pub struct PublisherEntry {
        pub id: String,
        /// Who set it up. The job publishes as them, for as long as they may.
        pub user: Handle,
        #[serde(flatten)]
        pub publisher: TrustedPublisher,
    }

    pub struct CiLogin {
        pub name: SkillName,
        /// The job's OpenID Connect token.
        pub id_token: String,
    }

    pub struct CiToken {
        pub token: String,
        pub expires_at: i64,
    }

    pub struct TagTarget {
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
    }
}
