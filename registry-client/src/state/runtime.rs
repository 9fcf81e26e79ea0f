//! The user's state and policies, as far as the runtime crate needs them.

use std::fs::File;
use std::path::Path;

use registry_protocol::{CapabilityId, Escalation};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{PROJECT_CONFIG, check_is_file, project_root};
use crate::Result;
use crate::client::Client;
use crate::home::{Access, read_json, write_json};
use crate::settings::policy::{Policies, PolicyInForce};

/// The `deny` rules of the machine, the user and one project.
#[doc(hidden)]
pub struct DenyList(Policies);

impl DenyList {
    pub fn has_kind(&self, kind: &str) -> bool {
        self.0.denies_kind(kind)
    }

    /// `label` names what would have these capabilities.
    pub fn check(&self, label: &str, capabilities: Vec<CapabilityId>) -> Result<()> {
        self.0.check_readable(None)?;
        self.0.check_asks(None, label, &Vec::from_iter(capabilities.into_iter().map(Escalation::from)), &[])
    }
}

#[doc(hidden)]
impl Client {
    pub fn state_folder(&self) -> &Path {
        &self.home.state
    }

    pub fn cache_folder(&self) -> &Path {
        &self.home.cache
    }

    pub fn read_state<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>> {
        read_json(&self.home.state.join(file))
    }

    pub fn write_state(&self, file: &str, content: &impl Serialize) -> Result<()> {
        write_json(&self.home.state.join(file), content, Access::Private)
    }

    pub fn lock_state(&self, name: &str) -> Result<File> {
        self.home.lock(name)
    }

    pub fn deny_list(&self, workspace: &Path) -> Result<DenyList> {
        self.policies_in(workspace).map(DenyList)
    }

    /// Every policy that binds the project around `workspace`.
    pub fn policies_in_force(&self, workspace: &Path) -> Result<Vec<PolicyInForce>> {
        Ok(self.policies_in(workspace)?.in_force())
    }

    pub(crate) fn policies_in(&self, workspace: &Path) -> Result<Policies> {
        let (mut policies, file) = (self.policies.clone(), project_root(workspace)?.join(PROJECT_CONFIG));
        check_is_file(&file).and_then(|()| policies.add_only(&file))?;
        Ok(policies)
    }
}
