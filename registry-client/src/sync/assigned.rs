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
use crate::state::targets::{LockedPath, resolve};

/// What sync has installed, and so may take away. The rest of the user's lockfile is their own doing.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Installed {
    skills: BTreeSet<SkillName>,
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
        installed.skills.retain(|name| project.lock.skills.contains_key(name));
        if let Some(remote) = self.reach(&log_name) {
            let wanted = self.wanted(project, &installed, &members, &remote, &folders);
            // Saved first, so that a crash can't make an assigned skill look like the user's own.
            let mut claimed = installed.clone();
            claimed
                .skills
                .extend(wanted.iter().map(|it| it.name.clone()).filter(|it| !project.lock.skills.contains_key(it)));
            claimed.folders.extend(folders.iter().cloned());
            if claimed != before && !self.options.dry_run {
                let Some(()) = self.attempt(write_json(&path, &claimed, Access::Private)) else { return };
            }
            self.install_assigned(project, &log_name, &members, wanted);
            installed.skills = claimed.skills;
            installed.skills.retain(|name| project.lock.skills.contains_key(name));

            // The folders of agents that are no longer set up.
            project.named = installed.folders.difference(&folders).cloned().collect();
            if !project.named.is_empty() {
                let is_there =
                    |name: &&SkillName| project.named.iter().any(|it| project.lock.skills[*name].targets.contains(it));
                let names: Vec<_> = installed.skills.iter().filter(is_there).cloned().collect();
                self.remove(project, &names);
            }
            project.named.clear();
            installed.folders = folders;
        }
        self.followed_skills.entry(log_name).or_default().extend(members.into_keys());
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
        let outcomes = if self.options.dry_run { project.removals(&names) } else { project.remove(&names, true) };
        self.note(project, outcomes);
    }

    fn wanted(
        &mut self,
        project: &Project,
        installed: &Installed,
        members: &BTreeMap<SkillName, SignedMember>,
        remote: &Remote,
        folders: &BTreeSet<LockedPath>,
    ) -> Vec<Want> {
        let mut wanted = Vec::new();
        for (name, member) in members {
            let own = project.lock.skills.get(name).filter(|_| !installed.skills.contains(name));
            if own.is_some_and(|entry| entry.source.log_name() != remote.key().ok().map(|key| key.name())) {
                self.report.warnings.push(format!("`{name}` is assigned, but you have another skill of that name"));
            } else if !self.is_disabled(name) {
                let range = own.map_or(&member.range, |entry| &entry.range).clone();
                let folders = folders.iter().cloned().collect();
                wanted.push(Want { name: name.clone(), remote: remote.clone(), range, exact: None, folders });
            }
        }
        wanted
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
                    || (is_central && is_endorsed(&members[&question.name], question, statement))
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
