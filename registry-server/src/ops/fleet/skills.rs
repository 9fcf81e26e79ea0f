//! Counts the machines that have each version, each unmanaged content, and each pending approval.

use registry_protocol::api::{FleetSkill, FleetSkillQuery, Page};
use registry_protocol::sbom::{self, Component};
use registry_protocol::{ContentDigest, Integrity};

use super::{IS_VERSION, Sql, is_revoked};
use crate::db::Text;
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::input;
use crate::registry::Registry;

/// So that no export is endless.
pub(crate) const MOST: usize = 100_000;

type Row = (String, Option<String>, Option<Text<ContentDigest>>, i64, i64, Option<String>);

/// Versions come by name, and unmanaged content by how many machines have it.
pub(crate) async fn list(
    registry: &Registry,
    viewer: &Viewer,
    query: &FleetSkillQuery,
    size: usize,
) -> Result<Page<FleetSkill>> {
    let (mut sql, offset) = (Sql::of(registry, viewer)?, input::cursor(&query.cursor)?.unwrap_or(0));
    let named = input::filter(&query.q).map_or_else(|| "TRUE".to_owned(), |text| sql.contains("i.name", &text));
    let (items, holders, revoked) = (&sql.items, sql.holders(), is_revoked());
    let revoked = format!("CAST(max(CASE WHEN {revoked} THEN 1 ELSE 0 END) AS BIGINT)");
    let counted = |kind: &str| {
        format!(
            "FROM fleet_items i JOIN (SELECT h.item, count(*) AS machines FROM holdings h \
             WHERE h.item IN (SELECT i.id FROM fleet_items i WHERE {kind} AND {named} AND {items}) AND {holders} \
             GROUP BY h.item) counted ON counted.item = i.id"
        )
    };
    let (machines, paging) = ("CAST(sum(counted.machines) AS BIGINT)", format!("LIMIT {} OFFSET {offset}", size + 1));
    let by_version = |kind: &str| {
        format!(
            "SELECT i.name, i.version, i.digest, {machines}, {revoked}, CAST(NULL AS TEXT) {} \
             GROUP BY i.name, i.version, i.digest ORDER BY i.name, 4 DESC, i.version, i.digest {paging}",
            counted(kind)
        )
    };
    let select = match input::filter(&query.kind).as_deref() {
        None | Some("in-use") => by_version("i.on_disk AND NOT i.unmanaged"),
        Some("pending") => by_version("i.state = 'pending'"),
        Some("unmanaged") => format!(
            "SELECT name, CAST(NULL AS TEXT), digest, machines, revoked, (SELECT v.skill || '@' || v.version FROM versions v \
                WHERE v.content_digest = page.digest AND v.leaf_index IS NOT NULL AND {} ORDER BY v.leaf_index LIMIT 1) \
             FROM (SELECT min(i.name) AS name, i.digest, {machines} AS machines, {revoked} AS revoked {} \
                GROUP BY i.digest, CASE WHEN i.digest IS NULL THEN i.name END ORDER BY 3 DESC, 1, 2 {paging}) page \
             ORDER BY 4 DESC, 1, 3",
            sql.may_read("v.skill"),
            counted("i.on_disk AND i.unmanaged")
        ),
        Some(_) => return Err(Error::invalid("`kind` is `in-use`, `unmanaged` or `pending`")),
    };
    let describe = |(name, version, digest, machines, revoked, release): Row| {
        let mut skill = FleetSkill::default();
        (skill.name, skill.version, skill.content_digest) = (name, version, digest.map(|digest| digest.0));
        (skill.machines, skill.revoked, skill.release) = (machines as u64, revoked == 1, release);
        skill
    };
    Ok(super::page(sql.rows(registry.db.read(), &select).await?.into_iter().map(describe).collect(), offset, size))
}

/// Every skill that is on the disk of a machine that the viewer may see.
pub(crate) async fn bill_of_materials(registry: &Registry, viewer: &Viewer) -> Result<serde_json::Value> {
    let (sql, base_url) = (Sql::of(registry, viewer)?, registry.settings.base_url());
    let releases = format!(
        "SELECT DISTINCT v.skill, v.version, v.integrity, s.owner FROM fleet_items i JOIN versions v ON {IS_VERSION} \
         JOIN skills s ON s.name = v.skill WHERE NOT i.unmanaged AND {}",
        sql.items
    );
    let releases = sql.rows::<(String, String, Text<Integrity>, String)>(registry.db.read(), &releases).await?;
    let releases: std::collections::HashMap<_, _> =
        releases.into_iter().map(|it| ((it.0, it.1), (it.2, it.3))).collect();

    let mut components = Vec::new();
    for kind in ["in-use", "unmanaged"] {
        let mut query = FleetSkillQuery::default();
        query.kind = Some(kind.to_owned());
        for skill in list(registry, viewer, &query, MOST).await?.items {
            let state = if skill.revoked { "revoked" } else { kind };
            let mut properties = vec![("machines", skill.machines.to_string()), ("state", state.to_owned())];
            properties.extend(skill.content_digest.map(|digest| ("contentDigest", digest.to_string())));
            properties.extend(skill.release.map(|release| ("sameFilesAs", release)));
            let mut component =
                Component { name: skill.name, version: skill.version, properties, ..Component::default() };
            if let Some(version) = &component.version
                && let Some((integrity, owner)) = releases.get(&(component.name.clone(), version.clone()))
            {
                component.url = Some(format!("{base_url}/v1/skills/{}/{version}/archive", component.name));
                (component.archive_hash, component.owner) = (Some(integrity.hash()), Some(owner.clone()));
            }
            components.push(component);
        }
    }
    Ok(sbom::document(&format!("The fleet of {base_url}"), &jiff::Timestamp::now().to_string(), components))
}
