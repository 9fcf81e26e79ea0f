//! Applies policies to a skill that is installed already.

use std::path::Path;

use super::find_installed::name_of;
use crate::client::Client;
use crate::settings::policy::Policies;
use crate::state::approvals::Approval;
use crate::state::lockfile::{Entry, Source};
use crate::state::origin::Claim;
use crate::{Error, Result};

impl Client {
    /// Why a policy forbids the skill that belongs at `place`, and whose files are in `folder`. A release's age counts
    /// only when it is installed.
    pub(crate) fn denial(&self, policies: &Policies, folder: &Path, place: &Path) -> Result<Option<Error>> {
        let approved = Approval::load(self, place)?.map(|given| (name_of(place), given.entry, Vec::new()));
        let signed = Claim::read(folder).and_then(|claim| {
            let (release, _) = claim.recall(self, &claim.slug).ok()?;
            let entry = Entry::signed(&release, &claim.registry, &release.report);
            Some((claim.slug, entry, release.report.findings.clone()))
        });
        for (name, entry, findings) in signed.into_iter().chain(approved) {
            let label = format!("{name}@{}", entry.version);
            let source = match &entry.source {
                Source::Registry { name: log_name, url } => policies
                    .check_registry(self.by_identity(log_name, url).map_or(url, |(url, _)| url))
                    .and_then(|()| policies.check_signer(log_name, &label, entry.signer.as_ref())),
                _ => policies.check_unsigned(),
            };
            let asks = || policies.check_asks(entry.source.log_name(), &label, &entry.grant.asks(&name), &findings);
            if let Err(error) = source.and_then(|()| asks()) {
                return Ok(Some(error));
            }
        }
        Ok(None)
    }
}

/// An error as one sentence, with what it lists.
pub(crate) fn in_one_line(error: &Error) -> String {
    let listed: Vec<_> = error.escalations.iter().take(3).map(|it| format!("{} {}", it.kind, it.value)).collect();
    let listed = if listed.is_empty() { String::new() } else { format!(" ({})", listed.join(", ")) };
    let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("{error}{listed}{hint}")
}
