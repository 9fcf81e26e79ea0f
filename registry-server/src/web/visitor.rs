//! The browser that asks for a page: its session, the frame around every page, and errors as pages.

use std::net::IpAddr;

use actix_web::body::MessageBody;
use actix_web::cookie::time::Duration;
use actix_web::cookie::{Cookie, SameSite};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, ContentType};
use actix_web::http::{Method, StatusCode};
use actix_web::middleware::Next;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest, HttpResponse, ResponseError};
use askama::Template;
use futures_util::future::LocalBoxFuture;
use registry_protocol::Hash;
use registry_protocol::api::{MirrorStatus, Problem, Role};

use super::{assets, text};
use crate::error::{Error, Result};
use crate::http::errors;
use crate::ops::access::{Actor, Viewer};
use crate::ops::accounts::tokens;
use crate::ops::mirror;
use crate::ops::review::queue;
use crate::registry::Registry;

/// Nothing inline, nothing from another host, and no frames.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";
pub(super) const SESSION: &str = "session";
const NOTICE: &str = "notice";

pub(super) struct Visitor {
    pub(super) registry: Data<Registry>,
    pub(super) request: HttpRequest,
    /// Not public, so that no page can forget that the registry may require a sign-in.
    viewer: Viewer,
    /// Goes in every form. Only this session can know it.
    pub(super) csrf: String,
}

impl FromRequest for Visitor {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let mut visitor = Self::unknown(request);
        Box::pin(async move {
            visitor.check_origin()?;
            visitor.recognise().await?;
            Ok(visitor)
        })
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    title: &'a str,
    body: String,
    section: &'a str,
    user: Option<&'a Actor>,
    /// The queue's length, for a reviewer.
    waiting: Option<u64>,
    notice: Option<String>,
    is_origin: bool,
    /// For those who may read a mirror.
    mirror: Option<MirrorStatus>,
    csrf: &'a str,
    sign_in: String,
}

impl Visitor {
    fn unknown(request: &HttpRequest) -> Self {
        let registry = request.app_data::<Data<Registry>>().expect("the app always has a registry").clone();
        Self { registry, request: request.clone(), viewer: Viewer(None), csrf: String::new() }
    }

    async fn recognise(&mut self) -> Result<()> {
        if let Some(secret) = self.cookie(SESSION) {
            self.viewer = Viewer(tokens::authenticate(&self.registry, tokens::Kind::Session, &secret).await?);
            self.csrf = Hash::of(format!("csrf {secret}")).to_string();
        }
        Ok(())
    }

    /// Browsers say where a form was sent from. This also guards the forms that come before there is a session.
    fn check_origin(&self) -> Result<()> {
        let header = |name: &str| self.request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let is_ours = match (header("sec-fetch-site"), header("origin")) {
            (Some(site), _) => matches!(site, "same-origin" | "none"),
            (None, Some(origin)) => {
                origin == self.registry.settings.base_url()
                    || origin.split_once("://").map(|(_, host)| host) == header("host")
            }
            (None, None) => true,
        };
        if is_ours || self.request.method().is_safe() {
            Ok(())
        } else {
            Err(Error::forbidden("that form was sent from another site"))
        }
    }

    pub(super) fn viewer(&self) -> Result<Viewer> {
        if self.viewer.0.is_some() { Ok(self.viewer.clone()) } else { Viewer::stranger(&self.registry) }
    }

    pub(super) fn actor(&self) -> Result<&Actor> {
        self.viewer.0.as_ref().ok_or_else(|| Error::unauthenticated("you are not signed in"))
    }

    pub(super) fn address(&self) -> Option<IpAddr> {
        crate::http::sender::address(&self.registry.settings.load, &self.request)
    }

    fn is_https(&self) -> bool {
        self.registry.settings.base_url().starts_with("https:")
    }

