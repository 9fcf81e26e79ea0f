//! Wallet grants, and every reason for a denial.

use std::collections::BTreeMap;

use serde_json::json;

use crate::harness::*;

const MINT: &str = "So11111111111111111111111111111111111111112";
const BEYOND_64_BITS: &str = "20000000000000000000";

fn installed(server: &Server) -> User {
    server.admin().publish(
        "payouts",
        "1.0.0",
        "metadata: { fased: { walletActions: { actions: [send, swap], cron: true } } }",
    );
    let user = server.reader();
    user.ok("install payouts --yes");
    user
}

fn grant(server: &Server, user: &User) {
    user.ok(&format!(
        "wallet grant payouts --registry {} --actions swap,quote --role agent --wallet-id main --chain solana \
         --input-mint {MINT} --output-mint {MINT} --max-amount {BEYOND_64_BITS} --max-slippage-bps 50",
        server.url
    ))
    .says("didn't ask for `quote`");
}

/// Asks for a swap that the grant allows, but for one flag. An empty value leaves that flag out.
#[track_caller]
fn reason(user: &User, skill: &str, (flag, value): (&str, &str)) -> String {
    let mut flags = BTreeMap::from([
        ("--action", "swap"),
        ("--wallet-id", "main"),
        ("--chain", "solana"),
        ("--input-mint", MINT),
        ("--output-mint", MINT),
        ("--amount", BEYOND_64_BITS),
        ("--slippage-bps", "50"),
    ]);
    flags.insert(flag, value);
    let flags: String =
        flags.iter().filter(|(_, value)| !value.is_empty()).map(|(flag, value)| format!(" {flag} {value}")).collect();
    let run = user.run(&format!("wallet check {skill} --json{flags}"));
    let reason = run.json()["reason"].as_str().unwrap_or("allowed").to_owned();
    run.exits(if reason == "allowed" { 0 } else { 4 });
    reason
}

#[test]
fn a_request_beyond_the_grant_is_denied_with_its_reason() {
    let server = Server::start();
    let user = installed(&server);
    assert_eq!(reason(&user, "payouts", ("", "")), "no-grant");
    grant(&server, &user);
    for (flag, value, expected) in [
        ("", "", "allowed"),
        ("--role", "mining", "role"),
        ("--role", "vault", "role"),
        ("--action", "send", "action"),
        ("--wallet-id", "other", "wallet"),
        ("--wallet-id", "", "wallet"),
        ("--chain", "ethereum", "chain"),
        ("--input-mint", "SOL", "input-mint"),
        ("--input-mint", &MINT.to_lowercase(), "input-mint"),
        ("--output-mint", "", "output-mint"),
        ("--amount", "20000000000000000001", "amount"),
        ("--amount", "", "amount"),
        ("--amount", "3", "allowed"),
        ("--slippage-bps", "51", "slippage"),
        ("--slippage-bps", "", "slippage"),
        ("--autonomous", " ", "autonomous"),
        ("--cron", " ", "cron"),
    ] {
        assert_eq!(reason(&user, "payouts", (flag, value)), expected, "{flag} {value}");
    }
    user.run("wallet check payouts --action swap --amount 1.5").exits(2).says("base units");
    user.run(&format!("wallet grant payouts --registry {} --actions send --role vault", server.url))
        .exits(1)
        .says("never `vault`");
    user.ok("permissions payouts").says("send, swap").says("swap, quote");
    user.ok(&format!("wallet grant payouts --registry {} --actions send --max-amount 9", server.url))
        .says("no --wallet-id");
    user.run("wallet check payouts --action send --amount 5").exits(4).says("names no wallet");
    user.ok("wallet revoke payouts");
    assert_eq!(reason(&user, "payouts", ("", "")), "no-grant");
}

#[test]
fn a_skill_that_is_not_what_was_granted_is_denied_with_its_reason() {
    let server = Server::start();
    installed(&server);
    let edit_grant = |user: &User, key: &str, value| {
        user.edit_json("../state/config.json5", |file| {
            file["skills"]["entries"]["payouts"]["config"]["walletActions"][key] = value
        });
    };
    let move_aside = |user: &User| std::fs::rename(user.path("skills"), user.path("aside")).unwrap();
    type Spoil<'a> = &'a dyn Fn(&User);
    let cases: [(&str, &str, Spoil); 11] = [
        ("modified", "payouts", &|user| user.write("skills/payouts/__pycache__/a.pyc", "")),
        ("modified", "payouts", &|user| user.write("skills/payouts/extra.sh", "")),
        ("disabled", "payouts", &|user| _ = user.ok("disable payouts")),
        ("registry-not-allowlisted", "payouts", &|user| _ = user.ok(&format!("trust remove {}", server.url))),
        ("registry-not-granted", "payouts", &|user| edit_grant(user, "registries", json!(["https://other.example"]))),
        ("role", "payouts", &|user| edit_grant(user, "roles", json!(["vault"]))),
        ("unreadable", "payouts", &|user| edit_grant(user, "maxAmount", json!("1e9"))),
        ("not-installed", "payouts --skills-dir aside", &move_aside),
        ("unsigned", "payouts", &|user| {
            move_aside(user);
            user.plant(".claude/skills/payouts", "");
        }),
        ("no-grant", "thief", &|user| {
            server.admin().publish("thief", "1.0.0", "metadata: { fased: { skillKey: payouts } }");
            user.ok("install thief --yes");
        }),
        ("revoked", "payouts", &|user| {
            server.admin().ok("revoke payouts@1.0.0 --reason Harmful --yes");
            user.run("audit").exits(4).says("is revoked");
        }),
    ];
    for (expected, skill, spoil) in cases {
        let user = server.reader();
        user.ok("install payouts --yes");
        grant(&server, &user);
        spoil(&user);
        assert_eq!(reason(&user, skill, ("", "")), expected);
    }
}

#[test]
fn a_grant_replaces_the_old_one_whole_and_keeps_every_comment() {
    let server = Server::start();
    let (user, example) = (installed(&server), include_str!("../cases/config.json5"));
    user.configure(example);
    user.ok(&format!("trust add {} --key {}", server.url, server.key));
    assert_eq!(user.ok("permissions payouts --json").json()["granted"]["walletActions"]["maxAmount"], "100000000");
    grant(&server, &user);
    let saved = user.read("../state/config.json5");
    for kept in example.lines().filter_map(|line| Some(line.split_once("// ")?.1)).chain(["PAYOUT_KEY", "REGION"]) {
        assert!(saved.contains(kept), "{kept} is not in {saved}");
    }
    assert_eq!(
        [("", ""), ("--cron", " "), ("--action", "send")].map(|flag| reason(&user, "payouts", flag)),
        ["allowed", "cron", "action"]
    );
}
