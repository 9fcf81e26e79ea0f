//! A file that keeps a little of SQLite's disk free. On a full disk, even opening the database or `gc` can need some.

use std::path::Path;

const FILE: &str = "reserve";
const BYTES: usize = 1 << 20;

/// Makes it, if there is room.
pub(crate) fn keep(data_dir: &Path) {
    let path = data_dir.join(FILE);
    // Random, so that a filesystem that compresses can't make it small.
    let mut bytes = vec![0; BYTES];
    if !path.exists() && (getrandom::fill(&mut bytes).is_err() || std::fs::write(&path, bytes).is_err()) {
        release(data_dir);
    }
}

/// Says whether that freed anything.
pub(crate) fn release(data_dir: &Path) -> bool {
    std::fs::remove_file(data_dir.join(FILE)).is_ok()
}
