//! Streams a bundle of what the viewer may read. It has one head, and nothing from after it.

use std::sync::Arc;

use futures_util::{Stream, TryStreamExt, stream};
use registry_protocol::api::{Chosen, Contents, ExportRequest, HeadQuery};
use registry_protocol::bundle::{Header, Leaves, Listing, Writer};
use registry_protocol::{Envelope, Manifest, Revocations, SkillName};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use super::catalog::counts;
use crate::db::tables::{content, leaf, skill, version};
use crate::db::{Json, Text};
use crate::error::{Error, Result};
use crate::mode::mirror_state;
use crate::ops::access::{Viewer, matching};
use crate::ops::catalog;
use crate::ops::log::proofs;
use crate::ops::statements::{self, disclose::Choice};
use crate::registry::Registry;

const MOST_CHOSEN: usize = 2000;
const MOST_PREFIXES: usize = 100;
const HASHES_AT_ONCE: u64 = 1000;
const ROWS_AT_ONCE: u64 = 100;
const PIECE_BYTES: usize = 64 << 10;

struct Export {
    registry: Arc<Registry>,
    viewer: Viewer,
    request: ExportRequest,
    size: i64,
    revoked: Revocations,
    writer: Writer,
    out: mpsc::Sender<Result<Vec<u8>>>,
}

/// What can be refused is refused before the first byte. A later failure breaks the stream off.
pub(crate) async fn export(
    registry: Arc<Registry>,
    viewer: Viewer,
    mut request: ExportRequest,
) -> Result<impl Stream<Item = Result<Vec<u8>>>> {
    if request.with_dependencies {
        catalog::dependencies::add_closure(registry.db.read(), &viewer, &mut request.skills, MOST_CHOSEN).await?;
    }
    check_chosen(&registry, &viewer, &request.skills).await?;
    // Read before the head, which must not be older than it.
    let whole_to = match registry.mode.mirror_of() {
        Some(_) => Some(mirror_state(registry.db.read()).await?.since()),
        None => None,
    };
    let mut seen = HeadQuery::default();
    seen.since = request.known;
    let stored = statements::revision(registry.db.read()).await?.map(|revision| revision.number);
    let is_known = stored.is_none()
        || request.known_revision.is_some_and(|known| stored == Some(known) || !request.skills.is_empty());
    // A bundle of chosen skills may be for somebody who should learn of nothing else.
    let choice = if request.skills.is_empty() && !is_known { Choice::Everything } else { Choice::OnlyPolicy };
    let (proofs::Shown { view, head, .. }, disclosed) =
        proofs::view_with_statements(&registry, &viewer, &seen, &choice).await?;
    if request.since > head.size {
        return Err(Error::invalid(format!("the log has {} entries, fewer than {}", head.size, request.since))
            .hint("`registry mirror status`, on the mirror, prints the size to give"));
    }
    let mut revoked = Revocations::default();
    revoked.extend(view.revocations.as_deref().unwrap_or_default()).map_err(Error::internal)?;

    let (contents, is_all) = (request.contents.unwrap_or(Contents::Releases), request.skills.is_empty());
    let mut header = Header::default();
    (header.log, header.first_hash) = (view, request.known.min(head.size));
    if !is_known {
        header.statements = disclosed.map(|disclosed| disclosed.disclosure);
    }
    header.has_catalog = is_all && contents != Contents::Log;
    header.span = (is_all && contents == Contents::Releases).then(|| (request.since, whole_to.unwrap_or(head.size)));
    (header.whole_to, header.requires_sign_in) = (whole_to, registry.settings.require_sign_in);

    // A following mirror asks for the new end of the log by itself. That is small, and must never wait behind bundles.
    let is_small = contents == Contents::Log && head.size - header.first_hash <= HASHES_AT_ONCE;
    let turn = if is_small { None } else { Some(registry.capacity.exports.turn(viewer.0.is_some()).await?) };

    let (out, pieces) = mpsc::channel(2);
    let size = head.size as i64;
    let export = Export { registry, viewer, request, size, revoked, writer: Writer::default(), out: out.clone() };
    tokio::task::spawn_local(async move {
        drop(out.send(export.write(header, contents == Contents::Releases).await).await);
    });
    Ok(stream::unfold((pieces, turn), |(mut pieces, turn)| async { Some((pieces.recv().await?, (pieces, turn))) }))
}

