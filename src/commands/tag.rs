use registry_protocol::{Selector, SkillSpec, Tag};

use crate::context::Context;
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// NAME to list or remove tags; NAME@VERSION to set one
    skill: SkillSpec,
    tag: Option<Tag>,
    /// Remove the tag. Removing `latest` returns it to the highest stable version
    #[arg(long, requires = "tag")]
    remove: bool,
}

pub(crate) fn run(Args { skill, tag, remove }: Args, context: &Context) -> Exit {
    let version = if remove { None } else { skill.selector.as_ref().and_then(Selector::exact) };
    if tag.is_some() && !remove && version.is_none() {
        output::wrong_usage("name an exact version to tag: `registry tag NAME@1.2.0 TAG`");
    }
    let remote = context.client()?.locate(&skill.name)?;
    if let Some(tag) = tag {
        remote.set_tag(&skill.name, &tag, version.cloned())?;
    }
    context.show(&remote.skill(&skill.name)?.dist_tags, |tags| {
        render::print_table(
            ["TAG", "VERSION"],
            tags.iter().map(|(tag, version)| [tag.to_string(), version.to_string()]),
        );
    })
}
