//! Signing in through an OpenID Connect provider, by the code flow with PKCE.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    TokenResponse,
};
use registry_protocol::api::Role;
use registry_protocol::{Handle, Hash};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};
use serde_json::Value;

use super::oidc_claims::Claims;
use super::{sessions, users};
use crate::db::tables::{account, membership};
use crate::db::{Only, Text, Write, transact, transact_quietly};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::ops::audit;
use crate::outbound::client_for;
use crate::registry::Registry;
use crate::settings::Oidc;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

fn failed(cause: impl std::error::Error) -> Error {
    let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |error| error.source());
    Error::unavailable("sign-in provider", causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

/// A token's claims, unverified.
pub(super) fn claims_of(token: &str) -> Option<Value> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}

pub(super) async fn send(request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    let request = reqwest::Request::try_from(request)?;
    let client = client_for(request.url()).timeout(Duration::from_secs(10)).build()?;
    let reply = client.execute(request).await?;
    let (status, headers) = (reply.status(), reply.headers().clone());
    let mut response = HttpResponse::new(reply.bytes().await?.into());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// Discovered for each sign-in, which is rare, so that the provider's new keys are always known.
async fn discover(registry: &Registry) -> Result<Client> {
    let oidc = &registry.settings.oidc;
    let (issuer, id) = oidc
        .oidc_issuer
        .clone()
        .zip(oidc.oidc_client_id.clone())
        .ok_or_else(|| Error::not_found("single sign-on is not set up"))?;
    let metadata =
        CoreProviderMetadata::discover_async(IssuerUrl::new(issuer).map_err(failed)?, &send).await.map_err(failed)?;
    let callback = RedirectUrl::new(format!("{}/login/oidc/callback", registry.settings.base_url())).map_err(failed)?;
    let secret = oidc.client_secret().map_err(failed)?.map(ClientSecret::new);
    Ok(CoreClient::from_provider_metadata(metadata, ClientId::new(id), secret).set_redirect_uri(callback))
}

/// The state, the nonce and the PKCE verifier all come from one seed, which only the browser keeps.
fn derive(seed: &str, purpose: &str) -> String {
    Hash::of(format!("{purpose} {seed}")).to_string()
}

/// The provider's page to send the browser to, and a seed for it to bring back.
pub(crate) async fn begin(registry: &Registry) -> Result<(String, String)> {
    let seed = hex::encode(random::<32>());
    let (state, nonce) = (CsrfToken::new(derive(&seed, "state")), Nonce::new(derive(&seed, "nonce")));
    let challenge = PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(derive(&seed, "pkce")));
    let client = discover(registry).await?;
    let request = client
        .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
        .set_pkce_challenge(challenge);
    let (url, ..) = request.add_scopes(registry.settings.oidc.oidc_scopes.iter().cloned().map(Scope::new)).url();
    Ok((url.into(), seed))
}

/// Gives a session's secret.
pub(crate) async fn finish(registry: &Registry, seed: Option<&str>, state: &str, code: &str) -> Result<String> {
    let seed = seed.filter(|seed| derive(seed, "state") == state);
    let seed = seed.ok_or_else(|| {
        Error::invalid("this sign-in was not started in this browser, or took too long").hint("sign in again")
    })?;
    let client = discover(registry).await?;
    let exchange = client.exchange_code(AuthorizationCode::new(code.to_owned())).map_err(failed)?;
    let reply = exchange
        .set_pkce_verifier(PkceCodeVerifier::new(derive(seed, "pkce")))
        .request_async(&send)
        .await
        .map_err(failed)?;
    let token = reply.id_token().ok_or_else(|| Error::unavailable("sign-in provider", "it sent no ID token"))?;
    // Zitadel names its project as a further audience. The token must still have been issued to this registry.
    let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
    let verified = token.claims(&verifier, &Nonce::new(derive(seed, "nonce"))).map_err(failed)?;
    if verified.authorized_party().map_or(verified.audiences().len() > 1, |party| party != client.client_id()) {
        return Err(Error::unavailable("sign-in provider", "its ID token was issued to another client"));
    }
    let subject = format!("{} {}", verified.issuer().as_str(), verified.subject().as_str());

    // The operator names the groups claim, so the verified token is read again as plain JSON.
    let mut claims = claims_of(&token.to_string()).ok_or_else(|| Error::internal("a verified token has no claims"))?;
    let oidc = &registry.settings.oidc;
    if let Some(url) = client.user_info_url()
        && (claims[&oidc.oidc_groups_claim].is_null()
            || (!oidc.oidc_require_domain.is_empty() && !Claims { values: &claims, oidc }.has_verified_address()))
    {
        let request = openidconnect::http::Request::get(url.as_str())
            .header("authorization", format!("Bearer {}", reply.access_token().secret()));
        let info = send(request.body(Vec::new()).map_err(failed)?).await.map_err(failed)?;
        let info: serde_json::Map<String, Value> = serde_json::from_slice(info.body()).map_err(failed)?;
        if info.get("sub") != Some(&claims["sub"]) {
            return Err(Error::unavailable("sign-in provider", "its user info is not about the token's subject"));
        }
        // That one address is verified says nothing of another.
        if info.get("email").is_some_and(|address| *address != claims["email"]) {
            (claims["email_verified"], claims["xms_edov"]) = (Value::Null, Value::Null);
        }
        for (name, value) in info {
            claims[name] = value;
        }
    }
    let person = Claims { values: &claims, oidc };
    person.check_admitted()?;

    transact(&registry.db, async |write| {
        let user = find_or_add(write, subject, &claims).await?;
        if user.disabled {
            return Err(Error::forbidden("your account is disabled").hint("ask an administrator"));
        }
        let handle = user.handle.0.clone();
        if person.are_groups_left_out() {
            tracing::warn!(
                "the provider left out the groups of {handle}, who has too many, so their role and teams stay"
            );
        } else {
            follow_groups(write, oidc, user, &person).await?;
        }
        sessions::start(write, &handle, "single sign-on").await
    })
    .await
}

