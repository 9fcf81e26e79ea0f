//! Appends to the log, in the transaction that makes the change.

use registry_protocol::{Event, Hash, Leaf, Tree};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};

use crate::db::tables::{identity, leaf, node, rotation};
use crate::db::{Text, Write};
use crate::error::{Error, Result};
use crate::identity::{current, random};
use crate::registry::now;

const LEAVES_AT_ONCE: usize = 1000;

/// Answers `question` from the stored hashes that it needs, which are few.
pub(super) async fn ask_tree<T>(db: &impl ConnectionTrait, question: impl Fn(&Tree) -> T) -> Result<T> {
    let mut tree = Tree::default();
    question(&tree);
    for positions in tree.missing().chunks(10_000) {
        let wanted = node::Column::Position.is_in(positions.iter().map(|position| *position as i64));
        for row in node::Entity::find().filter(wanted).all(db).await? {
            tree.insert(row.position as u64, *row.hash);
        }
    }
    match tree.missing().first() {
        Some(position) => Err(Error::internal(format!("the log's stored hash {position} is missing"))),
        None => Ok(question(&tree)),
    }
}

/// Adds leaves that are known by their hashes alone, from the index `first` on. The caller records the new size.
pub(super) async fn extend(write: &Write<'_>, first: u64, hashes: &[Hash]) -> Result<()> {
    for (first, hashes) in (first..).step_by(LEAVES_AT_ONCE).zip(hashes.chunks(LEAVES_AT_ONCE)) {
        let row = |(position, hash): (i64, &Hash)| leaf::Model { position, skill: None, hash: Text(*hash), body: None };
        store(write, (first as i64..).zip(hashes).map(row).collect()).await?;
    }
    Ok(())
}

async fn store(write: &Write<'_>, leaves: Vec<leaf::Model>) -> Result<()> {
    let (db, hashes): (_, Vec<_>) = (&**write, leaves.iter().map(|row| *row.hash).collect());
    let nodes = ask_tree(db, |tree| tree.grow(leaves[0].position as u64, &hashes)).await?.into_iter();
    let nodes =
        nodes.map(|(position, hash)| node::Model { position: position as i64, hash: Text(hash) }.into_active_model());
    node::Entity::insert_many(nodes).exec_without_returning(db).await?;
    leaf::Entity::insert_many(leaves.into_iter().map(IntoActiveModel::into_active_model))
        .exec_without_returning(db)
        .await?;
    Ok(())
}

/// Gives the new leaf's index.
pub(super) async fn append(write: &Write<'_>, event: Event) -> Result<i64> {
    let (db, leaf) = (&**write, Leaf::new(event, now(), random()));
    let (state, body) = (current(db).await?, serde_json::to_string(&leaf).map_err(Error::internal)?);
    let position = state.log_size;
    let mut next = identity::ActiveModel { log_size: Set(position + 1), ..state.into() };
    if let Event::Rotate { to, .. } = &leaf.event {
        next.key = Set(Text((**to).clone()));
        rotation::Entity::insert(rotation::Model { position }.into_active_model()).exec_without_returning(db).await?;
    }
    let (skill, hash) = (leaf.event.skill().cloned().map(Text), Text(Leaf::hash(body.as_bytes())));
    store(write, vec![leaf::Model { position, skill, hash, body: Some(body) }]).await?;
    next.update(db).await?;
    Ok(position)
}
