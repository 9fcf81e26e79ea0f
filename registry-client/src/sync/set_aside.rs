//! Takes what is revoked, denied or disabled out of agents' sight, and puts it back when that has ended.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_protocol::api::{ReportedSkill, Wanted};
use registry_protocol::{ContentDigest, SkillName, Version};
use serde::{Deserialize, Serialize};

use super::inventory::Found;
use super::pass::Pass;
use crate::agents::Agent;
use crate::check::audit::{Ask, Standing};
use crate::check::find_installed::name_of;
use crate::check::forbidden::in_one_line;
use crate::check::names::entry_keys;
use crate::check::walk::{Place, Walk};
use crate::home::{Access, Home, now, read_json, write_json};
use crate::state::Project;
use crate::state::approvals::Approval;
use crate::state::origin::Claim;
use crate::state::staging::Staging;
use crate::{Error, Result};

/// How long a hook can say why a revoked skill has gone. Its backup stays.
const REVOKED_KEPT: i64 = 30 * 24 * 3_600_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Revoked,
    Denied,
    Disabled,
}

/// A skill that was moved out of a skills folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetAside {
    pub name: SkillName,
    pub cause: Cause,
    /// The cause, in words.
    pub reason: String,
    pub path: PathBuf,
    /// Where its files are. None for a link, whose files stay where they were.
    pub backup: Option<PathBuf>,
    link: Option<PathBuf>,
    pub(crate) at: i64,
    project: PathBuf,
    /// The skills folder that it was below.
    folder: PathBuf,
    /// All that agents and the configuration knew it by.
    pub(crate) names: BTreeSet<String>,
    pub(crate) content: Option<ContentDigest>,
    /// Whether it had passed this user's gate.
    approved: bool,
    /// The log name of its registry, and its version.
    #[serde(default)]
    release: Option<(String, Version)>,
}

#[derive(Default, Serialize, Deserialize)]
struct File {
    skills: Vec<SetAside>,
}

fn file(home: &Home) -> PathBuf {
    super::file(home, "set-aside.json")
}

impl SetAside {
    pub(crate) fn all(home: &Home) -> Result<Vec<Self>> {
        Ok(read_json::<File>(&file(home))?.unwrap_or_default().skills)
    }

    fn of(project: &Project, Place { folder, path }: &Place, cause: Cause, reason: String) -> Self {
        Self {
            name: name_of(path),
            cause,
            reason,
            path: path.clone(),
            backup: None,
            link: path.read_link().ok(),
            at: now(),
            project: project.root.clone(),
            folder: folder.clone(),
            names: entry_keys(path),
            content: Claim::read(path).map(|claim| ContentDigest::of(&claim.files)),
            approved: matches!(Approval::load(project.client, path), Ok(Some(_))),
            release: Claim::read(path)
                .and_then(|claim| Some((claim.recall(project.client, &claim.slug).ok()?.0.version.clone(), claim)))
                .map(|(version, claim)| (claim.registry_name, version)),
        }
    }

    /// For the inventory, with its project, if it was a release.
    pub(super) fn as_found(&self) -> Option<(PathBuf, Found)> {
        let ((registry, version), mut skill) = (self.release.clone()?, ReportedSkill::default());
        (skill.name, skill.version, skill.content_digest) = (self.name.to_string(), Some(version), self.content);
        let state = match self.cause {
            Cause::Revoked => "quarantined",
            Cause::Denied => "denied",
            Cause::Disabled => "disabled",
        };
        skill.state = state.to_owned();
        Some((self.project.clone(), Found { registry: Some(registry), skill }))
    }
}

fn places(project: &Project, walk: &mut Walk) -> Vec<Place> {
    project.audited_folders(&mut Default::default()).iter().flat_map(|folder| walk.search(folder).0).collect()
}

#[cfg(unix)]
fn make_link(target: &Path, path: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(windows)]
fn make_link(target: &Path, path: &Path) -> std::io::Result<()> {
    std::os::windows::fs::symlink_dir(target, path)
}

