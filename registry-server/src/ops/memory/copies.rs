//! Finds the skill whose instructions another's are a near copy of.

use std::collections::{BTreeMap, HashSet};

use registry_protocol::api::VersionState;
use sea_orm::sea_query::Order;
use sea_orm::{ColumnTrait, Condition, ConnectionTrait};

use super::marks::{self, Holder};
use super::{Subject, words_of};
use crate::db::Text;
use crate::db::tables::version;
use crate::error::Result;

/// Texts are compared by their runs of this many words.
const RUN: usize = 4;
/// Shorter instructions are alike by chance.
const FEWEST_RUNS: usize = 20;
/// Each band is a mark. Texts that share two thirds of their runs share a band 99 times in 100.
const BANDS: u64 = 8;
const MOST_COMPARED: usize = 12;

fn runs(words: &str) -> HashSet<u64> {
    // FNV-1a, since the standard library's hash may change and these are stored.
    let hash = |run: &[&str]| {
        let bytes = run.iter().flat_map(|word| word.bytes().chain([b' ']));
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
    };
    words.split(' ').collect::<Vec<_>>().windows(RUN).map(hash).collect()
}

/// MinHash, with two hashes in a band.
pub(super) fn bands(words: &str) -> Vec<i64> {
    let runs = runs(words);
    let least = |seed: u64| {
        let mix = |run: &u64| {
            (run ^ seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
                .wrapping_mul(0xbf58_476d_1ce4_e5b9)
                .rotate_left(31)
                .wrapping_mul(0x94d0_49bb_1331_11eb)
        };
        runs.iter().map(mix).min().unwrap_or_default()
    };
    let band = |index| marks::of("band", &format!("{} {}", least(2 * index), least(2 * index + 1)));
    (0..if runs.len() < FEWEST_RUNS { 0 } else { BANDS }).map(band).collect()
}

/// The percentage of the longer one that both have, if that is at least half, and most of the shorter one.
fn likeness(own: &HashSet<u64>, words: &str) -> Option<usize> {
    let other = runs(words);
    let (shared, longer) = (own.intersection(&other).count(), own.len().max(other.len()).max(1));
    Some(shared * 100 / longer).filter(|share| *share >= 50 && shared * 4 >= own.len().min(other.len()) * 3)
}

/// The nearest version of the first skill to have had these instructions, with its words, if that is another owner's.
/// A copy that was cleared as the `baseline` is not reported again.
pub(super) async fn original_of(
    db: &impl ConnectionTrait,
    subject: &Subject<'_>,
    baseline: Option<&str>,
) -> Result<Option<(Holder, String)>> {
    let (words, bands) = (&subject.traces.words, &subject.traces.bands);
    let own = runs(if bands.is_empty() { "" } else { words });
    if bands.is_empty() || baseline.is_some_and(|baseline| likeness(&own, baseline).is_some()) {
        return Ok(None);
    }
    let is_readable = version::Column::State.is_in([VersionState::Published, VersionState::Yanked].map(Text));
    let earlier = Condition::all().add(is_readable).add(version::Column::Id.lt(subject.id));
    let mut candidates = BTreeMap::new();
    for holder in marks::holders(db, bands, earlier, Order::Asc).await? {
        candidates.entry(holder.id).or_insert((0, holder)).0 += 1;
    }
    let mut candidates: Vec<_> = candidates.into_values().collect();
    candidates.sort_by_key(|(shared_bands, _)| std::cmp::Reverse(*shared_bands));
    let mut near = Vec::new();
    for (_, holder) in candidates.into_iter().take(MOST_COMPARED) {
        let words = words_of(db, holder.id).await?;
        near.extend(likeness(&own, &words).map(|share| (share, holder, words)));
    }
    let first = near.iter().min_by_key(|(_, holder, _)| holder.id).map(|(_, holder, _)| holder.skill.clone());
    let nearest = near
        .into_iter()
        .filter(|(_, holder, _)| Some(&holder.skill) == first.as_ref())
        .max_by_key(|(share, ..)| *share);
    Ok(nearest.map(|(_, holder, words)| (holder, words)).filter(|(holder, _)| *holder.owner != *subject.owner))
}
