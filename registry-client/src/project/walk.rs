//! Finds every folder that an agent could load as a skill, below some skills folders.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::origin::Claim;
use crate::Error;

/// Agents load skills that are grouped in folders, and inside other skills. opencode looks at least eight deep.
const DEPTH: usize = 12;
/// Below one skills folder. A repository could link one to the whole disk.
const MOST_FOLDERS: usize = 100_000;

/// A skill's folder, or a link to one.
#[derive(Clone)]
pub(super) struct Place {
    /// The folder that it was found below. No link is between the two.
    pub(super) folder: PathBuf,
    pub(super) path: PathBuf,
}

/// One walk for a whole audit, so that no folder is searched twice.
#[derive(Clone, Default)]
pub(super) struct Walk {
    seen: BTreeSet<PathBuf>,
    /// The skills folders that exist.
    pub(super) searched: Vec<PathBuf>,
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        listing => listing?.map(|child| Ok(child?.path())).collect::<io::Result<BTreeSet<_>>>().map(Vec::from_iter),
    }
}

fn is_passed_over(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".registry-") || matches!(&*name, ".git" | "node_modules")
}

fn is_skill(path: &Path, inside: &[PathBuf]) -> bool {
    let is_manifest = |path: &PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    inside.iter().any(is_manifest) || Claim::read(path).is_some()
}

impl Walk {
    /// Forgets what was seen since `earlier` outside `root`. A project can link to another's folders, where it may
    /// move nothing, and that must not keep the other from searching them.
    pub(super) fn forget_outside(&mut self, root: &Path, earlier: &Self) {
        self.seen.retain(|path| path.starts_with(root) || earlier.seen.contains(path));
    }

    /// The skills below a resolved folder, outer ones first, and what could not be searched.
    pub(super) fn search(&mut self, top: &Path) -> (Vec<Place>, Vec<(PathBuf, Error)>) {
        let (mut places, mut failures) = (Vec::new(), Vec::new());
        if !top.is_dir() {
            return (places, failures);
        }
        if !self.searched.iter().any(|searched| searched == top) {
            self.searched.push(top.to_owned());
        }
        let mut waiting = VecDeque::from([(Place { folder: top.to_owned(), path: top.to_owned() }, 0)]);
        for count in 0.. {
            let Some((place, depth)) = waiting.pop_front() else { break };
            if count == MOST_FOLDERS {
                let error = Error::failed(format!("{} has more than {MOST_FOLDERS} folders", top.display()));
                failures.push((top.to_owned(), error.hint("name the folders that hold skills with --dir")));
                break;
            }
            let inside = match children(&place.path) {
                Ok(inside) => inside,
                Err(error) => {
                    failures.push((place.path.clone(), Error::io("search", &place.path)(error)));
                    continue;
                }
            };
            let is_new = self.seen.insert(place.path.clone());
            if is_new && depth > 0 && is_skill(&place.path, &inside) {
                places.push(place.clone());
            } else if place.path.is_symlink() {
                // Agents follow it. What is behind it is moved only if that folder may be written to.
                if let Ok(real) = place.path.canonicalize()
                    && !self.seen.contains(&real)
                {
                    waiting.push_back((Place { folder: real.clone(), path: real }, depth));
                }
            }
            if (is_new || depth == 0) && depth < DEPTH && !place.path.is_symlink() {
                let folders = inside.into_iter().filter(|path| path.is_dir() && !is_passed_over(path));
                waiting.extend(folders.map(|path| (Place { folder: place.folder.clone(), path }, depth + 1)));
            }
        }
        (places, failures)
    }
}
