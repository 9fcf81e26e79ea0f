//! Turns what a skill declares, and what its code was seen to do, into the grant that it would need.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use registry_protocol::{CapabilityId, CapabilityKind, Report, SkillPath};
use registry_scanner::{Policy, Scan, is_secret};

use crate::grant::{BoundSecret, Ecosystem, Grant, Host, Place, Power, variable_of};
use crate::{Error, Result, Runtime, Skill, packages};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

static WRITES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"open\(.*['"][wax][bt+]*['"]|\.(write_text|write_bytes|save|savefig|to_csv|to_excel|extractall|mkdir)\("#,
        r#"|\b(writeFile|appendFile|createWriteStream|makedirs)|(>|\s-o|\btee) ?"?\$\{?([1-9]|(?i:out))"#,
    ))
});
static READS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(^|[^\w])open\(|\.(read_text|read_bytes|read_csv|read_excel)\(|\b(readFile|createReadStream|load_workbook)",
        r#"|\b(PdfReader|ZipFile|Document|Presentation)\(\w|(<|\bcat) ?"?\$\{?[1-9]"#,
    ))
});
static KEY_HEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)["' ](x-[a-z-]*(?:key|token)|api-key|apikey|private-token)["']? ?[:,\]]"#));
static KEY_PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)[?&](api_?key|key|token|access_token|appid)=[$`{%'\x22]"));

/// A scan names hosts without their ports, so those are taken from the text.
fn with_ports(name: &str, text: &str) -> BTreeSet<Host> {
    let mut hosts = BTreeSet::new();
    for (at, _) in text.match_indices(name).take(1000) {
        let port =
            text[at + name.len()..].strip_prefix(':').and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        let host =
            port.filter(|port| !port.is_empty()).map_or_else(|| name.to_owned(), |port| format!("{name}:{port}"));
        hosts.extend(host.parse::<Host>().ok().map(|host| host.briefly()));
    }
    if hosts.is_empty() {
        hosts.extend(name.parse());
    }
    // A cloud's credentials are served at such an address, and no skill has a reason to ask.
    hosts.retain(|host| !matches!(host.address(), Some(std::net::IpAddr::V4(address)) if address.is_link_local()));
    hosts
}

/// Where the code seems to put its key.
fn place_in(code: &str) -> Place {
    let named = |pattern: &Regex, kind: &str| Place::parse(&format!("{kind}={}", &pattern.captures(code)?[1]));
    if code.to_lowercase().contains("authorization") {
        return Place::default();
    }
    named(&KEY_HEADER, "header").or_else(|| named(&KEY_PARAMETER, "query")).unwrap_or_default()
}

fn network(skill: &Skill, report: &Report, code: &str, text: &str) -> Vec<Power> {
    let seen = |kind| {
        report.observed.iter().map(|it| &it.capability).filter(move |it| it.kind == kind).map(|it| it.value.as_str())
    };
    let tools = report.permissions.tool_access.iter();
    let declared = tools.filter_map(|tool| tool.as_str().strip_prefix("WebFetch(domain:")?.strip_suffix(')'));
    let mut powers: Vec<_> =
        seen(CapabilityKind::Host).chain(declared).flat_map(|name| with_ports(name, text)).map(Power::Host).collect();

    let primary = skill.declared.primary_env.as_deref().map(variable_of);
    let names = report.permissions.secrets.iter().map(String::as_str).chain(seen(CapabilityKind::Secret));
    for variable in names.map(variable_of).collect::<BTreeSet<_>>() {
        // A setting, such as a region, may go anywhere in a request, so a placeholder would not do.
        let is_bound = is_secret(&variable) || primary.as_ref() == Some(&variable);
        let Ok(plain) = Power::new("secret-plain", &variable) else { continue };
        let hosts = report.capabilities.iter().filter_map(|id| match id {
            CapabilityId::Sends { secret, host } if is_bound && variable_of(secret) == variable => Some(host),
            _ => None,
        });
        let hosts: Vec<_> = hosts.collect();
        if hosts.is_empty() {
            powers.push(plain);
        }
        for host in hosts.into_iter().flat_map(|name| with_ports(name, text)) {
            powers.push(Power::Secret(BoundSecret { variable: variable.clone(), host, place: place_in(code) }));
        }
    }
    powers
}

impl Runtime {
    /// What the skill's scripts seem to need, as far as a grant could give it here. It is a guess from its `SKILL.md` and
    /// its scripts, to put to a person.
    pub fn requested_grant(&self, skill: &Skill) -> Result<Grant> {
        let (skill, settings) = self.current(skill)?;
        let (policy, manifest) = (Policy::default(), SkillPath::manifest());
        let whole = Scan::path(&skill.path, &policy, false).map_err(Error::failed)?;
        // Examples in other documents are nothing that a script does.
        let is_script = |path: &SkillPath| whole.report().scripts.contains_key(path);
        let files: Vec<_> = whole.tree().iter().filter(|(path, _)| is_script(path) || **path == manifest).collect();
        let scan = Scan::files(files.iter().map(|(path, file)| (path.to_string(), file.bytes.clone())), &policy);

        let (mut code, mut text, mut mentioned, mut ecosystems) =
            (String::new(), String::new(), Vec::new(), BTreeSet::new());
        for (path, file) in &files {
            let content = String::from_utf8_lossy(&file.bytes);
            let first_line = content.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
            let is_python = path.extension() == "py" || first_line.contains("python");
            let is_node = ["js", "mjs", "cjs"].contains(&path.extension().as_str()) || first_line.contains("node");
            ecosystems.extend(
                [(is_python, Ecosystem::Pip), (is_node, Ecosystem::Npm)].iter().filter(|it| it.0).map(|it| it.1),
            );
            mentioned.extend(packages::mentioned(&content, is_python));
            text += &format!("{}\n", content.to_lowercase());
            if is_script(path) {
                code += &format!("{content}\n");
            }
        }
        mentioned.retain(|package| ecosystems.contains(&package.ecosystem));
        let listed = skill.contents.all().map(|requirement| requirement.package.clone());

        let mut wanted = Grant::from_iter(network(&skill, scan.report(), &code, &text));
        wanted.extend(listed.chain(mentioned).map(Power::Package));
        let declares =
            |tool: &str| !code.is_empty() && skill.requested().tool_access.iter().any(|it| it.tool() == tool);
        if WRITES.is_match(&code) || declares("Write") || declares("Edit") {
            wanted.extend([Power::Write(self.workspace.clone())]);
        } else if READS.is_match(&code) || declares("Read") {
            wanted.extend([Power::Read(self.workspace.clone())]);
        }
        let deny = settings.client.deny_list(&self.workspace)?;
        let mut possible = wanted.clone();
        for power in wanted.iter().filter(|power| self.check_power(power, &wanted, &deny, &settings).is_err()) {
            possible.remove(power);
        }
        Ok(possible)
    }
}
