//! Reads a request's bearer token. The API ignores cookies, so no other site can call it for a user.

use actix_web::dev::Payload;
use actix_web::http::header::AUTHORIZATION;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;

use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::accounts::tokens;
use crate::registry::Registry;

pub(crate) async fn holder_of(registry: &Registry, secret: &str) -> Result<Viewer> {
    let actor = tokens::authenticate(registry, tokens::Kind::Api, secret.trim()).await?;
    actor
        .map(|actor| Viewer(Some(actor)))
        .ok_or_else(|| Error::unauthenticated("the token is unknown, revoked or expired"))
}

/// A bad token is refused even where none is needed, or its holder would just see their private skills vanish.
impl FromRequest for Viewer {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let registry = request.app_data::<Data<Registry>>().expect("the app always has a registry");
            let Some(header) = request.headers().get(AUTHORIZATION) else { return Self::stranger(registry) };
            match header.to_str().ok().and_then(|text| text.split_once(' ')) {
                Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => holder_of(registry, secret).await,
                _ => Err(Error::unauthenticated("the Authorization header must be `Bearer TOKEN`")),
            }
        })
    }
}
