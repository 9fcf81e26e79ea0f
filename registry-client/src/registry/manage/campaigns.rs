//! What a registry remembers across skills, searches of it, and banned hosts.

use registry_protocol::api::{HostBan, Likeness, NewHostBan, Swept, TraceQuery, Traced};
use registry_protocol::{SkillName, Version};
use reqwest::Method;

use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    /// Gets what other public skills say about a version.
    pub fn likeness(&self, name: &SkillName, version: &Version) -> Result<Likeness> {
        self.get(&format!("/v1/review/{name}/{version}/likeness"))
    }

    /// Searches the stored versions by host, secret, rule or passage.
    pub fn traces(&self, query: &TraceQuery) -> Result<Traced> {
        self.http.json(self.http.request(Method::GET, "/v1/traces").query(query))
    }

    /// Lists the hosts that no upload may name.
    pub fn banned_hosts(&self) -> Result<Vec<HostBan>> {
        self.get("/v1/banned-hosts")
    }

    /// Bans a host, and gives the stored versions that name it. With `listed`, from a dry run, it revokes nothing
    /// unless it hits just those.
    pub fn ban_host(&self, ban: &NewHostBan, listed: Option<&[Swept]>) -> Result<Traced> {
        let listed = listed.map(|hits| format!("?listed={}", Swept::digest_of(hits))).unwrap_or_default();
        self.ask(Method::POST, &format!("/v1/banned-hosts{listed}"), ban)
    }

    /// Lifts a host's ban.
    pub fn unban_host(&self, host: &str) -> Result<()> {
        let host: String = url::form_urlencoded::byte_serialize(host.trim().as_bytes()).collect();
        self.set(&format!("/v1/banned-hosts/{host}"), None::<()>)
    }
}
