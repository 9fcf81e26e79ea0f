//! Sets a machine up: which registry manages it, each agent's hooks, and the background service.

mod hook_settings;
mod in_place;
mod service;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::agents::Agent;
use crate::agents::Hooked;
use crate::client::Client;
use crate::client::served::{SETUP_FILE, Setup};
use crate::home::{Home, read_json, read_text, to_json};
use crate::settings::config::{edited, listed};
use crate::settings::policy::machine_folder;
use crate::state::home_folder;
use crate::{Error, ErrorKind, Result};

/// How to [`Client::plan_setup`].
#[derive(Debug, Clone, Default)]
pub struct SetupOptions {
    /// With none, every agent that is found, or to remove, all.
    pub agents: Vec<Agent>,
    /// Writes the administrator's settings, below this folder.
    pub managed: Option<PathBuf>,
    pub service: bool,
    pub remove: bool,
    pub central_approval: bool,
    /// The `registry` that hooks and the service are to call.
    pub program: PathBuf,
}

/// A change to one file.
#[derive(Debug, Serialize)]
pub struct Edit {
    pub path: PathBuf,
    /// `create`, `change` or `delete`.
    pub action: &'static str,
    /// What it is for.
    pub what: String,
    #[serde(skip)]
    text: Option<String>,
}

/// What `setup` would do.
#[derive(Debug, Default, Serialize)]
pub struct SetupPlan {
    pub edits: Vec<Edit>,
    /// What is run before the edits, and after them.
    pub before: Vec<Vec<String>>,
    pub after: Vec<Vec<String>>,
    /// What the user must still do, or know.
    pub notes: Vec<String>,
    #[serde(skip)]
    is_for_all: bool,
}

/// Whose settings are written, and how they start `registry`.
struct Scope {
    /// For an administrator's, the folder that stands for `/`.
    root: Option<PathBuf>,
    home: PathBuf,
    program: PathBuf,
    /// Where the user's state is. An agent's environment is not asked, since a repository can set that.
    state: Option<PathBuf>,
}

impl Scope {
    fn system(&self, path: impl AsRef<Path>) -> PathBuf {
        let below: PathBuf =
            path.as_ref().components().filter(|part| matches!(part, std::path::Component::Normal(_))).collect();
        match &self.root {
            Some(root) if root.parent().is_some() => root.join(below),
            _ => path.as_ref().to_owned(),
        }
    }

    fn command(&self, words: &[&str]) -> Vec<String> {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let state = self.state.iter().flat_map(|state| ["--home".to_owned(), text(state)]);
        [text(&self.program)].into_iter().chain(words.iter().map(|word| (*word).to_owned())).chain(state).collect()
    }
}

impl SetupPlan {
    /// Notes that a file is to have this text, or with none, to go. Says whether that is a change.
    fn put(&mut self, path: PathBuf, text: Option<String>, what: impl ToString) -> Result<bool> {
        let action = match (read_text(&path)?, &text) {
            (old, new) if old == *new => return Ok(false),
            (None, _) => "create",
            (_, None) => "delete",
            _ => "change",
        };
        self.edits.push(Edit { path, action, what: what.to_string(), text });
        Ok(true)
    }

    /// Gives a warning for each program that failed. The files are right all the same.
    pub fn apply(&self) -> Result<Vec<String>> {
        // There may be nothing to stop.
        drop(self.before.iter().map(|words| service::run(words)).collect::<Vec<_>>());
        for Edit { path, text, .. } in &self.edits {
            let done =
                text.as_ref().map_or_else(|| std::fs::remove_file(path), |text| replace(path, text, self.is_for_all));
            done.map_err(|error| match (error.kind(), Error::io("write", path)(error)) {
                (std::io::ErrorKind::PermissionDenied, error) if self.is_for_all => {
                    error.hint("run it as an administrator, or write the files elsewhere with --root")
                }
                (_, error) => error,
            })?;
        }
        let failure = self.after.iter().find_map(|words| service::run(words).err());
        let advice = "until the service runs, a revocation arrives only when an agent starts or uses a skill; \
                      you can also run `registry sync --watch` yourself";
        Ok(Vec::from_iter(failure.map(|error| format!("{error}; {advice}"))))
    }
}

