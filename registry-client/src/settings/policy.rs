//! The `skills.policy` blocks of the machine, the user, the project and each registry. Each binds by itself, so none
//! loosens another.

use std::path::{Path, PathBuf};
use std::time::Duration;

use registry_protocol::{Escalation, Finding, RegistryKey, Release, Severity};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::config;
use super::deny::DenyRule;
use crate::home::{check_not_newer, now};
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
    /// What an agent's hook does about a skill that `registry` did not install, and that is not your own. `allow` by default.
    unmanaged: Unmanaged,
    /// The names of agents' own skills and of plain commands, which `unmanaged: "block"` would refuse.
    allow_built_in: Vec<String>,
    /// With `sandbox`, the hook sends an installed skill's scripts through `registry run`. `any` by default.
    scripts: Scripts,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unmanaged {
    #[default]
    Allow,
    Warn,
    Block,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scripts {
    #[default]
    Any,
    Sandbox,
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let invalid = |error| serde::de::Error::custom(format!("{error}; write a duration as \"36h\" or \"7d\""));
    humantime::parse_duration(&String::deserialize(deserializer)?).map(Some).map_err(invalid)
}

/// One block, and what it binds.
#[derive(Debug, Clone, Default)]
struct Policy {
    /// Where it is from, in words that follow "in".
    source: String,
    block: Block,
    /// As it was written.
    rules: Value,
    /// The log name of the one registry whose skills it binds. With none, it binds all skills.
    only: Option<String>,
    /// The addresses of the registry that served it, which it can't forbid: they are how it is corrected.
    served_by: Vec<RegistryUrl>,
    /// Why a served one can't be read.
    fault: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Policies(Vec<Policy>);

/// A policy that binds this user, for `policy show`.
#[doc(hidden)]
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyInForce {
    pub source: String,
    pub only_skills_of: Option<String>,
    pub policy: Value,
    pub error: Option<String>,
}

pub(crate) fn machine_folder() -> PathBuf {
    let folder = if cfg!(windows) { std::env::var_os("ProgramData") } else { None };
    folder.map_or_else(|| "/etc".into(), PathBuf::from).join("skill-registry")
}

pub(crate) fn machine_file() -> PathBuf {
    machine_folder().join("config.json5")
}

fn is_older(time: i64, age: Duration) -> bool {
    i128::from(now()) - i128::from(time) >= age.as_millis() as i128
}

/// A file that has no other use, where a block in the wrong place is an error.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PolicyFile<T> {
    #[serde(rename = "version")]
    _version: u32,
    skills: T,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OnlyPolicy {
    policy: Block,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct MachineSettings {
    policy: Block,
    #[serde(rename = "centralApproval")]
    _central_approval: Vec<RegistryUrl>,
}

/// Checks a policy that is to be served, and gives a warning for each rule that can never match.
#[doc(hidden)]
pub fn check_policy(text: &str) -> Result<Vec<String>> {
    let mut policies = Policies::default();
    policies.add_served("the policy".to_owned(), Ok(text), None, Vec::new());
    match policies.0.iter().find_map(|policy| policy.fault.as_ref()) {
        Some(fault) => Err(Error::failed(format!("the policy is not valid: {fault}"))),
        None => Ok(policies.warnings()),
    }
}

/// A served policy, to ask what it would do on machines.
#[doc(hidden)]
pub struct TrialPolicy(Policies);

impl TrialPolicy {
    /// An empty text is no policy.
    pub fn new(text: &str) -> Self {
        let mut policies = Policies::default();
        if !text.is_empty() {
            policies.add_served(String::new(), Ok(text), None, Vec::new());
        }
        Self(policies)
    }

    pub fn denies(
        &self,
        name: &registry_protocol::SkillName,
        report: &registry_protocol::Report,
        signer: Option<&RegistryKey>,
    ) -> bool {
        let Ok(anybody) = "anybody".parse() else { return false };
        let asks = registry_protocol::Grant::of(&anybody, report).asks(name);
        self.0.check_signer("", "", signer).and_then(|()| self.0.check_asks(None, "", &asks, &report.findings)).is_err()
    }

    pub fn blocks_unmanaged(&self) -> bool {
        self.0.unmanaged().0 == Unmanaged::Block
    }

    pub fn denies_unsigned(&self) -> bool {
        self.0.check_unsigned().is_err()
    }
}

impl Policy {
    fn forbids(&self, cause: String) -> Error {
        Error::new(ErrorKind::Untrusted, cause).hint(format!("`skills.policy` in {} says so", self.source))
    }
}

impl Policies {
    fn push(&mut self, file: &Path, block: Block) -> Result<()> {
        let rules = config::read_skills::<Value>(file)?["policy"].clone();
        self.0.push(Policy { source: file.display().to_string(), block, rules, ..Policy::default() });
        Ok(())
    }

    /// Adds the block of a configuration file, if there is such a file.
    pub(crate) fn add(&mut self, file: &Path) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Skills {
            policy: Block,
        }
        self.push(file, config::read_skills::<Skills>(file)?.policy)
    }

    /// The same for a file that has no other use.
    pub(crate) fn add_only(&mut self, file: &Path) -> Result<()> {
        self.push(file, config::read_whole::<PolicyFile<OnlyPolicy>>(file)?.skills.policy)
    }

    pub(crate) fn add_machine(&mut self) -> Result<()> {
        let file = machine_file();
        self.push(&file, config::read_whole::<PolicyFile<MachineSettings>>(&file)?.skills.policy)
    }

    /// One that can't be read stops installs and the use of skills, but not the commands that could correct it.
    pub(crate) fn add_served(
        &mut self,
        source: String,
        text: Result<&str, String>,
        only: Option<String>,
        served_by: Vec<RegistryUrl>,
    ) {
        let mut policy = Policy { source, only, served_by, ..Policy::default() };
        let parsed = text.and_then(|text| {
            check_not_newer("it".as_ref(), text).map_err(|error| error.message)?;
            let file = json5::from_str::<PolicyFile<OnlyPolicy>>(text).map_err(|error| error.to_string())?;
            Ok((file.skills.policy, json5::from_str::<Value>(text).unwrap_or_default()["skills"]["policy"].clone()))
        });
        match parsed {
            Ok(parsed) => (policy.block, policy.rules) = parsed,
            Err(fault) => policy.fault = Some(fault),
        }
        self.0.push(policy);
    }

    pub(crate) fn in_force(&self) -> Vec<PolicyInForce> {
        let describe = |policy: &Policy| PolicyInForce {
            source: policy.source.clone(),
            only_skills_of: policy.only.clone(),
            policy: policy.rules.clone(),
            error: policy.fault.clone(),
        };
        self.0.iter().filter(|policy| !policy.rules.is_null() || policy.fault.is_some()).map(describe).collect()
    }

    /// One for each `deny` rule that can never match.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for Policy { source, block, .. } in &self.0 {
            for rule in &block.deny {
                if let Some(advice) = rule.flaw() {
                    warnings.push(format!("`{rule}` in {source} can never match, so it denies nothing: {advice}"));
                }
            }
        }
        warnings
    }

    /// Those for a skill from the registry with this log name, or from none.
    fn binding<'a>(&'a self, from: Option<&'a str>) -> impl Iterator<Item = &'a Policy> {
        self.0.iter().filter(move |policy| policy.only.as_deref().is_none_or(|only| Some(only) == from))
    }

    fn check(&self, from: Option<&str>, objection: impl Fn(&Block) -> Option<String>) -> Result<()> {
        self.binding(from).find_map(|policy| Some(policy.forbids(objection(&policy.block)?))).map_or(Ok(()), Err)
    }

    pub(crate) fn check_readable(&self, from: Option<&str>) -> Result<()> {
        let Some((source, fault)) = self.binding(from).find_map(|it| Some((&it.source, it.fault.as_ref()?))) else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Untrusted, format!("{source} can't be read: {fault}"))
            .hint("run `registry sync`; if that doesn't help, upgrade `registry`"))
    }

    pub(crate) fn check_registry(&self, url: &RegistryUrl) -> Result<()> {
        for policy in self.binding(None).filter(|policy| !policy.served_by.contains(url)) {
            if policy.block.registries.as_ref().is_some_and(|allowed| !allowed.contains(url)) {
                return Err(policy.forbids(format!("{url} may not be used here")));
            }
        }
        Ok(())
    }

    /// A rule about releases can't be checked on what has none, so it forbids that too, unless its block says otherwise.
    pub(crate) fn check_unsigned(&self) -> Result<()> {
        self.check(None, |block| {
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

    pub(crate) fn published_before(&self, from: Option<&str>) -> Option<i64> {
        let age = self.binding(from).filter_map(|policy| policy.block.min_release_age).max()?;
        Some(now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    pub(crate) fn check_head(&self, from: &str, url: &RegistryUrl, signed_at: i64) -> Result<()> {
        self.check(Some(from), |block| {
            let age = humantime::format_duration(block.max_head_age.filter(|age| is_older(signed_at, *age))?);
            Some(format!("the log's head from {url} is older than {age}, so a revocation may be missing"))
        })
    }

    pub(crate) fn check_release(&self, release: &Release) -> Result<()> {
        let label = release.label();
        self.check(Some(&release.registry), |block| {
            let age = block.min_release_age.filter(|age| !is_older(release.published_at, *age))?;
            Some(format!("{label} was published less than {} ago", humantime::format_duration(age)))
        })?;
        self.check_signer(&release.registry, &label, release.attribution.signer())
    }

    pub(crate) fn check_signer(&self, from: &str, label: &str, signer: Option<&RegistryKey>) -> Result<()> {
        self.check(Some(from), |block| match (signer, &block.author_keys) {
            (None, keys) if block.require_author_signature || keys.is_some() => {
                Some(format!("{label} has no author's signature"))
            }
            (Some(signer), Some(keys)) if !keys.contains(signer) => {
                Some(format!("{label} is signed by {signer}, which is not listed"))
            }
            _ => None,
        })
    }

    /// The strictest rule for unmanaged skills, and where it is from.
    pub(crate) fn unmanaged(&self) -> (Unmanaged, &str) {
        let rules = self.binding(None).map(|policy| (policy.block.unmanaged, policy.source.as_str()));
        rules.max().unwrap_or_default()
    }

    /// Where the rule is from, if a name that no folder has may not be used.
    pub(crate) fn blocks_unseen(&self, name: &str) -> Option<&str> {
        let blocks =
            |block: &Block| block.unmanaged == Unmanaged::Block && block.allow_built_in.iter().all(|it| it != name);
        self.binding(None).find(|policy| blocks(&policy.block)).map(|policy| policy.source.as_str())
    }

    /// Where the rule is from, if a skill's scripts may run only in the sandbox.
    pub(crate) fn sandbox_rule<'a>(&'a self, from: Option<&'a str>) -> Option<&'a str> {
        self.binding(from).find(|policy| policy.block.scripts == Scripts::Sandbox).map(|policy| policy.source.as_str())
    }

    pub(crate) fn denies_kind(&self, kind: &str) -> bool {
        self.binding(None).flat_map(|policy| &policy.block.deny).any(|rule| rule.kind == kind)
    }

    /// `asks` has the `findings` above a note.
    pub(crate) fn check_asks(
        &self,
        from: Option<&str>,
        label: &str,
        asks: &[Escalation],
        findings: &[Finding],
    ) -> Result<()> {
        for policy in self.binding(from) {
            let deny = &policy.block.deny;
            let asks = asks.iter().filter(|asked| deny.iter().any(|rule| rule.forbids(asked)));
            let notes = findings.iter().filter(|finding| finding.severity == Severity::Note);
            let notes = notes.filter(|note| deny.iter().any(|rule| rule.forbids_note(note)));
            let escalations: Vec<_> = asks.cloned().chain(notes.map(Escalation::from)).collect();
            if !escalations.is_empty() {
                return Err(Error { escalations, ..policy.forbids(format!("{label} asks for what is never allowed")) });
            }
        }
        Ok(())
    }
}
