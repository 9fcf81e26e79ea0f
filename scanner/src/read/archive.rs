//! Reads zip and tar.gz archives, telling them apart by their first bytes.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use tar::EntryType;
use zip::ZipArchive;

use super::{Entry, Intake, is_litter, paths};
use crate::rules::structure::{
    ARCHIVE_CORRUPT, ARCHIVE_ENCRYPTED, LINK, PATH_COLLISION, SKILL_TOO_LARGE, SPECIAL_FILE, TOO_MANY_FILES,
};

pub(crate) fn read(bytes: &[u8], intake: &mut Intake) {
    let most = intake.limits.archive_bytes();
    let outcome = match bytes {
        _ if bytes.len() as u64 > most => {
            return intake.stop(&SKILL_TOO_LARGE, format!("The archive is larger than {most} bytes"));
        }
        [b'P', b'K', ..] => read_zip(bytes, intake),
        [0x1f, 0x8b, ..] => read_tar_gz(bytes, intake),
        _ => return intake.stop(&ARCHIVE_CORRUPT, "It is neither a zip nor a tar.gz".to_owned()),
    };
    if let Err(error) = outcome {
        intake.stop(&ARCHIVE_CORRUPT, format!("The archive is damaged: {error}"));
    }
}

/// Takes files that came with no archive around them, by the same rules.
pub(crate) fn read_loose(files: impl IntoIterator<Item = (String, Vec<u8>)>, intake: &mut Intake) {
    for (name, bytes) in files {
        if let Some(path) = admit(name.as_bytes(), intake) {
            intake.read_file(path, false, &bytes[..]).expect("memory can be read");
        }
        if intake.is_stopped() {
            break;
        }
    }
}

/// The normalised path of an entry, unless the entry is to be dropped.
fn admit(name: &[u8], intake: &mut Intake) -> Option<String> {
    let path = paths::normalise(&String::from_utf8_lossy(name));
    let escapes = path.starts_with('/') || path.split('/').any(|part| part == "..");
    if !escapes && path.split('/').any(is_litter) {
        intake.left_out.push(path);
        if intake.left_out.len() as u64 > intake.limits.files.saturating_mul(4) {
            intake.stop(&TOO_MANY_FILES, format!("It has more than {} files", intake.limits.files));
        }
        return None;
    }
    if path.is_empty() { None } else { Some(path) }
}

fn is_folder_name(name: &[u8]) -> bool {
    matches!(name.last(), Some(b'/' | b'\\'))
}

fn read_zip(bytes: &[u8], intake: &mut Intake) -> io::Result<()> {
    const KIND: u32 = 0o170_000;
    let mut zip = ZipArchive::new(Cursor::new(bytes))?;
    for index in 0..zip.len() {
        if intake.is_stopped() {
            break;
        }
        let header = zip.by_index_raw(index)?;
        let (name, mode, encrypted) = (header.name_raw().to_vec(), header.unix_mode().unwrap_or(0), header.encrypted());
        drop(header);
        let Some(path) = admit(&name, intake) else { continue };
        match mode & KIND {
            _ if encrypted => intake.stop(&ARCHIVE_ENCRYPTED, "The archive has a password".to_owned()),
            0o120_000 => intake.refuse(path, &LINK),
            kind if kind == 0o040_000 || is_folder_name(&name) => intake.push(path, Entry::Folder),
            0 | 0o100_000 => intake.read_file(path, mode & 0o100 != 0, zip.by_index(index)?)?,
            _ => intake.refuse(path, &SPECIAL_FILE),
        }
    }
    if zip.has_duplicate_names() {
        intake.stop(&PATH_COLLISION, "The zip has two entries of one name".to_owned());
    }
    Ok(())
}

fn read_tar_gz(bytes: &[u8], intake: &mut Intake) -> io::Result<()> {
    // This bounds what the file limit doesn't: headers, skipped entries and whatever follows the last entry.
    let mut stream = MultiGzDecoder::new(bytes).take(intake.limits.archive_bytes());
    let mut outcome = read_tar(&mut stream, intake);
    if outcome.is_ok() && !intake.is_stopped() {
        // The checksum is at the very end.
        outcome = io::copy(&mut stream, &mut io::sink()).map(drop);
    }
    if stream.limit() == 0 {
        intake.stop_at_size();
    }
    outcome
}

fn read_tar(stream: impl Read, intake: &mut Intake) -> io::Result<()> {
    for entry in tar::Archive::new(stream).entries()? {
        let entry = entry?;
        let (name, kind) = (entry.path_bytes().into_owned(), entry.header().entry_type());
        let Some(path) = admit(&name, intake) else { continue };
        if kind == EntryType::XGlobalHeader {
            continue;
        }
        match kind {
            EntryType::Symlink | EntryType::Link => intake.refuse(path, &LINK),
            _ if kind.is_dir() || is_folder_name(&name) => intake.push(path, Entry::Folder),
            EntryType::Regular | EntryType::Continuous => {
                intake.read_file(path, entry.header().mode()? & 0o100 != 0, entry)?;
            }
            _ => intake.refuse(path, &SPECIAL_FILE),
        }
        if intake.is_stopped() {
            break;
        }
    }
    Ok(())
}
