//! Assignments, the served policy and central approvals.

use registry_protocol::api::{Assignment, AudienceMapping, Effect, Endorsement, NewPolicy, ServedPolicy};
use registry_protocol::{Audience, SkillName, Version};
use reqwest::Method;

use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    /// Lists this user's assignments, or for an administrator, all of them. The list is not signed.
    pub fn assignments(&self) -> Result<Vec<Assignment>> {
        self.get("/v1/assignments")
    }

    /// Assigns a collection to an audience.
    pub fn assign(&self, collection: &SkillName, audience: &Audience, dry_run: bool) -> Result<Effect> {
        self.change_assignment(Method::PUT, collection, audience, dry_run)
    }

    /// Takes an assignment back.
    pub fn unassign(&self, collection: &SkillName, audience: &Audience, dry_run: bool) -> Result<Effect> {
        self.change_assignment(Method::DELETE, collection, audience, dry_run)
    }

    fn change_assignment(
        &self,
        method: Method,
        name: &SkillName,
        audience: &Audience,
        dry_run: bool,
    ) -> Result<Effect> {
        let request = self.http.request(method, &format!("/v1/assignments/{name}/{audience}"));
        self.http.json(request.query(&[("dryRun", dry_run)]))
    }

    /// Gets the served policy, and for an administrator, the ones before it. They are not signed.
    pub fn served_policies(&self) -> Result<Vec<ServedPolicy>> {
        self.get("/v1/policy")
    }

    /// Replaces the served policy.
    pub fn set_policy(&self, policy: &NewPolicy) -> Result<Effect> {
        self.ask(Method::PUT, "/v1/policy", policy)
    }

    /// Approves a published version for those who let reviewers approve for them. With no reason, takes that back.
    pub fn endorse(&self, name: &SkillName, version: &Version, reason: Option<String>) -> Result<()> {
        self.set(&format!("/v1/review/{name}/{version}/endorsement"), reason.map(|reason| Endorsement { reason }))
    }

    /// Lists which of the origin's audiences a mirror's users and teams are in.
    pub fn audience_mappings(&self) -> Result<Vec<AudienceMapping>> {
        self.get("/v1/mirror/audiences")
    }

    /// Puts a mirror's user or team in one of the origin's audiences, or with `false` takes them out.
    pub fn map_audience(&self, AudienceMapping { account, audience }: &AudienceMapping, is_mapped: bool) -> Result<()> {
        self.set(&format!("/v1/mirror/audiences/{account}/{audience}"), is_mapped.then_some(()))
    }
}
