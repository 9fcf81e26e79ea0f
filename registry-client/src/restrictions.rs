//! The `skills.policy` blocks of the machine, the user and the project. Each binds by itself, so none loosens another.

use std::path::{Path, PathBuf};
use std::time::Duration;

use registry_protocol::{Escalation, RegistryKey, Release, ToolPattern};
use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use crate::home::now;
use crate::{Error, ErrorKind, RegistryUrl, Result, config};

const KINDS: [&str; 11] =
    ["tool", "wallet", "secret", "config", "program", "install", "autorun", "host", "file", "process", "finding"];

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
    /// As "7d". The oldest news of revocations to go by, as from a cache or a mirror.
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
    deny: Vec<Denied>,
    /// Allows skills from git or a folder. On, unless the block has `registries`, `minReleaseAge` or an author rule.
    allow_unsigned: Option<bool>,
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let invalid = |error| serde::de::Error::custom(format!("{error}; write a duration as \"36h\" or \"7d\""));
    humantime::parse_duration(&String::deserialize(deserializer)?).map(Some).map_err(invalid)
}

/// `KIND` or `KIND:VALUE`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
struct Denied {
    kind: String,
    value: String,
}

impl TryFrom<String> for Denied {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (kind, value) = text.split_once(':').unwrap_or((&text, "*"));
        if !KINDS.contains(&kind) || value.trim().is_empty() {
            return Err(format!("`{text}` is not KIND or KIND:VALUE, with a kind from {}", KINDS.join(", ")));
        }
        let value = value.trim().to_owned();
        let names_a_rule = || {
            let pattern = WildMatch::new_case_insensitive(&value);
            value.starts_with("policy/") || registry_scanner::rules().any(|rule| pattern.matches(&rule.id))
        };
        if kind == "finding" && !names_a_rule() {
            return Err(format!("`{text}` names no rule; `registry rules` lists them"));
        }
        Ok(Self { kind: kind.to_owned(), value })
    }
}

impl Denied {
    fn matches(&self, asked: &Escalation) -> bool {
        let fits = |text: &str| WildMatch::new_case_insensitive(&self.value).matches(text);
        self.kind == asked.kind
            && match asked.kind.as_str() {
                "tool" => match (self.value.parse::<ToolPattern>(), asked.value.parse()) {
                    (Ok(denied), Ok(asked)) => denied.may_overlap(&asked),
                    _ => true,
                },
                "finding" => fits(asked.value.split(' ').next().unwrap_or_default()),
                _ => fits(&asked.value),
            }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Restrictions(Vec<(PathBuf, Block)>);

fn machine_file() -> PathBuf {
    let folder = std::env::var_os("ProgramData").filter(|_| cfg!(windows));
    folder.map_or_else(|| "/etc".into(), PathBuf::from).join("skill-registry").join("config.json5")
}

fn forbidden(file: &Path, cause: String) -> Error {
    Error::new(ErrorKind::Untrusted, cause).hint(format!("`skills.policy` in {} says so", file.display()))
}

fn is_older(time: i64, age: Duration) -> bool {
    i128::from(now()) - i128::from(time) >= age.as_millis() as i128
}

impl Restrictions {
    pub(crate) fn of_machine() -> Result<Self> {
        Self::default().and_only(&machine_file())
    }

    /// Adds the block of a configuration file, if there is such a file.
    pub(crate) fn and(mut self, file: &Path) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Skills {
            policy: Block,
        }
        self.0.push((file.to_owned(), config::read_skills::<Skills>(file)?.policy));
        Ok(self)
    }

    /// The same for a file that has no other use, where a block in the wrong place is an error.
    pub(crate) fn and_only(mut self, file: &Path) -> Result<Self> {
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
        Ok(self)
    }

    fn check(&self, objection: impl Fn(&Block) -> Option<String>) -> Result<()> {
        self.0.iter().find_map(|(file, block)| Some(forbidden(file, objection(block)?))).map_or(Ok(()), Err)
    }

    pub(crate) fn check_registry(&self, url: &RegistryUrl) -> Result<()> {
        self.check(|block| {
            block
                .registries
                .as_ref()
                .filter(|allowed| !allowed.contains(url))
                .map(|_| format!("{url} may not be used here"))
        })
    }

    /// A rule about releases can't be checked on what has none, so it forbids that too, unless its block says otherwise.
    pub(crate) fn check_unsigned(&self) -> Result<()> {
        self.check(|block| {
            let is_about_releases = block.registries.is_some()
                || block.min_release_age.is_some()
                || block.require_author_signature
                || block.author_keys.is_some();
            (!block.allow_unsigned.unwrap_or(!is_about_releases))
                .then(|| "unsigned skills, from git or a folder, may not be installed here".to_owned())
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
        let (label, signer) = (release.label(), release.attribution.signer());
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

    pub(crate) fn check_asks(&self, label: &str, asks: &[Escalation]) -> Result<()> {
        for (file, block) in &self.0 {
            let escalations: Vec<_> =
                asks.iter().filter(|asked| block.deny.iter().any(|denied| denied.matches(asked))).cloned().collect();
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
