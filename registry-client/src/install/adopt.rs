//! Takes over skills that `clawhub` or Fased installed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{SkillName, Version};
use serde_json::Value;

use super::admit::Slot;
use super::job::Job;
use super::plan::Step;
use super::request::{Goal, InstallOptions};
use crate::home::read_json;
use crate::registry::remote::Remote;
use crate::state::inspect::check_files;
use crate::state::origin::OtherClientClaim;
use crate::state::targets::LockedPath;
use crate::state::{Outcome, Project};
use crate::{Error, ErrorKind, Result};

/// An import may have given the files another number, so some other versions are tried too.
const MOST_TRIED: usize = 20;

/// `clawhub pin` is noted in the lock of the folder that it ran in, under `NAME` or `@OWNER/NAME`.
fn is_pinned(skill: &Path) -> bool {
    let locks = skill
        .ancestors()
        .skip(1)
        .flat_map(|above| [".clawhub", ".clawdhub"].map(|it| above.join(it).join("lock.json")));
    let lock = locks.filter(|path| path.is_file()).find_map(|path| read_json::<Value>(&path).ok()?).unwrap_or_default();
    lock["skills"].as_object().into_iter().flatten().any(|(key, entry)| skill.ends_with(key) && entry["pinned"] == true)
}

struct Copy {
    claim: OtherClientClaim,
    path: PathBuf,
    targets: BTreeSet<LockedPath>,
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|child| child.file_name().into_string().ok())
}

impl Project<'_> {
    /// `clawhub install @owner/name` makes a folder for the owner.
    fn other_client_copies(&self) -> BTreeMap<SkillName, Copy> {
        let mut copies = BTreeMap::<SkillName, Copy>::new();
        for top in self.usual_folders() {
            let owners = names_in(&self.peek(&top)).filter(|name| name.starts_with('@'));
            for target in owners.map(|owner| top.join(&owner)).chain([top.clone()]) {
                for name in names_in(&self.peek(&target)) {
                    let path = self.peek(&target).join(&name);
                    let claim = OtherClientClaim::read(&path).filter(|claim| claim.slug.as_str() == name);
                    if let Some(claim) = claim
                        && !path.is_symlink()
                    {
                        let copy =
                            copies.entry(claim.slug.clone()).or_insert(Copy { claim, path, targets: BTreeSet::new() });
                        copy.targets.insert(target.clone());
                    }
                }
            }
        }
        copies
    }

    /// The skills here that `clawhub` or Fased installed.
    pub fn adoptable(&self) -> Vec<SkillName> {
        self.other_client_copies().into_keys().collect()
    }

    pub(super) fn plan_adoption(&self, names: &[SkillName], options: &InstallOptions) -> Vec<Step> {
        let copies = self.other_client_copies();
        let job = |name: &SkillName| {
            let copy = copies.get(name).ok_or_else(|| {
                Error::new(ErrorKind::NotFound, format!("no other client has installed `{name}` here"))
                    .hint("name its skills folder with --dir")
            })?;
            let named = copy.claim.registry.parse().ok();
            let remote =
                match named.filter(|url| self.client.options.registry.is_none() && self.client.key(url).is_some()) {
                    Some(url) => self.client.remote_at(&url)?,
                    None => self.client.locate(name)?,
                };
            let wanted = Wanted { name: name.clone(), selector: version_of(copy, &remote)?.into() };
            let locked = self.lock.skills.get(name).cloned();
            let targets = locked.iter().flat_map(|entry| &entry.targets).chain(&copy.targets).cloned().collect();
            let range = if is_pinned(&copy.path) {
                wanted.selector.clone()
            } else {
                locked.as_ref().map(|entry| entry.range.clone()).unwrap_or_default()
            };
            Ok(Job { remote, wanted, owner: None, slot: Slot { range, targets, locked, adopts: true } })
        };
        let names = if names.is_empty() { copies.keys().cloned().collect() } else { names.to_vec() };
        let jobs = names.into_iter().map(|name| Outcome { result: job(&name), name }).collect();
        self.resolve(jobs, Goal::Install, options)
    }
}

/// Goes by the registry's unsigned listing. The files are compared again with the verified archive.
fn version_of(Copy { claim, path, .. }: &Copy, remote: &Remote) -> Result<Version> {
    let mut versions = remote.skill(&claim.slug)?.versions;
    versions.retain(|row| row.state.is_released());
    versions
        .sort_by_key(|row| (row.version.to_string() != claim.installed_version, row.state == VersionState::Revoked));
    let mut first_failure = None;
    for row in versions.into_iter().take(MOST_TRIED) {
        let files = remote.version(&claim.slug, &row.version)?.files;
        match check_files(path, &format!("{}@{}", claim.slug, row.version), &files) {
            Ok(()) => return Ok(row.version),
            Err(error) => _ = first_failure.get_or_insert(error),
        }
    }
    Err(first_failure
        .unwrap_or_else(|| Error::new(ErrorKind::NotFound, format!("`{}` has no signed release", claim.slug))))
}
