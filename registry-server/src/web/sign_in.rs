//! The ways in: a password, an invitation, the administrator's link and single sign-on. And `registry login`.

use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, ResponseError};
use askama::Template;
use registry_protocol::Handle;
use serde::Deserialize;

use super::form::Form;
use super::text;
use super::visitor::{SESSION, Stamp, Visitor, local, see};
use crate::error::{Error, Result};
use crate::ops::accounts::tokens::{self, Kind};
use crate::ops::accounts::{device_login, oidc, sessions};

/// The cookie that ties a provider's reply to the browser that asked: a seed, a space, and the page to return to.
const PENDING: &str = "sso";

#[derive(Deserialize)]
pub(super) struct Return {
    #[serde(default)]
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    name: &'a str,
    next: &'a str,
    provider: Option<String>,
    refusal: Option<&'a Error>,
    stamp: &'a Stamp,
}

async fn sign_in_page(visitor: &Visitor, name: &str, next: &str, refusal: Option<&Error>) -> Result<HttpResponse> {
    let provider =
        visitor.registry.settings.oidc.oidc_issuer.as_ref().map(|_| text::link("/login/oidc", &[("next", next)]));
    let mut reply =
        visitor.page("Sign in", &SignInPage { name, next, provider, refusal, stamp: &visitor.stamp }).await?;
    *reply.status_mut() = refusal.map_or(reply.status(), Error::status_code);
    Ok(reply)
}

pub(super) async fn form(visitor: Visitor, query: Query<Return>) -> Result<HttpResponse> {
    sign_in_page(&visitor, "", &query.next, None).await
}

pub(super) async fn with_password(form: Form) -> Result<HttpResponse> {
    let (visitor, name, next) = (&form.visitor, form.text("name"), form.text("next"));
    match sessions::sign_in(&visitor.registry, visitor.address(), name, form.text("password")).await {
        Ok(session) => Ok(visitor.set_cookie(see(local(next)), SESSION, &session)),
        Err(refusal) => sign_in_page(visitor, name, next, Some(&refusal)).await,
    }
}

#[derive(Template)]
#[template(path = "link.html")]
struct LinkPage<'a> {
    handle: Handle,
    stamp: &'a Stamp,
}

pub(super) async fn link(visitor: Visitor, secret: Path<String>) -> Result<HttpResponse> {
    let handle = sessions::holder(&visitor.registry, Kind::Link, &secret).await?;
    visitor.page("Sign in", &LinkPage { handle, stamp: &visitor.stamp }).await
}

pub(super) async fn with_link(form: Form, secret: Path<String>) -> Result<HttpResponse> {
    let visitor = &form.visitor;
    let session = sessions::follow_link(&visitor.registry, &secret).await?;
    Ok(visitor.set_cookie(
        visitor.done("/", "You are signed in as admin. To come back without a link, set a password in your account."),
        SESSION,
        &session,
    ))
}

pub(super) async fn sign_out(form: Form) -> Result<HttpResponse> {
    let actor = form.visitor.actor()?;
    tokens::revoke(&form.visitor.registry, actor, &actor.token_id).await?;
    Ok(form.visitor.set_cookie(see("/"), SESSION, ""))
}

pub(super) async fn to_provider(visitor: Visitor, query: Query<Return>) -> Result<HttpResponse> {
    let (url, seed) = oidc::begin(&visitor.registry).await?;
    Ok(visitor.set_cookie(see(&url), PENDING, &format!("{seed} {}", local(&query.next))))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Callback {
    state: String,
    code: String,
    error: Option<String>,
}

pub(super) async fn from_provider(visitor: Visitor, reply: Query<Callback>) -> Result<HttpResponse> {
    if let Some(error) = &reply.error {
        let code: String = error.chars().filter(|c| c.is_ascii_lowercase() || *c == '_').take(40).collect();
        return Err(Error::forbidden(format!("the provider did not sign you in: `{code}`"))
            .hint("try again, or ask an administrator"));
    }
    let pending = visitor.cookie(PENDING).unwrap_or_default();
    let (seed, next) = pending.split_once(' ').unzip();
    let session = oidc::finish(&visitor.registry, seed, &reply.state, &reply.code).await?;
    let reply = visitor.set_cookie(see(local(next.unwrap_or_default())), PENDING, "");
    Ok(visitor.set_cookie(reply, SESSION, &session))
}

#[derive(Template)]
#[template(path = "invitation.html")]
struct InvitationPage<'a> {
    handle: Handle,
    stamp: &'a Stamp,
}

pub(super) async fn invitation(visitor: Visitor, secret: Path<String>) -> Result<HttpResponse> {
    let handle = sessions::holder(&visitor.registry, Kind::Invitation, &secret).await?;
    visitor.page("Choose a password", &InvitationPage { handle, stamp: &visitor.stamp }).await
}

pub(super) async fn accept_invitation(form: Form, secret: Path<String>) -> Result<HttpResponse> {
    let session = sessions::accept_invitation(&form.visitor.registry, &secret, form.text("password")).await?;
    Ok(form.visitor.set_cookie(
        form.visitor.done("/account", "Your password is set, and you are signed in."),
        SESSION,
        &session,
    ))
}

#[derive(Template)]
#[template(path = "device.html")]
struct DevicePage<'a> {
    handle: &'a Handle,
    stamp: &'a Stamp,
}

pub(super) async fn device(visitor: Visitor) -> Result<HttpResponse> {
    visitor.page("Connect a terminal", &DevicePage { handle: &visitor.actor()?.handle, stamp: &visitor.stamp }).await
}

pub(super) async fn confirm_device(form: Form) -> Result<HttpResponse> {
    device_login::confirm(&form.visitor.registry, form.visitor.actor()?, form.visitor.address(), form.text("code"))
        .await?;
    Ok(form.visitor.done("/account", "The command line is signed in. You can go back to it."))
}
