//! Scans stored versions again after the rules or the policy change.
//!
//! Each version records what it was scanned with, in the transaction that stores its report. So there is no job state:
//! a restart goes on with whatever is left, and two replicas at most repeat a scan.

use registry_protocol::Severity;
use registry_protocol::api::VersionState;
use registry_scanner::{Policy, Scan};
use sea_orm::{ActiveModelTrait, ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Set};

use crate::db::tables::{content, trace, version};
use crate::db::{Json, Only, Text, transact};
use crate::error::Result;
use crate::ops::audit;
use crate::ops::catalog::{self, reports};
use crate::ops::memory::bans;
use crate::ops::memory::traces::Traces;
use crate::ops::publish::triage;
use crate::registry::Registry;

/// Newest first, since those are the ones being installed. Says whether none failed.
pub(crate) async fn pass(registry: &Registry) -> Result<bool> {
    let (mut before, mut is_whole) = (i64::MAX, true);
    loop {
        let stale = version::Entity::find().filter(version::Column::ScannedWith.ne(Text(registry.policy.stamp())));
        let batch = stale
            .filter(version::Column::Id.lt(before))
            .order_by_desc(version::Column::Id)
            .limit(50)
            .all(registry.db.read())
            .await?;
        if batch.is_empty() {
            return Ok(is_whole);
        }
        for version in batch {
            before = version.id;
            is_whole &= refresh(registry, &version).await.is_ok();
        }
    }
}

/// Brings one version's report up to date, and says whether that found anything new.
pub(super) async fn refresh(registry: &Registry, seen: &version::Model) -> Result<bool> {
    let stamp = Text(registry.policy.stamp());
    if seen.scanned_with == stamp {
        return Ok(false);
    }
    let archive = catalog::archive::stored(registry, seen).await?;
    // Limits are for uploads. Lowering one must not stop an old version from being read.
    let policy = registry.policy.clone().with_limits(*Policy::for_release(Default::default()).limits());
    let examine = move || {
        let scan = Scan::archive(&archive, &policy);
        (scan.report().clone(), Traces::of(scan.tree(), scan.manifest(), scan.report()))
    };
    let (report, traces) = registry.capacity.scans.run(examine).await?;

    transact(&registry.db, async |write| {
        let (skill, version) = catalog::reread(write, seen).await?;
        let content = catalog::content(write, &version).await?;
        let effective =
            reports::with_waivers(write, (&skill.name, Some(&skill.owner)), &report, &content.files).await?;
        let (_, found) = triage::changes(&skill.name, &skill.owner, Some(&content.report), &effective);
        content::ActiveModel { report: Set(Json(report)), ..content.into() }.update(write).await?;
        let mut row = version::ActiveModel { scanned_with: Set(stamp), ..version.clone().into() };
        // A ban could not list a version that had no traces yet.
        let was_unsearched = trace::Entity::find_by_id(version.id).only(write).await?.is_none();
        let ban = if was_unsearched { bans::covering(write, &traces.hosts).await? } else { None };
        traces.store(write, version.id, None).await?;
        let severities = found.iter().map(|finding| finding.severity).chain(ban.as_ref().map(|_| Severity::High));
        if let Some(worst) = severities.max().map(|worst| worst as i64) {
            let causes =
                ban.map(|ban| format!("names the banned {}", ban.host)).into_iter().chain(triage::by_rule(&found));
            let reasons: Vec<_> = causes.map(|cause| format!("rescan: {cause}")).collect();
            write.audit(
                audit::SERVER,
                "version.rescan",
                format!("{}@{}", *skill.name, *version.version),
                reasons.join(", "),
            );
            let (open, urgency) = if version.in_queue { (version.reasons.0, version.urgency) } else { (Vec::new(), 0) };
            row.in_queue =
                Set(version.in_queue || !matches!(*version.state, VersionState::Rejected | VersionState::Revoked));
            (row.reasons, row.urgency) = (Set(Json([reasons, open].concat())), Set(worst.max(urgency)));
        }
        row.update(write).await?;
        Ok(!found.is_empty())
    })
    .await
}
