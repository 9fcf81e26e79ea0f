//! Installs, updates and removes the skills that the managing registry assigns to this user.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use registry_protocol::{CapabilityId, Hash, SignedMember, SkillName, Version};
use serde::{Deserialize, Serialize};

use super::pass::Pass;
use crate::agents::{Agent, SHARED};
use crate::client::Client;
use crate::client::served::Statements;
use crate::home::{Access, read_json, write_json};
use crate::install::gate::Question;
use crate::install::request::Want;
use crate::registry::remote::Remote;
use crate::state::Project;
use crate::state::origin::Claim;
use crate::state::targets::{LockedPath, resolve};
use crate::{Error, ErrorKind};

/// What sync has installed, and so may take away. The rest of the user's lockfile is their own doing.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Installed {
    skills: BTreeSet<SkillName>,
    /// Those of the user's own that had no range, and so take the assigned one. They are never removed.
    #[serde(default)]
    ranged: BTreeSet<SkillName>,
    folders: BTreeSet<LockedPath>,
}

impl Client {
    /// The user folder of each agent that was set up, or else the one that most agents read.
    pub(crate) fn assigned_folders(&self, home: &std::path::Path) -> BTreeSet<PathBuf> {
        let agents: BTreeMap<_, _> =
            self.machine_setup.iter().chain(&self.user_setup).flat_map(|it| &it.agents).collect();
        let folder = |(name, recorded): (&String, &Option<PathBuf>)| {
            recorded.clone().or_else(|| Some(Agent::named(name)?.user_folder(home)))
        };
        let mut folders: BTreeSet<_> = agents.into_iter().filter_map(folder).collect();
        if folders.is_empty() {
            folders.insert(home.join(SHARED));
        }
        folders
    }
}

/// Each assigned skill once, with the range of the first collection that has it.
fn members_of(statements: &Statements) -> BTreeMap<SkillName, SignedMember> {
    let mut members = BTreeMap::new();
    for collection in statements.assigned.iter().filter_map(|name| statements.collections.get(name)) {
        for member in &collection.skills {
            members.entry(member.name.clone()).or_insert_with(|| member.clone());
        }
    }
    members
}

/// Whether it is in the lockfile, and not only because another skill needs it.
fn is_asked_for(project: &Project, name: &SkillName) -> bool {
    project.lock.skills.get(name).is_some_and(|entry| entry.required_by.is_empty())
}

/// Whether a reviewer's approval answers a question. It never covers another signer, or another source.
fn is_endorsed(member: &SignedMember, question: &Question, statement: Option<Hash>) -> bool {
    let is_about_origin =
        |id: &CapabilityId| matches!(id, CapabilityId::Signer(_) | CapabilityId::Registry(_) | CapabilityId::Source(_));
    member.approvals.iter().any(|approval| Some(approval.statement) == statement)
        && !question.gains.iter().any(|gain| is_about_origin(&gain.id))
}

