//! What `install`, `update` and `remove` share: how they ask, and how they report.

use registry_client::{Action, Change, Client, InstallOptions, Outcome, Project, Question};
use registry_protocol::{SkillName, SkillSpec, Version};
use serde::Serialize;
use serde_json::json;

use crate::context::{Context, FromBundle, Place, ask};
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(super) struct Gate {
    /// Approve all that this exact version gains
    #[arg(long, value_name = "NAME@VERSION", value_parser = exact)]
    approve: Vec<(SkillName, Version)>,
    /// Replace local edits, or a folder that `registry` did not install, keeping a backup
    #[arg(long)]
    overwrite: bool,
    /// Make any change to a script need approval
    #[arg(long)]
    strict_scripts: bool,
    #[command(flatten)]
    pub(super) source: FromBundle,
    /// Show what would happen, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

pub(super) fn exact(text: &str) -> Result<(SkillName, Version), String> {
    let spec = text.parse::<SkillSpec>().map_err(|error| error.to_string())?;
    let version = spec.selector.and_then(|selector| selector.exact().cloned());
    Ok((spec.name, version.ok_or("name one exact version, as in pdf-tools@1.3.0")?))
}

impl Gate {
    pub(super) fn client(&self, context: &Context) -> registry_client::Result<Client> {
        let mut options = context.options()?;
        options.strict_scripts = self.strict_scripts;
        options.bundle.clone_from(&self.source.from_bundle);
        Client::open(options)
    }

    pub(super) fn project<'a>(&self, place: &Place, client: &'a Client) -> registry_client::Result<Project<'a>> {
        if self.dry_run { place.open_to_read(client) } else { place.open(client) }
    }

    pub(super) fn options(&self) -> InstallOptions {
        let mut options = InstallOptions::default();
        (options.overwrite, options.dry_run) = (self.overwrite, self.dry_run);
        options
    }

    pub(super) fn warn_of_unused(&self, outcomes: &[Outcome<Change>]) {
        for (name, version) in &self.approve {
            let concerns_it = |outcome: &Outcome<Change>| {
                outcome.name == *name && outcome.result.as_ref().ok().is_none_or(|change| change.version == *version)
            };
            if !outcomes.iter().any(concerns_it) {
                say!(
                    "warning: --approve {name}@{version} matched nothing; to take that version, run `registry install {name}@{version}`"
                );
            }
        }
    }

    pub(super) fn answer(&self, context: &Context, question: &Question) -> bool {
        let Question { name, version, is_escalation, .. } = question;
        if self.approve.contains(&(name.clone(), version.clone())) || (context.yes && !is_escalation) {
            return true;
        }
        !self.dry_run && asked(question)
    }
}

/// Puts the gate's question to the person at the terminal.
pub(super) fn asked(Question { name, version, previous, is_escalation, gains, .. }: &Question) -> bool {
    let heading = match previous {
        Some(previous) if *is_escalation => format!("`{name}` {previous} -> {version} gains:"),
        _ => format!("`{name}` {version} asks for:"),
    };
    ask(&heading, render::gains(gains), "Allow this?")
}

/// Reports each skill's result, as text or as one JSON array, and gives the highest exit code.
pub(super) fn report<T: Serialize>(
    context: &Context,
    outcomes: &[Outcome<T>],
    mut print: impl FnMut(&SkillName, &T),
) -> Exit {
    let (mut results, mut exit, mut said) = (Vec::new(), 0, None);
    for Outcome { name, result, .. } in outcomes {
        match result {
            Ok(value) if !context.json => print(name, value),
            Ok(_) => {}
            // One cause, such as a registry that is not trusted, may stop many skills.
            Err(error) if said.replace(&error.message) == Some(&error.message) => say!("error: the same for `{name}`"),
            Err(error) => exit = exit.max(output::failure(error)),
        }
        let mut row = result.as_ref().map_or_else(|error| json!({ "error": error }), |value| json!(value));
        row["name"] = json!(name);
        results.push(row);
    }
    context.show(&results, |_| {}).map(|_| exit)
}

pub(super) fn print_change(name: &SkillName, change: &Change, dry_run: bool) {
    let Change { version, previous, .. } = change;
    for warning in change.warnings.iter() {
        say!("warning: {warning}");
    }
    let (done, planned) = match change.action {
        Action::Unchanged if change.granted.is_empty() => return out!("{name} {version} is up to date"),
        Action::Unchanged => ("Kept", "Would keep"),
        Action::Removed if change.paths.is_empty() => return,
        Action::Removed => ("Removed", "Would remove"),
        Action::Adopted => ("Adopted", "Would adopt"),
        Action::Updated => ("Updated", "Would update"),
        _ => ("Installed", "Would install"),
    };
    let from = previous.as_ref().map(|previous| format!("{previous} -> ")).unwrap_or_default();
    let paths: Vec<_> = change.paths.iter().map(|path| render::path(path)).collect();
    let why = match (&change.required_by[..], change.action) {
        ([], _) => String::new(),
        (_, Action::Removed) => ", as nothing there needs it now".to_owned(),
        (dependants, _) => format!(", for {}", render::list(dependants)),
    };
    let unsigned = if change.signed { "" } else { " (unsigned)" };
    out!("{} {name} {from}{version}{unsigned} in {}{why}", if dry_run { planned } else { done }, paths.join(", "));
    for line in render::gains(&change.granted).iter() {
        out!("{line}");
    }
    for backup in change.backups.iter() {
        out!("  the old folder is kept in {}", render::path(backup));
    }
}

/// `agents` have folders in the project, and don't look where its first skills have gone.
pub(super) fn warn_of_unseen(agents: &[&str], outcomes: &[Outcome<Change>]) {
    if !agents.is_empty() && outcomes.iter().any(|outcome| outcome.result.is_ok()) {
        say!("warning: no agent of this project reads skills/, so none will see this");
        say!("hint: run `registry install --agent {}`; later installs then go there too", agents.join(","));
    }
}
