use registry_protocol::api::{Collection, CollectionChange, CollectionSummary};
use registry_protocol::{Handle, SkillName, SkillSpec};

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the collections
    List,
    /// Show a collection's skills
    Show { name: SkillName },
    /// Make an empty collection
    Create(Settings),
    /// Change a collection's description, owner or readers
    Edit(Settings),
    /// Put skills in a collection, or change their ranges
    Add {
        name: SkillName,
        /// NAME, or NAME@RANGE
        #[arg(value_name = "SKILL", required = true)]
        skills: Vec<SkillSpec>,
    },
    /// Take skills out of a collection
    Remove {
        name: SkillName,
        #[arg(value_name = "SKILL", required = true)]
        skills: Vec<SkillName>,
    },
    /// Delete a collection. Its skills stay
    Delete { name: SkillName },
}

#[derive(clap::Args)]
struct Settings {
    name: SkillName,
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A team of yours to own it
    #[arg(long, value_name = "TEAM")]
    owner: Option<Handle>,
    /// Let only the owner read it
    #[arg(long)]
    private: bool,
    /// Let everybody read it
    #[arg(long, conflicts_with = "private")]
    public: bool,
}

impl Settings {
    fn change(&self) -> CollectionChange {
        let mut change = CollectionChange::default();
        (change.description, change.owner) = (self.description.clone(), self.owner.clone());
        if self.private || self.public {
            change.private = Some(self.private);
        }
        change
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    let name = match args.action {
        Action::List => return context.show(&remote.collections()?, |all| print_all(all)),
        Action::Show { name } => name,
        Action::Create(settings) => {
            remote.create_collection(settings.name.clone(), settings.change())?;
            return context
                .done(format!("Created {0}; fill it with `registry collection add {0} SKILL`", settings.name));
        }
        Action::Edit(settings) => {
            remote.change_collection(&settings.name, &settings.change())?;
            settings.name
        }
        Action::Add { name, skills } => {
            for SkillSpec { name: skill, selector, .. } in skills {
                remote.set_collected(&name, &skill, Some(selector.unwrap_or_default()))?;
            }
            name
        }
        Action::Remove { name, skills } => {
            for skill in &skills {
                remote.set_collected(&name, skill, None)?;
            }
            name
        }
        Action::Delete { name } => {
            remote.delete_collection(&name)?;
            return context.done(format!("Deleted {name}"));
        }
    };
    context.show(&remote.collection(&name)?, print)
}

fn owner(summary: &CollectionSummary) -> String {
    format!("{}{}", summary.owner, if summary.private { " (private)" } else { "" })
}

fn print_all(all: &[CollectionSummary]) {
    let rows = all.iter().map(|row| [row.name.to_string(), owner(row), render::shorten(&row.description, 70)]);
    render::print_table(["NAME", "OWNER", "DESCRIPTION"], rows);
}

fn print(Collection { summary, skills, incomplete }: &Collection) {
    out!("{}, by {}", summary.name, owner(summary));
    for line in summary.description.lines() {
        out!("{line}");
    }
    let rows = skills.iter().map(|member| {
        let version = member.version.as_ref().map_or_else(|| "none fits".to_owned(), ToString::to_string);
        [member.name.to_string(), member.range.to_string(), version]
    });
    render::print_table(["SKILL", "RANGE", "NOW"], rows);
    if *incomplete {
        say!("warning: it also has skills that you may not read");
    }
}
