//! A user's own skills, tokens and password.

use actix_web::HttpResponse;
use askama::Template;
use registry_protocol::api::{NewToken, SkillSummary, Token};

use super::form::Form;
use super::text;
use super::visitor::{SESSION, Visitor};
use crate::error::Result;
use crate::ops::access::Actor;
use crate::ops::accounts::{sessions, tokens};
use crate::ops::search;

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    user: &'a Actor,
    skills: Vec<SkillSummary>,
    tokens: Vec<Token>,
    /// A token that was just made.
    secret: Option<String>,
    has_password: Option<bool>,
    login: String,
    csrf: &'a str,
}

async fn show(visitor: &Visitor, secret: Option<String>) -> Result<HttpResponse> {
    let (registry, user) = (&visitor.registry, visitor.actor()?);
    let page = AccountPage {
        user,
        skills: search::owned(registry, &visitor.viewer()?).await?,
        tokens: tokens::list(registry, user, None).await?,
        secret,
        has_password: sessions::has_password(registry, user).await?,
        login: visitor.registry.login_command(None).await?,
        csrf: &visitor.csrf,
    };
    visitor.page("Account", &page).await
}

pub(super) async fn page(visitor: Visitor) -> Result<HttpResponse> {
    show(&visitor, None).await
}

pub(super) async fn change_tokens(form: Form) -> Result<HttpResponse> {
    let (registry, user) = (&form.visitor.registry, form.visitor.actor()?);
    if let Some(id) = form.optional::<String>("revoke")? {
        tokens::revoke(registry, user, &id).await?;
        return Ok(form.visitor.done("/account", "The token is revoked."));
    }
    let mut wanted = NewToken::new(form.text("label"), form.all("scope").map(str::parse).collect::<Result<_, _>>()?);
    let names = form.text("names").split([' ', ',']).filter(|name| !name.is_empty());
    (wanted.names, wanted.days) = (names.map(str::parse).collect::<Result<_, _>>()?, form.optional("days")?);
    show(&form.visitor, tokens::create(registry, user, &wanted).await?.secret).await
}

pub(super) async fn change_password(form: Form) -> Result<HttpResponse> {
    let visitor = &form.visitor;
    let session = sessions::change_password(
        &visitor.registry,
        visitor.actor()?,
        visitor.address(),
        form.text("current"),
        form.text("password"),
    )
    .await?;
    Ok(visitor.set_cookie(
        visitor.done("/account", "Your password is set. Your other browsers are signed out."),
        SESSION,
        &session,
    ))
}
