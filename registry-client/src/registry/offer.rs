//! What a registry offers for a name and a range, checked against its log.

use std::collections::BTreeMap;

use registry_protocol::api::{Deprecation, Resolution, ResolveRequest, VersionState, Wanted};
use registry_protocol::{VerifiedRelease, VerifyError, Version};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::log::Seen;
use super::remote::Remote;
use crate::{Error, ErrorKind, Result};

const RESOLVED_AT_ONCE: usize = 500;
pub(crate) const REVOKED_HINT: &str = "choose another version. If it is installed, `registry audit --fix` takes it out; \
    `registry update` then moves on, or with no other version, `registry remove` forgets it";

/// A release that is in the log. Only that, and a revocation, are proven: the rest is the server's word.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) release: VerifiedRelease,
    pub(crate) state: VersionState,
    /// Why it is yanked or revoked.
    pub(crate) reason: Option<String>,
    /// The higher versions that the server admits to having.
    pub(crate) passed_over: BTreeMap<Version, VersionState>,
    /// When the head that it was checked against was signed.
    pub(crate) head_time: i64,
    pub(crate) deprecation: Option<Deprecation>,
}

pub(crate) fn revoked(label: &str, reason: Option<&str>) -> Error {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    Error::new(ErrorKind::Untrusted, format!("{label} is revoked{reason}")).hint(REVOKED_HINT)
}

impl Offer {
    pub(crate) fn new(release: VerifiedRelease, log: &registry_protocol::LogState, head_time: i64) -> Self {
        let is_revoked = log.revoked().covers(release.envelope().statement_hash(), release.content_digest);
        let state = if is_revoked { VersionState::Revoked } else { VersionState::Published };
        Self { release, state, reason: None, passed_over: BTreeMap::new(), head_time, deprecation: None }
    }

    pub(crate) fn unless_revoked(self) -> Result<Self> {
        if self.state == VersionState::Revoked {
            Err(revoked(&self.release.label(), self.reason.as_deref()))
        } else {
            Ok(self)
        }
    }
}

/// The parts are parsed late, so that a malformed one is a failed verification, and of that skill alone.
#[derive(Deserialize)]
struct Reply {
    results: Vec<Value>,
    #[serde(default)]
    log: Value,
    #[serde(default)]
    deprecations: BTreeMap<String, Deprecation>,
}

impl Remote {
    /// The verified release for each of `wanted`, in order. A revoked one is an error.
    pub fn resolve(&self, wanted: &[Wanted]) -> Result<Vec<Result<VerifiedRelease>>> {
        Ok(self.offers(wanted, None)?.into_iter().map(|offer| Ok(offer?.unless_revoked()?.release)).collect())
    }

    /// Learns the newest revocations.
    pub(crate) fn catch_up(&self) -> Result<()> {
        if self.bundle.is_some() { self.offers(&[], None).map(drop) } else { self.refresh_log().map(drop) }
    }

    pub(crate) fn offers(&self, wanted: &[Wanted], published_before: Option<i64>) -> Result<Vec<Result<Offer>>> {
        if let Some(bundle) = &self.bundle {
            let key = self.key()?;
            return self.logs.edit(key.name(), |state| {
                let (head, offers) = bundle.offers((key, state), &self.logs, wanted, published_before)?;
                self.warn_of_lag(&head, state);
                Ok(offers)
            });
        }
        let explain = |error: Error| {
            if let Some(mirror) = self.stand_in()
                && error.kind == ErrorKind::NotFound
            {
                let mut hint = format!("{mirror} may be behind, or not carry it");
                if let Some(earlier) = &error.hint {
                    hint.push_str("; ");
                    hint.push_str(earlier);
                }
                return error.hint(hint);
            }
            error
        };
        let mut offers = Vec::new();
        for batch in wanted.chunks(RESOLVED_AT_ONCE) {
            let (seen, (results, deprecations)) = self.observe(|log| {
                let request = ResolveRequest { wanted: batch.to_vec(), published_before, log };
                let reply: Reply = self.http.json(self.http.request(Method::POST, "/v1/resolve").json(&request))?;
                Ok((serde_json::from_value(reply.log).unwrap_or_default(), (reply.results, reply.deprecations)))
            })?;
            let mut results = results.into_iter().map(serde_json::from_value);
            let mut admit = |wanted: &Wanted| {
                let result = results.next().transpose().map_err(|error| VerifyError::Statement(error.to_string()))?;
                let deprecation = deprecations.get(wanted.name.as_str()).cloned();
                Ok(Offer { deprecation, ..seen.verify(result.unwrap_or_default(), wanted)? })
            };
            offers.extend(batch.iter().map(|wanted| admit(wanted).map_err(explain)));
        }
        Ok(offers)
    }
}

impl Seen {
    pub(crate) fn verify(&self, resolution: Resolution, Wanted { name, selector }: &Wanted) -> Result<Offer> {
        let Resolution { release, inclusion, state, withdrawal, passed_over, problem } = resolution;
        if let Some(problem) = problem {
            return Err(problem.into());
        }
        let release =
            self.state.admit(&self.head, release.ok_or(VerifyError::Signature)?, inclusion.as_ref(), name, selector)?;
        let proven = Offer::new(release, &self.state, self.head.time);
        // The server's unsigned word can't undo a revocation that the log proves.
        let state = match state {
            Some(said) if said.is_released() && proven.state != VersionState::Revoked => said,
            _ => proven.state,
        };
        Ok(Offer { state, reason: withdrawal.map(|withdrawal| withdrawal.reason), passed_over, ..proven })
    }
}
