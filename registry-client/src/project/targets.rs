//! The folders that skills go into, and which of them a lockfile may name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use registry_protocol::SkillName;

use super::agents::{Agent, SHARED};
use super::records::{Approval, Entry};
use super::{Project, swap};
use crate::{Error, ErrorKind, Result};

/// Past this many it is a loop. The path then stays as it is, and `check_targets` refuses it.
const MOST_LINKS: usize = 40;

/// Follows every link, also one that leads nowhere yet, since an install may make the folder that it needs.
fn resolve(path: &Path) -> PathBuf {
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

impl Project<'_> {
    /// Names a folder to install into, and limits other commands to the named folders.
    pub fn use_folder(&mut self, folder: &Path) -> Result<()> {
        let folder = resolve(&std::path::absolute(folder).map_err(Error::io("use", folder))?);
        let target = self.relative(&folder)?;
        swap::recover_if_interrupted(self, &folder)?;
        self.named.push(target);
        Ok(())
    }

    /// A resolved path as a lockfile has it.
    pub(super) fn relative(&self, folder: &Path) -> Result<String> {
        let not_text = || Error::failed(format!("the name of {} is not UTF-8", folder.display()));
        Ok(match folder.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => {
                inside.iter().map(|part| part.to_str().ok_or_else(not_text)).collect::<Result<Vec<_>>>()?.join("/")
            }
            Err(_) => folder.to_str().ok_or_else(not_text)?.to_owned(),
        })
    }

    /// Names the folder that `agent` reads.
    pub fn use_agent(&mut self, agent: Agent) {
        self.named.push(if self.is_global { agent.in_home } else { agent.in_project }.to_owned());
    }

    pub(super) fn folder(&self, target: &str) -> PathBuf {
        resolve(&self.root.join(target))
    }

    /// Where the skill is for each target. Two targets that are one folder, through a link, give one path.
    pub(super) fn paths<'t>(&self, name: &SkillName, targets: impl IntoIterator<Item = &'t String>) -> Vec<PathBuf> {
        let paths: BTreeSet<_> = targets.into_iter().map(|target| self.folder(target).join(name.as_str())).collect();
        paths.into_iter().collect()
    }

    /// The folders that an install by name goes to: those that have the skill already, and those named.
    pub(super) fn targets_for(&self, existing: Option<&Entry>) -> BTreeSet<String> {
        let mut targets: BTreeSet<_> =
            existing.iter().flat_map(|entry| &entry.targets).chain(&self.named).cloned().collect();
        if targets.is_empty() {
            targets.insert(if self.is_global { SHARED } else { "skills" }.to_owned());
        }
        targets
    }

    /// A repository must not reach outside itself, by a path in its lockfile or by a link, unless this user agreed.
    pub(super) fn check_targets(&self, name: &SkillName, targets: &BTreeSet<String>) -> Result<()> {
        for folder in targets.iter().map(|target| self.folder(target)) {
            if folder.ancestors().any(Path::is_symlink) {
                return Err(Error::failed(format!("the links at {} form a loop", folder.display())).hint("remove them"));
            }
            let is_named = self.named.iter().any(|named| self.folder(named) == folder);
            let is_inside = folder
                .strip_prefix(&self.root)
                .is_ok_and(|inside| !inside.iter().any(|part| part.eq_ignore_ascii_case(".git")));
            let was_agreed = || {
                Ok::<_, Error>(
                    Approval::load(self.client, &folder.join(name.as_str()))?
                        .is_some_and(|approval| approval.project == self.root),
                )
            };
            if !(self.is_global || is_named || is_inside || was_agreed()?) {
                return Err(Error::new(
                    ErrorKind::Untrusted,
                    format!("`{name}` would go outside the project, to {}", folder.display()),
                )
                .hint("if you mean that, name the folder with --dir"));
            }
        }
        Ok(())
    }

    /// The named folders, or else every folder where a skill of this project could be.
    pub(super) fn usual_folders(&self) -> Vec<String> {
        if !self.named.is_empty() {
            return self.named.clone();
        }
        let for_agents =
            Agent::all().map(|agent| if self.is_global { agent.in_home } else { agent.in_project }.to_owned());
        let locked = self.lock.skills.values().flat_map(|entry| entry.targets.iter().cloned());
        for_agents.chain(locked).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Skills that this user installed in `targets`, and that the lockfile doesn't list: a teammate removed them from it,
    /// or they were installed from another project.
    pub(super) fn unlocked_entries(&self, targets: &[String]) -> BTreeMap<SkillName, Entry> {
        let mut entries = BTreeMap::new();
        for target in targets {
            for child in std::fs::read_dir(self.folder(target)).into_iter().flatten().flatten() {
                let name = child
                    .file_name()
                    .to_string_lossy()
                    .parse()
                    .ok()
                    .filter(|name| !self.lock.skills.contains_key(name));
                let Some(name) = name else { continue };
                let approval = Approval::load(self.client, &child.path()).ok().flatten();
                if let Some(approval) =
                    approval.filter(|approval| approval.project == self.root || self.named.contains(target))
                {
                    let entry = entries.entry(name).or_insert(Entry { targets: BTreeSet::new(), ..approval.entry });
                    entry.targets.insert(target.clone());
                }
            }
        }
        entries
    }
}
