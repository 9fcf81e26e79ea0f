//! Keeps projects in step with their lockfiles, and with the collections that they follow.
//!
//! Only a skill that the user approved there is updated. Anything else waits, since checking out a branch must install
//! nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::SkillName;

use super::Pending;
use super::follow::Following;
use super::pass::Pass;
use crate::Result;
use crate::agents::Agent;
use crate::client::Client;
use crate::install::request::Want;
use crate::state::approvals::Approval;
use crate::state::lockfile::Entry;
use crate::state::{LOCKFILE, Project, home_folder, project_root};

/// The folder with a lockfile around `folder`, or else the nearest one in its repository that has skills.
pub(super) fn around(folder: &Path) -> Option<PathBuf> {
    let (root, home) = (project_root(folder).ok()?, home_folder().ok()?);
    if root.join(LOCKFILE).is_file() {
        return Some(root);
    }
    let above = root.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let has_skills = |place: &&Path| *place != home && Agent::project_folders().any(|it| place.join(it).is_dir());
    root.ancestors().take(above + 1).find(has_skills).map(Path::to_owned)
}

impl Client {
    pub(super) fn known_projects(&self, visited: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let home = home_folder()?;
        let installed_into = Approval::all(self).into_iter().flatten().map(|given| given.project);
        let mut projects: BTreeSet<_> = installed_into.chain(visited.iter().cloned()).collect();
        projects.retain(|root| root.is_dir() && (*root != home || root.join(LOCKFILE).exists()));
        Ok(projects)
    }
}

#[derive(PartialEq)]
enum Standing {
    /// Each of its folders has the locked version, or would have but for a quarantine.
    Current,
    /// The user approved another version for each of its folders.
    Behind,
    New,
}

/// What one project's plan is to have.
#[derive(Default)]
struct Work {
    wanted: Vec<Want>,
    locked: Vec<SkillName>,
    /// Those that need a yes even if they ask for nothing.
    new: BTreeSet<SkillName>,
    /// The log name that each is from.
    sources: BTreeMap<SkillName, Option<String>>,
}

