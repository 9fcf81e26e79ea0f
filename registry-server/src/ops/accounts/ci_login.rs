//! Trades a CI job's OpenID Connect token for one that publishes one skill, briefly.

use std::net::IpAddr;

use openidconnect::core::{CoreIdToken, CoreIdTokenVerifier, CoreJsonWebKeySet};
use openidconnect::{ClientId, IssuerUrl, Nonce};
use registry_protocol::api::{CiLogin, CiToken, PublisherLimits, Scope, TrustedPublisher};
use registry_protocol::{Hash, Provenance, SkillName};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};
use serde_json::Value;
use wildmatch::WildMatch;

use super::tokens::{self, Kind};
use super::trusted_publishers::{self, RISKY_EVENTS};
use super::{oidc, users};
use crate::db::tables::{publisher, token, used_job_token};
use crate::db::{Json, Only, Text, Write, transact};
use crate::error::{Error, Result};
use crate::registry::Registry;
use crate::time::{HOUR, now};

/// The job that GitHub's or GitLab's claims describe, and its repository's lasting id.
fn job_of(claims: &Value) -> Option<(Provenance, Option<String>)> {
    let claim = |names: [&str; 2]| names.iter().find_map(|name| claims[name].as_str()).map(str::to_owned);
    let mut job = Provenance::default();
    job.issuer = claims["iss"].as_str()?.to_owned();
    job.repository = claim(["repository", "project_path"])?;
    // The workflow must be the repository's own: GitLab can run one from another project.
    let file = match claims["workflow_ref"].as_str() {
        Some(file) => file.strip_prefix(&job.repository)?.strip_prefix('/')?,
        None => {
            // It is `HOST/PROJECT//FILE`. For a GitLab below a path, that path comes before the project.
            let base = url::Url::parse(&job.issuer).ok()?.path().trim_matches('/').to_owned();
            let (project, file) = claims["ci_config_ref_uri"].as_str()?.split_once('/')?.1.split_once("//")?;
            if project != job.repository && project != format!("{base}/{}", job.repository) {
                return None;
            }
            file
        }
    };
    let (workflow, git_ref) = file.split_once('@').filter(|(_, git_ref)| git_ref.starts_with("refs/"))?;
    (job.workflow, job.git_ref) = (workflow.to_owned(), git_ref.to_owned());
    (job.commit, job.run) = (claim(["sha", "ci_config_sha"]), claim(["run_id", "pipeline_id"]));
    Some((job, claim(["repository_id", "project_id"])))
}

fn allows(rule: &TrustedPublisher, job: &Provenance, audience: &Value) -> bool {
    let workflow = [job.workflow.as_str(), job.workflow.trim_start_matches(".github/workflows/")];
    rule.issuer == job.issuer
        && (*audience == rule.audience || *audience == serde_json::json!([rule.audience]))
        && rule.repository.eq_ignore_ascii_case(&job.repository)
        && workflow.contains(&rule.workflow.as_str())
        && rule.git_ref.as_ref().is_none_or(|pattern| WildMatch::new(pattern).matches(&job.git_ref))
}

fn check_limits(limits: &PublisherLimits, claims: &Value) -> Result<()> {
    if let Some(event) = claims["event_name"].as_str()
        && RISKY_EVENTS.contains(&event)
        && !limits.allowed_events.iter().any(|allowed| allowed == event)
    {
        return Err(Error::forbidden(format!(
            "a `{event}` job may not publish, since a stranger's pull request can start one"
        ))
        .hint(format!("publish from another event, or add the publisher again with --allow-event {event}")));
    }
    if let Some(wanted) = &limits.environment
        && !claims["environment"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(wanted))
    {
        return Err(Error::forbidden(format!("only a job in the environment `{wanted}` may publish"))
            .hint(format!("give the job `environment: {wanted}`")));
    }
    Ok(())
}

/// A job's token is traded once for each skill, so that one which leaks into a log is spent already.
async fn spend(write: &Write, name: &SkillName, claims: &Value) -> Result<()> {
    let Some(id) = claims["jti"].as_str() else { return Ok(()) };
    let hash = Text(Hash::of(format!("{name} {} {id}", claims["iss"])));
    // Kept a while past its end, since replicas' clocks differ.
    used_job_token::Entity::delete_many()
        .filter(used_job_token::Column::ExpiresAt.lt(now() - HOUR))
        .exec(write)
        .await?;
    if used_job_token::Entity::find_by_id(hash.clone()).only(write).await?.is_some() {
        return Err(refused(format!("it has been used for `{name}` already")));
    }
    let expires_at = claims["exp"].as_f64().map_or(i64::MAX, |seconds| (seconds * 1000.0) as i64);
    used_job_token::Model { hash, expires_at }.into_active_model().insert(write).await?;
    Ok(())
}

