//! What a skill requires, and the variables that the configuration gives it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use registry_protocol::{Selector, SkillName};
use serde::Serialize;
use serde_json::Value;

use crate::grant::{Power, variable_of};
use crate::sandbox::programs::{Finder, on_path};
use crate::settings::{Entry, Secret, Settings};
use crate::{Error, Result, Runtime, Skill, Standing, packages, roots};

/// Something that a skill requires, and that this machine or agent lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Missing {
    /// `os`, `program`, `variable`, `config`, `tool`, `package` or `skill`.
    pub kind: &'static str,
    /// The name of what is lacking. Where any one of several would do, they are joined with ` or `.
    pub value: String,
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.value)
    }
}

/// An empty list names every system.
pub(crate) fn is_this_system(systems: &[String]) -> bool {
    let is_this = |name: &String| match name.to_lowercase().as_str() {
        "darwin" | "mac" | "osx" => cfg!(target_os = "macos"),
        "win32" | "win" => cfg!(windows),
        other => other == std::env::consts::OS,
    };
    systems.is_empty() || systems.iter().any(is_this)
}

pub(crate) fn from_host(name: &str) -> Option<OsString> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return None;
    }
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn is_set(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false)) && *value != "" && *value != 0
}

pub(crate) fn api_key(name: &str, entry: &Entry) -> Result<Option<OsString>> {
    match &entry.api_key {
        None => Ok(None),
        Some(Secret::Plain(key)) => Ok(Some(key.into())),
        Some(Secret::Reference { source, id }) if source == "env" => Ok(from_host(id)),
        Some(Secret::Reference { source, .. }) => {
            Err(Error::failed(format!("the `apiKey` of `{name}` has the source `{source}`"))
                .hint("only `env` is read here"))
        }
    }
}

