//! `skills.follow.json`: the collections that a project follows. It is apart from `skills.lock`, from which release
//! 0.1.0 would drop it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use registry_protocol::SkillName;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::home::{read_json, to_json};
use crate::install::change::Change;
use crate::install::request::{Approve, InstallOptions, Want};
use crate::net::address::RegistryUrl;
use crate::state::{Outcome, Project, check_is_file, dirs};
use crate::{Error, ErrorKind, Result};

pub(super) const FOLLOW_FILE: &str = "skills.follow.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Following {
    pub(super) collections: BTreeMap<SkillName, Followed>,
    /// What a later release wrote, which is written back.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Followed {
    /// The log name, which identifies the registry. `url` only says where it was.
    pub(super) registry: String,
    pub(super) url: RegistryUrl,
    /// The entries of the lockfile that came from it, and so go with it.
    pub(super) skills: BTreeSet<SkillName>,
}

impl Following {
    pub(super) fn read(root: &Path) -> Result<Self> {
        check_is_file(&root.join(FOLLOW_FILE))?;
        let mut following: Self = read_json(&root.join(FOLLOW_FILE))?.unwrap_or_default();
        following.unknown.remove("version");
        Ok(following)
    }

    pub(super) fn save(&self, root: &Path) -> Result<()> {
        let bytes = to_json(self)?;
        let saved = dirs::open_root(root).and_then(|folder| match self.collections.is_empty() {
            true => dirs::remove(&folder, FOLLOW_FILE),
            false => dirs::replace_file(&folder, FOLLOW_FILE, &bytes),
        });
        saved.map_err(Error::io("write", &root.join(FOLLOW_FILE)))
    }

    pub(super) fn names_from(&self, log_name: &str) -> Vec<SkillName> {
        self.collections.iter().filter(|(_, it)| it.registry == log_name).map(|(name, _)| name.clone()).collect()
    }
}

#[doc(hidden)]
impl Project<'_> {
    /// Installs a signed collection, and has `sync` keep the project in step with it.
    pub fn follow(
        &mut self,
        name: &SkillName,
        options: &InstallOptions,
        approve: Approve,
    ) -> Result<Vec<Outcome<Change>>> {
        if self.is_global {
            return Err(Error::failed("only a project can follow a collection")
                .hint("for your own skills, have it assigned to you"));
        }
        let (client, mut following) = (self.client, Following::read(&self.root)?);
        let remote = client.locate_by(name, |remote| Ok(remote.signed_collection(client, name)?.is_some()))?;
        let members = remote.signed_collection(client, name)?.ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("{} shows you no signed collection named `{name}`", remote.http.url),
            )
            .hint("`registry collection list` shows the collections; a server of release 0.1.0 signs none")
        })?;
        if members.withheld > 0 {
            client.logs.warn(format!("you may not read {} of the skills in `{name}`", members.withheld));
        }
        let want = |member: registry_protocol::SignedMember| Want {
            name: member.name,
            remote: remote.clone(),
            range: member.range,
            exact: None,
            folders: Vec::new(),
        };
        // An entry that the project had before keeps its range, and outlasts the collection.
        let is_ours = |member: &registry_protocol::SignedMember| {
            !self.lock.skills.contains_key(&member.name)
                || following.collections.values().any(|it| it.skills.contains(&member.name))
        };
        let wanted = members.skills.into_iter().filter(is_ours).map(want).collect();
        let outcomes = self.plan_wanted(wanted, &[], options).answer_and_apply(approve);
        if !options.dry_run {
            let mut skills = following.collections.remove(name).map(|old| old.skills).unwrap_or_default();
            skills.extend(outcomes.iter().filter(|outcome| outcome.result.is_ok()).map(|outcome| outcome.name.clone()));
            let followed = Followed { registry: remote.key()?.name().to_owned(), url: remote.url().clone(), skills };
            following.collections.insert(name.clone(), followed);
            following.save(&self.root)?;
            if !self.lock_path.exists() {
                self.save_lock(&self.lock)?;
            }
        }
        Ok(outcomes)
    }

    /// Its skills stay, as ordinary entries of the lockfile.
    pub fn unfollow(&self, name: &SkillName) -> Result<()> {
        self.check_writable()?;
        let mut following = Following::read(&self.root)?;
        if following.collections.remove(name).is_none() {
            return Err(Error::new(ErrorKind::NotFound, format!("this project doesn't follow `{name}`"))
                .hint(format!("{FOLLOW_FILE} lists what it follows")));
        }
        following.save(&self.root)
    }

    /// Adds the rules that keep installed skills out of git, and an `agent.config.json` that lists the locked skills.
    /// Gives the files that it changed.
    pub fn add_project_files(&self) -> Result<Vec<&'static str>> {
        self.check_writable()?;
        let (folder, mut changed) = (dirs::open_root(&self.root).map_err(Error::io("open", &self.root))?, Vec::new());
        let mut write = |name: &'static str, text: String| {
            changed.push(name);
            dirs::replace_file(&folder, name, text.as_bytes()).map_err(Error::io("write", &self.root.join(name)))
        };
        let path = self.root.join(".gitignore");
        check_is_file(&path)?;
        if path.is_symlink() {
            return Err(
                Error::failed(format!("{} is a link, which git doesn't follow", path.display())).hint("remove it")
            );
        }
        let old = crate::home::read_text(&path)?.unwrap_or_default();
        let folders = self.targets_for(None).into_iter().filter(|target| Path::new(&target.to_string()).is_relative());
        let mut rules: Vec<_> =
            folders.filter(|it| it.to_string() != ".").map(|target| format!("/{target}/")).collect();
        rules.extend([".registry-backups*/", ".registry-staging-*/"].map(str::to_owned));
        rules.retain(|rule| old.lines().all(|line| line.trim() != rule));
        if !rules.is_empty() {
            let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
            let gap = if old.is_empty() || old.ends_with('\n') { "" } else { end };
            write(".gitignore", format!("{old}{gap}{}{end}", rules.join(end)))?;
        }
        if !dirs::has(&folder, "agent.config.json") {
            let skills = serde_json::json!({ "skills": Vec::from_iter(self.lock.skills.keys()) });
            write("agent.config.json", format!("{skills:#}\n"))?;
        }
        Ok(changed)
    }

    /// Names the folders of the agents that this project or this user has, unless some are named or remembered.
    pub fn use_likely_agents(&mut self) {
        if !self.named.is_empty() || !self.remembered_targets().is_empty() {
            return;
        }
        let mut names = crate::agents::Agent::used_in(&self.root);
        names.extend(self.client.agents_set_up().iter().map(|agent| agent.name()));
        if names.is_empty() {
            names = vec!["claude-code", "codex"];
        }
        for agent in names.into_iter().filter_map(crate::agents::Agent::named) {
            self.use_agent(agent);
        }
    }
}
