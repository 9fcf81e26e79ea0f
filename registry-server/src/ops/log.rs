//! Appends to the log, in the transaction that makes the change.

use registry_protocol::{Event, Hash, Leaf, Tree};
use sea_orm::{ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, Set};

use crate::db::tables::{identity, leaf, node, rotation};
use crate::db::{Text, Write};
use crate::error::{Error, Result};
use crate::identity::{current, random};
use crate::registry::now;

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

/// Adds a leaf, given by its hash and, where it is known, its text and event. Gives its index.
pub(super) async fn store(write: &Write<'_>, hash: Hash, known: Option<(String, &Event)>) -> Result<i64> {
    let db = &**write;
    let state = current(db).await?;
    let position = state.log_size;
    let mut next = identity::ActiveModel { log_size: Set(position + 1), ..state.into() };
    if let Some((_, Event::Rotate { to, .. })) = &known {
        next.key = Set(Text((**to).clone()));
        rotation::Entity::insert(rotation::Model { position }.into_active_model()).exec_without_returning(db).await?;
    }
    let skill = known.as_ref().and_then(|(_, event)| event.skill()).cloned().map(Text);
    let row = leaf::Model { position, skill, hash: Text(hash), body: known.map(|(body, _)| body) };
    leaf::Entity::insert(row.into_active_model()).exec_without_returning(db).await?;
    let nodes = ask_tree(db, |tree| tree.grow(position as u64, hash)).await?.into_iter();
    let nodes =
        nodes.map(|(position, hash)| node::Model { position: position as i64, hash: Text(hash) }.into_active_model());
    node::Entity::insert_many(nodes).exec_without_returning(db).await?;
    next.update(db).await?;
    Ok(position)
}

/// Gives the new leaf's index.
pub(super) async fn append(write: &Write<'_>, event: Event) -> Result<i64> {
    let leaf = Leaf::new(event, now(), random());
    let body = serde_json::to_string(&leaf).map_err(Error::internal)?;
    store(write, Leaf::hash(body.as_bytes()), Some((body, &leaf.event))).await
}
