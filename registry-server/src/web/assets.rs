//! The style sheet, the script and the icon, which are built into the binary.

use std::sync::LazyLock;

use actix_web::HttpResponse;
use actix_web::http::header::CACHE_CONTROL;
use actix_web::web::Path;
use registry_protocol::Hash;

use crate::error::{Error, Result};

const ASSETS: &[(&str, &str, &str)] = &[
    ("site.css", "text/css; charset=utf-8", include_str!("../../assets/site.css")),
    ("site.js", "text/javascript; charset=utf-8", include_str!("../../assets/site.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

/// An address that changes with the content, so that browsers can keep it for good.
pub(super) fn url(file: &str) -> String {
    static STAMP: LazyLock<Hash> =
        LazyLock::new(|| Hash::of(ASSETS.iter().map(|(.., text)| *text).collect::<String>()));
    format!("/assets/{file}?{:.8}", *STAMP)
}

pub(super) async fn serve(file: Path<String>) -> Result<HttpResponse> {
    let (_, kind, text) =
        ASSETS.iter().find(|(name, ..)| *name == *file).ok_or_else(|| Error::not_found("there is no such file"))?;
    Ok(HttpResponse::Ok()
        .content_type(*kind)
        .insert_header((CACHE_CONTROL, "public, max-age=31536000, immutable"))
        .body(*text))
}
