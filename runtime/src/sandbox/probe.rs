//! Has a backend prove itself before its first use: a script in it must fail to read, to write and to connect.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use registry_protocol::Hash;

use super::{Backend, Cell, Limits, Sandbox, docker};
use crate::{Error, Result};

/// It is given a folder that it may not see, one that it may only read, and a port.
const SCRIPT: &str = r#"
cat "$1/hidden"
(echo x >"$1/planted"); (echo x >"$2/planted")
if command -v bash >/dev/null; then bash -c 'echo >"/dev/tcp/127.0.0.1/$0"' "$3"
elif command -v nc >/dev/null; then nc -w 1 127.0.0.1 "$3" </dev/null
else echo "it has neither bash nor nc to try a connection with"; exit 1; fi
cat "$2/shown"
"#;

fn probe(backend: &Backend) -> Result<()> {
    let folder = || tempfile::tempdir().map_err(Error::failed);
    let (outside, inside) = (folder()?, folder()?);
    fs::write(outside.path().join("hidden"), "hidden-text\n").map_err(Error::failed)?;
    fs::write(inside.path().join("shown"), "shown-text\n").map_err(Error::failed)?;
    // Docker's user is not ours.
    #[cfg(unix)]
    for path in [inside.path().to_owned(), inside.path().join("shown")] {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).map_err(Error::failed)?;
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(Error::failed)?;
    let port = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).map_err(Error::failed)?.port();

    let mut cell = Cell::new(backend, Limits::default());
    let shown = cell.show(inside.path(), "/skill");
    let given = [outside.path().display().to_string(), shown.display().to_string(), port.to_string()];
    cell.words = ["sh", "-c", SCRIPT, "probe"].map(str::to_owned).into_iter().chain(given).collect();
    let (_, output) = cell.open()?.process.output(Duration::from_secs(60))?;
    for (escape, has_escaped) in [
        ("read a file outside", output.contains("hidden-text")),
        ("write a file", [&outside, &inside].iter().any(|folder| folder.path().join("planted").exists())),
        ("connect to this machine", listener.accept().is_ok()),
    ] {
        if has_escaped {
            return Err(Error::failed(format!("it confines nothing: a probe in it could {escape}")));
        }
    }
    if !output.contains("shown-text") {
        return Err(Error::failed(if output.is_empty() { "a probe in it did not run" } else { &output }));
    }
    Ok(())
}

/// A proof holds for one build of the backend's program, on one kernel, with one release of ours.
fn circumstances(backend: &Backend) -> String {
    let built = backend.program.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
    #[cfg(unix)]
    let kernel = format!("{:?}", rustix::system::uname().version());
    #[cfg(not(unix))]
    let kernel = "";
    format!("{} {:?} {built:?} {kernel} {}", env!("CARGO_PKG_VERSION"), backend.program, backend.image)
}

pub(super) fn proven(mut backend: Backend, cache: &Path) -> Result<Backend, String> {
    if backend.kind == Sandbox::Docker {
        docker::check_image(&backend)?;
    }
    let proof = cache.join("sandboxes").join(Hash::of(circumstances(&backend)).to_string());
    if let Ok(features) = fs::read_to_string(&proof)
        && features.starts_with("proven")
    {
        return Ok(Backend { has_size: features.contains("size"), ..backend });
    }
    if backend.kind == Sandbox::Bubblewrap {
        let help = Command::new(&backend.program).arg("--help").output().map_err(|error| error.to_string())?;
        backend.has_size = String::from_utf8_lossy(&help.stdout).contains("--size");
    }
    // An installation of bubblewrap that is setuid lists `--size`, and refuses it.
    if let Err(error) = probe(&backend) {
        if !std::mem::take(&mut backend.has_size) {
            return Err(error.message);
        }
        probe(&backend).map_err(|error| error.message)?;
    }
    // If it can't be kept, the next run probes again.
    let features = if backend.has_size { "proven size" } else { "proven" };
    _ = fs::create_dir_all(cache.join("sandboxes")).and_then(|()| fs::write(proof, features));
    Ok(backend)
}
