//! What machines report, and what a registry makes of it. All of it is the machines' own word.

use super::{bodies, queries};
use crate::{ContentDigest, Handle, Inclusion, LogView, Selector, Version};

bodies! {
    /// One skill on a machine.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct ReportedSkill {
        /// Its name. An unmanaged skill's can be any text.
        pub name: String,
        /// Absent for an unmanaged skill.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub version: Option<Version>,
        /// That of its release, or for an unmanaged skill, of its files.
        pub content_digest: Option<ContentDigest>,
        /// Where an agent can find it: `active`, `modified`, `revoked`, `unmanaged`, `unsigned`, or perhaps `lost`. Where none can:
        /// `quarantined`, `denied`, `disabled` or `pending`.
        pub state: String,
        /// Whether it is there because it is assigned.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub assigned: bool,
        /// The folder names of the projects that have it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub projects: Vec<String>,
        /// What its scripts were granted, each as `KIND` or `KIND:NAME`. It has no secret's value, and no path.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub granted: Vec<String>,
    }

    /// What a machine has.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct MachineReport {
        /// Its host name, unless its user chose another.
        pub label: String,
        /// The version of its `registry`.
        pub client: String,
        /// Whether this registry manages it.
        pub managed: bool,
        /// The agents that have its hooks.
        pub hooks: Vec<String>,
        /// At most 2,000.
        pub skills: Vec<ReportedSkill>,
        /// How many more it has.
        #[serde(default)]
        pub left_out: u32,
    }

    /// A machine's word that it is there, and what it has applied.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct CheckIn {
        /// The format's version: 1.
        pub version: u32,
        /// A random id, of 32 hex digits.
        pub machine: String,
        /// When it was made, in epoch milliseconds.
        pub made_at: i64,
        /// The size of the log's head that it has applied.
        pub log_size: u64,
        /// The revision of the policy and assignments that it has applied. 0 for none.
        pub revision: u64,
        /// Stands for its report, which need not be sent again while this is the same.
        pub digest: String,
        /// Absent from the check-in that goes with a sync's request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub report: Option<MachineReport>,
    }

    /// A machine, as it last reported.
    #[non_exhaustive]
    pub struct Machine {
        /// Its id. Two users' machines with one id are two machines.
        pub machine: String,
        /// Whose token it used.
        pub user: Handle,
        /// When it first reported, in epoch milliseconds.
        pub first_seen: i64,
        /// When it last checked in. In a large fleet this can be two minutes behind.
        pub last_seen: i64,
        /// The size of the log's head that it had applied.
        pub log_size: u64,
        /// The revision of the policy and assignments that it had applied.
        pub revision: u64,
        /// The skills on its disk that are revoked now, each as `NAME@VERSION` or a folder's name.
        pub revoked: Vec<String>,
        /// Its report, without the skills that you may not read.
        #[serde(flatten)]
        pub report: MachineReport,
    }

    /// One version, or one unmanaged content, across the fleet.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct FleetSkill {
        /// For unmanaged content, the first of its folders' names.
        pub name: String,
        /// Absent for unmanaged content.
        pub version: Option<String>,
        /// The digest of its files.
        pub content_digest: Option<ContentDigest>,
        /// How many machines have it.
        pub machines: u64,
        /// Whether it is revoked.
        pub revoked: bool,
        /// For unmanaged content, the `NAME@VERSION` of a release with the same files.
        pub release: Option<String>,
    }

    /// What revoking a version would hit.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Impact {
        /// How many machines have it where an agent can find it. Absent if the registry takes no check-ins.
        pub machines: Option<u64>,
        /// How many users those belong to.
        pub users: Option<u64>,
        /// The assignments that give it now, by their range.
        pub assignments: Vec<Fallback>,
    }

    /// What some assignments would give in place of a revoked version.
    pub struct Fallback {
        /// Their range.
        pub range: Selector,
        /// How many have that range.
        pub count: u64,
        /// Absent if no other version fits.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub version: Option<Version>,
    }

    /// One machine's time with a revoked version.
    pub struct Exposure {
        /// The machine's id.
        pub machine: String,
        /// Its user.
        pub user: Handle,
        /// Its label.
        pub label: String,
        /// When it first reported the version, in epoch milliseconds.
        pub from: i64,
        /// When it reported that the version had gone. Absent while it has not.
        pub until: Option<i64>,
        /// When it last checked in.
        pub last_seen: i64,
        /// All that the skill was granted there in that time.
        pub granted: Vec<String>,
    }

    /// A revocation, and how far it has got among the machines that you may see.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Incident {
        /// The skill.
        pub name: String,
        /// The revoked version.
        pub version: String,
        /// The digest of its files.
        pub content_digest: Option<ContentDigest>,
        /// Why it was revoked, if that is known.
        pub reason: Option<String>,
        /// When, in epoch milliseconds. A mirror that lacks the leaf gives when it learned of it.
        pub revoked_at: i64,
        /// How many machines have ever reported it.
        pub machines: u64,
        /// How many users those belong to.
        pub users: u64,
        /// How many of the machines still had it when they last reported.
        pub exposed: u64,
        /// How many of those have not been seen since the revocation.
        pub unseen: u64,
        /// How many machines' records were deleted, or expired, while they had it.
        pub forgotten: u64,
        /// Each thing that it was granted, and on how many machines.
        pub granted: std::collections::BTreeMap<String, u64>,
        /// Each time at which the number of exposed machines changed, and that number.
        pub timeline: Vec<(i64, u64)>,
        /// The machines, the exposed ones first.
        pub exposures: Vec<Exposure>,
    }

    /// An incident, with what proves its revocation.
    pub struct Evidence {
        /// The format's version: 1.
        pub format: u32,
        /// Who exported it. It covers the machines that they may see.
        pub exported_by: Handle,
        /// The machines' own word, which nobody signed.
        pub incident: Incident,
        /// The signed head at the time of the export, and the revocation list that it commits to.
        pub log: LogView,
        /// The skill's leaves that revoke this version, each with its proof.
        pub revocation: Vec<Inclusion>,
    }

    /// What a change of policy or assignment would do to one skill.
    pub struct FleetChange {
        /// `install`, `change`, `remove`, `take out`, `put back`, `refuse`, or other words that go before the skill.
        pub action: String,
        /// The skill, with the version that is meant.
        pub skill: String,
        /// On how many machines.
        pub count: u64,
        /// The first 100 of them, each as `USER: LABEL`.
        pub machines: Vec<String>,
    }
}