async fn check_chosen(registry: &Registry, viewer: &Viewer, chosen: &[Chosen]) -> Result<()> {
    let (db, prefixes) = (registry.db.read(), chosen.iter().filter(|one| one.name.prefix().is_some()).count());
    if chosen.len() > MOST_CHOSEN || prefixes > MOST_PREFIXES {
        return Err(Error::invalid(format!("choose at most {MOST_CHOSEN} skills and {MOST_PREFIXES} prefixes"))
            .hint("export several bundles, or everything"));
    }
    for Chosen { name, versions, .. } in chosen {
        let found = exportable(viewer).filter(matching([name])).one(db).await?.ok_or_else(|| {
            Error::not_found(format!("no released skill is named `{name}`"))
                .hint("check the name; a private skill shows only to those signed in with access")
        })?;
        if name.prefix().is_some() {
            continue;
        }
        for number in versions {
            let state = *catalog::version_of(db, viewer, &found, number).await?.state;
            if !state.is_released() {
                return Err(Error::not_found(format!("{name}@{number} is {state}, so it has no release to export")));
            }
        }
    }
    Ok(())
}

fn exportable(viewer: &Viewer) -> Select<skill::Entity> {
    skill::Entity::find().filter(skill::Column::Listed.eq(true)).filter(viewer.readable())
}

impl Export {
    async fn send(&mut self, piece: impl FnOnce(&mut Writer) -> Vec<u8>) -> Result<()> {
        let bytes = piece(&mut self.writer);
        // An empty piece would end a chunked reply.
        if bytes.is_empty() {
            return Ok(());
        }
        self.out.send(Ok(bytes)).await.map_err(|_| Error::invalid("the reader has gone"))
    }

    /// Gives the last piece.
    async fn write(mut self, header: Header, with_releases: bool) -> Result<Vec<u8>> {
        self.send(|writer| writer.header(&header)).await?;
        self.write_hashes(header.first_hash).await?;
        self.write_leaves(None, header.first_hash as i64, 0).await?;
        if header.has_catalog {
            self.write_catalog().await?;
        }
        if with_releases {
            self.write_skills().await?;
        }
        Ok(self.writer.finish())
    }

    fn leaves(&self, from: i64) -> Select<leaf::Entity> {
        let leaves = leaf::Entity::find().filter(leaf::Column::Position.between(from, self.size - 1));
        leaves.filter(proofs::readable_kinds(self.request.later_kinds))
    }

    async fn write_hashes(&mut self, first: u64) -> Result<()> {
        for start in (first..self.size as u64).step_by(HASHES_AT_ONCE as usize) {
            let end = (start + HASHES_AT_ONCE).min(self.size as u64);
            let hashes = proofs::hashes(self.registry.db.read(), start..end).await?;
            self.send(|writer| writer.hashes(start, &hashes)).await?;
        }
        Ok(())
    }

    async fn skills_after(&self, last: i64, which: Condition) -> Result<Vec<skill::Model>> {
        let skills = exportable(&self.viewer).filter(skill::Column::Id.gt(last)).filter(which);
        Ok(skills.order_by_asc(skill::Column::Id).limit(ROWS_AT_ONCE).all(self.registry.db.read()).await?)
    }

    async fn write_catalog(&mut self) -> Result<()> {
        let mut last = 0;
        while let skills @ [.., end] = &self.skills_after(last, Condition::all()).await?[..] {
            last = end.id;
            let names: Vec<_> = skills.iter().map(|skill| &*skill.name).collect();
            let counts = counts(self.registry.db.read(), &names, self.size, self.request.later_kinds).await?;
            let listing = |skill: &skill::Model| {
                let (leaves, releases) = *counts.get(&skill.name).filter(|(_, releases)| *releases > 0)?;
                let (name, owner) = (skill.name.0.clone(), skill.owner.0.clone());
                Some(Listing { name, owner, private: skill.private, leaves, releases })
            };
            let listings: Vec<_> = skills.iter().filter_map(listing).collect();
            if !listings.is_empty() {
                self.send(|writer| writer.catalog(&listings)).await?;
            }
        }
        Ok(())
    }

