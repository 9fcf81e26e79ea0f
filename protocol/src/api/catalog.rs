//! Browsing and resolving.

use std::collections::BTreeMap;

use super::{HeadQuery, Problem, VersionState, Withdrawal, bodies, queries};
use crate::{
    Attribution, ContentDigest, Envelope, FileEntry, Handle, Inclusion, Integrity, Limits, LogView, Manifest,
    RegistryKey, Report, Review, Selector, Severity, SkillName, Tag, Version,
};

queries! {
    /// Searches or lists the catalog. A skill must pass every filter.
    pub struct SearchQuery {
        /// Words to find in names, descriptions, tags and instructions. Without any, skills are listed by name.
        pub q: Option<String>,
        /// Only the skills in this category.
        pub category: Option<String>,
        /// Only the skills with this catalog tag.
        pub tag: Option<String>,
        /// Only the skills of this user or team.
        pub owner: Option<String>,
        /// The tools that an agent has, separated by commas. Skills that need any other are left out.
        pub tools: Option<String>,
        /// With true, skills that lack some of the words follow those that have them all, and with false they never
        /// come. By default they come only when no skill has every word.
        pub related: Option<bool>,
        /// 1 to 200; 25 by default.
        pub limit: Option<u32>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
    }
}

bodies! {
    /// A registry's identity, and the part of its policy that an author can check before uploading.
    pub struct RegistryInfo {
        /// The current signing key. Get the key that you pin from the operator, since this reply is not signed.
        pub key: RegistryKey,
        /// How large an upload may be.
        pub limits: Limits,
        /// The severities that the operator's policy changes, by rule id.
        pub overrides: BTreeMap<String, Severity>,
        /// For a mirror, the URL of the registry that takes uploads.
        pub mirror_of: Option<String>,
    }

    /// A skill as the catalog lists it. None of it is signed.
    pub struct SkillSummary {
        /// Its unique name in the registry.
        pub name: SkillName,
        /// The manifest's `name`, on one line, or else the skill's name.
        pub display_name: String,
        /// The manifest's description, on one line of at most 2,000 characters.
        pub description: Option<String>,
        /// The user or team that it belongs to.
        pub owner: Handle,
        /// Whether it is hidden from those who have not been given access.
        pub private: bool,
        /// The version that `latest` points at.
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        pub version: Option<Version>,
        /// Its category, in lowercase.
        pub category: Option<String>,
        /// The manifest's catalog tags, in lowercase. Tags on versions are in `distTags`.
        pub tags: Vec<String>,
        /// The downloads of all its versions. Recent ones may not be counted yet.
        pub downloads: u64,
        /// When its newest published version was uploaded, in epoch milliseconds. With none, that of the version shown.
        pub updated_at: i64,
    }

    /// A skill that a search found.
    #[non_exhaustive]
    pub struct Found {
        /// What the catalog lists.
        #[serde(flatten)]
        pub skill: SkillSummary,
        /// True if it lacks some of the words.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub related: bool,
    }

    /// A skill with its tags and the versions that the reader may see.
    pub struct SkillDetail {
        /// What the catalog lists.
        #[serde(flatten)]
        pub skill: SkillSummary,
        /// The version that each tag points at, including `latest`.
        #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
        pub dist_tags: BTreeMap<Tag, Version>,
        /// Highest first.
        pub versions: Vec<VersionSummary>,
    }

    /// One version of a skill. None of it is signed.
    pub struct VersionSummary {
        /// Its SemVer number.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        pub version: Version,
        /// Whether it is held, published or withdrawn.
        pub state: VersionState,
        /// The digest of its archive.
        pub integrity: Integrity,
        /// The digest of its files, which survives repacking.
        pub content_digest: ContentDigest,
        /// The archive's length in bytes.
        pub size: u64,
        /// When it was uploaded, in epoch milliseconds.
        pub created_at: i64,
        /// The publisher's line on what changed.
        pub changelog: Option<String>,
        /// A reviewer's decision on it. Shown only to the skill's owners and to reviewers.
        pub review: Option<Review>,
        /// Whether it waits for a reviewer. False for all but the skill's owners and reviewers.
        pub in_review: bool,
        /// Present if it is yanked or revoked, and the reason is known.
        pub withdrawal: Option<Withdrawal>,
    }

    /// A version with its manifest, scan and files. Only `release` is signed.
    pub struct VersionDetail {
        /// The skill's name.
        pub name: SkillName,
        /// What the list of versions shows.
        #[serde(flatten)]
        pub summary: VersionSummary,
        /// The catalog fields of its `SKILL.md`.
        pub manifest: Manifest,
        /// The registry's scan, with the waivers now in force applied. The signed report may differ.
        pub report: Report,
        /// Its files, in byte order of their paths.
        pub files: Vec<FileEntry>,
        /// Its author's signature, CI job or import source, where it has one.
        pub attribution: Attribution,
        /// The signed release. Absent until the version is published.
        pub release: Option<Envelope>,
    }

    /// A category of the catalog.
    pub struct Category {
        /// Its name, in lowercase.
        pub name: String,
        /// How many skills the reader can find in it.
        pub skills: u64,
    }

    /// A skill, and which of its versions to resolve.
    pub struct Wanted {
        /// The skill's name.
        pub name: SkillName,
        /// A version, a range or a tag.
        pub selector: Selector,
    }

    /// Asks for the signed releases of several skills at once.
    pub struct ResolveRequest {
        /// The skills to resolve, at most 500.
        pub wanted: Vec<Wanted>,
        /// Ranges and `latest` prefer a version that was published before this time, in epoch milliseconds.
        pub published_before: Option<i64>,
        /// What the reader has seen of the log already.
        #[serde(default)]
        pub log: HeadQuery,
    }

    /// Releases, and the log's head to verify them against.
    pub struct ResolveReply {
        /// One for each wanted skill, in the same order.
        pub results: Vec<Resolution>,
        /// The head that every proof in `results` leads to.
        pub log: LogView,
    }

    /// A release, or why there is none. It is yanked or revoked only if no published version fits.
    #[derive(Default)]
    pub struct Resolution {
        /// The signed release. Absent when there is a `problem`.
        pub release: Option<Envelope>,
        /// The proof that the release is in the log.
        pub inclusion: Option<Inclusion>,
        /// The chosen version's state. It is not signed.
        pub state: Option<VersionState>,
        /// Why it was yanked or revoked, if it was. It is not signed.
        pub withdrawal: Option<Withdrawal>,
        /// The higher releases that the selector allows, with their states.
        #[serde(default)]
        #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, VersionState>))]
        pub passed_over: BTreeMap<Version, VersionState>,
        /// Why there is no release.
        pub problem: Option<Problem>,
    }
}

impl Found {
    /// Puts the two together.
    pub fn new(skill: SkillSummary, related: bool) -> Self {
        Self { skill, related }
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

/// A reply about skills, with the deprecations of those skills.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WithDeprecations<T> {
    /// What every release reads.
    #[serde(flatten)]
    pub body: T,
    /// By the skill's name. They are not signed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub deprecations: BTreeMap<SkillName, super::Deprecation>,
}

impl<T> WithDeprecations<T> {
    /// Puts the two together.
    pub fn new(body: T, deprecations: BTreeMap<SkillName, super::Deprecation>) -> Self {
        Self { body, deprecations }
    }
}
