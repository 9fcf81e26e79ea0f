//! What machines have reported.

use registry_protocol::api::{CheckIn, Evidence, FleetQuery, FleetSkill, FleetSkillQuery, Impact, Machine, Page};
use registry_protocol::{Handle, SkillName, Version};
use reqwest::Method;

use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    /// Lists a page of the machines that this user may see.
    pub fn machines(&self, query: &FleetQuery) -> Result<Page<Machine>> {
        self.http.json(self.http.request(Method::GET, "/v1/fleet/machines").query(query))
    }

    /// Counts the machines that have each skill, a page at a time.
    pub fn fleet_skills(&self, query: &FleetSkillQuery) -> Result<Page<FleetSkill>> {
        self.http.json(self.http.request(Method::GET, "/v1/fleet/skills").query(query))
    }

    /// Gets the skills on those machines, in CycloneDX.
    pub fn fleet_sbom(&self) -> Result<serde_json::Value> {
        self.get("/v1/fleet/sbom")
    }

    /// Gets who had a revoked version.
    pub fn incident(&self, name: &SkillName, version: &Version) -> Result<Evidence> {
        self.get(&format!("/v1/fleet/incidents/{name}/{version}"))
    }

    /// Counts what revoking a version would hit.
    pub fn impact(&self, name: &SkillName, version: &Version) -> Result<Impact> {
        self.get(&format!("/v1/skills/{name}/{version}/impact"))
    }

    /// Uploads a report that was made earlier, as one of this user's machines.
    pub fn upload_check_in(&self, check_in: &CheckIn) -> Result<()> {
        self.tell(Method::POST, "/v1/fleet/check-ins?carried=true", check_in)
    }

    /// Deletes all that a machine has reported.
    pub fn forget_machine(&self, user: &Handle, machine: &str) -> Result<()> {
        if !machine.bytes().all(|byte| byte.is_ascii_hexdigit()) || machine.is_empty() {
            return Err(crate::Error::failed("that is not a machine's id").hint("`registry fleet list` shows the ids"));
        }
        self.set(&format!("/v1/fleet/machines/{user}/{machine}"), None::<()>)
    }
}
