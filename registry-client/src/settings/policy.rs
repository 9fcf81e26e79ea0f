//! The `skills.policy` blocks of the machine, the user and the project. Each binds by itself, so none loosens another.

use std::path::{Path, PathBuf};
use std::time::Duration;

use registry_protocol::{Escalation, Finding, RegistryKey, Release, Severity};
use serde::{Deserialize, Deserializer};

use super::config;
use super::deny::DenyRule;
use crate::home::now;
use crate::net::address::RegistryUrl;
use crate::{Error, ErrorKind, Result};

/// An unknown key is an error, since a misspelt one would silently allow what it was meant to forbid.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Block {
    /// If set, no other registry or mirror may be used, even one that is allowlisted.
    #[schemars(with = "Vec<String>")]
    registries: Option<Vec<RegistryUrl>>,
    /// As "3d". Ranges and `latest` take the highest version that is this old.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    min_release_age: Option<Duration>,
    /// As "7d". Refuse to install if the revocation list is older than this. It can be old when it comes from a cache or a mirror.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "String")]
    max_head_age: Option<Duration>,
    /// Refuses a release that its author has not signed.
    require_author_signature: bool,
    /// If set, a release must be signed by one of these authors' keys.
    #[schemars(with = "Vec<String>")]
    author_keys: Option<Vec<RegistryKey>>,
    /// What no approval allows, each as `KIND` or `KIND:VALUE`.
    #[serde(skip_serializing)]
    #[schemars(with = "Vec<String>")]
    deny: Vec<DenyRule>,
    /// Allows skills from git or a folder. On, unless the block has `registries`, `minReleaseAge` or an author rule.
    allow_unsigned: Option<bool>,
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let invalid = |error| serde::de::Error::custom(format!("{error}; write a duration as \"36h\" or \"7d\""));
    humantime::parse_duration(&String::deserialize(deserializer)?).map(Some).map_err(invalid)
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Policies(Vec<(PathBuf, Block)>);

pub(crate) fn machine_file() -> PathBuf {
    let folder = if cfg!(windows) { std::env::var_os("ProgramData") } else { None };
    folder.map_or_else(|| "/etc".into(), PathBuf::from).join("skill-registry").join("config.json5")
}

fn forbidden(file: &Path, cause: String) -> Error {
    Error::new(ErrorKind::Untrusted, cause).hint(format!("`skills.policy` in {} says so", file.display()))
}

fn is_older(time: i64, age: Duration) -> bool {
    i128::from(now()) - i128::from(time) >= age.as_millis() as i128
}

impl Policies {
    /// Adds the block of a configuration file, if there is such a file.
    pub(crate) fn add(&mut self, file: &Path) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Skills {
            policy: Block,
        }
        self.0.push((file.to_owned(), config::read_skills::<Skills>(file)?.policy));
        Ok(())
    }

    /// The same for a file that has no other use, where a block in the wrong place is an error.
    pub(crate) fn add_only(&mut self, file: &Path) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Skills {
            policy: Block,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct File {
            #[serde(rename = "version")]
            _version: u32,
            skills: Skills,
        }
        self.0.push((file.to_owned(), config::read_whole::<File>(file)?.skills.policy));
        Ok(())
    }

    /// One for each `deny` rule that can never match.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (file, block) in &self.0 {
            for rule in &block.deny {
                if let Some(advice) = rule.flaw() {
                    warnings.push(format!(
                        "`{rule}` in {} can never match, so it denies nothing: {advice}",
                        file.display()
                    ));
                }
            }
        }
        warnings
    }

    fn check(&self, objection: impl Fn(&Block) -> Option<String>) -> Result<()> {
        self.0.iter().find_map(|(file, block)| Some(forbidden(file, objection(block)?))).map_or(Ok(()), Err)
    }

    pub(crate) fn check_registry(&self, url: &RegistryUrl) -> Result<()> {
        self.check(|block| {
            if let Some(allowed) = &block.registries
                && !allowed.contains(url)
            {
                return Some(format!("{url} may not be used here"));
            }
            None
        })
    }

    /// A rule about releases can't be checked on what has none, so it forbids that too, unless its block says otherwise.
    pub(crate) fn check_unsigned(&self) -> Result<()> {
        self.check(|block| {
            let is_about_releases = block.registries.is_some()
                || block.min_release_age.is_some()
                || block.require_author_signature
                || block.author_keys.is_some();
            if block.allow_unsigned.unwrap_or(!is_about_releases) {
                return None;
            }
            Some("unsigned skills, from git or a folder, may not be installed here".to_owned())
        })
    }

    pub(crate) fn published_before(&self) -> Option<i64> {
        let age = self.0.iter().filter_map(|(_, block)| block.min_release_age).max()?;
        Some(now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    pub(crate) fn check_head(&self, url: &RegistryUrl, signed_at: i64) -> Result<()> {
        self.check(|block| {
            let age = humantime::format_duration(block.max_head_age.filter(|age| is_older(signed_at, *age))?);
            Some(format!("the log's head from {url} is older than {age}, so a revocation may be missing"))
        })
    }

    pub(crate) fn check_release(&self, release: &Release) -> Result<()> {
        let label = release.label();
        let signer = release.attribution.signer();
        self.check(|block| match (block.min_release_age, signer, &block.author_keys) {
            (Some(age), ..) if !is_older(release.published_at, age) => {
                Some(format!("{label} was published less than {} ago", humantime::format_duration(age)))
            }
            (_, None, keys) if block.require_author_signature || keys.is_some() => {
                Some(format!("{label} has no author's signature"))
            }
            (_, Some(signer), Some(keys)) if !keys.contains(signer) => {
                Some(format!("{label} is signed by {signer}, which is not listed"))
            }
            _ => None,
        })
    }

    pub(crate) fn denies_kind(&self, kind: &str) -> bool {
        self.0.iter().flat_map(|(_, block)| &block.deny).any(|rule| rule.kind == kind)
    }

    /// `asks` has the `findings` above a note.
    pub(crate) fn check_asks(&self, label: &str, asks: &[Escalation], findings: &[Finding]) -> Result<()> {
        for (file, Block { deny, .. }) in &self.0 {
            let asks = asks.iter().filter(|asked| deny.iter().any(|rule| rule.forbids(asked)));
            let notes = findings.iter().filter(|finding| finding.severity == Severity::Note);
            let notes = notes.filter(|note| deny.iter().any(|rule| rule.forbids_note(note)));
            let escalations: Vec<_> = asks.cloned().chain(notes.map(Escalation::from)).collect();
            if !escalations.is_empty() {
                return Err(Error {
                    escalations,
                    ..forbidden(file, format!("{label} asks for what is never allowed"))
                });
            }
        }
        Ok(())
    }
}
