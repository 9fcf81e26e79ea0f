//! The sandboxes. Each has no network, no capabilities, a read-only root and scratch space, until a [`Cell`] adds more.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod docker;
mod helper;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod meter;
mod probe;
pub(crate) mod process;
pub(crate) mod programs;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod tree;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

pub use self::helper::init;
use self::process::Process;
use crate::grant::{Grant, Power};
use crate::{Error, Result};

/// The proxy's port, where the sandbox has a network of its own.
const PROXY_PORT: u16 = 3128;
const NOBODY: &str = "65534";
pub(crate) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A way to run a script with no network and a read-only root.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
// Documented variants become a `oneOf`, but the configuration reference reads the words from `enum`.
#[schemars(extend("enum" = ["bubblewrap", "docker", "seatbelt"]))]
#[non_exhaustive]
pub enum Sandbox {
    /// Linux namespaces, through `bwrap`. It is tried first.
    Bubblewrap,
    /// A container. Its image must be on the machine already.
    Docker,
    /// The sandbox of macOS, through `sandbox-exec`. There, it is tried before Docker.
    Seatbelt,
}

/// What one run may use at a time.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) memory_bytes: u64,
    /// Threads count too.
    pub(crate) processes: u64,
    pub(crate) scratch_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 2 << 30, processes: 512, scratch_bytes: 1 << 30 }
    }
}

/// A sandbox that has proved itself on this machine.
#[derive(Clone)]
pub(crate) struct Backend {
    pub(crate) kind: Sandbox,
    program: PathBuf,
    /// For Docker.
    image: String,
    /// Whether bubblewrap is new enough to take `--size`.
    has_size: bool,
}

/// What the choice of a backend goes by.
pub(crate) struct Choice<'a> {
    pub(crate) only: Option<Sandbox>,
    pub(crate) image: Option<&'a str>,
    /// The program that will read the script.
    pub(crate) interpreter: &'a str,
    /// Where the proofs are kept.
    pub(crate) cache: &'a Path,
}

impl Backend {
    /// The first that is there and passes the probe.
    pub(crate) fn choose(choice: &Choice) -> Result<Self> {
        let mut failures = Vec::new();
        for (kind, name) in
            [(Sandbox::Bubblewrap, "bwrap"), (Sandbox::Seatbelt, "sandbox-exec"), (Sandbox::Docker, "docker")]
        {
            let is_default = kind != Sandbox::Seatbelt || cfg!(target_os = "macos");
            if !choice.only.map_or(is_default, |only| only == kind) {
                continue;
            }
            let Some(program) = programs::on_path(name) else {
                failures.push(format!("{name}: it is not on your PATH"));
                continue;
            };
            let image = if kind == Sandbox::Docker { docker::image(choice) } else { "" }.to_owned();
            match probe::proven(Self { kind, program, image, has_size: false }, choice.cache) {
                Ok(backend) => return Ok(backend),
                Err(cause) => failures.push(format!("{name}: {cause}")),
            }
        }
        Err(Error::failed(format!("no sandbox works here, so the script was not run\n{}", failures.join("\n")))
            .hint("install bubblewrap or Docker; if you wrote this skill, mark it with `registry own FOLDER`"))
    }

    /// Refuses a grant that it can't enforce.
    pub(crate) fn check(&self, grant: &Grant) -> Result<()> {
        let (name, is_enforced): (_, fn(&Power) -> bool) = match self.kind {
            Sandbox::Bubblewrap => return Ok(()),
            Sandbox::Docker => ("Docker", |power| matches!(power, Power::PlainSecret(_))),
            Sandbox::Seatbelt => ("Seatbelt", |power| !matches!(power, Power::Write(_))),
        };
        let flags: Vec<_> = grant.iter().filter(|power| !is_enforced(power)).map(Power::flag).collect();
        if flags.is_empty() {
            return Ok(());
        }
        Err(Error::failed(format!("the {name} sandbox can't enforce {}, so the script was not run", flags.join(" ")))
            .hint("use bubblewrap on Linux, or take that out of the grant with `registry grant NAME --revoke` and those flags"))
    }

    /// Whether a script uses this machine's programs, and not an image's.
    pub(crate) fn uses_host_programs(&self) -> bool {
        self.kind != Sandbox::Docker
    }
}

