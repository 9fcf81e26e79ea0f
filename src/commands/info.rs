use registry_client::{Error, ErrorKind};
use registry_protocol::api::{SkillDetail, VersionDetail, VersionState, VersionSummary};
use registry_protocol::{Selector, Severity, SkillSpec};
use serde_json::json;

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// NAME, or NAME@VERSION
    skill: SkillSpec,
}

fn choose<'a>(skill: &'a SkillDetail, selector: Option<&Selector>) -> Option<&'a VersionSummary> {
    let wanted = selector.cloned().unwrap_or_default();
    let fits = |row: &&VersionSummary| {
        wanted.tag().map_or(wanted.allows(&row.version), |tag| skill.dist_tags.get(tag) == Some(&row.version))
    };
    let found = skill.versions.iter().find(fits);
    // A skill with no `latest`, such as one that is wholly yanked, can still be looked at by its name.
    if found.is_none() && selector.is_none() {
        return skill.versions.first();
    }
    found
}

pub(crate) fn run(Args { skill: spec }: Args, context: &Context) -> Exit {
    let name = &spec.name;
    let remote = context.client()?.locate(name)?;
    let found = remote.skill_in_full(name)?;
    let (skill, deprecation) = (found.body, found.deprecations.get(name));
    let chosen = choose(&skill, spec.selector.as_ref()).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("`{name}` has no such version"))
            .hint(format!("`registry info {name}` lists its versions"))
    })?;
    let version = remote.version(name, &chosen.version)?;
    let mut shown = json!(skill);
    (shown["registry"], shown["selected"]) = (json!(remote.url()), json!(version));
    if let Some(notice) = deprecation {
        shown["deprecation"] = json!(notice);
        say!("warning: {}", notice.in_words(name));
    }
    context.show(&shown, |_| print(&skill, &version))
}

fn print(SkillDetail { skill, dist_tags, versions }: &SkillDetail, version: &VersionDetail) {
    if version.summary.state == VersionState::Published {
        out!("{}@{}", skill.name, version.summary.version);
    } else {
        out!("{}@{} ({})", skill.name, version.summary.version, version.summary.state);
    }
    if let Some(description) = &version.manifest.description {
        for line in description.lines() {
            out!("  {line}");
        }
    }
    let facts = [
        ("owner", Some(format!("{}{}", skill.owner, if skill.private { " (private)" } else { "" }))),
        ("category", skill.category.clone()),
        ("tags", Some(skill.tags.join(", ")).filter(|tags| !tags.is_empty())),
        ("license", version.manifest.license.clone()),
        ("homepage", version.manifest.homepage.clone()),
        ("files", Some(format!("{}, {} bytes packed", version.files.len(), version.summary.size))),
        ("integrity", Some(version.summary.integrity.to_string())),
        ("content", Some(version.summary.content_digest.to_string())),
        ("signed by", version.attribution.signer().map(ToString::to_string)),
        ("imported", version.attribution.import.as_ref().map(ToString::to_string)),
        ("built by", version.attribution.provenance.as_ref().map(ToString::to_string)),
    ];
    let state = |row: &VersionSummary| {
        let tags = dist_tags.iter().filter(|(_, tagged)| **tagged == row.version).map(|(tag, _)| tag.to_string());
        let mut notes: Vec<String> = tags.collect();
        if row.state != VersionState::Published {
            match &row.withdrawal {
                Some(withdrawal) => notes.push(format!("{}: {}", row.state, withdrawal.reason)),
                None => notes.push(row.state.to_string()),
            }
        }
        if let Some(review) = &row.review {
            notes.push(format!("{}: {}", review.reviewer, review.reason));
        }
        [format!("  {}", row.version), notes.join(", ")]
    };
    for (heading, lines, otherwise) in [
        ("About", render::table(facts.into_iter().filter_map(|(fact, value)| Some([format!("  {fact}"), value?]))), ""),
        ("It asks for", render::powers(&skill.name, &version.report), "nothing"),
        ("Scan", render::findings(&version.report.findings, Severity::Warn), "no findings above a note"),
        ("Versions", render::table(versions.iter().map(state)), ""),
    ] {
        out!("");
        out!("{}", format!("{heading}: {}", if lines.is_empty() { otherwise } else { "" }).trim_end());
        for line in &lines {
            out!("{line}");
        }
    }
}
