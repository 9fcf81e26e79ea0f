//! A file that keeps a little of SQLite's disk free. On a full disk, even opening the database or `gc` can need some.

use std::fs::File;
use std::io::Write;
use std::path::Path;

const FILE: &str = "reserve";
const BYTES: u64 = 1 << 20;
const PART: u64 = 128 << 10;

/// Makes it whole, if there is room.
pub(crate) fn keep(data_dir: &Path) {
    let Ok(mut file) = File::options().create(true).append(true).open(data_dir.join(FILE)) else { return };
    let kept = file.metadata().map_or(0, |metadata| metadata.len());
    // Random, so that a filesystem that compresses can't make it small.
    let mut bytes = vec![0; BYTES.saturating_sub(kept) as usize];
    if getrandom::fill(&mut bytes).is_ok() && file.write_all(&bytes).is_err() {
        _ = file.set_len(kept);
    }
}

/// Gives up a part, so that some is left if the disk fills again. Says whether that freed anything.
pub(crate) fn release(data_dir: &Path) -> bool {
    let Ok(file) = File::options().write(true).open(data_dir.join(FILE)) else { return false };
    let kept = file.metadata().map_or(0, |metadata| metadata.len());
    kept > 0 && file.set_len(kept.saturating_sub(PART)).is_ok()
}
