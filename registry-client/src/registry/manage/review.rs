//! The review queue, decisions and waivers.

use registry_protocol::api::{Appeal, AuditEvent, Case, Decision, NewWaiver, Queue, QueueQuery};
use registry_protocol::{Hash, SkillName, Version};
use reqwest::Method;

use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    /// Lists the versions that wait for a reviewer.
    pub fn queue(&self, query: &QueueQuery) -> Result<Queue> {
        self.http.json(self.http.request(Method::GET, "/v1/review").query(query))
    }

    /// Gets what a reviewer needs to judge one version.
    pub fn case(&self, name: &SkillName, version: &Version) -> Result<Case> {
        self.get(&format!("/v1/review/{name}/{version}"))
    }

    /// Lists the decisions and appeals on a version, oldest first, for its owners and for reviewers.
    pub fn history(&self, name: &SkillName, version: &Version) -> Result<Vec<AuditEvent>> {
        self.get(&format!("/v1/skills/{name}/{version}/history"))
    }

    /// Approves or rejects a version in the queue, or acknowledges one that is already published.
    pub fn decide(&self, name: &SkillName, version: &Version, decision: &Decision) -> Result<()> {
        self.tell(Method::POST, &format!("/v1/review/{name}/{version}"), decision)
    }

    /// Accepts one of a version's findings for this skill, which makes it a note.
    pub fn waive(&self, name: &SkillName, version: &Version, waiver: &NewWaiver) -> Result<()> {
        self.tell(Method::POST, &format!("/v1/review/{name}/{version}/waivers"), waiver)
    }

    /// Ends the waiver of the finding with this fingerprint.
    pub fn withdraw_waiver(&self, name: &SkillName, fingerprint: Hash) -> Result<()> {
        self.set(&format!("/v1/waivers/{name}/{fingerprint}"), None::<()>)
    }

    /// Asks, as its author, for a second look at a held or rejected version.
    pub fn appeal(&self, name: &SkillName, version: &Version, message: String) -> Result<()> {
        self.tell(Method::POST, &format!("/v1/skills/{name}/{version}/appeal"), &Appeal { message })
    }
}