/// Through a link, as dotfile managers make, the real file is replaced. It keeps its permissions.
fn replace(path: &Path, text: &str, is_for_all: bool) -> std::io::Result<()> {
    let path = crate::state::targets::resolve(path);
    let folder = path.parent().unwrap_or(Path::new("."));
    let missing: Vec<_> = folder.ancestors().take_while(|above| !above.exists()).collect();
    std::fs::create_dir_all(folder)?;
    // Whatever the administrator's umask, every user must be able to read these.
    #[cfg(unix)]
    for made in missing.iter().filter(|_| is_for_all) {
        std::fs::set_permissions(made, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    drop(missing);
    let mut file = tempfile::Builder::new().prefix(".registry-").tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    match path.metadata() {
        Ok(old) => file.as_file().set_permissions(old.permissions())?,
        #[cfg(unix)]
        Err(_) if is_for_all => file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?,
        Err(_) => _ = is_for_all,
    }
    file.as_file().sync_all()?;
    crate::blocked::persist(file, &path)
}

impl Client {
    fn scope(&self, root: Option<PathBuf>, program: &Path) -> Result<Scope> {
        let state = Some(&self.home.state).filter(|_| root.is_none());
        let state = state.map(|path| std::path::absolute(path).map_err(Error::io("use", path))).transpose()?;
        Ok(Scope { root, home: home_folder()?, program: program.to_owned(), state })
    }

    /// The registry that is to manage the machine: the named one, the one that does, or the only one.
    fn new_setup(&self, old: Option<&Setup>, options: &SetupOptions) -> Result<Setup> {
        let kept = old.or(self.machine_setup.as_ref()).filter(|_| self.options.registry.is_none());
        let chosen = kept.map_or_else(|| self.chosen_url(), |old| Ok(old.registry.clone()))?;
        let registry = self.origin_of(&chosen).clone();
        let is_saved =
            self.config.allowlist.contains(&registry) && self.pins.get(&registry).is_some_and(|pin| pin.key.is_some());
        let Some(key) = self.key(&registry).filter(|_| is_saved || options.managed.is_some()).cloned() else {
            return Err(Error::new(ErrorKind::Untrusted, format!("{registry} is not allowlisted with a pinned key"))
                .hint(format!("get its key from its operator, and run `registry login {registry} --key KEY`")));
        };
        if let Some(machine) =
            self.machine_setup.as_ref().filter(|it| options.managed.is_none() && it.key.name() != key.name())
        {
            return Err(Error::failed(format!("this machine's administrator has {} manage it", machine.registry))
                .hint("leave out --registry"));
        }
        Ok(Setup {
            connection: self.connection(&registry, false),
            registry,
            key,
            agents: old.map(|old| old.agents.clone()).unwrap_or_default(),
            program: options.program.clone(),
            service: options.service || old.is_some_and(|old| old.service),
        })
    }

    /// Works out what is to change. Nothing does until the plan is applied.
    #[doc(hidden)]
    pub fn plan_setup(&self, options: &SetupOptions) -> Result<SetupPlan> {
        let scope = self.scope(options.managed.clone(), &options.program)?;
        let mut plan = SetupPlan { is_for_all: scope.root.is_some(), ..SetupPlan::default() };
        let folder = if plan.is_for_all { scope.system(machine_folder()) } else { self.home.state.clone() };
        let (record, old) = (folder.join(SETUP_FILE), read_json::<Setup>(&folder.join(SETUP_FILE))?);
        let known = old.iter().flat_map(|old| old.agents.keys()).filter_map(|name| Agent::named(name));
        let hooked = Hooked::ALL.iter().filter_map(|agent| Agent::named(agent.name()));
        let agents: Vec<_> = match (options.agents.is_empty(), options.remove || plan.is_for_all) {
            (false, _) => options.agents.clone(),
            (true, true) => known.chain(hooked).collect(),
            (true, false) => known.chain(Agent::installed(&scope.home)).collect(),
        };
        let agents: BTreeMap<_, _> = agents.into_iter().map(|agent| (agent.name(), agent)).collect();

        for (name, agent) in &agents {
            match Hooked::of(*agent) {
                Some(hooked) => match hook_settings::plan(&mut plan, &scope, hooked, !options.remove) {
                    Err(error) if options.remove && old.as_ref().is_none_or(|old| !old.agents.contains_key(*name)) => {
                        plan.notes.push(format!("{name} was not set up, and is left alone: {error}"));
                    }
                    planned => planned?,
                },
                None if !options.remove => {
                    plan.notes.push(format!("{name} has no hooks, so only `sync` acts on its skills"))
                }
                None => {}
            }
        }
        let new = if options.remove {
            match old {
                Some(mut rest) if !options.agents.is_empty() => {
                    rest.agents.retain(|name, _| !agents.contains_key(name.as_str()));
                    Some(rest)
                }
                _ => None,
            }
        } else {
            let mut new = self.new_setup(old.as_ref(), options)?;
            let folder_of = |agent: &Agent| (!plan.is_for_all).then(|| agent.user_folder(&scope.home));
            new.agents.extend(agents.iter().map(|(name, agent)| ((*name).to_owned(), folder_of(agent))));
            if new.agents.is_empty() {
                plan.notes.push(
                    "no agent was found, so assigned skills go to ~/.agents/skills; name one with --agent".to_owned(),
                );
            }
            Some(new)
        };
        let touches_service = if options.remove { options.agents.is_empty() } else { options.service };
        if touches_service {
            service::plan(&mut plan, &scope, new.is_some())?;
        }
        if let Some(Setup { registry, .. }) = new.as_ref().filter(|_| options.central_approval) {
            let path =
                if plan.is_for_all { folder.join("config.json5") } else { self.home.config.join("config.json5") };
            let text = edited(&path, &["skills"], |skills| listed(&skills, "centralApproval", &registry.to_string()))?;
            plan.put(path, Some(text), format!("the reviewers of {registry} approve assigned skills"))?;
        }
        if !plan.is_for_all && self.home.config != self.home.state {
            let text = new.as_ref().map(|_| self.home.description()).transpose()?;
            plan.put(self.home.state.join(Home::FOLDERS), text, "where hooks and the service find your configuration")?;
        }
        let what = match &new {
            Some(new) => {
                format!("{} manages this machine: it may assign skills, and set policy for all of them", new.registry)
            }
            None => "no registry manages this machine, so assigned skills are removed".to_owned(),
        };
        let text = new.map(|new| to_json(&new)).transpose()?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        plan.put(record, text, what)?;
        // The record comes first, so that no hook is called without it.
        if !options.remove
            && !plan.edits.is_empty()
            && plan.edits.last().is_some_and(|last| last.path.ends_with(SETUP_FILE))
        {
            plan.edits.rotate_right(1);
        }
        Ok(plan)
    }
}
