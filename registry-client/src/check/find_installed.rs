//! Finds every skill in a project's skills folders, and tells which release each one is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use registry_protocol::api::Wanted;
use registry_protocol::{ContentDigest, Hash, SkillName, VerifiedRelease, Version};
use registry_scanner::Scan;

use super::walk::{Place, Walk};
use crate::agents::Agent;
use crate::client::Client;
use crate::net::address::RegistryUrl;
use crate::registry::remote::Remote;
use crate::state::approvals::Approval;
use crate::state::lockfile::{Entry, Source};
use crate::state::origin::Claim;
use crate::state::{Project, inspect};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Known {
    pub(crate) name: SkillName,
    pub(crate) version: Version,
    pub(crate) log_name: String,
    pub(crate) url: RegistryUrl,
    pub(crate) statement: Hash,
    pub(crate) content: ContentDigest,
}

impl Known {
    /// None for an unsigned skill, which only a ban of its content can reach.
    fn locked(name: &SkillName, entry: &Entry) -> Option<Self> {
        let Entry { version, source, statement, content_digest: content, .. } = entry.clone();
        let Source::Registry { name: log_name, url } = source else { return None };
        Some(Self { name: name.clone(), version, log_name, url, statement: statement?, content })
    }

    fn signed(release: &VerifiedRelease, url: &RegistryUrl) -> Self {
        Self {
            name: release.name.clone(),
            version: release.version.clone(),
            log_name: release.registry.clone(),
            url: url.clone(),
            statement: release.envelope().statement_hash(),
            content: release.content_digest,
        }
    }
}

#[derive(Default)]
pub(crate) struct Found {
    /// A release in the lockfile is here even if it is nowhere on disk.
    pub(crate) releases: Vec<(Known, Vec<Place>)>,
    /// Folders of no known release, whose content a registry has banned.
    pub(crate) banned: Vec<(SkillName, Place)>,
    pub(crate) unchecked: Vec<(SkillName, Error)>,
}

impl Found {
    fn note(&mut self, release: Known, place: Option<Place>) {
        let is_same = |known: &Known| {
            // A lockfile's entry may have a real release's statement, and lie about the rest.
            (&known.name, &known.version, known.statement) == (&release.name, &release.version, release.statement)
                && (&known.log_name, known.content) == (&release.log_name, release.content)
        };
        match self.releases.iter_mut().find(|(known, _)| is_same(known)) {
            Some((_, places)) => places.extend(place),
            None => self.releases.push((release, place.into_iter().collect())),
        }
    }

    fn fail(&mut self, name: SkillName, path: &Path, error: Error) {
        self.unchecked.push((name, Error { message: format!("can't check {}: {error}", path.display()), ..error }));
    }
}

pub(crate) fn name_of(path: &Path) -> SkillName {
    let title = path.file_name().unwrap_or_default().to_string_lossy();
    SkillName::from_title(&title).unwrap_or_else(|| "unnamed".parse().expect("it is a valid name"))
}

/// Whether a folder has the files of the release in its record. If not, they may be another release's.
fn holds(path: &Path, claim: Option<&Claim>, release: &Known) -> bool {
    claim.is_some_and(|Claim { files, .. }| {
        ContentDigest::of(files) == release.content && inspect::check_files(path, "", files).is_ok()
    })
}

/// What the allowlisted registries can tell of folders that have no record.
#[derive(Default)]
struct Survey {
    cached: Vec<Known>,
    /// By name, as each registry says.
    revoked: BTreeMap<SkillName, Vec<(Remote, Version)>>,
    /// Why any of this may be out of date.
    failures: Vec<Error>,
}

