//! The paths that a lockfile names, and the check that makes one a folder that may be written to.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use registry_protocol::{SkillName, is_hidden};
use serde::{Deserialize, Serialize};

use super::approvals::Approval;
use super::lockfile::Entry;
use super::{Project, recover};
use crate::agents::{Agent, SHARED};
use crate::{Error, ErrorKind, Result};

/// Past this many it is a loop. The path then stays as it is, and the check refuses it.
const MOST_LINKS: usize = 40;

/// A path as a lockfile has it: relative to the project, with `/`, unless it is outside. A repository can make it
/// anything, so it is no `Path`. Only [`Project::check_target`] leads from it to a write.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct LockedPath(String);

impl LockedPath {
    pub(crate) fn join(&self, name: &str) -> Self {
        Self(format!("{}/{name}", self.0))
    }
}

impl From<&'static str> for LockedPath {
    fn from(known: &'static str) -> Self {
        Self(known.to_owned())
    }
}

impl std::fmt::Display for LockedPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// A folder that skills may be written to, and removed from. Its path has no link in it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SkillsFolder {
    path: PathBuf,
    /// No write leaves this: the project, or for a folder that the user chose outside it, that folder's parent.
    root: PathBuf,
}

impl SkillsFolder {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn place_of(&self, name: &SkillName) -> PathBuf {
        self.path.join(name.as_str())
    }

    fn chosen_by_user(path: PathBuf) -> Self {
        Self { root: path.parent().unwrap_or(&path).to_owned(), path }
    }
}

/// Follows every link, also one that leads nowhere yet, since an install may make the folder that it needs.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| follow(PathBuf::new(), path, &mut 0))
}

fn follow(mut resolved: PathBuf, path: &Path, links: &mut usize) -> PathBuf {
    for part in path.components() {
        if part == Component::ParentDir {
            resolved.pop();
            continue;
        }
        let next = resolved.join(part);
        resolved = match (next.canonicalize(), next.read_link()) {
            (Ok(real), _) => real,
            (_, Ok(target)) if *links < MOST_LINKS => {
                *links += 1;
                follow(resolved, &target, links)
            }
            _ => next,
        };
    }
    resolved
}

/// Whether some system takes this name for a version control folder, whose hooks and settings run programs.
fn is_vcs_folder(name: &str) -> bool {
    let name: String = name.chars().filter(|c| !is_hidden(*c)).collect();
    let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']).to_ascii_lowercase();
    matches!(name.as_str(), ".git" | ".hg" | ".svn" | ".jj" | ".sl" | ".bzr") || name.starts_with("git~")
}

