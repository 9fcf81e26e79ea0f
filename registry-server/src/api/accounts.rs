//! Users, teams and the audit trail.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path, Query};
use registry_protocol::Handle;
use registry_protocol::api::{
    AuditEvent, AuditQuery, Invitation, Membership, NewTeam, NewUser, Page, Team, User, UserChange,
};

use super::done;
use crate::error::Result;
use crate::http::files;
use crate::ops;
use crate::ops::access::Viewer;
use crate::registry::Registry;

type InTeam = Path<(Handle, Handle)>;

/// List users
#[utoipa::path(get, path = "/v1/users", responses((status = OK, body = Vec<User>)))]
pub(super) async fn users(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<User>>> {
    ops::accounts::users::list(&registry, viewer.actor()?).await.map(Json)
}

/// Add a user, and get the link that lets them set a password
#[utoipa::path(post, path = "/v1/users", request_body = NewUser, responses((status = OK, body = Invitation)))]
pub(super) async fn add_user(
    registry: Data<Registry>,
    viewer: Viewer,
    body: Json<NewUser>,
) -> Result<Json<Invitation>> {
    ops::accounts::users::add(&registry, viewer.actor()?, &body).await.map(Json)
}

/// Change a user's role, or disable them
///
/// Disabling ends their sessions and tokens at once, and for good.
#[utoipa::path(patch, path = "/v1/users/{handle}", request_body = UserChange, responses((status = OK, body = User)))]
pub(super) async fn change_user(
    registry: Data<Registry>,
    viewer: Viewer,
    handle: Path<Handle>,
    body: Json<UserChange>,
) -> Result<Json<User>> {
    ops::accounts::users::change(&registry, viewer.actor()?, &handle, &body).await.map(Json)
}

/// Make a new link for a user to set their password
#[utoipa::path(post, path = "/v1/users/{handle}/invitation", responses((status = OK, body = Invitation)))]
pub(super) async fn invite(registry: Data<Registry>, viewer: Viewer, handle: Path<Handle>) -> Result<Json<Invitation>> {
    ops::accounts::users::invite(&registry, viewer.actor()?, &handle).await.map(Json)
}

/// List your teams, or as an administrator, all
#[utoipa::path(get, path = "/v1/teams", responses((status = OK, body = Vec<Team>)))]
pub(super) async fn teams(registry: Data<Registry>, viewer: Viewer) -> Result<Json<Vec<Team>>> {
    ops::accounts::teams::list(&registry, viewer.actor()?).await.map(Json)
}

/// Make a team
#[utoipa::path(post, path = "/v1/teams", request_body = NewTeam, responses((status = NO_CONTENT)))]
pub(super) async fn create_team(registry: Data<Registry>, viewer: Viewer, body: Json<NewTeam>) -> Result<HttpResponse> {
    ops::accounts::teams::create(&registry, viewer.actor()?, &body.handle).await.map(done)
}

/// Make a user an owner or a publisher in a team
#[utoipa::path(put, path = "/v1/teams/{team}/members/{handle}", request_body = Membership, responses((status = NO_CONTENT)))]
pub(super) async fn set_member(
    registry: Data<Registry>,
    viewer: Viewer,
    path: InTeam,
    body: Json<Membership>,
) -> Result<HttpResponse> {
    ops::accounts::teams::set_member(&registry, viewer.actor()?, &path.0, &path.1, Some(body.owner)).await.map(done)
}

/// Take a user out of a team
#[utoipa::path(delete, path = "/v1/teams/{team}/members/{handle}", responses((status = NO_CONTENT)))]
pub(super) async fn remove_member(registry: Data<Registry>, viewer: Viewer, path: InTeam) -> Result<HttpResponse> {
    ops::accounts::teams::set_member(&registry, viewer.actor()?, &path.0, &path.1, None).await.map(done)
}

/// Reserve every new name that starts with the prefix and a hyphen
#[utoipa::path(put, path = "/v1/teams/{team}/prefixes/{prefix}", responses((status = NO_CONTENT)))]
pub(super) async fn reserve(registry: Data<Registry>, viewer: Viewer, path: InTeam) -> Result<HttpResponse> {
    ops::accounts::teams::set_prefix(&registry, viewer.actor()?, &path.0, &path.1, true).await.map(done)
}

/// Release a prefix
#[utoipa::path(delete, path = "/v1/teams/{team}/prefixes/{prefix}", responses((status = NO_CONTENT)))]
pub(super) async fn release(registry: Data<Registry>, viewer: Viewer, path: InTeam) -> Result<HttpResponse> {
    ops::accounts::teams::set_prefix(&registry, viewer.actor()?, &path.0, &path.1, false).await.map(done)
}

/// List the audit trail, newest first
#[utoipa::path(get, path = "/v1/audit", params(AuditQuery), responses((status = OK, body = Page<AuditEvent>)))]
pub(super) async fn audit(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<AuditQuery>,
) -> Result<Json<Page<AuditEvent>>> {
    ops::audit::list(&registry, viewer.actor()?, &query).await.map(Json)
}

/// Export the audit trail
#[utoipa::path(get, path = "/v1/audit.csv", params(AuditQuery), responses((status = OK, content_type = "text/csv")))]
pub(super) async fn export_audit(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<AuditQuery>,
) -> Result<HttpResponse> {
    files::audit_csv(registry.into_inner(), viewer.actor()?, query.into_inner()).await
}
