//! Request bodies: none may trickle in, and an upload waits for memory before it is read.

use std::io;
use std::time::{Duration, Instant};

use actix_web::dev::{self, ServiceRequest};
use actix_web::error::PayloadError;
use actix_web::http::header::ContentLength;
use actix_web::web::{Bytes, Payload};
use actix_web::{HttpMessage, HttpRequest};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;

use crate::error::{Error, Result};
use crate::registry::Registry;

/// In bytes a second.
const SLOWEST: f64 = 16_384.0;

/// Time spent waiting for the client uses its patience up, and bytes that arrive earn it back.
pub(crate) fn watch(request: &mut ServiceRequest, patience: Duration) {
    let payload = request.take_payload();
    if matches!(payload, dev::Payload::None) {
        return;
    }
    let pieces = stream::try_unfold((payload, patience), move |(mut payload, left)| async move {
        let (start, too_slow) =
            (Instant::now(), |_| PayloadError::Io(io::Error::other("the request arrived too slowly")));
        let Some(piece) = tokio::time::timeout(left, payload.try_next()).await.map_err(too_slow)?? else {
            return Ok(None);
        };
        let left = left.saturating_sub(start.elapsed()) + Duration::from_secs_f64(piece.len() as f64 / SLOWEST);
        Ok(Some((piece, (payload, left.min(patience)))))
    });
    request.set_payload(dev::Payload::Stream { payload: pieces.fuse().boxed_local() });
}

/// Refuses a body that says that it is longer than `most`, and otherwise waits until there is room for it.
pub(crate) async fn reserve(
    registry: &Registry,
    request: &HttpRequest,
    most: usize,
) -> Result<(usize, OwnedSemaphorePermit)> {
    let length = request.get_header::<ContentLength>().map_or(most, |length| *length);
    if length > most {
        return Err(Error::too_large(most));
    }
    Ok((length, registry.capacity.uploads.reserve(length as u64).await?))
}

/// Keep the permit for as long as the bytes.
pub(crate) async fn upload(
    registry: &Registry,
    request: &HttpRequest,
    mut body: Payload,
    most: usize,
) -> Result<(Bytes, OwnedSemaphorePermit)> {
    let (length, room) = reserve(registry, request, most).await?;
    let mut bytes = Vec::with_capacity(length);
    while let Some(piece) = body.try_next().await.map_err(Error::invalid)? {
        if bytes.len() + piece.len() > length {
            return Err(Error::too_large(length));
        }
        bytes.extend_from_slice(&piece);
    }
    Ok((bytes.into(), room))
}
