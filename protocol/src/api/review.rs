//! The review queue, decisions and waivers.

use super::{VersionState, bodies, queries};
use crate::{Escalation, Finding, Handle, Hash, Review, Severity, SkillName, Version};

word_enum!(
    /// What a reviewer decides about a version in the queue.
    #[non_exhaustive]
    Verdict, "decision" {
        /// Signs and publishes a held version.
        Approve = "approve",
        /// Turns a held version down. Its author may appeal.
        Reject = "reject",
        /// Takes a published version off the queue.
        Acknowledge = "acknowledge",
    }
);

queries! {
    /// Filters the review queue.
    pub struct QueueQuery {
        /// `held`, `published`, or `rejected` for requests for a second look.
        pub state: Option<String>,
        /// Only what is at least this severe.
        pub severity: Option<String>,
        /// Part of a skill's name, or of a reason such as a rule's id.
        pub q: Option<String>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
    }
}

bodies! {
    /// A version as the review queue shows it.
    pub struct QueueItem {
        /// The skill's name.
        pub name: SkillName,
        /// The version's number.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        /// Its state now. A published version can be in the queue too.
        pub state: VersionState,
        /// How severe the worst of its `reasons` is.
        pub severity: Severity,
        /// The user who uploaded it.
        pub publisher: Handle,
        /// Why it is held, or listed for review.
        pub reasons: Vec<String>,
        /// The author's request for a second look.
        pub appeal: Option<String>,
        /// The last decision on it, if there was one.
        pub review: Option<Review>,
        /// Whether it still waits for a decision.
        pub in_review: bool,
        /// When it was uploaded, in epoch milliseconds.
        pub created_at: i64,
    }

    /// A page of the review queue. Worst first, then oldest first. The counts ignore the filters.
    pub struct Queue {
        /// At most 100 versions that pass the filters.
        pub items: Vec<QueueItem>,
        /// Pass this as `cursor` for the next page. Absent on the last one.
        pub next_cursor: Option<String>,
        /// How many held versions wait.
        pub held: u64,
        /// How many published or yanked versions wait to be acknowledged.
        pub published: u64,
        /// How many rejected versions wait for a second look.
        pub rejected: u64,
    }

    /// What a reviewer needs to judge a version.
    pub struct Case {
        /// The version, and why it needs review.
        #[serde(flatten)]
        pub item: QueueItem,
        /// The last published version before it with nothing open.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub baseline: Option<Version>,
        /// The permissions and capabilities that the baseline lacks.
        pub gains: Vec<Escalation>,
        /// The findings that the baseline lacks, and those that hold the version.
        pub new_findings: Vec<Finding>,
        /// The fingerprints of the `newFindings` that the baseline has too.
        pub repeated: Vec<Hash>,
        /// Notes, waived findings, and those that the baseline has too.
        pub other_findings: Vec<Finding>,
        /// The skill's waivers that are in force.
        pub waivers: Vec<Waiver>,
    }

    /// A reviewer's decision on a version in the queue.
    pub struct Decision {
        /// `approve` or `reject` for a version that is not yet published, and `acknowledge` for one that is.
        pub verdict: Verdict,
        /// The author sees it. An approval's reason is also signed into the release.
        pub reason: String,
    }

    /// An author's request for a second look at a held or rejected version.
    pub struct Appeal {
        /// What to tell the reviewer. It can't be empty.
        pub message: String,
    }

    /// Asks to accept one finding for one skill, which makes it a note.
    pub struct NewWaiver {
        /// The fingerprint of a finding at `warn` or `high` in the version.
        pub fingerprint: Hash,
        /// Why it is acceptable. It can't be empty.
        pub reason: String,
        /// How many days it lasts. With none, it lasts while the content is unchanged.
        pub days: Option<u32>,
    }

    /// A finding that a reviewer accepted for one skill.
    pub struct Waiver {
        /// The finding's fingerprint.
        pub fingerprint: Hash,
        /// The id of the finding's rule.
        pub rule: String,
        /// The file that the finding is in.
        pub path: String,
        /// Who granted it, when and why.
        pub review: Review,
        /// When it ends, in epoch milliseconds. Absent if it lasts while the content is unchanged.
        pub expires_at: Option<i64>,
    }
}
