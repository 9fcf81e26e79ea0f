//! What every request passes: its id, the rate limit, the outage check, the cache and its budget,
//! and then the log and the metrics.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::error::InternalError;
use actix_web::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use actix_web::middleware::Next;
use actix_web::web::Data;
use actix_web::{HttpResponse, ResponseError};
use tracing::Instrument;

use super::budget::Budget;
use super::drain::Drain;
use crate::error::{Error, Result};
use crate::http::replies::Replies;
use crate::http::{body, root, sender};
use crate::registry::Registry;
use crate::{adapters, identity, metrics};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
/// For what matched no route, or was refused before it could.
const NO_ROUTE: &str = "none";

pub(super) struct Front {
    registry: Data<Registry>,
    pub(super) drain: Drain,
    replies: Replies,
    routes: HashSet<&'static str>,
    next_id: AtomicU64,
}

fn add_defaults(headers: &mut HeaderMap) {
    for (name, value) in [
        (header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") }),
        (header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") }),
        (header::REFERRER_POLICY, const { HeaderValue::from_static("same-origin") }),
        (
            header::CONTENT_SECURITY_POLICY,
            const { HeaderValue::from_static("default-src 'none'; frame-ancestors 'none'; sandbox") },
        ),
    ] {
        if !headers.contains_key(&name) {
            headers.insert(name, value);
        }
    }
}

fn outage() -> Error {
    Error::later("the registry can't use its database")
}

/// No page can be made without the database, so a browser gets text too.
fn refusal(error: &Error, is_api: bool) -> HttpResponse {
    let mut reply = error.error_response();
    add_defaults(reply.headers_mut());
    if is_api { reply } else { adapters::with_text(reply, error) }
}

impl Front {
    pub(super) fn new(registry: Data<Registry>) -> Self {
        let routes = super::all_routes().into_iter().map(|(path, _)| path).collect();
        Self {
            registry,
            drain: Drain::default(),
            replies: Replies::new(),
            routes,
            next_id: u64::from_be_bytes(identity::random()).into(),
        }
    }

    fn id_of(&self, request: &ServiceRequest) -> HeaderValue {
        let is_plain = |id: &&HeaderValue| {
            id.len() <= 64 && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
        };
        if let Some(given) = request.headers().get(REQUEST_ID).filter(is_plain)
            && sender::is_proxied(&self.registry.settings.load, request.request())
        {
            return given.clone();
        }
        self.next_id.fetch_add(1, Ordering::Relaxed).into()
    }

    pub(super) async fn pass(
        self: Arc<Self>,
        mut request: ServiceRequest,
        next: Next<impl MessageBody + 'static>,
    ) -> Result<ServiceResponse, actix_web::Error> {
        let start = Instant::now();
        root::strip(&mut request);
        let id = self.id_of(&request);
        let settings = &self.registry.settings;
        let method = METHODS.into_iter().find(|known| request.method() == *known).unwrap_or("other");
        let address =
            if settings.operations.log_requests { sender::address(&settings.load, request.request()) } else { None };
        let is_api = request.path().starts_with("/v1/");

        let finish = |reply: &mut HttpResponse, route: &'static str| {
            let (status, took) = (reply.status().as_u16(), start.elapsed());
            metrics::count(route, method, status, took);
            if settings.operations.log_requests {
                // The route, and not the path or the query, which can hold a secret.
                let (request_id, address) = (id.to_str().unwrap_or_default(), address.map(tracing::field::display));
                tracing::info!(
                    request_id,
                    method,
                    route,
                    status,
                    milliseconds = took.as_millis() as u64,
                    address,
                    "request"
                );
            }
            reply.headers_mut().insert(REQUEST_ID, id.clone());
        };
        match self.answer(request, next, &id, start).await {
            Ok((mut reply, route)) => {
                finish(reply.response_mut(), route);
                Ok(reply)
            }
            Err(error) => {
                let mut reply = refusal(&error, is_api);
                finish(&mut reply, NO_ROUTE);
                Err(InternalError::from_response(error, reply).into())
            }
        }
    }

    async fn answer(
        &self,
        request: ServiceRequest,
        next: Next<impl MessageBody + 'static>,
        id: &HeaderValue,
        start: Instant,
    ) -> Result<(ServiceResponse, &'static str)> {
        let registry = &self.registry;
        if matches!(request.path(), "/healthz" | "/metrics") {
            return Box::pin(self.route(request, next, id)).await;
        }
        let open = self.drain.enter()?;
        if request.path() != "/readyz" {
            let secret = sender::secret(&registry.settings, request.request());
            registry.throttle.request(secret, || sender::address(&registry.settings.load, request.request()))?;
        }
        if registry.db.outage.is_on() {
            return Err(outage());
        }
        let question = Replies::question(registry, &request, start).await?;
        if let Some((reply, route)) = question.as_ref().and_then(|question| self.replies.reuse(registry, question)) {
            return Ok((request.into_response(reply), route));
        }
        let (reply, route) = Box::pin(async {
            tokio::select! {
                routed = Budget::of(&registry.capacity, &request).spend(self.route(request, next, id)) => routed,
                () = registry.db.outage.begins() => Err(outage()),
            }
        })
        .await?;
        Ok((self.replies.keep(question, route, reply).map_body(|_, body| open.until_sent(body)), route))
    }

    async fn route(
        &self,
        mut request: ServiceRequest,
        next: Next<impl MessageBody + 'static>,
        id: &HeaderValue,
    ) -> Result<(ServiceResponse, &'static str)> {
        body::watch(&mut request, self.registry.settings.load.client_timeout);
        let span = tracing::error_span!("request", request_id = id.to_str().unwrap_or_default());
        let mut reply = next.call(request).instrument(span).await.map_err(Error::internal)?.map_into_boxed_body();
        add_defaults(reply.headers_mut());
        let route = reply.request().match_pattern().and_then(|pattern| self.routes.get(pattern.as_str()).copied());
        Ok((reply, route.unwrap_or(NO_ROUTE)))
    }
}
