//! Publishing an archive from the browser.

use actix_multipart::Multipart;
use actix_web::HttpResponse;
use actix_web::web::Bytes;
use askama::Template;
use futures_util::TryStreamExt;
use registry_protocol::api::{PublishQuery, VersionState};
use registry_protocol::{Hash, complete_version};

use super::form::{Form, together};
use super::visitor::{Stamp, Visitor};
use super::{repeats, text};
use crate::error::{Error, Result};
use crate::ops;
use crate::ops::access::Actor;
use crate::ops::publish::Arrival;

#[derive(Template)]
#[template(path = "upload.html")]
struct UploadPage<'a> {
    me: &'a Actor,
    limit: u64,
    login: String,
    stamp: &'a Stamp,
}

pub(super) async fn form(visitor: Visitor) -> Result<HttpResponse> {
    visitor.registry.mode.require_origin()?;
    let (me, limit) = (visitor.actor()?, visitor.registry.policy.limits().total_bytes);
    visitor
        .page(
            "Publish",
            &UploadPage { me, limit, login: visitor.registry.login_command(None).await?, stamp: &visitor.stamp },
        )
        .await
}

pub(super) async fn receive(visitor: Visitor, mut parts: Multipart) -> Result<HttpResponse> {
    visitor.registry.mode.require_origin()?;
    visitor.actor()?;
    let most = visitor.registry.policy.limits().archive_bytes() as usize;
    let room = crate::http::body::reserve(&visitor.registry, &visitor.request, most).await?;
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
    together! {
        archive = archive.filter(|bytes| !bytes.is_empty()).ok_or_else(|| Error::invalid("no archive was chosen")),
        name = form.optional("name"),
        version = form.optional::<String>("version").and_then(check_version),
        owner = form.optional("owner"),
        private = form.optional("private"),
    }
    let mut query = PublishQuery::default();
    (query.name, query.version, query.owner, query.private) = (name, version, owner, private.unwrap_or(false));
    let hash = Hash::of(&archive);
    let work = async move |form: &Form| {
        let _room = room;
        publish(form, &query, archive).await
    };
    repeats::upload_once(form, hash, work).await
}

fn check_version(typed: Option<String>) -> Result<Option<String>> {
    match typed.as_deref().map(complete_version) {
        Some(Err(error)) => Err(Error::invalid(format!("Version: {error}"))),
        _ => Ok(typed),
    }
}

async fn publish(form: &Form, query: &PublishQuery, archive: Bytes) -> Result<HttpResponse> {
    let published =
        ops::publish::publish(&form.visitor.registry, form.visitor.actor()?, query, Arrival::Archive(archive)).await?;
    let notice = match published.state {
        _ if published.unchanged => "This content was already here.",
        VersionState::Published => "Scanned, signed and published.",
        _ => "Uploaded. It can be installed once a reviewer approves it.",
    };
    Ok(form.visitor.done(&format!("/skills/{}/{}", published.name, published.version), notice))
}
