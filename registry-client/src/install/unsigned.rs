//! Skills from a git repository or a folder. Nobody signs them, so they are locked by their content.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use registry_protocol::SkillName;
use registry_scanner::{Scan, Survey};

use super::fetch::Candidate;
use super::plan::Step;
use super::request::{Goal, InstallOptions};
use crate::registry::cache::not_cached;
use crate::sources::git::{Checkout, Repository};
use crate::sources::no_such_skill;
use crate::state::Project;
use crate::state::approvals::Approval;
use crate::state::lockfile::{Entry, Source};
use crate::{Error, ErrorKind, Result};

/// Where skills are, outside any registry.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Unsigned {
    /// A git repository, which is fetched with the `git` program.
    Git {
        /// The repository's URL or path, as git takes it.
        address: String,
        /// A branch, a tag or a commit. With none, the default branch.
        reference: Option<String>,
    },
    /// A local folder that is a skill, or has skills below it.
    Folder(PathBuf),
}

/// By address and revision, so that a repository with many skills is fetched once.
type Checkouts = BTreeMap<(String, Option<String>), Result<Checkout>>;

impl Project<'_> {
    fn scan(&self, folder: &Path, honour_gitignore: bool) -> Result<Scan> {
        Scan::path(folder, &self.client.policy, honour_gitignore)
            .map_err(|error| Error::failed(error).hint("check the path"))
    }

    pub(super) fn plan_unsigned(
        &self,
        from: &Unsigned,
        names: &[SkillName],
        options: &InstallOptions,
    ) -> Result<Vec<Step>> {
        self.policies.check_unsigned()?;
        let (root, git) = match from {
            Unsigned::Folder(path) => (path.canonicalize().map_err(Error::io("read", path))?, None),
            Unsigned::Git { .. } if options.offline => return Err(not_cached("a git repository".to_owned())),
            Unsigned::Git { address, reference } => {
                let repository = Repository::typed(address).plain()?;
                let checkout = repository.check_out(reference.as_deref(), self.client.options.connection.allow_http)?;
                (checkout.root.clone(), Some((repository, reference, checkout)))
            }
        };
        let submodules = git.as_ref().map_or(&[][..], |(.., checkout)| &checkout.submodules);
        let Survey { skills, mut notes, .. } = Survey::of(&root, false, names, submodules).map_err(Error::failed)?;
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for skill in skills {
            let source = match &git {
                Some((repository, reference, checkout)) => Source::Git {
                    url: repository.public.clone(),
                    reference: (*reference).clone(),
                    commit: checkout.commit.clone(),
                    path: checkout.path_of(&skill.path),
                },
                None => Source::Folder { path: self.locked_path(&skill.path)? },
            };
            // A skill keeps the name that it was installed under.
            let is_locked =
                |name: &SkillName| self.lock.skills.get(name).is_some_and(|entry| entry.source.is_same(&source));
            let naming = if skill.path.is_dir() { skill.naming() } else { self.scan(&skill.path, false)?.naming() };
            match naming.map(|naming| naming.earlier.filter(is_locked).unwrap_or(naming.name)) {
                _ if skill.installed => {
                    notes.push(format!("{} was installed there from a registry, and is left out", source.identity()))
                }
                Some(name) => found.entry(name).or_default().push((source, skill.path)),
                None => notes.push(format!("{} has no usable name, and is left out", source.identity())),
            }
        }
        if let Some(name) = names.iter().find(|name| !found.contains_key(name) && found.len() < names.len()) {
            return Err(no_such_skill(name, &notes));
        }
        if found.is_empty() {
            return Err(Error::failed(format!("the source has no skill to install: {}", notes.join("; "))));
        }
        for note in notes {
            self.client.logs.warn(note);
        }
        let admit = |name: &SkillName, mut copies: Vec<(Source, PathBuf)>| {
            let (source, path) = copies.remove(0);
            if let Some((other, _)) = copies.first() {
                let both = format!("{} and {} are both named `{name}`", source.identity(), other.identity());
                return Err(
                    Error::failed(both).hint("their files differ; install from a folder that has only one of them")
                );
            }
            let slot = self.slot(Default::default(), self.lock.skills.get(name).cloned());
            if self.paths(name, &slot.targets).iter().any(|place| place.starts_with(&path) || path.starts_with(place)) {
                return Err(Error::failed(format!(
                    "`{name}` would be installed into its own source, {}",
                    path.display()
                ))
                .hint("choose another folder with --dir or --agent, or run this in another project"));
            }
            // Scanned again, so that only one skill of a large tree is in memory at a time.
            let scan = self.scan(&path, git.is_none())?;
            let mut warnings = scan.tree().cautions();
            warnings.extend(
                scan.report()
                    .needed_skills()
                    .iter()
                    .map(|(other, _)| format!("it needs `{other}`, which only a registry's skill brings along")),
            );
            let mut work = self.admit(&slot, self.unsigned_candidate(name, source, scan)?, options)?;
            work.change.warnings.extend(warnings.iter().map(|warning| format!("`{name}`: {warning}")));
            Ok(work)
        };
        Ok(found.into_iter().map(|(name, skill)| Step::new(name.clone(), admit(&name, skill))).collect())
    }

    pub(super) fn plan_unsigned_entries(
        &self,
        entries: Vec<(SkillName, Entry)>,
        goal: Goal,
        options: &InstallOptions,
    ) -> Vec<Step> {
        let mut checkouts = Checkouts::new();
        let mut admit = |name: &SkillName, entry: Entry| {
            self.policies.check_unsigned()?;
            self.check_targets(name, &entry.targets)?;
            let candidate = self.refetch(name, &entry, goal, options.offline, &mut checkouts)?;
            let is_same = candidate.facts.content_digest == entry.content_digest;
            if goal == Goal::Install && !is_same {
                let message = format!("{} doesn't have the files that skills.lock lists", entry.source.identity());
                return Err(Error::new(ErrorKind::Untrusted, message)
                    .hint(format!("to take what it has now, run `registry update {name}`")));
            }
            self.admit(&self.slot(entry.range.clone(), Some(entry)), candidate, options)
        };
        entries.into_iter().map(|(name, entry)| Step::new(name.clone(), admit(&name, entry))).collect()
    }

    /// Whether this user has installed the skill from its entry's source, in this project.
    fn is_approved_source(&self, name: &SkillName, entry: &Entry) -> Result<bool> {
        let in_place = self.paths(name, &entry.targets).into_iter().map(|path| Approval::load(self.client, &path));
        let in_place: Vec<_> = in_place.filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok(self.approved(name, &in_place)?.iter().any(|approved| approved.source.is_same(&entry.source)))
    }

    /// A lockfile can't send the client anywhere that its user has not allowlisted, or installed from by hand.
    fn check_repository(&self, url: &str, was_approved: bool) -> Result<Repository> {
        let repository = Repository::new(url).plain()?;
        if was_approved || self.client.config.allows_git(&repository) {
            return Ok(repository);
        }
        Err(Error::new(ErrorKind::Untrusted, format!("{} is not on your allowlist", repository.shown))
            .hint(format!("if you trust it, run `registry trust git {}`", repository.shown)))
    }

    fn refetch(
        &self,
        name: &SkillName,
        entry: &Entry,
        goal: Goal,
        offline: bool,
        checkouts: &mut Checkouts,
    ) -> Result<Candidate> {
        let was_approved = self.is_approved_source(name, entry)?;
        let (url, reference, commit, path) = match &entry.source {
            Source::Git { url, reference, commit, path } => (url, reference, commit, path),
            Source::Folder { path } => {
                let folder = self.check_source_folder(name, path, was_approved)?;
                return self.unsigned_candidate(name, entry.source.clone(), self.scan(&folder, true)?);
            }
            Source::Registry { .. } => return Err(Error::failed(format!("`{name}` is from a registry"))),
        };
        let repository = self.check_repository(url, was_approved)?;
        if offline {
            let bytes = self.client.cache().bytes(&entry.integrity).ok_or_else(|| not_cached(format!("`{name}`")))?;
            return self.unsigned_candidate(name, entry.source.clone(), Scan::archive(&bytes, &self.client.policy));
        }
        if self.client.bundle.is_some() {
            return Err(Error::failed(format!("`{name}` is from git, which no bundle carries"))
                .hint("`registry import` brings it into the registry"));
        }
        let revision = if goal == Goal::Update { reference.clone() } else { Some(commit.clone()) };
        let fetch = || repository.check_out(revision.as_deref(), self.client.options.connection.allow_http);
        let checkout =
            checkouts.entry((url.clone(), revision.clone())).or_insert_with(fetch).as_ref().map_err(Error::clone)?;
        let folder = checkout
            .folder(path)
            .ok_or_else(|| Error::failed(format!("{url} has no folder `{path}` at {}", checkout.commit)))?;
        let source = Source::Git {
            url: url.clone(),
            reference: reference.clone(),
            commit: checkout.commit.clone(),
            path: path.clone(),
        };
        self.unsigned_candidate(name, source, self.scan(&folder, false)?)
    }
}
