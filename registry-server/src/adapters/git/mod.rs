//! A read-only git address for each skill and collection. It speaks version 0 of git's smart HTTP protocol, which every
//! client does, and always sends the whole of its one commit.

mod objects;
mod repository;

use actix_web::http::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use actix_web::web::{Bytes, Data, Path};
use actix_web::{FromRequest, HttpRequest, HttpResponse, ResponseError};
use base64::prelude::{BASE64_STANDARD, Engine};
use registry_protocol::SkillName;

use super::offer::Offer;
use crate::error::{Error, ErrorKind, Result};
use crate::http::{bearer, files};
use crate::ops::access::Viewer;
use crate::registry::Registry;

const FLUSH: &str = "0000";
const ABILITIES: &str = "multi_ack_detailed shallow no-progress symref=HEAD:refs/heads/main";

fn line(text: &str) -> String {
    format!("{:04x}{text}\n", text.len() + 5)
}

/// Each line of a request, with None for a flush.
fn read_lines(mut body: &str) -> Option<Vec<Option<&str>>> {
    let mut lines = Vec::new();
    while !body.is_empty() {
        let length = usize::from_str_radix(body.get(..4)?, 16).ok()?;
        lines.push(if length == 0 { None } else { Some(body.get(4..length)?.trim_end()) });
        body = body.get(length.max(4)..)?;
    }
    Some(lines)
}

/// Git sends a token as the password. Only these routes take one so, and they change nothing.
async fn viewer(registry: &Registry, request: &HttpRequest) -> Result<Viewer> {
    let header = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
    let Some(encoded) = header.and_then(|header| header.strip_prefix("Basic ")) else {
        return Viewer::extract(request).await;
    };
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap_or_default()).unwrap_or_default();
    bearer::holder_of(registry, pair.split_once(':').map_or("", |(_, password)| password)).await
}

async fn offer(registry: &Registry, request: &HttpRequest, name: &SkillName) -> Result<(Viewer, Offer)> {
    let viewer = viewer(registry, request).await?;
    let offer = match request.match_info().as_str().starts_with("/collections/") {
        true => Offer::collection(registry, &viewer, name).await,
        false => Offer::skill(registry, &viewer, name).await,
    };
    match offer {
        // Git sends no password until it is asked for one. A private name and an unknown one get the same answer.
        Err(error) if error.kind == ErrorKind::NotFound && viewer.0.is_none() => {
            Err(Error::unauthenticated(error.detail))
        }
        offer => Ok((viewer, offer?)),
    }
}

fn asking_for_password(error: Error) -> Result<HttpResponse> {
    if error.kind != ErrorKind::Unauthenticated {
        return Err(error);
    }
    let mut reply = error.error_response();
    reply
        .headers_mut()
        .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"Give a token as the password\""));
    Ok(super::with_text(
        reply,
        &Error::invalid(error.detail).hint("give git a token as the password, with any user name"),
    ))
}

pub(super) async fn refs(
    request: HttpRequest,
    registry: Data<Registry>,
    name: Path<SkillName>,
) -> Result<HttpResponse> {
    let (viewer, offer) = match offer(&registry, &request, &name).await {
        Ok(found) => found,
        Err(error) => return asking_for_password(error),
    };
    if request.query_string() != "service=git-upload-pack" {
        return Err(
            Error::forbidden("this git address can only be cloned and fetched").hint("publish with `registry publish`")
        );
    }
    let id = repository::build(&registry, &viewer, (&name, offer), false).await?.id;
    let refs = line(&format!("{id} HEAD\0{ABILITIES}")) + &line(&format!("{id} refs/heads/main"));
    let body = format!("{}{FLUSH}{refs}{FLUSH}", line("# service=git-upload-pack"));
    Ok(HttpResponse::Ok().content_type("application/x-git-upload-pack-advertisement").body(body))
}

pub(super) async fn upload_pack(
    request: HttpRequest,
    registry: Data<Registry>,
    name: Path<SkillName>,
    body: Bytes,
) -> Result<HttpResponse> {
    let (viewer, offer) = match offer(&registry, &request, &name).await {
        Ok(found) => found,
        Err(error) => return asking_for_password(error),
    };
    let lines = str::from_utf8(&body).ok().and_then(read_lines);
    let lines = lines.ok_or_else(|| Error::invalid("this is not git's request for a pack").hint("clone it afresh"))?;
    let (wishes, rest) = lines.split_at(lines.iter().position(Option::is_none).map_or(lines.len(), |at| at + 1));

    let mut reply = Vec::new();
    // The commit has no parent, so no depth cuts anything off.
    if wishes.iter().flatten().any(|line| line.starts_with("deepen")) {
        reply.extend(FLUSH.bytes());
    }
    if !rest.is_empty() {
        reply.extend(line("NAK").bytes());
    }
    if rest.contains(&Some("done")) {
        let commit = repository::build(&registry, &viewer, (&name, offer), true).await?;
        let mut wanted = wishes.iter().flatten().filter_map(|line| line.strip_prefix("want "));
        if wanted.all(|line| line.starts_with(&commit.id)) {
            reply.extend(commit.pack);
        } else {
            reply = line("ERR only the newest commit can be fetched; try again").into();
        }
    }
    let body = files::in_pieces(&registry.capacity.file_replies, reply)?;
    Ok(HttpResponse::Ok().content_type("application/x-git-upload-pack-result").body(body))
}
