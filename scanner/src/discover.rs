//! Finds the skills in a tree of folders.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use crate::ReadError;
use crate::read::folder::children;
use crate::read::{forbidden_folder, is_litter, is_manifest_name};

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

/// The skills at `path`: an archive, a folder with a `SKILL.md`, or else every such folder below it.
///
/// With `as_tree`, a `SKILL.md` at `path` itself is passed over. A folder with no skill is given back as it is, so
/// that scanning it says what is missing.
pub fn find_skills(path: &Path, as_tree: bool) -> Result<Vec<FoundSkill>, ReadError> {
    let mut found = Vec::new();
    if path.is_dir() && (as_tree || !has_manifest(&children(path)?)) {
        search(path, None, &mut found)?;
    }
    if found.is_empty() {
        // Naming the manifest means the skill that it is in.
        let is_manifest =
            path.is_file() && path.file_name().is_some_and(|name| is_manifest_name(&name.to_string_lossy()));
        let path = match path.parent() {
            Some(parent) if is_manifest => Path::new(".").join(parent),
            _ => path.to_owned(),
        };
        found.push(FoundSkill { path, category: None, installed: false });
    }
    Ok(found)
}

fn has_manifest(children: &[DirEntry]) -> bool {
    children.iter().any(|child| is_manifest_name(&child.file_name().to_string_lossy()))
}

fn search(folder: &Path, category: Option<&str>, found: &mut Vec<FoundSkill>) -> Result<(), ReadError> {
    for child in children(folder)? {
        let (path, name) = (child.path(), child.file_name().to_string_lossy().into_owned());
        let is_folder = child.file_type().map_err(ReadError::at(&path))?.is_dir();
        if !is_folder || forbidden_folder(&name).is_some() || is_litter(&name) || name.starts_with(".registry-") {
            continue;
        }
        if has_manifest(&children(&path)?) {
            let installed =
                [".clawhub", ".clawdhub"].iter().any(|record| path.join(record).join("origin.json").exists());
            found.push(FoundSkill { path, category: category.map(str::to_owned), installed });
        } else {
            let category = if name == "skills" || name.starts_with('.') { None } else { Some(name.as_str()) };
            search(&path, category, found)?;
        }
    }
    Ok(())
}
