//! Rules about what kind of file something is: a script, a package manifest, a key.

use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;
use registry_protocol::{CapabilityId, Hash, Report, Severity, SkillPath};
use serde_json::{Map, Value};

use crate::decode::{canonical, line_at, parse_json};
use crate::findings::{Findings, Hit, shorten};
use crate::rules::structure::{
    DEPENDENCY_MANIFEST, ENV_FILE, HELPER_SCRIPT, LIFECYCLE_SCRIPT, PACKAGE_DEPENDENCIES, PACKAGE_UNREADABLE,
    PRIVATE_KEY,
};
use crate::signals::redact;
use crate::tree::is_script;
use crate::{Policy, ScriptMetadata, SkillFile, SkillTree};

/// With more than this, a list of packages is approved as a whole.
const MOST_PACKAGES: usize = 500;

const DEPENDENCY_FILES: &[&str] = &[
    "build.gradle",
    "bun.lock",
    "cargo.toml",
    "composer.json",
    "deno.json",
    "environment.yaml",
    "environment.yml",
    "gemfile",
    "go.mod",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "package.json5",
    "package.yaml",
    "pipfile",
    "pnpm-lock.yaml",
    "pom.xml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "yarn.lock",
];
/// What npm, pnpm or Yarn runs during an install, a removal or a pack, without being asked.
const LIFECYCLE_SCRIPTS: &[&str] = &[
    "preinstall",
    "install",
    "postinstall",
    "preuninstall",
    "uninstall",
    "postuninstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
    "prepack",
    "postpack",
    "predependencies",
    "dependencies",
    "postdependencies",
    "pnpm:devPreinstall",
];
const DEPENDENCY_BLOCKS: &[&str] = &[
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
    "bundledDependencies",
    "bundleDependencies",
];

/// A PEM header with a real body after it. Docs often show the header alone, or with dots.
static PEM_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r#"(?:[\s"'+,]|\\[nr]|[A-Za-z-]+: [^\n\\]*)*"#;
    Regex::new(&format!("(?-u)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----{gap}[A-Za-z0-9+/]{{60}}"))
        .expect("valid")
});

/// Adds each script's hash to `report`, and the packages that the policy lets a skill depend on.
pub(crate) fn check(tree: &SkillTree, report: &mut Report, policy: &Policy, findings: &mut Findings) {
    for (path, file) in tree.iter() {
        let name = path.file_name().to_ascii_lowercase();
        let here = || Hit::at(path.as_str());
        if is_script(path.as_str(), &file.bytes, file.executable) {
            report.scripts.insert(path.clone(), Hash::of(&file.bytes));
            findings.add(&HELPER_SCRIPT, here());
            if !policy.is_first_rules() {
                check_script_metadata(path, file, findings);
            }
        }
        if is_env_file(&name) {
            findings.add(&ENV_FILE, here());
        }
        let is_key_store = matches!(path.extension().as_str(), "p12" | "pfx" | "ppk" | "jks");
        if is_key_store || matches!(name.as_str(), "id_rsa" | "id_dsa" | "id_ecdsa" | "id_ed25519") {
            findings.add(&PRIVATE_KEY, here());
        } else if memmem::find(&file.bytes, b"PRIVATE KEY").is_some()
            && let Some(key) = PEM_KEY.find(&file.bytes)
        {
            findings.add(&PRIVATE_KEY, here().line(line_at(&file.bytes, key.start())));
        }
        match name.as_str() {
            "package.json" => check_package(path, file, report, policy, findings),
            "binding.gyp" => {
                findings.add(&LIFECYCLE_SCRIPT, here().saying("npm builds a binding.gyp at every install"))
            }
            _ if name.contains("requirements") && name.ends_with(".txt") => check_requirements(path, file, findings),
            _ if DEPENDENCY_FILES.contains(&name.as_str()) => {
                findings.add(&DEPENDENCY_MANIFEST, Hit { matched: &Hash::of(&file.bytes).to_string(), ..here() });
            }
            _ => {}
        }
    }
}

fn is_env_file(name: &str) -> bool {
    let is_template = name.split('.').any(|part| matches!(part, "example" | "sample" | "template" | "dist"));
    (name == ".env" || name.starts_with(".env.")) && !is_template
}

