//! The helper that sets a granted bubblewrap sandbox up from inside.
//!
//! It listens on the proxy's port, lays a writable layer over each folder, hands those out through its standard input,
//! confines itself, and starts the script. So the proxy runs outside, and no file or socket leads there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use cap_std::fs::Dir;
use rustix::mount::{MountFlags, mount};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::process::{DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

use super::{Cell, PROXY_PORT, seccomp};

/// Room for as many descriptors as one message can carry.
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(253));

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    words: Vec<String>,
    variables: BTreeMap<String, String>,
    directory: PathBuf,
    /// Each writable folder, and whether it must be copied.
    writable: Vec<(PathBuf, bool)>,
    most_copied: u64,
    allows_unix_sockets: bool,
}

impl Plan {
    pub(super) fn of(cell: &Cell) -> Self {
        // An overlay can't change a file whose owner or group the sandbox doesn't know.
        let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let must_copy = |folder: &Path| cell.copies || !folder.metadata().is_ok_and(|it| (it.uid(), it.gid()) == own);
        Self {
            words: cell.words.clone(),
            variables: cell.variables.clone(),
            directory: cell.directory.clone(),
            writable: cell.writable.iter().map(|folder| (folder.clone(), must_copy(folder))).collect(),
            most_copied: cell.limits.scratch_bytes,
            allows_unix_sockets: !cell.has_user_folders,
        }
    }
}

/// Where the real files of a writable folder are, read-only.
pub(super) fn original(index: usize) -> PathBuf {
    format!("/run/registry/originals/{index}").into()
}

fn send(channel: &UnixStream, files: &[OwnedFd]) -> io::Result<()> {
    let (files, mut space) = (Vec::from_iter(files.iter().map(AsFd::as_fd)), [MaybeUninit::uninit(); CONTROL_BYTES]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !control.push(SendAncillaryMessage::ScmRights(&files)) {
        return Err(io::Error::other("too many folders are granted"));
    }
    rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

fn receive(channel: &UnixStream) -> io::Result<(OwnedFd, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    if let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next()
        && let Some(first) = files.next()
    {
        return Ok((first, files.collect()));
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// Our side. Gives the listener, and the layers. The script starts when a line is written to the channel.
pub(super) fn outside(mut channel: &UnixStream, plan: &Plan, input: OwnedFd) -> io::Result<(TcpListener, Vec<Dir>)> {
    send(channel, &[input])?;
    channel.write_all(format!("{}\n", serde_json::to_string(plan)?).as_bytes())?;
    let (listener, layers) = receive(channel)?;
    Ok((listener.into(), layers.into_iter().map(Dir::from).collect()))
}

/// The helper's side. It is the sandbox's first process, so all else there ends when it does.
pub(super) fn inside() -> ! {
    let code = prepare().and_then(supervise).unwrap_or_else(|error| {
        _ = writeln!(io::stderr(), "{error}");
        if error.kind() == io::ErrorKind::NotFound { 127 } else { 1 }
    });
    std::process::exit(code)
}

/// Gives the script's exit code as a shell would. Processes that lose their parents meanwhile come to us.
fn supervise(mut script: Command) -> io::Result<i32> {
    let child = script.spawn().map_err(|error| {
        io::Error::new(error.kind(), format!("can't run `{}`: {error}", script.get_program().display()))
    })?;
    drop(script);
    loop {
        if let Some((pid, status)) = rustix::process::wait(WaitOptions::empty())?
            && pid == Pid::from_child(&child)
        {
            return Ok(status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or(0)));
        }
    }
}

fn prepare() -> io::Result<Command> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (input, _) = receive(&channel)?;
    let mut lines = BufReader::new(&channel).lines();
    let mut next_line = || lines.next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
    let plan: Plan = serde_json::from_str(&next_line()?)?;
    let mut handed_out = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT))?.into()];
    let can_mount = !plan.writable.is_empty() && nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNS).is_ok();
    let mut room = plan.most_copied;
    for (index, (folder, must_copy)) in plan.writable.iter().enumerate() {
        let overlaid = if can_mount && !must_copy { overlay(&original(index), folder)? } else { None };
        let layer = overlaid.map_or_else(|| copy(&original(index), folder, &mut room), Ok);
        handed_out
            .push(layer.map_err(|error| io::Error::other(format!("can't copy {}: {error}", folder.display())))?.into());
    }

    for capability in CapabilitySet::all().iter() {
        // This fails for one that the kernel doesn't have. None can be regained in any case.
        _ = rustix::thread::remove_capability_from_bounding_set(capability);
    }
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    // A script that could write to our memory could undo the second.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let filter = seccomp::filter(plan.allows_unix_sockets).map_err(io::Error::other)?;
    seccompiler::apply_filter(&filter).map_err(io::Error::other)?;
    send(&channel, &handed_out)?;
    next_line()?;

    let (program, arguments) = plan.words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut script = Command::new(program);
    script.args(arguments).env_clear().envs(&plan.variables).env("PWD", &plan.directory);
    script.current_dir(&plan.directory).stdin(input);
    Ok(script)
}

/// `folder` is empty, and in memory. Gives what will hold the changed files. None if the kernel won't mount it.
fn overlay(original: &Path, folder: &Path) -> io::Result<Option<File>> {
    // Relative names keep the folder's own out of the options, where a comma has a meaning.
    std::env::set_current_dir(folder)?;
    fs::create_dir("upper").and_then(|()| fs::create_dir("work"))?;
    let upper = File::open("upper")?;
    let options =
        std::ffi::CString::new(format!("lowerdir={},upperdir=upper,workdir=work,userxattr", original.display()))?;
    if mount("overlay", folder, "overlay", MountFlags::NOSUID | MountFlags::NODEV, options.as_c_str()).is_ok() {
        return Ok(Some(upper));
    }
    fs::remove_dir_all("upper").and_then(|()| fs::remove_dir_all("work"))?;
    Ok(None)
}

/// Copies files and links with their times, by which the unchanged ones are told afterwards.
fn copy(original: &Path, folder: &Path, room: &mut u64) -> io::Result<File> {
    for entry in walkdir::WalkDir::new(original).min_depth(1).into_iter().flatten() {
        let target = folder.join(entry.path().strip_prefix(original).map_err(io::Error::other)?);
        let metadata = entry.metadata()?;
        *room = room.checked_sub(metadata.len()).ok_or_else(|| {
            io::Error::other(
                "it is larger than the scratch space, and no overlay works here; \
                 grant it with --read and a smaller folder with --write, or raise `skills.run.scratchMiB`",
            )
        })?;
        if metadata.is_dir() {
            fs::create_dir(target)?;
        } else if metadata.is_symlink() {
            symlink(entry.path().read_link()?, target)?;
        } else if metadata.is_file()
            && let Ok(mut source) = File::open(entry.path())
        {
            let mut copy = File::create_new(target)?;
            io::copy(&mut source, &mut copy)?;
            copy.set_permissions(metadata.permissions())?;
            copy.set_modified(metadata.modified()?)?;
        }
    }
    File::open(folder)
}
