//! Bearer tokens, and the ways to get one. The API ignores cookies, so no other site can call it for a user.

use actix_web::dev::Payload;
use actix_web::http::header::AUTHORIZATION;
use actix_web::web::{Data, Json, Path, Query};
use actix_web::{FromRequest, HttpRequest, HttpResponse};
use futures_util::future::LocalBoxFuture;
use registry_protocol::api::{LoginSecret, LoginState, NewToken, PendingLogin, Token, TokenQuery, Whoami};

use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::accounts::{device_login, tokens};
use crate::registry::Registry;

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
                Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
                    let actor = tokens::authenticate(registry, tokens::Kind::Api, secret.trim()).await?;
                    actor
                        .map(|actor| Self(Some(actor)))
                        .ok_or_else(|| Error::unauthenticated("the token is unknown, revoked or expired"))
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

/// List your tokens
#[utoipa::path(get, path = "/v1/tokens", params(TokenQuery), responses((status = OK, body = Vec<Token>)))]
pub(super) async fn list_tokens(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<TokenQuery>,
) -> Result<Json<Vec<Token>>> {
    tokens::list(&registry, viewer.actor()?, query.user.as_ref()).await.map(Json)
}

/// Make a token
///
/// It can have no scope that the token making it lacks. Its secret is in this reply, and nowhere else.
#[utoipa::path(post, path = "/v1/tokens", request_body = NewToken, responses((status = OK, body = Token)))]
pub(super) async fn create_token(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<NewToken>,
) -> Result<Json<Token>> {
    tokens::create(&registry, viewer.actor()?, &body).await.map(Json)
}

/// Revoke a token
#[utoipa::path(delete, path = "/v1/tokens/{id}", responses((status = NO_CONTENT)))]
pub(super) async fn revoke_token(registry: Data<Registry>, viewer: Viewer, id: Path<String>) -> Result<HttpResponse> {
    tokens::revoke(&registry, viewer.actor()?, &id).await.map(super::done)
}

/// Start a sign-in that its user confirms in a browser
#[utoipa::path(post, path = "/v1/login", responses((status = OK, body = PendingLogin)))]
pub(super) async fn begin_login(request: HttpRequest, registry: Data<Registry>) -> Result<Json<PendingLogin>> {
    device_login::begin(&registry, crate::http::sender::address(&registry.settings.load, &request)).await.map(Json)
}

/// Ask whether a sign-in was confirmed, and collect its token
#[utoipa::path(post, path = "/v1/login/token", request_body = LoginSecret, responses((status = OK, body = LoginState)))]
pub(super) async fn collect_login(registry: Data<Registry>, body: Json<LoginSecret>) -> Result<Json<LoginState>> {
    Ok(Json(LoginState { token: device_login::collect(&registry, &body.secret).await? }))
}
