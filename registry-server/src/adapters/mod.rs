//! Other clients' protocols. Each is a face over the same operations as the native API, and gives out only what is
//! [`Installable`](crate::ops::catalog::installable::Installable).

mod clawhub;
mod discovery;
mod files_index;
mod git;
mod marketplace;
mod offer;

use actix_web::HttpResponse;
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{CONTENT_TYPE, HeaderValue};
use actix_web::middleware::Next;
use registry_protocol::api::SkillSummary;
use registry_protocol::{Severity, Version, visible};

use crate::error::{Error, ErrorKind};
use crate::http::{Routes, routes};
use crate::settings::{Settings, is_loopback};

const MOST_FINDINGS: usize = 30;

pub(crate) fn routes() -> Routes {
    let mut routes: Routes = routes! {
        "/.well-known/agent-skills/index.json" { GET discovery::everything }
        "/skills/{name}/.well-known/agent-skills/index.json" { GET discovery::skill }
        "/skills/{name}/{version}/.well-known/agent-skills/index.json" { GET discovery::version }
        "/collections/{name}/.well-known/agent-skills/index.json" { GET discovery::collection }
        "/skills/{name}/.well-known/skills/index.json" { GET files_index::skill }
        "/skills/{name}/.well-known/skills/{skill}/{path:.+}" { GET files_index::skill_file }
        "/collections/{name}/.well-known/skills/index.json" { GET files_index::collection }
        "/collections/{name}/.well-known/skills/{skill}/{path:.+}" { GET files_index::collection_file }
        "/skills/{name}.git/info/refs" { GET git::refs }
        "/skills/{name}.git/git-upload-pack" { POST git::upload_pack }
        "/collections/{name}.git/info/refs" { GET git::refs }
        "/collections/{name}.git/git-upload-pack" { POST git::upload_pack }
        "/marketplace.json" { GET marketplace::catalog }
        "/api/plugins/{name}/{version}/plugin.zip" { GET marketplace::plugin }
    };
    routes.extend(clawhub::routes());
    routes
}

pub(crate) fn answers(path: &str) -> bool {
    // A skill may have a file below a `.well-known` of its own.
    let is_discovery = path.split('/').take(5).any(|part| part == ".well-known");
    let is_git = path.split('/').nth(2).is_some_and(|name| name.ends_with(".git"));
    path.starts_with("/api/") || is_discovery || is_git || path == "/marketplace.json"
}

/// How each client installs a version, or why it can't.
pub(crate) fn commands(
    settings: &Settings,
    skill: &SkillSummary,
    number: &Version,
    obstacle: Option<&'static str>,
) -> Vec<(&'static str, Result<String, &'static str>)> {
    let (url, name, is_latest) = (settings.base_url(), &skill.name, skill.version.as_ref() == Some(number));
    let (flag, part) =
        if is_latest { Default::default() } else { (format!(" --version {number}"), format!("/{number}")) };
    let closed = (skill.private || settings.require_sign_in).then_some("it can't sign in");
    let plugin = format!(
        "claude plugin marketplace add {url}/marketplace.json && claude plugin install {name}@{}",
        marketplace::name(settings)
    );
    let only_latest = (!is_latest).then_some("it is offered only the latest version");
    let no_plugin = match &settings.public_url {
        Some(url) if url.scheme() != "https" || is_loopback(url) => {
            Some("it takes plugins only over HTTPS, from another machine")
        }
        _ if marketplace::is_reserved(name) => Some("it keeps this name for Anthropic's own plugins"),
        _ => only_latest,
    };
    let unless = |cause: Option<&'static str>, command| cause.map_or(Ok(command), Err);
    let git = format!("{url}/skills/{name}.git");
    let codex =
        format!("codex plugin marketplace add {git} && codex plugin add {name}@{}", marketplace::name_for(name));
    let opencode = format!(r#""skills": {{ "urls": ["{url}/skills/{name}/.well-known/skills/"] }}"#);
    vec![
        ("clawhub", Ok(format!("CLAWHUB_REGISTRY={url} npx clawhub install {name}{flag}"))),
        ("skills", unless(closed.or(obstacle), format!("npx skills add {url}/skills/{name}{part}"))),
        ("Claude Code", unless(no_plugin, plugin)),
        ("Codex", unless(only_latest, codex)),
        ("Gemini CLI", unless(only_latest, format!("gemini skills install {git} --path skills"))),
        ("opencode, in opencode.json", unless(closed.or(only_latest), opencode)),
    ]
}

fn as_text(error: &Error) -> String {
    let findings: Vec<_> = error.findings.iter().filter(|finding| finding.severity == Severity::Block).collect();
    let mut lines = vec![error.detail.clone()];
    lines.extend(findings.iter().take(MOST_FINDINGS).map(|finding| {
        let (place, message) = (finding.location(), finding.message.trim_end_matches('.'));
        format!("  {} {place}: {message}. {}", finding.rule, finding.remedy)
    }));
    if findings.len() > MOST_FINDINGS {
        lines.push("  and more; `registry scan` lists them all".to_owned());
    }
    lines.extend(error.hint.as_ref().map(|hint| match error.kind {
        ErrorKind::Unauthenticated => {
            "hint: sign in with `clawhub login --token TOKEN`; make a token on your account page".to_owned()
        }
        _ => format!("hint: {hint}"),
    }));
    lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n")
}

/// These clients print a reply's body as it is.
pub(crate) async fn plain_errors(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse, actix_web::Error> {
    let (request, reply) = next.call(request).await?.map_into_boxed_body().into_parts();
    let reply = match reply.error().and_then(|error| error.as_error::<Error>()).cloned() {
        Some(error) if answers(request.path()) => with_text(reply, &error),
        _ => reply,
    };
    Ok(ServiceResponse::new(request, reply))
}

pub(crate) fn with_text(mut reply: HttpResponse, error: &Error) -> HttpResponse {
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply.set_body(as_text(error).boxed())
}
