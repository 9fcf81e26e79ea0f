//! The Seatbelt backend, for macOS. It can't move a folder or layer one, so it enforces every grant but `write`.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::Cell;
use super::process::Process;
use super::tree::Tree;
use crate::{Error, Result};

/// All else is denied: the network, Unix sockets, the terminal, the clipboard and the keychain too.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.version" "kern.maxfilesperproc" "kern.usrstack64" "kern.secure_kernel"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow ipc-posix-sem)
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/private/etc/localtime" "/private/etc/ssl/openssl.cnf")
  (subpath "/bin" "/sbin" "/usr/bin" "/usr/sbin" "/usr/lib" "/usr/libexec" "/usr/share" "/System/Library" "/System/Cryptexes"
    "/System/Volumes/Preboot/Cryptexes" "/Library/Apple" "/Library/Frameworks" "/Library/Developer/CommandLineTools"
    "/private/var/db/timezone" "/private/var/select"))
(allow file-read* file-write-data (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
"#;

/// Paths are parameters, so that no name can add to the profile.
fn arguments(cell: &Cell, scratch: &Path) -> Vec<OsString> {
    let (mut profile, mut arguments) = (BASE.to_owned(), Vec::<OsString>::new());
    let mut allow = |operations: &str, filter: &str, path: &Path| {
        let name = format!("PATH_{}", arguments.len() / 2);
        profile += &format!("(allow {operations} ({filter} (param \"{name}\")))\n");
        let mut definition = OsString::from(format!("{name}="));
        definition.push(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        arguments.extend(["-D".into(), definition]);
    };
    for (path, _) in &cell.shown {
        allow("file-read*", "subpath", path);
    }
    for path in cell.output.iter().map(|(path, _)| path.as_path()).chain([scratch]) {
        allow("file-read* file-write*", "subpath", path);
    }
    // Without it, a program can't tell which folder it is in.
    allow("file-read-data", "literal", &cell.directory);
    if let Some((address, _)) = &cell.proxy {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{}\"))\n", address.port());
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

pub(super) fn start(cell: &Cell) -> Result<Process> {
    let scratch = tempfile::tempdir().map_err(Error::failed)?;
    let mut command = Command::new(&cell.backend.program);
    command.args(arguments(cell, scratch.path())).args(&cell.words).current_dir(&cell.directory);
    command.env_clear().envs(&cell.variables).env("HOME", scratch.path()).env("TMPDIR", scratch.path());
    let mut process = Process::spawn_tree(command, Tree::new()?)?;
    process.scratch = Some(scratch);
    Ok(process)
}

#[cfg(test)]
mod tests {
    use super::super::{Backend, Limits, Sandbox};
    use super::*;

    #[test]
    fn the_profile_adds_only_what_the_cell_has_and_no_path_is_in_its_text() {
        let backend = Backend { kind: Sandbox::Seatbelt, program: "".into(), image: String::new(), has_size: false };
        let (mut cell, folder) = (Cell::new(&backend, Limits::default()), "/a\") (allow default");
        assert_eq!(cell.show(folder.as_ref(), "/skill"), Path::new(folder));
        let port = cell.add_proxy().unwrap().port();
        let words = arguments(&cell, "/scratch".as_ref());
        assert_eq!(words[..4], ["-D", &format!("PATH_0={folder}"), "-D", "PATH_1=/scratch"]);
        let expected = format!(
            "(allow file-read* (subpath (param \"PATH_0\")))\n\
             (allow file-read* file-write* (subpath (param \"PATH_1\")))\n\
             (allow file-read-data (literal (param \"PATH_2\")))\n\
             (allow network-outbound (remote tcp \"localhost:{port}\"))\n"
        );
        assert_eq!(words[7].to_str().unwrap().strip_prefix(BASE), Some(expected.as_str()));
    }
}
