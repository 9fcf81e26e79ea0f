//! Audits one project, the user's own folders, or everything that this user has installed into.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::audit::{Ask, Audited};
use super::find_installed::name_of;
use super::walk::Walk;
use crate::agents::Agent;
use crate::client::Client;
use crate::settings::options::Options;
use crate::state::approvals::Approval;
use crate::state::folder_lock::Use;
use crate::state::{LOCKFILE, Outcome, Project, home_folder, project_root};
use crate::{Error, Result};

/// Where an audit looks.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum AuditScope {
    /// The project that this folder is in.
    Project(PathBuf),
    /// Every agent's user folders and plugin caches.
    Global,
    /// Both of those, and every other project that this user has installed into.
    All(PathBuf),
}

/// How to [`audit`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Moves revoked skills to where no agent loads them.
    pub fix: bool,
    /// Goes by the revocations that are known already.
    pub offline: bool,
    /// Limits it to these folders and to those of `agents`.
    pub folders: Vec<PathBuf>,
    /// Limits it to these agents' folders and to `folders`.
    pub agents: Vec<Agent>,
}

/// What an audit found, and where it looked.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct AuditReport {
    /// The skills that are yanked or revoked, and whatever could not be checked.
    pub outcomes: Vec<Outcome<Audited>>,
    /// The skills folders that exist, and so were searched.
    pub searched: Vec<PathBuf>,
    /// What the user should know, such as that a mirror is behind.
    pub warnings: Vec<String>,
}

/// Like [`Project::audit`], but nothing that a repository or a policy says can stop it. A lockfile or a policy that can't
/// be read is among the failures, and the folders are still searched.
pub fn audit(client: Options, scope: &AuditScope, options: &AuditOptions) -> Result<AuditReport> {
    let (mut client, faults) = Client::open_despite_policies(client)?;
    client.logs.may_go_unsaved = true;
    let (mut walk, mut outcomes) = (Walk::default(), Vec::new());
    let failed = |place: &std::path::Path, error: Error| Outcome { name: name_of(place), result: Err(error) };
    outcomes.extend(faults.into_iter().map(|fault| failed("policy".as_ref(), fault)));

    for (root, is_global) in roots(&client, scope)? {
        // It takes the lock for itself only once it has something to move, and so not while it asks a registry.
        let (mut project, faults) = match Project::open_despite_faults(&client, root.clone(), is_global, Use::Read) {
            Ok(opened) => opened,
            Err(error) => {
                outcomes.push(failed(&root, error));
                continue;
            }
        };
        outcomes.extend(faults.into_iter().map(|fault| failed(&root, fault)));
        for agent in &options.agents {
            project.use_agent(*agent);
        }
        for folder in &options.folders {
            project.use_folder(folder)?;
        }
        let earlier = walk.clone();
        outcomes.extend(project.audit_along(&mut walk, options.fix, Ask::unless(options.offline)));
        if !is_global {
            walk.forget_outside(&root, &earlier);
        }
    }
    Ok(AuditReport { outcomes, searched: walk.searched, warnings: client.take_warnings() })
}

/// Each root, and whether it is the user's own. That comes first, since a project may link to a folder there that only
/// it may change.
fn roots(client: &Client, scope: &AuditScope) -> Result<Vec<(PathBuf, bool)>> {
    let here = match scope {
        AuditScope::Project(folder) => return Ok(vec![(project_root(folder)?, false)]),
        AuditScope::Global => return Ok(vec![(home_folder()?, true)]),
        AuditScope::All(folder) => project_root(folder)?,
    };
    let home = home_folder()?;
    // A record that can't be read is reported with the user's own folders.
    let mut projects: BTreeSet<_> = Approval::all(client).into_iter().flatten().map(|given| given.project).collect();
    projects.insert(here);
    projects.retain(|root| root.is_dir() && (*root != home || root.join(LOCKFILE).exists()));
    Ok([(home, true)].into_iter().chain(projects.into_iter().map(|root| (root, false))).collect())
}
