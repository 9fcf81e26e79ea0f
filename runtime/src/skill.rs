//! One skill on disk.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use registry_client::Examined;
use registry_protocol::{Limits, Permissions, SkillName, SkillPath, Version};
use registry_scanner::Declared;
use serde::Serialize;

use crate::packages::Contents;
use crate::settings::Settings;
use crate::{Condition, Error, ErrorKind, Missing, Options, Result, Scope, roots};

/// Why a skill can't be listed to an agent, read or run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Blocked {
    /// Its registry has revoked the release or its content.
    Revoked,
    /// Its entry in the configuration has `enabled: false`.
    Disabled,
    /// It is bundled, and `skills.allowBundled` leaves it out.
    NotAllowed,
    /// [`Options::only`] leaves it out, or the agent's list in `skills.agents` does.
    NotForAgent,
}

/// A skill that was found. Offer it to a model only if it is `eligible`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Skill {
    /// The name that it was installed under, or else its manifest's or its folder's. Several skills can have one.
    pub name: String,
    /// The description in its `SKILL.md`, if it has one.
    pub description: Option<String>,
    /// The category in its `SKILL.md`, or else the folder that it is grouped in below its root.
    pub category: Option<String>,
    /// Its folder, as an absolute path with no link in it.
    pub path: PathBuf,
    /// The kind of root that it was found under.
    pub scope: Scope,
    /// Whether its files are a signed release, edited, revoked or unknown.
    pub source: Condition,
    /// Why it is not verified, where there is more to say.
    pub cause: Option<String>,
    /// The version that it was installed as. None if that is not known.
    pub version: Option<Version>,
    /// Whether the user has marked it as their own work. Any other skill runs only in the sandbox.
    pub own: bool,
    /// Why it may not be used at all, if that is so.
    pub blocked: Option<Blocked>,
    /// What it requires that this machine or agent lacks.
    pub missing: Vec<Missing>,
    /// Whether it is not blocked, and lacks nothing.
    pub eligible: bool,
    #[serde(skip)]
    pub(crate) declared: Declared,
    #[serde(skip)]
    pub(crate) examined: Examined,
    #[serde(skip)]
    pub(crate) contents: Contents,
}

/// A regular file of a skill. A link may not lead out of the folder, as to the user's keys.
pub(crate) fn file_in(folder: &Path, name: &str) -> Result<PathBuf> {
    let name: SkillPath = name.trim_start_matches("./").parse()?;
    match folder.join(name.as_str()).canonicalize() {
        Ok(path) if !path.starts_with(folder) => {
            Err(Error::failed(format!("`{name}` is a link out of {}", folder.display())))
        }
        Ok(path) if path.is_file() => Ok(path),
        _ => Err(Error::new(ErrorKind::NotFound, format!("{} has no file `{name}`", folder.display()))),
    }
}

pub(crate) fn read_file(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let (path, most, mut bytes) = (file_in(folder, name)?, Limits::default().file_bytes, Vec::new());
    let read = File::open(&path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes));
    match read.map_err(|error| Error::failed(format!("can't read {}: {error}", path.display())))? as u64 > most {
        true => Err(Error::failed(format!("{} is larger than {most} bytes", path.display()))),
        false => Ok(bytes),
    }
}

pub(crate) fn read_manifest(folder: &Path) -> Result<Vec<u8>> {
    read_file(folder, &roots::manifest_in(folder).unwrap_or_else(|| SkillPath::manifest().to_string()))
}

fn title_of(declared: &Declared, folder: &str) -> String {
    if let Some(title) = &declared.manifest.name
        && let Some(name) = SkillName::from_title(title)
    {
        return name.to_string();
    }
    SkillName::from_title(folder).map_or_else(|| folder.to_owned(), |name| name.to_string())
}

/// The configuration entry that the skill in `folder` asks for: its `skillKey`, or else its name.
pub fn entry_key(folder: &Path) -> Result<String> {
    let folder =
        folder.canonicalize().map_err(|error| Error::failed(format!("can't open {}: {error}", folder.display())))?;
    let declared = Declared::parse(&read_manifest(&folder)?).map_err(Error::failed)?;
    Ok(declared
        .skill_key
        .clone()
        .unwrap_or_else(|| title_of(&declared, &folder.file_name().unwrap_or_default().to_string_lossy())))
}

