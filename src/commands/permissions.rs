use std::collections::BTreeSet;

use registry_runtime::{Grant, Power};
use serde_json::{Value, json};

pub(crate) use super::roots::Named as Args;
use crate::context::Context;
use crate::output::Exit;
use crate::render;

pub(super) const WALLET: [&str; 11] = [
    "actions",
    "roles",
    "walletIds",
    "chains",
    "registries",
    "inputMints",
    "outputMints",
    "maxAmount",
    "maxSlippageBps",
    "autonomous",
    "cron",
];

pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Array(items) => render::list(&items.iter().map(cell).collect::<Vec<_>>()),
        Value::String(text) => text.clone(),
        Value::Null | Value::Bool(false) => "-".to_owned(),
        other => other.to_string(),
    }
}

/// Each row of the table that is about the sandbox, with the kinds of power in it.
const SANDBOX: [(&str, &[&str]); 6] = [
    ("hosts", &["host"]),
    ("bound secrets", &["secret"]),
    ("plain secrets", &["secret-plain"]),
    ("read", &["read"]),
    ("write", &["write"]),
    ("packages", &["package", "build"]),
];

fn powers(grant: &Grant, kinds: &[&str]) -> String {
    let shown = |power: &Power| match power.kind() {
        "secret-plain" => format!("{} (the script sees the value)", power.value()),
        "build" => format!("{} (may run its build)", power.value()),
        _ => power.value(),
    };
    render::list(&Vec::from_iter(grant.iter().filter(|power| kinds.contains(&power.kind())).map(shown)))
}

pub(crate) fn run(Args { name, roots }: Args, context: &Context) -> Exit {
    let runtime = roots.open(context)?;
    let skill = &runtime.find_or_open(&name)?;
    let (requested, standing) = (runtime.requested_grant(skill)?, runtime.standing(skill)?);
    let last = runtime.runs()?.into_iter().rfind(|run| run.skill == skill.name && !run.refused.is_empty());
    let mut refused = last.map(|run| run.refused).unwrap_or_default();
    refused.retain(|it| {
        !it.remedy.as_ref().is_some_and(|power| standing.granted.covers(power)) && !standing.suspended.contains(it)
    });
    let granted = json!({ "tools": skill.allowed_tools(), "walletActions": runtime.wallet_grant(&skill.name)? });
    let sandbox = json!({ "requested": requested, "granted": standing.granted, "suspended": standing.suspended, "lastRefused": refused });
    let all = json!({
        "name": skill.name, "source": skill.source, "own": skill.own, "requested": skill.requested(), "granted": granted, "sandbox": sandbox,
    });
    context.show(&all, |all| {
        let (asked, given) = (&all["requested"], &all["granted"]);
        out!(
            "{} is {}, and runs {}",
            skill.name,
            render::word(&skill.source),
            if skill.own { "on the host" } else { "in the sandbox" }
        );
        let row = |name: &str, asked: String, given: String| [name.to_owned(), asked, given, "-".to_owned()];
        let variables = BTreeSet::from_iter(standing.granted.iter().filter_map(Power::variable));
        let (tools, secrets) = if skill.own {
            ("any", "those, and its entry's".to_owned())
        } else {
            ("read", render::list(&Vec::from_iter(variables)))
        };
        let mut rows = vec![
            row("tools", cell(&asked["toolAccess"]), tools.to_owned()),
            row("secrets", cell(&asked["secrets"]), secrets),
        ];
        let remedies = Grant::allowing(&refused);
        for (name, kinds) in SANDBOX {
            let [asked, given, refused] = [&requested, &standing.granted, &remedies].map(|grant| powers(grant, kinds));
            if [&asked, &given, &refused] != ["-"; 3] {
                rows.push([name.to_owned(), asked, given, refused]);
            }
        }
        for key in WALLET {
            let [asked, given] = [asked, given].map(|side| cell(&side["walletActions"][key]));
            if key == "actions" || asked != "-" || given != "-" {
                rows.push(row(&format!("wallet {key}"), asked, given));
            }
        }
        render::print_table(["", "REQUESTED", "GRANTED", "LAST REFUSED"], rows);
        for refusal in refused.iter().filter(|refusal| refusal.remedy.is_none()) {
            out!("last refused: {}", refusal.message);
        }
        super::run::explain(&standing.suspended, &name);
        if !given["walletActions"].is_null() && skill.source != registry_runtime::Condition::Verified {
            say!("warning: the wallet grant counts only for a verified skill");
        }
    })
}
