//! Keeps a mirror up with its source, in small bundles. Each commits by itself, so a restart goes on from the last.

use std::time::Duration;

use futures_util::stream;
use registry_protocol::api::{Chosen, Contents, ExportRequest, Problem};
use reqwest::Certificate;
use sea_orm::{ActiveModelTrait, EntityTrait, NotSet, QueryOrder, Set};

use super::import::{Loaded, load};
use super::rows::history;
use crate::db::tables::{lacking, mirror};
use crate::db::transact;
use crate::error::{Error, ErrorKind, Result, StartError};
use crate::mode::mirror_state;
use crate::ops::{catalog, statements};
use crate::outbound::{client_for, root_cause};
use crate::registry::Registry;
use crate::settings::Mirroring;
use crate::text::one_line;

const SKILLS_AT_ONCE: usize = 50;
/// What a token may read can change with no new leaf, so the catalog is also fetched every so many rounds.
const ROUNDS_PER_CATALOG: u64 = 10;

#[derive(Clone)]
pub(crate) struct Follower {
    client: reqwest::Client,
    source: String,
    token: Option<String>,
    rounds: u64,
    /// The log's size when the mirror last had all that it could get.
    whole_to: Option<u64>,
}

enum Failure {
    /// No other request would fare better.
    Source(Error),
    Bundle(Error),
}

impl From<Failure> for Error {
    fn from((Failure::Source(error) | Failure::Bundle(error)): Failure) -> Self {
        error
    }
}

impl Follower {
    /// None for an origin, or an offline mirror.
    pub(crate) fn new(settings: &Mirroring) -> Result<Option<Self>, StartError> {
        let Some(source) = settings.source()? else { return Ok(None) };
        let mut builder =
            client_for(source).connect_timeout(Duration::from_secs(10)).read_timeout(Duration::from_secs(60));
        if let Some(path) = &settings.mirror_ca_file
            && source.scheme() == "https"
        {
            let about = format!("can't use {}", path.display());
            let pem = std::fs::read(path).map_err(StartError::about(&about))?;
            let found = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
            builder =
                builder.tls_certs_merge(found.ok_or("it holds no PEM certificate").map_err(StartError::about(about))?);
        }
        Ok(Some(Self {
            client: builder.build().map_err(StartError::about("can't set up TLS"))?,
            source: source.as_str().trim_end_matches('/').to_owned(),
            token: settings.token()?,
            rounds: 0,
            whole_to: None,
        }))
    }