impl Runtime {
    pub(crate) fn finder(&self) -> Finder<'_> {
        Finder { home: &self.home, workspace: &self.workspace }
    }

    /// An own skill has the entry that its user gave it with the mark, whatever its files have come to say since. No
    /// skill has one that is another skill's name.
    #[doc(hidden)]
    pub fn entry_key<'a>(&self, skill: &'a Skill) -> Option<&'a String> {
        let is_free = |key: &&String| self.skills().iter().all(|other| other.name != **key || other.name == skill.name);
        let key =
            skill.examined.own.as_ref().or(skill.declared.skill_key.as_ref().filter(is_free)).unwrap_or(&skill.name);
        Some(key).filter(is_free)
    }

    /// The declared variables that are set, and the entry's where they are not. Only the user's own skills get these.
    pub(crate) fn variables(&self, skill: &Skill, settings: &Settings) -> Result<BTreeMap<String, OsString>> {
        let declared = skill.declared.permissions.secrets.iter().flat_map(|name| [name.clone(), variable_of(name)]);
        let mut variables: BTreeMap<_, _> =
            declared.filter_map(|name| from_host(&name).map(|value| (name, value))).collect();
        let Some(entry) = self.entry_key(skill).and_then(|key| settings.skills.entries.get(key)) else {
            return Ok(variables);
        };
        for (name, value) in &entry.env {
            for name in [name.clone(), variable_of(name)] {
                variables.insert(name.clone(), from_host(&name).unwrap_or_else(|| value.into()));
            }
        }
        if let Some(name) = &skill.declared.primary_env
            && !variables.contains_key(name)
            && let Some(key) = api_key(&skill.name, entry)?
        {
            variables.entry(variable_of(name)).or_insert_with(|| key.clone());
            variables.insert(name.clone(), key);
        }
        Ok(variables)
    }

    /// Whether a skill that `dependant` needs is here, from the same registry, not blocked, and with all that it needs in turn.
    fn has_needed<'a>(
        &'a self,
        dependant: &Skill,
        (name, range): &(SkillName, Selector),
        seen: &mut Vec<&'a String>,
    ) -> bool {
        let registry_of = |skill: &Skill| skill.examined.release.as_ref().map(|release| release.registry.clone());
        let fits = |other: &&Skill| {
            other.name == name.as_str()
                && other.blocked.is_none()
                && other.version.as_ref().is_none_or(|version| !version.build.is_empty() || range.allows(version))
                && registry_of(dependant).is_none_or(|from| registry_of(other) == Some(from))
        };
        let Some(found) = self.skills().iter().find(fits) else { return false };
        if seen.contains(&&found.name) {
            return true;
        }
        seen.push(&found.name);
        found.declared.skills.iter().all(|need| self.has_needed(found, need, seen))
    }

    /// What a skill lacks in the sandbox, where it has only what it was granted. Otherwise, what the machine lacks.
    pub(crate) fn missing(
        &self,
        skill: &Skill,
        settings: &Settings,
        standing: &Standing,
        is_sandboxed: bool,
    ) -> Vec<Missing> {
        let needs = &skill.declared;
        let is_granted = |package: &crate::grant::Package| standing.granted.covers(&Power::Package(package.clone()));
        let mut variables: Vec<_> = standing.secret_values(settings).unwrap_or_default().into_keys().collect();
        if !is_sandboxed {
            variables.extend(self.variables(skill, settings).unwrap_or_default().into_keys());
        }
        if is_sandboxed || !skill.own {
            variables.extend(settings.docker.env.keys().cloned());
        }
        let mut missing = Vec::new();
        let mut lacks = |kind, all: &[String], has: &dyn Fn(&String) -> bool| {
            missing.extend(all.iter().filter(|it| !has(it)).map(|value| Missing { kind, value: value.clone() }));
        };
        let has_program = |name: &String| {
            let is_there = if is_sandboxed { self.finder().find(name).is_some() } else { on_path(name).is_some() };
            is_there || skill.contents.all().any(|it| it.programs.contains(name) && is_granted(&it.package))
        };
        lacks("os", &[needs.manifest.os.join(" or ")], &|_| is_this_system(&needs.manifest.os));
        lacks("program", &needs.programs, &has_program);
        lacks("program", &[needs.any_programs.join(" or ")], &|any| {
            any.is_empty() || needs.any_programs.iter().any(has_program)
        });
        lacks("variable", &needs.variables, &|name| variables.contains(name) || variables.contains(&variable_of(name)));
        lacks("config", &Vec::from_iter(needs.permissions.config.iter().cloned()), &|key| {
            is_set(key.split('.').fold(&settings.whole, |value, part| &value[part]))
        });
        lacks("tool", &needs.tools, &|tool| {
            self.options.tools.as_ref().is_none_or(|tools| tools.iter().any(|known| known.eq_ignore_ascii_case(tool)))
        });
        let unmet = needs.skills.iter().filter(|need| !self.has_needed(skill, need, &mut vec![&skill.name]));
        missing.extend(unmet.map(|(name, range)| Missing { kind: "skill", value: format!("{name}@{range}") }));
        if is_sandboxed {
            let python = LazyCell::new(|| self.finder().find("python3").map(|program| program.path));
            let listed = skill.contents.all().filter(|it| it.is_unconditional()).map(|it| &it.package);
            let absent =
                listed.filter(|it| !is_granted(it) && !packages::is_present(it, python.as_deref(), &skill.path));
            missing.extend(
                BTreeSet::from_iter(absent).iter().map(|it| Missing { kind: "package", value: it.to_string() }),
            );
        }
        missing
    }

    /// A skill with no script never enters the sandbox, so it is judged by the machine.
    pub(crate) fn assessed(&self, skill: Skill, settings: &Settings) -> Skill {
        let standing = self.standing_of(&skill, settings).unwrap_or_default();
        let missing = self.missing(&skill, settings, &standing, !skill.own && skill.contents.has_scripts);
        let category = skill.category.clone().or_else(|| roots::group_of(self.roots(), &skill.path));
        Skill { eligible: missing.is_empty() && skill.blocked.is_none(), missing, category, ..skill }
    }
}
