//! The Agent Skills discovery index: 0.2.0, with a digest for each skill, and 0.1, which lists loose files.

use registry_protocol::{Import, SkillName, SkillPath};
use registry_scanner::{Policy, Scan};
use serde::Deserialize;
use url::Url;

use super::site::Site;
use super::{OutsideSkill, Place, check_digest};
use crate::{Error, Result};

const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";

#[derive(Deserialize)]
struct Index {
    #[serde(rename = "$schema")]
    schema: Option<String>,
    skills: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    url: String,
    digest: Option<String>,
    files: Vec<String>,
}

pub(super) struct Artifact {
    index: Url,
    has_digests: bool,
    entry: Entry,
}

pub(super) fn list(site: &Site) -> Result<Option<Vec<OutsideSkill>>> {
    for folder in ["agent-skills", "skills"] {
        let index = site.at(&format!("/.well-known/{folder}/index.json"))?;
        let Some(Index { schema, skills }) = site.json(&index)? else { continue };
        if let Some(other) = schema.as_ref().filter(|schema| *schema != SCHEMA) {
            return Err(
                Error::failed(format!("{index} has the unknown schema {other:.200}")).hint("upgrade `registry`")
            );
        }
        let skill = |entry: Entry| OutsideSkill {
            name: SkillName::from_title(&entry.name),
            import: Import {
                source: format!("well-known+{}#{}", site.url, entry.name),
                revision: if schema.is_some() { entry.digest.clone() } else { None },
            },
            version: None,
            category: None,
            naming: None,
            place: Place::WellKnown(Artifact { index: index.clone(), has_digests: schema.is_some(), entry }),
        };
        return Ok(Some(skills.into_iter().map(skill).collect()));
    }
    Ok(None)
}

impl Artifact {
    pub(super) fn read(&self, site: &Site, policy: &Policy) -> Result<Scan> {
        let (Entry { name, kind, url, digest, files }, limits) = (&self.entry, policy.limits());
        if self.has_digests {
            let url = self.index.join(url).map_err(|error| Error::failed(format!("its `url` is no URL: {error}")))?;
            let bytes = site.bytes(&url, limits.archive_bytes())?;
            check_digest(&bytes, digest.as_deref().and_then(|text| text.strip_prefix("sha256:")).unwrap_or("none"))?;
            return match kind.as_str() {
                "archive" => Ok(Scan::archive(&bytes, policy)),
                "skill-md" => Ok(Scan::files([("SKILL.md".to_owned(), bytes)], policy)),
                other => Err(Error::failed(format!("its type, `{other:.40}`, is unknown"))),
            };
        }
        if files.len() as u64 > limits.files {
            return Err(Error::failed(format!("it lists more than {} files", limits.files)));
        }
        let mut room = limits.total_bytes;
        let mut found = Vec::new();
        for path in files {
            let path = path.parse::<SkillPath>()?;
            let mut url = self.index.clone();
            if let Ok(mut segments) = url.path_segments_mut() {
                segments.pop().push(name).extend(path.as_str().split('/'));
            }
            let bytes = site.bytes(&url, room.min(limits.file_bytes))?;
            room -= bytes.len() as u64;
            found.push((path.to_string(), bytes));
        }
        Ok(Scan::files(found, policy))
    }
}
