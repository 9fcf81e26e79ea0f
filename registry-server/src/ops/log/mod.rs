//! Appends to the log, in the transaction that makes the change.

pub(crate) mod key_rotation;
pub(crate) mod proofs;

use registry_protocol::{Event, Hash, Leaf, RegistryKey, Tree};
use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter};

use crate::db::tables::{identity, leaf, node, rotation};
use crate::db::{Text, Write};
use crate::error::{Error, Result};
use crate::identity::random;
use crate::time::now;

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
pub(super) async fn extend(write: &Write, first: u64, hashes: &[Hash]) -> Result<()> {
    for (first, hashes) in (first..).step_by(LEAVES_AT_ONCE).zip(hashes.chunks(LEAVES_AT_ONCE)) {
        let row = |(position, hash): (i64, &Hash)| leaf::Model {
            position,
            skill: None,
            hash: Text(*hash),
            body: None,
            later_kind: false,
        };
        store(write, (first as i64..).zip(hashes).map(row).collect()).await?;
    }
    Ok(())
}

async fn store(write: &Write, leaves: Vec<leaf::Model>) -> Result<()> {
    let hashes: Vec<_> = leaves.iter().map(|row| *row.hash).collect();
    let nodes = ask_tree(write, |tree| tree.grow(leaves[0].position as u64, &hashes)).await?.into_iter();
    let nodes =
        nodes.map(|(position, hash)| node::Model { position: position as i64, hash: Text(hash) }.into_active_model());
    node::Entity::insert_many(nodes).exec_without_returning(write).await?;
    leaf::Entity::insert_many(leaves.into_iter().map(IntoActiveModel::into_active_model))
        .exec_without_returning(write)
        .await?;
    Ok(())
}

/// The next index, which must be filled before the transaction commits.
#[must_use]
pub(super) struct Place {
    position: i64,
    /// The key in force there.
    pub(super) key: RegistryKey,
}

impl Place {
    pub(super) async fn next(write: &Write) -> Result<Self> {
        let size = identity::Column::LogSize;
        let grow = identity::Entity::update_many().col_expr(size, Expr::col(size).add(1));
        let state = grow.exec_with_returning(write).await?.pop();
        let state = state.ok_or_else(|| Error::internal("the identity row is missing"))?;
        Ok(Self { position: state.log_size - 1, key: state.key.0 })
    }

    /// Gives the leaf's index.
    pub(super) async fn fill(self, write: &Write, event: Event) -> Result<i64> {
        let (position, leaf) = (self.position, Leaf::new(event, now(), random()));
        let body = serde_json::to_string(&leaf).map_err(Error::internal)?;
        if let Event::Rotate { to, .. } = &leaf.event {
            identity::Entity::update_many()
                .col_expr(identity::Column::Key, Expr::value(to.to_string()))
                .exec(write)
                .await?;
            rotation::Entity::insert(rotation::Model { position }.into_active_model())
                .exec_without_returning(write)
                .await?;
        }
        let (skill, hash) = (leaf.event.skill().cloned().map(Text), Text(Leaf::hash(body.as_bytes())));
        store(
            write,
            vec![leaf::Model { position, skill, hash, body: Some(body), later_kind: leaf.event.is_later_kind() }],
        )
        .await?;
        Ok(position)
    }
}

/// Gives the new leaf's index.
pub(super) async fn append(write: &Write, event: Event) -> Result<i64> {
    Place::next(write).await?.fill(write, event).await
}
