//! A site that a reviewer has accepted in another owner's skill vouches for a link to something to install.

use registry_protocol::{CapabilityId, CapabilityKind, Finding, Handle, Report, Severity};
use registry_scanner::site_of;
use sea_orm::sea_query::Order;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait};

use super::marks;
use crate::db::tables::{membership, skill};
use crate::error::Result;

const MOST_SITES: usize = 50;

/// The marks of the sites that a version links to for installing, or that its code reaches.
pub(super) fn used_in(report: &Report) -> impl Iterator<Item = i64> {
    let links = report.capabilities.iter().filter(|id| matches!(id, CapabilityId::Link(_))).map(CapabilityId::value);
    let hosts = report.observed.iter().map(|seen| &seen.capability).filter(|it| it.kind == CapabilityKind::Host);
    let urls = links.chain(hosts.map(|host| format!("https://{}", host.value)));
    urls.filter_map(|url| site_of(&url)).take(MOST_SITES).map(|site| marks::of("site", &site))
}

/// The mark of the site that a finding wants somebody to vouch for. A link that was cut short could lead anywhere.
pub(in crate::ops) fn doubted(finding: &Finding) -> Option<i64> {
    let is_open = finding.rule == "install-link" && matches!(finding.severity, Severity::Warn | Severity::High);
    let url = finding.excerpt.as_deref().filter(|url| is_open && !url.ends_with('…'))?;
    Some(marks::of("site", &site_of(url)?))
}

/// Makes a note of each finding whose site is vouched for.
pub(in crate::ops) async fn vouch(db: &impl ConnectionTrait, owner: &Handle, report: &mut Report) -> Result<()> {
    let values: Vec<_> = report.findings.iter().filter_map(doubted).take(MOST_SITES).collect();
    // A team and one of its members are not two owners.
    let related = |wanted: membership::Column, given: membership::Column| {
        let handles = membership::Entity::find().select_only().column(wanted).filter(given.eq(owner.as_str()));
        skill::Column::Owner.not_in_subquery(handles.into_query())
    };
    let others = marks::is_accepted()
        .add(skill::Column::Owner.ne(owner.as_str()))
        .add(related(membership::Column::Member, membership::Column::Team))
        .add(related(membership::Column::Team, membership::Column::Member));
    let holders = marks::holders(db, &values, others, Order::Desc).await?;
    for finding in &mut report.findings {
        if doubted(finding).is_some_and(|value| holders.iter().any(|holder| holder.value == value)) {
            finding.severity = Severity::Note;
        }
    }
    Ok(())
}
