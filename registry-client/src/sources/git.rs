//! One commit of a git repository, checked out as its bytes are, by the `git` program.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use url::Url;

use crate::net::address;
use crate::{Error, Result};

/// These outrank the repository's own, which could otherwise name filters to run, or change line endings.
const ATTRIBUTES: &str = "* -text -eol -filter -ident -working-tree-encoding\n";

/// A repository's address as git takes it.
#[derive(Debug, Clone)]
pub(crate) struct Repository {
    address: String,
    /// Without a password.
    pub(crate) public: String,
    /// The same, in one spelling.
    pub(crate) shown: String,
}

impl Repository {
    /// For an address that the user has just typed, which may be a folder's path.
    pub(crate) fn typed(text: &str) -> Self {
        // As git tells them apart. The disk has no say, or a folder named like a URL could stand in for it.
        let is_path = Path::new(text).is_absolute() || !text.split('/').next().unwrap_or_default().contains(':');
        match Path::new(text).canonicalize() {
            Ok(folder) if is_path => Self::from_folder(&folder).unwrap_or_else(|| Self::new(text)),
            _ => Self::new(text),
        }
    }

    fn from_folder(folder: &Path) -> Option<Self> {
        Url::from_file_path(folder).ok().map(|url| Self::new(url.as_str()))
    }

    /// For an address from a file. It means the same in every folder.
    pub(crate) fn new(text: &str) -> Self {
        if Path::new(text).is_absolute()
            && let Some(repository) = Self::from_folder(&Path::new(text).canonicalize().unwrap_or_else(|_| text.into()))
        {
            return repository;
        }
        // git is given the URL as it was parsed, since it could read an odd spelling as another host's.
        let (address, public) = match Url::parse(text) {
            Ok(mut url) if url.has_host() => {
                let address = url.to_string();
                // Over HTTP, the user's name is often a token too.
                let user = if url.scheme() == "ssh" { url.username().to_owned() } else { String::new() };
                _ = (url.set_password(None), url.set_username(&user));
                (address, url.into())
            }
            _ => (text.to_owned(), text.to_owned()),
        };
        let shown = public.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').to_owned();
        Self { address, public, shown }
    }

    /// Refuses an address that a shell would read, since it goes into lockfiles and into commands to paste.
    pub(crate) fn plain(self) -> Result<Self> {
        let is_inert = self.public.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/%[]@+".contains(c));
        if is_inert && self.public.contains(':') && !self.public.starts_with('-') {
            return Ok(self);
        }
        Err(Error::failed(format!("`{}` is not a git repository's address", self.public))
            .hint("write https://HOST/PATH, USER@HOST:PATH or file:///PATH, with no query"))
    }

    /// Takes a branch, a tag or a commit, or else the default branch. It fetches no history and no submodule.
    pub(crate) fn check_out(&self, reference: Option<&str>, allow_http: bool) -> Result<Checkout> {
        // To git, these would make it a pattern, or a ref to write to.
        if let Some(odd) = reference.filter(|it| it.starts_with(['+', '-', '^']) || it.contains([':', '*', ' ', '\n']))
        {
            return Err(Error::failed(format!("`{odd}` is not a branch, a tag or a commit")));
        }
        let scratch = tempfile::tempdir().map_err(Error::io("write to", &std::env::temp_dir()))?;
        // A skill at the root that states no name is named after its folder.
        let name = registry_protocol::SkillName::from_title(self.shown.rsplit(['/', ':']).next().unwrap_or_default());
        let (store, root) =
            (scratch.path().join(".git"), scratch.path().join(name.as_ref().map_or("skill", |name| name.as_str())));
        let is_loopback = Url::parse(&self.address).is_ok_and(|url| address::is_loopback(&url));
        let git = |arguments: &[&str]| {
            let mut command = Command::new("git");
            // Inside a git hook, these would point at the user's own repository.
            for variable in
                ["GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR"]
            {
                command.env_remove(variable);
            }
            command.env("GIT_DIR", &store).env("GIT_WORK_TREE", &root).current_dir(&root).stdin(Stdio::null());
            command.env(
                "GIT_ALLOW_PROTOCOL",
                if allow_http || is_loopback { "https:ssh:file:http" } else { "https:ssh:file" },
            );
            if !std::io::stdin().is_terminal() {
                command.env("GIT_TERMINAL_PROMPT", "0");
            }
            for setting in [
                "core.hooksPath=/dev/null",
                "core.fsmonitor=false",
                "http.followRedirects=false",
                "gc.auto=0",
                "maintenance.auto=false",
            ] {
                command.args(["-c", setting]);
            }
            let output = command.args(arguments).output().map_err(|error| {
                Error::failed(format!("can't run `git`: {error}")).hint("install git, and put it on your PATH")
            })?;
            if output.status.success() {
                return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
            }
            let cause = String::from_utf8_lossy(&output.stderr).trim().replace(&self.address, &self.shown);
            Err(Error::failed(format!("can't get {}: {cause}", self.shown))
                .hint("check the address, the ref and your access"))
        };
        for folder in [&root, &store.join("info")] {
            std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        }
        git(&["init", "--quiet", "--template="])?;
        std::fs::write(store.join("info/attributes"), ATTRIBUTES).map_err(Error::io("write to", &store))?;
        git(&[
            "fetch",
            "--quiet",
            "--depth=1",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            &self.address,
            reference.unwrap_or("HEAD"),
        ])?;
        let commit = git(&["rev-parse", "--verify", "FETCH_HEAD^{commit}"])?;
        git(&["checkout", "--quiet", "--no-recurse-submodules", "--detach", &commit])?;
        Ok(Checkout { root, commit, _scratch: scratch })
    }
}

/// Its files last until it is dropped.
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    pub(crate) commit: String,
    _scratch: TempDir,
}

impl Checkout {
    /// The folder at a path from a lockfile, unless that leads out of the repository.
    pub(crate) fn folder(&self, path: &str) -> Option<PathBuf> {
        let root = self.root.canonicalize().ok()?;
        let folder = self.root.join(path).canonicalize().ok()?;
        if folder.starts_with(root) { Some(folder) } else { None }
    }

    /// A folder's path within the repository, with `/`.
    pub(crate) fn path_of(&self, folder: &Path) -> String {
        let parts = folder.strip_prefix(&self.root).unwrap_or(folder).iter().map(|part| part.to_string_lossy());
        parts.collect::<Vec<_>>().join("/")
    }
}
