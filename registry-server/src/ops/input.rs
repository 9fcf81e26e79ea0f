//! Checks on what people type into a request.

use sea_orm::sea_query::LikeExpr;

use crate::error::{Error, Result};
use crate::text::one_line;
use crate::time::{DAY, now};

const LONGEST_TEXT: usize = 1000;

/// The form in which categories, tags and tools are stored and compared.
pub(super) fn label_of(text: &str) -> String {
    one_line(text, 100).to_lowercase()
}

/// A reason, message or label, as one line.
pub(super) fn required(what: &str, text: &str) -> Result<String> {
    let line = one_line(text, LONGEST_TEXT + 1);
    match line.chars().count() {
        0 => Err(Error::invalid(format!("a {what} is needed"))),
        1..=LONGEST_TEXT => Ok(line),
        _ => Err(Error::invalid(format!("the {what} is longer than {LONGEST_TEXT} characters")).hint("shorten it")),
    }
}

/// A filter's value. An empty one, as a form sends, is none.
pub(super) fn filter(value: &Option<String>) -> Option<String> {
    value.as_deref().map(|text| one_line(text, 200).to_lowercase()).filter(|text| !text.is_empty())
}

/// A `LIKE` pattern in which `text` stays text, after `before` and with anything after it.
pub(super) fn like(before: &str, text: &str) -> LikeExpr {
    LikeExpr::new(format!("{before}{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"))).escape('!')
}

pub(crate) fn cursor(cursor: &Option<String>) -> Result<Option<u32>> {
    filter(cursor).map(|text| text.parse().map_err(|_| Error::invalid("`cursor` is not from this list"))).transpose()
}

/// The time that is `days` from now.
pub(crate) fn expiry(days: u32) -> Result<i64> {
    if (1..=366).contains(&days) {
        Ok(now() + i64::from(days) * DAY)
    } else {
        Err(Error::invalid("the days must be from 1 to 366"))
    }
}
