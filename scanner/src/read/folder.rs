//! Reads a folder as an author would expect it to be packed.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::BufReader;
use std::path::Path;
use std::process::Command;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Entry, Intake, ReadError, forbidden_folder, is_litter, is_manifest_name};
use crate::rules::structure::{LINK, SPECIAL_FILE};

struct Walk<'a> {
    intake: &'a mut Intake,
    lists: Lists,
    /// The `.gitignore` files that apply, outermost first. `None` when they are not honoured.
    ignores: Option<Vec<Gitignore>>,
    /// The same for `.clawhubignore`, which no `.gitignore` can overrule.
    unpublished: Vec<Gitignore>,
    executable_in_git: BTreeSet<String>,
}

/// Which lists of files to leave out are followed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lists {
    None,
    /// Only `.clawhubignore`, for files that git has taken already.
    Unpublished,
    All,
}

/// One that can't be read must not let a private file through.
fn unpublished_in(folder: &Path) -> Result<Vec<Gitignore>, ReadError> {
    let lists = [".clawhubignore", ".clawdhubignore"].map(|name| folder.join(name)).into_iter();
    let read = |list: std::path::PathBuf| match Gitignore::new(&list) {
        (rules, None) => Ok(rules),
        (_, Some(fault)) => Err(ReadError::at(&list)(std::io::Error::other(fault))),
    };
    lists.filter(|list| list.symlink_metadata().is_ok_and(|it| it.is_file())).map(read).collect()
}

/// `root` is canonical.
pub(crate) fn read(root: &Path, lists: Lists, intake: &mut Intake) -> Result<(), ReadError> {
    let executable_in_git = if cfg!(unix) { BTreeSet::new() } else { executable_in_git(root) };
    let (ignores, mut unpublished) = ((lists == Lists::All).then(|| outer_ignores(root)), Vec::new());
    let depth = root.ancestors().position(|folder| folder.join(".git").exists()).filter(|_| lists != Lists::None);
    for folder in root.ancestors().skip(1).take(depth.unwrap_or(0)) {
        unpublished.splice(..0, unpublished_in(folder)?);
    }
    Walk { intake, lists, ignores, unpublished, executable_in_git }.folder(root, "")
}

/// The entries of a folder, by name.
pub(crate) fn children(folder: &Path) -> Result<Vec<DirEntry>, ReadError> {
    let mut children =
        fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(ReadError::at(folder))?;
    children.sort_by_key(DirEntry::file_name);
    Ok(children)
}

fn gitignore(folder: &Path) -> Gitignore {
    // Git also skips a line that it can't parse, and a file that is not there.
    Gitignore::new(folder.join(".gitignore")).0
}

/// The rules from the folders above, up to the repository's root, except those that would leave out the whole skill.
fn outer_ignores(root: &Path) -> Vec<Gitignore> {
    let Some(depth) = root.ancestors().position(|folder| folder.join(".git").exists()) else { return Vec::new() };
    let build = |folder: &Path, lines: &[&str]| {
        let mut builder = GitignoreBuilder::new(folder);
        for line in lines {
            _ = builder.add_line(None, line);
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    };
    let rules = |folder: &Path| {
        let all = gitignore(folder);
        let ignores_skill = |rules: &Gitignore| rules.matched(root.join("SKILL.md"), false).is_ignore();
        if !ignores_skill(&all) {
            return all;
        }
        let text = String::from_utf8_lossy(&fs::read(folder.join(".gitignore")).unwrap_or_default()).into_owned();
        let lines = text.trim_start_matches('\u{feff}').lines();
        build(folder, &lines.filter(|line| !ignores_skill(&build(folder, &[line]))).collect::<Vec<_>>())
    };
    root.ancestors().skip(1).take(depth).map(rules).collect::<Vec<_>>().into_iter().rev().collect()
}

/// Windows has no executable flag, but git remembers one.
fn executable_in_git(root: &Path) -> BTreeSet<String> {
    let listing =
        Command::new("git").args(["-c", "core.fsmonitor=false", "ls-files", "-sz"]).current_dir(root).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    listing.split('\0').filter_map(|row| Some(row.strip_prefix("100755 ")?.split_once('\t')?.1.to_owned())).collect()
}

#[cfg(unix)]
fn has_executable_flag(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn has_executable_flag(_: &Metadata) -> bool {
    false
}

impl Walk<'_> {
    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let ignores = |all: &[Gitignore]| {
            let mut verdicts = all.iter().rev().map(|rules| rules.matched(path, is_folder));
            verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
        };
        ignores(self.ignores.as_deref().unwrap_or_default()) || ignores(&self.unpublished)
    }

    fn folder(&mut self, folder: &Path, prefix: &str) -> Result<(), ReadError> {
        let children = children(folder)?;
        let outer = self.unpublished.len();
        if self.lists != Lists::None {
            self.unpublished.extend(unpublished_in(folder)?);
        }
        if let Some(ignores) = &mut self.ignores {
            let has_rules = children.iter().any(|child| child.file_name() == ".gitignore");
            ignores.push(if has_rules { gitignore(folder) } else { Gitignore::empty() });
        }
        for child in children {
            if self.intake.is_stopped() {
                break;
            }
            self.child(&child, prefix)?;
        }
        if let Some(ignores) = &mut self.ignores {
            ignores.pop();
        }
        self.unpublished.truncate(outer);
        Ok(())
    }

    fn child(&mut self, child: &DirEntry, prefix: &str) -> Result<(), ReadError> {
        let (source, name) = (child.path(), child.file_name().to_string_lossy().into_owned());
        let path = format!("{prefix}{name}");
        let metadata = child.metadata().map_err(ReadError::at(&source))?;
        let never_packed = forbidden_folder(&name).is_some() || is_litter(&name) || name == "__pycache__";
        if never_packed || (self.is_ignored(&source, metadata.is_dir()) && !is_manifest_name(&path)) {
            self.intake.left_out.push(if metadata.is_dir() { path + "/" } else { path });
        } else if metadata.is_symlink() {
            self.intake.refuse(path, &LINK);
        } else if metadata.is_dir() {
            self.intake.push(path.clone(), Entry::Folder);
            self.folder(&source, &format!("{path}/"))?;
        } else if metadata.is_file() {
            let executable = has_executable_flag(&metadata) || self.executable_in_git.contains(&path);
            let read = File::open(&source)
                .and_then(|file| self.intake.read_file(path, executable, BufReader::with_capacity(1 << 16, file)));
            read.map_err(ReadError::at(&source))?;
        } else {
            self.intake.refuse(path, &SPECIAL_FILE);
        }
        Ok(())
    }
}
