//! Outside sources that the registry follows.

use super::{Case, bodies};
use crate::{ContentDigest, Handle, SkillName, Version};

bodies! {
    /// Where an upstream is, and how its skills are taken.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct UpstreamSettings {
        /// A git repository, a site with a well-known index, or a ClawHub-protocol registry. It has no password.
        pub source: String,
        /// `git`, `well-known` or `clawhub`. By default, whichever the source is.
        pub kind: Option<String>,
        /// A repository's branch, tag or commit.
        pub git_ref: Option<String>,
        /// Takes the skills below a repository's root, even if that has a `SKILL.md`.
        pub tree: bool,
        /// With none, every skill.
        pub skills: Vec<SkillName>,
        /// Goes before each name, with a hyphen.
        pub prefix: Option<String>,
        /// Who owns its skills. By default, whoever adds it.
        pub owner: Option<Handle>,
        /// Makes its new skills private.
        pub private: bool,
        /// The other hosts that the source may send downloads to.
        pub allow_hosts: Vec<String>,
        /// Allows plain HTTP beyond loopback.
        pub allow_http: bool,
        /// After this many seconds, a change that gains nothing over an approved version is released unreviewed.
        pub release_after: Option<u64>,
    }

    /// What a run found of one skill.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct UpstreamSkill {
        /// Its folder or its name at the source.
        pub place: String,
        /// Its name here, if it has one.
        pub name: Option<SkillName>,
        /// The title that its name was made from.
        pub title: Option<String>,
        /// `added`, `changed`, `moved`, `deleted`, `unchanged` or `failed`.
        pub change: String,
        /// The version here that has its files, or that last had them.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub version: Option<Version>,
        /// The digest of its files at the source.
        pub content_digest: Option<ContentDigest>,
        /// The source's commit, digest or version for it.
        pub revision: Option<String>,
        /// Why it failed, where it was before, and warnings.
        pub remarks: Vec<String>,
    }

    /// One look at an upstream.
    #[derive(Default)]
    #[serde(default)]
    #[non_exhaustive]
    pub struct UpstreamRun {
        /// The number of its batch. Absent if it found nothing new.
        pub batch: Option<i64>,
        /// When it ended, in epoch milliseconds.
        pub at: i64,
        /// A repository's commit.
        pub commit: Option<String>,
        /// Whether the commit of the run before is no longer in the history.
        pub rewritten: bool,
        /// Why the source could not be read. `skills` then has what was known before.
        pub error: Option<String>,
        /// What was passed over, such as a submodule.
        pub notes: Vec<String>,
        /// Every skill that the source has, or had.
        pub skills: Vec<UpstreamSkill>,
    }

    /// An upstream, and how it stands.
    pub struct Upstream {
        /// Names it in commands and routes.
        pub id: i64,
        /// Where it is.
        #[serde(flatten)]
        pub settings: UpstreamSettings,
        /// Whether the server syncs it by itself.
        pub scheduled: bool,
        /// Absent until it has had one.
        pub last_run: Option<UpstreamRun>,
        /// Each batch that has versions waiting for a reviewer, and how many.
        pub waiting: Vec<(i64, u64)>,
    }

    /// A version in a batch, and how it differs.
    pub struct BatchVersion {
        /// What a reviewer is shown of it.
        pub case: Case,
        /// The files that differ from the baseline's, each after `+`, `-` or `~` and a space.
        pub files: Vec<String>,
    }

    /// What one run brought.
    pub struct Batch {
        /// Its upstream's address.
        pub source: String,
        /// Without the skills that did not change.
        pub run: UpstreamRun,
        /// Those that still wait for a reviewer, worst first.
        pub versions: Vec<BatchVersion>,
    }
}

impl UpstreamRun {
    /// How many skills had each change, as in `2 added, 1 failed`.
    #[doc(hidden)]
    pub fn tally(&self) -> String {
        let count = |change: &str| self.skills.iter().filter(|skill| skill.change == change).count();
        let counts =
            ["added", "changed", "moved", "deleted", "failed", "unchanged"].map(|change| (count(change), change));
        let parts: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, change)| format!("{count} {change}")).collect();
        if parts.is_empty() { "no skills".to_owned() } else { parts.join(", ") }
    }
}
