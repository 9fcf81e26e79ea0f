//! Seeded properties of paths and of the order on permissions.

use std::path::{Component, Path};

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use registry_protocol::{Grant, Report, SkillPath, ToolPattern, WalletActions};

fn tool() -> impl Strategy<Value = ToolPattern> {
    "(Bash|Read)(\\((git|gitleaks|git status|git;sh|\\*)(:\\*| \\*|\\*)?\\))?".prop_map(|text| text.parse().unwrap())
}

fn wallet() -> impl Strategy<Value = WalletActions> {
    let amount = proptest::option::of(select(&["9", "10", "010", "340282366920938463463374607431768211456"][..]));
    (btree_set("send|swap", 1..3), btree_set("a|b", 0..3), amount, any::<bool>()).prop_map(|parts| {
        let mut wallet = WalletActions::default();
        (wallet.actions, wallet.chains, wallet.cron) = (parts.0, parts.1, parts.3);
        wallet.max_amount = parts.2.map(|amount| amount.parse().unwrap());
        wallet
    })
}

fn report() -> impl Strategy<Value = Report> {
    (btree_set(tool(), 0..3), btree_set("A", 0..2), proptest::option::of(wallet())).prop_map(|parts| {
        let mut report = Report::default();
        (report.permissions.tool_access, report.permissions.secrets, report.permissions.wallet_actions) = parts;
        report
    })
}

fn within(new: &Report, approved: &Report) -> bool {
    let owner = "acme".parse().unwrap();
    Grant::of(&owner, approved).escalations(&"demo".parse().unwrap(), &owner, new).is_empty()
}

fn union(a: &Report, b: &Report) -> Report {
    let mut both = a.clone();
    both.permissions.tool_access.extend(b.permissions.tool_access.clone());
    both.permissions.secrets.extend(b.permissions.secrets.clone());
    let wallets = [a, b].into_iter().filter_map(|report| report.permissions.wallet_actions.clone());
    both.permissions.wallet_actions = wallets.reduce(WalletActions::union);
    both
}

/// The properties below would all hold of an order that allowed everything.
#[test]
fn a_wider_tool_is_not_within_a_narrower_one() {
    let asking_for = |tool: &str| {
        let mut report = Report::default();
        report.permissions.tool_access.insert(tool.parse().unwrap());
        report
    };
    let (narrow, wide) = (asking_for("Bash(git:*)"), asking_for("Bash"));
    assert!(within(&narrow, &wide));
    assert!(!within(&wide, &narrow));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_accepted_path_stays_inside_its_folder(parts in vec(select(&["a", "..", ".", "/", "/", "\\", "C:", "nul", " ", "\0"][..]), 0..7)) {
        let text = parts.concat();
        if text.parse::<SkillPath>().is_ok() {
            prop_assert!(Path::new(&text).components().all(|part| matches!(part, Component::Normal(_))));
            prop_assert_eq!(Path::new(&text).components().count(), text.split('/').count());
            prop_assert!(!text.contains(['\\', ':', '\0']));
            prop_assert!(text.split('/').all(|part| part != "nul" && !part.ends_with([' ', '.'])));
        }
    }

    #[test]
    fn an_ordinary_path_is_accepted(text in "([a-z_é文]{4,8}/){0,3}\\.?[A-Za-z_-]{4,8}( [0-9])?\\.[a-z]{2}") {
        prop_assert!(text.parse::<SkillPath>().is_ok());
    }

    #[test]
    fn covering_is_reflexive_and_transitive(a in tool(), b in tool(), c in tool()) {
        prop_assert!(a.covers(&a));
        prop_assert!(!(a.covers(&b) && b.covers(&c)) || a.covers(&c));
    }

    #[test]
    fn updates_that_each_pass_never_add_up_to_an_escalation(a in report(), b in report(), c in report()) {
        prop_assert!(within(&a, &a));
        prop_assert!(!(within(&b, &a) && within(&c, &b)) || within(&c, &a));
    }

    #[test]
    fn a_union_allows_both_parts_and_escalates_only_if_a_part_does(a in report(), b in report()) {
        let both = union(&a, &b);
        prop_assert!(within(&a, &both) && within(&b, &both));
        prop_assert_eq!(within(&both, &a), within(&b, &a));
    }
}
