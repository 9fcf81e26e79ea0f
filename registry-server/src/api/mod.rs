//! The native API. A handler parses, calls one operation and renders; its doc comment is its OpenAPI text.

mod accounts;
mod assignments;
mod auth;
mod campaigns;
mod catalog;
mod ci;
mod collections;
mod fleet;
mod log;
mod mirror;
pub(crate) mod openapi;
mod publish;
mod review;
mod service;
mod upstreams;

use std::sync::LazyLock;

use actix_web::Route;
use utoipa::OpenApi;

use crate::http::{Routes, routes};

fn done((): ()) -> actix_web::HttpResponse {
    actix_web::HttpResponse::NoContent().finish()
}

/// A handler, and the OpenAPI document of it alone.
struct Endpoint {
    document: &'static utoipa::openapi::OpenApi,
    route: Route,
}

macro_rules! endpoints {
    ($($module:ident::$handler:ident),+ $(,)?) => {
        vec![$({
            #[derive(OpenApi)]
            #[openapi(paths($module::$handler))]
            struct One;
            static DOCUMENT: LazyLock<utoipa::openapi::OpenApi> = LazyLock::new(One::openapi);
            Endpoint { document: &DOCUMENT, route: actix_web::web::route().to($module::$handler) }
        }),+]
    };
}

/// Every handler under `/v1`. Its `#[utoipa::path]` gives its method and path, to the router and to the API's document.
/// Where two paths could match one request, the first here wins.
fn endpoints() -> Vec<Endpoint> {
    endpoints![
        service::registry,
        auth::whoami,
        catalog::search,
        catalog::categories,
        catalog::resolve,
        catalog::with_content,
        catalog::list,
        publish::publish,
        catalog::skill,
        publish::deprecate,
        publish::undeprecate,
        publish::rename,
        publish::change,
        publish::set_tag,
        publish::remove_tag,
        catalog::version,
        catalog::archive,
        review::appeal,
        review::history,
        log::set_state,
        collections::list,
        collections::create,
        collections::show,
        collections::change,
        collections::delete,
        collections::add_skill,
        collections::remove_skill,
        assignments::sync,
        assignments::assignments,
        assignments::assign,
        assignments::unassign,
        assignments::policies,
        assignments::set_policy,
        assignments::endorse,
        assignments::unendorse,
        assignments::audience_mappings,
        assignments::map_audience,
        assignments::unmap_audience,
        upstreams::list_upstreams,
        upstreams::add_upstream,
        upstreams::remove_upstream,
        upstreams::record_run,
        upstreams::batch,
        fleet::check_in,
        fleet::machines,
        fleet::forget_machine,
        fleet::fleet_skills,
        fleet::fleet_sbom,
        fleet::incident,
        fleet::impact,
        log::sweep,
        log::head,
        log::leaves,
        mirror::export,
        mirror::import,
        mirror::status,
        mirror::grants,
        mirror::grant,
        mirror::ungrant,
        ci::list_publishers,
        ci::add_publisher,
        ci::remove_publisher,
        review::queue,
        review::case,
        review::decide,
        campaigns::likeness,
        campaigns::traces,
        campaigns::banned_hosts,
        campaigns::ban_host,
        campaigns::unban_host,
        review::waive,
        review::withdraw,
        auth::begin_login,
        ci::trade,
        auth::collect_login,
        auth::logout,
        auth::list_tokens,
        auth::create_token,
        auth::revoke_token,
        accounts::users,
        accounts::add_user,
        accounts::change_user,
        accounts::invite,
        accounts::teams,
        accounts::create_team,
        accounts::set_member,
        accounts::remove_member,
        accounts::reserve,
        accounts::release,
        accounts::audit,
        accounts::export_audit,
    ]
}

pub(crate) fn routes() -> Routes {
    let mut routes: Routes = routes! {
        "/healthz" { GET service::health }
        "/readyz" { GET service::ready }
        "/metrics" { GET service::metrics }
        "/openapi.json" { GET openapi::json }
        "/docs" { GET openapi::docs }
        "/docs/{file:.*}" { GET openapi::viewer }
    };
    for Endpoint { document, route } in endpoints() {
        let (path, method) = openapi::path_and_method(document);
        match routes.iter_mut().find(|(known, _)| *known == path) {
            Some((_, handlers)) => handlers.push((method, route)),
            None => routes.push((path, vec![(method, route)])),
        }
    }
    routes
}
