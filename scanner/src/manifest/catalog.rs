//! The fields that describe a skill, and where they stray from the Agent Skills specification.

use registry_protocol::{Manifest, SkillName, Version, complete_version};
use serde_json::{Map, Value};

use super::frontmatter::Document;
use crate::findings::{Findings, Hit};
use crate::rules::structure::{
    DESCRIPTION_IRREGULAR, FRONTMATTER_FIELDS, FRONTMATTER_MISSING, FRONTMATTER_REPAIRED, NAME_IRREGULAR,
    VERSION_IRREGULAR,
};

const SPECIFIED_FIELDS: &[&str] = &["name", "description", "license", "compatibility", "metadata", "allowed-tools"];

pub(super) fn text(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null => return None,
        Value::String(text) => text.trim().to_owned(),
        Value::Array(items) => items.iter().filter_map(text).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => return fields.get("name").and_then(text),
        other => other.to_string(),
    };
    if text.is_empty() { None } else { Some(text) }
}

fn first<'a>(mut places: impl Iterator<Item = &'a Map<String, Value>>, key: &str) -> Option<String> {
    places.find_map(|fields| fields.get(key).and_then(text))
}

fn labels(document: &Document, key: &str) -> Vec<String> {
    let mut labels = Vec::new();
    for list in document.namespaces().filter_map(|fields| fields.get(key).and_then(text)) {
        for label in list.split(',').map(|label| label.trim().to_owned()) {
            if !label.is_empty() && !labels.contains(&label) && labels.len() < 50 {
                labels.push(label);
            }
        }
    }
    labels
}

pub(super) fn read(document: &Document) -> Manifest {
    let mut manifest = Manifest::default();
    manifest.name = first(document.fields.iter(), "name");
    manifest.description = first(document.fields.iter(), "description").map(|text| crate::signals::redact(&text));
    manifest.version = first(document.general_fields(), "version");
    manifest.category = first(document.namespaces(), "category");
    manifest.author = first(document.namespaces(), "author");
    manifest.namespace = first(document.namespaces(), "namespace");
    manifest.homepage = first(document.namespaces(), "homepage");
    manifest.license = first(document.namespaces(), "license");
    manifest.tags = labels(document, "tags");
    manifest.os = labels(document, "os");
    manifest
}

pub(super) fn check(document: &Document, manifest: &Manifest, folder: Option<&str>, findings: &mut Findings) {
    let Some(fields) = &document.fields else { return findings.add(&FRONTMATTER_MISSING, Hit::at("SKILL.md")) };
    let mut note = |rule, message: String| findings.add(rule, Hit::at("SKILL.md").saying(message));
    if !document.repaired.is_empty() {
        note(
            &FRONTMATTER_REPAIRED,
            format!("Not valid YAML, and read as it was meant: {}", document.repaired.join(", ")),
        );
    }
    let mut extra: Vec<_> = fields.keys().map(String::as_str).filter(|key| !SPECIFIED_FIELDS.contains(key)).collect();
    extra.sort_unstable();
    if !extra.is_empty() {
        note(&FRONTMATTER_FIELDS, format!("Not in the Agent Skills specification: {}", extra.join(", ")));
    }
    match (&manifest.name, folder) {
        (None, _) => note(&NAME_IRREGULAR, "It has no `name`".to_owned()),
        (Some(name), _) if name.parse::<SkillName>().is_err() => {
            note(&NAME_IRREGULAR, format!("`{name}` is not a slug"))
        }
        (Some(name), Some(folder)) if name != folder => {
            note(&NAME_IRREGULAR, format!("The name is `{name}`, but the folder is `{folder}`"));
        }
        _ => {}
    }
    match manifest.description.as_ref().map(|text| text.chars().count()) {
        None => note(&DESCRIPTION_IRREGULAR, "It has no `description`".to_owned()),
        Some(length @ 1025..) => {
            note(&DESCRIPTION_IRREGULAR, format!("The description has {length} characters, over 1,024"))
        }
        Some(_) => {}
    }
    if let Some(version) = &manifest.version
        && Version::parse(version).is_err()
    {
        let reading = complete_version(version).map(|full| format!("The version `{version}` is read as {full}"));
        note(&VERSION_IRREGULAR, reading.unwrap_or_else(|error| error.to_string()));
    }
}
