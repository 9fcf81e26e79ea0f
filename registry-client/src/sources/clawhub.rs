//! A registry that speaks the ClawHub protocol. Only each skill's latest version is taken.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::{Import, Integrity, SkillName};
use registry_scanner::{Policy, Scan};
use serde::Deserialize;
use url::Url;

use super::site::Site;
use super::{OutsideSkill, Place, check_digest};
use crate::{Error, ErrorKind, Result};

const MOST_SKILLS: usize = 200_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    items: Vec<Item>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    slug: String,
    owner_handle: Option<String>,
    latest_version: Option<Latest>,
    #[serde(default)]
    tags: BTreeMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
struct Latest {
    version: String,
    sha256: Option<String>,
    integrity: Option<Integrity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detail {
    latest_version: Option<Latest>,
    moderation: Option<Moderation>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Moderation {
    is_malware_blocked: bool,
}

pub(super) struct Entry {
    slug: String,
    owner: Option<String>,
    version: String,
}

fn detail_url(site: &Site, slug: &str, owner: Option<&str>) -> Result<Url> {
    let mut url = site.at("/api/v1/skills")?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.push(slug);
    }
    if let Some(owner) = owner {
        url.query_pairs_mut().append_pair("ownerHandle", owner);
    }
    Ok(url)
}

/// Asks for `names` one by one, or with none, pages through everything.
pub(super) fn list(site: &Site, names: &[SkillName]) -> Result<Option<Vec<OutsideSkill>>> {
    let mut entries = Vec::new();
    let mut cursor = None::<String>;
    let mut cursors = BTreeSet::new();
    loop {
        let mut url = site.at(if names.is_empty() {
            "/api/v1/skills?limit=200&sort=createdAt"
        } else {
            "/api/v1/skills?limit=1"
        })?;
        if let Some(cursor) = &cursor {
            url.query_pairs_mut().append_pair("cursor", cursor);
        }
        let page = match site.json::<Page>(&url)? {
            None if cursor.is_none() => return Ok(None),
            None => return Err(Error::failed(format!("the list at {} breaks off", site.url)).hint("try again")),
            Some(_) if !names.is_empty() => break,
            Some(page) => page,
        };
        entries.extend(page.items.into_iter().filter_map(
            |Item { slug, owner_handle: owner, latest_version, tags }| {
                let tagged = || Some(tags.get("latest")?.as_str()?.to_owned());
                Some(Entry { slug, owner, version: latest_version.map(|latest| latest.version).or_else(tagged)? })
            },
        ));
        cursor = page.next_cursor;
        match &cursor {
            None => break,
            Some(next) if cursors.insert(next.clone()) && entries.len().max(cursors.len()) <= MOST_SKILLS => {}
            Some(_) => {
                return Err(
                    Error::failed(format!("the list at {} doesn't end", site.url)).hint("name skills with --skill")
                );
            }
        }
    }
    for name in names {
        let latest =
            site.json::<Detail>(&detail_url(site, name.as_str(), None)?)?.and_then(|detail| detail.latest_version);
        entries.extend(latest.map(|latest| Entry { slug: name.to_string(), owner: None, version: latest.version }));
    }
    let skill = |entry: Entry| OutsideSkill {
        name: SkillName::from_title(&entry.slug),
        import: Import {
            source: format!("clawhub+{}#{}", site.url, entry.slug),
            revision: Some(entry.version.clone()),
        },
        version: Some(entry.version.clone()),
        category: None,
        naming: None,
        place: Place::ClawHub(entry),
    };
    Ok(Some(entries.into_iter().map(skill).collect()))
}

impl Entry {
    pub(super) fn read(&self, site: &Site, policy: &Policy) -> Result<Scan> {
        let detail = site.json::<Detail>(&detail_url(site, &self.slug, self.owner.as_deref())?)?;
        let Detail { latest_version, moderation } =
            detail.ok_or_else(|| Error::new(ErrorKind::NotFound, "it is listed, but not there"))?;
        if moderation.unwrap_or_default().is_malware_blocked {
            return Err(Error::new(ErrorKind::Rejected, "its registry has blocked it as malware"));
        }
        let latest = latest_version.filter(|latest| latest.version == self.version);
        let latest =
            latest.ok_or_else(|| Error::failed("its latest version has just changed").hint("run this again"))?;
        let mut url = site.at("/api/v1/download")?;
        let owner = self.owner.iter().map(|owner| ("ownerHandle", owner));
        url.query_pairs_mut().extend_pairs([("slug", &self.slug), ("version", &self.version)].into_iter().chain(owner));
        let bytes = site.bytes(&url, policy.limits().archive_bytes())?;
        let listed = latest.sha256.or(latest.integrity.map(|integrity| integrity.hash().to_string()));
        if let Some(hex) = &listed {
            check_digest(&bytes, hex)?;
        }
        Ok(Scan::archive(&bytes, policy))
    }
}
