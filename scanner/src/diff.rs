//! The difference between two versions' files.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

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

/// How much of one file is compared and listed.
#[derive(Clone, Copy)]
struct Bounds {
    /// Past it, the difference is still right but no longer the shortest.
    deadline: Instant,
    /// Lines of each side, from the first that differs.
    compared: usize,
    listed: usize,
    /// Bytes of each line.
    line: usize,
    /// Bytes of all the lines. The one that passes this is the last.
    bytes: usize,
}

const CONTEXT: usize = 3;

fn changed<'a>(old: &'a SkillTree, new: &'a SkillTree) -> impl Iterator<Item = &'a SkillPath> {
    let paths: BTreeSet<_> = old.iter().chain(new.iter()).map(|(path, _)| path).collect();
    paths.into_iter().filter(|path| old.get(path) != new.get(path))
}

/// The files that differ between two trees, with their changed lines.
pub fn diff(old: &SkillTree, new: &SkillTree) -> Vec<FileDiff> {
    let whole = |path| {
        let (deadline, all) = (Instant::now() + Duration::from_millis(200), usize::MAX);
        diff_file(
            path,
            old.get(path),
            new.get(path),
            Bounds { deadline, compared: all, listed: all, line: all, bytes: all },
        )
        .0
    };
    changed(old, new).map(whole).collect()
}

/// The start of [`diff`], in bounded time and memory: about `most_lines` lines, each cut at `longest_line` bytes.
/// Each file comes with whether more of its changes are left out.
#[doc(hidden)]
pub fn diff_briefly(old: &SkillTree, new: &SkillTree, most_lines: usize, longest_line: usize) -> Vec<(FileDiff, bool)> {
    let (deadline, mut room, mut bytes) = (Instant::now() + Duration::from_millis(500), most_lines, most_lines * 200);
    let brief = |path| {
        // Each file keeps some room, so that a long one can't push the others off the page.
        let listed = room.min(most_lines / 4).max(10);
        let compared = if Instant::now() < deadline { 20_000 } else { listed };
        let (file, is_cut) = diff_file(
            path,
            old.get(path),
            new.get(path),
            Bounds { deadline, compared, listed, line: longest_line, bytes: (bytes / 2).max(200) },
        );
        room = room.saturating_sub(file.hunks.iter().map(Vec::len).sum());
        bytes = bytes.saturating_sub(file.hunks.iter().flatten().map(|line| line.text.len()).sum());
        (file, is_cut)
    };
    changed(old, new).map(brief).collect()
}

fn diff_file(path: &SkillPath, old: Option<&SkillFile>, new: Option<&SkillFile>, bounds: Bounds) -> (FileDiff, bool) {
    let texts = old.map_or(Some(""), SkillFile::text).zip(new.map_or(Some(""), SkillFile::text));
    let (hunks, is_cut) = texts.map(|(old, new)| hunks(old, new, bounds)).unwrap_or_default();
    let was_executable = old.is_some_and(|file| file.executable);
    let file = FileDiff {
        path: path.clone(),
        change: match (old, new) {
            (None, _) => Change::Added,
            (_, None) => Change::Removed,
            _ => Change::Changed,
        },
        executable: new.map(|file| file.executable).filter(|now| *now != was_executable),
        binary: texts.is_none(),
        hunks,
    };
    (file, is_cut)
}

/// Both texts without the lines that they start and end with alike, but for some context, and how many they lost at
/// the start.
fn trim_alike<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str, usize) {
    let alike = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let start = old[..old.floor_char_boundary(alike)].rmatch_indices('\n').nth(CONTEXT).map_or(0, |(end, _)| end + 1);
    let after = |text: &'a str| text.as_bytes()[alike..].iter().rev();
    let tail = old.ceil_char_boundary(old.len() - after(old).zip(after(new)).take_while(|(a, b)| a == b).count());
    let dropped = old[tail..].match_indices('\n').nth(CONTEXT).map_or(0, |(end, _)| old.len() - tail - end - 1);
    let skipped = old[..start].bytes().filter(|byte| *byte == b'\n').count();
    (&old[start..old.len() - dropped], &new[start..new.len() - dropped], skipped)
}

fn hunks(old: &str, new: &str, bounds: Bounds) -> (Vec<Vec<DiffLine>>, bool) {
    let (old, new, skipped) = if bounds.compared == usize::MAX { (old, new, 0) } else { trim_alike(old, new) };
    // Split at `\n` alone, as findings count lines.
    let mut sides = [old, new].map(|text| text.split_inclusive('\n'));
    let [old, new] = sides.each_mut().map(|lines| lines.take(bounds.compared).collect::<Vec<_>>());
    let mut is_cut = sides.iter_mut().any(|rest| rest.next().is_some());
    let diff = TextDiff::configure().deadline(bounds.deadline).diff_slices(&old, &new);
    let line = |change: similar::Change<&str>| DiffLine {
        old: change.old_index().map(|index| skipped + index + 1),
        new: change.new_index().map(|index| skipped + index + 1),
        sign: match change.tag() {
            ChangeTag::Insert => '+',
            ChangeTag::Delete => '-',
            ChangeTag::Equal => ' ',
        },
        text: cut_line(change.value().trim_end_matches(['\r', '\n']), bounds.line),
    };
    let (mut hunks, mut room, mut bytes) = (Vec::new(), bounds.listed, bounds.bytes);
    for ops in diff.grouped_ops(CONTEXT) {
        let mut hunk = Vec::new();
        for change in ops.iter().flat_map(|op| diff.iter_changes(op)) {
            if room == 0 || bytes == 0 {
                is_cut = true;
                break;
            }
            let line = line(change);
            (room, bytes) = (room - 1, bytes.saturating_sub(line.text.len()));
            hunk.push(line);
        }
        if !hunk.is_empty() {
            hunks.push(hunk);
        }
    }
    (hunks, is_cut)
}

/// The first `most` bytes of a line, and how many more it has.
#[doc(hidden)]
pub fn cut_line(line: &str, most: usize) -> String {
    let shown = &line[..line.floor_char_boundary(most)];
    if shown.len() == line.len() {
        line.to_owned()
    } else {
        format!("{shown} … [{} more bytes on this line: see the raw file]", line.len() - shown.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(text: &str) -> SkillTree {
        SkillTree([(SkillPath::manifest(), SkillFile { bytes: text.into(), executable: false })].into())
    }

    #[test]
    fn a_brief_difference_finds_a_late_change_and_says_when_it_stops_early() {
        let many = String::from_iter((0..100_000).map(|number| format!("é{number}\n")));
        for (old, new) in [
            (many.clone(), many.replace("é70000\n", "è\n")),
            (many.clone(), many.clone() + "end"),
            (many.clone(), many.replacen("é0\n", "", 1)),
            ("aé".to_owned(), "aè".to_owned()),
        ] {
            let (old, new) = (tree(&old), tree(&new));
            assert_eq!(diff_briefly(&old, &new, 400, 100), [(diff(&old, &new).remove(0), false)]);
        }
        let (file, is_cut) = diff_briefly(&tree(""), &tree(&many), 400, 100).remove(0);
        assert_eq!((file.hunks[0].len(), is_cut), (100, true));
        let far_apart = many.replacen("é0\n", "x\n", 1) + "end";
        assert!(diff_briefly(&tree(&many), &tree(&far_apart), 400, 100)[0].1);
    }
}
