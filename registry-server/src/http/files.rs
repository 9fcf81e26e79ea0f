//! Replies that are files: an archive, one file of a skill, or the audit trail.

use std::sync::Arc;

use actix_web::body::{BoxBody, MessageBody, SizedStream};
use actix_web::http::header::{self, ContentDisposition, ETag, EntityTag, IfNoneMatch};
use actix_web::http::{Method, StatusCode};
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpRequest, HttpResponse, mime};
use futures_util::{TryStreamExt, stream};
use registry_protocol::SkillPath;
use registry_protocol::api::AuditQuery;
use registry_scanner::SkillFile;

use super::replies::Download;
use crate::capacity::Memory;
use crate::error::{Error, Result};
use crate::ops::access::Actor;
use crate::ops::audit;
use crate::ops::catalog::archive::{Archive, Body};
use crate::registry::Registry;

const PIECE_BYTES: usize = 64 << 10;
/// A reply this small goes into the socket's buffer at once, so readers of large ones never keep it waiting.
const LARGEST_UNCOUNTED: u64 = 256 << 10;

/// A reply that was made in memory, in pieces. It keeps its share of memory until the last has been taken, so that
/// readers who stall can't hold more than the whole share between them.
pub(crate) fn in_pieces(share: &Memory, bytes: Vec<u8>) -> Result<BoxBody> {
    let size = bytes.len() as u64;
    if size <= LARGEST_UNCOUNTED {
        return Ok(bytes.boxed());
    }
    let room = share.reserve_now(size)?;
    let pieces = stream::unfold((Bytes::from(bytes), room), |(mut rest, room)| async move {
        let piece = rest.split_to(rest.len().min(PIECE_BYTES));
        if piece.is_empty() { None } else { Some((Ok::<_, Error>(piece), (rest, room))) }
    });
    Ok(SizedStream::new(size, pieces).boxed())
}

/// Sends a canonical zip, unless the reader's cache has it or storage is to send it.
pub(crate) async fn send_archive(request: &HttpRequest, archive: Archive<'_>) -> Result<HttpResponse> {
    let (name, number) = (&*archive.version().skill, &*archive.version().version);
    let tag = EntityTag::new_strong(archive.version().integrity.hash().to_string());
    let is_cached = match request.get_header() {
        Some(IfNoneMatch::Items(cached)) => cached.iter().any(|cached| cached.weak_eq(&tag)),
        other => other.is_some(),
    };
    let mut reply = HttpResponse::Ok();
    reply.insert_header(ETag(tag));
    reply.insert_header((header::CACHE_CONTROL, if archive.is_public() { "no-cache" } else { "no-store" }));
    if is_cached {
        return Ok(reply.status(StatusCode::NOT_MODIFIED).finish());
    }
    let is_download = request.method() == Method::GET;
    if is_download && archive.count_download() {
        reply.extensions_mut().insert(Download(name.clone()));
    }
    let may_redirect = is_download && request.headers().get("prefer").is_none_or(|wish| wish != "no-redirect");
    if may_redirect && let Some(link) = archive.link().await? {
        reply.insert_header((header::CACHE_CONTROL, "no-store")).insert_header((header::LOCATION, link.as_str()));
        return Ok(reply.status(StatusCode::TEMPORARY_REDIRECT).finish());
    }
    reply.content_type("application/zip").insert_header(ContentDisposition::attachment(format!("{name}-{number}.zip")));
    Ok(match archive.body().await? {
        Body::Whole(bytes) => reply.body(bytes),
        Body::Pieces(size, pieces) => reply.body(SizedStream::new(size, pieces)),
    })
}

/// Never by its own type: an SVG or HTML file would run with the reader's session.
pub(crate) fn inert_file(registry: &Registry, path: &SkillPath, file: SkillFile) -> Result<HttpResponse> {
    let mut reply = HttpResponse::Ok();
    if file.text().is_some() {
        reply.content_type(mime::TEXT_PLAIN_UTF_8);
    } else {
        let name = path.file_name().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-', "_");
        reply.content_type(mime::APPLICATION_OCTET_STREAM).insert_header(ContentDisposition::attachment(name));
    }
    Ok(reply.body(in_pieces(&registry.capacity.file_replies, file.bytes)?))
}

pub(crate) async fn audit_csv(registry: Arc<Registry>, actor: &Actor, query: AuditQuery) -> Result<HttpResponse> {
    let rows = audit::export(registry, actor.clone(), query).await?;
    let mut reply = HttpResponse::Ok();
    reply.content_type("text/csv; charset=utf-8").insert_header(ContentDisposition::attachment("audit.csv"));
    Ok(reply.streaming(rows.map_ok(Bytes::from)))
}
