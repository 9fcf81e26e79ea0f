//! Asks each registry what is new, in one request, and verifies the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use registry_protocol::api::{SyncReply, SyncRequest};
use registry_protocol::{Audience, Hash, Revision, SkillName, VerifyError};
use reqwest::{Method, StatusCode};

use super::follow::Following;
use super::{Applied, LastPass, SyncOptions};
use crate::client::Client;
use crate::client::served::{Members, Served, Statements};
use crate::net::address::RegistryUrl;
use crate::registry::bundle;
use crate::registry::log::Seen;
use crate::registry::remote::Remote;
use crate::{Error, Result};

/// A registry that hangs must not hold up the news from the others for long.
const TIMEOUT: Duration = Duration::from_secs(8);
const MOST_COLLECTIONS: usize = 200;
const MOST_SKILLS: usize = 2000;

/// What came of asking one registry.
#[derive(Default)]
pub(super) struct Poll {
    /// The newest that were verified, now or before.
    pub(super) statements: Option<Statements>,
    /// Stands for those, and for the revocations.
    pub(super) news: Option<Hash>,
    /// The log size up to which it has every change. None if skills can't be fetched from it now.
    pub(super) whole_to: Option<u64>,
    has_changed_skills: bool,
    pub(super) takes_check_ins: bool,
    /// Whether it lacks the report that it was last told.
    pub(super) wants_report: bool,
    /// Whether it refused the token.
    pub(super) is_signed_out: bool,
    pub(super) error: Option<Error>,
}

impl Poll {
    pub(super) fn is_news_to(&self, applied: Option<&Applied>) -> bool {
        let is_back = |applied: &Applied| applied.whole_to.is_none() && self.whole_to.is_some();
        self.has_changed_skills || applied.is_none_or(|applied| applied.news != self.news || is_back(applied))
    }
}

/// What a registry answered.
struct Answer {
    seen: Seen,
    /// The rest of its reply, unless it refused that.
    reply: Result<SyncReply>,
    /// Why it would not take the token. The reply is then the one that anybody gets.
    signed_out: Option<Error>,
}

impl Remote {
    fn ask_what_is_new(&self, request: &SyncRequest) -> Result<Answer> {
        let (seen, (reply, signed_out)) = self.observe(|log| {
            let (mut request, mut http, mut signed_out) = (request.clone(), self.http.clone(), None);
            request.log = log;
            let mut response =
                http.send_once(http.request(Method::POST, "/v1/sync").timeout(TIMEOUT).json(&request))?;
            // A token that has ended must keep neither a revocation nor a policy away.
            if response.status() == StatusCode::UNAUTHORIZED && http.token.take().is_some() {
                signed_out = self.http.read_json::<SyncReply>(response).err();
                (request.tag, request.check_in) = (None, None);
                response = http.send_once(http.request(Method::POST, "/v1/sync").timeout(TIMEOUT).json(&request))?;
            }
            let is_older_server = response.status() == StatusCode::NOT_FOUND;
            match http.read_json::<SyncReply>(response) {
                Ok(mut reply) => Ok((std::mem::take(&mut reply.log), (Ok(reply), signed_out))),
                // Even a private registry shows its head to anybody.
                Err(error) => {
                    let head = http.request(Method::GET, "/v1/log/head").timeout(TIMEOUT).query(&request.log);
                    let view = http.read_json(http.send_once(head)?)?;
                    Ok((view, (if is_older_server { Ok(SyncReply::default()) } else { Err(error) }, signed_out)))
                }
            }
        })?;
        Ok(Answer { seen, reply, signed_out })
    }

    /// The same answer, from a bundle.
    fn read_what_is_new(&self, path: &std::path::Path, audiences: &[Audience]) -> Result<Answer> {
        self.catch_up()?;
        let key = self.key()?;
        let state = self.logs.get(key.name())?;
        let reader = bundle::open(path)?.open(key, (*state).clone())?;
        let (header, mut reply) = (reader.header(), SyncReply::default());
        (reply.statements, reply.audiences) = (header.statements.clone(), audiences.to_vec());
        // Its exporter may have chosen skills, or been shown less than this user is.
        let has_audience = |audience: &Audience| {
            let verified = header.statements.as_ref().and_then(|it| it.verify(&header.log.checkpoint).ok());
            verified.is_some_and(|all| all.iter().any(|(statement, _)| statement.subject() == audience.to_string()))
        };
        reply.incomplete = !header.has_catalog || !audiences.iter().all(has_audience);
        let seen = Seen { state, head: *reader.head(), checkpoint: header.log.checkpoint.clone() };
        Ok(Answer { seen, reply: Ok(reply), signed_out: None })
    }

    fn what_is_new(&self, request: &SyncRequest, audiences: &[Audience]) -> Result<Answer> {
        match &self.bundle {
            Some(bundle) => self.read_what_is_new(&bundle.path, audiences),
            None => self.ask_what_is_new(request),
        }
    }

    /// A collection's signed members. None if the registry shows no such collection.
    pub(super) fn signed_collection(&self, client: &Client, name: &SkillName) -> Result<Option<Members>> {
        let mut request = SyncRequest::default();
        request.collections = vec![name.clone()];
        let Answer { seen, reply, signed_out } = self.what_is_new(&request, &[])?;
        let reply = signed_out.map_or(reply, Err);
        let known = client.served(self.key()?.name()).ok().flatten().unwrap_or_default();
        let known = Served { statements: Statements::default(), ..known };
        let served = advance(&known, &seen, reply?, &request.collections).map_err(|error| self.distrusted(error))?;
        Ok(served.statements.collections.get(name).cloned())
    }
}

