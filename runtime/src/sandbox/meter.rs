//! Measures a bubblewrap sandbox from outside, to end one that is over a limit. An ordinary user has no cgroup to use.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::Limits;
use crate::Error;

const INTERVAL: Duration = Duration::from_millis(20);
/// About what the kernel needs for a file, even an empty one.
const BYTES_PER_FILE: u64 = 1024;

pub(super) struct Meter {
    /// The sandbox's root, through its first process.
    root: PathBuf,
    first_process: Option<OwnedFd>,
    limits: Limits,
    /// Its file systems in memory. Held open, they can still be measured after it has ended.
    scratch: Vec<Dir>,
    is_set_up: bool,
    measured: Instant,
}

/// The sum of some lines of a file such as `status`, which are in KiB. None if it has none of them.
fn bytes_in(file: &Path, keys: [&str; 2]) -> Option<u64> {
    let text = String::from_utf8_lossy(&fs::read(file).ok()?).into_owned();
    let values = text.lines().filter_map(|line| keys.iter().find_map(|key| line.strip_prefix(key)));
    values
        .filter_map(|value| value.split_whitespace().next()?.parse::<u64>().ok())
        .reduce(|a, b| a + b)
        .map(|sum| sum << 10)
}

fn over(what: &str, key: &str) -> Option<Error> {
    Some(
        Error::failed(format!("the script used more than {what}, and was ended"))
            .hint(format!("raise `skills.run.{key}`")),
    )
}

impl Meter {
    pub(super) fn new(first_process: u32, limits: Limits, layers: Vec<Dir>) -> Self {
        let root = format!("/proc/{first_process}/root").into();
        let first_process =
            Pid::from_raw(first_process as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        Self { root, first_process, limits, scratch: layers, is_set_up: false, measured: Instant::now() }
    }

    /// Until then, its root is still the host's.
    fn is_set_up(&mut self) -> bool {
        let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
        if !self.is_set_up && device(&self.root.join("proc")).is_some_and(|own| Some(own) != device("/proc".as_ref())) {
            let open = |path: &&str| Dir::open_ambient_dir(self.root.join(path), cap_std::ambient_authority()).ok();
            self.scratch.extend(["tmp", "dev/shm"].iter().filter_map(open));
            self.is_set_up = true;
        }
        self.is_set_up
    }

    pub(super) fn check(&mut self, has_ended: bool) -> Option<Error> {
        if !has_ended && (!self.is_set_up() || self.measured.elapsed() < INTERVAL) {
            return None;
        }
        self.measured = Instant::now();
        let usage = self.scratch.iter().filter_map(|folder| rustix::fs::fstatvfs(folder).ok());
        let used =
            usage.map(|it| (it.f_blocks - it.f_bfree) * it.f_frsize + (it.f_files - it.f_ffree) * BYTES_PER_FILE);
        if used.sum::<u64>() > self.limits.scratch_bytes {
            return over(&format!("{} MiB of scratch space", self.limits.scratch_bytes >> 20), "scratchMiB");
        }
        if has_ended { None } else { self.check_processes() }
    }

    fn check_processes(&self) -> Option<Error> {
        let (mut tasks, mut memory) = (0, Vec::new());
        let all = fs::read_dir(self.root.join("proc")).ok()?.flatten();
        for process in all.filter(|entry| entry.file_name().to_str().is_some_and(|name| name.parse::<u32>().is_ok())) {
            let threads: Vec<_> = fs::read_dir(process.path().join("task")).into_iter().flatten().flatten().collect();
            tasks += threads.len() as u64;
            if tasks > self.limits.processes {
                return over(&format!("{} processes and threads", self.limits.processes), "processes");
            }
            // A thread that has ended shows no memory, even if it is the first.
            let resident =
                |thread: PathBuf| Some((bytes_in(&thread.join("status"), ["RssAnon:", "RssShmem:"])?, thread));
            memory.extend(threads.iter().map(fs::DirEntry::path).find_map(resident));
        }
        // The quick figure counts twice what processes share after a fork.
        let exact = |(resident, thread): &(u64, PathBuf)| {
            bytes_in(&thread.join("smaps_rollup"), ["Pss_Anon:", "Pss_Shmem:"]).unwrap_or(*resident)
        };
        let most = self.limits.memory_bytes;
        if memory.iter().map(|(resident, _)| resident).sum::<u64>() > most
            && memory.iter().map(exact).sum::<u64>() > most
        {
            return over(&format!("{} MiB of memory", most >> 20), "memoryMiB");
        }
        None
    }
}

/// Ends the sandbox, even if a script has talked its first process out of dying with bubblewrap.
impl Drop for Meter {
    fn drop(&mut self) {
        if let Some(process) = &self.first_process {
            _ = pidfd_send_signal(process, Signal::KILL);
        }
    }
}