    async fn write_skills(&mut self) -> Result<()> {
        let chosen = &self.request.skills;
        let (which, since) = if chosen.is_empty() {
            (Condition::all(), self.request.since as i64)
        } else {
            (matching(chosen.iter().map(|one| &one.name)), 0)
        };
        let mut last = 0;
        while let skills @ [.., end] = &self.skills_after(last, which.clone()).await?[..] {
            last = end.id;
            let new = self.leaves(since).select_only().column(leaf::Column::Skill).distinct();
            let new = new.filter(leaf::Column::Skill.is_in(skills.iter().map(|skill| skill.name.clone())));
            // A change of owner or visibility may have made old releases readable.
            let kind = |kind| leaf::Column::Body.contains(format!(r#""kind":"{kind}""#));
            let opened = new.clone().filter(Condition::any().add(kind("owner")).add(kind("visibility")));
            let new: Vec<Text<SkillName>> = new.into_tuple().all(self.registry.db.read()).await?;
            let opened: Vec<Text<SkillName>> = opened.into_tuple().all(self.registry.db.read()).await?;
            for skill in skills.iter().filter(|skill| new.contains(&skill.name)) {
                self.write_leaves(Some(skill), 0, if opened.contains(&skill.name) { 0 } else { since }).await?;
            }
        }
        Ok(())
    }

    /// A skill's leaves, each batch followed by its releases from `since` on. With no skill, the public leaves.
    async fn write_leaves(&mut self, skill: Option<&skill::Model>, mut from: i64, since: i64) -> Result<()> {
        let about = skill.map_or(leaf::Column::Skill.is_null(), |skill| leaf::Column::Skill.eq(skill.name.clone()));
        loop {
            let rows = self.leaves(from).filter(about.clone()).filter(leaf::Column::Body.is_not_null());
            let rows = rows.order_by_asc(leaf::Column::Position).limit(ROWS_AT_ONCE);
            let rows = rows.all(self.registry.db.read()).await?;
            let Some(to) = rows.last().map(|row| row.position) else { return Ok(()) };
            let leaves = Leaves {
                name: skill.map(|skill| skill.name.0.clone()),
                private: skill.is_some_and(|skill| skill.private),
                leaves: proofs::prove(self.registry.db.read(), self.size as u64, &rows).await?,
            };
            self.send(|writer| writer.leaves(&leaves)).await?;
            if let Some(skill) = skill {
                self.write_releases(&skill.name, from.max(since), to).await?;
            }
            if rows.len() < ROWS_AT_ONCE as usize {
                return Ok(());
            }
            from = to + 1;
        }
    }

    async fn write_releases(&mut self, name: &SkillName, from: i64, to: i64) -> Result<()> {
        let registry = self.registry.clone();
        let rows = version::Entity::find().filter(version::Column::Skill.eq(name.as_str()));
        let rows = rows.filter(version::Column::LeafIndex.between(from, to)).order_by_asc(version::Column::LeafIndex);
        for row in rows.all(registry.db.read()).await? {
            let index = row.leaf_index.unwrap_or_default() as u64;
            let wants = |one: &Chosen| {
                one.name.matches(name)
                    && one.since <= index
                    && (one.versions.is_empty() || one.versions.contains(&row.version))
            };
            if !self.request.skills.is_empty() && !self.request.skills.iter().any(wants) {
                continue;
            }
            self.write_release(&row, index).await?;
        }
        Ok(())
    }

    async fn write_release(&mut self, row: &version::Model, index: u64) -> Result<()> {
        let signed = content::Entity::find().filter(content::Column::Id.eq(row.id)).select_only();
        let signed = signed.columns([content::Column::Manifest, content::Column::Release]);
        let (Json(manifest), Json(release)): (Json<Manifest>, Json<Envelope>) =
            (signed.into_tuple().all(self.registry.db.read()).await?.pop())
                .ok_or_else(|| Error::internal(format!("version {} has no release", row.id)))?;
        let is_revoked = self.revoked.covers(release.statement_hash(), *row.content_digest);
        self.send(|writer| writer.release((&row.skill, index), release, manifest.category, None)).await?;
        if is_revoked { Ok(()) } else { self.write_archive(row, index).await }
    }

    /// A piece at a time, so that a reader who stalls holds little memory.
    async fn write_archive(&mut self, row: &version::Model, index: u64) -> Result<()> {
        let (size, mut stored) = self.registry.storage.stream(&row.integrity).await?;
        self.send(|writer| writer.start_archive((&row.skill, index), size as usize)).await?;
        let mut hasher = Sha256::new();
        while let Some(bytes) = stored.try_next().await? {
            hasher.update(&bytes);
            for piece in bytes.chunks(PIECE_BYTES) {
                self.send(|writer| writer.archive_piece(piece)).await?;
            }
        }
        if hasher.finalize()[..] != row.integrity.hash().as_bytes()[..] {
            return Err(catalog::archive::damaged(row));
        }
        self.send(|writer| writer.end_archive(size as usize)).await
    }
}