impl Pass<'_> {
    pub(super) fn save_set_aside(&mut self) {
        self.set_aside.retain(|it| it.cause != Cause::Revoked || now() - it.at < REVOKED_KEPT);
        let path = file(&self.client.home);
        if !self.options.dry_run && (path.exists() || !self.set_aside.is_empty()) {
            self.attempt(write_json(&path, &File { skills: self.set_aside.clone() }, Access::Private));
        }
    }

    pub(super) fn set_aside_at(&self, path: &Path) -> Option<&SetAside> {
        self.set_aside.iter().rfind(|it| it.path == path && path.symlink_metadata().is_err())
    }

    pub(super) fn is_set_aside(&self, project: &Project, name: &SkillName) -> bool {
        self.set_aside.iter().any(|it| it.project == project.root && it.name == *name && !it.path.exists())
    }

    /// Whether the user has turned off the skill that is to be installed under this name.
    pub(super) fn is_disabled(&self, name: &SkillName) -> bool {
        self.disabled.as_ref().is_none_or(|disabled| disabled.contains(name.as_str()))
            || self.set_aside.iter().any(|it| it.cause == Cause::Disabled && it.name == *name)
    }

    fn take_out(&mut self, project: &Project, place: &Place, cause: Cause, reason: String) {
        let mut record = SetAside::of(project, place, cause, reason);
        // It has gone with the skill that it was inside.
        if place.path.symlink_metadata().is_err() {
            return;
        }
        if !self.options.dry_run {
            let Some(backup) = self.attempt(project.quarantine(&record.name, place)) else { return };
            record.backup = backup;
            self.set_aside.push(record.clone());
            self.save_set_aside();
        }
        self.report.quarantined.push(record);
    }

    pub(super) fn take_out_revoked(&mut self, project: &Project, walk: &mut Walk, ask: Ask) {
        let all = places(project, &mut walk.clone());
        self.has_unrecorded |= all.iter().any(|place| Claim::read(&place.path).is_none());
        for outcome in project.audit_along(walk, false, ask) {
            let found = match outcome.result {
                Ok(found) if found.standing != Standing::Yanked => found,
                Ok(_) => continue,
                // The sync has failed for that registry already, if it is one that the user trusts.
                Err(error) => {
                    if ask == Ask::Nothing && error.message.starts_with("can't check") {
                        self.report.warnings.push(error.message);
                    }
                    continue;
                }
            };
            let version = found.version.map(|version| format!("@{version}")).unwrap_or_default();
            let why = found.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            for place in all.iter().filter(|place| found.paths.contains(&place.path)) {
                if self.report.quarantined.iter().all(|done| done.path != place.path) {
                    self.take_out(project, place, Cause::Revoked, format!("{}{version} is revoked{why}", outcome.name));
                }
            }
        }
    }

    /// Asks why each skill that has just been taken out was revoked. Without an answer, nothing is said.
    pub(super) fn find_reasons(&mut self) {
        for index in 0..self.report.quarantined.len() {
            let SetAside { cause: Cause::Revoked, backup: Some(backup), .. } = &self.report.quarantined[index] else {
                continue;
            };
            let Some(claim) = Claim::read(backup) else { continue };
            let (Ok((release, _)), Some(remote)) =
                (claim.recall(self.client, &claim.slug), self.reach(&claim.registry_name))
            else {
                continue;
            };
            let wanted = Wanted { name: claim.slug, selector: release.version.clone().into() };
            let offer = remote.offers(&[wanted], None).ok().and_then(|mut offers| offers.pop()?.ok());
            let Some(why) = offer.and_then(|offer| offer.reason) else { continue };
            let done = &mut self.report.quarantined[index];
            done.reason = format!("{} is revoked: {why}", release.label());
            for record in self.set_aside.iter_mut().filter(|record| record.backup == done.backup) {
                record.reason.clone_from(&done.reason);
            }
        }
    }

    /// A project's policy doesn't bind a skill that was installed from another project.
    fn denial(&self, project: &Project, files: &Path, place: &Path) -> Result<Option<Error>> {
        let is_others = Approval::load(self.client, place)?.is_some_and(|given| given.project != project.root);
        self.client.denial(if is_others { &self.client.policies } else { &project.policies }, files, place)
    }

    pub(super) fn take_out_forbidden(&mut self, project: &Project, walk: &mut Walk) {
        let disabled = self.disabled.clone().unwrap_or_default();
        // An agent would mend its own cache, and an administrator's folders are not the user's to change.
        let agents_own = if project.is_global { Agent::own_folders(&project.root) } else { Vec::new() };
        for place in places(project, walk) {
            let path = &place.path;
            if let Some(error) = self.attempt(self.denial(project, path, path)).flatten() {
                self.take_out(project, &place, Cause::Denied, in_one_line(&error));
            } else if !disabled.is_empty()
                // A repository's own files are left to the hook.
                && (project.is_global || matches!(Approval::load(self.client, path), Ok(Some(_))))
                && !agents_own.iter().any(|folder| path.starts_with(folder))
                && let Some(key) = entry_keys(path).intersection(&disabled).next()
            {
                let reason = format!("`{key}` is disabled; `registry enable {key}` turns it on again");
                self.take_out(project, &place, Cause::Disabled, reason);
            }
        }
    }

    /// What is still revoked or forbidden for another reason is taken out again, in the same pass.
    pub(super) fn put_back(&mut self, project: &Project) {
        for record in std::mem::take(&mut self.set_aside) {
            let is_here = record.project == project.root && record.cause != Cause::Revoked;
            if !is_here || !self.attempt_to_put_back(project, &record).unwrap_or(false) {
                self.set_aside.push(record);
            }
        }
    }

    /// Says whether the record is done with.
    fn attempt_to_put_back(&mut self, project: &Project, record: &SetAside) -> Option<bool> {
        let SetAside { name, path, backup, link, .. } = record;
        let was_removed = record.approved && self.attempt(Approval::load(self.client, path))?.is_none();
        if was_removed || backup.as_ref().is_some_and(|backup| !backup.exists()) {
            return Some(true);
        }
        let files = backup.clone().or_else(|| Some(path.parent()?.join(link.as_ref()?)))?;
        let is_disabled = !self.disabled.as_ref()?.is_disjoint(&record.names);
        let is_unreadable =
            project.policies.check_readable(Claim::read(&files).map(|it| it.registry_name).as_deref()).is_err();
        if is_disabled || is_unreadable || self.attempt(self.denial(project, &files, path))?.is_some() {
            return Some(false);
        }
        if path.symlink_metadata().is_ok() {
            // A session may still hold the denied text that another version has replaced.
            return Some(record.cause == Cause::Disabled || now() - record.at > REVOKED_KEPT);
        }
        if !self.options.dry_run {
            let place = Place { folder: record.folder.clone(), path: path.clone() };
            let folder = self.attempt(project.folder_of(name, &place))?;
            self.attempt(match (backup, link) {
                (Some(backup), _) => Staging::open(project, &folder).and_then(|staging| staging.put_back(backup, path)),
                (None, Some(target)) => make_link(target, path).map_err(Error::io("put back", path)),
                (None, None) => Ok(()),
            })?;
        }
        self.report.restored.push(path.clone());
        Some(true)
    }
}
