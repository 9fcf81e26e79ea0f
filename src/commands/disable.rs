pub(crate) use super::roots::Named as Args;
use crate::context::Context;
use crate::output::Exit;

pub(crate) fn run(Args { name, roots }: Args, context: &Context) -> Exit {
    let name = roots.open(context)?.set_enabled(&name, false)?;
    context.done(format!("Disabled every skill named {name}"))
}
