//! A script's process: its input, its output and its end.

use std::io::{self, IsTerminal, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use super::helper::Guard;
use super::tree::Tree;
use crate::{Error, Result};

/// More than the pipes and the channel hold. It bounds the wait for a process that got away.
const PIECES_AFTER_END: usize = 512;
const POLL: Duration = Duration::from_millis(2);

/// Tells whether a run is over a limit. It is asked often, and once more with `true` at the end.
pub(super) type Watch = Box<dyn FnMut(bool) -> Option<Error> + Send>;

pub(crate) struct Process {
    pub(super) child: Child,
    pub(super) input: Option<Box<dyn Write + Send>>,
    /// If there is one, the script starts only once a line is written to it.
    pub(super) held: Option<Box<dyn Write + Send>>,
    pub(super) watch: Option<Watch>,
    /// None where all that it started ends with it.
    tree: Option<(Tree, Option<Guard>)>,
    /// Kept until it has ended.
    pub(super) scratch: Option<tempfile::TempDir>,
}

enum Event {
    Output(usize, Vec<u8>),
    End(Result<Option<i32>>),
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

impl Process {
    /// The script gets only pipes, never the user's terminal or files.
    pub(super) fn spawn(mut command: Command, input: Stdio) -> Result<Self> {
        let child = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child
            .map_err(|error| Error::failed(format!("can't run `{}`: {error}", command.get_program().display())))?;
        let input = child.stdin.take().map(|pipe| Box::new(pipe) as _);
        Ok(Self { child, input, held: None, watch: None, tree: None, scratch: None })
    }

    /// Starts a program whose descendants we must find and end ourselves.
    pub(super) fn spawn_tree(mut command: Command, mut tree: Tree) -> Result<Self> {
        // At a terminal, it stays in our group so that it can ask for a password. Linux can find it without one.
        tree.has_group = cfg!(unix) && !(cfg!(target_os = "linux") && io::stdin().is_terminal());
        #[cfg(unix)]
        if tree.has_group {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        tree.mark(&mut command);
        let mut guard = Guard::start(&tree)?;
        let mut process = Self::spawn(command, Stdio::piped())?;
        tree.root = Some(process.child.id());
        if let Some(guard) = &mut guard {
            guard.tell(&tree);
        }
        process.tree = Some((tree, guard));
        Ok(process)
    }

    pub(crate) fn on_host(command: Command) -> Result<Self> {
        Self::spawn_tree(command, Tree::new()?)
    }

    /// Passes its output on until it ends, and gives its exit code. To run out of time, or past a limit, is an error.
    pub(crate) fn wait(
        mut self,
        timeout: Duration,
        input: Option<Box<dyn Read + Send>>,
        sinks: [&mut dyn Write; 2],
    ) -> Result<Option<i32>> {
        if let Some(mut held) = self.held.take() {
            _ = held.write_all(b"\n");
        }
        if let Some((mut input, mut pipe)) = input.zip(self.input.take()) {
            thread::spawn(move || io::copy(&mut input, &mut pipe));
        }
        let (sender, events) = sync_channel(16);
        if let Some(pipe) = self.child.stdout.take() {
            relay(pipe, 0, sender.clone());
        }
        if let Some(pipe) = self.child.stderr.take() {
            relay(pipe, 1, sender.clone());
        }
        // On its own thread, so that a reader who stalls can't hold the deadline off.
        thread::spawn(move || {
            let outcome = self.outcome(timeout);
            drop(self);
            sender.send(Event::End(outcome))
        });

        let mut show = |event| match event {
            Event::Output(stream, bytes) => {
                // A reader that has gone doesn't stop the script.
                _ = sinks[stream].write_all(&bytes).and_then(|()| sinks[stream].flush());
                None
            }
            Event::End(outcome) => Some(outcome),
        };
        let outcome = events.iter().find_map(&mut show).unwrap_or_else(|| Err(Error::failed("the script was lost")));
        for _ in 0..PIECES_AFTER_END {
            let Ok(event) = events.recv_timeout(Duration::from_secs(1)) else { break };
            _ = show(event);
        }
        outcome
    }

    /// The same with no input, for a program of ours. Gives the end of what it printed too.
    pub(crate) fn output(self, timeout: Duration) -> Result<(Option<i32>, String)> {
        let (mut out, mut err) = (Tail::new(io::sink()), Tail::new(io::sink()));
        let code = self.wait(timeout, None, [&mut out, &mut err])?;
        Ok((code, (out.text() + &err.text()).trim().to_owned()))
    }

    fn outcome(&mut self, timeout: Duration) -> Result<Option<i32>> {
        let start = Instant::now();
        loop {
            let status = self.child.try_wait().map_err(Error::failed)?;
            if let Some(error) = self.watch.as_mut().and_then(|watch| watch(status.is_some())) {
                return Err(error);
            }
            if let Some(status) = status {
                return Ok(status.code());
            }
            if start.elapsed() >= timeout {
                return Err(Error::failed(format!("the script ran for longer than {timeout:?}, and was ended"))
                    .hint("raise `skills.run.timeoutSeconds`"));
            }
            thread::sleep(POLL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some((tree, _)) = &self.tree {
            tree.end(matches!(self.child.try_wait(), Ok(Some(_))));
        }
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Passes bytes on, and keeps the last of them.
pub(crate) struct Tail<W>(W, Vec<u8>);

impl<W> Tail<W> {
    pub(crate) fn new(sink: W) -> Self {
        Self(sink, Vec::new())
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.1).into_owned()
    }
}

impl<W: Write> Write for Tail<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.extend_from_slice(bytes);
        self.1.drain(..self.1.len().saturating_sub(4096));
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
