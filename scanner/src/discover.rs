//! Finds the skills in a tree of folders, and says what it passes over.

use std::collections::BTreeMap;
use std::fs::DirEntry;
use std::io::Read;
use std::path::{Path, PathBuf};

use registry_protocol::{Limits, SkillName};

use crate::read::folder::children;
use crate::read::{forbidden_folder, is_litter, is_manifest_name};
use crate::{Declared, Naming, Policy, ReadError, SkillTree};

/// A place that [`find_skills`] found to scan.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundSkill {
    /// The skill's folder or archive.
    pub path: PathBuf,
    /// The folder that holds it within a tree, which stands in for a missing `category`.
    pub category: Option<String>,
    /// Whether a client installed it, so that it is somebody else's to publish.
    pub installed: bool,
}

impl FoundSkill {
    /// How a scan would name it, for a folder.
    #[doc(hidden)]
    pub fn naming(&self) -> Option<Naming> {
        let manifest = children(&self.path)
            .ok()?
            .into_iter()
            .find(|child| is_manifest(child) && child.file_type().is_ok_and(|it| it.is_file()));
        let mut bytes = Vec::new();
        if let Some(file) = manifest.and_then(|manifest| std::fs::File::open(manifest.path()).ok()) {
            file.take(Limits::default().file_bytes).read_to_end(&mut bytes).ok()?;
        }
        let folder = self.path.canonicalize().ok()?;
        Naming::of(
            Declared::name_in(&bytes).as_deref(),
            folder.file_name().map(|name| name.to_string_lossy()).as_deref(),
        )
    }

    fn name(&self) -> Option<SkillName> {
        Some(self.naming()?.name)
    }
}

/// The skills at `path`: an archive, a folder with a `SKILL.md`, or else every such folder below it.
///
/// With `as_tree`, a `SKILL.md` at `path` itself is passed over. A folder with no skill is given back as it is, so
/// that scanning it says what is missing.
pub fn find_skills(path: &Path, as_tree: bool) -> Result<Vec<FoundSkill>, ReadError> {
    let survey = Survey::walk(path, as_tree)?;
    survey.unreadable.map_or(Ok(survey.skills), Err)
}

/// The skills in a tree, each once, and a sentence for all that is passed over.
#[doc(hidden)]
#[derive(Default)]
pub struct Survey {
    pub skills: Vec<FoundSkill>,
    pub notes: Vec<String>,
    root: PathBuf,
    unreadable: Option<ReadError>,
}

fn is_manifest(child: &DirEntry) -> bool {
    is_manifest_name(&child.file_name().to_string_lossy())
}

/// The folders of the submodules that the repository around `folder` lists, and that have no files.
fn absent_submodules(folder: &Path) -> Vec<PathBuf> {
    let Some(top) = folder.ancestors().find(|above| above.join(".git").exists()) else { return Vec::new() };
    let list = top.join(".gitmodules");
    let text = if list.is_file() { std::fs::read_to_string(list).unwrap_or_default() } else { String::new() };
    let paths = text.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "path");
    let paths = paths.map(|(_, path)| top.join(path.trim().trim_matches('"')));
    paths.filter(|path| children(path).is_ok_and(|inside| inside.is_empty())).collect()
}

impl Survey {
    fn walk(path: &Path, as_tree: bool) -> Result<Self, ReadError> {
        let mut survey = Self { root: path.to_owned(), ..Self::default() };
        if path.is_dir() {
            let inside = children(path)?;
            if as_tree || !inside.iter().any(is_manifest) {
                survey.search(inside, None);
            }
        }
        if survey.skills.is_empty() {
            // Naming the manifest means the skill that it is in.
            let is_manifest =
                path.is_file() && path.file_name().is_some_and(|name| is_manifest_name(&name.to_string_lossy()));
            let path = match path.parent() {
                Some(parent) if is_manifest => Path::new(".").join(parent),
                _ => path.to_owned(),
            };
            survey.skills.push(FoundSkill { path, category: None, installed: false });
        }
        Ok(survey)
    }

