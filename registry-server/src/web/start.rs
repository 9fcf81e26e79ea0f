//! The "Get started" page, and the client's packages.

use actix_web::HttpResponse;
use actix_web::body::SizedStream;
use actix_web::http::header::{ContentDisposition, ContentType};
use actix_web::web::{Data, Path};
use askama::Template;
use tokio_util::io::ReaderStream;

use super::text;
use super::visitor::Visitor;
use crate::error::Result;
use crate::ops::client_packages;
use crate::registry::Registry;

const SYSTEMS: [(&str, &str); 6] = [
    ("aarch64-apple-darwin", "macOS, on Apple silicon"),
    ("x86_64-apple-darwin", "macOS, on Intel"),
    ("x86_64-unknown-linux-gnu", "Linux, on x86-64"),
    ("aarch64-unknown-linux-gnu", "Linux, on Arm"),
    ("x86_64-pc-windows", "Windows, on x86-64, in PowerShell"),
    ("aarch64-pc-windows", "Windows, on Arm, in PowerShell"),
];

#[derive(Template)]
#[template(path = "start.html")]
struct Start<'a> {
    /// Each system, and the line that installs the client there.
    installs: Vec<(&'a str, String)>,
    /// On a mirror, what routes its origin through it.
    trust: Option<String>,
    login: String,
    files: &'a [String],
}

/// It unpacks the program into a folder that is usually on the `PATH`.
fn install_line(url: &str) -> String {
    if url.ends_with(".zip") {
        let (zip, folder) = (r#""$env:TEMP\registry.zip""#, r#""$env:LOCALAPPDATA\Microsoft\WindowsApps""#);
        return format!("curl.exe -fsSL -o {zip} '{url}'; if ($?) {{ tar -xf {zip} -C {folder} registry.exe }}");
    }
    let on_path = r#"export PATH="$HOME/.local/bin:$PATH""#;
    format!("mkdir -p ~/.local/bin && curl -fsSL '{url}' | tar -xzf - -C ~/.local/bin registry && {on_path}")
}

pub(super) async fn page(visitor: Visitor) -> Result<HttpResponse> {
    let registry = &visitor.registry;
    visitor.viewer()?;
    // The other lines need no folder. The error has been logged.
    let files = client_packages::names(registry).await.unwrap_or_default();
    let base = registry.settings.base_url().replace('\'', "%27");
    let installs = SYSTEMS.into_iter().filter_map(|(target, system)| {
        let file = client_packages::newest_archive(&files, target)?;
        Some((system, install_line(&format!("{base}/start/{file}"))))
    });
    let page = Start {
        installs: installs.collect(),
        trust: if registry.mode.mirror_of().is_some() { Some(registry.trust_command().await?) } else { None },
        login: registry.login_command(None).await?,
        files: &files,
    };
    visitor.page("Get started", &page).await
}

pub(super) async fn download(registry: Data<Registry>, name: Path<String>) -> Result<HttpResponse> {
    let (file, size) = client_packages::open(&registry, &name).await?;
    let mut reply = HttpResponse::Ok();
    reply.content_type(ContentType::octet_stream()).insert_header(ContentDisposition::attachment(name.as_str()));
    Ok(reply.body(SizedStream::new(size, ReaderStream::with_capacity(file, 64 << 10))))
}
