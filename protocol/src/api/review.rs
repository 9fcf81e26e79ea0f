//! The review queue, decisions and waivers.

use super::{VersionState, bodies, queries};
use crate::{Escalation, Finding, Handle, Hash, Review, Severity, SkillName, Version};

word_enum!(
    #[non_exhaustive]
    Verdict, "decision" {
        /// Signs and publishes a held version.
        Approve = "approve",
        Reject = "reject",
        /// Takes a published version off the queue.
        Acknowledge = "acknowledge",
    }
);

queries! {
    pub struct QueueQuery {
        /// `held`, `published`, or `rejected` for requests for a second look.
        pub state: Option<String>,
        /// Only what is at least this severe.
        pub severity: Option<String>,
        /// Part of a skill's name, or of a reason such as a rule's id.
        pub q: Option<String>,
        pub cursor: Option<String>,
    }
}

bodies! {
    pub struct QueueItem {
        pub name: SkillName,
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        pub state: VersionState,
        pub severity: Severity,
        pub publisher: Handle,
        pub reasons: Vec<String>,
        /// The author's request for a second look.
        pub appeal: Option<String>,
        pub review: Option<Review>,
        pub in_review: bool,
        pub created_at: i64,
    }

    /// Worst first, then oldest first. The counts ignore the filters.
    pub struct Queue {
        pub items: Vec<QueueItem>,
        pub next_cursor: Option<String>,
        pub held: u64,
        pub published: u64,
        pub rejected: u64,
    }

    /// What a reviewer needs to judge a version.
    pub struct Case {
        #[serde(flatten)]
        pub item: QueueItem,
        /// The last published version before it with nothing open.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub baseline: Option<Version>,
        /// The permissions and capabilities that the baseline lacks.
        pub gains: Vec<Escalation>,
        /// Those that the baseline lacks, and those that hold the version.
        pub new_findings: Vec<Finding>,
        /// The fingerprints of the `newFindings` that the baseline has too.
        pub repeated: Vec<Hash>,
        /// Notes, waived findings, and those that the baseline has too.
        pub other_findings: Vec<Finding>,
        pub waivers: Vec<Waiver>,
    }

    pub struct Decision {
        pub verdict: Verdict,
        /// The author sees it. An approval's reason is also signed into the release.
        pub reason: String,
    }

    pub struct Appeal {
        pub message: String,
    }

    pub struct NewWaiver {
        pub fingerprint: Hash,
        pub reason: String,
        /// With none, it lasts while the content is unchanged.
        pub days: Option<u32>,
    }

    pub struct Waiver {
        pub fingerprint: Hash,
        pub rule: String,
        pub path: String,
        pub review: Review,
        pub expires_at: Option<i64>,
    }
}
