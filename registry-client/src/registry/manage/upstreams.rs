//! The outside sources that a registry follows.

use registry_protocol::api::{Batch, Upstream, UpstreamRun, UpstreamSettings};
use reqwest::Method;

use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    /// Lists the upstreams, each with its last run.
    pub fn upstreams(&self) -> Result<Vec<Upstream>> {
        self.get("/v1/upstreams")
    }

    /// Has the registry remember a source. One that it has, with the same ref and prefix, gets these settings.
    pub fn add_upstream(&self, settings: &UpstreamSettings) -> Result<Upstream> {
        self.ask(Method::POST, "/v1/upstreams", settings)
    }

    /// Stops following one. Its skills stay.
    pub fn remove_upstream(&self, id: i64) -> Result<()> {
        self.set(&format!("/v1/upstreams/{id}"), None::<()>)
    }

    /// Records a run that was made here, and gives it with the number of its batch.
    pub fn record_run(&self, upstream: i64, run: &UpstreamRun) -> Result<UpstreamRun> {
        self.ask(Method::POST, &format!("/v1/upstreams/{upstream}/runs"), run)
    }

    /// Gets what one run brought.
    pub fn batch(&self, number: i64) -> Result<Batch> {
        self.get(&format!("/v1/batches/{number}"))
    }
}