impl Project<'_> {
    /// The usual folders, and any other that this user installed into for this project.
    pub(crate) fn audited_folders(&self, found: &mut Found) -> Vec<PathBuf> {
        let mut folders: Vec<_> = self.usual_folders().iter().map(|target| self.peek(target)).collect();
        if !self.named.is_empty() {
            return folders;
        }
        for approval in Approval::all(self.client) {
            match approval {
                // A folder outside a project outlasts it, and is then the user's own.
                Ok(given) if given.project == self.root || (self.is_global && !given.project.exists()) => {
                    folders.extend(given.path.parent().map(Path::to_owned));
                }
                Ok(_) => {}
                Err(error) => found.unchecked.push((name_of(&self.root), error)),
            }
        }
        if self.is_global {
            folders.extend(Agent::user_folders(&self.root).into_iter().chain(Agent::own_folders(&self.root)));
        } else if let Some(top) = self.root.ancestors().position(|above| above.join(".git").exists()) {
            // Agents also load the skills of the folders above, as far as the repository goes.
            for above in self.root.ancestors().skip(1).take(top) {
                folders.extend(Agent::project_folders().map(|skills| above.join(skills)));
            }
        }
        let mut folders: Vec<_> = folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        // A copy is put away beside the first folder that leads to it.
        folders.sort_by_key(|folder| (!folder.starts_with(&self.root), !folder.ends_with("skills")));
        folders
    }

    fn recalled(&self, claim: &Claim) -> Result<Known> {
        Ok(Known::signed(&claim.recall(self.client, &claim.slug)?.0, &claim.registry))
    }

    /// Goes by the folders, so that a copy made by hand is found too.
    pub(crate) fn copies(&self, offline: bool, walk: &mut Walk) -> Found {
        let (mut found, mut unproven, mut proven) = (Found::default(), Vec::new(), Vec::new());
        let entries = self.entries(&self.usual_folders());
        for known in entries.iter().filter_map(|(name, entry)| Known::locked(name, entry)) {
            found.note(known, None);
        }
        for folder in self.audited_folders(&mut found) {
            let (places, failures) = walk.search(&folder);
            found.unchecked.extend(failures.into_iter().map(|(path, error)| (name_of(&path), error)));
            for place in places {
                let claim = Claim::read(&place.path);
                match claim.as_ref().map(|claim| self.recalled(claim)) {
                    Some(Ok(release))
                        if holds(&place.path, claim.as_ref(), &release) || self.is_taken_back(&release) =>
                    {
                        proven.push(release.clone());
                        found.note(release, Some(place));
                    }
                    _ => unproven.push((place, claim)),
                }
            }
        }
        if unproven.is_empty() {
            return found;
        }
        // Only a fresh head names the key of a record from before a rotation, and lists the newest bans.
        let mut survey = self.survey_registries(offline);
        survey.cached.extend(proven);
        for (place, claim) in unproven {
            let name = claim.as_ref().map_or_else(|| name_of(&place.path), |claim| claim.slug.clone());
            if let Err(error) = self.identify(&place, claim, (&entries, &survey), &mut found) {
                found.fail(name, &place.path, error);
            }
        }
        found
    }

    fn is_taken_back(&self, release: &Known) -> bool {
        self.client.has_revoked(release).unwrap_or(true)
    }

    /// Goes by a folder's files, then by its record, then by what was installed in its place.
    fn identify(
        &self,
        place: &Place,
        claim: Option<Claim>,
        (entries, survey): (&BTreeMap<SkillName, Entry>, &Survey),
        found: &mut Found,
    ) -> Result<()> {
        let scan = Scan::path(&place.path, &self.client.policy, false).map_err(Error::failed)?;
        let content = ContentDigest::of(&scan.tree().entries());
        let locked: Vec<_> =
            entries.iter().filter_map(|(name, entry)| Some((entry, Known::locked(name, entry)?))).collect();
        let approval = Approval::load(self.client, &place.path)?;

        // One owner's revocation says nothing about another's release of the same files. A lockfile's word that there
        // is such a release counts only where nothing signed says otherwise.
        let has_files = |known: &&Known| known.content == content;
        let signed = survey.cached.iter().filter(has_files).min_by_key(|known| self.is_taken_back(known));
        let listed =
            locked.iter().map(|(_, known)| known).filter(has_files).min_by_key(|known| self.is_taken_back(known));
        let mut release = signed.cloned();
        let is_banned = self.client.is_banned(content);
        if release.is_none()
            && !is_banned
            && approval.as_ref().is_none_or(|given| given.entry.content_digest != content)
        {
            release = self.revoked_by_name(&place.path, &scan, survey)?;
        }
        release = release.or(listed.cloned());
        if release.is_none() && is_banned {
            found.banned.push((name_of(&place.path), place.clone()));
            return Ok(());
        }
        let recorded = claim.map(|claim| {
            self.recalled(&claim).or_else(|error| {
                let same = locked.iter().find(|(_, known)| known.statement == claim.release.statement_hash());
                let hint = "trust its registry and run this while that is in reach, or delete the folder";
                same.map(|(_, known)| known.clone()).ok_or(error.hint(hint))
            })
        });
        let in_place = || {
            let approved = approval.as_ref().and_then(|given| Known::locked(&name_of(&place.path), &given.entry));
            let is_here =
                |(entry, known): &&(&Entry, Known)| self.paths(&known.name, &entry.targets).contains(&place.path);
            approved.or_else(|| locked.iter().find(is_here).map(|(_, known)| known.clone()))
        };
        match (release, recorded) {
            (Some(release), _) if self.is_taken_back(&release) => found.note(release, Some(place.clone())),
            (_, Some(recorded)) => found.note(recorded?, Some(place.clone())),
            (release, None) => match release.or_else(in_place) {
                Some(release) => found.note(release, Some(place.clone())),
                None => survey.failures.first().cloned().map_or(Ok(()), Err)?,
            },
        }
        Ok(())
    }

    /// The revoked release that has this folder's name and files. Another client may have installed it, leaving no
    /// record and nothing in the cache.
    fn revoked_by_name(&self, path: &Path, scan: &Scan, survey: &Survey) -> Result<Option<Known>> {
        let content = ContentDigest::of(&scan.tree().entries());
        let mut names = vec![name_of(path)];
        names.extend(scan.name().filter(|name| *name != names[0]));
        for name in names {
            for (remote, version) in survey.revoked.get(&name).into_iter().flatten() {
                let wanted = Wanted { name: name.clone(), selector: version.clone().into() };
                let Some(offer) = remote.offers(&[wanted], None)?.pop() else { continue };
                let release = offer?.release;
                // Some clients lose the executable flags, or add a file of their own.
                let has_its_files = || {
                    let files = remote.version(&name, version).map(|detail| detail.files).unwrap_or_default();
                    ContentDigest::of(&files) == release.content_digest
                        && inspect::check_files(path, "", &files).is_ok()
                };
                if release.content_digest == content || has_its_files() {
                    return Ok(Some(Known::signed(&release, remote.url())));
                }
            }
        }
        Ok(None)
    }

    /// Refreshes the log of every allowlisted registry, whatever a policy says of it.
    fn survey_registries(&self, offline: bool) -> Survey {
        let (client, mut survey) = (self.client, Survey::default());
        for trusted in client.trusted() {
            let (url, Some(key)) = (&trusted.url, &trusted.key) else { continue };
            let mut ask = || {
                let remote = client.remote_for_revocations(url)?;
                remote.catch_up()?;
                for (name, version) in client.revoked_releases(&remote)? {
                    survey.revoked.entry(name).or_default().push((remote.clone(), version));
                }
                Ok(())
            };
            if !offline && client.bundle.as_ref().is_none_or(|bundle| bundle.log_name == key.name()) {
                survey.failures.extend(ask().err());
            }
            match client.logs.get(key.name()) {
                Ok(log) => survey.cached.extend(client.cache().all(key, &log).iter().map(|r| Known::signed(r, url))),
                Err(error) => survey.failures.push(error),
            }
        }
        survey
    }
}

impl Client {
    pub(crate) fn has_revoked(&self, release: &Known) -> Result<bool> {
        self.logs.revokes(&release.log_name, release.statement, release.content)
    }
}
