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

const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "http.followRedirects=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
    "gc.auto=0",
    "maintenance.auto=false",
];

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
        // A browser adds these to a page's address.
        let text =
            if text.starts_with("http") && !is_path { text.split(['?', '#']).next().unwrap_or(text) } else { text };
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
        for folder in [&root, &store.join("info")] {
            std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        }
        let allow_http = allow_http || Url::parse(&self.address).is_ok_and(|url| address::is_loopback(&url));
        let (commit, submodules, repository) = (String::new(), Vec::new(), self.clone());
        let mut checkout = Checkout { root, commit, submodules, repository, allow_http, scratch };
        checkout.git(&["init", "--quiet", "--template="])?;
        std::fs::write(store.join("info/attributes"), ATTRIBUTES).map_err(Error::io("write to", &store))?;
        let reference = reference.unwrap_or("HEAD");
        if let Err(error) = checkout.fetch("--depth=1", reference) {
            if let Some(advice) = checkout.advice_on_page() {
                return Err(Error::failed(format!("{} is a page about a repository", self.shown)).hint(advice));
            }
            // Some hosts only redirect to this, and no redirect is followed.
            let is_bare = self.address.starts_with("http") && !self.address.trim_end_matches('/').ends_with(".git");
            checkout.repository.address = format!("{}.git", self.address.trim_end_matches('/'));
            if !is_bare || checkout.fetch("--depth=1", reference).is_err() {
                let is_moved = error.message.contains("error: 30");
                return Err(if is_moved {
                    error.hint("it redirects; write the address that its page gives for cloning")
                } else {
                    error
                });
            }
        }
        checkout.commit = checkout.git(&["rev-parse", "--verify", "FETCH_HEAD^{commit}"])?;
        checkout.git(&["checkout", "--quiet", "--no-recurse-submodules", "--detach", &checkout.commit])?;
        let index = checkout.git(&["ls-files", "--stage", "-z"])?;
        let submodules = index.split('\0').filter_map(|row| Some(row.strip_prefix("160000 ")?.split_once('\t')?.1));
        checkout.submodules = submodules.map(|path| checkout.root.join(path)).collect();
        Ok(checkout)
    }
}

/// For the address of a folder or a file in a browser: the repository's address, and the ref with the path after it.
pub(super) fn split_page(address: &str) -> Option<(&str, &str)> {
    let marks = ["/-/tree/", "/-/blob/", "/tree/", "/blob/", "/src/branch/", "/src/tag/", "/src/commit/"];
    let (repository, rest) =
        marks.iter().find_map(|mark| address.split_once(mark)).filter(|_| address.starts_with("http"))?;
    Some((repository, rest.split(['?', '#']).next()?.trim_end_matches('/')))
}

/// Its files last until it is dropped.
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    pub(crate) commit: String,
    /// Their folders, which are empty.
    pub(crate) submodules: Vec<PathBuf>,
    repository: Repository,
    allow_http: bool,
    scratch: TempDir,
}

impl Checkout {
    fn git(&self, arguments: &[&str]) -> Result<String> {
        let (mut command, Repository { address, shown, .. }) = (Command::new("git"), &self.repository);
        // Inside a git hook, these would point at the user's own repository.
        for variable in ["GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR"]
        {
            command.env_remove(variable);
        }
        command.env("GIT_DIR", self.scratch.path().join(".git")).env("GIT_WORK_TREE", &self.root);
        command.env("GIT_ALLOW_PROTOCOL", if self.allow_http { "https:ssh:file:http" } else { "https:ssh:file" });
        if !std::io::stdin().is_terminal() {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        let output =
            command.args(arguments).current_dir(&self.root).stdin(Stdio::null()).output().map_err(|error| {
                Error::failed(format!("can't run `git`: {error}")).hint("install git, and put it on your PATH")
            })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let cause = String::from_utf8_lossy(&output.stderr).trim().replace(address, shown);
        Err(Error::failed(format!("can't get {shown}: {cause}")).hint("check the address, the ref and your access"))
    }

    fn fetch(&self, depth: &str, reference: &str) -> Result<String> {
        self.git(&[
            "fetch",
            "--quiet",
            depth,
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            &self.repository.address,
            reference,
        ])
    }

    /// What to write in place of a page's address. A branch's name can have a `/`, so only the repository can tell where it ends.
    fn advice_on_page(&self) -> Option<String> {
        let (repository, rest) = split_page(&self.repository.public)?;
        let refs = self
            .git(&["ls-remote", "--", &format!("{}.git", split_page(&self.repository.address)?.0)])
            .unwrap_or_default();
        let names = refs
            .lines()
            .filter_map(|line| line.split_once("\trefs/heads/").or_else(|| line.split_once("\trefs/tags/")));
        let known = names
            .map(|(_, name)| name)
            .filter(|name| format!("{rest}/").starts_with(&format!("{name}/")))
            .max_by_key(|name| name.len());
        let reference = shlex::try_quote(known.or(rest.split('/').next())?).ok()?;
        Some(format!("write `{repository}.git --ref {reference}`, and choose skills with --skill"))
    }

    /// Whether an earlier commit is in this one's history. That is fetched only as far as is needed.
    pub(crate) fn descends_from(&self, earlier: &str, reference: Option<&str>) -> Result<bool> {
        if !earlier.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(false);
        }
        let is_found = || self.git(&["merge-base", "--is-ancestor", earlier, &self.commit]).is_ok();
        for depth in ["--depth=200", "--depth=2147483647"] {
            if is_found() {
                return Ok(true);
            }
            self.fetch(depth, reference.unwrap_or("HEAD"))?;
        }
        Ok(is_found())
    }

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
