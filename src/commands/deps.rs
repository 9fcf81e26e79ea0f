use serde_json::json;

pub(crate) use super::roots::Named as Args;
use crate::context::{Context, ask};
use crate::output::Exit;

pub(crate) fn run(Args { name, roots }: Args, context: &Context) -> Exit {
    let runtime = roots.open(context)?;
    let steps = runtime.install_steps(&runtime.find_or_open(&name)?)?;
    context.show(&steps, |steps| {
        for step in steps {
            // Quoted for one who pastes it. A command has no `'` in it.
            let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-+=,".contains(c));
            let words = step.command.iter().map(|word| if is_plain(word) { word.clone() } else { format!("'{word}'") });
            match step.command.is_empty() {
                true => out!("# by hand: {}", json!(step.declared)),
                false => out!("{}", words.collect::<Vec<_>>().join(" ")),
            }
        }
    })?;
    let runnable: Vec<_> = steps.iter().filter(|step| !step.command.is_empty()).collect();
    if steps.is_empty() {
        say!("`{name}` declares nothing to install that this machine lacks.");
    } else if runnable.is_empty() {
        say!("None of these can be run for you.");
    } else if context.yes || ask("These run outside the sandbox, with your authority.", Vec::new(), "Run them?") {
        for step in runnable {
            step.run()?;
        }
    } else {
        say!("hint: nothing was run; to run them outside the sandbox, add --yes");
    }
    Ok(0)
}
