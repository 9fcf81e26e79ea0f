use registry_runtime::{Error, ErrorKind, Grant, Power, Result, Runtime, Skill};
use serde_json::json;

use super::roots::Named;
use crate::context::{Context, ask, has_terminal};
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    skill: Named,
    /// A host to reach by HTTP or HTTPS. With no port, 80 and 443
    #[arg(long, value_name = "HOST[:PORT]")]
    host: Vec<String>,
    /// A secret that only this host gets, and the host. The script sees a placeholder. It goes in the Authorization
    /// header, unless you add ,header=NAME or ,query=NAME
    #[arg(long, value_name = "VAR=HOST[:PORT]")]
    secret: Vec<String>,
    /// A secret in plain: the script sees the value
    #[arg(long, value_name = "VAR")]
    secret_plain: Vec<String>,
    /// A folder or a file to read
    #[arg(long, value_name = "PATH")]
    read: Vec<String>,
    /// A folder to read and write
    #[arg(long, value_name = "PATH")]
    write: Vec<String>,
    /// A package to install for it, with what that depends on
    #[arg(long, value_name = "pip:NAME|npm:NAME")]
    package: Vec<String>,
    /// A package that may also run its install script, or be built from source
    #[arg(long, value_name = "pip:NAME|npm:NAME")]
    build: Vec<String>,
    /// Ask whether to grant what the skill declares and was seen to use. --yes never answers this
    #[arg(long, conflicts_with = "revoke")]
    requested: bool,
    /// Take away what the other flags name, or with none, the whole grant
    #[arg(long)]
    revoke: bool,
}

impl Args {
    fn powers(&self) -> Result<Vec<Power>> {
        let flags = [
            ("host", &self.host),
            ("secret", &self.secret),
            ("secret-plain", &self.secret_plain),
            ("read", &self.read),
            ("write", &self.write),
            ("package", &self.package),
            ("build", &self.build),
        ];
        flags.iter().flat_map(|(kind, values)| values.iter().map(|value| Power::new(kind, value))).collect()
    }
}

/// One line for each power, and one for all the packages.
pub(super) fn in_words(grant: &Grant) -> Vec<String> {
    let (packages, others): (Vec<_>, Vec<_>) = grant.iter().partition(|power| power.kind() == "package");
    let mut lines: Vec<_> = others.iter().map(|power| format!("  {power}")).collect();
    if !packages.is_empty() {
        lines.push(format!("  use the packages {}", Vec::from_iter(packages.iter().map(|it| it.value())).join(", ")));
    }
    lines
}

/// What the skill seems to need and doesn't have. A secret that is granted in either way is not asked for again.
fn still_needed(runtime: &Runtime, skill: &Skill, granted: &Grant) -> Result<Grant> {
    let has_variable = |variable: &str| granted.iter().any(|power| power.variable() == Some(variable));
    let is_needed = |power: &&Power| !granted.covers(power) && !power.variable().is_some_and(has_variable);
    Ok(runtime.requested_grant(skill)?.iter().filter(is_needed).cloned().collect())
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let (powers, typed) = (args.powers()?, &args.skill.name);
    if powers.is_empty() && !args.requested && !args.revoke {
        output::wrong_usage(
            "say what to grant, or have it offered with --requested; `registry permissions` shows a grant",
        );
    }
    let runtime = args.skill.roots.open(context)?;
    if args.revoke {
        let name = runtime.find_or_open(typed).map_or_else(|_| typed.clone(), |skill| skill.name);
        runtime.revoke_grant(&name, &powers)?;
        return context
            .done(format!("{name} {}", if powers.is_empty() { "has no grant now" } else { "no longer has that" }));
    }

    let (skill, mut wanted) = (runtime.find_or_open(typed)?, Grant::from_iter(powers));
    let mut granted = runtime.standing(&skill)?.granted;
    if args.requested {
        let mut known = granted.clone();
        known.extend(wanted.iter().cloned());
        wanted.extend(still_needed(&runtime, &skill, &known)?.iter().cloned());
        if wanted.is_empty() {
            say!("`{}` asks for nothing more that can be granted here.", skill.name);
        } else if !ask(&format!("The scripts of `{}` would be able to:", skill.name), in_words(&wanted), "Grant this?")
        {
            if !has_terminal() && !context.json {
                output::block(in_words(&wanted));
                out!("{}", wanted.command(typed));
            }
            return Err(Error::new(ErrorKind::NeedsApproval, format!("nothing was granted to `{}`", skill.name))
                .hint(format!("a person can grant it, or a part of it, with: {}", wanted.command(typed))));
        }
    }
    if !wanted.is_empty() {
        granted = runtime.grant(&skill, &wanted)?;
    }
    if skill.own {
        say!("warning: this skill is your own, so the grant counts only for `registry run --sandbox`");
    }
    context.show(&json!({ "name": skill.name, "granted": granted }), |_| {
        if !granted.is_empty() {
            out!("The scripts of {} may:", skill.name);
        }
        for line in in_words(&granted) {
            out!("{line}");
        }
    })
}
