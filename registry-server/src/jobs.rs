//! What a server does unasked. A job's failures are in the log, and its next round tries again.

use std::time::Duration;

use actix_web::rt::spawn;
use actix_web::web::Data;
use tokio::time::sleep;

use crate::db::Job;
use crate::error::StartError;
use crate::ops::accounts::tokens;
use crate::ops::catalog::downloads;
use crate::ops::fleet::check_in;
use crate::ops::fleet::upkeep::Upkeep;
use crate::ops::maintenance::gc;
use crate::ops::mirror::follow::Follower;
use crate::ops::publish::tickets;
use crate::ops::review::rescan;
use crate::ops::review::second::SecondReviewer;
use crate::ops::search::indexing;
use crate::ops::statements;
use crate::ops::upstreams::{schedule, waiting};
use crate::ops::webhooks::WebhookSender;
use crate::registry::Registry;
use crate::settings::Settings;

pub(crate) struct Jobs {
    follower: Option<Follower>,
    webhooks: Option<WebhookSender>,
    second_reviewer: SecondReviewer,
}

fn repeat(registry: &Data<Registry>, pause: Duration, mut round: impl AsyncFnMut(&Registry) + 'static) {
    let registry = registry.clone();
    spawn(async move {
        loop {
            tokio::select! {
                biased;
                () = registry.db.outage.begins() => {}
                () = round(&registry) => {}
            }
            sleep(pause).await;
        }
    });
}

impl Jobs {
    /// Checks their settings, before anything is created.
    pub(crate) fn new(settings: &Settings) -> Result<Self, StartError> {
        Ok(Self {
            follower: Follower::new(&settings.mirror)?,
            webhooks: WebhookSender::new(&settings.operations)?,
            second_reviewer: SecondReviewer::new(&settings.second_review)?,
        })
    }

    pub(crate) fn start(self, registry: &Data<Registry>) {
        let watched = registry.clone();
        spawn(async move { watched.db.outage.watch().await });
        repeat(registry, Duration::from_secs(2), async |registry| {
            registry.throttle.forget_idle();
            downloads::flush(registry).await;
            _ = tokens::save_uses(registry).await;
            _ = registry.db.alone(Job::Tickets, tickets::discard_expired(registry)).await;
        });
        if let Some(webhooks) = self.webhooks {
            repeat(registry, Duration::from_millis(500), async move |registry| {
                _ = registry.db.alone(Job::Webhooks, webhooks.deliver(registry)).await;
            });
        }
        if let Some(mut follower) = self.follower {
            repeat(registry, registry.settings.mirror.mirror_interval, async move |registry| {
                _ = registry.db.alone(Job::Follow, follower.round(registry)).await;
            });
        }
        // With none set, this only hands the versions that waited for an earlier one to people.
        let pause = Duration::from_millis(if registry.settings.second_review.is_on() { 250 } else { 60_000 });
        repeat(registry, pause, async move |registry| {
            _ = registry.db.alone(Job::SecondReview, self.second_reviewer.round(registry)).await;
        });
        // With no check-ins, it still forgets those from an earlier start when their time comes.
        let (mut upkeep, is_on) = (Upkeep::default(), registry.settings.fleet.is_on);
        repeat(registry, Duration::from_secs(if is_on { 2 } else { 600 }), async move |registry| {
            _ = check_in::save_sightings(registry).await;
            _ = registry.db.alone(Job::Fleet, upkeep.round(registry)).await;
        });
        if registry.mode.mirror_of().is_none() {
            let pause = registry.settings.upstreams.upstream_interval.min(Duration::from_secs(30));
            repeat(registry, pause, async |registry| {
                _ = registry.db.alone(Job::Upstreams, schedule::round(registry)).await
            });
            repeat(registry, pause, async |registry| {
                _ = registry.db.alone(Job::Releases, waiting::round(registry)).await
            });
        }
        // Each search catches up by itself. This keeps that short, and makes the vectors.
        let pause = Duration::from_secs(if registry.search.model.is_some() { 1 } else { 30 });
        repeat(registry, pause, async |registry| {
            _ = indexing::catch_up(registry).await;
            _ = indexing::embed_waiting(registry).await;
        });
        let mut is_stated = false;
        repeat(registry, Duration::from_secs(60), async move |registry| {
            is_stated = is_stated || statements::catch_up(registry).await.is_ok();
        });
        let mut has_claimed = false;
        repeat(registry, Duration::from_secs(60), async move |registry| {
            has_claimed = has_claimed || gc::claim(registry).await.is_ok()
        });
        let mut is_current = registry.mode.mirror_of().is_some();
        repeat(registry, Duration::from_secs(60), async move |registry| {
            is_current = is_current
                || matches!(registry.db.alone(Job::Rescan, rescan::pass(registry)).await, Ok(Some(Ok(true))));
        });
    }
}