/// All that one process is given.
pub(crate) struct Cell {
    backend: Backend,
    /// The program and its arguments.
    pub(crate) words: Vec<String>,
    pub(crate) variables: BTreeMap<String, String>,
    /// Those of `variables` that no command line may show.
    pub(crate) secret_variables: Vec<String>,
    pub(crate) directory: PathBuf,
    pub(crate) limits: Limits,
    /// What it can read, each on the host and inside.
    shown: Vec<(PathBuf, PathBuf)>,
    /// The same for a folder that it writes to directly. Only the build of packages has one.
    output: Option<(PathBuf, PathBuf)>,
    /// Links to make inside, each with its target.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    /// The user's folders. Their writes go to a layer.
    pub(crate) writable: Vec<PathBuf>,
    /// Makes each layer a copy, even where an overlay would work.
    pub(crate) copies: bool,
    /// Whether it sees any folder of the user's, where a Unix socket may be.
    pub(crate) has_user_folders: bool,
    /// Folders to cover up if they are among the system's.
    pub(crate) private: Vec<PathBuf>,
    /// Where the proxy listens, and its listener if that is on the host.
    proxy: Option<(SocketAddr, Option<TcpListener>)>,
}

/// A sandbox that has started.
pub(crate) struct Opened {
    pub(crate) process: Process,
    /// The script's connections to the proxy arrive here.
    pub(crate) listener: Option<TcpListener>,
    /// One for each writable folder.
    pub(crate) layers: Vec<Dir>,
}

impl Cell {
    pub(crate) fn new(backend: &Backend, limits: Limits) -> Self {
        let variables = [("PATH", SYSTEM_PATH), ("HOME", "/tmp"), ("LANG", "C.UTF-8")];
        Self {
            backend: backend.clone(),
            words: Vec::new(),
            variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            secret_variables: Vec::new(),
            directory: "/".into(),
            limits,
            shown: Vec::new(),
            output: None,
            links: Vec::new(),
            writable: Vec::new(),
            copies: false,
            has_user_folders: false,
            private: Vec::new(),
            proxy: None,
        }
    }

    /// Seatbelt can't move a folder, so there each keeps its path.
    fn place(&self, host: &Path, wanted: &Path) -> (PathBuf, PathBuf) {
        (host.to_owned(), if self.backend.kind == Sandbox::Seatbelt { host } else { wanted }.to_owned())
    }

    /// Lets it read a path of the host's, and gives where it finds that.
    pub(crate) fn show(&mut self, host: &Path, wanted: impl AsRef<Path>) -> PathBuf {
        let (host, inside) = self.place(host, wanted.as_ref());
        self.shown.push((host, inside.clone()));
        inside
    }

    /// The same for a folder of ours that it fills.
    pub(crate) fn output(&mut self, host: &Path, wanted: impl AsRef<Path>) -> PathBuf {
        self.output.insert(self.place(host, wanted.as_ref())).1.clone()
    }

    /// Puts a folder first in a list such as `PATH`.
    pub(crate) fn prepend(&mut self, variable: &str, folder: &Path) {
        let (folder, list) = (folder.display().to_string(), self.variables.remove(variable).unwrap_or_default());
        let others = list.split(':').filter(|other| !other.is_empty() && *other != folder);
        self.variables
            .insert(variable.to_owned(), Vec::from_iter([folder.as_str()].into_iter().chain(others)).join(":"));
    }

    /// Lets it run a program that is outside the system's folders.
    pub(crate) fn provide(&mut self, program: &programs::Program) {
        for path in &program.needs {
            self.show(path, path);
        }
        for folder in &program.folders {
            self.prepend("PATH", folder);
        }
    }

    /// Whether other programs on the machine could connect to the proxy.
    pub(crate) fn shares_network(&self) -> bool {
        self.backend.kind == Sandbox::Seatbelt
    }

    /// Gives it one port to connect to, and gives that address.
    pub(crate) fn add_proxy(&mut self) -> Result<SocketAddr> {
        let proxy = if self.shares_network() {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(Error::failed)?;
            (listener.local_addr().map_err(Error::failed)?, Some(listener))
        } else {
            ((Ipv4Addr::LOCALHOST, PROXY_PORT).into(), None)
        };
        Ok(self.proxy.insert(proxy).0)
    }

    pub(crate) fn open(mut self) -> Result<Opened> {
        let process = match self.backend.kind {
            #[cfg(target_os = "linux")]
            Sandbox::Bubblewrap => return bubblewrap::open(&self),
            #[cfg(not(target_os = "linux"))]
            Sandbox::Bubblewrap => return Err(Error::failed("bubblewrap works only on Linux")),
            Sandbox::Docker => docker::start(&self)?,
            Sandbox::Seatbelt => seatbelt::start(&self)?,
        };
        Ok(Opened { process, listener: self.proxy.take().and_then(|(_, listener)| listener), layers: Vec::new() })
    }
}