async fn fetch<T: serde::de::DeserializeOwned>(url: &str) -> Result<T> {
    let failed = |cause: &dyn std::fmt::Display| Error::unavailable("CI provider", format!("{url}: {cause}"));
    let request = openidconnect::http::Request::get(url).body(Vec::new()).map_err(|error| failed(&error))?;
    serde_json::from_slice(oidc::send(request).await.map_err(|error| failed(&error))?.body())
        .map_err(|error| failed(&error))
}

fn refused(cause: impl std::fmt::Display) -> Error {
    Error::forbidden(format!("the job's token is not valid: {cause}")).hint("get a new one from the CI provider")
}

async fn verify(rule: &TrustedPublisher, token: &str) -> Result<()> {
    // Read as plain JSON, since GitHub's document lacks fields that a sign-in provider must have.
    let provider: Value =
        fetch(&format!("{}/.well-known/openid-configuration", rule.issuer.trim_end_matches('/'))).await?;
    let keys: CoreJsonWebKeySet = fetch(provider["jwks_uri"].as_str().unwrap_or_default()).await?;
    let issuer = IssuerUrl::new(rule.issuer.clone()).map_err(Error::internal)?;
    let verifier = CoreIdTokenVerifier::new_public_client(ClientId::new(rule.audience.clone()), issuer, keys);
    let token: CoreIdToken = token.parse().map_err(refused)?;
    token.claims(&verifier, |_: Option<&Nonce>| Ok(())).map(drop).map_err(refused)
}

pub(crate) async fn trade(
    registry: &Registry,
    from: Option<IpAddr>,
    CiLogin { name, id_token }: &CiLogin,
) -> Result<CiToken> {
    registry.throttle.attempt(from, None)?;
    // Until the token verifies, its claims only choose which rule to check it against.
    let claims = oidc::claims_of(id_token).ok_or_else(|| refused("it is not a JSON Web Token"))?;
    let (job, repository_id) =
        job_of(&claims).ok_or_else(|| refused("it names no workflow of a GitHub or GitLab repository"))?;
    let fits = |row: &publisher::Model| {
        registry.settings.ci_issuer.contains(&row.rule.issuer)
            && allows(&row.rule, &job, &claims["aud"])
            && (row.repository_id.is_none() || row.repository_id == repository_id)
    };
    let unknown = || {
        Error::forbidden(format!("`{name}` doesn't trust {job}, from {} for the audience {}", job.issuer, claims["aud"]))
            .hint(format!("its owner can compare that with `registry publisher list {name}`; a repository that was made anew must be added again"))
    };
    let fitting = trusted_publishers::of(registry.db.read(), name).await?.into_iter().filter(fits);
    let limited = |row: &publisher::Model| check_limits(&trusted_publishers::limits_of(row), &claims);
    let chosen = fitting.min_by_key(|row| limited(row).is_err()).ok_or_else(unknown)?;
    verify(&chosen.rule, id_token).await?;
    limited(&chosen)?;

    transact(&registry.db, async |write| {
        let row = trusted_publishers::of(write, name)
            .await?
            .into_iter()
            .find(|row| row.id == chosen.id && fits(row))
            .ok_or_else(unknown)?;
        if users::find(write, &row.account).await?.disabled {
            return Err(Error::forbidden("the user who added this trusted publisher is disabled")
                .hint("ask an owner to add it again"));
        }
        spend(write, name, &claims).await?;
        let (secret, expires_at) = (tokens::new_secret(), now() + HOUR / 4);
        let token = token::Model {
            scopes: Json(vec![Scope::Read, Scope::Publish]),
            names: Json(vec![name.as_str().parse()?]),
            parent: Some(row.id.clone()),
            provenance: Some(Json(job.clone())),
            ..tokens::row(Kind::Api, &secret, &row.account, "trusted publisher", Some(expires_at))
        };
        write.audit(&*row.account, "token.create", &*row.account, format!("{} for {name}: {job}", token.id));
        token.into_active_model().insert(write).await?;
        publisher::ActiveModel { repository_id: Set(repository_id.clone()), ..row.into() }.update(write).await?;
        Ok(CiToken { token: secret, expires_at })
    })
    .await
}