    /// As [`find_skills`]. With `names`, it has only those, and looks for them inside other skills too. `submodules` are
    /// known from git's own index.
    pub fn of(path: &Path, as_tree: bool, names: &[SkillName], submodules: &[PathBuf]) -> Result<Self, ReadError> {
        let mut survey = Self::walk(path, as_tree)?;
        let mut inner = survey.inside(&survey.skills);
        if !names.is_empty() {
            let is_named =
                |found: &FoundSkill, names: &[SkillName]| found.name().is_some_and(|name| names.contains(&name));
            survey.skills.retain(|found| is_named(found, names));
            while !inner.is_empty() {
                let found: Vec<_> =
                    survey.skills.iter().filter(|it| !it.installed).filter_map(FoundSkill::name).collect();
                let missing: Vec<_> = names.iter().filter(|name| !found.contains(name)).cloned().collect();
                survey.skills.extend(inner.iter().filter(|found| is_named(found, &missing)).cloned());
                inner = survey.inside(&inner);
            }
        } else if let Some(first) = inner.iter().find(|found| !found.installed) {
            let (place, more) = (survey.shown(&first.path), inner.len() - 1);
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            survey.notes.push(format!("the skill in {place}{more} is inside another, and is taken as a part of that"));
        }
        survey.drop_copies();

        // Scanning says what is wrong with a path that is not there.
        let Ok(real) = path.canonicalize() else { return Ok(survey) };
        let absent =
            absent_submodules(&real).into_iter().filter_map(|it| Some(path.join(it.strip_prefix(&real).ok()?)));
        for folder in absent.chain(submodules.iter().cloned()) {
            if names.is_empty()
                || survey.skills.len() < names.len()
                || survey.skills.iter().any(|it| folder.starts_with(&it.path))
            {
                let advice = "take it from its own repository, or from a clone after `git submodule update --init`";
                survey
                    .notes
                    .push(format!("{} is a submodule, and its files are left out; {advice}", survey.shown(&folder)));
            }
        }
        Ok(survey)
    }

    /// The next skills down.
    fn inside(&self, skills: &[FoundSkill]) -> Vec<FoundSkill> {
        let mut inner = Self { root: self.root.clone(), ..Self::default() };
        for inside in skills.iter().filter(|found| !found.installed).flat_map(|found| children(&found.path)) {
            inner.search(inside, None);
        }
        inner.skills
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    fn search(&mut self, inside: Vec<DirEntry>, category: Option<&str>) {
        for child in inside {
            let (path, name) = (child.path(), child.file_name().to_string_lossy().into_owned());
            if forbidden_folder(&name).is_some() || is_litter(&name) || name.starts_with(".registry-") {
                continue;
            }
            match child.file_type() {
                Ok(kind) if kind.is_symlink() => self.note_link(&path),
                Ok(kind) if kind.is_dir() => match children(&path) {
                    Ok(inside) if inside.iter().any(is_manifest) => {
                        let installed = [".clawhub", ".clawdhub"]
                            .iter()
                            .any(|record| path.join(record).join("origin.json").exists());
                        self.skills.push(FoundSkill { path, category: category.map(str::to_owned), installed });
                    }
                    Ok(inside) => self
                        .search(inside, Some(name.as_str()).filter(|name| *name != "skills" && !name.starts_with('.'))),
                    Err(error) => {
                        self.notes.push(format!("{error}, so any skill there is left out"));
                        self.unreadable.get_or_insert(error);
                    }
                },
                _ => {}
            }
        }
    }

    /// A link that stays in the tree leads to what is found anyway.
    fn note_link(&mut self, link: &Path) {
        let is_searched = |below: &Path| below.iter().all(|part| forbidden_folder(&part.to_string_lossy()).is_none());
        let is_inside =
            |real: PathBuf| self.root.canonicalize().is_ok_and(|root| real.strip_prefix(root).is_ok_and(is_searched));
        if !link.is_file() && !link.canonicalize().is_ok_and(is_inside) {
            self.notes.push(format!(
                "{} is a link out of the tree, or to nothing that is searched, and is not followed",
                self.shown(link)
            ));
        }
    }

    /// Of copies with one name and the same files, it keeps the one that is least hidden.
    fn drop_copies(&mut self) {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for found in self.skills.iter().filter(|found| !found.installed) {
            by_name.entry(found.name()).or_default().push(found.path.clone());
        }
        for mut paths in by_name.into_values().filter(|paths| paths.len() > 1) {
            paths.sort_by_key(|path| {
                (self.shown(path).split(['/', '\\']).any(|part| part.starts_with('.')), path.iter().count())
            });
            let mut kept = Vec::new();
            for path in paths {
                let Ok(files) = SkillTree::of_folder(&path, &Policy::default()).map(|tree| tree.entries()) else {
                    continue;
                };
                match kept.iter().find(|(_, others)| *others == files && !files.is_empty()) {
                    Some(_) => self.skills.retain(|found| found.path != path),
                    None => kept.push((path, files)),
                }
            }
        }
    }
}
