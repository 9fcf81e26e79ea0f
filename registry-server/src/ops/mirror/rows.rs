//! Turns a bundle's leaves and releases into a mirror's rows.
//!
//! A skill's state is worked out from every leaf that the mirror has ever had of it. So the order of bundles doesn't
//! matter, and leaving a leaf out undoes nothing.

use std::collections::BTreeSet;

use registry_protocol::api::VersionState;
use registry_protocol::bundle::Carried;
use registry_protocol::{History, Inclusion, Leaf, Revocation, Revocations, SkillName};
use registry_scanner::{Policy, Scan};
use sea_orm::sea_query::OnConflict;
use sea_orm::{
    ActiveModelTrait, ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect,
    Set,
};

use super::import::Loaded;
use super::spool::Spool;
use crate::db::tables::{content, dist_tag, lacking, leaf, skill, version};
use crate::db::{Json, Only, Text, Write};
use crate::error::{Error, Result};
use crate::ops::catalog::new_version::{self, Contents, NewVersion};
use crate::ops::catalog::{self, summary};
use crate::registry::Registry;

pub(super) struct Rows<'a> {
    registry: &'a Registry,
    write: &'a Write,
    spool: &'a Spool,
    /// Whether the mirror has had a newer catalog.
    is_outdated: bool,
    /// The skill that is being read.
    open: Option<Open>,
    loaded: Loaded,
}

struct Open {
    name: SkillName,
    private: bool,
    is_changed: bool,
}

pub(super) async fn has_release(db: &impl ConnectionTrait, index: u64) -> Result<bool> {
    let row = version::Entity::find().select_only().column(version::Column::Id);
    Ok(row.filter(version::Column::LeafIndex.eq(index as i64)).into_tuple::<i64>().one(db).await?.is_some())
}

/// What the mirror's leaves say of a skill, and the index after the last of them.
pub(super) async fn history(db: &impl ConnectionTrait, name: &SkillName) -> Result<(History, u64)> {
    let leaves = leaf::Entity::find().filter(leaf::Column::Skill.eq(name.as_str()));
    let (mut history, mut end) = (History::default(), 0);
    for row in leaves.order_by_asc(leaf::Column::Position).all(db).await? {
        history.apply(Leaf::parse(&row.body.unwrap_or_default()).map_err(Error::internal)?);
        end = row.position as u64 + 1;
    }
    Ok((history, end))
}

impl<'a> Rows<'a> {
    /// `size` is the log's before this bundle.
    pub(super) fn new(
        registry: &'a Registry,
        write: &'a Write,
        spool: &'a Spool,
        size: u64,
        is_outdated: bool,
    ) -> Self {
        let whole_to = spool.header.whole_to.unwrap_or(u64::MAX).min(spool.head.size);
        let loaded = Loaded { is_older: spool.head.size < size, size: spool.head.size, whole_to, ..Loaded::default() };
        Self { registry, write, spool, is_outdated, open: None, loaded }
    }

