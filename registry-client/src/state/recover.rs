//! Finishes a swap that a crash cut short between its two renames.
//!
//! A repository can commit what looks like such a leftover. So the only thing that is ever put back is, byte for byte,
//! the version that this user approved for that very place.

use std::path::Path;

use super::approvals::Approval;
use super::inspect::OnDisk;
use super::staging::{Opened, SET_ASIDE, Staging, sides, staged_name, staging_name};
use super::targets::SkillsFolder;
use super::{Project, dirs};
use crate::{Error, Result};

pub(crate) fn finish_interrupted(project: &Project, folder: &SkillsFolder) -> Result<()> {
    if sides(folder).any(|side| side.join(staging_name(folder.path())).symlink_metadata().is_ok()) {
        Staging::open(project, folder)?;
    }
    Ok(())
}

/// Fills the place of each skill that was set aside in `side`'s staging folder, and never replaced.
pub(crate) fn put_back(project: &Project, folder: &Opened, side: &Opened) -> Result<()> {
    let staging_name = staging_name(&folder.path);
    let Ok(staging) = dirs::open_below(&side.dir, staging_name.as_ref()) else { return Ok(()) };
    let Ok(set_aside) = dirs::open_below(&staging, SET_ASIDE.as_ref()) else { return Ok(()) };
    let staging_path = side.path.join(staging_name);

    for old in set_aside.entries().map_err(Error::io("read", &staging_path))?.flatten() {
        let name = old.file_name().to_string_lossy().into_owned();
        if dirs::has(&folder.dir, &name) {
            continue;
        }
        // An approval is saved before its files move, so after a crash it is usually the new version's.
        for waiting in [staged_name(&name), format!("{SET_ASIDE}/{name}")] {
            let place = folder.path.join(&name);
            if is_approved(project, &staging_path.join(&waiting), &place)? {
                dirs::rename(&staging, &waiting, &folder.dir, &name).map_err(Error::io("recover", &place))?;
                break;
            }
        }
    }
    Ok(())
}

fn is_approved(project: &Project, waiting: &Path, place: &Path) -> Result<bool> {
    let name = place.file_name().and_then(|name| name.to_str()?.parse().ok());
    let Some(approval) = Approval::load(project.client, place)? else { return Ok(false) };
    let Some(name) = name else { return Ok(false) };
    let OnDisk::Installed(found, differences) = OnDisk::read_for(project.client, waiting, place, &name)? else {
        return Ok(false);
    };
    Ok(differences.is_empty()
        && found.content_digest == approval.entry.content_digest
        && !project.client.is_revoked(&approval.entry)?)
}
