//! What a skill requires, and the variables that the configuration gives it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::settings::{Entry, Secret, Settings};
use crate::{Error, Result, Runtime, Skill};

/// Something that a skill requires, and that this machine or agent lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Missing {
    /// `os`, `program`, `variable`, `config` or `tool`.
    pub kind: &'static str,
    /// The name of what is lacking. Where any one of several would do, they are joined with ` or `.
    pub value: String,
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.value)
    }
}

/// Never from the current folder, which a repository fills.
pub(crate) fn program(name: &str) -> Option<PathBuf> {
    if name.contains(['/', '\\']) {
        return None;
    }
    let path = std::env::var_os("PATH")?;
    let folders = std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute())).ok()?;
    which::which_in_global(name, Some(folders)).ok()?.next()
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

fn from_host(name: &str) -> Option<OsString> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return None;
    }
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn is_set(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false)) && *value != "" && *value != 0
}

impl Runtime {
    /// An own skill has the entry that its user gave it with the mark, whatever its files have come to say since. No
    /// skill has one that is another skill's name.
    fn entry_of<'a>(&self, skill: &Skill, settings: &'a Settings) -> Option<&'a Entry> {
        let is_free = |key: &&String| self.skills().iter().all(|other| other.name != **key || other.name == skill.name);
        let key =
            skill.examined.own.as_ref().or(skill.declared.skill_key.as_ref().filter(is_free)).unwrap_or(&skill.name);
        if !is_free(&key) {
            return None;
        }
        settings.skills.entries.get(key)
    }

    /// The declared variables that are set, and the entry's where they are not. Only the user's own skills get these.
    pub(crate) fn variables(&self, skill: &Skill, settings: &Settings) -> Result<BTreeMap<String, OsString>> {
        let declared = skill.declared.permissions.secrets.iter();
        let mut variables: BTreeMap<_, _> =
            declared.filter_map(|name| Some((name.clone(), from_host(name)?))).collect();
        let Some(entry) = self.entry_of(skill, settings) else { return Ok(variables) };
        for (name, value) in &entry.env {
            variables.insert(name.clone(), from_host(name).unwrap_or_else(|| value.into()));
        }
        if let Some(name) = &skill.declared.primary_env
            && !variables.contains_key(name)
        {
            let key = match &entry.api_key {
                None => None,
                Some(Secret::Plain(key)) => Some(key.into()),
                Some(Secret::Reference { source, id }) if source == "env" => from_host(id),
                Some(Secret::Reference { source, .. }) => {
                    return Err(Error::failed(format!("the `apiKey` of `{}` has the source `{source}`", skill.name))
                        .hint("only `env` is read here"));
                }
            };
            if let Some(key) = key {
                variables.insert(name.clone(), key);
            }
        }
        Ok(variables)
    }

    pub(crate) fn assessed(&self, skill: Skill, settings: &Settings) -> Skill {
        let (needs, variables) = (&skill.declared, self.variables(&skill, settings).unwrap_or_default());
        let mut missing = Vec::new();
        let mut lacks = |kind, all: &[String], has: &dyn Fn(&String) -> bool| {
            missing.extend(all.iter().filter(|it| !has(it)).map(|value| Missing { kind, value: value.clone() }));
        };
        let has_program = |name: &String| program(name).is_some();
        lacks("os", &[needs.manifest.os.join(" or ")], &|_| is_this_system(&needs.manifest.os));
        lacks("program", &needs.programs, &has_program);
        lacks("program", &[needs.any_programs.join(" or ")], &|any| {
            any.is_empty() || needs.any_programs.iter().any(has_program)
        });
        lacks("variable", &needs.variables, &|name| {
            variables.contains_key(name) || (!skill.own && settings.docker.env.contains_key(name))
        });
        lacks("config", &Vec::from_iter(needs.permissions.config.iter().cloned()), &|key| {
            is_set(key.split('.').fold(&settings.whole, |value, part| &value[part]))
        });
        lacks("tool", &needs.tools, &|tool| {
            self.options.tools.as_ref().is_none_or(|tools| tools.iter().any(|known| known.eq_ignore_ascii_case(tool)))
        });
        Skill { eligible: missing.is_empty() && skill.blocked.is_none(), missing, ..skill }
    }
}
