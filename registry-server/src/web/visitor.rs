//! The browser that asks for a page: its session, its cookies, and the frame around every page.

use std::net::IpAddr;

use actix_web::cookie::time::Duration;
use actix_web::cookie::{Cookie, SameSite};
use actix_web::dev::Payload;
use actix_web::http::header::{self, ContentType};
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest, HttpResponse};
use askama::Template;
use futures_util::future::LocalBoxFuture;
use registry_protocol::Hash;
use registry_protocol::api::{MirrorStatus, Role};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::{Position, Url};

use super::{assets, text};
use crate::error::{Error, Result};
use crate::http::{files, root};
use crate::identity::random;
use crate::ops::access::{Actor, Viewer};
use crate::ops::accounts::tokens;
use crate::ops::review::queue;
use crate::ops::{audit, mirror};
use crate::registry::Registry;

/// Nothing inline, nothing from another host, and no frames.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";
pub(super) const SESSION: &str = "session";
const NOTICE: &str = "notice";
/// Carries a new token or link to the page that shows it once.
const SECRET: &str = "secret";

pub(super) struct Visitor {
    pub(super) registry: Data<Registry>,
    pub(super) request: HttpRequest,
    /// Not public, so that no page can forget that the registry may require a sign-in.
    viewer: Viewer,
    pub(super) stamp: Stamp,
}

/// Goes in every form, through `parts::stamp`.
#[derive(Default)]
pub(super) struct Stamp {
    /// Only this session can know it.
    pub(super) csrf: String,
    /// The last audit entry before anything on the page was read.
    pub(super) seen: i64,
}

impl Stamp {
    /// New for each form that is shown, so that only a repeat has the same content.
    pub(super) fn form_id(&self) -> String {
        hex::encode(random::<16>())
    }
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
    has_fleet: bool,
    /// For those who may read a mirror.
    mirror: Option<MirrorStatus>,
    stamp: &'a Stamp,
    sign_in: String,
}

impl Visitor {
    pub(super) fn unknown(request: &HttpRequest) -> Self {
        let registry = request.app_data::<Data<Registry>>().expect("the app always has a registry").clone();
        Self { registry, request: request.clone(), viewer: Viewer(None), stamp: Stamp::default() }
    }

    pub(super) async fn recognise(&mut self) -> Result<()> {
        if let Some(secret) = self.cookie(SESSION) {
            self.viewer = Viewer(tokens::authenticate(&self.registry, tokens::Kind::Session, &secret).await?);
            let csrf = Hash::of(format!("csrf {secret}")).to_string();
            self.stamp = Stamp { csrf, seen: audit::last_id(&self.registry).await? };
        }
        Ok(())
    }

    /// For a form: operations then refuse it if what it showed has changed since that audit entry.
    pub(super) fn has_seen(&mut self, entry: Option<i64>) {
        if let Some(actor) = &mut self.viewer.0 {
            actor.seen = entry;
        }
    }

    /// The page that a form was sent from, without the root.
    pub(super) fn referrer(&self) -> Option<String> {
        let url = Url::parse(self.request.headers().get(header::REFERER)?.to_str().ok()?).ok()?;
        root::within(&url[Position::BeforePath..Position::AfterQuery]).map(|path| local(&path).to_owned())
    }

    /// Browsers say where a form was sent from. This also guards the forms that come before there is a session.
    fn check_origin(&self) -> Result<()> {
        let header = |name: &str| self.request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let is_ours = match (header("sec-fetch-site"), header("origin")) {
            (Some(site), _) => matches!(site, "same-origin" | "none"),
            (None, Some(origin)) => {
                self.registry.settings.base_url().strip_suffix(root::path()) == Some(origin)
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

    /// With the `__Host-` prefix, a neighbouring subdomain can't plant one. Browsers allow it only for a whole host.
    fn cookie_name(&self, name: &str) -> String {
        let prefix = match (self.is_https(), root::path()) {
            (false, _) => "",
            (true, "") => "__Host-",
            (true, _) => "__Secure-",
        };
        format!("{prefix}registry-{name}")
    }

    pub(super) fn cookie(&self, name: &str) -> Option<String> {
        self.request.cookie(&self.cookie_name(name)).map(|cookie| cookie.value().to_owned())
    }

    /// An empty value removes the cookie.
    pub(super) fn set_cookie(&self, mut reply: HttpResponse, name: &str, value: &str) -> HttpResponse {
        let lifetime = if value.is_empty() { Duration::ZERO } else { Duration::hours(12) };
        let path = if root::path().is_empty() { "/" } else { root::path() };
        let cookie = Cookie::build(self.cookie_name(name), value).path(path).http_only(true).same_site(SameSite::Lax);
        if let Ok(value) = cookie.secure(self.is_https()).max_age(lifetime).finish().encoded().to_string().parse() {
            reply.headers_mut().append(header::SET_COOKIE, value);
        }
        reply
    }

    /// Goes to a page that says what was just done.
    pub(super) fn done(&self, path: &str, notice: &str) -> HttpResponse {
        self.set_cookie(see(path), NOTICE, notice)
    }

    /// Goes to a page that shows `secret`, once. It gets it from [`secret`](Self::secret).
    pub(super) fn done_with_secret(&self, path: &str, secret: &impl Serialize) -> Result<HttpResponse> {
        Ok(self.set_cookie(see(path), SECRET, &serde_json::to_string(secret).map_err(Error::internal)?))
    }

    pub(super) fn secret<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&self.cookie(SECRET)?).ok()
    }

    /// Signing in returns to this page, unless it is itself a way in.
    fn sign_in_link(&self) -> String {
        let (path, here) = (self.request.path(), self.request.uri().to_string());
        let is_way_in = path.starts_with("/login") || path.starts_with("/invitation");
        match path {
            "/login" => here,
            _ if is_way_in || !self.request.method().is_safe() => "/login".to_owned(),
            _ => text::link("/login", &[("next", &here)]),
        }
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
        let path = self.request.path();
        let frame = Frame {
            title,
            body: body.render().map_err(Error::internal)?,
            section: path.split('/').nth(1).unwrap_or_default(),
            user,
            waiting,
            notice: self.cookie(NOTICE),
            is_origin,
            has_fleet: self.registry.settings.fleet.is_on,
            mirror,
            stamp: &self.stamp,
            sign_in: self.sign_in_link(),
        };
        let mut reply = HttpResponse::Ok();
        reply.content_type(ContentType::html()).insert_header((header::CONTENT_SECURITY_POLICY, POLICY));
        let reply = reply.body(files::in_pieces(
            &self.registry.capacity.page_replies,
            frame.render().map_err(Error::internal)?.into_bytes(),
        )?);
        let shown = [NOTICE, SECRET].into_iter().filter(|name| self.cookie(name).is_some());
        Ok(shown.fold(reply, |reply, name| self.set_cookie(reply, name, "")))
    }
}

/// Redirects to one of our paths, or to a whole URL.
pub(super) fn see(location: &str) -> HttpResponse {
    let root = if location.starts_with('/') { root::path() } else { "" };
    HttpResponse::SeeOther().insert_header((header::LOCATION, format!("{root}{location}"))).finish()
}

/// A path on this site. To a browser, `//host` and `/\host` are other sites.
pub(super) fn local(path: &str) -> &str {
    let is_local = path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_local { path } else { "/" }
}
