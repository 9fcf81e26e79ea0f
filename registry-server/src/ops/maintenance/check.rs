//! Verifies every archive, signature and log hash, and that the rows agree with them.

use std::collections::HashMap;

use registry_protocol::api::VersionState;
use registry_protocol::{ContentDigest, Event, Hash, Head, Inclusion, Integrity, Leaf, LogState, Replay};
use registry_scanner::SkillTree;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::db::Only;
use crate::db::tables::{content, leaf, node, version};
use crate::error::Result;
use crate::ops::log::{self, proofs};
use crate::registry::Registry;
use crate::storage::Object;

const AT_ONCE: u64 = 200;

#[derive(Default)]
pub(crate) struct Checked {
    pub(crate) leaves: u64,
    pub(crate) versions: u64,
    pub(crate) problems: Vec<String>,
}

struct Checker<'a> {
    registry: &'a Registry,
    log: LogState,
    head: Head,
    found: Checked,
}

/// What is published meanwhile is past the head that this goes by, and is left for the next time.
pub(crate) async fn check(registry: &Registry) -> Result<Checked> {
    let (view, mut log) = (proofs::view(registry, &Default::default(), &[]).await?.view, LogState::default());
    let head = match log.advance(&registry.key().await?, &view, false) {
        Ok(head) => head,
        Err(error) => return Ok(Checked { problems: vec![format!("the log's head: {error}")], ..Checked::default() }),
    };
    let mut checker = Checker { registry, log, head, found: Checked::default() };
    checker.leaves().await?;
    checker.versions().await?;
    Ok(checker.found)
}

impl Checker<'_> {
    async fn leaves(&mut self) -> Result<()> {
        let (db, mut replay) = (self.registry.db.read(), Replay::default());
        while replay.size() < self.head.size {
            let (first, end) = (replay.size(), self.head.size.min(replay.size() + AT_ONCE));
            let rows = leaf::Entity::find().filter(leaf::Column::Position.between(first as i64, end as i64 - 1));
            let rows = rows.order_by_asc(leaf::Column::Position).all(db).await?;
            if rows.len() as u64 != end - first {
                self.found.problems.push(format!("the log lacks a leaf from {first} to {end}"));
                return Ok(());
            }
            let hashes: Vec<Hash> = rows.iter().map(|row| *row.hash).collect();
            for hash in &hashes {
                replay.push(*hash);
            }
            let nodes = log::ask_tree(db, |tree| tree.grow(first, &hashes)).await?;
            let stored =
                node::Entity::find().filter(node::Column::Position.is_in(nodes.iter().map(|(at, _)| *at as i64)));
            let stored: HashMap<_, _> =
                stored.all(db).await?.into_iter().map(|row| (row.position as u64, *row.hash)).collect();
            if nodes.iter().any(|(at, hash)| stored.get(at) != Some(hash)) {
                self.found.problems.push(format!("the log's stored hashes are wrong for a leaf from {first} to {end}"));
            }
            let released = version::Entity::find().select_only().column(version::Column::LeafIndex);
            let released: Vec<i64> = released
                .filter(version::Column::LeafIndex.between(first as i64, end as i64))
                .into_tuple()
                .all(db)
                .await?;
            let faults = rows
                .iter()
                .filter_map(|row| Some(format!("leaf {}: {}", row.position, self.fault_of_leaf(row, &released)?)));
            self.found.problems.extend(faults.collect::<Vec<_>>());
            self.found.leaves = end;
        }
        if !replay.matches(&self.head) {
            self.found.problems.push("the log's leaves don't give its head".to_owned());
        }
        Ok(())
    }

    fn fault_of_leaf(&self, row: &leaf::Model, released: &[i64]) -> Option<&'static str> {
        let body = row.body.as_ref()?;
        let leaf = match Leaf::parse(body) {
            Ok(leaf) if Leaf::hash(body.as_bytes()) == *row.hash => leaf,
            _ => return Some("its text doesn't give its hash"),
        };
        // A mirror may have been given only some of a skill's releases.
        let is_whole = self.registry.mode.mirror_of().is_none();
        match leaf.event {
            Event::Release { .. } if is_whole && !released.contains(&row.position) => Some("its release has no row"),
            event => event
                .revocation()
                .filter(|line| !self.log.revoked().has(line))
                .map(|_| "its revocation is not in the list"),
        }
    }

    async fn versions(&mut self) -> Result<()> {
        let (db, mut last) = (self.registry.db.read(), 0);
        loop {
            let rows = version::Entity::find().filter(version::Column::Id.gt(last)).order_by_asc(version::Column::Id);
            let rows = rows.limit(AT_ONCE).all(db).await?;
            let Some(next) = rows.last().map(|row| row.id) else { return Ok(()) };
            let indexes: Vec<_> =
                rows.iter().filter_map(|row| row.leaf_index).filter(|index| (*index as u64) < self.head.size).collect();
            let proofs = proofs::prove_at(db, self.head.size, &indexes).await?;
            for row in rows {
                let proof = proofs.iter().find(|proof| Some(proof.index as i64) == row.leaf_index);
                let content = content::Entity::find_by_id(row.id).only(db).await?;
                let faults = [self.fault_of_archive(&row).await?, self.fault_of_release(&row, content, proof)];
                self.found.problems.extend(
                    faults.into_iter().flatten().map(|fault| format!("{}@{}: {fault}", *row.skill, *row.version)),
                );
                self.found.versions += 1;
            }
            last = next;
        }
    }

    async fn fault_of_archive(&self, row: &version::Model) -> Result<Option<String>> {
        let fault = match self.registry.storage.find(Object::Archive(row.integrity.hash())).await? {
            // No bundle carries a revoked one.
            None if row.foreign_digests.is_none() && *row.state == VersionState::Revoked => None,
            None => Some("is missing"),
            Some(bytes) if Integrity::of(&bytes) != *row.integrity => Some("is damaged"),
            Some(bytes) if ContentDigest::of(&SkillTree::reopen(&bytes).entries()) != *row.content_digest => {
                Some("has other files")
            }
            Some(_) => None,
        };
        Ok(fault.map(|fault| format!("its archive {} {fault}", row.integrity.hash())))
    }

    fn fault_of_release(
        &self,
        row: &version::Model,
        content: Option<content::Model>,
        proof: Option<&Inclusion>,
    ) -> Option<String> {
        let Some(content) = content else { return Some("it has no contents".to_owned()) };
        let (envelope, index) = match (row.state.is_released(), content.release.zip(row.leaf_index)) {
            (true, Some(signed)) => signed,
            (false, None) => return None,
            _ => return Some(format!("it is {}, which doesn't fit its signature", *row.state)),
        };
        if index as u64 >= self.head.size {
            return None;
        }
        let is_revoked = self.log.revoked().covers(envelope.statement_hash(), *row.content_digest);
        match self.log.admit(&self.head, envelope.0, proof, &row.skill, &row.version.0.clone().into()) {
            Err(error) => Some(error.to_string()),
            Ok(release) if (release.integrity, release.content_digest) != (*row.integrity, *row.content_digest) => {
                Some("its signature is for another archive".to_owned())
            }
            Ok(_) if is_revoked && *row.state != VersionState::Revoked => {
                Some("the log revokes it, and its row doesn't".to_owned())
            }
            Ok(_) => None,
        }
    }
}
