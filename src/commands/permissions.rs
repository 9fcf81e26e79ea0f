use serde_json::{Value, json};

pub(crate) use super::roots::Named as Args;
use crate::context::Context;
use crate::output::Exit;
use crate::render;

const WALLET: [&str; 11] = [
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

fn cell(value: &Value) -> String {
    match value {
        Value::Array(items) => render::list(&items.iter().map(cell).collect::<Vec<_>>()),
        Value::String(text) => text.clone(),
        Value::Null | Value::Bool(false) => "-".to_owned(),
        other => other.to_string(),
    }
}

pub(crate) fn run(Args { name, roots }: Args, context: &Context) -> Exit {
    let runtime = roots.open(context)?;
    let skill = runtime.find(&name)?;
    let granted = json!({ "tools": skill.allowed_tools(), "walletActions": runtime.wallet_grant(&skill.name)? });
    let all = json!({ "name": skill.name, "source": skill.source, "own": skill.own, "requested": skill.requested(), "granted": granted });
    context.show(&all, |all| {
        let (asked, given) = (&all["requested"], &all["granted"]);
        out!(
            "{} is {}, and runs {}",
            skill.name,
            render::word(&skill.source),
            if skill.own { "on the host" } else { "in the sandbox" }
        );
        let [tools, secrets] = if skill.own { ["any", "those, and its entry's"] } else { ["read", "-"] };
        let mut rows = vec![
            ["tools".to_owned(), cell(&asked["toolAccess"]), tools.to_owned()],
            ["secrets".to_owned(), cell(&asked["secrets"]), secrets.to_owned()],
        ];
        let wallet = WALLET.map(|key| {
            [format!("wallet {key}"), cell(&asked["walletActions"][key]), cell(&given["walletActions"][key])]
        });
        rows.extend(
            wallet.into_iter().filter(|[key, asked, given]| key == "wallet actions" || asked != "-" || given != "-"),
        );
        render::print_table(["", "REQUESTED", "GRANTED"], rows);
        if !given["walletActions"].is_null() && skill.source != registry_runtime::Condition::Verified {
            say!("warning: the wallet grant counts only for a verified skill");
        }
    })
}
