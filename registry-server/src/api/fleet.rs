//! Machines' check-ins, and what they add up to.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path, Query};
use registry_protocol::api::{CheckIn, Evidence, FleetQuery, FleetSkill, FleetSkillQuery, Impact, Machine, Page};
use registry_protocol::{Handle, SkillName, Version};

use crate::error::Result;
use crate::ops::access::Viewer;
use crate::ops::fleet::{self, forecast, incidents};
use crate::registry::Registry;

const PAGE: usize = 100;

#[derive(Default, serde::Deserialize, utoipa::IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub(super) struct Delivery {
    /// Says that it was made earlier and carried here. It then counts from its `madeAt`, and never replaces a later one.
    carried: bool,
}

/// Report what one of your machines has
#[utoipa::path(post, path = "/v1/fleet/check-ins", params(Delivery), request_body = CheckIn, responses((status = NO_CONTENT)))]
pub(super) async fn check_in(
    registry: Data<Registry>,
    viewer: Viewer,
    delivery: Query<Delivery>,
    body: Json<CheckIn>,
) -> Result<HttpResponse> {
    fleet::check_in::report(&registry, viewer.actor()?, body.into_inner(), delivery.carried).await.map(super::done)
}

/// List the machines that you may see, with their skills
#[utoipa::path(get, path = "/v1/fleet/machines", params(FleetQuery), responses((status = OK, body = Page<Machine>)))]
pub(super) async fn machines(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<FleetQuery>,
) -> Result<Json<Page<Machine>>> {
    fleet::machines::list(&registry, &viewer, &query, PAGE).await.map(Json)
}

/// Delete all that a machine has reported
#[utoipa::path(delete, path = "/v1/fleet/machines/{user}/{machine}", responses((status = NO_CONTENT)))]
pub(super) async fn forget_machine(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(Handle, String)>,
) -> Result<HttpResponse> {
    fleet::machines::forget(&registry, &viewer, &path.0, &path.1).await.map(super::done)
}

/// Count the machines that have each version, each unmanaged content, or each pending approval
#[utoipa::path(get, path = "/v1/fleet/skills", params(FleetSkillQuery), responses((status = OK, body = Page<FleetSkill>)))]
pub(super) async fn fleet_skills(
    registry: Data<Registry>,
    viewer: Viewer,
    query: Query<FleetSkillQuery>,
) -> Result<Json<Page<FleetSkill>>> {
    fleet::skills::list(&registry, &viewer, &query, 10 * PAGE).await.map(Json)
}

/// Export the skills on the machines that you may see, in CycloneDX
#[utoipa::path(get, path = "/v1/fleet/sbom", responses((status = OK, body = Object)))]
pub(super) async fn fleet_sbom(registry: Data<Registry>, viewer: Viewer) -> Result<Json<serde_json::Value>> {
    fleet::skills::bill_of_materials(&registry, &viewer).await.map(Json)
}

/// Export who had a revoked version, with the signed head
#[utoipa::path(get, path = "/v1/fleet/incidents/{name}/{version}", responses((status = OK, body = Evidence)))]
pub(super) async fn incident(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<Json<Evidence>> {
    incidents::evidence(&registry, &viewer, &path.0, &path.1).await.map(Json)
}

/// Count the machines, users and assignments that revoking a version would hit
#[utoipa::path(get, path = "/v1/skills/{name}/{version}/impact", responses((status = OK, body = Impact)))]
pub(super) async fn impact(
    registry: Data<Registry>,
    viewer: Viewer,
    path: Path<(SkillName, Version)>,
) -> Result<Json<Impact>> {
    forecast::of_revocation(&registry, &viewer, &path.0, &path.1).await.map(Json)
}
