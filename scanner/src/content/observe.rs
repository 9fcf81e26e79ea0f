//! What a skill's code does: the hosts that it reaches, the secrets and files that it reads, and whether it starts
//! programs. These are capabilities, not alarms.

use std::collections::{BTreeMap, BTreeSet};

use registry_protocol::{Capability, CapabilityId, CapabilityKind, Observation, Report};

use crate::Policy;
use crate::code::Fact;

/// Nobody can review more than this.
const MOST_CAPABILITIES: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) path: &'a str,
    pub(super) line: u32,
}

/// Each capability, with the first place where it was seen.
#[derive(Default)]
pub(super) struct Observed {
    seen: BTreeMap<Capability, (String, u32)>,
    /// Those of the kinds that `Capability` has no place for.
    others: BTreeMap<CapabilityId, (String, u32)>,
    /// The kinds that were seen in each file.
    uses: BTreeMap<String, BTreeSet<String>>,
    pub(super) overflowed: bool,
    /// It must then see nothing that version 1 of the rules did not.
    pub(super) is_first_rules: bool,
}

/// False if there is no room for it.
fn note<K: Ord>(seen: &mut BTreeMap<K, (String, u32)>, key: K, place: Place) -> bool {
    if seen.len() >= MOST_CAPABILITIES && !seen.contains_key(&key) {
        return false;
    }
    let (path, line) = seen.entry(key).or_insert_with(|| (place.path.to_owned(), place.line));
    *line = if path == place.path { place.line.min(*line) } else { *line };
    true
}

impl Observed {
    pub(super) fn add(&mut self, capability: Capability, place: Place) {
        if self.uses.get(place.path).is_none_or(|kinds| !kinds.contains(capability.kind.as_str())) {
            self.uses.entry(place.path.to_owned()).or_default().insert(capability.kind.to_string());
        }
        self.overflowed |= !note(&mut self.seen, capability, place);
    }

    pub(super) fn add_other(&mut self, id: CapabilityId, place: Place) {
        self.overflowed |= !note(&mut self.others, id, place);
    }

    pub(super) fn record(&mut self, fact: Fact, place: Place) {
        let (kind, value) = match fact {
            Fact::Host(host) => (CapabilityKind::Host, host),
            Fact::Secret(name) => (CapabilityKind::Secret, name),
            Fact::File(kind) => (CapabilityKind::File, kind.to_owned()),
            Fact::Sends { secret, host } => return self.add_other(CapabilityId::Sends { secret, host }, place),
            Fact::SendsHidden { .. } => return,
        };
        self.add(Capability { kind, value }, place);
    }

    pub(super) fn finish(mut self, report: &mut Report, policy: &Policy) {
        let permissions = &report.permissions;
        let has_tool =
            |wanted: &str| permissions.tool_access.iter().any(|tool| tool.as_str() == wanted || tool.tool() == wanted);
        let observation = |(capability, (path, line)): (Capability, (String, u32))| {
            let declared = match capability.kind {
                CapabilityKind::Host => {
                    has_tool(&format!("WebFetch(domain:{})", capability.value)) || policy.allows_host(&capability.value)
                }
                CapabilityKind::Secret => permissions.secrets.contains(&capability.value),
                CapabilityKind::Process => has_tool("Bash") || !permissions.programs.is_empty(),
                _ => false,
            };
            Observation { capability, path, line, declared }
        };
        report.observed = self.seen.into_iter().map(observation).collect();
        for (id, (path, line)) in self.others.into_iter().filter(|_| !policy.is_first_rules()) {
            report.places.insert(id.to_string(), format!("{path}:{line}"));
            report.capabilities.insert(id);
        }
        let scripts = report.scripts.keys();
        report.script_uses =
            scripts.filter_map(|path| Some((path.clone(), self.uses.remove(path.as_str())?))).collect();
    }
}
