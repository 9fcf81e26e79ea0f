//! The folders that can be granted.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The kernel's folders, and those where the sandbox has its own files.
const SPECIAL: [&str; 6] = ["/proc", "/sys", "/dev", "/skill", "/node_modules", "/run/registry"];
const SYSTEM: [&str; 12] = [
    "/etc",
    "/bin",
    "/sbin",
    "/boot",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share",
    "/usr/local/lib",
    "/var/lib/dpkg",
    "/var/spool",
];
const MOST_SEARCHED: usize = 200_000;

/// Where the user's things are. All paths have their links resolved.
pub(crate) struct Boundaries<'a> {
    pub(crate) home: &'a Path,
    pub(crate) workspace: &'a Path,
    /// Our configuration, state and cache, which hold tokens, secrets and the grants themselves.
    pub(crate) ours: Vec<PathBuf>,
}

impl Boundaries<'_> {
    pub(crate) fn check(&self, path: &Path, is_written: bool) -> Result<()> {
        let overlaps = |other: &Path| path.starts_with(other) || other.starts_with(path);
        let cause = if self.home.starts_with(path) {
            "it holds your whole home folder"
        } else if self.ours.iter().any(|ours| overlaps(ours)) {
            "it has `registry`'s own settings, tokens or grants"
        } else if SPECIAL.iter().any(|special| overlaps(special.as_ref())) {
            "the sandbox needs that place for itself"
        } else if is_written && SYSTEM.iter().any(|system| overlaps(system.as_ref())) {
            "the system runs what is written there"
        } else if is_written && self.is_hidden(path) {
            "programs take their settings and hooks from folders whose names start with a dot"
        } else {
            return Ok(());
        };
        Err(Error::failed(format!("{} can't be granted: {cause}", path.display()))
            .hint("grant a folder that has only the files for the task"))
    }

    /// A workspace may itself be below such a folder, as an agent's often is. Temporary folders have such names too.
    fn is_hidden(&self, path: &Path) -> bool {
        let is_excused = |folder: &Path, name: &str| {
            let is_around = |own: &Path| path.starts_with(own) && own.starts_with(folder);
            name.starts_with(".tmp") || is_around(self.home) || is_around(self.workspace) && folder != self.workspace
        };
        path.ancestors().any(|folder| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            name == ".git" || name.starts_with('.') && !is_excused(folder, &name)
        })
    }
}

/// The kinds of sensitive file that are at a path or below it, as a policy's `file` rules name them.
pub(crate) fn sensitive_files_in(path: &Path) -> Result<BTreeSet<&'static str>> {
    let mut kinds = BTreeSet::new();
    for (count, entry) in walkdir::WalkDir::new(path).into_iter().flatten().enumerate() {
        if count == MOST_SEARCHED {
            return Err(Error::failed(format!("{} has too many files to check against your policy", path.display()))
                .hint("grant a smaller folder"));
        }
        let found = registry_scanner::sensitive_files(&entry.path().to_string_lossy());
        kinds.extend(found.filter(|(_, is_match)| *is_match).map(|(kind, _)| kind));
    }
    Ok(kinds)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_folder_that_would_give_away_the_user_or_the_sandbox_is_refused() {
        let ours = vec!["/home/u/.config/skill-registry".into()];
        let around = super::Boundaries { home: "/home/u".as_ref(), workspace: "/home/u/.agent/work".as_ref(), ours };
        for (path, can_read, can_write) in [
            ("/home/u/.agent/work", true, true),
            ("/home/u/Documents", true, true),
            ("/home/u/.agent/work/.claude/hooks", true, false),
            ("/home/u/.local/bin", true, false),
            ("/srv/code/.git/hooks", true, false),
            ("/srv/other/.github/workflows", true, false),
            ("/home/u/.agent/hooks", true, false),
            ("/tmp/.tmp1234", true, true),
            ("/etc/ssl", true, false),
            ("/home/u/.config", false, false),
            ("/home/u", false, false),
            ("/", false, false),
            ("/run", false, false),
            ("/proc/1", false, false),
        ] {
            let verdicts = [false, true].map(|is_written| around.check(path.as_ref(), is_written).is_ok());
            assert_eq!(verdicts, [can_read, can_write], "{path}");
        }
    }
}
