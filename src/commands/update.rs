use registry_client::{Change, Outcome};
use registry_protocol::SkillName;

use super::changes::{Gate, print_change, report};
use crate::context::{Context, Place, ask, warn};
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The skills to update [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<SkillName>,
    /// Move each renamed skill to its new name
    #[arg(long = "move")]
    moves: bool,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    gate: Gate,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let client = args.gate.client(context)?;
    let mut project = args.gate.project(&args.place, &client)?;
    let mut outcomes =
        project.update(&args.names, &args.gate.options(), &mut |question| args.gate.answer(context, question));
    let renamed = |outcome: &Outcome<Change>| {
        let change = outcome.result.as_ref().ok().filter(|change| change.required_by.is_empty())?;
        Some((outcome.name.clone(), change.deprecation.as_ref().filter(|notice| notice.renamed)?.successor.clone()?))
    };
    let mut offers = Vec::new();
    for (old, new) in Vec::from_iter(outcomes.iter().filter_map(renamed)) {
        if args.moves
            || (!args.gate.dry_run && ask(&format!("`{old}` has been renamed to `{new}`."), Vec::new(), "Move to it?"))
        {
            outcomes.retain(|outcome| outcome.name != old);
            outcomes.extend(
                project.move_to(&old, &new, &args.gate.options(), &mut |question| args.gate.answer(context, question)),
            );
        } else {
            offers.push(format!("to move to `{new}`, run `registry update {old} --move`"));
        }
    }
    warn(&client);
    args.gate.warn_of_unused(&outcomes);
    let exit = report(context, &outcomes, |name, change| print_change(name, change, args.gate.dry_run))?;
    for offer in offers {
        say!("hint: {offer}");
    }
    if outcomes.is_empty() {
        say!("No skill is installed here.");
    } else if exit == 0 && !context.json && args.gate.source.from_bundle.is_none() {
        for Outcome { name, result, .. } in project.outdated() {
            let latest = result.ok().and_then(|skill| skill.latest.filter(|latest| *latest > skill.wanted));
            if let Some(latest) = latest
                && (args.names.is_empty() || args.names.contains(&name))
            {
                say!(
                    "hint: {name} {latest} is outside its range in skills.lock; take it with `registry install {name}`"
                );
            }
        }
    }
    Ok(exit)
}
