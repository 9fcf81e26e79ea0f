//! The versions that the address of a skill or of a collection stands for.

use registry_protocol::{Selector, SkillName};

use crate::db::tables::version;
use crate::error::Result;
use crate::ops::access::{Viewer, no_such_skill};
use crate::ops::catalog::archive::{self, Archive, Purpose};
use crate::ops::catalog::collections;
use crate::ops::catalog::installable::Installable;
use crate::registry::Registry;

pub(super) struct Offer(Vec<(Installable, Selector)>);

impl Offer {
    /// Its latest version. Having none is an error.
    pub(super) async fn skill(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<Self> {
        let installable = Installable::of(registry, viewer, name).await?;
        installable.pick(&Selector::default())?;
        Ok(Self(vec![(installable, Selector::default())]))
    }

    /// A member that the viewer can't read, or that has no version in its range, is left out.
    pub(super) async fn collection(registry: &Registry, viewer: &Viewer, name: &SkillName) -> Result<Self> {
        let (collection, installables) = collections::show(registry, viewer, name).await?;
        Ok(Self(installables.into_iter().zip(collection.skills).map(|(skill, member)| (skill, member.range)).collect()))
    }

    pub(super) fn skills(&self) -> impl Iterator<Item = (&Installable, &version::Model)> {
        self.0.iter().filter_map(|(installable, range)| Some((installable, installable.pick(range).ok()?)))
    }

    pub(super) async fn archive<'a>(
        &self,
        registry: &'a Registry,
        viewer: &Viewer,
        name: &SkillName,
    ) -> Result<Archive<'a>> {
        let (_, row) = self.skills().find(|(_, row)| *row.skill == *name).ok_or_else(|| no_such_skill(name))?;
        archive::open(registry, viewer, name, &row.version, Purpose::OtherClient).await
    }
}
