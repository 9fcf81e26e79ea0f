//! Finds a passage that has been put into many skills.

use std::collections::BTreeSet;

use registry_protocol::api::SharedPassage;
use sea_orm::sea_query::Order;
use sea_orm::{ColumnTrait, Condition, ConnectionTrait};

use super::traces::Line;
use super::{Subject, marks};
use crate::db::tables::version;
use crate::error::Result;

/// How many other skills must have it.
const FEWEST_OTHERS: usize = 2;
/// More new lines than this are a rewrite, and no insertion.
const MOST_INSERTED: usize = 10;
const MOST_PASSAGES: usize = 24;

/// A passage is a line that has a finding or a link, or that was inserted into `earlier`. Flagged lines come first.
pub(super) fn of<'a>(lines: &'a [Line], earlier: Option<&str>) -> Vec<(&'a Line, bool)> {
    let is_new = |line: &&Line| line.is_compared && earlier.is_some_and(|earlier| !earlier.contains(&line.words));
    let mut inserted: Vec<_> = lines.iter().filter(is_new).take(MOST_INSERTED + 1).collect();
    inserted.truncate(if inserted.len() > MOST_INSERTED { 0 } else { MOST_INSERTED });
    let flagged = lines.iter().filter(|line| line.is_flagged).map(|line| (line, false));
    // A copy has its original's links, which were inserted nowhere.
    let is_kept = |line: &Line| line.is_compared && earlier.is_some_and(|earlier| earlier.contains(&line.words));
    let linking = lines.iter().filter(|line| line.has_link && !is_kept(line)).map(|line| (line, false));
    let mut seen = BTreeSet::new();
    let all = inserted.into_iter().map(|line| (line, true)).chain(flagged).chain(linking);
    all.filter(|(line, _)| seen.insert(&line.words)).take(MOST_PASSAGES).collect()
}

pub(super) fn mark_of(line: &Line) -> i64 {
    marks::of("passage", &line.words)
}

/// The subject's passages that others have too, and the marks of all its passages. In a copy or a newcomer's
/// skill, which `is_doubted`, one owner's own passage counts too.
pub(super) async fn shared(
    db: &impl ConnectionTrait,
    subject: &Subject<'_>,
    earlier: Option<&str>,
    is_doubted: bool,
) -> Result<(Vec<SharedPassage>, Vec<i64>)> {
    let passages = of(&subject.traces.lines, earlier);
    let values: Vec<_> = passages.iter().map(|(line, _)| mark_of(line)).collect();
    let others = Condition::all().add(version::Column::Skill.ne(subject.name.as_str()));
    let holders = marks::holders(db, &values, others, Order::Desc).await?;
    let mut shared = Vec::new();
    for ((line, is_inserted), value) in passages.into_iter().zip(&values) {
        let holders: Vec<_> = holders.iter().filter(|holder| holder.value == *value).collect();
        let skills: BTreeSet<_> = holders.iter().map(|holder| holder.skill.0.clone()).collect();
        // An owner's skills often share a footer.
        let is_odd = line.is_flagged
            || is_doubted
            || is_inserted && line.has_link
            || holders.iter().any(|holder| *holder.owner != *subject.owner);
        if skills.len() >= FEWEST_OTHERS
            && is_odd
            && marks::holders(db, &[*value], marks::is_accepted(), Order::Desc).await?.is_empty()
        {
            shared.push(SharedPassage { text: line.text.clone(), skills: skills.into_iter().collect() });
        }
    }
    Ok((shared, values))
}
