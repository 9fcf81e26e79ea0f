//! `registry login` through a browser: the command shows a code, and its user confirms that code while signed in.

use std::net::IpAddr;

use registry_protocol::Hash;
use registry_protocol::api::PendingLogin;
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};

use super::tokens::{self, Kind};
use crate::db::tables::{login, token};
use crate::db::{Only, Text, transact};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::ops::access::Actor;
use crate::registry::Registry;
use crate::text::one_line;
use crate::time::{DAY, HOUR, now};

/// No vowels, so that a code spells nothing, and no letters that pass for digits.
const LETTERS: &[u8; 16] = b"CDFGHJKLMNPRTVWX";
/// With no parent, a token whose label starts so came from here.
const LABEL: &str = "registry login";

pub(crate) async fn begin(registry: &Registry, from: Option<IpAddr>) -> Result<PendingLogin> {
    registry.throttle.attempt(from, None)?;
    let code: String = random::<8>().iter().map(|byte| char::from(LETTERS[usize::from(byte % 16)])).collect();
    let secret = tokens::new_secret();
    transact(&registry.db, async |write| {
        login::Entity::delete_many().filter(login::Column::ExpiresAt.lt(now())).exec(write).await?;
        let row = login::Model {
            code: code.clone(),
            hash: Text(Hash::of(&secret)),
            account: None,
            expires_at: now() + HOUR / 6,
        };
        row.into_active_model().insert(write).await?;
        // The link leaves the code out, so that following one from somebody else is not enough to sign them in.
        Ok(PendingLogin {
            code: format!("{}-{}", &code[..4], &code[4..]),
            url: format!("{}/login/device", registry.settings.base_url()),
            secret,
        })
    })
    .await
}

pub(crate) async fn confirm(registry: &Registry, actor: &Actor, from: Option<IpAddr>, code: &str) -> Result<()> {
    registry.throttle.attempt(from, Some(&format!("SIGNED IN {}", actor.handle)))?;
    let code: String = code.chars().filter(char::is_ascii_alphabetic).collect();
    transact(&registry.db, async |write| {
        let login = login::Entity::find_by_id(code.to_uppercase()).only(write).await?;
        let login = login.filter(|login| login.account.is_none() && now() < login.expires_at);
        let login = login.ok_or_else(|| {
            Error::invalid("no sign-in waits for that code")
                .hint("check it, or run `registry login` again")
                .on_a_page("check it, or run `registry login` again")
        })?;
        login::ActiveModel { account: Set(Some(Text(actor.handle.clone()))), ..login.into() }.update(write).await?;
        Ok(())
    })
    .await
}

/// The token, once, after the user has confirmed.
pub(crate) async fn collect(registry: &Registry, secret: &str, machine: Option<&str>) -> Result<Option<String>> {
    let ended =
        || Error::not_found("the sign-in was not confirmed within ten minutes").hint("run `registry login` again");
    let login =
        login::Entity::find().filter(login::Column::Hash.eq(Text(Hash::of(secret)))).only(registry.db.read()).await?;
    let login = login.filter(|login| now() < login.expires_at).ok_or_else(ended)?;
    let Some(user) = login.account else { return Ok(None) };
    transact(&registry.db, async |write| {
        if login::Entity::delete_by_id(login.code).exec(write).await?.rows_affected == 0 {
            return Err(ended());
        }
        let label = machine.map_or_else(|| LABEL.to_owned(), |machine| format!("{LABEL} on {}", one_line(machine, 64)));
        let token = tokens::issue(write, Kind::Api, &user, &label, 90 * DAY).await?;
        write.audit(&*user, "token.create", &*user, label);
        Ok(Some(token))
    })
    .await
}

/// Ends the actor's token if it came from a sign-in in the browser, but not the tokens that were made with it.
///
/// Any other token was pasted in, and may be in use elsewhere.
pub(crate) async fn sign_out(registry: &Registry, actor: &Actor) -> Result<()> {
    transact(&registry.db, async |write| {
        let token = token::Entity::find_by_id(&actor.token_id).only(write).await?;
        if let Some(token) = token.filter(|token| token.parent.is_none() && token.label.starts_with(LABEL)) {
            write.audit(&actor.handle, "user.sign-out", &actor.handle, format!("{}: {}", token.id, token.label));
            tokens::end(write, token::Column::Id.eq(token.id)).await?;
        }
        Ok(())
    })
    .await
}
