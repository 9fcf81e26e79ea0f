//! Waits out a virus scanner or a search indexer. On Windows, each holds a new file open for a moment, and nothing can
//! rename the file or its folder meanwhile.

use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

/// Windows' codes for "access denied", "sharing violation" and "lock violation".
const BLOCKED: [i32; 3] = [5, 32, 33];

/// Runs a rename. While that is blocked, it tries again for about four seconds.
pub fn patiently(rename: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    retry(if cfg!(windows) { &BLOCKED } else { &[] }, std::thread::sleep, rename)
}

pub(crate) fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    let mut draft = Some(file);
    patiently(|| match draft.take().map(|file| file.persist(path)) {
        Some(Err(failure)) => {
            draft = Some(failure.file);
            Err(failure.error)
        }
        _ => Ok(()),
    })
}

fn retry(codes: &[i32], mut wait: impl FnMut(Duration), mut work: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    for doublings in 0..11 {
        match work() {
            Err(error) if error.raw_os_error().is_some_and(|code| codes.contains(&code)) => {
                wait(Duration::from_millis(2 << doublings));
            }
            outcome => return outcome,
        }
    }
    work()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_blocked_rename_is_tried_again_and_not_for_ever() {
        for (code, failures, is_ok, milliseconds) in [(32, 3, true, 14), (5, 99, false, 4094), (2, 1, false, 0)] {
            let (mut waited, mut errors) = (Duration::ZERO, (0..failures).map(|_| io::Error::from_raw_os_error(code)));
            let outcome = retry(&BLOCKED, |pause| waited += pause, || errors.next().map_or(Ok(()), Err));
            assert_eq!((outcome.is_ok(), waited.as_millis()), (is_ok, milliseconds));
        }
    }
}
