//! A skill's owner, the states of its versions, and the CI jobs that may publish it.

use registry_protocol::api::{
    CiLogin, CiToken, Deprecation, NewName, Published, PublisherEntry, Role, SkillChange, StateChange, Sweep, Swept,
    TrustedPublisher, WithLimits,
};
use registry_protocol::{SkillName, Version};
use reqwest::Method;

use super::checked_id;
use crate::registry::remote::Remote;
use crate::{Error, Result};

impl Remote {
    /// Deprecates a skill, or with `None` undoes that.
    pub fn deprecate(&self, name: &SkillName, notice: Option<&Deprecation>) -> Result<()> {
        self.set(&format!("/v1/skills/{name}/deprecation"), notice)
    }

    /// Publishes a skill's latest version under a new name, and closes the old one.
    pub fn rename(&self, old: &SkillName, new: &SkillName) -> Result<Published> {
        self.ask(Method::POST, &format!("/v1/skills/{old}/rename"), &NewName { name: new.clone() })
    }

    /// The name to publish under. A title that a name can't spell never joins another skill's versions.
    #[doc(hidden)]
    pub fn name_for(&self, naming: registry_scanner::Naming) -> Result<SkillName> {
        let mut titles = Vec::new();
        for name in naming.earlier.iter().chain([&naming.name]).filter(|_| naming.is_lossy()) {
            match self.skill(name) {
                Err(error) if error.kind == crate::ErrorKind::NotFound => {}
                found => titles.push(found?.skill),
            }
        }
        // A CI job has no account to ask about.
        if let Some(me) = (!titles.is_empty()).then(|| self.whoami().ok()).flatten().filter(|me| me.role != Role::Admin)
        {
            titles.retain(|skill| skill.owner == me.handle || me.teams.contains(&skill.owner));
        }
        let title_of = |name: &SkillName| Some(titles.iter().find(|skill| skill.name == *name)?.display_name.clone());
        naming.settle(title_of).map_err(|cause| Error::failed(cause).hint("choose its name with --name"))
    }

    /// Transfers a skill to another owner, or makes it private or public.
    pub fn change_skill(&self, name: &SkillName, change: &SkillChange) -> Result<()> {
        self.tell(Method::PATCH, &format!("/v1/skills/{name}"), change)
    }

    /// Yanks or revokes a version, or undoes a yank.
    pub fn set_state(&self, name: &SkillName, version: &Version, change: &StateChange) -> Result<()> {
        self.set(&format!("/v1/skills/{name}/{version}/state"), Some(change))
    }

    /// Revokes everything from one publisher, or with one content digest, and lists the versions affected.
    pub fn sweep(&self, sweep: &Sweep) -> Result<Vec<Swept>> {
        self.ask(Method::POST, "/v1/revocations", sweep)
    }

    /// The same, but refused unless it hits just what a dry run `listed`.
    #[doc(hidden)]
    pub fn sweep_listed(&self, sweep: &Sweep, listed: &[Swept]) -> Result<Vec<Swept>> {
        self.ask(Method::POST, &format!("/v1/revocations?listed={}", Swept::digest_of(listed)), sweep)
    }

    /// Lists the CI workflows that may publish a skill with no stored secret.
    pub fn publishers(&self, name: &SkillName) -> Result<Vec<PublisherEntry>> {
        self.get(&format!("/v1/publishers/{name}"))
    }

    /// Lets a CI workflow publish a skill with no stored secret.
    pub fn add_publisher(&self, name: &SkillName, publisher: &TrustedPublisher) -> Result<PublisherEntry> {
        self.ask(Method::POST, &format!("/v1/publishers/{name}"), publisher)
    }

    /// Like [`publishers`](Self::publishers), with each one's limits.
    pub fn publishers_in_full(&self, name: &SkillName) -> Result<Vec<WithLimits<PublisherEntry>>> {
        self.get(&format!("/v1/publishers/{name}"))
    }

    /// Like [`add_publisher`](Self::add_publisher), with limits. It fails, and leaves no publisher behind, if the
    /// registry is too old to require an environment.
    pub fn add_limited_publisher(
        &self,
        name: &SkillName,
        publisher: &WithLimits<TrustedPublisher>,
    ) -> Result<WithLimits<PublisherEntry>> {
        let entry: WithLimits<PublisherEntry> = self.ask(Method::POST, &format!("/v1/publishers/{name}"), publisher)?;
        if publisher.limits.environment.is_some() && entry.limits.environment.is_none() {
            self.remove_publisher(name, &entry.body.id)?;
            return Err(Error::failed(format!("{} is too old to require an environment", self.url()))
                .hint("ask its operator to upgrade it"));
        }
        Ok(entry)
    }

    /// Stops a CI workflow from publishing a skill. [`publishers`](Self::publishers) gives the ids.
    pub fn remove_publisher(&self, name: &SkillName, id: &str) -> Result<()> {
        self.set(&format!("/v1/publishers/{name}/{}", checked_id(id, "publisher")?), None::<()>)
    }

    /// This registry as a CI job may use it: to publish one skill, for a few minutes.
    pub fn as_job(&self, name: &SkillName, id_token: &str) -> Result<Self> {
        let login = CiLogin { name: name.clone(), id_token: id_token.to_owned() };
        let mut remote = self.clone();
        remote.http.token = Some(self.ask::<CiToken>(Method::POST, "/v1/login/ci", &login)?.token);
        Ok(remote)
    }
}
