//! The API's document, and the page that shows it.

use std::sync::{Arc, LazyLock};

use actix_web::http::Method;
use actix_web::http::header::{self, ContentType};
use actix_web::web::{Path, Redirect};
use actix_web::{HttpResponse, Responder};
use registry_protocol::api::Problem;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::error::{Error, Result};
use crate::http::root;

#[derive(OpenApi)]
#[openapi(
    info(title = "Skill registry", description = "Times are epoch milliseconds. Replies gain fields over time."),
    components(schemas(Problem, registry_protocol::Tag))
)]
struct Api;

/// Where one handler's document says that it answers.
pub(super) fn path_and_method(document: &utoipa::openapi::OpenApi) -> (&str, Method) {
    let (path, item) = document.paths.paths.first_key_value().expect("a handler has a path");
    let operations = [
        (Method::GET, &item.get),
        (Method::POST, &item.post),
        (Method::PUT, &item.put),
        (Method::PATCH, &item.patch),
        (Method::DELETE, &item.delete),
    ];
    let (method, _) =
        operations.into_iter().find(|(_, operation)| operation.is_some()).expect("a handler has a method");
    (path, method)
}

/// The handlers' own descriptions, with what they all share: text in their paths, tokens, and one form of error.
pub(crate) fn document() -> &'static str {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| {
        let mut whole = Api::openapi();
        for endpoint in super::endpoints() {
            whole.merge(endpoint.document.clone());
        }
        let mut document = json!(whole);
        if !root::path().is_empty() {
            document["servers"] = json!([{"url": root::path()}]);
        }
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
    let policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'";
    let mut reply = HttpResponse::Ok();
    reply.insert_header((header::CONTENT_SECURITY_POLICY, policy));
    // The viewer's own page is not made for a phone.
    if matches!(file.as_str(), "" | "index.html") {
        return Ok(reply.content_type(ContentType::html()).body(include_str!("../../assets/api.html")));
    }
    // By default, the viewer sends the document's address to an outside validator.
    let config = utoipa_swagger_ui::Config::new(["../openapi.json"]).validator_url("none").use_base_layout();
    let file = utoipa_swagger_ui::serve(&file, Arc::new(config)).map_err(Error::internal)?;
    let file = file.ok_or_else(|| Error::not_found("the API viewer has no such file"))?;
    if file.gzpipped {
        reply.insert_header((header::CONTENT_ENCODING, "gzip"));
    }
    Ok(reply.content_type(file.content_type).body(file.bytes.into_owned()))
}
