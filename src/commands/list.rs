use crate::context::{Context, Place};
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Place,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    context.show(&args.place.open(&context.client()?)?.list(), |skills| {
        if skills.is_empty() {
            return say!("No skill is installed here.");
        }
        let rows = skills.iter().map(|skill| {
            let paths: Vec<_> = skill.paths.iter().map(|path| render::path(path)).collect();
            let remark = match &skill.installed {
                _ if skill.revoked => " (revoked; run `registry audit`)".to_owned(),
                _ if !skill.locked => " (not in skills.lock)".to_owned(),
                Some(version) if *version == skill.version => String::new(),
                Some(version) => format!(" (holds {version}; run `registry install`)"),
                None => " (missing or unverified; run `registry verify`)".to_owned(),
            };
            let place = paths.join(", ") + &remark;
            [
                skill.name.to_string(),
                skill.version.to_string(),
                skill.range.to_string(),
                skill.registry.to_string(),
                place,
            ]
        });
        render::print_table(["NAME", "VERSION", "RANGE", "REGISTRY", "FOLDER"], rows);
    })
}
