//! Limits attempts to sign in, on each replica.

use std::net::IpAddr;
use std::num::NonZeroU32;

use actix_web::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use registry_protocol::Hash;

use crate::error::{Error, Result};

pub(crate) struct Throttle {
    is_on: bool,
    /// Strict, and for one address, so that a stranger's guesses don't lock the user out.
    by_pair: DefaultKeyedRateLimiter<(Option<IpAddr>, Hash)>,
    /// Against guesses from many addresses.
    by_account: DefaultKeyedRateLimiter<Hash>,
    /// Generous, since a whole office can share one address.
    by_address: DefaultKeyedRateLimiter<Option<IpAddr>>,
}

fn quota(burst: u32, per_minute: u32) -> Quota {
    let [burst, per_minute] = [burst, per_minute].map(|count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN));
    Quota::per_minute(per_minute).allow_burst(burst)
}

impl Throttle {
    pub(crate) fn new(is_on: bool) -> Self {
        Self {
            is_on,
            by_pair: RateLimiter::keyed(quota(10, 2)),
            by_account: RateLimiter::keyed(quota(100, 20)),
            by_address: RateLimiter::keyed(quota(200, 60)),
        }
    }

    pub(crate) fn attempt(&self, address: Option<IpAddr>, account: Option<&str>) -> Result<()> {
        let is_allowed = || {
            self.by_address.check_key(&address).is_ok()
                && account.map(Hash::of).is_none_or(|name| {
                    self.by_pair.check_key(&(address, name)).is_ok() && self.by_account.check_key(&name).is_ok()
                })
        };
        if self.is_on && !is_allowed() {
            return Err(Error::new(
                StatusCode::TOO_MANY_REQUESTS,
                "throttled",
                "there were too many attempts to sign in",
            )
            .hint("wait a minute, then try again"));
        }
        Ok(())
    }

    pub(crate) fn forget_idle(&self) {
        self.by_pair.retain_recent();
        self.by_account.retain_recent();
        self.by_address.retain_recent();
    }
}