impl Project<'_> {
    /// Names a folder to install into, and limits other commands to the named folders.
    ///
    /// It may be anywhere, unless a link in the project leads there: the repository would then have chosen it.
    pub fn use_folder(&mut self, folder: &Path) -> Result<()> {
        let typed = std::path::absolute(folder).map_err(Error::io("use", folder))?;
        let is_projects_link = |path: &Path| {
            path.file_name().is_some_and(|name| {
                let parent = resolve(path.parent().unwrap_or(path));
                parent.starts_with(&self.root) && parent.join(name).is_symlink()
            })
        };
        let is_redirected = typed.ancestors().any(is_projects_link);
        let folder = resolve(&typed);
        self.named.push(self.locked_path(&folder)?);
        if !is_redirected {
            self.chosen.push(folder.clone());
        }
        match self.check_folder(folder, false) {
            Ok(folder) => recover::finish_interrupted(self, &folder),
            Err(_) => Ok(()),
        }
    }

    /// Names the folder that `agent` reads. In a project that is the repository's, so it may not lead outside either.
    pub fn use_agent(&mut self, agent: Agent) {
        let target = if self.is_global {
            let folder = agent.user_folder(&self.root);
            self.locked_path(&folder).unwrap_or_else(|_| LockedPath(folder.to_string_lossy().into_owned()))
        } else {
            agent.in_project.into()
        };
        self.named.push(target);
    }

    /// A resolved path as a lockfile has it.
    pub(crate) fn locked_path(&self, folder: &Path) -> Result<LockedPath> {
        let not_text = || Error::failed(format!("the name of {} is not UTF-8", folder.display()));
        Ok(LockedPath(match folder.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => {
                inside.iter().map(|part| part.to_str().ok_or_else(not_text)).collect::<Result<Vec<_>>>()?.join("/")
            }
            Err(_) => folder.to_str().ok_or_else(not_text)?.to_owned(),
        }))
    }

    /// Where a path leads, to show it or to look for revoked and edited skills there. Nothing that writes takes this.
    pub(crate) fn peek(&self, path: &LockedPath) -> PathBuf {
        resolve(&self.root.join(&path.0))
    }

    /// The same for a skill in each target. Two targets that are one folder, through a link, give one path.
    pub(crate) fn paths<'t>(
        &self,
        name: &SkillName,
        targets: impl IntoIterator<Item = &'t LockedPath>,
    ) -> Vec<PathBuf> {
        let paths: BTreeSet<_> = targets.into_iter().map(|target| self.peek(target).join(name.as_str())).collect();
        paths.into_iter().collect()
    }

    pub(crate) fn default_target(&self) -> LockedPath {
        if self.is_global { SHARED } else { "skills" }.into()
    }

    /// The folders that an install by name goes to: those that have the skill already, and those named.
    pub(crate) fn targets_for(&self, existing: Option<&Entry>) -> BTreeSet<LockedPath> {
        let mut targets: BTreeSet<_> =
            existing.iter().flat_map(|entry| &entry.targets).chain(&self.named).cloned().collect();
        if targets.is_empty() {
            targets = self.remembered_targets();
        }
        if targets.is_empty() {
            targets.insert(self.default_target());
        }
        targets
    }

    /// The folders that the project's skills are in. A repository could name any, so each must be one that agents read,
    /// or one inside the project that this user has installed into.
    pub(crate) fn remembered_targets(&self) -> BTreeSet<LockedPath> {
        let mut targets: BTreeSet<_> = self.lock.skills.values().flat_map(|entry| entry.targets.clone()).collect();
        targets.retain(|target| {
            let folder = self.peek(target);
            let is_used =
                || self.approved_folders().is_ok_and(|all| all.iter().any(|it| it.path.parent() == Some(&folder)));
            let is_an_owners = target.0.rsplit('/').next().is_some_and(|last| last.starts_with('@'));
            !self.is_global
                && !is_an_owners
                && self.is_inside(&folder)
                && (Agent::project_folders().any(|known| known == target.0) || is_used())
        });
        targets
    }

    /// The agents whose folders the project has, if its first skill would go to `skills`, where they don't look.
    #[doc(hidden)]
    pub fn agents_left_out(&self) -> Vec<&'static str> {
        if self.is_global || !self.named.is_empty() || !self.lock.skills.is_empty() || self.root.join("skills").exists()
        {
            return Vec::new();
        }
        Agent::used_in(&self.root)
    }

    pub(super) fn is_inside(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.root);
        inside.is_ok_and(|inside| !inside.iter().any(|part| is_vcs_folder(&part.to_string_lossy())))
    }

    /// A repository must not reach outside itself, by a path in its lockfile or by a link, unless this user agreed: now,
    /// with `--dir`, or when they installed this skill there from this project.
    pub(crate) fn check_target(&self, name: &SkillName, target: &LockedPath) -> Result<SkillsFolder> {
        self.check_place(name, self.peek(target))
    }

    /// The same for a resolved folder.
    pub(crate) fn check_place(&self, name: &SkillName, folder: PathBuf) -> Result<SkillsFolder> {
        let was_agreed = !self.is_inside(&folder)
            && Approval::load(self.client, &folder.join(name.as_str()))?
                .is_some_and(|given| given.project == self.root);
        self.check_folder(folder.clone(), was_agreed).map_err(|error| match error.kind {
            ErrorKind::Untrusted => {
                Error { message: format!("`{name}` would go outside the project, to {}", folder.display()), ..error }
            }
            _ => error,
        })
    }

    fn check_folder(&self, path: PathBuf, was_agreed: bool) -> Result<SkillsFolder> {
        if path.ancestors().any(Path::is_symlink) {
            return Err(Error::failed(format!("the links at {} form a loop", path.display())).hint("remove them"));
        }
        if path.to_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) && !path.exists() {
            return Err(Error::failed(format!("the name of {} is not UTF-8", path.display())));
        }
        if self.is_global || was_agreed || self.chosen.contains(&path) {
            Ok(SkillsFolder::chosen_by_user(path))
        } else if self.is_inside(&path) {
            Ok(SkillsFolder { path, root: self.root.clone() })
        } else {
            Err(Error::new(ErrorKind::Untrusted, format!("{} is outside the project", path.display()))
                .hint("if you mean that, name the folder with --dir, by its real path"))
        }
    }

    /// Two targets that are one folder, through a link, give one.
    pub(crate) fn check_targets(&self, name: &SkillName, targets: &BTreeSet<LockedPath>) -> Result<Vec<SkillsFolder>> {
        let folders = targets.iter().map(|target| self.check_target(name, target)).collect::<Result<BTreeSet<_>>>()?;
        Ok(folders.into_iter().collect())
    }

    /// The folder that an unsigned skill is read from. It is outside only if the lockfile says so openly, and this user
    /// installed the skill from there.
    pub(crate) fn check_source_folder(
        &self,
        name: &SkillName,
        path: &LockedPath,
        was_approved: bool,
    ) -> Result<PathBuf> {
        let folder = self.peek(path);
        if self.is_inside(&folder) || (was_approved && (self.is_global || Path::new(&path.0).is_absolute())) {
            return Ok(folder);
        }
        Err(Error::new(ErrorKind::Untrusted, format!("`{name}` is from outside the project: {}", folder.display()))
            .hint("if you mean that, install it from there by its path"))
    }

    /// The named folders, or else every folder where a skill of this project could be.
    pub(crate) fn usual_folders(&self) -> Vec<LockedPath> {
        if !self.named.is_empty() {
            return self.named.clone();
        }
        let mut folders: BTreeSet<_> = self.lock.skills.values().flat_map(|entry| entry.targets.clone()).collect();
        let approved = self.approved_folders().unwrap_or_default();
        folders.extend(approved.iter().filter_map(|given| self.locked_path(given.path.parent()?).ok()));
        if self.is_global {
            folders.extend(Agent::user_folders(&self.root).iter().flat_map(|folder| self.locked_path(folder)));
        } else {
            folders.extend(Agent::project_folders().map(LockedPath::from));
        }
        folders.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::is_vcs_folder;

    #[test]
    fn every_spelling_that_opens_a_vcs_folder_is_one() {
        for name in [".git", ".GIT", ".git. ", "GIT~1", ".g\u{200c}it", ".git::$INDEX_ALLOCATION", ".hg"] {
            assert!(is_vcs_folder(name), "{name}");
        }
        assert!(![".github", "git", ".claude"].into_iter().any(is_vcs_folder));
    }
}
