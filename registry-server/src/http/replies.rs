//! Replies that are sent again as they are, to the same credentials, until the data changes or a second passes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::HttpResponse;
use actix_web::body::{BodySize, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::http::{Method, StatusCode, Uri};
use actix_web::web::Bytes;
use registry_protocol::SkillName;

use crate::error::Result;
use crate::registry::Registry;

/// Counted from before the reply was made. So whatever else fails, no revocation is later than this.
const LIFETIME: Duration = Duration::from_secs(1);
const MOST_BYTES: u64 = 16 << 20;
const LARGEST: u64 = 1 << 20;
/// Their replies depend on nothing but the URL and the token. The log is not among them: it must never go back.
const ROUTES: [&str; 12] = [
    "/v1/skills",
    "/v1/skills/{name}",
    "/v1/skills/{name}/{version}",
    "/v1/skills/{name}/{version}/archive",
    "/v1/search",
    "/v1/categories",
    "/api/v1/skills",
    "/api/v1/skills/{slug}",
    "/api/v1/search",
    "/api/v1/download",
    "/.well-known/agent-skills/index.json",
    "/marketplace.json",
];

/// On a reply, says that sending it counts as a download.
#[derive(Clone)]
pub(crate) struct Download(pub(crate) SkillName);

/// The URL, and the `Authorization` header.
type Key = (Uri, Option<HeaderValue>);

pub(crate) struct Question {
    key: Key,
    epoch: u64,
    asked_at: Instant,
}

struct Reply {
    epoch: u64,
    asked_at: Instant,
    route: &'static str,
    headers: Vec<(HeaderName, HeaderValue)>,
    body: Bytes,
    download: Option<Download>,
}

pub(crate) struct Replies(moka::sync::Cache<Key, Arc<Reply>>);

impl Replies {
    pub(crate) fn new() -> Self {
        let weigh = |(uri, _): &Key, reply: &Arc<Reply>| {
            (reply.body.len() + uri.path_and_query().map_or(0, |it| it.as_str().len())) as u32 + 1000
        };
        Self(
            moka::sync::Cache::builder()
                .max_capacity(MOST_BYTES)
                .eviction_policy(moka::policy::EvictionPolicy::lru())
                .weigher(weigh)
                .build(),
        )
    }

    /// None for a request whose reply can't be one of these.
    pub(crate) async fn question(
        registry: &Registry,
        request: &ServiceRequest,
        asked_at: Instant,
    ) -> Result<Option<Question>> {
        let may_fit = |route: &&str| request.path().starts_with(route.split('{').next().unwrap_or_default());
        if request.method() != Method::GET
            || request.headers().contains_key(header::IF_NONE_MATCH)
            || !ROUTES.iter().any(may_fit)
        {
            return Ok(None);
        }
        let key = (request.uri().clone(), request.headers().get(header::AUTHORIZATION).cloned());
        Ok(Some(Question { key, epoch: registry.db.epoch().await?, asked_at }))
    }

    pub(crate) fn reuse(&self, registry: &Registry, question: &Question) -> Option<(HttpResponse, &'static str)> {
        let is_fresh = |old: &Arc<Reply>| old.epoch == question.epoch && question.asked_at - old.asked_at < LIFETIME;
        let old = self.0.get(&question.key).filter(is_fresh)?;
        let mut reply = HttpResponse::with_body(StatusCode::OK, old.body.clone()).map_into_boxed_body();
        for (name, value) in &old.headers {
            reply.headers_mut().insert(name.clone(), value.clone());
        }
        if let Some(Download(name)) = &old.download {
            registry.downloads.add(name, 1);
        }
        Some((reply, old.route))
    }

    pub(crate) fn keep(
        &self,
        question: Option<Question>,
        route: &'static str,
        reply: ServiceResponse,
    ) -> ServiceResponse {
        let is_small = matches!(reply.response().body().size(), BodySize::Sized(..=LARGEST));
        let is_kept = is_small && reply.status() == StatusCode::OK && ROUTES.contains(&route);
        if !is_kept {
            return reply;
        }
        let Some(Question { key: (uri, token), epoch, asked_at }) = question else { return reply };
        let download = reply.response().extensions().get().cloned();
        // The request's own would keep its connection's whole buffer alive.
        let token = token.map(|token| HeaderValue::from_bytes(token.as_bytes())).transpose();
        let (Ok(uri), Ok(token)) = (uri.to_string().parse(), token) else { return reply };
        reply.map_body(|head, body| match body.try_into_bytes() {
            Ok(body) => {
                let headers = head.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
                self.0.insert(
                    (uri, token),
                    Arc::new(Reply { epoch, asked_at, route, headers, body: body.clone(), download }),
                );
                body.boxed()
            }
            Err(stream) => stream,
        })
    }
}
