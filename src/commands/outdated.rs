use super::changes::report;
use crate::context::{Context, Place, warn};
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Place,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let client = context.client()?;
    let project = args.place.open_to_read(&client)?;
    let outcomes = project.outdated();
    for skill in project.list().iter().filter(|skill| skill.unsigned.is_some()) {
        say!("`{0}` is unsigned, and was not checked; `registry update {0} --dry-run` does that", skill.name);
    }
    warn(&client);
    let (mut rows, mut notices) = (Vec::new(), Vec::new());
    let exit = report(context, &outcomes, |name, skill| {
        let latest = skill.latest.as_ref().map_or_else(|| "-".to_owned(), ToString::to_string);
        let current = format!("{}{}", skill.current, if skill.revoked { " (revoked)" } else { "" });
        notices.extend(skill.deprecation.as_ref().map(|notice| notice.in_words(name)));
        rows.push([name.to_string(), current, skill.wanted.to_string(), latest]);
    });
    if outcomes.is_empty() {
        say!("Everything from a registry is up to date.");
    } else if !rows.is_empty() {
        render::print_table(["NAME", "CURRENT", "WANTED", "LATEST"], rows);
    }
    for notice in notices {
        out!("{notice}");
    }
    exit
}
