//! Bearer tokens, and the ways to get one.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse};
use registry_protocol::api::{LoginSecret, LoginState, NewToken, PendingLogin, Token, TokenQuery, Whoami};

use crate::error::Result;
use crate::ops::access::Viewer;
use crate::ops::accounts::{device_login, tokens};
use crate::registry::Registry;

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
    let listed = tokens::list(&registry, viewer.actor()?, query.user.as_ref()).await?;
    Ok(Json(listed.into_iter().map(|listed| listed.token).collect()))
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

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Asker {
    /// The machine's name, which goes into the token's label.
    machine: Option<String>,
}

/// Ask whether a sign-in was confirmed, and collect its token
#[utoipa::path(post, path = "/v1/login/token", params(Asker), request_body = LoginSecret, responses((status = OK, body = LoginState)))]
pub(super) async fn collect_login(
    registry: Data<Registry>,
    asker: Query<Asker>,
    body: Json<LoginSecret>,
) -> Result<Json<LoginState>> {
    Ok(Json(LoginState { token: device_login::collect(&registry, &body.secret, asker.machine.as_deref()).await? }))
}

/// End your token, if it came from a sign-in in the browser
///
/// Any other token stays, and so do the tokens that were made with this one.
#[utoipa::path(post, path = "/v1/logout", responses((status = NO_CONTENT)))]
pub(super) async fn logout(registry: Data<Registry>, viewer: Viewer) -> Result<HttpResponse> {
    device_login::sign_out(&registry, viewer.actor()?).await.map(super::done)
}
