//! What only a registry knows: how a version compares with all the others that it has stored.
//!
//! Private skills are never compared with, so nothing here can tell of one.

pub(crate) mod bans;
mod bursts;
mod copies;
mod marks;
mod passages;
pub(in crate::ops) mod sites;
pub(in crate::ops) mod traces;

use registry_protocol::api::{Likeness, Original};
use registry_protocol::{Handle, SkillName};
use sea_orm::{ConnectionTrait, EntityTrait, QuerySelect};

use self::traces::Traces;
use crate::db::Only;
use crate::db::tables::{content, trace, version};
use crate::error::Result;

/// A version that is compared with those that came before it.
pub(in crate::ops) struct Subject<'a> {
    pub(in crate::ops) name: &'a SkillName,
    pub(in crate::ops) owner: &'a Handle,
    pub(in crate::ops) publisher: &'a Handle,
    pub(in crate::ops) traces: &'a Traces,
    /// The skill's last version that has nothing open.
    pub(in crate::ops) baseline: Option<&'a version::Model>,
    pub(in crate::ops) is_first: bool,
    /// Its id, or the highest there can be if it is not stored yet.
    pub(in crate::ops) id: i64,
    pub(in crate::ops) created_at: i64,
}

#[derive(Default)]
pub(in crate::ops) struct Recalled {
    pub(in crate::ops) likeness: Likeness,
    /// A host that a near copy names, and its original doesn't.
    pub(in crate::ops) added_host: Option<String>,
    /// The marks of its passages, to be stored with it.
    pub(in crate::ops) marks: Vec<i64>,
}

/// The instructions of a stored version, as search words.
async fn words_of(db: &impl ConnectionTrait, id: i64) -> Result<String> {
    let words = content::Entity::find_by_id(id).select_only().column(content::Column::Words);
    Ok(words.into_tuple().one(db).await?.unwrap_or_default())
}

pub(in crate::ops) async fn recall(db: &impl ConnectionTrait, subject: &Subject<'_>) -> Result<Recalled> {
    let baseline = match subject.baseline {
        Some(row) => Some(words_of(db, row.id).await?),
        None => None,
    };
    let (mut recalled, copied) = (Recalled::default(), copies::original_of(db, subject, baseline.as_deref()).await?);
    if let Some((original, _)) = &copied {
        let known = trace::Entity::find_by_id(original.id).only(db).await?.map(|row| row.hosts);
        let is_added = |host: &&String| known.as_ref().is_some_and(|known| !known.contains(&format!(" {host} ")));
        recalled.added_host = subject.traces.addresses.iter().find(is_added).cloned();
        let (name, version, owner) = (original.skill.0.clone(), original.version.0.clone(), original.owner.0.clone());
        recalled.likeness.original = Some(Original { name, version, owner });
    }
    let earlier = copied.as_ref().map(|(_, words)| words.as_str()).or(baseline.as_deref());
    let is_newcomer = bursts::is_newcomer(db, subject).await?;
    (recalled.likeness.passages, recalled.marks) =
        passages::shared(db, subject, earlier, copied.is_some() || is_newcomer).await?;
    recalled.likeness.burst = if is_newcomer { bursts::around(db, subject).await? } else { Vec::new() };
    Ok(recalled)
}

impl Recalled {
    /// For the review queue. That lets reviewers read a private skill, which only a reason to hold it is worth.
    pub(in crate::ops) fn reasons(&self, is_private: bool) -> Vec<String> {
        if is_private && self.added_host.is_none() {
            return Vec::new();
        }
        let Likeness { original, passages, burst, .. } = &self.likeness;
        let added = self.added_host.as_ref().map(|host| format!(", with {host} added")).unwrap_or_default();
        let copy = original.as_ref().map(|original| format!("near copy of {}{added}", original.name));
        let passage = (!passages.is_empty()).then(|| "shares a passage with other skills".to_owned());
        let burst = (!burst.is_empty()).then(|| "one of many from a new account".to_owned());
        [copy, passage, burst].into_iter().flatten().collect()
    }
}
