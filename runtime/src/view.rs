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

fn list(folder: &Path, prefix: &str, files: &mut Vec<String>) {
    let mut children: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().collect();
    children.sort_by_key(std::fs::DirEntry::file_name);
    for child in children {
        let name = child.file_name().to_string_lossy().into_owned();
        if files.len() >= MOST_LISTED || name.starts_with('.') || name == "node_modules" {
            continue;
        }
        match child.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => list(&child.path(), &format!("{prefix}{name}/"), files),
            false => files.push(format!("{prefix}{name}")),
        }
    }
}

impl Runtime {
    /// Reads `file`, or else the `SKILL.md`. It installs and runs nothing.
    pub fn view(&self, skill: &Skill, file: Option<&str>) -> Result<View> {
        let ((skill, _), mut files) = (self.usable(skill)?, Vec::new());
        let bytes = file.map_or_else(|| read_manifest(&skill.path), |file| read_file(&skill.path, file))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| Error::failed(format!("`{}` is not UTF-8 text", file.unwrap_or("SKILL.md"))))?;
        if file.is_none() {
            list(&skill.path, "", &mut files);
        }
        Ok(View { skill, text: text.trim_start_matches('\u{feff}').to_owned(), files })
    }
}
