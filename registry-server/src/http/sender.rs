//! Where a request is from, before anybody has checked its token.

use std::net::{IpAddr, SocketAddr};

use actix_web::HttpRequest;
use actix_web::http::header::{AUTHORIZATION, COOKIE, X_FORWARDED_FOR};
use registry_protocol::Hash;

use crate::settings::{Load, Settings};

fn is_proxy(load: &Load, address: IpAddr) -> bool {
    load.trusted_proxy.iter().any(|network| network.contains(&address))
}

pub(crate) fn is_proxied(load: &Load, request: &HttpRequest) -> bool {
    request.peer_addr().is_some_and(|peer| is_proxy(load, peer.ip().to_canonical()))
}

/// The nearest address that is no trusted proxy's. Whatever is listed before it, the sender could have made up.
pub(crate) fn address(load: &Load, request: &HttpRequest) -> Option<IpAddr> {
    let mut nearest = request.peer_addr()?.ip().to_canonical();
    let headers = request.headers().get_all(X_FORWARDED_FOR).as_slice().iter().rev();
    for hop in headers.flat_map(|header| header.as_bytes().rsplit(|byte| *byte == b',')) {
        let hop = std::str::from_utf8(hop).unwrap_or_default().trim();
        match hop.parse::<IpAddr>().or_else(|_| hop.parse::<SocketAddr>().map(|hop| hop.ip())) {
            Ok(earlier) if is_proxy(load, nearest) => nearest = earlier.to_canonical(),
            _ => break,
        }
    }
    Some(nearest)
}

/// The hash of its token or its session.
pub(crate) fn secret(settings: &Settings, request: &HttpRequest) -> Option<Hash> {
    if settings.load.no_rate_limit {
        return None;
    }
    match request.headers().get(AUTHORIZATION) {
        Some(header) => Some(Hash::of(header.to_str().ok()?.split_once(' ')?.1.trim())),
        None => Some(Hash::of(
            request.headers().get(COOKIE)?.to_str().ok()?.split_once("registry-session=")?.1.split(';').next()?,
        )),
    }
}