    /// Applies the revocation list, which reaches skills that the bundle doesn't carry.
    pub(super) async fn revoke(&mut self, known: &Revocations) -> Result<()> {
        let mut names = BTreeSet::new();
        for line in self.spool.header.log.revocations.as_deref().unwrap_or_default().lines() {
            let hit = match line.parse()? {
                revocation if known.has(&revocation) => continue,
                Revocation::Release { index, .. } => version::Column::LeafIndex.eq(index as i64),
                Revocation::Content(digest) => version::Column::ContentDigest.eq(Text(digest)),
                _ => return Err(Error::internal(format!("the revocation `{line}` is of no known kind"))),
            };
            let open = version::Entity::find().filter(version::Column::State.ne(Text(VersionState::Revoked)));
            let open = open.filter(version::Column::LeafIndex.is_not_null());
            for row in open.filter(hit).all(self.write).await? {
                names.insert(row.skill.0.clone());
                version::ActiveModel { state: Set(Text(VersionState::Revoked)), ..row.into() }
                    .update(self.write)
                    .await?;
                self.loaded.revoked += 1;
            }
        }
        for name in names {
            if let Some(skill) = catalog::skill_named(self.write, &name).await? {
                self.settle(skill).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn add_leaves(
        &mut self,
        name: Option<SkillName>,
        private: bool,
        leaves: Vec<(Inclusion, Leaf)>,
    ) -> Result<()> {
        if self.open.as_ref().map(|open| &open.name) != name.as_ref() {
            self.close().await?;
            self.open = name.clone().map(|name| Open { name, private, is_changed: false });
        }
        let rows = leaves.into_iter().map(|(Inclusion { index, leaf, .. }, parsed)| {
            let (skill, hash) = (name.clone().map(Text), Text(Leaf::hash(leaf.as_bytes())));
            let later_kind = parsed.event.is_later_kind();
            leaf::Model { position: index as i64, skill, hash, body: Some(leaf), later_kind }.into_active_model()
        });
        let fill_in = OnConflict::column(leaf::Column::Position)
            .update_columns([leaf::Column::Skill, leaf::Column::Body, leaf::Column::LaterKind])
            .action_and_where(leaf::Column::Body.is_null())
            .to_owned();
        let new = leaf::Entity::insert_many(rows).on_conflict(fill_in).exec_without_returning(self.write).await?;
        if let Some(open) = &mut self.open
            && new > 0
        {
            open.is_changed = true;
        }
        Ok(())
    }

    pub(super) async fn add_release(
        &mut self,
        Carried { index, release, category, archive, .. }: Carried,
    ) -> Result<()> {
        if has_release(self.write, index).await? {
            return Ok(());
        }
        let open = self.open.as_mut().ok_or_else(|| Error::internal("a release came before its leaves"))?;
        if catalog::skill_named(self.write, &open.name).await?.is_none() {
            // A public skill that the newer catalog left out has turned private since.
            let withdrawn = self.is_outdated
                && !open.private
                && lacking::Entity::find_by_id(Text(open.name.clone())).only(self.write).await?.is_none();
            let skill = skill::Model { withdrawn, ..summary::blank(&open.name, &release.owner, open.private) };
            summary::insert(self.write, skill).await?;
        }
        // A restored origin may have it as it was before a reviewer approved it.
        let same = version::Entity::find().filter(version::Column::Skill.eq(release.name.as_str()));
        let same = same
            .filter(version::Column::Version.eq(release.version.to_string()))
            .filter(version::Column::LeafIndex.is_null());
        if self.registry.mode.mirror_of().is_none()
            && let Some(held) = same.only(self.write).await?
        {
            content::Entity::delete_by_id(held.id).exec(self.write).await?;
            version::Entity::delete_by_id(held.id).exec(self.write).await?;
        }
        open.is_changed = true;
        self.loaded.releases += 1;
        self.loaded.bytes += archive.as_ref().map_or(0, |_| release.size);

        // The report is the signed one. This scan only reads what the catalog shows.
        let name = release.name.clone();
        let read = move || {
            let Some((archive, _)) = archive else { return Contents::default() };
            let scan = Scan::archive(archive.bytes(), &Policy::for_release(Default::default()));
            Contents::of(&name, scan.manifest(), scan.tree(), scan.tree().entries(), archive.bytes())
        };
        let new = NewVersion {
            name: &release.name,
            number: &release.version,
            integrity: release.integrity,
            content_digest: release.content_digest,
            size: release.size,
            publisher: &release.owner,
            report: &release.report,
            attribution: &release.attribution,
            category,
            contents: self.registry.compute(read).await?,
        };
        let (mut row, mut content) = new.into_rows(self.registry);

        let is_revoked = self.spool.after.revoked().covers(release.envelope().statement_hash(), release.content_digest);
        row.state = Text(if is_revoked { VersionState::Revoked } else { VersionState::Published });
        row.leaf_index = Some(index as i64);
        row.published_at = Some(release.published_at);
        row.created_at = release.published_at;
        content.release = Some(Json(release.envelope().clone()));
        new_version::insert(self.write, &row, content).await.map(drop)
    }

    async fn close(&mut self) -> Result<()> {
        let Some(Open { name, is_changed, .. }) = self.open.take() else { return Ok(()) };
        let Some(mut skill) = catalog::skill_named(self.write, &name).await? else { return Ok(()) };
        // An old bundle must not bring back what has turned private since.
        let is_back = skill.withdrawn && !self.is_outdated;
        skill.withdrawn &= !is_back;
        if is_changed || is_back { self.settle(skill).await } else { Ok(()) }
    }

    async fn settle(&self, skill: skill::Model) -> Result<()> {
        let name = skill.name.clone();
        let ((history, _), mut versions) =
            (history(self.write, &name).await?, catalog::versions(self.write, &name).await?);
        for row in versions.iter_mut().filter(|row| row.state.is_released()) {
            let (state, withdrawal) = history.state_of(&row.version, *row.state == VersionState::Revoked);
            if (state, withdrawal.as_ref()) != (*row.state, row.withdrawal.as_deref()) {
                let (state, withdrawal) = (Set(Text(state)), Set(withdrawal.map(Json)));
                *row = version::ActiveModel { state, withdrawal, ..row.clone().into() }.update(self.write).await?;
            }
        }
        // A restored origin knows more of a rename than the log does.
        if self.registry.mode.mirror_of().is_some() || history.deprecation.as_ref().is_some_and(|it| !it.renamed) {
            catalog::deprecations::store(self.write, &name, history.deprecation, None).await?;
        }
        let tags = history.tags.into_iter().filter(|(_, number)| versions.iter().any(|row| *row.version == *number));
        let tags =
            tags.map(|(tag, number)| dist_tag::Model { skill: name.clone(), tag: Text(tag), version: Text(number) });
        dist_tag::Entity::delete_many().filter(dist_tag::Column::Skill.eq(name.clone())).exec(self.write).await?;
        for tag in tags {
            dist_tag::Entity::insert(tag.into_active_model()).exec_without_returning(self.write).await?;
        }

        let owner = history.owner.unwrap_or_else(|| skill.owner.0.clone());
        let withdrawn = skill.withdrawn || !self.registry.settings.mirror.wants(&name, &owner);
        if !withdrawn {
            let met = lacking::Entity::delete_many().filter(lacking::Column::Name.eq(name.clone()));
            let met = met.filter(lacking::Column::Leaves.lte(history.leaves as i64));
            met.filter(lacking::Column::Releases.lte(versions.len() as i64)).exec(self.write).await?;
        }
        let (private, withdrawn) = (Set(history.private.unwrap_or(skill.private)), Set(withdrawn));
        let row = skill::ActiveModel { owner: Set(Text(owner)), private, withdrawn, ..skill.into() };
        summary::refresh(self.write, row.update(self.write).await?).await
    }

    pub(super) async fn finish(mut self) -> Result<Loaded> {
        self.close().await?;
        Ok(self.loaded)
    }
}
