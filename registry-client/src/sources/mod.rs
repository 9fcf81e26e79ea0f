//! Fetches skills from git, well-known indexes and ClawHub registries. Nothing that comes from them is trusted.
//!
//! It needs no `Client`, configuration or user's folder, so a server can use it too.

mod clawhub;
pub(crate) mod git;
mod site;
pub(crate) mod upstream;
mod well_known;

use std::path::PathBuf;
use std::str::FromStr;

use registry_protocol::{Import, SkillName};
use registry_scanner::{Naming, Policy, Scan, Survey};

use self::git::{Checkout, Repository};
use self::site::Site;
use crate::net::connection::Connection;
use crate::{Error, ErrorKind, Result};

/// The kinds of source that skills can be imported from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutsideKind {
    /// A git repository, which is fetched with the `git` program.
    Git,
    /// A site with an Agent Skills index under `/.well-known/`.
    WellKnown,
    /// A registry that speaks the ClawHub protocol. Only each skill's latest version is taken.
    ClawHub,
}

impl FromStr for OutsideKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "git" => Ok(Self::Git),
            "well-known" => Ok(Self::WellKnown),
            "clawhub" => Ok(Self::ClawHub),
            _ => Err(Error::failed("use git, well-known or clawhub")),
        }
    }
}

/// How [`Outside::open`] reaches a source, and which skills it takes.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct OutsideOptions {
    /// By default, an HTTP address is tried as a well-known index, then as a ClawHub registry, then with git.
    pub kind: Option<OutsideKind>,
    /// A branch, a tag or a commit. With none, the default branch.
    pub git_ref: Option<String>,
    /// Takes the skills below a repository's root, even if that has a `SKILL.md`.
    pub as_tree: bool,
    /// With none, every skill.
    pub names: Vec<SkillName>,
    /// The other hosts that the source may send its downloads to.
    pub allowed_hosts: Vec<String>,
    /// Sent to the source's own origin alone.
    pub token: Option<String>,
    /// Whether plain HTTP is allowed, and which further certificates to trust.
    pub connection: Connection,
}

/// A source, and the skills that it lists.
pub struct Outside {
    skills: Vec<OutsideSkill>,
    site: Option<Site>,
    checkout: Option<Checkout>,
    notes: Vec<String>,
}

/// A skill that a source lists. [`Outside::read`] gets its files.
#[non_exhaustive]
pub struct OutsideSkill {
    /// None if the source's name for it has nothing usable.
    pub name: Option<SkillName>,
    /// Where it is from, to record when it is published.
    pub import: Import,
    /// The version that the source lists, if any. It may not be a valid semantic version.
    pub version: Option<String>,
    /// Its category, if its place in a git repository gives one.
    pub category: Option<String>,
    /// For a skill in a repository, what its name was made from.
    #[doc(hidden)]
    pub naming: Option<Naming>,
    place: Place,
}

enum Place {
    Folder(PathBuf),
    WellKnown(well_known::Artifact),
    ClawHub(clawhub::Entry),
}

impl Outside {
    /// Lists the skills at `address`. It fails if one of the names in `options` is not there.
    pub fn open(address: &str, options: &OutsideOptions) -> Result<Self> {
        let mut outside = Self::list(address, options)?;
        let has = |name: &&SkillName| outside.skills.iter().any(|skill| skill.name.as_ref() == Some(name));
        if let Some(name) = options.names.iter().find(|name| !has(name)) {
            return Err(no_such_skill(name, &outside.notes));
        }
        let is_wanted = |name: &SkillName| options.names.contains(name);
        outside.skills.retain(|skill| options.names.is_empty() || skill.name.as_ref().is_some_and(is_wanted));
        Ok(outside)
    }

