pub(crate) use super::roots::Named as Args;
use crate::context::Context;
use crate::output::Exit;

pub(crate) fn run(Args { name, roots }: Args, context: &Context) -> Exit {
    let mut runtime = roots.open(context)?;
    let name = runtime.set_enabled(&name, true)?;
    for path in registry_client::put_back_enabled(&context.options()?)? {
        say!("Put back {}", crate::render::path(&path));
    }
    if let Some(blocked) = runtime.find(&name).ok().and_then(|skill| skill.blocked) {
        say!(
            "warning: it is still blocked, as {}; an entry for its folder or its `skillKey` counts too",
            crate::render::word(&blocked)
        );
    }
    context.done(format!("Enabled every skill named {name}"))
}
