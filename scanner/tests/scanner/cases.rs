//! Runs the small skills in `tests/cases`.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::{CapabilityId, CapabilityKind, Severity};
use registry_scanner::{Policy, Scan};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    worst: Option<String>,
    #[serde(default)]
    frontmatter: String,
    #[serde(default)]
    body: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    hosts: Option<BTreeSet<String>>,
    secrets: Option<BTreeSet<String>>,
    sends: Option<BTreeSet<String>>,
    paths: Option<usize>,
}

fn faults(case: Case) -> Vec<String> {
    let manifest = format!("---\nname: demo\ndescription: A demo.\n{}\n---\n{}", case.frontmatter, case.body);
    let files = case.files.into_iter().chain([("SKILL.md".to_owned(), manifest)]);
    let scan = Scan::files(files.map(|(path, text)| (path, text.into_bytes())), &Policy::default());
    let report = scan.report();
    let seen = |kind| -> BTreeSet<_> {
        report
            .observed
            .iter()
            .filter(|seen| seen.capability.kind == kind)
            .map(|seen| seen.capability.value.clone())
            .collect()
    };
    let sends =
        report.capabilities.iter().filter(|id| matches!(id, CapabilityId::Sends { .. })).map(CapabilityId::value);
    let worst = match report.worst() {
        Some(Severity::Block) => "block",
        Some(Severity::High) => "high",
        _ => "quiet",
    };
    let mut faults = Vec::new();
    let lists = [
        (case.hosts, seen(CapabilityKind::Host)),
        (case.secrets, seen(CapabilityKind::Secret)),
        (case.sends, sends.collect()),
    ];
    for (expected, got) in lists {
        faults
            .extend(expected.filter(|expected| *expected != got).map(|expected| format!("{got:?}, not {expected:?}")));
    }
    let paths = seen(CapabilityKind::File);
    faults.extend(case.paths.filter(|count| *count != paths.len()).map(|_| format!("{paths:?}")));
    let rules: Vec<_> = report.findings.iter().map(|finding| &finding.rule).collect();
    faults.extend(case.worst.filter(|expected| expected != worst).map(|_| format!("{worst} {rules:?}")));
    faults.into_iter().map(|fault| format!("{}: {fault}", case.name)).collect()
}

fn run(text: &str) {
    let mut cases: BTreeMap<String, Vec<Case>> = toml::from_str(text).unwrap();
    let faults: Vec<_> = cases.remove("case").unwrap().into_iter().flat_map(faults).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_kind_that_was_met_in_real_skills_is_judged_as_it_says() {
    run(include_str!("../cases/kinds.toml"));
}

#[test]
fn values_are_followed_to_where_they_are_used() {
    run(include_str!("../cases/flow.toml"));
}

#[test]
fn only_what_nothing_runs_counts_as_quoted() {
    run(include_str!("../cases/quoting.toml"));
}
