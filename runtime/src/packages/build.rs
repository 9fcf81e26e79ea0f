//! Installs granted packages once, in a sandbox that reaches only the index, and keeps the result.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use registry_client::Client;
use registry_protocol::Hash;
use serde::{Deserialize, Serialize};

use super::{Indexes, Requirement, installed_name};
use crate::grant::{Ecosystem, Grant, Package, Power};
use crate::proxy::{Proxy, Rules};
use crate::sandbox::programs::{Finder, Program};
use crate::sandbox::{Backend, Cell, Limits};
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(900);
/// An environment that has not been used for this long is removed, when the skill gets another.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const RECORD: &str = "environment.json";
const FILES: &str = "files";

/// It is given the interpreter, and then the options that allow source builds.
const PIP: &str = r#"
python=$1; shift
uv pip compile wanted.txt --output-file pinned.txt --generate-hashes --python "$python" --only-binary :all: "$@" --quiet
uv pip install --requirement pinned.txt --require-hashes --target . --python "$python" --only-binary :all: "$@" --compile-bytecode --quiet
"#;
/// It is given the packages whose install scripts may run. The lockfile has each one's hash.
const NPM: &str = r#"
npm install --ignore-scripts --no-audit --no-fund --loglevel=error
[ $# = 0 ] || npm rebuild --loglevel=error -- "$@"
"#;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// With those that the granted ones depend on.
    packages: Vec<String>,
}

/// Installed packages of one ecosystem.
pub(crate) struct Environment {
    ecosystem: Ecosystem,
    folder: PathBuf,
    pub(crate) packages: Vec<String>,
}

impl Environment {
    fn read(ecosystem: Ecosystem, folder: &Path) -> Option<Self> {
        let record: Record = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
        _ = fs::File::open(folder).and_then(|folder| folder.set_modified(std::time::SystemTime::now()));
        let folder = folder.join(FILES);
        (record.version == 1 && folder.is_dir()).then_some(Self { ecosystem, folder, packages: record.packages })
    }

    /// Only the folder itself is mounted. An install script may have made anything in it a link.
    pub(crate) fn add_to(&self, cell: &mut Cell) {
        let inside = cell.show(&self.folder, place_of(self.ecosystem));
        if self.ecosystem == Ecosystem::Pip {
            cell.prepend("PYTHONPATH", &inside);
            cell.prepend("PATH", &inside.join("bin"));
        } else {
            let modules = inside.join("node_modules");
            cell.prepend("NODE_PATH", &modules);
            cell.prepend("PATH", &modules.join(".bin"));
            // `import` doesn't read NODE_PATH, and looks in every folder above the script.
            cell.links.push(("/node_modules".into(), modules));
        }
    }
}

fn place_of(ecosystem: Ecosystem) -> String {
    format!("/run/registry/{}", ecosystem.as_str())
}

/// The file that tells the installer what is wanted, and its name. A requirement can give a granted package its
/// versions, and never adds a package or an extra.
fn wanted_file(ecosystem: Ecosystem, granted: &[&Package], requirements: &[&Requirement]) -> (&'static str, String) {
    let (mut lines, mut dependencies) = (String::new(), serde_json::Map::new());
    for package in granted {
        let mut own: Vec<_> = requirements
            .iter()
            .filter(|it| it.package.ecosystem == ecosystem && it.package.name == package.name)
            .collect();
        own.sort();
        own.dedup();
        let range = own.iter().map(|it| it.range.as_str()).find(|range| !range.is_empty()).unwrap_or("*");
        dependencies.insert(package.name.clone(), range.into());
        if own.is_empty() {
            lines += &format!("{}\n", package.name_with_extras());
        }
        for Requirement { range, marker, .. } in own {
            lines += &format!(
                "{}{range}{}{marker}\n",
                package.name_with_extras(),
                if marker.is_empty() { "" } else { " ; " }
            );
        }
    }
    match ecosystem {
        Ecosystem::Pip => ("wanted.txt", lines),
        Ecosystem::Npm => {
            ("package.json", serde_json::json!({ "private": true, "dependencies": dependencies }).to_string())
        }
    }
}

/// Goes by folders' names alone, and follows no link.
fn installed_in(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
        let node = path.rsplit_once("node_modules/").and_then(|(_, name)| Package::new(Ecosystem::Npm, name));
        found.extend(node.or_else(|| installed_name(entry.path())).map(|package| package.to_string()));
    }
    found
}

pub(crate) struct Builder<'a> {
    pub(crate) client: &'a Client,
    pub(crate) backend: &'a Backend,
    pub(crate) finder: &'a Finder<'a>,
    pub(crate) indexes: &'a Indexes,
    pub(crate) skill: &'a str,
    pub(crate) grant: &'a Grant,
    pub(crate) requirements: Vec<&'a Requirement>,
    pub(crate) private: Vec<PathBuf>,
    pub(crate) notify: &'a dyn Fn(&str),
}