    /// With the `__Host-` prefix, a neighbouring subdomain can't plant one.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}registry-{name}", if self.is_https() { "__Host-" } else { "" })
    }

    pub(super) fn cookie(&self, name: &str) -> Option<String> {
        self.request.cookie(&self.cookie_name(name)).map(|cookie| cookie.value().to_owned())
    }

    /// An empty value removes the cookie.
    pub(super) fn set_cookie(&self, mut reply: HttpResponse, name: &str, value: &str) -> HttpResponse {
        let lifetime = if value.is_empty() { Duration::ZERO } else { Duration::hours(12) };
        let cookie = Cookie::build(self.cookie_name(name), value).path("/").http_only(true).same_site(SameSite::Lax);
        if let Ok(value) = cookie.secure(self.is_https()).max_age(lifetime).finish().encoded().to_string().parse() {
            reply.headers_mut().append(header::SET_COOKIE, value);
        }
        reply
    }

    /// Goes to a page that says what was just done.
    pub(super) fn done(&self, path: &str, notice: &str) -> HttpResponse {
        self.set_cookie(see(path), NOTICE, notice)
    }

    pub(super) async fn page(&self, title: &str, body: &impl Template) -> Result<HttpResponse> {
        let user = self.viewer.0.as_ref();
        let is_origin = self.registry.mode.mirror_of().is_none();
        let mirror = match self.viewer() {
            Ok(viewer) if !is_origin => mirror::status(&self.registry, &viewer).await.ok(),
            _ => None,
        };
        let waiting = match user.filter(|user| is_origin && user.role >= Role::Reviewer) {
            Some(_) => queue::length(&self.registry, &self.viewer).await.ok(),
            None => None,
        };
        let (path, notice) = (self.request.path(), self.cookie(NOTICE));
        let frame = Frame {
            title,
            body: body.render().map_err(Error::internal)?,
            section: path.split('/').nth(1).unwrap_or_default(),
            user,
            waiting,
            notice: notice.clone(),
            is_origin,
            mirror,
            csrf: &self.csrf,
            sign_in: text::link("/login", &[("next", if path.starts_with("/skills/") { path } else { "" })]),
        };
        let mut reply = HttpResponse::Ok();
        reply.content_type(ContentType::html()).insert_header((header::CONTENT_SECURITY_POLICY, POLICY));
        let reply = reply.body(frame.render().map_err(Error::internal)?);
        Ok(if notice.is_some() { self.set_cookie(reply, NOTICE, "") } else { reply })
    }
}

pub(super) fn see(location: &str) -> HttpResponse {
    HttpResponse::SeeOther().insert_header((header::LOCATION, location)).finish()
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    problem: &'a Problem,
    was_form: bool,
}

async fn explain(request: &HttpRequest, error: &Error) -> Result<HttpResponse> {
    let was_form = request.method() == Method::POST;
    if error.status_code() == StatusCode::UNAUTHORIZED {
        let next = if was_form { "/".to_owned() } else { request.uri().to_string() };
        return Ok(see(&text::link("/login", &[("next", &next)])));
    }
    let mut visitor = Visitor::unknown(request);
    // If the database is what failed, the page is shown as to a stranger.
    drop(visitor.recognise().await);
    let problem = errors::problem(error);
    let mut reply = visitor.page(&problem.title, &ErrorPage { problem: &problem, was_form }).await?;
    *reply.status_mut() = error.status_code();
    Ok(reply)
}

/// Shows errors as pages, everywhere but in the API.
pub(crate) async fn error_pages(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse, actix_web::Error> {
    let reply = next.call(request).await?;
    let path = reply.request().path();
    let is_api =
        ["/v1", "/readyz", "/metrics"].iter().any(|start| path.starts_with(start)) || crate::adapters::answers(path);
    if is_api {
        return Ok(reply.map_into_boxed_body());
    }
    match reply.response().error().and_then(|error| error.as_error::<Error>()).cloned() {
        Some(error) => {
            let page = explain(reply.request(), &error).await?;
            Ok(reply.into_response(page))
        }
        None => Ok(reply.map_into_boxed_body()),
    }
}
