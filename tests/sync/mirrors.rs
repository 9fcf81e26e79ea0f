//! Assignments and the policy through mirrors and bundles, and from a server that lies.

use super::*;

fn with_team() -> (Server, User) {
    let (origin, admin) = assigning(&[("notes", "")]);
    admin.publish("csv", "1.0.0", "");
    for line in [
        "team create acme",
        "collection create ours --private",
        "collection add ours csv",
        "assign ours --to team:acme",
    ] {
        admin.ok(line);
    }
    (origin, admin)
}

fn operator_of(mirror: &Server) -> User {
    let operator = User::new();
    operator.ok(&format!("login {} --token {ADMIN_TOKEN}", mirror.url));
    operator
}

/// Somebody with an account on the mirror, who is in its team `acme`.
fn developer(origin: &Server, mirror: &Server) -> User {
    let (operator, user) = (operator_of(mirror), origin.reader_via(&mirror.url));
    for line in ["user add dev", "team create acme", "team add acme dev"] {
        operator.ok(line);
    }
    let token = operator.ok("token create tests --user dev --scope read").stdout;
    user.ok(&format!("login {} --token {token}", mirror.url));
    set_up(user)
}

#[test]
fn a_following_mirror_carries_them_to_the_accounts_that_its_operator_maps() {
    let (origin, admin) = with_team();
    let mirror = origin.mirror(&["--mirror-token", ADMIN_TOKEN]);
    mirror.catch_up(&origin);
    let user = developer(&origin, &mirror);
    assert!(has(&user, "notes").is_some() && has(&user, "csv").is_none(), "sharing a team's name gives nothing");
    operator_of(&mirror).ok("mirror map team:acme acme");
    user.ok("sync").says("Installed csv");
    user.ok("assignments").says("team:acme");

    let synced = |is_done: &dyn Fn() -> bool| eventually(|| (user.run("sync").code == 0 && is_done()).then_some(()));
    admin.publish("csv", "1.1.0", "");
    synced(&|| has(&user, "csv").unwrap() == "1.1.0");
    admin.ok("unassign ours --to team:acme");
    synced(&|| has(&user, "csv").is_none());
    serve_policy(&admin, "requireAuthorSignature: true");
    synced(&|| has(&user, "notes").is_none());
}

#[test]
fn an_offline_mirror_that_lacks_an_assignment_removes_nothing_and_an_old_bundle_changes_nothing() {
    let (origin, admin) = with_team();
    let mirror = origin.mirror(&["--offline"]);
    let operator = operator_of(&mirror);
    let carry = |file: &str, choice: &str| {
        admin.ok(&format!("mirror export {file} {choice}"));
        operator.ok(&format!("mirror import {}", admin.path(file).display()));
    };
    carry("old.bundle", "");
    let user = developer(&origin, &mirror);
    operator.ok("mirror map team:acme dev");
    user.ok("sync");

    admin.ok("unassign ours --to team:acme");
    serve_policy(&admin, "unmanaged: 'warn'");
    carry("chosen.bundle", "notes");
    assert!(!String::from_utf8_lossy(&std::fs::read(admin.path("chosen.bundle")).unwrap()).contains("acme"));
    user.ok("sync").says("nothing is removed");
    user.ok("policy show").says("warn");
    assert!(has(&user, "csv").is_some());
    carry("new.bundle", "");
    user.ok("sync").says("Removed csv");
    operator.ok(&format!("mirror import {}", admin.path("old.bundle").display()));
    user.ok("sync").says("up to date");

    // The same bundles, with no server at all.
    let alone = set_up(origin.reader_via(&mirror.url));
    let from = |file: &str| format!("sync --from-bundle {} --audience team:acme", admin.path(file).display());
    alone.run(&from("old.bundle")).exits(4).says("older than the ones that were seen before");
    assert!(has(&alone, "csv").is_none());
    admin.ok("assign ours --to team:acme");
    admin.ok("mirror export newest.bundle");
    alone.ok(&from("newest.bundle")).says("Installed csv");
}

#[test]
fn a_replayed_assignment_or_policy_is_refused_with_its_own_head_or_a_fresh_one() {
    let (origin, admin) = assigning(&[("notes", ""), ("csv", "")]);
    serve_policy(&admin, "");
    let ask = || -> Value {
        let request = origin.request(reqwest::Method::POST, "/v1/sync").json(&json!({}));
        request.send().unwrap().json().unwrap()
    };
    let old = ask();
    admin.ok("collection remove base csv");
    serve_policy(&admin, "unmanaged: 'block'");
    let (fresh, liar) = (ask(), Site::start());
    let user = set_up(origin.reader());
    user.ok(&format!("trust add {} --key {} --mirror {}", origin.url, origin.key, liar.url));

    let changed = |change: &dyn Fn(&mut Value)| {
        let mut reply = fresh.clone();
        change(&mut reply);
        reply
    };
    let statements = |reply: &Value| reply["statements"]["statements"].as_array().unwrap().clone();
    let added = |word: &str| {
        let one = statements(&old).into_iter().find(|text| text.as_str().unwrap().contains(word)).unwrap();
        changed(&|reply| reply["statements"]["statements"].as_array_mut().unwrap().push(one.clone()))
    };
    let mut without_policy = statements(&fresh);
    without_policy.retain(|text| !text.as_str().unwrap().contains("unmanaged"));
    for (reply, cause) in [
        (old.clone(), "older than the ones that were seen before"),
        (
            changed(&|reply| reply["statements"] = old["statements"].clone()),
            "not the one that the log's head commits to",
        ),
        (added("\"policy\""), "policy is old or forged"),
        (added("\"csv\""), "member:base/csv is old or forged"),
        (changed(&|reply| reply["statements"]["statements"] = json!(without_policy)), "the policy is left out"),
    ] {
        liar.put("/v1/sync", reply.to_string());
        user.run("sync").exits(4).says(cause);
        assert!(has(&user, "csv").is_none());
        user.ok("policy show").says("block");
    }

    liar.put("/v1/sync", old.to_string());
    user.ok(&format!("trust reset {} --key {}", origin.url, origin.key));
    user.run("sync");
    assert!(!user.ok("policy show").stdout.contains("block"));
}
