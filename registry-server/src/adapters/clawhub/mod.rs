//! The ClawHub protocol, as `clawhub` 0.23.3 and the Fased agent speak it.

mod read;
mod write;

use actix_web::HttpResponse;
use actix_web::web::{Data, Json};
use registry_protocol::Handle;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::http::{Routes, routes};
use crate::ops::access::Viewer;
use crate::registry::Registry;

pub(super) fn routes() -> Routes {
    routes! {
        "/.well-known/clawhub.json" { GET locate }
        "/api/cli/device/code" { POST no_device_flow }
        "/api/v1/whoami" { GET whoami }
        "/api/v1/search" { GET read::search }
        "/api/v1/resolve" { GET read::resolve }
        "/api/v1/download" { GET read::download }
        "/api/v1/skills" { GET read::explore, POST write::publish }
        "/api/v1/skills/-/upload-url" { POST write::ticket }
        "/api/v1/skills/-/uploads/{ticket}" { POST write::upload }
        "/api/v1/skills/{slug}" { GET read::detail, DELETE write::delete }
        "/api/v1/skills/{slug}/file" { GET read::file }
        "/api/v1/skills/{slug}/install" { GET read::install }
        "/api/v1/skills/{slug}/undelete" { POST write::undelete }
        "/api/v1/skills/{slug}/versions" { GET read::versions }
        "/api/v1/skills/{slug}/versions/{version}" { GET read::version, DELETE write::delete_version }
        "/api/v1/skills/{slug}/versions/{version}/restore" { POST write::restore_version }
        "/api/v1/stars/{slug}" { POST write::star, DELETE write::unstar }
    }
}

async fn locate(registry: Data<Registry>) -> Json<Value> {
    Json(json!({ "apiBase": registry.settings.base_url(), "authBase": registry.settings.base_url() }))
}

async fn no_device_flow(registry: Data<Registry>) -> Result<HttpResponse> {
    let hint = format!("make one at {}/account, then run `clawhub login --token TOKEN`", registry.settings.base_url());
    Err(Error::invalid("this registry signs `clawhub` in with a token").hint(hint))
}

async fn whoami(viewer: Viewer) -> Result<Json<Value>> {
    Ok(Json(json!({ "user": { "handle": viewer.actor()?.handle } })))
}

/// The client names its own user unless told otherwise, and that must do for a skill of their team's too.
fn is_owner_as_named(viewer: &Viewer, owner: &Handle, named: Option<&Handle>) -> bool {
    let stands_in = |named: &Handle| {
        viewer.0.as_ref().is_some_and(|actor| actor.handle == *named && (actor.acts_for(owner) || actor.is_admin()))
    };
    named.is_none_or(|named| named == owner || stands_in(named))
}
