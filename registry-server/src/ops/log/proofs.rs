//! Reads the log: its signed head, proofs, and the leaves that a viewer may see.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use registry_protocol::api::{HeadQuery, LeavesQuery, LogEntry};
use registry_protocol::{Hash, Head, Inclusion, LogView, Tree};
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use super::ask_tree;
use crate::db::Text;
use crate::db::tables::{leaf, revocation, rotation, skill};
use crate::error::{Error, Result};
use crate::identity::{self, KeyFile};
use crate::mode::{Mode, mirror_state};
use crate::ops::access::Viewer;
use crate::ops::statements;
use crate::ops::statements::disclose::{Choice, Disclosed, disclose};
use crate::registry::{Registry, RevocationList};
use crate::time::now;

const LEAVES_AT_ONCE: u64 = 1000;
/// To read the statements while others change them.
const MOST_TRIES: u32 = 4;
const HASHES_AT_ONCE: u64 = 10_000;

pub(crate) struct Shown {
    pub(crate) view: LogView,
    pub(crate) head: Head,
    pub(crate) inclusions: BTreeMap<i64, Inclusion>,
}

/// The log as it is now, and the proof of each leaf in `indexes`. The caller decides who may see those.
///
/// The size is read first, and nothing below it ever changes. So the parts agree with no transaction around them.
pub(crate) async fn view(registry: &Registry, seen: &HeadQuery, indexes: &[i64]) -> Result<Shown> {
    let db = registry.db.read();
    let (mut view, head) = match &registry.mode {
        Mode::Origin(key_file) => sign(registry, key_file, seen).await?,
        Mode::Mirror(_) => last_imported(db).await?,
    };
    if seen.revocations == Some(head.revocations) {
        view.revocations = None;
    }
    view.consistency = consistency(db, seen.since, head.size).await?;
    if let Some(first) = seen.hashes_from {
        view.hashes = Some(hashes(db, first..head.size.min(first.saturating_add(HASHES_AT_ONCE))).await?);
    }
    let inclusions = prove_at(db, head.size, indexes).await?.into_iter();
    Ok(Shown { view, head, inclusions: inclusions.map(|inclusion| (inclusion.index as i64, inclusion)).collect() })
}

pub(in crate::ops) async fn consistency(db: &impl ConnectionTrait, since: u64, size: u64) -> Result<Vec<Hash>> {
    ask_tree(db, |tree| tree.consistency(since, size)).await
}

/// The hashes of the leaves at these indexes, which everybody may know.
pub(in crate::ops) async fn hashes(db: &impl ConnectionTrait, indexes: Range<u64>) -> Result<Vec<Hash>> {
    if indexes.is_empty() {
        return Ok(Vec::new());
    }
    let rows = leaf::Entity::find().select_only().column(leaf::Column::Hash).order_by_asc(leaf::Column::Position);
    let rows = rows.filter(leaf::Column::Position.between(indexes.start as i64, indexes.end as i64 - 1));
    Ok(rows.into_tuple::<Text<Hash>>().all(db).await?.into_iter().map(|hash| hash.0).collect())
}

/// The leaves whose text a reader can take. One that has not asked for `later_kinds` would stop at the first.
pub(in crate::ops) fn readable_kinds(later_kinds: bool) -> Condition {
    if later_kinds { Condition::all() } else { Condition::all().add(leaf::Column::LaterKind.eq(false)) }
}

/// A mirror signs nothing, and shows the head that came with its last bundle.
async fn last_imported(db: &impl ConnectionTrait) -> Result<(LogView, Head)> {
    let state = mirror_state(db).await?;
    state.log.map(|log| log.0).ok_or_else(|| {
        Error::conflict(format!("this mirror has nothing from {} yet", state.origin))
            .hint("ask its operator; `registry mirror status` shows its state")
    })
}

/// The revocations among the first `size` leaves. The list only grows, so its last line says whether it must be read.
async fn revocation_list(registry: &Registry, size: i64) -> Result<Arc<RevocationList>> {
    let (db, position) = (registry.db.read(), revocation::Column::Position);
    let rows = revocation::Entity::find().select_only().filter(position.lt(size));
    let last = rows.clone().column(position).order_by_desc(position).limit(1).into_tuple().all(db).await?.pop();
    let known = || registry.revocations.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(list) = Some(known().clone()).filter(|list| list.last == last) {
        return Ok(list);
    }
    let lines = rows.column(revocation::Column::Line).order_by_asc(position).into_tuple::<String>().all(db).await?;
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    let list = Arc::new(RevocationList { last, hash: Hash::of(&text), text });
    *known() = list.clone();
    Ok(list)
}

async fn sign(registry: &Registry, key_file: &KeyFile, seen: &HeadQuery) -> Result<(LogView, Head)> {
    let db = registry.db.read();
    let state = identity::current(db).await?;
    let size = state.log_size as u64;
    let rotations = rotation::Entity::find().filter(rotation::Column::Position.lt(state.log_size));
    let rotations: Vec<i64> = rotations.into_tuple().all(db).await?;
    let list = revocation_list(registry, state.log_size).await?;

    let head = Head { size, root: ask_tree(db, |tree| tree.root(size)).await?, time: now(), revocations: list.hash };
    let mut view = LogView::default();
    view.checkpoint = head.sign_with(&*key_file.signer(&state.key)?, statements::revision(db).await?);
    view.revocations = (seen.revocations != Some(list.hash)).then(|| list.text.clone());
    view.rotations = prove_at(db, size, &rotations).await?;
    Ok((view, head))
}

pub(in crate::ops) async fn prove_at(db: &impl ConnectionTrait, size: u64, indexes: &[i64]) -> Result<Vec<Inclusion>> {
    if indexes.is_empty() {
        return Ok(Vec::new());
    }
    let leaves = leaf::Entity::find().filter(leaf::Column::Position.is_in(indexes.iter().copied()));
    prove(db, size, &leaves.order_by_asc(leaf::Column::Position).all(db).await?).await
}

/// Each leaf with its proof under a head of this size.
pub(in crate::ops) async fn prove(
    db: &impl ConnectionTrait,
    size: u64,
    leaves: &[leaf::Model],
) -> Result<Vec<Inclusion>> {
    let inclusion = |tree: &Tree, row: &leaf::Model| {
        let index = row.position as u64;
        Some(Inclusion { index, leaf: row.body.clone()?, proof: tree.inclusion(index, size) })
    };
    ask_tree(db, |tree| leaves.iter().filter_map(|row| inclusion(tree, row)).collect()).await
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
    let entry = |row: leaf::Model| {
        let may_read = row.skill.is_none_or(|name| readable.contains(name.as_str()));
        let can_read = query.later_kinds || !row.later_kind;
        LogEntry { hash: *row.hash, leaf: if may_read && can_read { row.body } else { None } }
    };
    Ok(rows.into_iter().map(entry).collect())
}

/// The log as it is now, with the statements that its head commits to. A mirror may lack those.
pub(in crate::ops) async fn view_with_statements(
    registry: &Registry,
    viewer: &Viewer,
    seen: &HeadQuery,
    choice: &Choice<'_>,
) -> Result<(Shown, Option<Disclosed>)> {
    let mut tries = 0;
    loop {
        let shown = view(registry, seen, &[]).await?;
        let disclosed = disclose(registry, viewer, &shown.view.checkpoint, choice).await?;
        tries += 1;
        if disclosed.is_some() || tries == MOST_TRIES {
            return Ok((shown, disclosed));
        }
    }
}
