//! Remembers each form's reply for an hour, on every replica, so that the same form sent again gets it too.
//!
//! A reply can hold a new token or a session. So it is stored encrypted, under a key that only the form itself gives.

use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use registry_protocol::Hash;
use sea_orm::sea_query::Expr;
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use sha2::{Digest, Sha256};

use crate::db::tables::sent_form;
use crate::db::{Only, Text, transact_quietly};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::registry::Registry;
use crate::time::{HOUR, now};

/// A server that died while carrying a form out holds its repeats up for this long.
const LONGEST_WORK: i64 = HOUR / 60;
const PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct SentForm {
    id: Text<Hash>,
    key: LessSafeKey,
}

impl SentForm {
    /// `content` is all that makes it this form, and must hold a random value.
    pub(crate) fn new(content: &[u8]) -> Result<Self> {
        let secret = Sha256::digest(content);
        let key = UnboundKey::new(&AES_256_GCM, &secret).map_err(Error::internal)?;
        Ok(Self { id: Text(Hash::of(secret)), key: LessSafeKey::new(key) })
    }

    fn decrypt(&self, stored: &str) -> Option<Vec<u8>> {
        let mut bytes = hex::decode(stored).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut()?;
        Some(self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?.to_vec())
    }

    /// The reply that it got before. With None it is now the caller's to carry out, and to [`finish`](Self::finish).
    pub(crate) async fn begin(&self, registry: &Registry) -> Result<Option<Vec<u8>>> {
        loop {
            let earlier = transact_quietly(&registry.db, async |write| {
                sent_form::Entity::delete_many().filter(sent_form::Column::ExpiresAt.lt(now())).exec(write).await?;
                let earlier = sent_form::Entity::find_by_id(self.id.clone()).only(write).await?;
                if earlier.is_none() {
                    let row = sent_form::Model { hash: self.id.clone(), reply: None, expires_at: now() + LONGEST_WORK };
                    row.into_active_model().insert(write).await?;
                }
                Ok::<_, Error>(earlier)
            });
            match earlier.await?.map(|row| row.reply) {
                None => return Ok(None),
                Some(None) => tokio::time::sleep(PAUSE).await,
                Some(Some(reply)) => {
                    return self.decrypt(&reply).map(Some).ok_or_else(|| Error::internal("a form's reply is damaged"));
                }
            }
        }
    }

    /// With no reply, the form changed nothing, and may be tried again.
    pub(crate) async fn finish(&self, registry: &Registry, reply: Option<Vec<u8>>) -> Result<()> {
        transact_quietly(&registry.db, async |write| {
            let Some(mut reply) = reply else {
                return Ok(sent_form::Entity::delete_by_id(self.id.clone()).exec(write).await.map(drop)?);
            };
            let nonce = random::<NONCE_LEN>();
            let sealed =
                self.key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut reply);
            sealed.map_err(Error::internal)?;
            let saved = sent_form::Entity::update_many()
                .col_expr(sent_form::Column::Reply, Expr::value(hex::encode([&nonce[..], &reply].concat())))
                .col_expr(sent_form::Column::ExpiresAt, Expr::value(now() + HOUR));
            Ok(saved.filter(sent_form::Column::Hash.eq(self.id.clone())).exec(write).await.map(drop)?)
        })
        .await
    }
}
