//! The native API. A handler parses, calls one operation and renders; its doc comment is its OpenAPI text.

mod auth;
mod catalog;
pub(crate) mod openapi;
mod publish;
mod service;

use crate::http::{Routes, routes};

pub(crate) fn routes() -> Routes {
    routes! {
        "/healthz" { GET service::health }
        "/readyz" { GET service::ready }
        "/openapi.json" { GET openapi::json }
        "/docs" { GET openapi::docs }
        "/docs/{file:.*}" { GET openapi::viewer }
        "/v1/registry" { GET service::registry }
        "/v1/whoami" { GET auth::whoami }
        "/v1/search" { GET catalog::search }
        "/v1/categories" { GET catalog::categories }
        "/v1/resolve" { POST catalog::resolve }
        "/v1/skills" { GET catalog::list, POST publish::publish }
        "/v1/skills/{name}" { GET catalog::skill }
        "/v1/skills/{name}/tags/{tag}" { PUT publish::set_tag, DELETE publish::remove_tag }
        "/v1/skills/{name}/{version}" { GET catalog::version }
        "/v1/skills/{name}/{version}/archive" { GET catalog::archive }
    }
}
