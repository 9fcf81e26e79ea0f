//! The path below which the registry is served, when its public URL has one.
//!
//! Routes and handlers never see it. It is taken off each request, and put before each link.

use std::sync::OnceLock;

use actix_web::dev::ServiceRequest;
use actix_web::http::Uri;

use crate::settings::Settings;

/// A process serves one site, and every template needs this.
static ROOT: OnceLock<String> = OnceLock::new();

pub(crate) fn set(settings: &Settings) {
    let path = settings.public_url.as_ref().map_or("", |url| url.path().trim_end_matches('/'));
    ROOT.get_or_init(|| path.to_owned());
}

/// Empty, or as in `/tools/skills`.
pub(crate) fn path() -> &'static str {
    ROOT.get().map_or("", String::as_str)
}

/// What follows the root in a path and query, if it is below the root.
pub(crate) fn within(address: &str) -> Option<String> {
    let rest = address.strip_prefix(path())?;
    match rest.chars().next() {
        Some('/') => Some(rest.to_owned()),
        Some('?') | None => Some(format!("/{rest}")),
        Some(_) => None,
    }
}

/// A request that lacks the root is left as it is. So a probe can ask for `/healthz`, and a proxy may strip it.
pub(crate) fn strip(request: &mut ServiceRequest) {
    if path().is_empty() {
        return;
    }
    let address = request.uri().path_and_query().and_then(|address| within(address.as_str()));
    if let Some(Ok(uri)) = address.map(Uri::try_from) {
        request.match_info_mut().get_mut().update(&uri);
        request.head_mut().uri = uri;
    }
}