impl Skill {
    /// A quick look at each place that [`load`](Self::load) takes a name from.
    pub(crate) fn may_be_named(path: &Path, name: &str) -> bool {
        let folder = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in_record = || {
            read_file(path, ".clawhub/origin.json").is_ok_and(|bytes| {
                serde_json::from_slice(&bytes).map_or(true, |record: serde_json::Value| record["slug"] == name)
            })
        };
        let declared = || Declared::parse(&read_manifest(path).ok()?).ok();
        folder == name || is_in_record() || declared().is_some_and(|declared| title_of(&declared, &folder) == name)
    }

    /// What it lacks is filled in later, since that depends on the other skills.
    pub(crate) fn load(path: &Path, scope: Scope, options: &Options, settings: &Settings) -> Result<Self> {
        let declared = Declared::parse(&read_manifest(path)?).map_err(Error::failed)?;
        let examined = settings.client.examine(path)?;
        let folder = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = match &examined.name {
            Some(installed) if examined.condition != Condition::Unmanaged => installed.to_string(),
            _ => title_of(&declared, &folder),
        };

        let is_off = |key: &String| settings.skills.entries.get(key).is_some_and(|entry| entry.enabled == Some(false));
        let leaves_out = |list: &Option<Vec<String>>| list.as_ref().is_some_and(|list| !list.contains(&name));
        let blocked = if examined.condition == Condition::Revoked {
            Some(Blocked::Revoked)
        } else if is_off(&name) || is_off(&folder) || declared.skill_key.as_ref().is_some_and(is_off) {
            Some(Blocked::Disabled)
        } else if scope == Scope::Bundled && leaves_out(&settings.skills.allow_bundled) {
            Some(Blocked::NotAllowed)
        } else if !settings.is_for_agent(options, &name) {
            Some(Blocked::NotForAgent)
        } else {
            None
        };
        Ok(Self {
            description: declared.manifest.description.clone(),
            category: declared.manifest.category.clone(),
            path: path.to_owned(),
            source: examined.condition,
            cause: examined.cause.clone(),
            version: examined.version.clone(),
            own: examined.own.is_some(),
            blocked,
            missing: Vec::new(),
            eligible: false,
            contents: Contents::read(path, &declared),
            name,
            scope,
            declared,
            examined,
        })
    }

    /// Whether both are one version, intact, that was installed from one source.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        let identity = |skill: &Self| {
            let registry = skill.examined.release.as_ref().map(|release| release.registry.clone());
            (skill.version.clone(), skill.source, skill.blocked, skill.examined.approved, registry)
        };
        self.name == other.name
            && matches!(self.source, Condition::Verified | Condition::Unsigned)
            && identity(self) == identity(other)
    }

    /// Whether disabling this entry of the configuration disables it.
    #[doc(hidden)]
    pub fn goes_by(&self, key: &str) -> bool {
        self.name == key || self.path.ends_with(key) || self.declared.skill_key.as_deref() == Some(key)
    }

    /// What its `SKILL.md` asks for. Asking grants nothing.
    pub fn requested(&self) -> &Permissions {
        &self.declared.permissions
    }

    /// The only tools that an agent should give it. None for the user's own skills, which have no such limit.
    pub fn allowed_tools(&self) -> Option<&'static [&'static str]> {
        if self.own { None } else { Some(&["read"]) }
    }

    pub(crate) fn lack(&self, missing: &[Missing]) -> Error {
        let listed: Vec<_> = missing.iter().map(Missing::to_string).collect();
        let error = Error::failed(format!("`{}` needs: {}", self.name, listed.join(", ")));
        match missing.iter().any(|missing| missing.kind == "program") {
            true => error.hint(format!("`registry deps {}` shows how it says to install its programs", self.name)),
            false => error,
        }
    }

    pub(crate) fn check_usable(&self) -> Result<()> {
        let name = &self.name;
        Err(match self.blocked {
            None => return Ok(()),
            Some(Blocked::Revoked) => Error::new(ErrorKind::Untrusted, format!("`{name}` is revoked"))
                .hint("`registry audit --fix` takes it out, and `registry update` moves to another version"),
            Some(Blocked::Disabled) => Error::failed(format!("`{name}` is disabled"))
                .hint(format!("its user can run `registry enable {name}`")),
            Some(Blocked::NotAllowed) => {
                Error::failed(format!("`{name}` is bundled, and not in `skills.allowBundled`"))
            }
            Some(Blocked::NotForAgent) => Error::failed(format!("`{name}` is not among this agent's skills")),
        })
    }
}
