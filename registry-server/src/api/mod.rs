//! The native API. A handler parses, calls one operation and renders; its doc comment is its OpenAPI text.

mod accounts;
mod auth;
mod catalog;
mod ci;
mod collections;
mod log;
mod mirror;
pub(crate) mod openapi;
mod publish;
mod review;
mod service;

use crate::http::{Routes, routes};

fn done((): ()) -> actix_web::HttpResponse {
    actix_web::HttpResponse::NoContent().finish()
}

pub(crate) fn routes() -> Routes {
    routes! {
        "/healthz" { GET service::health }
        "/readyz" { GET service::ready }
        "/metrics" { GET service::metrics }
        "/openapi.json" { GET openapi::json }
        "/docs" { GET openapi::docs }
        "/docs/{file:.*}" { GET openapi::viewer }
        "/v1/registry" { GET service::registry }
        "/v1/whoami" { GET auth::whoami }
        "/v1/search" { GET catalog::search }
        "/v1/categories" { GET catalog::categories }
        "/v1/resolve" { POST catalog::resolve }
        "/v1/skills" { GET catalog::list, POST publish::publish }
        "/v1/skills/{name}" { GET catalog::skill, PATCH publish::change }
        "/v1/skills/{name}/tags/{tag}" { PUT publish::set_tag, DELETE publish::remove_tag }
        "/v1/skills/{name}/{version}" { GET catalog::version }
        "/v1/skills/{name}/{version}/archive" { GET catalog::archive }
        "/v1/skills/{name}/{version}/appeal" { POST review::appeal }
        "/v1/skills/{name}/{version}/state" { PUT log::set_state }
        "/v1/collections" { GET collections::list, POST collections::create }
        "/v1/collections/{name}" { GET collections::show, PATCH collections::change, DELETE collections::delete }
        "/v1/collections/{name}/skills/{skill}" { PUT collections::add_skill, DELETE collections::remove_skill }
        "/v1/revocations" { POST log::sweep }
        "/v1/log/head" { GET log::head }
        "/v1/log/leaves" { GET log::leaves }
        "/v1/mirror/export" { POST mirror::export }
        "/v1/mirror/import" { POST mirror::import }
        "/v1/mirror/status" { GET mirror::status }
        "/v1/mirror/grants" { GET mirror::grants }
        "/v1/mirror/grants/{account}/{name}" { PUT mirror::grant, DELETE mirror::ungrant }
        "/v1/publishers/{name}" { GET ci::list_publishers, POST ci::add_publisher }
        "/v1/publishers/{name}/{id}" { DELETE ci::remove_publisher }
        "/v1/review" { GET review::queue }
        "/v1/review/{name}/{version}" { GET review::case, POST review::decide }
        "/v1/review/{name}/{version}/waivers" { POST review::waive }
        "/v1/waivers/{name}/{fingerprint}" { DELETE review::withdraw }
        "/v1/login" { POST auth::begin_login }
        "/v1/login/ci" { POST ci::trade }
        "/v1/login/token" { POST auth::collect_login }
        "/v1/tokens" { GET auth::list_tokens, POST auth::create_token }
        "/v1/tokens/{id}" { DELETE auth::revoke_token }
        "/v1/users" { GET accounts::users, POST accounts::add_user }
        "/v1/users/{handle}" { PATCH accounts::change_user }
        "/v1/users/{handle}/invitation" { POST accounts::invite }
        "/v1/teams" { GET accounts::teams, POST accounts::create_team }
        "/v1/teams/{team}/members/{handle}" { PUT accounts::set_member, DELETE accounts::remove_member }
        "/v1/teams/{team}/prefixes/{prefix}" { PUT accounts::reserve, DELETE accounts::release }
        "/v1/audit" { GET accounts::audit }
        "/v1/audit.csv" { GET accounts::export_audit }
    }
}
