use std::path::PathBuf;

use registry_client::{Error, PolicyInForce};
use registry_protocol::api::NewPolicy;

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every policy in force here, and where it is from
    Show {
        /// Print the text that the registry serves now, to edit it
        #[arg(long)]
        served: bool,
    },
    /// Store the policy that the registry serves to machines
    Set {
        /// In the shape of skills.config.json5
        file: PathBuf,
        /// Show what would happen, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

fn print(policies: &[PolicyInForce]) {
    if policies.is_empty() {
        say!("No policy is in force here. One that a registry serves arrives with `registry sync`.");
    }
    for PolicyInForce { source, only_skills_of, policy, error } in policies {
        out!("{source}{}", if only_skills_of.is_some() { ", for that registry's skills" } else { "" });
        if let Some(error) = error {
            out!("  it can't be read, so no skill that it binds is installed or used: {error}");
        }
        for (key, value) in policy.as_object().into_iter().flatten() {
            out!("  {key}: {value}");
        }
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let client = context.client()?;
    match args.action {
        Action::Show { served: false } => context.show(&client.policies_in_force(".".as_ref())?, |all| print(all)),
        Action::Show { served: true } => context.show(&client.remote()?.served_policies()?.first(), |policy| {
            for line in policy.iter().flat_map(|policy| policy.text.lines()) {
                out!("{}", line.replace('\t', "    "));
            }
        }),
        Action::Set { file, dry_run } => {
            let mut new = NewPolicy::default();
            new.dry_run = dry_run;
            new.text = std::fs::read_to_string(&file).map_err(|error| {
                Error::failed(format!("can't read {}: {error}", file.display()))
                    .hint("name a JSON5 file, saved as UTF-8")
            })?;
            let effect = client.remote()?.set_policy(&new)?;
            let lines = ["The registry now serves", "The registry would serve"]
                .map(|verb| format!("{verb} {}", file.display()));
            super::assign::show(context, &effect, dry_run, lines)
        }
    }
}
