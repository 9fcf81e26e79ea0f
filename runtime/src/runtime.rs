//! The skills that an agent has, and how one is named.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::sandbox::{Backend, Choice, Sandbox};
use crate::settings::Settings;
use crate::{Error, ErrorKind, Result, Root, Scope, Skill, roots};

/// Where to look for skills, and which of them an agent can use.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where the user's configuration, pinned keys and install records are.
    pub client: registry_client::Options,
    /// Where the search for project skills starts. By default, the current folder.
    pub workspace: Option<PathBuf>,
    /// The skills that come with the agent.
    pub bundled_dir: Option<PathBuf>,
    /// Further folders to search. They rank below the bundled skills, and above `skills.load.extraDirs`.
    pub skills_dirs: Vec<PathBuf>,
    /// The agent's tools. With none given, skills' required tools are not checked.
    pub tools: Option<Vec<String>>,
    /// Limits the agent to the skills with these names.
    pub only: Option<Vec<String>>,
    /// The agent in `agents.list` whose sandbox variables and image are used, over the defaults. Its list in
    /// `skills.agents` limits it to those skills.
    pub agent_id: Option<String>,
}

impl Options {
    /// Reads the variables that the client does, and `REGISTRY_BUNDLED_DIR`.
    pub fn from_env() -> Result<Self> {
        let bundled_dir = std::env::var_os("REGISTRY_BUNDLED_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        Ok(Self { client: registry_client::Options::from_env()?, bundled_dir, ..Self::default() })
    }

    /// Sets `only` from the `skills` array of an `agent.config.json`. A file without one sets no limit.
    pub fn read_agent_config(&mut self, path: &Path) -> Result<()> {
        #[derive(Deserialize)]
        struct Agent {
            skills: Option<Vec<String>>,
        }
        let unreadable = |cause: String| {
            Error::failed(format!("can't read {}: {cause}", path.display()))
                .hint("it is UTF-8 JSON, with a `skills` array of names")
        };
        let text = std::fs::read_to_string(path).map_err(|error| unreadable(error.to_string()))?;
        let agent: Agent =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| unreadable(error.to_string()))?;
        self.only = agent.skills;
        Ok(())
    }
}

/// The skills that an agent has on disk, as of the last refresh.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) options: Options,
    pub(crate) workspace: PathBuf,
    pub(crate) home: PathBuf,
    roots: Vec<Root>,
    /// With those that were skipped, which may be mended.
    pub(crate) found: Vec<(PathBuf, Scope)>,
    /// If set, only the skills that may have this name are loaded.
    focus: Option<String>,
    skills: Vec<Skill>,
    /// Further copies of those, as when one release is installed for two agents.
    copies: Vec<Skill>,
    warnings: Vec<String>,
}

impl Runtime {
    /// Finds the skills.
    pub fn open(options: Options) -> Result<Self> {
        Self::open_with(options, None)
    }

    /// The same for one command about one skill. Others are not verified, and may be left out.
    #[doc(hidden)]
    pub fn open_for(options: Options, name_or_path: &str) -> Result<Self> {
        let mut runtime = Self::open_with(options, Some(name_or_path.to_owned()))?;
        // Whether it may have another entry than its own depends on the others' names.
        let has_other_entry = |skill: &Skill| {
            [&skill.examined.own, &skill.declared.skill_key].into_iter().flatten().any(|key| *key != skill.name)
        };
        if runtime.skills.is_empty()
            || runtime.skills.iter().any(|skill| has_other_entry(skill) || !skill.declared.skills.is_empty())
        {
            runtime.focus = None;
            runtime.recheck()?;
        }
        Ok(runtime)
    }

    fn open_with(options: Options, focus: Option<String>) -> Result<Self> {
        let workspace = options.workspace.as_deref().unwrap_or(Path::new("."));
        let workspace = workspace
            .canonicalize()
            .map_err(|error| Error::failed(format!("can't open {}: {error}", workspace.display())))?;
        let home = etcetera::home_dir().map_err(|error| Error::failed(error).hint("set HOME"))?;
        let home = home.canonicalize().unwrap_or(home);
        let mut runtime = Self {
            options,
            focus,
            workspace,
            home,
            roots: Vec::new(),
            found: Vec::new(),
            skills: Vec::new(),
            copies: Vec::new(),
            warnings: Vec::new(),
        };
        runtime.refresh()?;
        Ok(runtime)
    }

    /// Finds them again.
    pub fn refresh(&mut self) -> Result<()> {
        let (settings, mut warnings) = (Settings::read(&self.options)?, Vec::new());
        self.roots = roots::roots(&self.options, &self.workspace, &self.home, &settings);
        self.found = roots::search(&self.roots, &mut warnings);
        self.load(&settings, warnings);
        Ok(())
    }

    /// Looks at the known skills again, without searching for new ones.
    pub fn recheck(&mut self) -> Result<()> {
        self.load(&Settings::read(&self.options)?, Vec::new());
        Ok(())
    }