queries! {
    /// Chooses machines. All filters must hold.
    pub struct FleetQuery {
        /// Only those that report this `NAME` or `NAME@VERSION`, or content with this digest.
        pub skill: Option<String>,
        /// With `skill`, only where it has this state. By default, any in which an agent can find it.
        pub state: Option<String>,
        /// Only those that were last seen with a revoked skill on disk.
        pub revoked: bool,
        /// Only those that have not been seen for this long, as in `7d`.
        pub stale: Option<String>,
        /// Only those on which no agent has hooks.
        pub unhooked: bool,
        /// Only this user's.
        pub user: Option<String>,
        /// Only those with this text in their label, or with this id.
        pub q: Option<String>,
        /// From the last page.
        pub cursor: Option<String>,
    }

    /// Chooses what to count across the fleet.
    pub struct FleetSkillQuery {
        /// `in-use` (the default), `unmanaged` or `pending`.
        pub kind: Option<String>,
        /// Only those with this text in their name.
        pub q: Option<String>,
        /// From the last page.
        pub cursor: Option<String>,
    }
}

impl ReportedSkill {
    /// The most that one report may have.
    pub const MOST: usize = 2000;

    /// Whether an agent can find it. A state from a later release counts as such.
    pub fn is_on_disk(&self) -> bool {
        !matches!(self.state.as_str(), "quarantined" | "denied" | "disabled" | "pending")
    }
}

impl Machine {
    #[doc(hidden)]
    pub fn new(machine: String, user: Handle, report: MachineReport) -> Self {
        Self { machine, user, first_seen: 0, last_seen: 0, log_size: 0, revision: 0, revoked: Vec::new(), report }
    }
}

impl Incident {
    /// The names of the secrets among what it was granted.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, u64)> {
        self.granted.iter().filter_map(|(what, count)| Some((what.strip_prefix("secret:")?, *count)))
    }
}

impl Impact {
    /// A sentence for the machines, and one for each range.
    #[doc(hidden)]
    pub fn in_words(&self) -> Vec<String> {
        let count = |number: u64, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        let mut lines = Vec::new();
        if let (Some(machines), Some(users)) = (self.machines, self.users) {
            lines.push(format!(
                "it is on {} of {}, by their last reports",
                count(machines, "machine"),
                count(users, "user")
            ));
        }
        for Fallback { range, count: number, version } in &self.assignments {
            let then =
                version.as_ref().map_or("have no version left".to_owned(), |version| format!("fall back to {version}"));
            lines.push(format!("{} of `{range}` will {then}", count(*number, "assignment")));
        }
        if self.machines.is_some_and(|machines| machines > 0) {
            lines.push("a project that has it locked goes without it until its lockfile is updated".to_owned());
        }
        lines
    }
}

impl FleetChange {
    /// With the first few machines.
    #[doc(hidden)]
    pub fn in_words(&self) -> String {
        let (named, plural) = (&self.machines[..self.machines.len().min(5)], if self.count == 1 { "" } else { "s" });
        let more = self.count.saturating_sub(named.len() as u64);
        let more = if more > 0 { format!(", and {more} more") } else { String::new() };
        let verb = if self.action == "change" { "change to" } else { &self.action };
        format!("{verb} {} on {} machine{plural} ({}{more})", self.skill, self.count, named.join(", "))
    }
}