fn check_requirements(path: &SkillPath, file: &SkillFile, findings: &mut Findings) {
    // One finding for each package, so that only a new one needs approval.
    for (line, text) in (1..).zip(String::from_utf8_lossy(&file.bytes).lines()) {
        for part in text
            .trim_start_matches('\u{feff}')
            .split(['\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'])
        {
            let requirement = part.split(" #").next().unwrap_or_default().trim();
            if !requirement.is_empty() && !requirement.starts_with('#') {
                findings.add(&DEPENDENCY_MANIFEST, Hit::at(path.as_str()).line(line).matching(requirement));
            }
        }
    }
}

fn check_script_metadata(path: &SkillPath, file: &SkillFile, findings: &mut Findings) {
    if memmem::find(&file.bytes, b"# /// script").is_some()
        && let Some(metadata) = ScriptMetadata::of(&String::from_utf8_lossy(&file.bytes))
    {
        for text in metadata.dependencies.iter().chain(&metadata.rest) {
            findings.add(&DEPENDENCY_MANIFEST, Hit::at(path.as_str()).line(metadata.line).matching(text));
        }
    }
}

fn check_package(path: &SkillPath, file: &SkillFile, report: &mut Report, policy: &Policy, findings: &mut Findings) {
    let package = match parse_json(&file.bytes) {
        Ok(package) => package,
        Err(error) => {
            let hit = Hit::at(path.as_str()).line(error.line() as u32);
            return findings.add(&PACKAGE_UNREADABLE, hit.saying(format!("It is not valid JSON: {error}")));
        }
    };
    let at_key = |key: &str| Hit {
        line: memmem::find(&file.bytes, format!("\"{key}\"").as_bytes()).map(|offset| line_at(&file.bytes, offset)),
        ..Hit::at(path.as_str())
    };
    for script in LIFECYCLE_SCRIPTS {
        if let Some(command) = package["scripts"].get(script) {
            findings.add(&LIFECYCLE_SCRIPT, at_key(script).matching(&format!("{script}: {command}")));
        }
    }
    for block in DEPENDENCY_BLOCKS {
        let packages = canonical(&package[block]);
        if matches!(packages.as_str(), "null" | "false" | "{}" | "[]") {
            continue;
        }
        let (hit, text) = (at_key(block), format!("{block}: {packages}"));
        let is_allowed = policy.severity(&PACKAGE_DEPENDENCIES) < Severity::Block && !policy.is_first_rules();
        let has_room = |names: &&Map<_, _>| report.capabilities.len() + names.len() <= MOST_PACKAGES;
        match package[block].as_object().filter(|_| is_allowed).filter(has_room) {
            None => findings.add(&PACKAGE_DEPENDENCIES, hit.matching(&text)),
            // The gate asks about each package, so the finding stays the same when they change.
            Some(names) => {
                for id in names.iter().map(|(name, wanted)| npm_package(name, wanted)) {
                    report.places.entry(id.to_string()).or_insert_with(|| path.to_string());
                    report.capabilities.insert(id);
                }
                findings.add(&PACKAGE_DEPENDENCIES, hit);
            }
        }
    }
}

/// A package by its name, and by its source too if that is not the index: an alias, a repository, a URL or a file.
fn npm_package(name: &str, wanted: &Value) -> CapabilityId {
    let is_range = |range: &&str| {
        let is_file = range.starts_with('.')
            || [".tgz", ".tar", ".gz"].iter().any(|ending| range.to_lowercase().ends_with(ending));
        !is_file && range.chars().all(|c| c.is_ascii_alphanumeric() || " .-+^~*<>=|".contains(c))
    };
    let text = match wanted.as_str().filter(is_range) {
        Some(_) => format!("npm:{name}"),
        None => format!("npm:{name} from {}", canonical(wanted)),
    };
    // A source can hold a token, or be of any length.
    let shown = shorten(&redact(&text[..text.floor_char_boundary(2000)]), 300);
    CapabilityId::Package(if shown == text { text } else { format!("{shown} {}", Hash::of(text)) })
}