    fn load(&mut self, settings: &Settings, mut warnings: Vec<String>) {
        self.skills.clear();
        self.copies.clear();
        for (path, scope) in &self.found {
            if self.focus.as_ref().is_some_and(|name| !Skill::may_be_named(path, name)) {
                continue;
            }
            match Skill::load(path, *scope, &self.options, settings) {
                Ok(skill) if self.skills.iter().any(|first| first.is_copy_of(&skill)) => self.copies.push(skill),
                Ok(skill) => self.skills.push(skill),
                Err(error) => warnings.push(format!("skipped {}: {error}", path.display())),
            }
        }
        self.skills = self.skills.iter().map(|skill| self.assessed(skill.clone(), settings)).collect();
        self.copies = self.copies.iter().map(|skill| self.assessed(skill.clone(), settings)).collect();
        self.warnings = warnings;
    }

    /// A skill as it is now, and the settings that it was judged by.
    pub(crate) fn current(&self, skill: &Skill) -> Result<(Skill, Settings)> {
        let settings = Settings::read(&self.options)?;
        Ok((self.assessed(Skill::load(&skill.path, skill.scope, &self.options, &settings)?, &settings), settings))
    }

    /// The same, for one that is to be read or run.
    pub(crate) fn usable(&self, skill: &Skill) -> Result<(Skill, Settings)> {
        let (skill, settings) = self.current(skill)?;
        skill.check_usable()?;
        Ok((skill, settings))
    }

    /// The sandbox that a script would run in, once that has proved itself. None if no script may run.
    #[doc(hidden)]
    pub fn working_sandbox(options: &Options) -> Result<Option<Sandbox>> {
        let settings = Settings::read(options)?;
        if settings.skills.run.enabled == Some(false) {
            return Ok(None);
        }
        let (only, image) = (settings.skills.run.sandbox, settings.docker.image.as_deref());
        let choice = Choice { only, image, interpreter: "sh", cache: settings.client.cache_folder() };
        Backend::choose(&choice).map(|backend| Some(backend.kind))
    }

    /// Whether this agent may use a skill of that name, installed or not.
    #[doc(hidden)]
    pub fn is_for_agent(&self, name: &str) -> Result<bool> {
        Ok(Settings::read(&self.options)?.is_for_agent(&self.options, name))
    }

    /// Highest rank first.
    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// All of them, blocked ones too, in the order of their roots, and each release once. Show an agent only the eligible ones.
    pub fn skills(&self) -> &[Skill] {
        &self.skills
    }

    /// Why folders were skipped.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// By its path, or by a name that only one skill has.
    pub fn find(&self, name_or_path: &str) -> Result<&Skill> {
        let is_path = name_or_path.contains(['/', '\\']);
        let path = if is_path { self.workspace.join(name_or_path).canonicalize().ok() } else { None };
        let is_meant = |skill: &&Skill| skill.name == name_or_path || Some(&skill.path) == path.as_ref();
        match self.skills.iter().chain(self.copies.iter().filter(|_| is_path)).filter(is_meant).collect::<Vec<_>>()[..]
        {
            [skill] => Ok(skill),
            [] => Err(Error::new(ErrorKind::NotFound, format!("there is no skill `{name_or_path}` here"))
                .hint("`registry discover` lists them, and says why any was skipped")),
            ref several => {
                let places: Vec<_> = several.iter().map(|skill| skill.path.display().to_string()).collect();
                Err(Error::failed(format!("`{name_or_path}` is ambiguous: {}", places.join(", ")))
                    .hint("name one by its path"))
            }
        }
    }

    /// Like [`find`](Self::find), and also takes the folder of a skill that is in no root, as an author's is. Give it
    /// only what a person typed.
    pub fn find_or_open(&self, name_or_path: &str) -> Result<Skill> {
        let is_path = name_or_path.contains(['/', '\\']) || matches!(name_or_path, "." | "..");
        let folder = self.workspace.join(name_or_path).canonicalize().ok().filter(|folder| is_path && folder.is_dir());
        let Some(folder) = folder else { return self.find(name_or_path).cloned() };
        if let Some(skill) = self.skills.iter().find(|skill| skill.path == folder) {
            return Ok(skill.clone());
        }
        let settings = Settings::read(&self.options)?;
        Ok(self.assessed(Skill::load(&folder, Scope::Extra, &self.options, &settings)?, &settings))
    }

    /// Turns every skill with a name on or off, in the configuration, and gives that name. It may be given by a path.
    pub fn set_enabled(&mut self, name: &str, is_enabled: bool) -> Result<String> {
        let named = self.skills.iter().find(|skill| skill.name == name);
        let mut settings = Settings::read(&self.options)?;
        // A sync takes a disabled skill off disk, so its entry is all that is left to name.
        let is_off = settings.skills.entries.get(name).is_some_and(|entry| entry.enabled == Some(false));
        let name = if is_off { name.to_owned() } else { named.map_or_else(|| self.find(name), Ok)?.name.clone() };
        settings.client.write_config(&["skills", "entries", &name], "enabled", Some(is_enabled.into()))?;
        self.recheck()?;
        Ok(name)
    }
}