impl Pass<'_> {
    fn standing(&self, project: &Project, name: &SkillName, entry: &Entry) -> Standing {
        let mut standing = Standing::Current;
        for path in project.paths(name, &entry.targets) {
            let given = Approval::load(self.client, &path).ok().flatten().filter(|given| given.project == project.root);
            match given {
                Some(_) if !path.exists() && self.set_aside_at(&path).is_none() => return Standing::New,
                Some(given) if given.entry.is_same_version(entry) => {}
                // Git is not contacted unasked.
                Some(_) if entry.source.log_name().is_some() => standing = Standing::Behind,
                _ => return Standing::New,
            }
        }
        standing
    }

    /// Says whether a new skill is to be in the plan. If not, it is listed as waiting, by what is known here.
    fn looks_at_new(&mut self, project: &Project, name: &SkillName, entry: Option<&Entry>, from: Option<&str>) -> bool {
        let is_named = |it: &Pending| it.name == *name && it.project.as_ref() == Some(&project.root);
        let is_in_reach = from.is_none_or(|from| self.polls.get(from).is_none_or(|poll| poll.whole_to.is_some()));
        if is_in_reach && (self.options.in_detail || self.options.approved.iter().any(is_named)) {
            return true;
        }
        self.report.pending.push(Pending {
            project: Some(project.root.clone()),
            name: name.clone(),
            version: entry.map(|entry| entry.version.clone()),
            previous: None,
            is_escalation: false,
            gains: Vec::new(),
            registry: from.map(str::to_owned),
        });
        false
    }

    pub(super) fn update_project(&mut self, project: &mut Project) {
        let Some(mut following) = self.attempt(Following::read(&project.root)) else { return };
        let (before, mut work) = (following.clone(), Work::default());
        let members = self.add_followed(project, &mut following, &mut work);

        for (name, entry) in &project.lock.skills {
            let from = entry.source.log_name();
            if work.sources.contains_key(name) || self.is_disabled(name) {
                continue;
            }
            if self.client.is_revoked(entry).unwrap_or(false) {
                let (lockfile, version) = (dunce::simplified(&project.lock_path).display(), &entry.version);
                let advice = format!("there, run `registry update {name}` or `registry remove {name}`");
                self.report.warnings.push(format!("{lockfile} has {name}@{version}, which is revoked; {advice}"));
                continue;
            }
            let is_planned = match self.standing(project, name, entry) {
                Standing::Current => false,
                Standing::Behind => {
                    from.is_some_and(|from| self.polls.get(from).is_none_or(|it| it.whole_to.is_some()))
                }
                Standing::New => self.looks_at_new(project, name, Some(entry), from) && work.new.insert(name.clone()),
            };
            if is_planned {
                work.locked.push(name.clone());
                work.sources.insert(name.clone(), from.map(str::to_owned));
            }
        }

        for Approval { path, .. } in project.approved_folders().unwrap_or_default() {
            let name = crate::check::find_installed::name_of(&path);
            if path.exists() && !project.lock.skills.contains_key(&name) {
                let advice = format!("to take it away, run `registry remove {name}` there");
                self.report.warnings.push(format!("{} is not in that project's skills.lock; {advice}", path.display()));
            }
        }

        let root = project.root.clone();
        let mut plan = project.plan_wanted(work.wanted, &work.locked, &self.install_options());
        let open = plan.answer_releases(&work.new, |question, _| self.is_approved(Some(&root), question));
        let outcomes = plan.apply();
        self.note(project, outcomes);
        for question in open {
            self.wait_for(Some(&root), work.sources.remove(&question.name).flatten().as_deref(), question);
        }
        for (collection, name) in members {
            if let Some(followed) = following.collections.get_mut(&collection)
                && project.lock.skills.contains_key(&name)
            {
                followed.skills.insert(name);
            }
        }
        if following != before && !self.options.dry_run {
            self.attempt(following.save(&root));
        }
    }

    /// Removes what has left a collection, and adds its members to `work`. Gives the new members, with their collections.
    fn add_followed(
        &mut self,
        project: &mut Project,
        following: &mut Following,
        work: &mut Work,
    ) -> Vec<(SkillName, SkillName)> {
        let (polls, mut added, mut left, mut kept) = (self.polls, Vec::new(), Vec::new(), BTreeSet::new());
        for (collection, followed) in &following.collections {
            let from = followed.registry.as_str();
            let statements = polls.get(from).and_then(|poll| poll.statements.as_ref());
            let Some(members) = statements.and_then(|statements| statements.collections.get(collection)) else {
                let (root, url) = (project.root.display(), &followed.url);
                self.report.warnings.push(format!("{root} follows `{collection}`, which {url} has not shown you"));
                kept.extend(followed.skills.iter().cloned());
                continue;
            };
            kept.extend(members.skills.iter().map(|member| member.name.clone()));
            // The lockfile is the team's, so one user's not being shown a skill must not take it out.
            if members.withheld == 0 {
                left.extend(followed.skills.iter().cloned());
            }
            let remote = self.reach(from);
            for member in &members.skills {
                let (name, entry) = (&member.name, project.lock.skills.get(&member.name));
                let is_ours = |entry: &Entry| followed.skills.contains(name) && entry.source.log_name() == Some(from);
                let is_wanted = match entry {
                    _ if work.sources.contains_key(name) || self.is_disabled(name) => false,
                    Some(entry) => is_ours(entry) && self.standing(project, name, entry) != Standing::New,
                    None => self.looks_at_new(project, name, None, Some(from)) && work.new.insert(name.clone()),
                };
                self.followed_skills.entry(from.to_owned()).or_default().insert(name.clone());
                if is_wanted && let Some(remote) = remote.clone() {
                    let (name, range) = (name.clone(), member.range.clone());
                    if entry.is_none() {
                        added.push((collection.clone(), name.clone()));
                    }
                    work.sources.insert(name.clone(), Some(from.to_owned()));
                    work.wanted.push(Want { name, remote, range, exact: None, folders: Vec::new() });
                }
            }
        }
        left.retain(|name| {
            let is_installed = |entry: &Entry| self.standing(project, name, entry) != Standing::New;
            !kept.contains(name) && project.lock.skills.get(name).is_some_and(is_installed)
        });
        self.remove(project, &left);
        for followed in following.collections.values_mut() {
            followed.skills.retain(|name| !left.contains(name) || project.lock.skills.contains_key(name));
        }
        added
    }
}
