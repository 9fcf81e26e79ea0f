//! The folders that hold skills, and the search through them.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use registry_client::Agent;
use serde::Serialize;

use crate::Options;
use crate::settings::Settings;

/// Skills may be grouped in folders.
const DEPTH: usize = 6;

/// The kind of folder that a skill was found in, from the highest rank to the lowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scope {
    /// An agent's skills folder in the workspace, or in a folder above it.
    Project,
    /// An agent's skills folder for the user, whatever the project.
    User,
    /// From [`Options::bundled_dir`].
    Bundled,
    /// From [`Options::skills_dirs`] or `skills.load.extraDirs`.
    Extra,
}

/// A folder that is searched, whether or not it exists.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Root {
    /// Its path, made absolute. Links in it are not resolved.
    pub path: PathBuf,
    /// The scope of the skills found in it.
    pub scope: Scope,
}

/// Anybody could plant skills in a folder such as `/tmp`.
fn is_common(folder: &Path) -> bool {
    #[cfg(unix)]
    return folder.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o1002 == 0o1002);
    #[cfg(not(unix))]
    return folder.parent().is_none();
}

/// Highest rank first.
pub(crate) fn roots(options: &Options, workspace: &Path, home: &Path, settings: &Settings) -> Vec<Root> {
    let projects = workspace.ancestors().take_while(|folder| *folder != home).filter(|folder| !is_common(folder));
    let project = projects.flat_map(|folder| Agent::project_folders().map(|skills| folder.join(skills)));
    let beside_config = settings.client.config_path().parent().unwrap_or(Path::new(""));
    let extra = settings.skills.load.extra_dirs.iter();
    let extra =
        extra.map(|path| path.strip_prefix("~").map_or_else(|_| beside_config.join(path), |rest| home.join(rest)));
    let all = (project.map(|path| (path, Scope::Project)))
        .chain(Agent::user_folders(home).into_iter().map(|path| (path, Scope::User)))
        .chain(options.bundled_dir.clone().map(|path| (path, Scope::Bundled)))
        .chain(options.skills_dirs.iter().cloned().chain(extra).map(|path| (path, Scope::Extra)));
    all.map(|(path, scope)| Root { path: std::path::absolute(&path).unwrap_or(path), scope }).collect()
}

/// The name of a folder's manifest, in whatever letter case it has.
pub(crate) fn manifest_in(folder: &Path) -> Option<String> {
    let names = fs::read_dir(folder).ok()?.flatten().filter_map(|child| child.file_name().into_string().ok());
    names.filter(|name| name.eq_ignore_ascii_case("SKILL.md")).min()
}

/// The name of the folder that a skill is in, as in `skills/office/pdf`, unless that is a root.
pub(crate) fn group_of(roots: &[Root], skill: &Path) -> Option<String> {
    let folder = skill.parent()?;
    let name = folder.file_name()?.to_str().filter(|name| *name != "skills")?;
    let roots: Vec<_> = roots.iter().filter_map(|root| root.path.canonicalize().ok()).collect();
    let is_grouped = roots.iter().any(|root| folder.starts_with(root)) && roots.iter().all(|root| root != folder);
    is_grouped.then(|| name.to_owned())
}

/// The real path of each skill, once, under the first root that leads to it.
pub(crate) fn search(roots: &[Root], warnings: &mut Vec<String>) -> Vec<(PathBuf, Scope)> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for Root { path: root, scope } in roots {
        if matches!(scope, Scope::Bundled | Scope::Extra) && !root.is_dir() {
            warnings.push(format!("{} is not a folder", root.display()));
        }
        let mut waiting = vec![(root.clone(), 0)];
        while let Some((path, depth)) = waiting.pop() {
            if manifest_in(&path).is_some() {
                if let Ok(real) = path.canonicalize()
                    && seen.insert(real.clone())
                {
                    found.push((real, *scope));
                }
                continue;
            }
            // A link can be a skill, but only a root's is searched.
            if depth == DEPTH || (depth > 0 && path.is_symlink()) {
                continue;
            }
            match fs::read_dir(&path) {
                Ok(children) => {
                    let is_searched = |name: &str| !name.starts_with('.') && name != "node_modules";
                    let children = children.flatten().filter(|child| is_searched(&child.file_name().to_string_lossy()));
                    let children = BTreeSet::from_iter(children.map(|child| child.path()));
                    waiting.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
                }
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => warnings.push(format!("can't search {}: {error}", path.display())),
            }
        }
    }
    found
}
