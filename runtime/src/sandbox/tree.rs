//! Finds and ends all that a process has started, where no namespace does that for us.

use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MARK: &str = "REGISTRY_RUN";

#[derive(Serialize, Deserialize)]
pub(super) struct Tree {
    /// Tells this run's processes, or its container, from all others.
    pub(super) id: String,
    /// None until it has started.
    pub(super) root: Option<u32>,
    pub(super) has_group: bool,
    /// A command that ends what is not our descendant, such as a container.
    pub(super) stop: Vec<String>,
}

impl Tree {
    pub(super) fn new() -> Result<Self> {
        let time = std::time::SystemTime::UNIX_EPOCH.elapsed().map_err(Error::failed)?.as_nanos();
        let id = format!("registry-run-{}-{time}", std::process::id());
        Ok(Self { id, root: None, has_group: false, stop: Vec::new() })
    }

    pub(super) fn mark(&self, command: &mut Command) {
        command.env(MARK, &self.id);
    }

    pub(super) fn end(&self, has_exited: bool) {
        if !has_exited && let Some((program, arguments)) = self.stop.split_first() {
            _ = Command::new(program).args(arguments).output();
        }
        kill_all(self.root, &format!("{MARK}={}", self.id), self.has_group, has_exited);
    }
}

/// A process can leave its group and its parent. On Linux, it is then found by the mark in its environment.
#[cfg(unix)]
fn kill_all(root: Option<u32>, mark: &str, has_group: bool, has_exited: bool) {
    use rustix::process::{Pid, Signal, kill_process, kill_process_group};

    let read = |pid: u32, file: &str| {
        String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into_owned()
    };
    let parent = |pid: u32| read(pid, "stat").rsplit_once(')')?.1.split(' ').nth(2)?.parse::<u32>().ok();
    let signal = |pid: u32, signal: Signal| {
        if let Some(pid) = Pid::from_raw(pid as i32) {
            _ = kill_process(pid, signal);
        }
    };
    // Each is stopped as it is found, so that none can start another meanwhile.
    let mut found: Vec<u32> = Vec::new();
    if !has_exited && let Some(root) = root {
        signal(root, Signal::STOP);
        found.push(root);
    }
    loop {
        let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let others =
            all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|pid| !found.contains(pid));
        let is_ours = |pid: &u32| {
            parent(*pid).is_some_and(|it| found.contains(&it)) || read(*pid, "environ").split('\0').any(|it| it == mark)
        };
        let new: Vec<u32> = others.filter(is_ours).collect();
        if new.is_empty() {
            break;
        }
        for pid in new {
            signal(pid, Signal::STOP);
            found.push(pid);
        }
    }
    if has_group && let Some(group) = root.and_then(|root| Pid::from_raw(root as i32)) {
        _ = kill_process_group(group, Signal::KILL);
    }
    for pid in found {
        signal(pid, Signal::KILL);
    }
}

#[cfg(not(unix))]
fn kill_all(root: Option<u32>, _: &str, _: bool, has_exited: bool) {
    if !has_exited && let Some(root) = root {
        _ = Command::new("taskkill").args(["/T", "/F", "/PID", &root.to_string()]).output();
    }
}
