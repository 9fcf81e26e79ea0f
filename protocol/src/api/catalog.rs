//! Browsing and resolving.

use std::collections::BTreeMap;

use super::{HeadQuery, Problem, Withdrawal, bodies, queries};
use crate::{
    Attribution, ContentDigest, Envelope, FileEntry, Handle, Inclusion, Integrity, Limits, LogView, Manifest,
    RegistryKey, Report, Review, Selector, Severity, SkillName, Tag, Version,
};

word_enum!(
    #[non_exhaustive]
    VersionState, "state" {
        /// Waits for review, unsigned.
        Held = "held",
        Published = "published",
        /// A reviewer turned it down.
        Rejected = "rejected",
        /// Skipped by ranges and tags, but still installed from a lockfile or by its number.
        Yanked = "yanked",
        /// Never installed.
        Revoked = "revoked",
    }
);

impl VersionState {
    /// Whether the version was ever signed.
    pub fn is_released(self) -> bool {
        !matches!(self, Self::Held | Self::Rejected)
    }
}

queries! {
    pub struct SearchQuery {
        /// Words to find in names, descriptions, tags and instructions. Without any, skills are listed by name.
        pub q: Option<String>,
        pub category: Option<String>,
        pub tag: Option<String>,
        pub owner: Option<String>,
        /// The tools that an agent has, separated by commas. Skills that need any other are left out.
        pub tools: Option<String>,
        /// 1 to 200; 25 by default.
        pub limit: Option<u32>,
        pub cursor: Option<String>,
    }
}

bodies! {
    /// A registry's identity, and the part of its policy that an author can check before uploading.
    pub struct RegistryInfo {
        pub key: RegistryKey,
        pub limits: Limits,
        pub overrides: BTreeMap<String, Severity>,
        /// For a mirror, the URL of the registry that takes uploads.
        pub mirror_of: Option<String>,
    }

    pub struct SkillSummary {
        pub name: SkillName,
        pub display_name: String,
        pub description: Option<String>,
        pub owner: Handle,
        pub private: bool,
        /// The version that `latest` points at.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub version: Option<Version>,
        pub category: Option<String>,
        pub tags: Vec<String>,
        pub downloads: u64,
        pub updated_at: i64,
    }

    pub struct SkillDetail {
        #[serde(flatten)]
        pub skill: SkillSummary,
        #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
        pub dist_tags: BTreeMap<Tag, Version>,
        /// Highest first.
        pub versions: Vec<VersionSummary>,
    }

    pub struct VersionSummary {
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        pub state: VersionState,
        pub integrity: Integrity,
        pub content_digest: ContentDigest,
        pub size: u64,
        pub created_at: i64,
        pub changelog: Option<String>,
        /// Shown to the skill's owners and to reviewers.
        pub review: Option<Review>,
        /// Whether it waits for a reviewer.
        pub in_review: bool,
        pub withdrawal: Option<Withdrawal>,
    }

    pub struct VersionDetail {
        pub name: SkillName,
        #[serde(flatten)]
        pub summary: VersionSummary,
        pub manifest: Manifest,
        pub report: Report,
        pub files: Vec<FileEntry>,
        pub attribution: Attribution,
        /// Absent until the version is published.
        pub release: Option<Envelope>,
    }

    pub struct Category {
        pub name: String,
        pub skills: u64,
    }

    /// A skill, and which of its versions to resolve.
    pub struct Wanted {
        pub name: SkillName,
        pub selector: Selector,
    }

    pub struct ResolveRequest {
        /// At most 500.
        pub wanted: Vec<Wanted>,
        /// Ranges and `latest` prefer a version that was published before this time.
        pub published_before: Option<i64>,
        #[serde(default)]
        pub log: HeadQuery,
    }

    pub struct ResolveReply {
        /// One for each wanted skill, in the same order.
        pub results: Vec<Resolution>,
        pub log: LogView,
    }

    /// A release, or why there is none. It is yanked or revoked only if no published version fits.
    #[derive(Default)]
    pub struct Resolution {
        pub release: Option<Envelope>,
        pub inclusion: Option<Inclusion>,
        pub state: Option<VersionState>,
        pub withdrawal: Option<Withdrawal>,
        /// The higher releases that the selector allows, with their states.
        #[serde(default)]
        #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, VersionState>))]
        pub passed_over: BTreeMap<Version, VersionState>,
        pub problem: Option<Problem>,
    }
}

impl SkillDetail {
    /// The other versions that have the files of `version`, and so would be revoked with it.
    pub fn twins_of<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a Version> {
        let is_open = |row: &&VersionSummary| !matches!(row.state, VersionState::Revoked | VersionState::Rejected);
        let open = self.versions.iter().filter(is_open);
        let own = open.clone().find(|row| row.version == *version && row.state.is_released());
        let content = own.map(|row| row.content_digest);
        open.filter(move |row| Some(row.content_digest) == content && row.version != *version).map(|row| &row.version)
    }
}
