//! Tells another service of held, published and revoked versions, as Standard Webhooks. A message is written in the
//! transaction that makes it true, and stays until it is delivered: at least once, and not always in order.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, NotSet, QueryFilter, QueryOrder, QuerySelect, Set};
use serde_json::json;
use url::Url;

use super::audit;
use crate::db::tables::{outbox, version};
use crate::db::{Write, transact_quietly};
use crate::error::{Error, Result, StartError};
use crate::identity::random;
use crate::outbound::{client_for, root_cause};
use crate::registry::Registry;
use crate::settings::Operations;
use crate::time::{HOUR, now};

/// The waits double from a second to an hour, so this is about three days.
const MOST_ATTEMPTS: i64 = 84;

/// Announces the state that `version` has just been given.
pub(super) async fn announce(registry: &Registry, write: &Write, version: &version::Model) -> Result<()> {
    let (name, number) = (&*version.skill, &*version.version);
    let data = json!({
        "name": name,
        "version": number,
        "publisher": *version.publisher,
        "integrity": *version.integrity,
        "reasons": version.withdrawal.as_ref().map_or_else(|| version.reasons.0.clone(), |it| vec![it.reason.clone()]),
        "url": format!("{}/skills/{name}/{number}", registry.settings.base_url()),
    });
    enqueue(registry, write, &format!("version.{}", *version.state), data).await
}

pub(super) async fn enqueue(registry: &Registry, write: &Write, kind: &str, data: serde_json::Value) -> Result<()> {
    if registry.settings.operations.webhook_url.is_none() {
        return Ok(());
    }
    let body = json!({ "type": kind, "timestamp": jiff::Timestamp::now().to_string(), "data": data });
    let row = outbox::ActiveModel {
        id: NotSet,
        message_id: Set(format!("msg_{}", hex::encode(random::<12>()))),
        body: Set(body.to_string()),
        attempts: Set(0),
        due_at: Set(now()),
    };
    Ok(outbox::Entity::insert(row).exec_without_returning(write).await.map(drop)?)
}

pub(crate) struct WebhookSender {
    client: reqwest::Client,
    url: Url,
    mac: Hmac<sha2::Sha256>,
}

impl WebhookSender {
    pub(crate) fn new(settings: &Operations) -> Result<Option<Self>, StartError> {
        let Some(url) = settings.webhook_url.clone() else { return Ok(None) };
        let mac = Hmac::new_from_slice(&settings.webhook_key()?)
            .map_err(StartError::about("can't use the webhook secret"))?;
        let builder = client_for(&url).timeout(Duration::from_secs(10));
        Ok(Some(Self { client: builder.build().map_err(StartError::about("can't set up TLS"))?, url, mac }))
    }

    /// The cause leaves the URL out, which may hold a secret.
    async fn send(&self, message: &outbox::Model) -> Result<(), String> {
        let (id, time) = (&message.message_id, now() / 1000);
        let signature = self.mac.clone().chain_update(format!("{id}.{time}.{}", message.body)).finalize().into_bytes();
        let request = self.client.post(self.url.clone()).header("content-type", "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", time);
        let request = request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        let status =
            request.body(message.body.clone()).send().await.map_err(|error| root_cause(&error.without_url()))?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }

    pub(crate) async fn deliver(&self, registry: &Registry) -> Result<(), Error> {
        let due = outbox::Entity::find().filter(outbox::Column::DueAt.lte(now())).order_by_asc(outbox::Column::Id);
        for message in due.limit(200).all(registry.db.read()).await? {
            let outcome = self.send(&message).await;
            transact_quietly(&registry.db, async |write| record_attempt(write, message, outcome).await).await?;
        }
        Ok(())
    }
}

async fn record_attempt(write: &Write, message: outbox::Model, outcome: Result<(), String>) -> Result<()> {
    let attempts = message.attempts + 1;
    match outcome {
        Err(cause) if attempts < MOST_ATTEMPTS => {
            tracing::warn!("the webhook {} was not delivered: {cause}", message.message_id);
            let due_at = Set(now() + (500_i64 << attempts.min(20)).min(HOUR));
            outbox::ActiveModel { attempts: Set(attempts), due_at, ..message.into() }.update(write).await?;
            return Ok(());
        }
        Err(_) => write.audit(audit::SERVER, "webhook.give-up", &message.message_id, &message.body),
        Ok(()) => {}
    }
    outbox::Entity::delete_by_id(message.id).exec(write).await?;
    Ok(())
}
