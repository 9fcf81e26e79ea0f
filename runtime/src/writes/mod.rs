//! Carries what a script wrote from its layer to the real folder, after the script has ended.

mod protected;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};

pub(crate) use self::protected::Protected;
use crate::grant::Refusal;
use crate::{Error, Result};

const DEEPEST: usize = 64;
const MOST_REFUSALS: usize = 50;

/// Everything but folders, by path. None for what can't be looked at.
type Listing = BTreeMap<PathBuf, Option<Metadata>>;

fn list(folder: &Dir, path: &Path, listing: &mut Listing) {
    for entry in folder.entries().into_iter().flatten().flatten() {
        let (name, metadata) = (entry.file_name(), entry.metadata().ok());
        if !metadata.as_ref().is_some_and(Metadata::is_dir) {
            listing.insert(path.join(name), metadata);
        } else if path.iter().count() < DEEPEST
            && let Ok(inner) = folder.open_dir_nofollow(&name)
        {
            list(&inner, &path.join(name), listing);
        } else {
            listing.insert(path.join(name), None);
        }
    }
}

fn is_unchanged(before: &Metadata, after: &Metadata) -> bool {
    let facts = |metadata: &Metadata| (metadata.file_type(), metadata.len(), metadata.modified().ok());
    facts(before) == facts(after)
}

/// A link on the way is an error, even one that stays inside.
fn open_parent(root: &Dir, path: &Path, creates: bool) -> io::Result<Dir> {
    let mut folder = root.try_clone()?;
    for part in path.parent().unwrap_or(path) {
        match folder.symlink_metadata(part) {
            Ok(metadata) if metadata.is_symlink() => return Err(io::Error::other("its path goes through a link")),
            Err(_) if creates => folder.create_dir(part)?,
            _ => {}
        }
        folder = folder.open_dir_nofollow(part)?;
    }
    Ok(folder)
}

/// One writable folder, with its layer as it was before the script started.
pub(crate) struct Layer {
    folder: PathBuf,
    real: Dir,
    layer: Dir,
    before: Listing,
}

/// What came of a run's writes.
pub(crate) struct Applied {
    pub(crate) written: Vec<PathBuf>,
    /// The files that were not written, and why.
    pub(crate) left: Vec<(PathBuf, String)>,
    /// The bytes that may still be written. Holes and hard links cost a layer nothing.
    pub(crate) room: u64,
    /// A real file that has changed since then is somebody else's work.
    pub(crate) started: SystemTime,
}

impl Applied {
    pub(crate) fn refusals(&self) -> Vec<Refusal> {
        let left = self.left.iter().take(MOST_REFUSALS);
        let mut messages: Vec<_> =
            left.map(|(path, cause)| format!("{} was left as it was: {cause}", path.display())).collect();
        if self.left.len() > MOST_REFUSALS {
            messages.push(format!("{} more files were left as they were", self.left.len() - MOST_REFUSALS));
        }
        messages.into_iter().map(|message| Refusal::new(message, None)).collect()
    }
}

impl Layer {
    pub(crate) fn new(folder: &Path, layer: Dir) -> Result<Self> {
        let real = Dir::open_ambient_dir(folder, cap_std::ambient_authority())
            .map_err(|error| Error::failed(format!("can't open {}: {error}", folder.display())))?;
        let mut before = Listing::new();
        list(&layer, Path::new(""), &mut before);
        Ok(Self { folder: folder.to_owned(), real, layer, before })
    }

    pub(crate) fn apply(&self, protected: &LazyCell<Protected, impl FnOnce() -> Protected>, applied: &mut Applied) {
        let mut after = Listing::new();
        list(&self.layer, Path::new(""), &mut after);
        let mut changes: Vec<_> =
            self.before.keys().filter(|path| !after.contains_key(*path)).map(|path| (path, None)).collect();
        for (path, now) in &after {
            let before = self.before.get(path).and_then(Option::as_ref);
            if !before.zip(now.as_ref()).is_some_and(|(before, now)| is_unchanged(before, now)) {
                changes.push((path, Some(now.as_ref())));
            }
        }
        for (path, now) in changes {
            let outcome = match now {
                None => Err("files are never removed".to_owned()),
                Some(None) => Err("it can't be read".to_owned()),
                Some(Some(now)) if now.is_file() => match protected.objection(&self.folder, path) {
                    Some(cause) => Err(cause.to_owned()),
                    None => self.write(path, now, applied).map_err(|error| error.to_string()),
                },
                // In an overlay, a device stands for what was removed.
                Some(Some(_)) => Err("only regular files are written, and nothing is removed".to_owned()),
            };
            let whole = self.folder.join(path);
            match outcome {
                Ok(()) => applied.written.push(whole),
                Err(cause) => applied.left.push((whole, cause)),
            }
        }
    }

    /// Replaces the file whole, so that nothing is written through a link, hard or soft. A new one is not executable.
    fn write(&self, path: &Path, metadata: &Metadata, applied: &mut Applied) -> io::Result<()> {
        let name = path.file_name().unwrap_or_default();
        let room = applied.room.checked_sub(metadata.len());
        applied.room = room.ok_or_else(|| io::Error::other("the files are larger than `skills.run.scratchMiB`"))?;
        let mut options = OpenOptions::new();
        let source = open_parent(&self.layer, path, false)?
            .open_with(name, options.read(true).follow(FollowSymlinks::No).nonblock(true))?;
        let parent = open_parent(&self.real, path, true)?;
        let old = parent.symlink_metadata(name).ok();
        if let Some(old) = &old {
            check_replaceable(old, applied.started)?;
        }
        let draft = format!(".registry-{:x}", getrandom::u64().map_err(io::Error::other)?);
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, cap_std::fs::MetadataExt::mode(metadata) & 0o666);
        let mut target = parent.open_with(&draft, options.write(true).create_new(true))?;
        let kept = old.map_or(Ok(()), |old| target.set_permissions(old.permissions()));
        let copied = kept.and_then(|()| io::copy(&mut source.take(metadata.len()), &mut target));
        copied
            .and_then(|_| registry_client::patiently(|| parent.rename(&draft, &parent, name)))
            .inspect_err(|_| drop(parent.remove_file(&draft)))
    }
}

fn check_replaceable(old: &Metadata, started: SystemTime) -> io::Result<()> {
    #[cfg(unix)]
    let is_program = cap_std::fs::MetadataExt::mode(old) & 0o111 != 0;
    #[cfg(not(unix))]
    let is_program = false;
    let changed = old.modified()?.into_std();
    let cause = if !old.is_file() {
        "a link or a folder has that name"
    } else if is_program {
        "it is an executable file"
    } else if old.permissions().readonly() {
        "it is read-only"
    } else if started < changed && changed <= SystemTime::now() {
        "something else changed it while the script ran"
    } else {
        return Ok(());
    };
    Err(io::Error::other(cause))
}
