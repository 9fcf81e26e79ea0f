//! One line of a grant.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::secret::checked_variable;
use super::{BoundSecret, Host, Package, is_private};
use crate::{Error, Result};

/// One thing that a skill's scripts can reach. It is stored, and written as a flag, by its kind and its value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
#[non_exhaustive]
pub enum Power {
    /// HTTP and HTTPS to a host.
    Host(Host),
    /// A secret that the proxy puts into requests to one host. The script sees a placeholder.
    Secret(BoundSecret),
    /// A variable whose value the script sees.
    PlainSecret(String),
    /// A folder or a file to read.
    Read(PathBuf),
    /// A folder to read and to write.
    Write(PathBuf),
    /// A package, with the packages that it depends on.
    Package(Package),
    /// A package that may run its install script, or be built from source.
    Build(Package),
}

#[derive(Serialize, Deserialize)]
struct Written {
    kind: String,
    value: String,
}

impl TryFrom<Written> for Power {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        Self::new(&written.kind, &written.value)
    }
}

impl From<Power> for Written {
    fn from(power: Power) -> Self {
        Self { kind: power.kind().to_owned(), value: power.value() }
    }
}

/// As one word for a POSIX shell.
pub(crate) fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-+=,:".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Power {
    /// From the name and the value of a flag of `registry grant`, such as `host` and `api.example.com`.
    pub fn new(kind: &str, value: &str) -> Result<Self> {
        Ok(match kind {
            "host" => Self::Host(value.parse()?),
            "secret" => Self::Secret(value.parse()?),
            "secret-plain" => Self::PlainSecret(checked_variable(value)?),
            "read" => Self::Read(value.into()),
            "write" => Self::Write(value.into()),
            "package" => Self::Package(value.parse()?),
            "build" => Self::Build(value.parse()?),
            _ => return Err(Error::failed(format!("`{kind}` is nothing that this release can grant"))),
        })
    }

    /// The name of its flag.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Host(_) => "host",
            Self::Secret(_) => "secret",
            Self::PlainSecret(_) => "secret-plain",
            Self::Read(_) => "read",
            Self::Write(_) => "write",
            Self::Package(_) => "package",
            Self::Build(_) => "build",
        }
    }

    /// The value of its flag.
    pub fn value(&self) -> String {
        match self {
            Self::Host(host) => host.to_string(),
            Self::Secret(secret) => secret.to_string(),
            Self::PlainSecret(variable) => variable.clone(),
            Self::Read(path) | Self::Write(path) => path.display().to_string(),
            Self::Package(package) | Self::Build(package) => package.to_string(),
        }
    }

    pub(crate) fn flag(&self) -> String {
        format!("--{} {}", self.kind(), quoted(&self.value()))
    }

    /// The variable, if it is a secret of either kind.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Secret(secret) => Some(&secret.variable),
            Self::PlainSecret(variable) => Some(variable),
            _ => None,
        }
    }

    /// The power that this one can't do without.
    pub(super) fn basis(&self) -> Option<Self> {
        match self {
            Self::Secret(secret) => Some(Self::Host(secret.host.clone())),
            Self::Build(package) => Some(Self::Package(package.clone())),
            _ => None,
        }
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Host(own), Self::Host(other)) => own.includes(other),
            (Self::Read(outer) | Self::Write(outer), Self::Read(inner)) => inner.starts_with(outer),
            (Self::Write(outer), Self::Write(inner)) => inner.starts_with(outer),
            (Self::Package(own), Self::Package(other)) => own.includes(other),
            _ => self == other,
        }
    }
}

/// What it lets a script do, in words.
impl std::fmt::Display for Power {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Host(host) if host.address().is_some_and(is_private) => {
                write!(f, "reach {host}, which is on this machine or its private network")
            }
            Self::Host(host) => write!(f, "reach {host}"),
            Self::Secret(BoundSecret { variable, host, place }) => {
                write!(f, "use {variable} in {place} for {host}, without seeing it")
            }
            Self::PlainSecret(variable) => write!(f, "have {variable} in plain: the script sees the value"),
            Self::Read(path) => write!(f, "read {}", path.display()),
            Self::Write(path) => write!(f, "read and write {}", path.display()),
            Self::Package(package) => write!(f, "use the package {package}"),
            Self::Build(package) => write!(f, "run the install script or the source build of {package}"),
        }
    }
}
