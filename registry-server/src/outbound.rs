//! Requests that the server itself sends, to an origin, an identity provider or a webhook's receiver.

use reqwest::{Client, ClientBuilder, redirect};
use url::Url;

use crate::settings::is_loopback;

/// For `url` alone: a redirect could lead to a host that the operator never configured.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder().redirect(redirect::Policy::none());
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
