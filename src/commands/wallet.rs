use registry_protocol::{Amount, SkillName, WalletActions};
use registry_runtime::{Options, Runtime, WalletGrant, WalletRequest};
use serde_json::json;

use super::roots::Named;
use crate::context::Context;
use crate::output::{self, Exit};

/// No address of a mint is shorter.
const SHORTEST_MINT: usize = 32;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Replace a skill's whole grant. It needs --registry, the one that the skill must be from
    Grant(Grant),
    /// Remove a skill's grant
    Revoke { name: SkillName },
    /// Say whether a skill may make one request. A denial exits 4
    Check(Check),
}

#[derive(clap::Args)]
struct Grant {
    name: SkillName,
    /// prepare, send, plan, quote, swap, schedule_plan, limit_order, limit_cancel or limit_history
    #[arg(long, value_name = "ACTION", value_delimiter = ',', required = true)]
    actions: Vec<String>,
    #[arg(long, default_value = "agent")]
    role: String,
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    wallet_id: Vec<String>,
    #[arg(long, value_delimiter = ',')]
    chain: Vec<String>,
    /// A mint's exact address, never its symbol
    #[arg(long, value_name = "MINT", value_delimiter = ',')]
    input_mint: Vec<String>,
    #[arg(long, value_name = "MINT", value_delimiter = ',')]
    output_mint: Vec<String>,
    /// The most for one request, as a whole number of base units
    #[arg(long, value_name = "UNITS")]
    max_amount: Option<Amount>,
    #[arg(long, value_name = "BPS", value_parser = clap::value_parser!(u32).range(..=10_000))]
    max_slippage_bps: Option<u32>,
    /// Let it act with no person's confirmation
    #[arg(long)]
    autonomous: bool,
    /// Let it act on a schedule
    #[arg(long)]
    cron: bool,
}

#[derive(clap::Args)]
struct Check {
    #[command(flatten)]
    skill: Named,
    #[arg(long)]
    action: String,
    #[arg(long, default_value = "agent")]
    role: String,
    #[arg(long, value_name = "ID")]
    wallet_id: Option<String>,
    #[arg(long)]
    chain: Option<String>,
    #[arg(long, value_name = "MINT")]
    input_mint: Option<String>,
    #[arg(long, value_name = "MINT")]
    output_mint: Option<String>,
    /// A whole number of base units
    #[arg(long, value_name = "UNITS")]
    amount: Option<Amount>,
    #[arg(long, value_name = "BPS")]
    slippage_bps: Option<u32>,
    /// No person confirms the request
    #[arg(long)]
    autonomous: bool,
    /// The request comes from a schedule
    #[arg(long)]
    cron: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let mut options = Options::from_env()?;
    options.client = context.options()?;
    match args.action {
        Action::Grant(flags) => grant(flags, options, context),
        Action::Revoke { name } => {
            Runtime::open(options)?.set_wallet_grant(&name, None)?;
            context.done(format!("{name} may no longer use a wallet"))
        }
        Action::Check(flags) => check(flags, context),
    }
}

fn grant(flags: Grant, options: Options, context: &Context) -> Exit {
    let Some(registry) = options.client.registry.clone() else {
        output::wrong_usage("name the registry that the skill must be from, with --registry URL");
    };
    let (name, mut grant) = (flags.name, WalletGrant::default());
    (grant.actions, grant.roles, grant.registries) = (flags.actions, vec![flags.role], vec![registry]);
    (grant.wallet_ids, grant.chains) = (flags.wallet_id, flags.chain);
    (grant.input_mints, grant.output_mints) = (flags.input_mint, flags.output_mint);
    (grant.max_amount, grant.max_slippage_bps) = (flags.max_amount, flags.max_slippage_bps);
    (grant.autonomous, grant.cron) = (flags.autonomous, flags.cron);
    let runtime = Runtime::open(options)?;
    runtime.set_wallet_grant(&name, Some(&grant))?;

    for mint in grant.input_mints.iter().chain(&grant.output_mints).filter(|mint| mint.len() < SHORTEST_MINT) {
        say!("warning: `{mint}` looks like a symbol, and a mint matches only by its exact address");
    }
    for (flag, is_missing) in [
        ("--wallet-id", grant.wallet_ids.is_empty()),
        ("--chain", grant.chains.is_empty()),
        ("--input-mint", grant.input_mints.is_empty()),
        ("--max-amount", grant.max_amount.is_none()),
    ] {
        if is_missing {
            say!("warning: with no {flag}, every request to spend is denied");
        }
    }
    match runtime.skills().iter().find(|skill| skill.name == name.as_str()) {
        Some(skill) => {
            for what in beyond_request(&grant, skill.requested().wallet_actions.as_ref()) {
                say!("warning: `{name}` didn't ask for {what}, but only the grant counts");
            }
        }
        None => say!("warning: no skill here is named `{name}`"),
    }
    context.show(&grant, |grant| {
        out!("{name} may {}; `registry permissions {name}` shows the limits", grant.actions.join(", "))
    })
}

fn beyond_request(grant: &WalletGrant, asked: Option<&WalletActions>) -> impl Iterator<Item = String> {
    let most = asked.and_then(|asked| asked.max_amount.as_ref()).filter(|most| grant.max_amount.as_ref() > Some(most));
    let is_unasked = |action: &&String| asked.is_none_or(|it| !it.actions.is_empty() && !it.actions.contains(*action));
    let actions: Vec<_> = grant.actions.iter().filter(is_unasked).map(|action| format!("`{action}`")).collect();
    actions.into_iter().chain(most.map(|most| format!("an amount above {most}")))
}

fn check(flags: Check, context: &Context) -> Exit {
    let (runtime, mut request) = (flags.skill.roots.open(context)?, WalletRequest::default());
    (request.action, request.role, request.wallet_id, request.chain) =
        (flags.action, flags.role, flags.wallet_id, flags.chain);
    (request.input_mint, request.output_mint) = (flags.input_mint, flags.output_mint);
    (request.amount, request.slippage_bps) = (flags.amount, flags.slippage_bps);
    (request.autonomous, request.cron) = (flags.autonomous, flags.cron);
    match runtime.authorize(runtime.find(&flags.skill.name)?, &request) {
        Ok(()) => context.show(&json!({ "allowed": true }), |_| out!("allowed")),
        Err(denial) => {
            let result = json!({ "allowed": false, "reason": denial.reason, "message": denial.message });
            context.show(&result, |_| out!("denied: {denial}"))?;
            Ok(output::UNTRUSTED)
        }
    }
}
