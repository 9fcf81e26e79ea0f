//! The bubblewrap backend, which enforces every grant.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use cap_std::fs::Dir;
use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde::Deserialize;

use super::launch::{self, Plan};
use super::meter::Meter;
use super::process::Process;
use super::{Cell, NOBODY, Opened, helper, seccomp};
use crate::{Error, Result};

/// The system's programs and libraries, and nothing that holds a setting or a secret.
const SYSTEM: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime"];
/// What programs need in order to work on documents.
const FOR_DOCUMENTS: [&str; 4] = ["/etc/fonts", "/etc/libreoffice", "/etc/mime.types", "/var/cache/fontconfig"];
const LAUNCHER: &str = "/run/registry/launcher";

/// A file system in memory. It is a little larger than the limit, so that the meter sees the limit passed.
fn scratch(cell: &Cell, path: &Path) -> Vec<OsString> {
    let size = ["--size".into(), (cell.limits.scratch_bytes + (1 << 20)).to_string().into()];
    [if cell.backend.has_size { &size[..] } else { &[] }, &["--tmpfs".into(), path.into()]].concat()
}

fn mounts(cell: &Cell) -> Vec<OsString> {
    let words = |option: &str, paths: &[&Path]| {
        Vec::from_iter([OsString::from(option)].into_iter().chain(paths.iter().map(OsString::from)))
    };
    // Each mount, with the place where it goes.
    let mut mounts: Vec<(&Path, Vec<OsString>)> = Vec::new();
    for path in SYSTEM.iter().chain(if cell.has_user_folders { &FOR_DOCUMENTS[..] } else { &[] }).map(Path::new) {
        mounts.push((path, words("--ro-bind-try", &[path, path])));
    }
    for (option, path) in [("--proc", Path::new("/proc")), ("--dev", Path::new("/dev"))] {
        mounts.push((path, words(option, &[path])));
    }
    mounts.extend(["/dev/shm", "/tmp"].map(Path::new).map(|path| (path, scratch(cell, path))));

    let is_in_layer = |path: &Path| cell.writable.iter().any(|folder| path.starts_with(folder));
    let is_given = |path: &Path| is_in_layer(path) || cell.shown.iter().any(|(_, inside)| path.starts_with(inside));
    // Where these are below /usr, as in many containers, they are covered up.
    let mut empty: Vec<&Path> = cell.private.iter().map(Path::new).collect();
    empty.retain(|path| path.is_dir() && path.starts_with("/usr") && path.components().count() > 2);
    // In the scratch space, what a script wrote to its working folder would be lost with no error.
    empty.extend(Some(cell.directory.as_path()).filter(|path| path.starts_with("/tmp") && *path != "/tmp"));
    empty.retain(|path| !is_given(path));
    empty.sort();
    empty.dedup_by(|inner, outer| inner.starts_with(outer));
    mounts.extend(empty.iter().map(|path| (*path, words("--tmpfs", &[path]))));
    if !is_given(&cell.directory) {
        mounts.push((&cell.directory, words("--dir", &[&cell.directory])));
    }

    let mut shown: Vec<_> = cell.shown.iter().filter(|(_, inside)| !is_in_layer(inside)).collect();
    shown.sort_by_key(|(_, inside)| inside);
    shown.dedup_by(|(_, inner), (_, outer)| inner.starts_with(outer));
    mounts.extend(shown.iter().map(|(host, inside)| (inside.as_path(), words("--ro-bind", &[host, inside]))));
    mounts.extend(cell.output.iter().map(|(host, inside)| (inside.as_path(), words("--bind", &[host, inside]))));
    mounts.extend(cell.links.iter().map(|(link, target)| (link.as_path(), words("--symlink", &[target, link]))));
    for (index, folder) in cell.writable.iter().enumerate() {
        mounts
            .push((folder, [words("--ro-bind", &[folder, &launch::original(index)]), scratch(cell, folder)].concat()));
    }
    mounts.sort_by_key(|(path, _)| path.components().count());
    let closed = empty.into_iter().chain(["/dev"].map(Path::new)).map(|path| words("--remount-ro", &[path]));
    mounts.into_iter().map(|(_, words)| words).chain(closed).flatten().collect()
}

fn command(cell: &Cell) -> Command {
    let mut command = Command::new(&cell.backend.program);
    // The sandbox's first process is bubblewrap itself, whose environment a script can read.
    command.env_clear().current_dir("/");
    command.args(["--unshare-all", "--unshare-user", "--uid", NOBODY, "--gid", NOBODY, "--hostname", "sandbox"]);
    command.args(["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--info-fd", "3", "--block-fd", "4"]);
    command.args(mounts(cell));
    command
}

/// The meter ends a run that is over its limit. This one only slows a fork bomb until then.
fn set_hard_limits(first_process: u32, cell: &Cell) -> io::Result<()> {
    let pid = Pid::from_raw(first_process as i32).ok_or(io::ErrorKind::InvalidData)?;
    let at_most = |most| Rlimit { current: Some(most), maximum: Some(most) };
    // A core dump would go to a program on the host.
    prlimit(Some(pid), Resource::Core, at_most(0))?;
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split('.').map_while(|part| part.parse().ok()).collect();
    // An older kernel counts all of the user's processes, and not only the sandbox's.
    if version[..] >= [5, 14][..] {
        let own = rustix::process::getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX);
        prlimit(Some(pid), Resource::Nproc, at_most(own.min(cell.limits.processes * 2)))?;
    }
    Ok(())
}

