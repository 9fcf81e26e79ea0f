//! The difference between two versions' files.

use std::collections::BTreeSet;
use std::time::Duration;

use registry_protocol::SkillPath;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::{SkillFile, SkillTree};

/// What happened to a file between two versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// Only the new version has it.
    Added,
    /// Only the old version has it.
    Removed,
    /// Its bytes or its executable flag differ.
    Changed,
}

/// How one file differs between two versions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// Relative to the skill's folder.
    pub path: SkillPath,
    /// Whether it was added, removed or changed.
    pub change: Change,
    /// The new executable flag, if that changed.
    pub executable: Option<bool>,
    /// Whether either side is not text. Such a file has no hunks.
    pub binary: bool,
    /// Each run of changed lines, with up to three unchanged ones on either side.
    pub hunks: Vec<Vec<DiffLine>>,
}

/// A line with its number on each side that has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiffLine {
    /// Its number in the old file, from 1. None for an added line.
    pub old: Option<usize>,
    /// Its number in the new file, from 1. None for a removed line.
    pub new: Option<usize>,
    /// `+`, `-` or a space.
    pub sign: char,
    /// The line without its ending. Hidden characters are left as they are.
    pub text: String,
}

/// The files that differ between two trees, with their changed lines.
pub fn diff(old: &SkillTree, new: &SkillTree) -> Vec<FileDiff> {
    let paths: BTreeSet<_> = old.iter().chain(new.iter()).map(|(path, _)| path).collect();
    let changed = paths.into_iter().filter(|path| old.get(path) != new.get(path));
    changed.map(|path| diff_file(path, old.get(path), new.get(path))).collect()
}

fn diff_file(path: &SkillPath, old: Option<&SkillFile>, new: Option<&SkillFile>) -> FileDiff {
    let texts = old.map_or(Some(""), SkillFile::text).zip(new.map_or(Some(""), SkillFile::text));
    let was_executable = old.is_some_and(|file| file.executable);
    FileDiff {
        path: path.clone(),
        change: match (old, new) {
            (None, _) => Change::Added,
            (_, None) => Change::Removed,
            _ => Change::Changed,
        },
        executable: new.map(|file| file.executable).filter(|now| *now != was_executable),
        binary: texts.is_none(),
        hunks: texts.map(|(old, new)| hunks(old, new)).unwrap_or_default(),
    }
}

fn hunks(old: &str, new: &str) -> Vec<Vec<DiffLine>> {
    // Split at `\n` alone, as findings count lines. Past the timeout, the diff is still right but no longer shortest.
    let (old, new): (Vec<_>, Vec<_>) = (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&old, &new);
    let line = |change: similar::Change<&str>| DiffLine {
        old: change.old_index().map(|index| index + 1),
        new: change.new_index().map(|index| index + 1),
        sign: match change.tag() {
            ChangeTag::Insert => '+',
            ChangeTag::Delete => '-',
            ChangeTag::Equal => ' ',
        },
        text: change.value().trim_end_matches(['\r', '\n']).to_owned(),
    };
    diff.grouped_ops(3).iter().map(|ops| ops.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect()).collect()
}
