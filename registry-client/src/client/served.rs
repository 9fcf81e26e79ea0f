//! What registries have told this machine: which one manages it, and each one's policy, assignments and collections.

use std::collections::BTreeMap;
use std::path::PathBuf;

use registry_protocol::{Hash, RegistryKey, Revision, SignedMember, SkillName};
use serde::{Deserialize, Serialize};

use super::Client;
use crate::Result;
use crate::agents::Agent;
use crate::home::{Access, read_json, write_json};
use crate::net::address::RegistryUrl;
use crate::net::connection::Connection;
use crate::registry::log::short_name;
use crate::settings::config::read_skills;
use crate::settings::policy::{machine_file, machine_folder};

pub(crate) const SETUP_FILE: &str = "setup.json";

/// What `setup` recorded: the consent of the user, or of the machine's administrator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// The registry that manages the machine.
    pub(crate) registry: RegistryUrl,
    pub(crate) key: RegistryKey,
    pub(crate) connection: Connection,
    /// Each agent's name, and for a user, the folder that it read skills from then.
    pub(crate) agents: BTreeMap<String, Option<PathBuf>>,
    /// The `registry` that hooks and the service call.
    pub(crate) program: PathBuf,
    pub(crate) service: bool,
}

/// A collection's members that this user may read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Members {
    pub(crate) skills: Vec<SignedMember>,
    /// How many more it has.
    pub(crate) withheld: usize,
}

/// One registry's verified statements for this user.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Statements {
    pub(crate) policy: Option<String>,
    /// Those of the narrowest audience come first, and decide a skill's range.
    pub(crate) assigned: Vec<SkillName>,
    pub(crate) collections: BTreeMap<SkillName, Members>,
    /// Whether some were missing, so that nothing may be removed for not being here.
    pub(crate) incomplete: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Served {
    pub(crate) statements: Statements,
    pub(crate) revision: Option<Revision>,
    /// When the newest head that commits to that revision was signed.
    pub(crate) signed_at: i64,
    /// The server's own word for what it sent.
    pub(crate) tag: Option<Hash>,
}

/// The part that every command reads.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServedPolicy {
    statements: OnlyText,
    pub(crate) signed_at: i64,
}

#[derive(Default, Deserialize)]
struct OnlyText {
    policy: Option<String>,
}

impl Client {
    pub(crate) fn served_path(&self, log_name: &str) -> PathBuf {
        self.home.state.join("served").join(format!("{}.json", short_name(log_name)))
    }

    pub(crate) fn served(&self, log_name: &str) -> Result<Option<Served>> {
        read_json(&self.served_path(log_name))
    }

    pub(crate) fn save_served(&self, log_name: &str, served: &Served) -> Result<()> {
        write_json(&self.served_path(log_name), served, Access::Private)
    }

    /// The policy and the assignments stay until the next sync replaces them.
    pub(super) fn forget_revision(&self, log_name: &str) -> Result<()> {
        let Ok(Some(served)) = self.served(log_name) else { return Ok(()) };
        self.save_served(log_name, &Served { revision: None, tag: None, ..served })
    }

    /// The administrator's choice comes before the user's.
    pub(crate) fn manager(&self) -> Option<&Setup> {
        self.machine_setup.as_ref().or(self.user_setup.as_ref())
    }

    pub(crate) fn agents_set_up(&self) -> Vec<Agent> {
        let names = self.machine_setup.iter().chain(&self.user_setup).flat_map(|setup| setup.agents.keys());
        std::collections::BTreeSet::from_iter(names).into_iter().filter_map(|name| Agent::named(name)).collect()
    }

    /// Each allowlisted registry once, with its log name.
    pub(crate) fn registries(&self) -> BTreeMap<String, RegistryUrl> {
        let mut all = BTreeMap::new();
        for trusted in self.trusted() {
            let Some(key) = trusted.key else { continue };
            // Of two addresses for one registry, the one with a token is shown more.
            if trusted.signed_in || !all.contains_key(key.name()) {
                all.insert(key.name().to_owned(), trusted.url);
            }
        }
        all
    }

    /// Reads both records of `setup`, and the served policies. Gives what could not be read.
    pub(super) fn read_served(&mut self) -> Vec<crate::Error> {
        let mut faults = Vec::new();
        [self.machine_setup, self.user_setup] = [machine_folder(), self.home.state.clone()]
            .map(|folder| read_json(&folder.join(SETUP_FILE)).map_err(|error| faults.push(error)).unwrap_or_default());
        // The registry that an administrator chose is trusted for every user.
        if let Some(Setup { registry, key, connection, .. }) = &self.machine_setup {
            let pin = self.pins.entry(registry.clone()).or_default();
            pin.connection = pin.connection.clone().or(connection);
            if pin.key.as_ref().is_none_or(|pinned| pinned.name() != key.name()) {
                pin.key = Some(key.clone());
            }
            self.config.allowlist.push(registry.clone());
        }

        for (log_name, url) in self.registries() {
            let text = match read_json::<ServedPolicy>(&self.served_path(&log_name)) {
                Ok(None) => continue,
                Ok(Some(served)) => {
                    self.confirmed_at.insert(log_name.clone(), served.signed_at);
                    let Some(text) = served.statements.policy else { continue };
                    Ok(text)
                }
                Err(error) => Err(error.message),
            };
            let manages = self.manager().is_some_and(|setup| setup.key.name() == log_name);
            let addresses = vec![self.connection(&url, false).place(&url).clone(), url.clone()];
            let (source, only) = (format!("the policy that {url} serves"), (!manages).then_some(log_name));
            self.policies.add_served(source, text.as_deref().map_err(String::clone), only, addresses);
        }
        faults
    }

    /// Whether this user, or their machine, lets a registry's reviewers approve for them.
    pub(crate) fn has_central_approval(&self, log_name: &str) -> Result<bool> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Skills {
            central_approval: Vec<RegistryUrl>,
        }
        let mut urls = read_skills::<Skills>(&machine_file())?.central_approval;
        urls.extend(read_skills::<Skills>(&self.home.config.join("config.json5"))?.central_approval);
        Ok(urls.iter().any(|url| self.key(self.origin_of(url)).is_some_and(|key| key.name() == log_name)))
    }
}
