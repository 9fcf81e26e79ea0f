use registry_client::{Question, Unsigned};
use registry_protocol::{SkillName, SkillSpec};

use super::changes::{Gate, print_change, report, warn_of_unseen};
use crate::context::{Context, Place, warn};
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// NAME, NAME@1.2.0, NAME@^1.2, NAME@TAG or @OWNER/NAME; or one git URL or ./FOLDER [default: everything in skills.lock]
    #[arg(value_name = "SKILL", value_parser = wish)]
    skills: Vec<Wish>,
    /// Install every skill of this collection
    #[arg(long, value_name = "NAME", conflicts_with_all = ["skills", "offline", "from_bundle"])]
    collection: Option<SkillName>,
    /// Take only this skill from the repository or folder
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skill: Vec<SkillName>,
    /// The repository's branch, tag or commit [default: its default branch]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    #[command(flatten)]
    place: Place,
    /// Take skills.lock as the approval, and fail instead of changing it
    #[arg(long)]
    locked: bool,
    /// Use the cache, and contact no registry
    #[arg(long, conflicts_with = "from_bundle")]
    offline: bool,
    #[command(flatten)]
    gate: Gate,
}

#[derive(Clone)]
enum Wish {
    Named(SkillSpec),
    Git(String),
    Folder(String),
}

/// It goes by the spelling alone, so that a folder can never stand in for a registry's skill.
fn wish(text: &str) -> Result<Wish, registry_protocol::InvalidValue> {
    let is_path = text.starts_with(['.', '/', '\\']) || std::path::Path::new(text).is_absolute();
    if !is_path && text.contains(':') {
        Ok(Wish::Git(text.strip_prefix("git+").unwrap_or(text).to_owned()))
    } else if is_path || (text.contains(['/', '\\']) && !text.starts_with('@')) {
        Ok(Wish::Folder(text.to_owned()))
    } else {
        text.parse().map(Wish::Named)
    }
}

impl Args {
    fn sources(&self) -> (Vec<SkillSpec>, Option<Unsigned>) {
        let named = |wish: &Wish| match wish {
            Wish::Named(spec) => spec.clone(),
            _ => output::wrong_usage("install from a repository or a folder by itself"),
        };
        match (&self.skills[..], self.reference.clone()) {
            ([Wish::Git(address)], reference) => {
                (Vec::new(), Some(Unsigned::Git { address: address.clone(), reference }))
            }
            (_, Some(_)) => output::wrong_usage("--ref is for a git URL; write a local repository as file:///PATH"),
            ([Wish::Folder(path)], _) => (Vec::new(), Some(Unsigned::Folder(path.into()))),
            _ if !self.skill.is_empty() => output::wrong_usage("--skill is for a git URL or a ./FOLDER"),
            (wishes, _) => (wishes.iter().map(named).collect(), None),
        }
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let ((specs, unsigned), client) = (args.sources(), args.gate.client(context)?);
    let mut project = args.gate.project(&args.place, &client)?;
    let mut options = args.gate.options();
    (options.locked, options.offline) = (args.locked, args.offline);
    let approve = &mut |question: &Question| args.gate.answer(context, question);
    let is_restore = args.skills.is_empty() && args.collection.is_none();
    let left_out = project.agents_left_out();
    let outcomes = match (&args.collection, unsigned) {
        (Some(name), _) => project.install_collection(name, &options, approve)?,
        (_, Some(source)) => project.install_unsigned(&source, &args.skill, &options, approve)?,
        _ if is_restore => project.restore(&options, approve)?,
        _ => project.install(&specs, &options, approve),
    };
    warn(&client);
    args.gate.warn_of_unused(&outcomes);
    if is_restore {
        for name in project.unlocked() {
            say!(
                "warning: `{name}` is installed, but skills.lock doesn't list it; `registry remove {name}` removes it"
            );
        }
    }
    if outcomes.is_empty() {
        say!("There was nothing to install.");
    }
    let exit = report(context, &outcomes, |name, change| print_change(name, change, options.dry_run));
    warn_of_unseen(&left_out, &outcomes);
    exit
}
