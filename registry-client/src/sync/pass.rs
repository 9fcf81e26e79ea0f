//! One look at every place that holds skills.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use registry_protocol::SkillName;
use registry_protocol::api::ReportedSkill;

use super::follow::FOLLOW_FILE;
use super::inventory::{Found, Inventory};
use super::poll::Poll;
use super::set_aside::SetAside;
use super::stamps::Stamps;
use super::{Applied, Pending, SyncOptions, SyncReport, Synced};
use crate::agents::Agent;
use crate::check::audit::Ask;
use crate::check::names::manifest_of;
use crate::check::walk::Walk;
use crate::client::Client;
use crate::install::change::{Action, Change};
use crate::install::gate::Question;
use crate::install::request::InstallOptions;
use crate::registry::remote::Remote;
use crate::state::folder_lock::{Use, wait_until_free};
use crate::state::{Outcome, PROJECT_CONFIG, Project, home_folder};
use crate::{Error, ErrorKind, Result};

pub(super) struct Pass<'a> {
    pub(super) client: &'a Client,
    pub(super) options: &'a SyncOptions,
    pub(super) polls: &'a BTreeMap<String, Poll>,
    pub(super) report: SyncReport,
    pub(super) set_aside: Vec<SetAside>,
    pub(super) disabled: Option<BTreeSet<String>>,
    /// For each registry, the skills that are kept up to date from it.
    pub(super) followed_skills: BTreeMap<String, BTreeSet<SkillName>>,
    /// Whether any skill has no record, so that only a registry can tell which release it is.
    pub(super) has_unrecorded: bool,
    stamps: Stamps,
    /// The skills that are here because they are assigned.
    pub(super) assigned: BTreeSet<SkillName>,
    /// Whether every policy could be read. If not, nothing is installed or put back.
    pub(super) has_policies: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        client: &'a Client,
        options: &'a SyncOptions,
        polls: &'a BTreeMap<String, Poll>,
        stamps: Stamps,
        faults: Vec<Error>,
    ) -> Self {
        let mut pass = Self {
            client,
            options,
            polls,
            has_policies: faults.is_empty(),
            report: SyncReport { errors: faults, ..SyncReport::default() },
            set_aside: Vec::new(),
            disabled: None,
            followed_skills: BTreeMap::new(),
            has_unrecorded: false,
            assigned: BTreeSet::new(),
            stamps,
        };
        pass.set_aside = pass.attempt(SetAside::all(&client.home)).unwrap_or_default();
        pass.disabled = pass.attempt(client.disabled());
        pass
    }

    /// Reports a failure once, and goes on.
    pub(super) fn attempt<T>(&mut self, result: Result<T>) -> Option<T> {
        if let Err(error) = &result
            && self.report.errors.iter().all(|earlier| earlier.message != error.message)
        {
            self.report.errors.push(error.clone());
        }
        result.ok()
    }

    /// The project, and whether its lockfile and its policy could be read.
    fn open(&mut self, root: &Path, is_global: bool) -> Option<(Project<'a>, bool)> {
        self.attempt(wait_until_free(&self.client.home, root))?;
        let purpose = if self.options.dry_run { Use::Read } else { Use::Change };
        let (project, faults) =
            self.attempt(Project::open_despite_faults(self.client, root.into(), is_global, purpose))?;
        let is_sound = faults.is_empty() && self.has_policies;
        for fault in faults {
            self.attempt::<()>(Err(fault));
        }
        Some((project, is_sound))
    }

    /// The user's own folders come first, since a project may link to one there that only they may change.
    fn in_each(
        &mut self,
        projects: &BTreeSet<PathBuf>,
        mut work: impl FnMut(&mut Self, &mut Project<'a>, bool, &mut Walk),
    ) {
        let (home, mut walk) = (self.attempt(home_folder()), Walk::default());
        for (root, is_global) in home.iter().map(|home| (home, true)).chain(projects.iter().map(|root| (root, false))) {
            let Some((mut project, is_sound)) = self.open(root, is_global) else { continue };
            let earlier = walk.clone();
            work(self, &mut project, is_sound, &mut walk);
            if !is_global {
                walk.forget_outside(root, &earlier);
            }
        }
    }

    /// `earlier` is what waited after the last pass.
    pub(super) fn run(&mut self, projects: &BTreeSet<PathBuf>, earlier: &[Pending]) {
        // Nothing here needs the network, so no registry can hold a quarantine up.
        self.in_each(projects, |pass, project, is_sound, walk| {
            pass.stamps.add(Self::files_of(project));
            if is_sound {
                pass.put_back(project);
            }
            let mut second_walk = walk.clone();
            pass.take_out_revoked(project, walk, Ask::Nothing);
            pass.take_out_forbidden(project, &mut second_walk);
        });
        self.save_set_aside();

        // A project that can't be opened now is taken to be as it was.
        let mut inventory = Inventory::read(&self.client.home).unwrap_or_default();
        inventory.note_lost(projects, self.options.forget_lost);
        let asks_registries = self.has_unrecorded && self.polls.values().any(|poll| poll.whole_to.is_some());
        self.in_each(projects, |pass, project, is_sound, walk| {
            if asks_registries {
                pass.take_out_revoked(project, &mut walk.clone(), Ask::AboutRevoked);
            }
            let changes = pass.report.changes.len();
            match (is_sound, project.is_global) {
                (false, _) => {}
                (true, true) => pass.update_assigned(project),
                (true, false) => pass.update_project(project),
            }
            if pass.report.changes.len() > changes {
                for file in Self::files_of(project) {
                    pass.stamps.renew(&file);
                }
            }
            let root = if project.is_global { PathBuf::new() } else { project.root.clone() };
            inventory.places.insert(root, pass.look_at_folders(project, walk));
        });
        self.find_reasons();
        self.save_set_aside();

        let is_out_of_reach = |log_name: &String| self.polls.get(log_name).is_some_and(|poll| poll.whole_to.is_none());
        for old in earlier.iter().filter(|old| old.registry.as_ref().is_some_and(is_out_of_reach)) {
            if !old.gains.is_empty()
                && self.report.pending.iter().all(|it| (&it.project, &it.name) != (&old.project, &old.name))
            {
                self.report.pending.push(old.clone());
            }
        }
        self.complete(&mut inventory);
        if !self.options.dry_run {
            self.attempt(inventory.save(&self.client.home));
        }
    }

    /// Adds what waits, and what was taken out.
    fn complete(&mut self, inventory: &mut Inventory) {
        for (root, found) in inventory.lost.keys().filter_map(|root| Some((root, inventory.places.get(root)?))) {
            let is_revoked = |it: &&Found| {
                it.skill.content_digest.is_some_and(|it| self.client.revokes_content(it).unwrap_or(false))
            };
            if let Some(Found { skill, .. }) = found.iter().find(is_revoked) {
                self.report.warnings.push(format!(
                    "{} had `{}`, which is revoked, and is no longer there; run `registry sync` where it is now, or if it \
                     was deleted, `registry sync --forget-lost`",
                    root.display(),
                    skill.name
                ));
            }
        }
        for found in inventory.places.values_mut() {
            found.retain(|it| it.skill.is_on_disk());
        }
        for Pending { project, name, version, registry, .. } in &self.report.pending {
            let mut skill = ReportedSkill::default();
            (skill.name, skill.version, skill.state) = (name.to_string(), version.clone(), "pending".to_owned());
            inventory
                .places
                .entry(project.clone().unwrap_or_default())
                .or_default()
                .push(Found { registry: registry.clone(), skill });
        }
        let home = home_folder().unwrap_or_default();
        for (project, found) in self.set_aside.iter().filter_map(SetAside::as_found) {
            let root = if project == home { PathBuf::new() } else { project };
            inventory.places.entry(root).or_default().push(found);
        }
        let manager = self.client.manager().map(|setup| setup.key.name());
        for Found { registry, skill } in inventory.places.get_mut(Path::new("")).into_iter().flatten() {
            skill.assigned =
                registry.as_deref() == manager && self.assigned.iter().any(|name| name.as_str() == skill.name);
        }
    }

    fn files_of(project: &Project) -> [PathBuf; 3] {
        [project.lock_path.clone(), project.lock_path.with_file_name(PROJECT_CONFIG), project.root.join(FOLLOW_FILE)]
    }

    /// Stamps them, and gives what is in them.
    fn look_at_folders(&mut self, project: &Project, walk: &mut Walk) -> Vec<Found> {
        let (home, mut all) = (home_folder().unwrap_or_default(), Vec::new());
        self.stamps.add(project.usual_folders().iter().map(|target| project.peek(target)));
        if project.is_global {
            self.stamps.add(Agent::own_folders(&project.root));
        }
        for folder in project.audited_folders(&mut Default::default()) {
            for place in walk.search(&folder).0 {
                self.stamps.add(manifest_of(&place.path).into_iter().chain(place.path.parent().map(Path::to_owned)));
                let Some(found) = self.client.take_stock(&place.path, &home) else { continue };
                if found.skill.state == "modified" {
                    let flag = if project.is_global { " --global" } else { "" };
                    let advice = format!("`registry install{flag} --overwrite` restores it, and keeps a backup");
                    self.report
                        .warnings
                        .push(format!("{} has changed on disk, so hooks refuse it; {advice}", place.path.display()));
                }
                all.push(found);
            }
            self.stamps.add([folder]);
        }
        all
    }

    pub(super) fn finish(mut self) -> (SyncReport, BTreeMap<String, Applied>, Stamps) {
        self.stamps.add([self.client.home.state.join("approvals")]);
        self.report.warnings.extend(self.client.take_warnings());
        let mut registries = BTreeMap::new();
        for (log_name, poll) in self.polls {
            let skills = self.followed_skills.remove(log_name).unwrap_or_default();
            registries.insert(log_name.clone(), Applied { news: poll.news, whole_to: poll.whole_to, skills });
        }
        (self.report, registries, self.stamps)
    }

    /// None if skills can't be fetched from it now.
    pub(super) fn reach(&mut self, log_name: &str) -> Option<Remote> {
        self.polls.get(log_name)?.whole_to?;
        let url = self.client.registries().remove(log_name)?;
        self.attempt(self.client.remote_at(&url))
    }

    pub(super) fn install_options(&self) -> InstallOptions {
        InstallOptions { overwrite: self.options.overwrite, dry_run: self.options.dry_run, ..InstallOptions::default() }
    }

    pub(super) fn is_approved(&self, project: Option<&Path>, question: &Question) -> bool {
        self.options.approved.iter().any(|it| {
            (it.project.as_deref(), &it.name, it.version.as_ref()) == (project, &question.name, Some(&question.version))
                && (it.is_escalation || !question.is_escalation)
        })
    }

    pub(super) fn wait_for(&mut self, project: Option<&Path>, registry: Option<&str>, question: Question) {
        let Question { name, version, previous, is_escalation, gains } = question;
        let (project, registry) = (project.map(Path::to_owned), registry.map(str::to_owned));
        self.report.pending.push(Pending {
            project,
            name,
            version: Some(version),
            previous,
            is_escalation,
            gains,
            registry,
        });
    }

    pub(super) fn note(&mut self, project: &Project, outcomes: Vec<Outcome<Change>>) {
        for Outcome { name, result } in outcomes {
            match result {
                Ok(change) if change.action == Action::Unchanged => self.report.warnings.extend(change.warnings),
                Ok(change) => self.report.changes.push(Synced { name, change }),
                Err(error) if error.kind == ErrorKind::NeedsApproval => {}
                // It was taken out, and no other version can take its place.
                Err(error)
                    if error.hint.as_deref() == Some(crate::registry::offer::REVOKED_HINT)
                        || (error.kind == ErrorKind::Untrusted && self.is_set_aside(project, &name)) =>
                {
                    self.report.warnings.push(format!("`{name}` stays out: {error}"));
                }
                Err(error) if error.message.contains(name.as_str()) => self.report.errors.push(error),
                Err(error) => self.report.errors.push(Error { message: format!("`{name}`: {error}"), ..error }),
            }
        }
    }
}
