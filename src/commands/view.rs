use super::roots::Named;
use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    skill: Named,
    /// A file within the skill [default: SKILL.md]
    file: Option<String>,
}

pub(crate) fn run(Args { skill: Named { name, roots }, file }: Args, context: &Context) -> Exit {
    let runtime = roots.open(context)?;
    context.show(&runtime.view(&runtime.find_or_open(&name)?, file.as_deref())?, |view| {
        for line in view.text.lines() {
            out!("{line}");
        }
        if let Some(cause) = &view.skill.cause {
            say!("warning: {cause}");
        }
        if !view.skill.missing.is_empty() {
            say!("warning: it needs {}", render::list(&view.skill.missing));
        }
    })
}
