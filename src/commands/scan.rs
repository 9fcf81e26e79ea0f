use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use registry_client::Error;
use registry_protocol::{
    CapabilityId, Finding, Observation, Permissions, Report, Severity, SkillName, Version, complete_version,
};
use registry_scanner::Scan;
use serde::Serialize;

use super::sources::{Sources, load_policy};
use crate::context::Context;
use crate::output::{self, Exit, REJECTED};
use crate::{render, sarif};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    sources: Sources,
    /// A TOML policy, as the server's --policy takes
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Exit 3 on a finding of this severity or worse: note, warn, high or block
    #[arg(long, value_name = "SEVERITY", default_value = "block")]
    fail_on: Severity,
    /// Also exit 3 where a skill strays from the Agent Skills specification
    #[arg(long)]
    strict: bool,
    /// Print SARIF 2.1.0, for code-scanning tools
    #[arg(long)]
    sarif: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Scanned {
    path: String,
    name: Option<SkillName>,
    version: Option<Version>,
    description: Option<String>,
    rules_version: u32,
    permissions: Permissions,
    observed: Vec<Observation>,
    capabilities: BTreeSet<CapabilityId>,
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let policy = load_policy(args.policy.as_deref())?;
    let (mut results, mut exit, mut straying) = (Vec::new(), 0, 0);
    for found in args.sources.find()? {
        let path = found.path.display().to_string();
        match args.sources.reading.scan(&found.path, &policy) {
            Ok(scan) => {
                let strays = args.strict && scan.report().findings.iter().any(registry_scanner::is_straying);
                straying += usize::from(strays);
                exit = exit.max(if strays || scan.report().worst() >= Some(args.fail_on) { REJECTED } else { 0 });
                if !context.json && !args.sarif {
                    print(&found.path, &scan);
                }
                results.push(Scanned::new(path, &scan));
            }
            Err(error) => {
                exit = exit.max(output::failure(&error));
                results.push(Scanned { path, error: Some(error), ..Scanned::default() });
            }
        }
    }
    if args.sarif {
        let skills = results.iter().map(|skill| (skill.path.as_str(), &skill.findings[..]));
        output::json(&sarif::log(skills, results.iter().filter_map(|skill| skill.error.as_ref())));
        return Ok(exit);
    }
    context.show(&results, |results| {
        let with = |severity| {
            results
                .iter()
                .filter(|skill| skill.findings.first().is_some_and(|worst| worst.severity == severity))
                .count()
        };
        let [block, high, warn] = [Severity::Block, Severity::High, Severity::Warn].map(with);
        say!(
            "Scanned {}. By their worst finding: {block} block, {high} high, {warn} warn.",
            render::count(results.len(), "skill")
        );
        if straying > 0 {
            say!("error: --strict fails {} for straying from the specification", render::count(straying, "skill"));
        }
    })?;
    Ok(exit)
}

impl Scanned {
    fn new(path: String, scan: &Scan) -> Self {
        let Report { rules_version, permissions, observed, capabilities, findings, .. } = scan.report().clone();
        let (name, description) = (scan.name(), scan.manifest().description.clone());
        let version = scan.manifest().version.as_deref().and_then(|version| complete_version(version).ok());
        Self {
            path,
            name,
            version,
            description,
            rules_version,
            permissions,
            observed,
            capabilities,
            findings,
            error: None,
        }
    }
}

fn print(path: &Path, scan: &Scan) {
    let report = scan.report();
    let verdict = if report.findings.is_empty() {
        "no findings".to_owned()
    } else {
        render::count(report.findings.len(), "finding")
    };
    out!("{}: {verdict}", path.display());
    let powers = scan.name().map(|name| render::powers(&name, report)).unwrap_or_default();
    for line in powers.into_iter().chain(render::findings(&report.findings, Severity::Note)) {
        out!("{line}");
    }
}