impl Pass<'_> {
    pub(super) fn update_assigned(&mut self, project: &mut Project) {
        let path = super::file(&self.client.home, "assigned.json");
        let Some(mut installed) = self.attempt(read_json::<Installed>(&path).map(Option::unwrap_or_default)) else {
            return;
        };
        let before = installed.clone();
        let Some((log_name, statements)) = self.assignments() else { return };
        let members = members_of(&statements);
        let folders = self.client.assigned_folders(&project.root);
        let folders = folders.iter().map(|folder| project.locked_path(&resolve(folder))).collect();
        let Some(folders): Option<BTreeSet<_>> = self.attempt(folders) else { return };

        if !statements.incomplete {
            let gone: Vec<_> = installed.skills.iter().filter(|name| !members.contains_key(*name)).cloned().collect();
            self.remove(project, &gone);
        }
        installed.skills.retain(|name| is_asked_for(project, name));
        if let Some(remote) = self.reach(&log_name) {
            installed.ranged.retain(|name| members.contains_key(name) && project.lock.skills.contains_key(name));
            let wanted = self.wanted(project, &mut installed, &members, &remote, &folders);
            // Saved first, so that a crash can't make an assigned skill look like the user's own.
            let mut claimed = installed.clone();
            claimed.skills.extend(wanted.iter().map(|it| it.name.clone()).filter(|it| !is_asked_for(project, it)));
            claimed.folders.extend(folders.iter().cloned());
            if claimed != before && !self.options.dry_run {
                let Some(()) = self.attempt(write_json(&path, &claimed, Access::Private)) else { return };
            }
            self.spread(project, &wanted);
            self.install_assigned(project, &log_name, &members, wanted);
            installed.skills = claimed.skills;
            installed.skills.retain(|name| is_asked_for(project, name));

            // The folders of agents that are no longer set up.
            project.named = installed.folders.difference(&folders).cloned().collect();
            if !project.named.is_empty() {
                // A copy stays until another folder has one.
                let has_moved = |name: &&SkillName| {
                    let targets = &project.lock.skills[*name].targets;
                    project.named.iter().any(|it| targets.contains(it)) && !targets.is_disjoint(&folders)
                };
                let names: Vec<_> = installed.skills.iter().filter(has_moved).cloned().collect();
                self.remove(project, &names);
            }
            project.named.clear();
            let entries = installed.skills.iter().filter_map(|name| project.lock.skills.get(name));
            let in_use: BTreeSet<_> = entries.flat_map(|entry| entry.targets.clone()).collect();
            installed.folders.retain(|folder| in_use.contains(folder));
            installed.folders.extend(folders);
        }
        self.assigned.clone_from(&installed.skills);
        let needed =
            project.lock.skills.iter().filter(|(_, entry)| !entry.required_by.is_empty()).map(|(name, _)| name.clone());
        self.followed_skills.entry(log_name).or_default().extend(members.into_keys().chain(needed));
        if !self.options.dry_run && (path.exists() || installed != before) {
            self.attempt(write_json(&path, &installed, Access::Private));
        }
    }

    /// The managing registry's log name, and what it says. With no such registry, nothing is assigned.
    fn assignments(&mut self) -> Option<(String, Statements)> {
        let Some(setup) = self.client.manager() else {
            let mut all = self.polls.values().filter_map(|poll| poll.statements.as_ref());
            if all.any(|statements| !statements.assigned.is_empty()) {
                self.report.warnings.push("skills are assigned to you; to get them, run `registry setup`".to_owned());
            }
            return Some(Default::default());
        };
        let Some(poll) = self.polls.get(setup.key.name()) else {
            self.report.warnings.push(format!("{} manages this machine, but is no longer trusted", setup.registry));
            return None;
        };
        let statements = poll.statements.clone()?;
        if statements.incomplete {
            self.report
                .warnings
                .push("the mirror or bundle lacks some of your assignments, so nothing is removed".to_owned());
        }
        for name in &statements.assigned {
            if let Some(withheld @ 1..) = statements.collections.get(name).map(|members| members.withheld) {
                self.report.warnings.push(format!("you may not read {withheld} of the skills in `{name}`"));
            }
        }
        Some((setup.key.name().to_owned(), statements))
    }

    /// Edits are kept in a backup.
    pub(super) fn remove(&mut self, project: &mut Project, names: &[SkillName]) {
        let names: Vec<_> = names.iter().filter(|name| project.lock.skills.contains_key(*name)).cloned().collect();
        let outcomes = if self.options.dry_run { project.removals(&names) } else { project.release(&names, true) };
        self.note(project, outcomes);
    }

    fn wanted(
        &mut self,
        project: &Project,
        installed: &mut Installed,
        members: &BTreeMap<SkillName, SignedMember>,
        remote: &Remote,
        folders: &BTreeSet<LockedPath>,
    ) -> Vec<Want> {
        let mut wanted = Vec::new();
        for (name, member) in members {
            let own = project
                .lock
                .skills
                .get(name)
                .filter(|it| it.required_by.is_empty() && !installed.skills.contains(name));
            if own.is_some_and(|entry| entry.source.log_name() != remote.key().ok().map(|key| key.name())) {
                self.report.warnings.push(format!("`{name}` is assigned, but you have another skill of that name"));
            } else if !self.is_disabled(name) {
                if own.is_some_and(|entry| entry.range == Default::default() && member.range.allows(&entry.version)) {
                    installed.ranged.insert(name.clone());
                }
                let range =
                    own.filter(|_| !installed.ranged.contains(name)).map_or(&member.range, |entry| &entry.range);
                let folders: Vec<_> =
                    folders.iter().filter(|folder| self.is_free(project, name, folder)).cloned().collect();
                if !folders.is_empty() || project.lock.skills.contains_key(name) {
                    wanted.push(Want {
                        name: name.clone(),
                        remote: remote.clone(),
                        range: range.clone(),
                        exact: None,
                        folders,
                    });
                }
            }
        }
        wanted
    }

    /// Whether a skill may go into a folder. Somebody's copy in one agent's folder must not keep it from the others.
    fn is_free(&mut self, project: &Project, name: &SkillName, folder: &LockedPath) -> bool {
        let (path, entry) = (project.peek(folder).join(name.as_str()), project.lock.skills.get(name));
        if entry.is_some_and(|entry| entry.targets.contains(folder)) || path.symlink_metadata().is_err() {
            return true;
        }
        // Some installers link each agent's folder to one copy.
        if entry.is_some_and(|entry| project.paths(name, &entry.targets).contains(&resolve(&path))) {
            return false;
        }
        if self.options.overwrite || Claim::read(&path).is_some() {
            return true;
        }
        let error = Error::new(ErrorKind::Modified, format!("{} was not installed by `registry`", path.display()));
        let hint = "`registry adopt --global` takes it over if it has a release's files, and `registry sync --overwrite` \
                    replaces it, keeping a backup";
        self.attempt::<()>(Err(error.hint(hint)));
        false
    }

    /// Puts the version that the user has where it is missing, or is to replace edits, whatever its update waits for.
    fn spread(&mut self, project: &mut Project, wanted: &[Want]) {
        let same_version = |want: &Want| {
            let entry =
                project.lock.skills.get(&want.name).filter(|entry| !self.client.is_revoked(entry).unwrap_or(true))?;
            let is_due = self.options.overwrite || want.folders.iter().any(|folder| !entry.targets.contains(folder));
            is_due.then(|| Want { exact: Some(entry.version.clone()), range: entry.range.clone(), ..want.clone() })
        };
        let wanted: Vec<_> = wanted.iter().filter_map(same_version).collect();
        if !wanted.is_empty() {
            let mut outcomes = project.plan_wanted(wanted, &[], &self.install_options()).apply();
            // The update that follows reports what is wrong.
            outcomes.retain(|outcome| outcome.result.is_ok());
            self.note(project, outcomes);
        }
    }

    fn install_assigned(
        &mut self,
        project: &mut Project,
        log_name: &str,
        members: &BTreeMap<SkillName, SignedMember>,
        wanted: Vec<Want>,
    ) {
        let is_central = self.attempt(self.client.has_central_approval(log_name)).unwrap_or(false);
        let mut attempt = |pass: &mut Self, wanted: Vec<Want>| {
            let mut plan = project.plan_wanted(wanted, &[], &pass.install_options());
            let open = plan.answer_releases(&BTreeSet::new(), |question, statement| {
                pass.is_approved(None, question)
                    || (is_central
                        && members.get(&question.name).is_some_and(|member| is_endorsed(member, question, statement)))
            });
            let outcomes = plan.apply();
            let locked: BTreeMap<_, _> =
                project.lock.skills.iter().map(|(name, it)| (name.clone(), it.clone())).collect();
            pass.note(project, outcomes);
            (open, locked)
        };
        let (open, locked) = attempt(self, wanted.clone());

        // While the best version waits, the best one that a reviewer has approved can be used.
        let revoked = self.client.logs.get(log_name).ok();
        let mut fallbacks = Vec::new();
        for question in open.iter().filter(|_| is_central) {
            let Some(want) = wanted.iter().find(|want| want.name == question.name) else { continue };
            let current = locked.get(&want.name).filter(|entry| !self.client.is_revoked(entry).unwrap_or(true));
            let fits = |version: &Version| {
                *version < question.version
                    && (version.pre.is_empty() || want.range.tag().is_none())
                    && want.range.allows(version)
                    && current.is_none_or(|entry| entry.version < *version)
            };
            let approvals = members[&want.name].approvals.iter().filter(|approval| {
                let release = registry_protocol::Revocation::Release { index: 0, statement: approval.statement };
                fits(&approval.version) && revoked.as_ref().is_some_and(|log| !log.revoked().has(&release))
            });
            if let Some(version) = approvals.map(|approval| &approval.version).max() {
                fallbacks.push(Want { exact: Some(version.clone()), ..want.clone() });
            }
        }
        let mut open = open;
        if !fallbacks.is_empty() && !self.options.dry_run {
            let again: Vec<_> = fallbacks.iter().map(|want| Want { exact: None, ..want.clone() }).collect();
            attempt(self, fallbacks);
            // What waits is now compared with the version that has just come.
            open.retain(|question| again.iter().all(|want| want.name != question.name));
            open.extend(attempt(self, again).0);
        }
        for question in open {
            self.wait_for(None, Some(log_name), question);
        }
    }
}
