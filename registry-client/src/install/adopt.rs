//! Takes over skills that another client installed, or that somebody copied in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::{ContentDigest, SkillName, Version};
use registry_scanner::SkillTree;
use serde_json::Value;

use super::admit::Slot;
use super::job::Job;
use super::plan::Step;
use super::request::{Goal, InstallOptions};
use crate::check::find_installed::name_of;
use crate::check::names::manifest_of;
use crate::home::read_json;
use crate::registry::remote::Remote;
use crate::state::approvals::Approval;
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

/// The folders of one name that `registry` did not install.
struct Copy {
    claim: Option<OtherClientClaim>,
    path: PathBuf,
    targets: BTreeSet<LockedPath>,
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|child| child.file_name().into_string().ok())
}

impl Project<'_> {
    fn is_unmanaged(&self, path: &Path) -> bool {
        manifest_of(path).is_some()
            && matches!(Approval::load(self.client, path), Ok(None))
            && matches!(self.client.own_entry(path), Ok(None))
    }

    /// By their folders' names. `clawhub install @owner/name` makes a folder for the owner.
    fn unmanaged_copies(&self) -> BTreeMap<String, Copy> {
        let mut copies = BTreeMap::<String, Copy>::new();
        for top in self.usual_folders() {
            let owners = names_in(&self.peek(&top)).filter(|name| name.starts_with('@'));
            for target in owners.map(|owner| top.join(&owner)).chain([top.clone()]) {
                for name in names_in(&self.peek(&target)) {
                    let path = self.peek(&target).join(&name);
                    let claim = OtherClientClaim::read(&path).filter(|claim| claim.slug.as_str() == name);
                    if path.is_symlink() || (claim.is_none() && !self.is_unmanaged(&path)) {
                        continue;
                    }
                    let copy = Copy { claim, path, targets: BTreeSet::from([target.clone()]) };
                    match copies.get_mut(&name) {
                        Some(first) if first.claim.is_some() == copy.claim.is_some() => {
                            first.targets.extend(copy.targets)
                        }
                        // A folder with no record may be something else of that name.
                        Some(_) if copy.claim.is_none() => {}
                        _ => _ = copies.insert(name, copy),
                    }
                }
            }
        }
        copies
    }

    /// The skills here that `clawhub` or Fased installed.
    pub fn adoptable(&self) -> Vec<SkillName> {
        self.unmanaged_copies().into_values().filter_map(|copy| Some(copy.claim?.slug)).collect()
    }

    /// The skills here that `registry` did not install, and that are not the user's own.
    #[doc(hidden)]
    pub fn unmanaged(&self) -> Vec<PathBuf> {
        self.unmanaged_copies().into_values().map(|copy| copy.path).collect()
    }

    /// The release that has a copy's files: one of its own name, or else of any.
    fn release_of(&self, name: &SkillName, copy: &Copy) -> Result<(Remote, Wanted)> {
        let named = copy.claim.as_ref().and_then(|claim| claim.registry.parse().ok());
        let remote = match named.filter(|url| self.client.options.registry.is_none() && self.client.key(url).is_some())
        {
            Some(url) => self.client.remote_at(&url),
            None => self.client.locate(name),
        };
        let by_name = remote.and_then(|remote| {
            let selector = version_of(name, copy, &remote)?.into();
            Ok((remote, Wanted { name: name.clone(), selector }))
        });
        if !by_name.as_ref().is_err_and(|error| matches!(error.kind, ErrorKind::NotFound | ErrorKind::Modified)) {
            return by_name;
        }
        let Ok(tree) = SkillTree::of_folder(&copy.path, &self.client.policy) else { return by_name };
        let path = format!("/v1/contents/{}", ContentDigest::of(&tree.entries()));
        for remote in self.client.remotes()? {
            if let Some(wanted) = remote.get::<Vec<Wanted>>(&path).unwrap_or_default().into_iter().next() {
                return Ok((remote, wanted));
            }
        }
        by_name
    }

    fn adoption(&self, folder: &str, copy: &Copy) -> Result<Job> {
        let (remote, wanted) = self.release_of(&name_of(&copy.path), copy)?;
        let locked = self.lock.skills.get(&wanted.name).cloned();
        let targets = locked.iter().flat_map(|entry| &entry.targets).chain(&copy.targets).cloned().collect();
        let range = if is_pinned(&copy.path) {
            wanted.selector.clone()
        } else {
            locked.as_ref().map(|entry| entry.range.clone()).unwrap_or_default()
        };
        let mut replaces = Vec::new();
        if wanted.name.as_str() != folder {
            replaces.extend(copy.targets.iter().map(|target| self.peek(target).join(folder)));
        }
        Ok(Job {
            remote,
            wanted,
            owner: None,
            slot: Slot { range, targets, locked, required_by: BTreeSet::new(), adopts: true, replaces },
        })
    }

    pub(super) fn plan_adoption(&self, names: &[SkillName], options: &InstallOptions) -> Vec<Step> {
        let (copies, mut jobs) = (self.unmanaged_copies(), Vec::new());
        for (folder, copy) in &copies {
            let name = name_of(&copy.path);
            if !names.is_empty() && !names.contains(&name) {
                continue;
            }
            match self.adoption(folder, copy) {
                Ok(job) => jobs.push(Outcome { name: job.wanted.name.clone(), result: Ok(job) }),
                // A folder that no client left a record in is usually somebody's own work.
                Err(error) if names.is_empty() && copy.claim.is_none() => {
                    if !matches!(error.kind, ErrorKind::NotFound | ErrorKind::Modified) {
                        self.client.logs.warn(format!("not every folder could be looked up: {error}"));
                    }
                }
                Err(error) => jobs.push(Outcome { name, result: Err(error) }),
            }
        }
        for name in names.iter().filter(|name| copies.values().all(|copy| name_of(&copy.path) != **name)) {
            let error = Error::new(ErrorKind::NotFound, format!("no other client has installed `{name}` here"));
            jobs.push(Outcome { name: name.clone(), result: Err(error.hint("name its skills folder with --dir")) });
        }
        self.resolve(jobs, Goal::Install, options)
    }
}

/// Goes by the registry's unsigned listing. The files are compared again with the verified archive.
fn version_of(name: &SkillName, Copy { claim, path, .. }: &Copy, remote: &Remote) -> Result<Version> {
    let mut versions = remote.skill(name)?.versions;
    versions.retain(|row| row.state.is_released());
    let claimed = claim.as_ref().map(|claim| &claim.installed_version);
    versions.sort_by_key(|row| (Some(&row.version.to_string()) != claimed, row.state == VersionState::Revoked));
    let mut first_failure = None;
    for row in versions.into_iter().take(MOST_TRIED) {
        let files = remote.version(name, &row.version)?.files;
        match check_files(path, &format!("{name}@{}", row.version), &files) {
            Ok(()) => return Ok(row.version),
            Err(error) => _ = first_failure.get_or_insert(error),
        }
    }
    Err(first_failure.unwrap_or_else(|| Error::new(ErrorKind::NotFound, format!("`{name}` has no signed release"))))
}
