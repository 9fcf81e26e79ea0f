//! Lays out tables, findings and permissions as lines of text.

use registry_protocol::api::Scope;
use registry_protocol::{CapabilityId, Escalation, Finding, Grant, Handle, Report, Severity, SkillName};
use registry_runtime::Skill;

/// Pads every column but the last.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().collect();
    // One long cell should not push every other row off the screen.
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).filter(|width| *width <= 64).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..N).map(width).collect();
    let line =
        |row: &[String; N]| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

pub(crate) fn print_table<const N: usize>(heads: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    for line in table([heads.map(str::to_owned)].into_iter().chain(rows)) {
        out!("{line}");
    }
}

pub(crate) fn gains(gains: &[Escalation]) -> Vec<String> {
    table(Escalation::briefly(gains).iter().map(|gain| {
        [
            format!("  + {}", gain.kind),
            gain.value.clone(),
            gain.location.clone().unwrap_or_default() + if gain.undeclared { " (undeclared)" } else { "" },
        ]
    }))
}

/// What a skill declares and was seen to do, without its findings.
pub(crate) fn powers(name: &SkillName, report: &Report) -> Vec<String> {
    let Some(nobody) = Handle::from_title("nobody") else { return Vec::new() };
    let mut powers = Grant::default().escalations(name, &nobody, report);
    powers.retain(|power| !matches!(power.id, CapabilityId::Finding { .. } | CapabilityId::Name(_)));
    gains(&powers)
}

pub(crate) fn findings(findings: &[Finding], least: Severity) -> Vec<String> {
    let mut shown: Vec<_> = findings.iter().filter(|finding| finding.severity >= least).collect();
    // One entry stands for all the scripts.
    let is_script = |finding: &Finding| finding.rule == "helper-script";
    let (scripts, mut seen) = (shown.iter().filter(|finding| is_script(finding)).count(), false);
    shown.retain(|finding| !is_script(finding) || !std::mem::replace(&mut seen, true));
    let mut lines = Vec::new();
    for (index, finding) in shown.iter().enumerate() {
        let more = if is_script(finding) && scripts > 1 { format!(" and {} more", scripts - 1) } else { String::new() };
        lines.push(
            format!("  {:5}  {}  {}{more}", finding.severity, finding.rule, finding.location()).trim_end().to_owned(),
        );
        if let Some(excerpt) = &finding.excerpt {
            lines.push(format!("         | {excerpt}"));
        }
        // A run of findings that say the same is explained once, at its end.
        if shown.get(index + 1).is_none_or(|next| next.message != finding.message || next.remedy != finding.remedy) {
            lines.push(format!("         {}.", finding.message.trim_end_matches('.')));
            lines.push(format!("         fix: {}", finding.remedy));
        }
    }
    lines
}

/// Whether a skill on disk can be used, or why not.
pub(crate) fn status(skill: &Skill) -> String {
    match &skill.blocked {
        Some(blocked) => word(blocked),
        None if skill.eligible => "ready".to_owned(),
        None => format!("needs {}", list(&skill.missing)),
    }
}

/// Where a skill on disk is from.
pub(crate) fn source(skill: &Skill) -> String {
    word(&skill.source) + if skill.own { ", yours" } else { "" }
}

/// `1 skill`, `2 skills`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn shorten(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}…", &text[..cut]))
}

/// A path as short as it can be from the current folder.
pub(crate) fn path(path: &std::path::Path) -> String {
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
    if path == here {
        ".".to_owned()
    } else {
        dunce::simplified(path.strip_prefix(here).unwrap_or(path)).display().to_string()
    }
}

fn format_time(milliseconds: i64, format: &str) -> String {
    jiff::Timestamp::from_millisecond(milliseconds).map(|time| time.strftime(format).to_string()).unwrap_or_default()
}

pub(crate) fn day(milliseconds: i64) -> String {
    format_time(milliseconds, "%Y-%m-%d")
}

pub(crate) fn moment(milliseconds: i64) -> String {
    format_time(milliseconds, "%Y-%m-%d %H:%M UTC")
}

/// The time since, as in `3 days`.
pub(crate) fn age(milliseconds: i64) -> String {
    let age = jiff::Timestamp::now().as_millisecond().saturating_sub(milliseconds).max(0);
    indicatif::HumanDuration(std::time::Duration::from_millis(age as u64)).to_string()
}

/// `a, b, c`, or a dash for nothing.
pub(crate) fn list<T: ToString>(items: &[T]) -> String {
    if items.is_empty() { "-".to_owned() } else { items.iter().map(T::to_string).collect::<Vec<_>>().join(", ") }
}

pub(crate) fn scopes(known: &[Scope], later: &[String]) -> String {
    list(&known.iter().map(Scope::to_string).chain(later.iter().cloned()).collect::<Vec<_>>())
}

/// The word that JSON has for a variant.
pub(crate) fn word(variant: &impl serde::Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}
