//! Draws the number of exposed machines over time.
//!
//! A skill spreads over weeks, and goes in seconds, but for a few machines that take days. So the time before its
//! revocation has an even scale, and the time after it a logarithmic one.

use registry_protocol::api::Incident;

use crate::time::{DAY, HOUR};
use crate::web::text;

/// Where the revocation is, of a width of 100.
const REVOKED: f64 = 25.0;
const TICKS: [i64; 6] = [10_000, 60_000, 600_000, HOUR, DAY, 30 * DAY];

pub(super) struct Chart {
    /// An SVG path in a square of 100.
    pub(super) area: String,
    pub(super) most: u64,
    pub(super) start: i64,
    /// Each with its place from the left, in percent.
    pub(super) ticks: Vec<(String, String)>,
}

impl Chart {
    /// None if no machine ever had it.
    pub(super) fn of(incident: &Incident, now: i64) -> Option<Self> {
        let (revoked_at, timeline) = (incident.revoked_at, &incident.timeline);
        let start = timeline.first()?.0.min(revoked_at - 1);
        let last = if incident.exposed > 0 { now } else { timeline.last()?.0 };
        let length = (2 * (last - revoked_at)).max(120_000);
        let scale = |after: i64| (1.0 + after as f64 / 1000.0).ln();
        let x = |time: i64| match time - revoked_at {
            ..0 => REVOKED * (time - start) as f64 / (revoked_at - start) as f64,
            after => REVOKED + (100.0 - REVOKED) * scale(after) / scale(length),
        };

        let most = timeline.iter().map(|(_, count)| *count).max()?.max(1);
        let mut area = "M0 100".to_owned();
        for (time, count) in timeline {
            // One machine among thousands must still show.
            let height = if *count == 0 { 0.0 } else { (100.0 * *count as f64 / most as f64).max(1.5) };
            area += &format!("H{:.2}V{:.2}", x(*time), 100.0 - height);
        }
        area += &format!("H{:.2}V100Z", x(now.min(revoked_at + length)));

        let mut ticks = vec![(REVOKED, "revoked".to_owned())];
        for after in TICKS {
            let place = x(revoked_at + after);
            if place < 95.0 && ticks.last().is_some_and(|(before, _)| place - before > 13.0) {
                ticks.push((place, format!("+{}", text::span(after))));
            }
        }
        let ticks = ticks.into_iter().map(|(place, label)| (format!("{place:.1}%"), label)).collect();
        Some(Self { area, most, start, ticks })
    }
}
