//! Named sets of skills.

use registry_protocol::api::{Collection, CollectionChange, CollectionSummary, MemberRange, NewCollection};
use registry_protocol::{Selector, SkillName};
use reqwest::Method;

use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    /// Lists the collections that this user may see.
    pub fn collections(&self) -> Result<Vec<CollectionSummary>> {
        self.get("/v1/collections")
    }

    /// Gets a collection, with those of its skills that this user may read.
    pub fn collection(&self, name: &SkillName) -> Result<Collection> {
        self.get(&format!("/v1/collections/{name}"))
    }

    /// Creates an empty collection. Add skills with [`set_collected`](Self::set_collected).
    pub fn create_collection(&self, name: SkillName, settings: CollectionChange) -> Result<()> {
        self.tell(Method::POST, "/v1/collections", &NewCollection { name, settings })
    }

    /// Changes a collection's description, owner or visibility.
    pub fn change_collection(&self, name: &SkillName, change: &CollectionChange) -> Result<()> {
        self.tell(Method::PATCH, &format!("/v1/collections/{name}"), change)
    }

    /// Deletes a collection. Its skills stay in the registry.
    pub fn delete_collection(&self, name: &SkillName) -> Result<()> {
        self.set(&format!("/v1/collections/{name}"), None::<()>)
    }

    /// Adds a skill to a collection or changes its range. With no range, takes the skill out.
    pub fn set_collected(&self, name: &SkillName, skill: &SkillName, range: Option<Selector>) -> Result<()> {
        self.set(&format!("/v1/collections/{name}/skills/{skill}"), range.map(|range| MemberRange { range }))
    }
}
