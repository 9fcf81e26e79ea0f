//! Bearer tokens.

use actix_web::dev::Payload;
use actix_web::http::header::AUTHORIZATION;
use actix_web::web::{Data, Json};
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use registry_protocol::api::Whoami;

use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::tokens;
use crate::registry::Registry;

/// A bad token is refused even where none is needed, or its holder would just see their private skills vanish.
impl FromRequest for Viewer {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let registry = request.app_data::<Data<Registry>>().expect("the app always has a registry");
            let Some(header) = request.headers().get(AUTHORIZATION) else { return Ok(Self(None)) };
            match header.to_str().ok().and_then(|text| text.split_once(' ')) {
                Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
                    Ok(Self(Some(tokens::authenticate(registry, secret.trim()).await?)))
                }
                _ => Err(Error::unauthenticated("the Authorization header must be `Bearer TOKEN`")),
            }
        })
    }
}

/// Show who a token belongs to
#[utoipa::path(get, path = "/v1/whoami", responses((status = OK, body = Whoami)))]
pub(super) async fn whoami(viewer: Viewer) -> Result<Json<Whoami>> {
    let actor = viewer.actor()?.clone();
    Ok(Json(Whoami { handle: actor.handle, role: actor.role, teams: actor.teams, scopes: actor.scopes }))
}
