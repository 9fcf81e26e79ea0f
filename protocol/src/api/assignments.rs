//! Assignments, the served policy, central approvals, and the request that a machine learns of them by.

use super::{CheckIn, FleetChange, HeadQuery, bodies};
use crate::{Audience, Disclosure, Handle, Hash, LogView, SkillName};

bodies! {
    /// A collection that is given to an audience.
    pub struct Assignment {
        /// The collection.
        pub collection: SkillName,
        /// `everyone`, `team:NAME` or `user:NAME`.
        pub audience: Audience,
        /// Who assigned it. A mirror doesn't know.
        pub assigned_by: Option<Handle>,
        /// When, in epoch milliseconds. A mirror doesn't know.
        pub assigned_at: Option<i64>,
    }

    /// What a change to the assignments or the policy did, or would do.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct Effect {
        /// False if it was so already.
        pub changed: bool,
        /// What the caller should know, such as that some of the audience may not read a skill.
        pub warnings: Vec<String>,
        /// For a dry run, what would change on the machines that you may see. Absent if the registry takes no check-ins.
        pub machines: Option<Vec<FleetChange>>,
    }

    /// One version of the served policy.
    pub struct ServedPolicy {
        /// It counts up from 1.
        pub number: i64,
        /// JSON5, in the shape of `skills.config.json5`.
        pub text: String,
        /// Who set it.
        pub set_by: Handle,
        /// When, in epoch milliseconds.
        pub set_at: i64,
    }

    /// Replaces the served policy.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct NewPolicy {
        /// JSON5, in the shape of `skills.config.json5`. At most 64 KiB.
        pub text: String,
        /// Checks it, and stores nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Approves a published version for those who let reviewers approve for them.
    pub struct Endorsement {
        /// All who may read the skill see it.
        pub reason: String,
    }

    /// Gives a mirror's own user or team what the origin assigns to an audience.
    pub struct AudienceMapping {
        /// The user or team on the mirror.
        pub account: Handle,
        /// A team or a user at the origin.
        pub audience: Audience,
    }

    /// What a machine knows already.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct SyncRequest {
        /// What it has seen of the log.
        pub log: HeadQuery,
        /// The `tag` of the last reply. If that still holds, the statements are left out.
        pub tag: Option<Hash>,
        /// The collections that its projects follow, at most 200.
        pub collections: Vec<SkillName>,
        /// The skills that it keeps up to date, at most 2,000.
        pub skills: Vec<SkillName>,
        /// The `wholeTo` of the last reply.
        pub since: u64,
        /// Says that a head from the last two seconds will do, and that leaf hashes may be left out.
        pub patient: bool,
        /// For a registry that has said that it takes check-ins.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub check_in: Option<CheckIn>,
    }

    /// What is new for a machine. Only `log`, and `statements` through it, are signed.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct SyncReply {
        /// The log's head.
        pub log: LogView,
        /// Stands for the statements that this user is shown. Absent if a mirror lacks those of its head.
        pub tag: Option<Hash>,
        /// The policy, this user's assignments, and the collections that those or the request name.
        pub statements: Option<Disclosure>,
        /// The audiences that the user is in.
        pub audiences: Vec<Audience>,
        /// Whether a mirror lacks some of the user's statements, so that nothing should be removed.
        pub incomplete: bool,
        /// Whether any of the request's skills may have changed after `since`.
        pub changed: bool,
        /// The log size up to which the server has every change.
        pub whole_to: u64,
        /// Whether it takes this user's check-ins.
        pub fleet: bool,
        /// Whether it lacks the report that the check-in stands for.
        pub wants_report: bool,
    }
}
