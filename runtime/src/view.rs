//! Reads a skill, or one of its files.

use std::path::Path;

use serde::Serialize;

use crate::skill::{read_file, read_manifest};
use crate::{Error, Result, Runtime, Skill};

const MOST_LISTED: usize = 200;

/// The text of a skill's `SKILL.md`, or of another of its files.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct View {
    /// As it is now, with what it lacks.
    #[serde(flatten)]
    pub skill: Skill,
    /// The whole file, without a byte order mark. It is not escaped.
    pub text: String,
    /// The first 200 of its files, when the skill itself was asked for.
    pub files: Vec<String>,
}

fn list(folder: &Path, prefix: &str, most: usize, files: &mut Vec<String>) {
    let mut children: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().collect();
    children.sort_by_key(std::fs::DirEntry::file_name);
    for child in children {
        let name = child.file_name().to_string_lossy().into_owned();
        if files.len() >= most || name.starts_with('.') || name == "node_modules" {
            continue;
        }
        match child.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => list(&child.path(), &format!("{prefix}{name}/"), most, files),
            false => files.push(format!("{prefix}{name}")),
        }
    }
}

impl Skill {
    /// The paths of its first files, without hidden ones.
    #[doc(hidden)]
    pub fn files(&self, most: usize) -> Vec<String> {
        let mut files = Vec::new();
        list(&self.path, "", most, &mut files);
        files
    }

    /// One of its files, whether or not it may be used. For an agent, take the skill from [`Runtime::view`] first.
    #[doc(hidden)]
    pub fn read(&self, file: &str) -> Result<Vec<u8>> {
        read_file(&self.path, file)
    }
}

impl Runtime {
    /// Reads `file`, or else the `SKILL.md`. It installs and runs nothing.
    pub fn view(&self, skill: &Skill, file: Option<&str>) -> Result<View> {
        let (skill, _) = self.usable(skill)?;
        let bytes = file.map_or_else(|| read_manifest(&skill.path), |file| read_file(&skill.path, file))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| Error::failed(format!("`{}` is not UTF-8 text", file.unwrap_or("SKILL.md"))))?;
        let files = if file.is_none() { skill.files(MOST_LISTED) } else { Vec::new() };
        Ok(View { skill, text: text.trim_start_matches('\u{feff}').to_owned(), files })
    }
}
