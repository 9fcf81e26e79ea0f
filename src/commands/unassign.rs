pub(crate) use super::assign::Args;
use crate::context::Context;
use crate::output::Exit;

pub(crate) fn run(Args { collection, to, dry_run }: Args, context: &Context) -> Exit {
    let effect = context.client()?.remote()?.unassign(&collection, &to, dry_run)?;
    let lines = ["Took", "Would take"].map(|verb| format!("{verb} {collection} back from {to}"));
    super::assign::show(context, &effect, dry_run, lines)
}
