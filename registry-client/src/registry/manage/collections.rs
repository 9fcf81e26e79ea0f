//! Named sets of skills.

use registry_protocol::api::{Collection, CollectionChange, CollectionSummary, MemberRange, NewCollection};
use registry_protocol::{Selector, SkillName};
use reqwest::Method;

use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    pub fn collections(&self) -> Result<Vec<CollectionSummary>> {
        self.get("/v1/collections")
    }

    pub fn collection(&self, name: &SkillName) -> Result<Collection> {
        self.get(&format!("/v1/collections/{name}"))
    }

    pub fn create_collection(&self, name: SkillName, settings: CollectionChange) -> Result<()> {
        self.tell(Method::POST, "/v1/collections", &NewCollection { name, settings })
    }

    pub fn change_collection(&self, name: &SkillName, change: &CollectionChange) -> Result<()> {
        self.tell(Method::PATCH, &format!("/v1/collections/{name}"), change)
    }

    pub fn delete_collection(&self, name: &SkillName) -> Result<()> {
        self.set(&format!("/v1/collections/{name}"), None::<()>)
    }

    /// With no range, takes the skill out.
    pub fn set_collected(&self, name: &SkillName, skill: &SkillName, range: Option<Selector>) -> Result<()> {
        self.set(&format!("/v1/collections/{name}/skills/{skill}"), range.map(|range| MemberRange { range }))
    }
}
