//! Limits requests, and attempts to sign in, on each replica.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use registry_protocol::{Handle, Hash};

use crate::error::{Error, ErrorKind, Result};
use crate::settings::Load;

pub(crate) struct Throttle {
    is_on: bool,
    /// Strict, and for one address, so that a stranger's guesses don't lock the user out.
    attempts_by_pair: DefaultKeyedRateLimiter<(Option<IpAddr>, Hash)>,
    /// Against guesses from many addresses.
    attempts_by_account: DefaultKeyedRateLimiter<Hash>,
    /// Generous, since a whole office can share one address.
    attempts_by_address: DefaultKeyedRateLimiter<Option<IpAddr>>,
    requests_by_user: DefaultKeyedRateLimiter<Handle>,
    requests_by_address: DefaultKeyedRateLimiter<Option<IpAddr>>,
    /// Whose each secret that has worked is. Any other counts against its address, or making them up would evade the limit.
    holders: moka::sync::Cache<Hash, Handle>,
}

pub(crate) fn quota(burst: u32, per_minute: u32) -> Quota {
    let [burst, per_minute] = [burst, per_minute].map(|count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN));
    Quota::per_minute(per_minute).allow_burst(burst)
}

/// One IPv6 host has a whole /64.
fn host(address: Option<IpAddr>) -> Option<IpAddr> {
    address.map(|address| match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        other => other,
    })
}

impl Throttle {
    pub(crate) fn new(load: &Load) -> Self {
        Self {
            is_on: !load.no_rate_limit,
            attempts_by_pair: RateLimiter::keyed(quota(10, 2)),
            attempts_by_account: RateLimiter::keyed(quota(100, 20)),
            attempts_by_address: RateLimiter::keyed(quota(1000, 120)),
            requests_by_user: RateLimiter::keyed(Quota::per_minute(load.rate_per_user)),
            requests_by_address: RateLimiter::keyed(Quota::per_minute(load.rate_per_address)),
            holders: moka::sync::Cache::new(100_000),
        }
    }

    pub(crate) fn attempt(&self, address: Option<IpAddr>, account: Option<&str>) -> Result<()> {
        let is_allowed = || {
            self.attempts_by_address.check_key(&host(address)).is_ok()
                && account.map(Hash::of).is_none_or(|name| {
                    self.attempts_by_pair.check_key(&(host(address), name)).is_ok()
                        && self.attempts_by_account.check_key(&name).is_ok()
                })
        };
        if self.is_on && !is_allowed() {
            return Err(Error::new(ErrorKind::TooManySignIns, "there were too many attempts to sign in")
                .hint("wait a minute, then try again"));
        }
        Ok(())
    }

    pub(crate) fn recognise(&self, secret: Hash, holder: &Handle) {
        if self.is_on && !self.holders.contains_key(&secret) {
            self.holders.insert(secret, holder.clone());
        }
    }

    pub(crate) fn request(&self, secret: Option<Hash>, address: impl FnOnce() -> Option<IpAddr>) -> Result<()> {
        let is_allowed = || match secret.and_then(|secret| self.holders.get(&secret)) {
            Some(holder) => self.requests_by_user.check_key(&holder).is_ok(),
            None => self.requests_by_address.check_key(&host(address())).is_ok(),
        };
        if self.is_on && !is_allowed() {
            return Err(Error::new(ErrorKind::TooManyRequests, "there were too many requests")
                .hint("slow down; those who are signed in each have a limit of their own"));
        }
        Ok(())
    }

    pub(crate) fn forget_idle(&self) {
        self.attempts_by_pair.retain_recent();
        self.attempts_by_account.retain_recent();
        self.attempts_by_address.retain_recent();
        self.requests_by_user.retain_recent();
        self.requests_by_address.retain_recent();
    }
}
