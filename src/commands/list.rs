use crate::context::{Context, Place};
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
    for name in project.adoptable() {
        say!("`{name}` was installed by another client; `registry adopt {name}` takes it over");
    }
    context.show(&project.list(), |skills| {
        if skills.is_empty() {
            return say!("No skill is installed here.");
        }
        let rows = skills.iter().map(|skill| {
            let paths: Vec<_> = skill.paths.iter().map(|path| render::path(path)).collect();
            let remark = match &skill.installed {
                _ if skill.revoked => " (revoked; run `registry audit`)".to_owned(),
                _ if !skill.locked => " (not in skills.lock)".to_owned(),
                Some(version) if *version == skill.version && skill.required_by.is_empty() => String::new(),
                Some(version) if *version == skill.version => format!(" (for {})", render::list(&skill.required_by)),
                Some(version) => format!(" (holds {version}; run `registry install`)"),
                None => " (missing or unverified; run `registry verify`)".to_owned(),
            };
            let place = paths.join(", ") + &remark;
            [
                skill.name.to_string(),
                skill.version.to_string(),
                skill.range.to_string(),
                match (&skill.registry, &skill.unsigned) {
                    (Some(url), _) => url.to_string(),
                    (None, source) => format!("unsigned: {}", source.as_deref().unwrap_or_default()),
                },
                place,
            ]
        });
        render::print_table(["NAME", "VERSION", "RANGE", "SOURCE", "FOLDER"], rows);
    })
}