    fn list(address: &str, options: &OutsideOptions) -> Result<Self> {
        let is_web = address.starts_with("https://") || address.starts_with("http://");
        let looks_like_git = !is_web
            || address.trim_end_matches('/').ends_with(".git")
            || address.contains('@')
            || git::split_page(address).is_some()
            || options.git_ref.is_some();
        let kind = if options.kind.is_none() && looks_like_git { Some(OutsideKind::Git) } else { options.kind };
        if kind == Some(OutsideKind::Git) {
            return Self::from_git(address, options);
        }
        let site = Site::new(address, options)?;
        let mut skills = match kind {
            Some(OutsideKind::ClawHub) => None,
            Some(_) => well_known::list(&site)?,
            // A git host may answer with its sign-in page, or a refusal.
            None => match well_known::list(&site) {
                Err(error) => return Self::from_git(address, options).map_err(|_| error),
                listed => listed?,
            },
        };
        if skills.is_none() && kind != Some(OutsideKind::WellKnown) {
            skills = clawhub::list(&site, &options.names)?;
        }
        let no_list = format!("{} lists no skills, by a well-known index or as a ClawHub registry", site.url);
        match skills {
            Some(skills) => Ok(Self { skills, site: Some(site), checkout: None, notes: Vec::new() }),
            None if kind.is_some() => {
                Err(Error::new(ErrorKind::NotFound, no_list).hint("check the address, and --from"))
            }
            None => Self::from_git(address, options)
                .map_err(|error| Error { message: format!("{no_list}, and git {error}"), ..error }),
        }
    }

    fn from_git(address: &str, options: &OutsideOptions) -> Result<Self> {
        let repository = Repository::typed(address);
        let checkout = repository.check_out(options.git_ref.as_deref(), options.connection.allow_http)?;
        let mut skills = Vec::new();
        let Survey { skills: found, mut notes, .. } =
            Survey::of(&checkout.root, options.as_tree, &options.names, &checkout.submodules).map_err(Error::failed)?;
        for found in found {
            if found.installed {
                notes.push(format!(
                    "{} was installed there from a registry, and is left out",
                    checkout.path_of(&found.path)
                ));
                continue;
            }
            let source = format!("git+{}#{}", repository.shown, checkout.path_of(&found.path));
            skills.push(OutsideSkill {
                name: found.naming().map(|naming| naming.name),
                naming: found.naming(),
                import: Import { source, revision: Some(checkout.commit.clone()) },
                version: None,
                category: found.category,
                place: Place::Folder(found.path),
            });
        }
        Ok(Self { skills, site: None, checkout: Some(checkout), notes })
    }

    /// A sentence for each thing that was passed over, such as a submodule.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The skills that it lists, limited to the names that were asked for.
    pub fn skills(&self) -> &[OutsideSkill] {
        &self.skills
    }

    /// Downloads one of this source's skills, checks any digest that was listed for it, and scans it.
    pub fn read(&self, skill: &OutsideSkill, policy: &Policy) -> Result<Scan> {
        match (&skill.place, &self.site) {
            (Place::Folder(path), _) => Scan::to_import(path, policy).map_err(Error::failed),
            (Place::WellKnown(artifact), Some(site)) => artifact.read(site, policy),
            (Place::ClawHub(entry), Some(site)) => entry.read(site, policy),
            _ => Err(Error::failed("the skill is from another source")),
        }
    }
}

/// `notes` tell of what was passed over, which may be where it is.
pub(crate) fn no_such_skill(name: &SkillName, notes: &[String]) -> Error {
    let notes = String::from_iter(notes.iter().take(5).map(|note| format!("; {note}")));
    Error::new(ErrorKind::NotFound, format!("the source has no skill named `{name}`{notes}"))
        .hint("--dry-run, without --skill, lists what it has")
}

fn check_digest(bytes: &[u8], hex: &str) -> Result<()> {
    let actual = registry_protocol::Hash::of(bytes);
    if hex.parse() == Ok(actual) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Untrusted, format!("the download's SHA-256 is {actual}, but the source lists {hex:.64}"))
        .hint("try again; if it persists, tell the source's operator"))
}
