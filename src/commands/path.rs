use super::roots::Roots;
use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print this skill's folder instead
    name: Option<String>,
    #[command(flatten)]
    roots: Roots,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let runtime = args.roots.open(context)?;
    match args.name {
        Some(name) => context.show(runtime.find(&name)?, |skill| out!("{}", dunce::simplified(&skill.path).display())),
        None => context.show(&runtime.roots(), |roots| {
            for root in *roots {
                out!("{}", dunce::simplified(&root.path).display());
            }
        }),
    }
}
