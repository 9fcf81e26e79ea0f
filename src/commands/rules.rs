use serde_json::json;

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {}

/// The text form is Markdown, and is the rule reference in the docs.
pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let row = |rule: &registry_scanner::Rule| json!({ "id": rule.id, "severity": rule.severity, "fixed": rule.fixed, "summary": rule.summary, "remedy": rule.remedy });
    context.show(&registry_scanner::rules().map(row).collect::<Vec<_>>(), |_| {
        out!("# Rules");
        out!("");
        out!(
            "Rule set {}, as `registry rules` prints it. No policy can change a fixed severity.",
            registry_scanner::RULES_VERSION
        );
        out!("");
        out!("| Rule | Severity | Finds | Remedy |");
        out!("| --- | --- | --- | --- |");
        for rule in registry_scanner::rules() {
            let fixed = if rule.fixed { ", fixed" } else { "" };
            out!("| `{}` | {}{fixed} | {} | {} |", rule.id, rule.severity, rule.summary, rule.remedy);
        }
    })
}
