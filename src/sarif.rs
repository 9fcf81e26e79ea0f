//! Findings as a SARIF 2.1.0 log.

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use registry_client::Error;
use registry_protocol::{Finding, Hash, Severity};
use serde_json::{Value, json};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The file that a finding is in. Inside an archive, that is the archive, and its lines mean nothing.
fn location(skill: &str, finding: &Finding) -> Value {
    let is_folder = Path::new(skill).is_dir();
    let (file, inside) = finding.path.split_once("!/").unwrap_or((&finding.path, ""));
    let path = if is_folder {
        format!("{skill}/{}", if file.is_empty() { "SKILL.md" } else { file })
    } else {
        skill.to_owned()
    };
    let path = path.replace(std::path::MAIN_SEPARATOR, "/").replace("//", "/");
    let root = if Path::new(skill).is_absolute() { "file:///" } else { "" };
    let uri = format!("{root}{}", utf8_percent_encode(path.trim_start_matches("./").trim_start_matches('/'), ESCAPED));
    let mut place = json!({ "artifactLocation": { "uri": uri } });
    if let Some(line) = finding.line.filter(|line| *line > 0 && is_folder && inside.is_empty()) {
        place["region"] = json!({ "startLine": line });
        if let Some(excerpt) = &finding.excerpt {
            place["region"]["snippet"] = json!({ "text": excerpt });
        }
    }
    json!({ "physicalLocation": place })
}

/// SARIF reads `[text](target)` in a message as a link, and `{0}` as a placeholder.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}") })
}

pub(crate) fn log<'a>(
    skills: impl Iterator<Item = (&'a str, &'a [Finding])>,
    errors: impl Iterator<Item = &'a Error>,
) -> Value {
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    let mut counts = BTreeMap::new();
    for (skill, finding) in skills.flat_map(|(skill, findings)| findings.iter().map(move |finding| (skill, finding))) {
        let summary = registry_scanner::rules()
            .find(|rule| rule.id == finding.rule)
            .map_or(&*finding.message, |rule| &rule.summary);
        let rule =
            json!({ "id": finding.rule, "shortDescription": { "text": summary }, "help": { "text": finding.remedy } });
        rules.insert(&finding.rule, rule);
        // GitHub's code scanning reads only this key. It ends in a count, so that equal lines stay apart.
        let location = location(skill, finding);
        let uri = &location["physicalLocation"]["artifactLocation"]["uri"];
        let hash = format!("{:.16}", Hash::of(format!("{uri} {}", finding.fingerprint)));
        let count = counts.entry(hash.clone()).and_modify(|count| *count += 1).or_insert(1);
        let identity = format!("{hash}:{count}");
        results.push(json!({
            "ruleId": finding.rule,
            "level": match finding.severity {
                Severity::Note => "note",
                Severity::Warn => "warning",
                Severity::High | Severity::Block => "error",
            },
            "message": message(&format!("{}. {}", finding.message, finding.remedy)),
            "locations": [location],
            "partialFingerprints": { "skillFinding/v1": finding.fingerprint, "primaryLocationLineHash": identity },
            "properties": { "severity": finding.severity, "path": finding.path },
        }));
    }
    let errors: Vec<_> = errors.map(|error| json!({ "level": "error", "message": message(&error.message) })).collect();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "registry",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.into_values()),
                "properties": { "rulesVersion": registry_scanner::RULES_VERSION },
            } },
            "invocations": [{ "executionSuccessful": errors.is_empty(), "toolExecutionNotifications": errors }],
            "results": results,
        }],
    })
}
