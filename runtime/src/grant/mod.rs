//! A grant: what one skill's scripts can reach from the sandbox.

mod folder;
mod host;
mod package;
mod power;
pub(crate) mod reported;
mod secret;
pub(crate) mod store;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::folder::{Boundaries, sensitive_files_in};
pub(crate) use self::host::{Host, is_private};
pub(crate) use self::package::{Ecosystem, Package};
pub use self::power::Power;
pub(crate) use self::power::quoted;
pub(crate) use self::secret::{BoundSecret, Place, variable_of};

/// All that a skill's scripts can reach. With an empty one they have no network, secret, folder or package.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant(BTreeSet<Power>);

/// Something that a run was not given.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// What happened, for a person to read. It can hold a script's words.
    pub message: String,
    /// What to grant in order to allow it. None if no grant would.
    pub remedy: Option<Power>,
}

impl Refusal {
    pub(crate) fn new(message: impl Into<String>, remedy: Option<Power>) -> Self {
        Self { message: message.into(), remedy }
    }
}

impl FromIterator<Power> for Grant {
    fn from_iter<T: IntoIterator<Item = Power>>(powers: T) -> Self {
        let mut grant = Self::default();
        grant.extend(powers);
        grant
    }
}

/// Each power brings the one that it can't do without.
impl Extend<Power> for Grant {
    fn extend<T: IntoIterator<Item = Power>>(&mut self, powers: T) {
        for power in powers {
            self.0.extend(power.basis());
            self.0.insert(power);
        }
    }
}

impl Grant {
    /// What would allow these, as far as a grant can.
    pub fn allowing(refused: &[Refusal]) -> Self {
        refused.iter().filter_map(|refusal| refusal.remedy.clone()).collect()
    }

    /// Its powers, by kind.
    pub fn iter(&self) -> impl Iterator<Item = &Power> {
        self.0.iter()
    }

    /// Whether it gives nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has this power, or one that includes it.
    pub fn covers(&self, wanted: &Power) -> bool {
        self.iter().any(|power| power.includes(wanted))
    }

    /// The `registry grant` command that gives it to a skill, quoted for a POSIX shell.
    pub fn command(&self, skill: &str) -> String {
        let is_implied = |power: &&Power| self.iter().any(|other| other.basis().as_ref() == Some(power));
        let flags: Vec<_> = self.iter().filter(|power| !is_implied(power)).map(Power::flag).collect();
        format!("registry grant {} {}", quoted(skill), flags.join(" "))
    }

    /// Takes a power away, with those that rest on it. False if it was not there.
    pub(crate) fn remove(&mut self, gone: &Power) -> bool {
        self.0.retain(|power| power.basis().as_ref() != Some(gone));
        self.0.remove(gone)
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.iter().filter_map(|power| if let Power::Host(host) = power { Some(host) } else { None })
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &BoundSecret> {
        self.iter().filter_map(|power| if let Power::Secret(secret) = power { Some(secret) } else { None })
    }

    pub(crate) fn packages(&self) -> impl Iterator<Item = &Package> {
        self.iter().filter_map(|power| if let Power::Package(package) = power { Some(package) } else { None })
    }

    /// The variables of its secrets, bound and plain.
    pub(crate) fn variables(&self) -> BTreeSet<&str> {
        self.iter().filter_map(Power::variable).collect()
    }

    /// The folders to read, and those to write, without any that is inside another that gives as much.
    pub(crate) fn folders(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut read, mut write) = (Vec::new(), Vec::new());
        for power in self.iter().filter(|power| !self.iter().any(|other| other != *power && other.includes(power))) {
            match power {
                Power::Read(path) => read.push(path.clone()),
                Power::Write(path) => write.push(path.clone()),
                _ => {}
            }
        }
        (read, write)
    }

    pub(crate) fn can_read(&self, path: &Path) -> bool {
        self.covers(&Power::Read(path.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn power(flag: &str) -> Power {
        let (kind, value) = flag.split_once(' ').unwrap();
        Power::new(kind, value).unwrap()
    }

    #[test]
    fn a_secret_brings_its_host_and_goes_with_it() {
        let mut grant = Grant::from_iter([power("secret github.token=API.example.com."), power("package pip:Py_PDF")]);
        assert!(grant.covers(&power("host api.example.com:443")) && !grant.covers(&power("host api.example.com:22")));
        assert_eq!(
            grant.command("my notes"),
            "registry grant 'my notes' --secret GITHUB_TOKEN=api.example.com --package pip:py-pdf"
        );
        assert!(grant.remove(&power("host api.example.com")));
        assert_eq!(grant, Grant::from_iter([power("package pip:py-pdf")]));
    }

    #[test]
    fn what_is_not_exactly_one_thing_is_refused() {
        for (kind, values) in [
            (
                "host",
                &["", "*", "*.example.com", "https://example.com", "a@example.com", "a.com:0", "a.com:", "a b"][..],
            ),
            (
                "secret",
                &[
                    "TOKEN",
                    "=a.com",
                    "T=SG.someKey.moreOfIt",
                    "PATH=a.com",
                    "T=a.com,header=Host",
                    "T=a.com,body=x",
                    "T=a.com,query=",
                ],
            ),
            ("secret-plain", &["LD_PRELOAD", "https_proxy", "A=B", "NODE_OPTIONS", "1A"]),
            (
                "package",
                &["pypdf", "gem:rails", "pip:", "pip:-r", "pip:a==1", "npm:user/repo", "npm:../x", "npm:a.tgz"],
            ),
        ] {
            for value in values {
                assert!(Power::new(kind, value).is_err(), "{kind} {value}");
            }
        }
    }

    #[test]
    fn every_power_is_read_back_as_it_was_stored() {
        let flags =
            ["host [::1]:8080", "secret T=a.com:8443,header=X-Key", "secret T=a.com,query=key", "build npm:@a/b"];
        let grant = Grant::from_iter(flags.into_iter().chain(["package pip:a[x,y]", "write /a b"]).map(power));
        assert_eq!(serde_json::from_value::<Grant>(serde_json::json!(grant)).unwrap(), grant);
    }
}
