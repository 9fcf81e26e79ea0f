//! Asks registries, or the cache, which releases they offer for a project's skills.

use std::collections::BTreeMap;

use registry_protocol::api::Wanted;

use super::Project;
use super::lockfile::Source;
use crate::client::Client;
use crate::net::address::RegistryUrl;
use crate::registry::cache::not_cached;
use crate::registry::offer::Offer;
use crate::registry::remote::Remote;
use crate::{Error, Result};

impl Client {
    pub(crate) fn remote_for(&self, source: &Source) -> Result<Remote> {
        match source {
            Source::Registry { name, url } => self.remote_at(self.by_identity(name, url)?.0),
            other => Err(Error::failed(format!("{} is not a registry", other.identity()))),
        }
    }

    fn cached_offer(&self, remote: &Remote, wanted: &Wanted, published_before: Option<i64>) -> Result<Option<Offer>> {
        let key = remote.key()?;
        Ok(self.cache().offer(key, &*self.logs.get(key.name())?, wanted, published_before))
    }

    pub(crate) fn locate_cached(&self, wanted: &Wanted) -> Result<Remote> {
        self.locate_by(&wanted.name, |remote| Ok(self.cached_offer(remote, wanted, None)?.is_some()))
    }
}

impl Project<'_> {
    /// Resolves every request, with one round trip to each registry.
    pub(crate) fn offers(&self, requests: &[(Remote, Wanted)], offline: bool) -> Vec<Result<Offer>> {
        self.offers_if(requests, offline, |url| self.policies.check_registry(url))
    }

    /// The same, from the registries that pass `may_ask`.
    pub(crate) fn offers_if(
        &self,
        requests: &[(Remote, Wanted)],
        offline: bool,
        may_ask: impl Fn(&RegistryUrl) -> Result<()>,
    ) -> Vec<Result<Offer>> {
        let mut by_registry: BTreeMap<_, (&Remote, Vec<usize>)> = BTreeMap::new();
        for (index, (remote, _)) in requests.iter().enumerate() {
            by_registry.entry(remote.url()).or_insert((remote, Vec::new())).1.push(index);
        }
        let mut results = BTreeMap::new();
        for (remote, indexes) in by_registry.into_values() {
            let from = remote.key().map_or("", |key| key.name());
            let before = self.policies.published_before(Some(from));
            let wanted: Vec<_> = indexes.iter().map(|index| requests[*index].1.clone()).collect();
            let cached = |wanted: &Wanted| {
                self.client
                    .cached_offer(remote, wanted, before)?
                    .ok_or_else(|| not_cached(format!("{}@{}", wanted.name, wanted.selector)))
            };
            let offers = may_ask(remote.url()).and_then(|()| {
                if offline { Ok(wanted.iter().map(cached).collect()) } else { remote.offers(&wanted, before) }
            });
            let fresh =
                |offer: Offer| self.policies.check_head(from, &remote.http.url, offer.head_time).map(|()| offer);
            let offers = offers.unwrap_or_else(|error| vec![Err(error); wanted.len()]);
            results.extend(indexes.into_iter().zip(offers.into_iter().map(|offer| offer.and_then(fresh))));
        }
        results.into_values().collect()
    }
}
