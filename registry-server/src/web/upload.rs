//! Publishing an archive from the browser.

use actix_multipart::Multipart;
use actix_web::HttpResponse;
use askama::Template;
use futures_util::TryStreamExt;
use registry_protocol::Handle;
use registry_protocol::api::{PublishQuery, VersionState};

use super::form::Form;
use super::visitor::Visitor;
use crate::error::{Error, Result};
use crate::ops;
use crate::ops::publish::Arrival;

#[derive(Template)]
#[template(path = "upload.html")]
struct UploadPage<'a> {
    teams: &'a [Handle],
    limit: u64,
    login: String,
    csrf: &'a str,
}

pub(super) async fn form(visitor: Visitor) -> Result<HttpResponse> {
    visitor.registry.mode.require_origin()?;
    let (teams, limit) = (&visitor.actor()?.teams, visitor.registry.policy.limits().total_bytes);
    visitor
        .page(
            "Publish",
            &UploadPage { teams, limit, login: visitor.registry.login_command(None).await?, csrf: &visitor.csrf },
        )
        .await
}

pub(super) async fn receive(visitor: Visitor, mut parts: Multipart) -> Result<HttpResponse> {
    visitor.registry.mode.require_origin()?;
    visitor.actor()?;
    let most = visitor.registry.policy.limits().archive_bytes() as usize;
    let _room = crate::http::body::reserve(&visitor.registry, &visitor.request, most).await?;
    let (mut fields, mut archive) = (Vec::new(), None);
    while let Some(mut part) = parts.try_next().await.map_err(Error::invalid)? {
        let name = part.name().unwrap_or_default().to_owned();
        let limit = if name == "archive" && archive.is_none() { most } else { 1000 };
        let bytes = part.bytes(limit).await.map_err(|_| Error::too_large(limit))?.map_err(Error::invalid)?;
        if limit == most {
            archive = Some(bytes);
        } else if fields.len() < 20 {
            fields.push((name, String::from_utf8_lossy(&bytes).into_owned()));
        }
    }
    let form = Form::checked(visitor, fields)?;
    let archive = archive.filter(|bytes| !bytes.is_empty()).ok_or_else(|| Error::invalid("no archive was chosen"))?;
    let mut query = PublishQuery::default();
    (query.name, query.version, query.owner) =
        (form.optional("name")?, form.optional("version")?, form.optional("owner")?);
    query.private = form.optional("private")?.unwrap_or(false);
    let published =
        ops::publish::publish(&form.visitor.registry, form.visitor.actor()?, &query, Arrival::Archive(archive)).await?;
    let notice = match published.state {
        _ if published.unchanged => "This content was already here.",
        VersionState::Published => "Scanned, signed and published.",
        _ => "Uploaded. It can be installed once a reviewer approves it.",
    };
    Ok(form.visitor.done(&format!("/skills/{}/{}", published.name, published.version), notice))
}
