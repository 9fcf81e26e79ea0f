//! Mirrors. Any server exports bundles. A mirror takes all its data from bundles, whether it fetches or is given them.

mod catalog;
pub(crate) mod export;
pub(crate) mod follow;
pub(crate) mod grants;
pub(crate) mod import;
pub(crate) mod replay;
mod rows;
mod spool;

use registry_protocol::api::MirrorStatus;
use sea_orm::{EntityTrait, PaginatorTrait};

use crate::db::tables::{lacking, mirror};
use crate::error::Result;
use crate::mode::mirror_state;
use crate::ops::access::Viewer;
use crate::registry::Registry;

impl mirror::Model {
    /// Whether the mirror has later word than this bundle's of which skills it may show.
    fn knows_better_than(&self, spool: &spool::Spool) -> bool {
        spool.head.size < self.catalog_size as u64
    }

    fn takes_catalog_of(&self, spool: &spool::Spool) -> bool {
        spool.header.has_catalog && !self.knows_better_than(spool)
    }
}

pub(crate) async fn status(registry: &Registry, viewer: &Viewer) -> Result<MirrorStatus> {
    let (offline, db) = (registry.mode.mirror()?.settings.offline, registry.db.read());
    let (state, is_admin) = (mirror_state(db).await?, viewer.actor().is_ok_and(|actor| actor.is_admin()));
    // The cause can name a private skill, or a host.
    let tell = |cause: String| if is_admin { cause } else { "the last sync failed".to_owned() };
    Ok(MirrorStatus {
        key: registry.key().await?,
        offline,
        size: state.size(),
        signed_at: state.head().map(|head| head.time),
        since: state.since(),
        behind: lacking::Entity::find().count(db).await?,
        problem: state.problem.map(tell),
        origin: state.origin,
    })
}
