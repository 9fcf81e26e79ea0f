//! The API's document, and the page that shows it.

use std::sync::{Arc, LazyLock};

use actix_web::http::header::{self, ContentType};
use actix_web::web::{Path, Redirect};
use actix_web::{HttpResponse, Responder};
use registry_protocol::api::Problem;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::{accounts, auth, catalog, ci, collections, log, mirror, publish, review, service};
use crate::error::{Error, Result};

#[derive(OpenApi)]
#[openapi(
    info(title = "Skill registry", description = "Times are epoch milliseconds. Replies gain fields over time."),
    paths(
        service::registry,
        auth::whoami,
        catalog::list,
        catalog::search,
        catalog::categories,
        catalog::resolve,
        catalog::skill,
        catalog::version,
        catalog::archive,
        publish::publish,
        publish::set_tag,
        publish::remove_tag,
        publish::change,
        collections::list,
        collections::create,
        collections::show,
        collections::change,
        collections::delete,
        collections::add_skill,
        collections::remove_skill,
        log::set_state,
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
        ci::trade,
        review::appeal,
        review::queue,
        review::case,
        review::decide,
        review::waive,
        review::withdraw,
        auth::begin_login,
        auth::collect_login,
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
    ),
    components(schemas(Problem, registry_protocol::Tag))
)]
struct Api;

/// The handlers' own descriptions, with what they all share: text in their paths, tokens, and one form of error.
pub(crate) fn document() -> &'static str {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| {
        let mut document = json!(Api::openapi());
        document["security"] = json!([{}, {"token": []}]);
        document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
        let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
        for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
            for operation in item.as_object_mut().into_iter().flat_map(|methods| methods.values_mut()) {
                operation["responses"]["default"] = json!({"description": "An RFC 9457 error", "content": problem});
            }
            let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
            let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
            item["parameters"] = Value::from_iter(names.map(parameter));
        }
        format!("{document:#}")
    });
    &DOCUMENT
}

pub(super) async fn json() -> HttpResponse {
    HttpResponse::Ok().content_type(ContentType::json()).body(document())
}

pub(super) async fn docs() -> impl Responder {
    Redirect::to("docs/")
}

pub(super) async fn viewer(file: Path<String>) -> Result<HttpResponse> {
    // By default, the viewer sends the document's address to an outside validator.
    let config = Arc::new(utoipa_swagger_ui::Config::new(["../openapi.json"]).validator_url("none"));
    let file = utoipa_swagger_ui::serve(&file, config).map_err(Error::internal)?;
    let file = file.ok_or_else(|| Error::not_found("the API viewer has no such file"))?;
    let policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'";
    let mut reply = HttpResponse::Ok();
    if file.gzpipped {
        reply.insert_header((header::CONTENT_ENCODING, "gzip"));
    }
    reply.content_type(file.content_type).insert_header((header::CONTENT_SECURITY_POLICY, policy));
    Ok(reply.body(file.bytes.into_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_api_route_is_documented() {
        let document: serde_json::Value = serde_json::from_str(super::document()).unwrap();
        for (path, handlers) in crate::api::routes().into_iter().filter(|(path, _)| path.starts_with("/v1")) {
            for (method, _) in handlers {
                assert!(document["paths"][path][method.as_str().to_lowercase()].is_object(), "{method} {path}");
            }
        }
    }
}