    pub(crate) async fn round(&mut self, registry: &Registry) {
        let whole_to = if self.rounds.is_multiple_of(ROUNDS_PER_CATALOG) { None } else { self.whole_to };
        let outcome = self.sync(registry, whole_to).await;
        if self.token.is_some() && outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unauthenticated) {
            // A token that has ended must not hold revocations up. What only it could read is withdrawn.
            drop(Self { token: None, ..self.clone() }.sync(registry, None).await);
        }
        self.whole_to = outcome.as_ref().ok().copied();
        self.rounds += 1;
        // If the database is what failed, the cause is in the server's log.
        drop(note(registry, outcome).await);
    }

    async fn sync(&self, registry: &Registry, whole_to: Option<u64>) -> Result<u64> {
        // The log comes first and alone, so that nothing else can hold a revocation up.
        let Loaded { size, is_older, .. } = self.fetch(registry, Contents::Log, &[]).await?;
        if is_older {
            return Err(Error::conflict(format!(
                "{} has a shorter log than this mirror, of {size} entries",
                self.source
            ))
            .hint("if it was restored from a backup, start the mirror again on empty data"));
        }
        if whole_to == Some(size) {
            return Ok(size);
        }
        let (size, mut first_failure) = (self.fetch(registry, Contents::Catalog, &[]).await?.whole_to, None);
        let lacking = lacking::Entity::find().order_by_asc(lacking::Column::Name).all(registry.db.read()).await?;
        let mut batches: Vec<_> = lacking.chunks(SKILLS_AT_ONCE).rev().collect();
        while let Some(batch) = batches.pop() {
            match (self.fetch(registry, Contents::Releases, batch).await, batch) {
                (Ok(_), _) => {}
                (Err(Failure::Source(error)), _) => return Err(error),
                (Err(Failure::Bundle(mut error)), [one]) => {
                    error.detail = format!("`{}`: {error}", *one.name);
                    first_failure.get_or_insert(error);
                }
                // One bad skill must not hold up the others.
                (Err(Failure::Bundle(_)), _) => batches.extend(batch.chunks(batch.len().div_ceil(2))),
            }
        }
        first_failure.map_or(Ok(size), Err)
    }

    async fn fetch(
        &self,
        registry: &Registry,
        contents: Contents,
        skills: &[lacking::Model],
    ) -> Result<Loaded, Failure> {
        let mut request = request(registry, contents, skills).await.map_err(Failure::Source)?;
        // What the token may read can have changed, so the catalog brings every statement again.
        if contents != Contents::Catalog {
            let known = statements::revision(registry.db.read()).await.map_err(Failure::Source)?;
            request.known_revision = Some(known.map_or(0, |revision| revision.number));
        }
        let mut post = self.client.post(format!("{}/v1/mirror/export", self.source));
        if let Some(token) = &self.token {
            post = post.bearer_auth(token);
        }
        let post = post.json(&request);
        let failed = |what: &str, error: reqwest::Error| {
            Error::conflict(format!("{what} {}: {}", self.source, root_cause(&error)))
        };
        let mut reply = post.send().await.map_err(|error| {
            if error.is_connect() || error.is_timeout() {
                Failure::Source(failed("can't reach", error))
            } else {
                Failure::Bundle(failed("no bundle came from", error))
            }
        })?;
        if !reply.status().is_success() {
            let status = reply.status();
            let problem =
                reply.chunk().await.ok().flatten().and_then(|body| serde_json::from_slice::<Problem>(&body).ok());
            let detail = problem.map(|problem| format!(": {}", problem.detail)).unwrap_or_default();
            let error = Error::conflict(format!("{} answered {status}{detail}", self.source));
            return Err(match status.as_u16() {
                401 => Failure::Source(Error::unauthenticated(error).hint("give the mirror a valid --mirror-token")),
                404 => Failure::Bundle(error),
                _ => Failure::Source(error),
            });
        }
        let pieces = stream::try_unfold(reply, |mut reply| async {
            let piece = reply.chunk().await.map_err(|error| failed("the bundle broke off at", error))?;
            Ok(piece.map(|piece| (piece, reply)))
        });
        let blame = |error: Error| {
            if error.kind == ErrorKind::Unavailable { Failure::Source(error) } else { Failure::Bundle(error) }
        };
        load(registry, None, Box::pin(pieces)).await.map_err(blame)
    }
}

async fn request(registry: &Registry, contents: Contents, wanted: &[lacking::Model]) -> Result<ExportRequest> {
    let (db, mut skills) = (registry.db.read(), Vec::new());
    for lacking::Model { name, .. } in wanted {
        let (history, end) = history(db, name).await?;
        let has_all_so_far = history.releases == catalog::versions(db, name).await?.len() as u64;
        let since = if has_all_so_far { end } else { 0 };
        skills.push(Chosen { name: name.as_str().parse()?, versions: Vec::new(), since });
    }
    let mut request = ExportRequest::default();
    (request.contents, request.skills, request.known) = (Some(contents), skills, mirror_state(db).await?.size());
    request.later_kinds = true;
    Ok(request)
}

async fn note(registry: &Registry, outcome: Result<u64>) -> Result<()> {
    transact(&registry.db, async |write| {
        let state = mirror_state(write).await?;
        let problem = outcome.as_ref().err().map(|error| {
            let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
            registry_protocol::visible(&one_line(&format!("{error}{hint}"), 1000)).to_string()
        });
        if problem != state.problem
            && let Some(problem) = &problem
        {
            tracing::warn!("the sync failed: {problem}");
        }
        let whole_to = outcome.map_or(NotSet, |size| Set(Some(size as i64)));
        mirror::ActiveModel { problem: Set(problem), whole_to, ..state.into() }.update(write).await?;
        Ok(())
    })
    .await
}