impl Builder<'_> {
    /// The cached environment for this interpreter, or else a new one.
    pub(crate) fn environment(&self, ecosystem: Ecosystem, interpreter: &Program) -> Result<Environment> {
        let granted: Vec<_> = self.grant.packages().filter(|package| package.ecosystem == ecosystem).collect();
        let built = granted.iter().filter(|package| self.grant.covers(&Power::Build((**package).clone())));
        let built: Vec<_> = built.map(|package| package.name.clone()).collect();
        let (name, wanted) = wanted_file(ecosystem, &granted, &self.requirements);
        let real = interpreter.path.canonicalize().map_err(Error::failed)?;
        let key = format!("{wanted:?} {built:?} {:?} {real:?} {:?}", interpreter.path, self.indexes.stated(ecosystem));
        let all =
            self.client.cache_folder().join("packages").join(Hash::of(self.skill).to_string()).join(ecosystem.as_str());
        let folder = all.join(Hash::of(key).to_string());
        if let Some(environment) = Environment::read(ecosystem, &folder) {
            return Ok(environment);
        }
        let _lock = self.client.lock_state(&format!("packages-{}", Hash::of(self.skill)))?;
        if let Some(environment) = Environment::read(ecosystem, &folder) {
            return Ok(environment);
        }

        let names: Vec<_> = granted.iter().map(ToString::to_string).collect();
        (self.notify)(&format!("Installing {} for `{}`, once", names.join(", "), self.skill));
        let unwritable = |error| Error::failed(format!("can't write {}: {error}", all.display()));
        remove_old(&all);
        let draft = fs::create_dir_all(&all).and_then(|()| tempfile::tempdir_in(&all)).map_err(unwritable)?;
        let files = draft.path().join(FILES);
        fs::create_dir(&files).and_then(|()| fs::write(files.join(name), wanted)).map_err(unwritable)?;
        self.install(ecosystem, interpreter, &files, built).map_err(|error| {
            Error::failed(format!("can't install {}\n{error}", names.join(", "))).hint(error.hint.unwrap_or_else(
                || "check the names; one that has no ready build needs `registry grant NAME --build PACKAGE`".into(),
            ))
        })?;
        let record = serde_json::json!(Record { version: 1, packages: installed_in(&files) }).to_string();
        _ = fs::remove_dir_all(&folder);
        fs::write(draft.path().join(RECORD), record)
            .and_then(|()| registry_client::patiently(|| fs::rename(draft.path(), &folder)))
            .map_err(unwritable)?;
        Environment::read(ecosystem, &folder).ok_or_else(|| Error::failed(format!("can't read {}", folder.display())))
    }

    fn install(&self, ecosystem: Ecosystem, interpreter: &Program, files: &Path, built: Vec<String>) -> Result<()> {
        let (tool, script, index_variable, arguments) = match ecosystem {
            Ecosystem::Pip => {
                let options = built.iter().map(|name| format!("--no-binary={name}"));
                (
                    "uv",
                    PIP,
                    "UV_DEFAULT_INDEX",
                    [interpreter.path.display().to_string()].into_iter().chain(options).collect(),
                )
            }
            Ecosystem::Npm => ("npm", NPM, "npm_config_registry", built),
        };
        let installer = self.finder.find(tool).ok_or_else(|| {
            Error::failed(format!("`{tool}` is not on your PATH")).hint(format!("install {tool}, and run this again"))
        })?;
        let (index, hosts) = self.indexes.resolve(ecosystem)?;

        let mut cell =
            Cell::new(self.backend, Limits { memory_bytes: 4 << 30, processes: 2048, scratch_bytes: 16 << 30 });
        cell.provide(&installer);
        cell.provide(interpreter);
        (cell.directory, cell.private) = (cell.output(files, place_of(ecosystem)), self.private.clone());
        cell.words = ["sh", "-ec", script, tool].map(str::to_owned).into_iter().chain(arguments).collect();
        let settings =
            [("UV_PYTHON_DOWNLOADS", "never"), ("UV_LINK_MODE", "copy"), ("npm_config_update_notifier", "false")];
        cell.variables.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
        cell.variables.extend(index.map(|index| (index_variable.to_owned(), index)));

        let (process, _, serving) = Proxy::open(cell, Rules { hosts, allows_private: true, ..Rules::default() })?;
        let (code, output) = process.output(TIMEOUT)?;
        if code == Some(0) {
            return Ok(());
        }
        let refused = serving.finish().refused;
        let causes: Vec<_> = [output].into_iter().chain(refused.iter().map(|it| it.message.clone())).collect();
        let error = Error::failed(causes.join("\n"));
        if refused.iter().any(|refusal| refusal.remedy.is_some()) {
            return Err(error.hint("if that host belongs to your index, add it to `skills.run.indexes.hosts`"));
        }
        Err(error)
    }
}

fn remove_old(all: &Path) {
    for entry in fs::read_dir(all).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
