//! A user's own skills, tokens and password.

use actix_web::HttpResponse;
use askama::Template;
use registry_protocol::api::{NewToken, SkillSummary, Token};

use super::form::{Form, parse, together};
use super::text;
use super::visitor::{SESSION, Stamp, Visitor};
use crate::error::Result;
use crate::ops::access::Actor;
use crate::ops::accounts::sessions;
use crate::ops::accounts::tokens::{self, Listed};
use crate::ops::catalog::collections::{self, Obstacle};
use crate::ops::{input, search};

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    user: &'a Actor,
    skills: Vec<SkillSummary>,
    obstacles: Vec<Obstacle>,
    tokens: Vec<Listed>,
    /// A token that was just made.
    secret: Option<String>,
    has_password: Option<bool>,
    login: String,
    stamp: &'a Stamp,
}

pub(super) async fn page(visitor: Visitor) -> Result<HttpResponse> {
    let (registry, user) = (&visitor.registry, visitor.actor()?);
    let page = AccountPage {
        user,
        skills: search::owned(registry, &visitor.viewer()?).await?,
        tokens: tokens::list(registry, user, None).await?,
        secret: visitor.secret(),
        obstacles: collections::obstacles(registry, &visitor.viewer()?, None).await?,
        has_password: sessions::has_password(registry, user).await?,
        login: visitor.registry.login_command(None).await?,
        stamp: &visitor.stamp,
    };
    visitor.page("Account", &page).await
}

async fn revoke_token(form: &Form, id: &str) -> Result<HttpResponse> {
    let (registry, user) = (&form.visitor.registry, form.visitor.actor()?);
    let mut family: Vec<Token> = Vec::new();
    for Listed { token, parent, .. } in tokens::list(registry, user, None).await?.into_iter().rev() {
        if token.id == id || family.iter().any(|known| Some(&known.id) == parent.as_ref()) {
            family.push(token);
        }
    }
    if family.len() > 1 && !form.is_confirmed() {
        let ends = |token: &Token| format!("this also ends `{}` ({}), which was made with it", token.label, token.id);
        let action = format!("Revoke the token {}", family[0].label);
        return form.confirm(&action, &Vec::from_iter(family[1..].iter().map(ends))).await;
    }
    tokens::revoke(registry, user, id).await?;
    Ok(form.visitor.done("/account", "The token is revoked."))
}

pub(super) async fn change_tokens(form: Form) -> Result<HttpResponse> {
    let (registry, user) = (&form.visitor.registry, form.visitor.actor()?);
    if let Some(id) = form.optional::<String>("revoke")? {
        return revoke_token(&form, &id).await;
    }
    let names = form.text("names").split([' ', ',']).filter(|name| !name.is_empty());
    together! {
        label = form.required::<String>("label"),
        scopes = form.all("scope").map(|scope| parse("scope", scope)).collect::<Result<_>>(),
        names = names.map(|name| parse("names", name)).collect::<Result<_>>(),
        days = form.optional("days").and_then(|days| days.map(input::expiry).transpose().and(Ok(days))),
    }
    let mut wanted = NewToken::new(label, scopes);
    (wanted.names, wanted.days) = (names, days);
    form.visitor.done_with_secret("/account", &tokens::create(registry, user, &wanted).await?.secret)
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