/// Users are matched by issuer and subject alone. A name or an address is never proof of an existing account.
async fn find_or_add(write: &Write, subject: String, claims: &Value) -> Result<account::Model> {
    if let Some(user) = account::Entity::find().filter(account::Column::OidcSubject.eq(&subject)).only(write).await? {
        return Ok(user);
    }
    let names = ["preferred_username", "email", "name"]
        .into_iter()
        .filter_map(|claim| claims[claim].as_str()?.split('@').next());
    let name = names
        .chain(["user"])
        .find_map(|name| Handle::from_title(&deunicode::deunicode(name)))
        .ok_or_else(|| Error::internal("`user` is a handle"))?;
    let is_taken = account::Entity::find_by_id(Text(name.clone())).only(write).await?.is_some();
    let handle = if is_taken {
        format!("{}-{}", format!("{name:.50}").trim_end_matches('-'), &Hash::of(&subject).to_string()[..6]).parse()?
    } else {
        name
    };
    let user = users::insert(write, &handle, Role::Member, false).await?;
    write.audit(audit::SERVER, "user.add", &handle, &subject);
    Ok(account::ActiveModel { oidc_subject: Set(Some(subject)), ..user.into() }.update(write).await?)
}

/// Memberships that a person added stay, whatever the groups say.
async fn follow_groups(write: &Write, oidc: &Oidc, user: account::Model, person: &Claims<'_>) -> Result<()> {
    let is_in = |group: &String| person.is_in(group);
    let handle = user.handle.clone();
    let role =
        oidc.oidc_role.iter().filter(|(group, _)| is_in(group)).map(|(_, role)| *role).max().unwrap_or(Role::Member);
    if !oidc.oidc_role.is_empty() && role != *user.role {
        write.audit(audit::SERVER, "user.role", &*handle, format!("{} -> {role}", *user.role));
        account::ActiveModel { role: Set(Text(role)), ..user.into() }.update(write).await?;
    }

    let wanted: std::collections::BTreeSet<_> =
        oidc.oidc_team.iter().filter(|(group, _)| is_in(group)).map(|(_, team)| team).collect();
    let current = membership::Entity::find().filter(membership::Column::Member.eq(handle.clone())).all(write).await?;
    for row in current.iter().filter(|row| row.from_oidc && !wanted.contains(&*row.team)) {
        membership::Entity::delete_by_id((handle.clone(), row.team.clone())).exec(write).await?;
        write.audit(audit::SERVER, "team.leave", &*row.team, &*handle);
    }
    for team in wanted.into_iter().filter(|team| current.iter().all(|row| *row.team != **team)) {
        if account::Entity::find_by_id(Text(team.clone())).only(write).await?.is_some_and(|account| account.is_team) {
            let row = membership::Model {
                member: handle.clone(),
                team: Text(team.clone()),
                is_owner: false,
                from_oidc: true,
            };
            row.into_active_model().insert(write).await?;
            write.audit(audit::SERVER, "team.join", team, format!("{} as a publisher", *handle));
        }
    }
    Ok(())
}

/// Makes the teams that groups are mapped to, before any user can take their names.
pub(crate) async fn create_teams(registry: &Registry) -> Result<()> {
    transact_quietly(&registry.db, async |write| {
        for (_, team) in &registry.settings.oidc.oidc_team {
            if !account::Entity::find_by_id(Text(team.clone()))
                .only(write)
                .await?
                .is_some_and(|account| account.is_team)
            {
                users::insert(write, team, Role::Member, true).await?;
                write.audit(audit::SERVER, "team.create", team, "");
            }
        }
        Ok(())
    })
    .await
}
