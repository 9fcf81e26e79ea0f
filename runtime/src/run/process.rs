//! One process, and all that it starts.

use std::io::{self, IsTerminal, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, Result};

const MARK: &str = "REGISTRY_RUN";
/// More than the pipes and the channel hold. It bounds the wait for a process that got away.
const PIECES_AFTER_END: usize = 512;

pub(super) struct Tree {
    /// Tells this run's processes, or its container, from all others.
    pub(super) id: String,
    /// Ends what is not our descendant, such as a container.
    pub(super) stop: Option<Command>,
}

enum Event {
    Output(usize, Vec<u8>),
    /// With no status if its time was up.
    End(io::Result<Option<std::process::ExitStatus>>),
}

fn relay(mut pipe: impl Read + Send + 'static, stream: usize, events: SyncSender<Event>) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if events.send(Event::Output(stream, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
}

impl Tree {
    pub(super) fn new() -> Result<Self> {
        let time = std::time::SystemTime::UNIX_EPOCH.elapsed().map_err(Error::failed)?.as_nanos();
        Ok(Self { id: format!("registry-run-{}-{time}", std::process::id()), stop: None })
    }

    pub(super) fn mark(&self, command: &mut Command) {
        command.env(MARK, &self.id);
    }

    /// The script gets only pipes, never the user's terminal or files.
    pub(super) fn run(
        mut self,
        mut command: Command,
        timeout: Duration,
        input: Option<Box<dyn Read + Send>>,
        sinks: [&mut dyn Write; 2],
    ) -> Result<Option<i32>> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // At a terminal, it stays in our group so that Ctrl-C reaches it. Linux can find it without one.
        let has_group = cfg!(unix) && !(cfg!(target_os = "linux") && io::stdin().is_terminal());
        #[cfg(unix)]
        if has_group {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => {
                return Err(Error::failed(format!("can't run `{}`: {error}", command.get_program().display())));
            }
        };
        if let Some((mut input, mut pipe)) = input.zip(child.stdin.take()) {
            thread::spawn(move || io::copy(&mut input, &mut pipe));
        }
        let (sender, events) = sync_channel(16);
        if let Some(pipe) = child.stdout.take() {
            relay(pipe, 0, sender.clone());
        }
        if let Some(pipe) = child.stderr.take() {
            relay(pipe, 1, sender.clone());
        }
        // On its own thread, so that a reader who stalls can't hold the deadline off.
        thread::spawn(move || {
            let (start, mut status) = (Instant::now(), child.try_wait());
            while matches!(status, Ok(None)) && start.elapsed() < timeout {
                thread::sleep(Duration::from_millis(5));
                status = child.try_wait();
            }
            self.end(&mut child, has_group, matches!(status, Ok(Some(_))));
            sender.send(Event::End(status))
        });

        let mut show = |event| match event {
            Event::Output(stream, bytes) => {
                // A reader that has gone doesn't stop the script.
                _ = sinks[stream].write_all(&bytes).and_then(|()| sinks[stream].flush());
                None
            }
            Event::End(status) => Some(status),
        };
        let status = events.iter().find_map(&mut show).unwrap_or_else(|| Err(io::Error::other("it was lost")));
        for _ in 0..PIECES_AFTER_END {
            let Ok(event) = events.recv_timeout(Duration::from_secs(1)) else { break };
            _ = show(event);
        }
        let too_long = || {
            Error::failed(format!("the script ran for longer than {timeout:?}, and was ended"))
                .hint("raise `skills.run.timeoutSeconds`")
        };
        Ok(status.map_err(Error::failed)?.ok_or_else(too_long)?.code())
    }

    fn end(&mut self, child: &mut Child, has_group: bool, has_exited: bool) {
        if !has_exited && let Some(stop) = &mut self.stop {
            _ = stop.output();
        }
        kill_all(child.id(), &format!("{MARK}={}", self.id), has_group, has_exited);
        _ = child.kill().and_then(|()| child.wait());
    }
}

/// A process can leave its group and its parent. On Linux, it is then found by the mark in its environment.
#[cfg(unix)]
fn kill_all(root: u32, mark: &str, has_group: bool, has_exited: bool) {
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
    if !has_exited {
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
    if has_group && let Some(group) = Pid::from_raw(root as i32) {
        _ = kill_process_group(group, Signal::KILL);
    }
    for pid in found {
        signal(pid, Signal::KILL);
    }
}

#[cfg(not(unix))]
fn kill_all(root: u32, _: &str, _: bool, has_exited: bool) {
    if !has_exited {
        _ = Command::new("taskkill").args(["/T", "/F", "/PID", &root.to_string()]).output();
    }
}
