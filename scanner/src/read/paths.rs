//! Which paths a skill may hold, alone and together.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use caseless::Caseless;
use registry_protocol::{Limits, SkillPath};
use unicode_normalization::UnicodeNormalization;

use super::Entry;
use crate::findings::{Findings, Hit};
use crate::rules::structure::{MANIFEST_CASE, NODE_MODULES, PATH_COLLISION, UNSAFE_PATH, VCS_FOLDER};
use crate::{Rule, SkillTree};

/// Equal for two names that a case-insensitive or normalising filesystem takes for the same.
fn fold(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // NTFS compares in uppercase, which also joins `ı` with `i`.
    name.to_uppercase().nfd().default_case_fold().nfd().collect()
}

pub(crate) fn is_manifest_name(name: &str) -> bool {
    fold(name) == "skill.md"
}

pub(crate) fn forbidden_folder(name: &str) -> Option<&'static Rule> {
    match fold(name).as_str() {
        ".git" | ".hg" | ".svn" => Some(&VCS_FOLDER),
        "node_modules" => Some(&NODE_MODULES),
        _ => None,
    }
}

/// Finder's leavings, and install records, which an archive must never supply for itself.
pub(crate) fn is_litter(name: &str) -> bool {
    name.starts_with("._") || matches!(fold(name).as_str(), "__macosx" | ".ds_store" | ".clawhub" | ".clawdhub")
}

/// Gives an archive's path `/` separators and no `.` parts. What is absolute stays so.
pub(super) fn normalise(raw: &str) -> String {
    let parts: Vec<_> = raw.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    format!("{}{}", if raw.starts_with(['/', '\\']) { "/" } else { "" }, parts.join("/"))
}

pub(super) fn wrapper(entries: &[(String, Entry)]) -> Option<&str> {
    let (first, _) = entries.iter().find_map(|(path, _)| path.split_once('/'))?;
    let is_inside = |(path, entry): &(String, Entry)| match path.strip_prefix(first) {
        Some("") => matches!(entry, Entry::Folder),
        Some(rest) => rest.starts_with('/'),
        None => false,
    };
    let is_plain = !matches!(first, "" | "..") && !first.ends_with(':') && forbidden_folder(first).is_none();
    if is_plain && entries.iter().all(is_inside) { Some(first) } else { None }
}

/// The spelling that first claimed each folded path, and whether that was a file.
#[derive(Default)]
struct Claims(HashMap<String, (String, bool)>);

impl Claims {
    /// Claims a file's path and the folders above it. Gives the earlier path that it collides with.
    fn claim(&mut self, path: &str) -> Option<String> {
        let folders = path.match_indices('/').map(|(end, _)| (&path[..end], false));
        for (spelling, is_file) in folders.chain([(path, true)]) {
            match self.0.entry(fold(spelling)) {
                Vacant(free) => drop(free.insert((spelling.to_owned(), is_file))),
                Occupied(taken) if is_file || taken.get().1 || taken.get().0 != spelling => {
                    return Some(taken.get().0.clone());
                }
                Occupied(_) => {}
            }
        }
        None
    }
}

fn forbidden_prefix(path: &str) -> Option<(&str, &'static Rule)> {
    let mut start = 0;
    for part in path.split('/') {
        let end = start + part.len();
        if let Some(rule) = forbidden_folder(part) {
            return Some((&path[..end], rule));
        }
        start = end + 1;
    }
    None
}

fn parse(path: &str, limits: &Limits) -> Result<SkillPath, String> {
    if path.len() as u64 > limits.path_bytes {
        return Err(format!("it is longer than {} bytes", limits.path_bytes));
    }
    if path.split('/').any(|part| part.len() > 255) {
        return Err("a name in it is longer than 255 bytes".to_owned());
    }
    if path.contains(char::REPLACEMENT_CHARACTER) {
        return Err("its name is not UTF-8".to_owned());
    }
    path.parse().map_err(|error: registry_protocol::InvalidValue| error.reason().to_owned())
}

pub(super) fn check(entries: Vec<(String, Entry)>, limits: &Limits, findings: &mut Findings) -> SkillTree {
    let mut tree = SkillTree::default();
    let mut claims = Claims::default();
    for (raw, entry) in entries {
        if let Some((prefix, rule)) = forbidden_prefix(&raw) {
            findings.add(rule, Hit::at(prefix));
            continue;
        }
        let path = parse(&raw, limits);
        if let Err(reason) = &path {
            findings.add(&UNSAFE_PATH, Hit::at(&raw).saying(format!("The path is unsafe: {reason}")));
        }
        match (entry, path) {
            (Entry::Refused(rule, message), _) => findings.add(rule, Hit { message, ..Hit::at(&raw) }),
            (Entry::File(file), Ok(mut path)) => {
                if let Some(other) = claims.claim(&raw) {
                    findings.add(&PATH_COLLISION, Hit::at(&raw).saying(format!("It collides with `{other}`")));
                    continue;
                }
                if is_manifest_name(&raw) && path != SkillPath::manifest() {
                    findings.add(&MANIFEST_CASE, Hit::at(&raw));
                    path = SkillPath::manifest();
                }
                tree.0.insert(path, file);
            }
            _ => {}
        }
    }
    tree
}
