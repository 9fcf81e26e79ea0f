use registry_protocol::api::Wanted;
use registry_protocol::{Escalation, Grant, Selector, SkillName};
use registry_scanner::{Change, DiffLine, FileDiff};

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    name: SkillName,
    /// A version, a range or a tag
    from: Selector,
    to: Selector,
}

pub(crate) fn run(Args { name, from, to }: Args, context: &Context) -> Exit {
    let remote = context.client()?.locate(&name)?;
    let releases = remote.resolve(&[from, to].map(|selector| Wanted { name: name.clone(), selector }))?;
    let (old, new) = (releases[0].clone()?, releases[1].clone()?);
    let (before, after) = (remote.read(&old)?, remote.read(&new)?);
    let mut escalations = Vec::from_iter(Escalation::of_signer(old.attribution.signer(), new.attribution.signer()));
    escalations.extend(Grant::of(&old.owner, before.report()).escalations(&name, &new.owner, after.report()));
    let files = registry_scanner::diff(before.tree(), after.tree());
    let shown = serde_json::json!({ "name": name, "from": old.version, "to": new.version, "escalations": escalations, "files": files });
    context.show(&shown, |_| {
        out!(
            "{name} {} -> {} gains{}",
            old.version,
            new.version,
            if escalations.is_empty() { " nothing" } else { ":" }
        );
        for line in render::gains(&escalations) {
            out!("{line}");
        }
        for file in &files {
            print(file);
        }
    })
}

fn print(file: &FileDiff) {
    let side = |prefix: &str, absent: Change| {
        if file.change == absent { "/dev/null".to_owned() } else { format!("{prefix}/{}", file.path) }
    };
    out!("");
    out!("--- {}", side("a", Change::Added));
    out!("+++ {}", side("b", Change::Removed));
    if let Some(executable) = file.executable {
        out!("{} executable", if executable { "Now" } else { "No longer" });
    }
    if file.binary {
        out!("Binary files differ");
    }
    for hunk in &file.hunks {
        let range = |side: fn(&DiffLine) -> Option<usize>| {
            format!("{},{}", hunk.iter().find_map(side).unwrap_or(0), hunk.iter().filter_map(side).count())
        };
        out!("@@ -{} +{} @@", range(|line| line.old), range(|line| line.new));
        for line in hunk {
            out!("{}{}", line.sign, line.text);
        }
    }
}
