//! Finds every folder that an agent could load as a skill, below some skills folders.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::Error;
use crate::state::origin::Claim;

/// Agents load skills that are grouped in folders, and inside other skills. opencode looks at least eight deep.
const DEPTH: usize = 12;
/// Below one skills folder. A repository could link one to the whole disk.
const MOST_FOLDERS: usize = 100_000;

/// A skill's folder, or a link to one.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Place {
    /// The folder that it was found below. No link is between the two.
    pub(crate) folder: PathBuf,
    pub(crate) path: PathBuf,
}

/// One walk for a whole audit, so that no folder is searched twice.
#[derive(Clone, Default)]
pub(crate) struct Walk {
    /// The folders that were found to be skills.
    found: BTreeSet<PathBuf>,
    /// The folders whose children were looked at, each with the least depth that it was reached at.
    entered: BTreeMap<PathBuf, usize>,
    /// The skills folders that exist.
    pub(crate) searched: Vec<PathBuf>,
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        listing => listing?.map(|child| Ok(child?.path())).collect::<io::Result<BTreeSet<_>>>().map(Vec::from_iter),
    }
}

/// Such a folder can be a skill, but agents don't search it.
fn is_passed_over(path: &Path) -> bool {
    path.ends_with(".git") || path.ends_with("node_modules")
}

fn is_skill(path: &Path, inside: &[PathBuf]) -> bool {
    let names = || inside.iter().filter_map(|child| Some(child.file_name()?.to_str()?.to_ascii_lowercase()));
    let is_quarantined = names().any(|name| name.starts_with("skill.md.revoked"));
    names().any(|name| name == "skill.md") || (!is_quarantined && Claim::read(path).is_some())
}

impl Walk {
    /// Forgets what was seen since `earlier` outside `root`. A project can link to another's folders, where it may
    /// move nothing, and that must not keep the other from searching them.
    pub(crate) fn forget_outside(&mut self, root: &Path, earlier: &Self) {
        self.found.retain(|path| path.starts_with(root) || earlier.found.contains(path));
        self.entered.retain(|path, _| path.starts_with(root) || earlier.entered.contains_key(path));
    }

    /// The skills at or below a resolved folder, outer ones first, and what could not be searched.
    pub(crate) fn search(&mut self, top: &Path) -> (Vec<Place>, Vec<(PathBuf, Error)>) {
        let (mut places, mut failures) = (Vec::new(), Vec::new());
        if !top.is_dir() {
            return (places, failures);
        }
        if !self.searched.iter().any(|searched| searched == top) {
            self.searched.push(top.to_owned());
        }
        let mut waiting =
            VecDeque::from([(Place { folder: top.parent().unwrap_or(top).to_owned(), path: top.to_owned() }, 0)]);
        for count in 0.. {
            let Some((place, depth)) = waiting.pop_front() else { break };
            if count == MOST_FOLDERS {
                // What it has entered is not finished, and may be another skills folder.
                self.entered.clear();
                let error = Error::failed(format!("{} has more than {MOST_FOLDERS} folders", top.display()));
                failures.push((top.to_owned(), error.hint("name the folders that hold skills with --dir")));
                break;
            }
            match children(&place.path) {
                Ok(inside) => {
                    if is_skill(&place.path, &inside) && self.found.insert(place.path.clone()) {
                        places.push(place.clone());
                    }
                    waiting.extend(self.enter(place, depth, &inside).into_iter().map(|child| (child, depth + 1)));
                }
                Err(error) => failures.push((place.path.clone(), Error::io("search", &place.path)(error))),
            }
        }
        (places, failures)
    }

    /// The folders in `place` that are still to be looked at. Agents follow links, so this does too.
    fn enter(&mut self, Place { folder, path }: Place, depth: usize, inside: &[PathBuf]) -> Vec<Place> {
        let is_link = path.is_symlink();
        let real = if is_link { path.canonicalize().unwrap_or_default() } else { path.clone() };
        let is_done = self.entered.get(&real).is_some_and(|earlier| *earlier <= depth);
        if is_done || depth == DEPTH || (depth > 0 && is_passed_over(&path)) {
            return Vec::new();
        }
        self.entered.insert(real.clone(), depth);
        let folder = if is_link || depth == 0 { real.clone() } else { folder };
        let names = inside.iter().filter(|child| child.is_dir()).filter_map(|child| child.file_name());
        names.map(|name| Place { folder: folder.clone(), path: real.join(name) }).collect()
    }
}