/// Whoever started us may have left a terminal, a socket or a folder open, and a script would inherit it. This gives
/// something harmless to put in the place of each.
fn inherited_files() -> io::Result<BTreeMap<RawFd, OwnedFd>> {
    let mut replaced = BTreeMap::new();
    for entry in std::fs::read_dir("/proc/self/fdinfo")?.flatten() {
        let about = std::fs::read_to_string(entry.path()).unwrap_or_default();
        let flags = about.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        if let Ok(number @ 3..) = entry.file_name().to_string_lossy().parse()
            && flags.is_some_and(|flags| flags & libc::O_CLOEXEC == 0)
        {
            replaced.insert(number, std::fs::File::open("/dev/null")?.into());
        }
    }
    Ok(replaced)
}

/// Starts bubblewrap, and gives the id of the sandbox's first process, once that has its limits. `data` is its
/// descriptor 5.
fn start(mut command: Command, input: Stdio, data: OwnedFd, cell: &Cell) -> Result<(Process, u32)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Info {
        child_pid: u32,
    }
    let ((info, info_end), (held_end, hold)) = (io::pipe().map_err(Error::failed)?, io::pipe().map_err(Error::failed)?);
    let mut passed: BTreeMap<_, _> = inherited_files().map_err(Error::failed)?;
    passed.extend((3..).zip([info_end.into(), held_end.into(), data]));
    let passed = passed.into_iter().map(|(child_fd, parent_fd)| FdMapping { parent_fd, child_fd });
    command.fd_mappings(passed.collect()).map_err(Error::failed)?;
    let process = Process::spawn(command, input)?;
    // Bubblewrap writes this in pieces, and would die of a pipe that is closed between them.
    let info = io::read_to_string(info).ok().and_then(|text| serde_json::from_str::<Info>(&text).ok());
    let Some(Info { child_pid }) = info else { return Err(not_started(process)) };
    match set_hard_limits(child_pid, cell) {
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) => return Err(not_started(process)),
        other => other.map_err(|error| Error::failed(format!("can't set the sandbox's limits: {error}")))?,
    }
    drop(hold);
    Ok((process, child_pid))
}

fn not_started(process: Process) -> Error {
    match process.output(Duration::from_secs(1)) {
        Ok((_, output)) if !output.is_empty() => Error::failed(output),
        _ => Error::failed("the sandbox did not start"),
    }
}

pub(super) fn open(cell: &Cell) -> Result<Opened> {
    let (mut opened, first_process) = if cell.proxy.is_some() { open_granted(cell)? } else { open_plain(cell)? };
    let layers = opened.layers.iter().map(Dir::try_clone).collect::<Result<_, _>>().map_err(Error::failed)?;
    let mut meter = Meter::new(first_process, cell.limits, layers);
    opened.process.watch = Some(Box::new(move |has_ended| meter.check(has_ended)));
    Ok(opened)
}

/// A pipe with a few bytes in it.
fn readable(bytes: &[u8]) -> Result<OwnedFd> {
    let (reader, mut writer) = io::pipe().map_err(Error::failed)?;
    writer.write_all(bytes).map(|()| reader.into()).map_err(Error::failed)
}

fn open_plain(cell: &Cell) -> Result<(Opened, u32)> {
    let filter = readable(&seccomp::to_bytes(&seccomp::filter(!cell.has_user_folders)?))?;
    let mut command = command(cell);
    command.envs(&cell.variables).args(["--remount-ro", "/", "--seccomp", "5", "--chdir"]).arg(&cell.directory);
    command.arg("--").args(&cell.words);
    let (process, first_process) = start(command, Stdio::piped(), filter, cell)?;
    Ok((Opened { process, listener: None, layers: Vec::new() }, first_process))
}

/// The helper starts first, and gives up its capabilities before it starts the script.
fn open_granted(cell: &Cell) -> Result<(Opened, u32)> {
    let mut command = command(cell);
    // Some programs, such as LibreOffice, don't start for a user who has no name.
    let users = readable(format!("nobody:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n").as_bytes())?;
    command.args(["--ro-bind-data", "5", "/etc/passwd"]);
    command.arg("--ro-bind").arg(helper::launcher()?).args([LAUNCHER, "--remount-ro", "/"]);
    // Bubblewrap's own first process would have no seccomp filter, and a script could take it over.
    command.args(["--as-pid-1", "--cap-add", "ALL", "--", LAUNCHER, helper::LAUNCH]);
    let (channel, far_end) = UnixStream::pair().map_err(Error::failed)?;
    let (mut process, first_process) = start(command, OwnedFd::from(far_end).into(), users, cell)?;
    let (script_input, input) = io::pipe().map_err(Error::failed)?;
    let Ok((listener, layers)) = launch::outside(&channel, &Plan::of(cell), script_input.into()) else {
        drop(channel);
        return Err(not_started(process));
    };
    process.input = Some(Box::new(input));
    process.held = Some(Box::new(channel));
    Ok((Opened { process, listener: Some(listener), layers }, first_process))
}
