//! What a registry remembers across skills, and what an operator does about a campaign.

use super::{Swept, bodies, queries};
use crate::{Handle, SkillName, Version};

queries! {
    /// Searches every stored version. Give at least one of the first four; a version must match all that are given.
    pub struct TraceQuery {
        /// A host that any file names, or that the code reaches. Its subdomains match too.
        pub host: Option<String>,
        /// A secret that is declared or read.
        pub secret: Option<String>,
        /// The id of a rule that has a finding.
        pub rule: Option<String>,
        /// Words in a row, whatever their case and punctuation.
        pub passage: Option<String>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
    }
}

bodies! {
    /// A page of the versions that a search found, newest first.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Traced {
        /// At most 200 versions, each with its state now.
        pub items: Vec<Swept>,
        /// Pass this as `cursor` for the next page. Absent on the last one.
        pub next_cursor: Option<String>,
        /// How many versions from before an upgrade have not been scanned again yet, and so were not searched.
        pub unsearched: u64,
    }

    /// Bans a host and its subdomains, so that uploads that name it are rejected.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct NewHostBan {
        /// Such as `example.net`.
        pub host: String,
        /// Shown to the authors of rejected uploads, and to the users of revoked versions.
        pub reason: String,
        /// Also revokes the stored versions that name it.
        #[serde(default)]
        pub revoke: bool,
        /// Lists those versions, and changes nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// A host that uploads may not name.
    pub struct HostBan {
        /// Its subdomains are banned too.
        pub host: String,
        /// Why.
        pub reason: String,
        /// The administrator who banned it.
        pub banned_by: Handle,
        /// When, in epoch milliseconds.
        pub banned_at: i64,
    }

    /// What other public skills say about a version.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Likeness {
        /// The earlier version of another owner that it is a near copy of.
        pub original: Option<Original>,
        /// Its passages that several other skills have too.
        pub passages: Vec<SharedPassage>,
        /// The new skills of its publisher in the day before it, if the account was new and there were many.
        pub burst: Vec<SkillName>,
    }

    /// A version that another is a near copy of.
    pub struct Original {
        /// The skill's name.
        pub name: SkillName,
        /// The version's number.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        /// The user or team that the skill belongs to.
        pub owner: Handle,
    }

    /// A line of a document that several skills have.
    pub struct SharedPassage {
        /// The line, shortened.
        pub text: String,
        /// Some of the other skills.
        pub skills: Vec<SkillName>,
    }
}
