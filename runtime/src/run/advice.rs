//! Says what a script that failed may have lacked, where no proxy or layer saw it being refused.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Run;
use crate::Standing;
use crate::grant::{Grant, Power, Refusal};
use crate::packages::package_of_module;

/// How programs say that they have no network.
const OFFLINE: [&str; 6] =
    ["name resolution", "Could not resolve", "Network is unreachable", "ENOTFOUND", "EAI_AGAIN", "ENETUNREACH"];

pub(super) fn unset_secrets<'a>(
    grant: &'a Grant,
    values: &'a BTreeMap<String, String>,
) -> impl Iterator<Item = Refusal> + 'a {
    let unset = grant.variables().into_iter().filter(|variable| !values.contains_key(*variable));
    unset.map(|variable| {
        Refusal::new(format!("{variable} is granted, but neither the skill's entry nor the environment sets it"), None)
    })
}

impl Run<'_> {
    /// `errors` is the end of what it printed. A script can print anything, so none of that is repeated or offered.
    pub(super) fn likely_causes(&self, standing: &Standing, errors: &str, known: &[Refusal]) -> Vec<Refusal> {
        let (grant, mut causes) = (&standing.granted, Vec::new());
        let mut lacks = |message: String, remedy: Option<Power>| {
            if remedy.is_none() || known.iter().chain(&causes).all(|known: &Refusal| known.remedy != remedy) {
                causes.push(Refusal::new(message, remedy));
            }
        };
        let see_requested = format!(
            "`registry grant {} --requested` offers what it seems to need",
            crate::grant::quoted(&self.skill.name)
        );
        let seems_to_lack_package =
            ["No module named", "MODULE_NOT_FOUND", "not found"].iter().any(|words| errors.contains(words));
        let mut lacks_package = false;
        for missing in self.runtime.missing(&self.skill, &self.settings, standing, true) {
            if missing.kind == "package" && seems_to_lack_package {
                lacks(
                    format!("the package {} is not granted", missing.value),
                    Power::new("package", &missing.value).ok(),
                );
                lacks_package = true;
            } else if missing.kind == "variable"
                && !grant.variables().contains(crate::grant::variable_of(&missing.value).as_str())
            {
                lacks(format!("{} is not granted; {see_requested}", missing.value), None);
            }
        }
        let module = errors.rsplit_once("No module named '").and_then(|(_, rest)| rest.split(['\'', '.']).next());
        if let Some(package) = module.and_then(package_of_module) {
            lacks(format!("the package {package} is not granted"), Some(Power::Package(package)));
        } else if !lacks_package && (module.is_some() || errors.contains("MODULE_NOT_FOUND")) {
            lacks("a module is missing; grant its package with --package pip:NAME or npm:NAME".to_owned(), None);
        }
        let workspace = Power::Write(self.runtime.workspace.clone());
        if errors.to_lowercase().contains("read-only file system") && !grant.covers(&workspace) {
            lacks("it tried to write where it may not".to_owned(), Some(workspace));
        }
        if errors.contains("Function not implemented") {
            lacks(
                "the sandbox refused a system call, such as that for a Unix socket; no grant allows it".to_owned(),
                None,
            );
        }
        if errors.to_lowercase().contains("cross-device link") {
            lacks("a folder can't be renamed in an overlay; with `skills.run.overlay: false` it can".to_owned(), None);
        }
        if OFFLINE.iter().any(|words| errors.contains(words)) {
            if grant.is_empty() && !self.options.sandbox {
                lacks(format!("it has no network; {see_requested}"), None);
            } else {
                lacks("it tried to connect without HTTPS_PROXY, which is the only way out".to_owned(), None);
            }
        }
        causes
    }

    /// These name arguments, so they are shown and never recorded.
    pub(super) fn arguments_out_of_reach(&self, grant: &Grant, has_succeeded: bool) -> Vec<Refusal> {
        let named = self
            .options
            .arguments
            .iter()
            .map(|word| word.rsplit('=').next().unwrap_or(word))
            .filter(|word| !word.is_empty());
        if has_succeeded {
            // Anywhere else, a write would have failed.
            let lost = named
                .map(PathBuf::from)
                .filter(|path| !grant.is_empty() && path.starts_with("/tmp") && !grant.can_read(path));
            let message =
                |path: PathBuf| format!("{} is not granted, so anything written there was thrown away", path.display());
            return lost.take(10).map(|path| Refusal::new(message(path), None)).collect();
        }
        let mut paths: Vec<PathBuf> =
            named.filter_map(|word| self.runtime.workspace.join(word).canonicalize().ok()).collect();
        paths.retain(|path| {
            !grant.can_read(path) && !self.runtime.finder().is_system(path) && !path.starts_with("/dev")
        });
        let refusal =
            |path: PathBuf| Refusal::new(format!("{} is not granted", path.display()), Some(Power::Read(path)));
        paths.into_iter().take(10).map(refusal).collect()
    }
}