/// What is known once a reply is added to `known`. Nothing here reads or writes anything.
fn advance(known: &Served, seen: &Seen, reply: SyncReply, followed: &[SkillName]) -> Result<Served, VerifyError> {
    let revision = Revision::in_checkpoint(&seen.checkpoint)?;
    if let Some(known) = known.revision {
        known.check_next(revision)?;
    }
    let signed_at = if revision == known.revision { known.signed_at.max(seen.head.time) } else { seen.head.time };
    let disclosure = match reply.statements {
        Some(disclosure) => disclosure,
        None if revision.is_none() => Default::default(),
        None if revision == known.revision => return Ok(Served { signed_at, ..known.clone() }),
        None => {
            return Err(VerifyError::Assignments("it did not send them; an older release can't carry them".to_owned()));
        }
    };
    let verified = disclosure.verify(&seen.checkpoint)?;

    let mut statements = Statements { policy: verified.policy().map(str::to_owned), ..Statements::default() };
    statements.incomplete = reply.incomplete || verified.lacks_everyone();
    let audiences: BTreeSet<_> = reply.audiences.into_iter().chain([Audience::Everyone]).collect();
    for name in audiences.iter().rev().flat_map(|audience| verified.assigned_to(audience)) {
        if !statements.assigned.contains(name) {
            statements.assigned.push(name.clone());
        }
    }
    for name in statements.assigned.iter().chain(followed) {
        match verified.members_of(name) {
            Some((skills, withheld)) => _ = statements.collections.insert(name.clone(), Members { skills, withheld }),
            None => statements.incomplete |= statements.assigned.contains(name),
        }
    }
    Ok(Served { statements, revision, signed_at, tag: reply.tag })
}

impl Client {
    /// By log name. With `afresh`, the statements are fetched even if the server says that they are the same.
    pub(super) fn poll_all(
        &self,
        last: &LastPass,
        projects: &BTreeSet<PathBuf>,
        options: &SyncOptions,
        afresh: bool,
    ) -> BTreeMap<String, Poll> {
        // A file that can't be read is reported with its project.
        let following: Vec<_> = projects.iter().filter_map(|root| Following::read(root).ok()).collect();
        let ask = |(log_name, url): (String, RegistryUrl)| {
            let mut request = SyncRequest::default();
            let followed = following.iter().flat_map(|file| file.names_from(&log_name));
            request.collections = BTreeSet::from_iter(followed).into_iter().take(MOST_COLLECTIONS).collect();
            request.patient = options.is_patient;
            if let Some(applied) = last.registries.get(&log_name) {
                request.skills = applied.skills.iter().take(MOST_SKILLS).cloned().collect();
                request.since = applied.whole_to.unwrap_or(0);
            }
            let told = last
                .told
                .get(&log_name)
                .filter(|told| told.is_current && options.reporting.is_some() && !options.dry_run);
            request.check_in = told.map(|told| self.sign_of_life(told, request.since, 0));
            let poll = self.poll(&log_name, &url, request, &options.audiences, afresh);
            (log_name, poll)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = self.registries().into_iter().map(|one| scope.spawn(|| ask(one))).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
        })
    }

    fn poll(
        &self,
        log_name: &str,
        url: &RegistryUrl,
        mut request: SyncRequest,
        audiences: &[Audience],
        afresh: bool,
    ) -> Poll {
        let (mut poll, mut served) = (Poll::default(), self.served(log_name).ok().flatten());
        let mut ask = || {
            let (remote, known) = (self.remote_for_revocations(url)?, served.clone().unwrap_or_default());
            request.tag = if afresh { None } else { known.tag };
            if let Some(check_in) = &mut request.check_in {
                check_in.revision = known.revision.map_or(0, |revision| revision.number);
            }
            let Answer { seen, reply, signed_out } = remote.what_is_new(&request, audiences)?;
            let verified = |reply| {
                advance(&known, &seen, reply, &request.collections).map_err(|error| {
                    let hint = error.hint();
                    remote.distrusted(error).hint(hint)
                })
            };
            if let Some(error) = signed_out {
                poll.is_signed_out = true;
                if let Ok(reply) = reply {
                    // What is assigned to the user can't be known now, so it stays as it was.
                    let new = verified(reply)?;
                    let statements = Statements { policy: new.statements.policy.clone(), ..known.statements.clone() };
                    self.save_served(log_name, served.insert(Served { statements, tag: None, ..new }))?;
                }
                return Err(error);
            }
            let reply = reply?;
            // A bundle, or a server of release 0.1.0, can't tell which skills have changed.
            let can_tell = !reply.audiences.is_empty() && remote.bundle.is_none();
            poll.whole_to = Some(if can_tell { reply.whole_to } else { seen.head.size });
            poll.has_changed_skills = if can_tell { reply.changed } else { seen.head.size != request.since };
            (poll.takes_check_ins, poll.wants_report) = (reply.fleet, reply.wants_report);
            let new = verified(reply)?;
            self.save_served(log_name, served.insert(new))
        };
        if self.bundle.as_ref().is_none_or(|bundle| bundle.log_name == log_name) {
            poll.error = ask().err();
        }
        let revoked = self.logs.get(log_name).ok();
        let revoked = revoked.as_ref().map(|log| log.revoked());
        poll.statements = served.map(|served| served.statements);
        poll.news = serde_json::to_vec(&(&poll.statements, revoked)).ok().map(Hash::of);
        poll
    }
}
