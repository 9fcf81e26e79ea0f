//! Reads the log: its signed head, proofs, and the leaves that a viewer may see.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::api::{HeadQuery, LeavesQuery, LogEntry};
use registry_protocol::{Hash, Head, Inclusion, LogView};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use super::access::Viewer;
use super::log::ask_tree;
use crate::db::tables::{leaf, revocation, rotation, skill};
use crate::error::Result;
use crate::identity;
use crate::registry::{Registry, now};

const LEAVES_AT_ONCE: u64 = 1000;

/// The log as it is now, and the proof of each leaf in `indexes`. The caller decides who may see those.
///
/// The size is read first, and nothing below it ever changes. So the parts agree with no transaction around them.
pub(crate) async fn view(
    registry: &Registry,
    seen: &HeadQuery,
    indexes: &[i64],
) -> Result<(LogView, BTreeMap<i64, Inclusion>)> {
    let db = registry.db.read();
    let state = identity::current(db).await?;
    let size = state.log_size as u64;
    let rotations = rotation::Entity::find().filter(rotation::Column::Position.lt(state.log_size));
    let rotations = rotations.order_by_asc(rotation::Column::Position).all(db).await?;
    let positions = rotations.iter().map(|row| row.position).chain(indexes.iter().copied());
    let leaves = leaf::Entity::find().filter(leaf::Column::Position.is_in(positions)).all(db).await?;

    let prove = |tree: &registry_protocol::Tree| {
        let inclusion = |row: &leaf::Model| {
            let index = row.position as u64;
            Some((row.position, Inclusion { index, leaf: row.body.clone()?, proof: tree.inclusion(index, size) }))
        };
        (
            tree.root(size),
            tree.consistency(seen.since, size),
            leaves.iter().filter_map(inclusion).collect::<BTreeMap<_, _>>(),
        )
    };
    let (root, consistency, inclusions) = ask_tree(db, prove).await?;

    let lines = revocation::Entity::find().select_only().column(revocation::Column::Line);
    let lines =
        lines.filter(revocation::Column::Position.lt(state.log_size)).order_by_asc(revocation::Column::Position);
    let list: String = lines.into_tuple::<String>().all(db).await?.into_iter().map(|line| line + "\n").collect();
    let head = Head { size, root, time: now(), revocations: Hash::of(&list) };

    let mut view = LogView::default();
    view.checkpoint = head.sign(&*registry.key_file.signer(&state.key)?);
    view.revocations = Some(list).filter(|_| seen.revocations != Some(head.revocations));
    view.rotations = rotations.iter().filter_map(|row| inclusions.get(&row.position).cloned()).collect();
    view.consistency = consistency;
    Ok((view, inclusions))
}

pub(crate) async fn leaves(registry: &Registry, viewer: &Viewer, query: &LeavesQuery) -> Result<Vec<LogEntry>> {
    let db = registry.db.read();
    let rows = leaf::Entity::find().filter(leaf::Column::Position.gte(i64::try_from(query.start).unwrap_or(i64::MAX)));
    let rows = rows.order_by_asc(leaf::Column::Position).limit(LEAVES_AT_ONCE).all(db).await?;
    let names: BTreeSet<_> = rows.iter().filter_map(|row| Some(row.skill.as_ref()?.as_str())).collect();
    let readable =
        skill::Entity::find().select_only().column(skill::Column::Name).filter(skill::Column::Name.is_in(names));
    let readable: BTreeSet<String> =
        readable.filter(viewer.readable()).into_tuple().all(db).await?.into_iter().collect();
    let entry = |row: leaf::Model| LogEntry {
        hash: *row.hash,
        leaf: row.body.filter(|_| row.skill.is_none_or(|name| readable.contains(name.as_str()))),
    };
    Ok(rows.into_iter().map(entry).collect())
}
