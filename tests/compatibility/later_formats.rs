//! What a later release may write, which this one must keep, and never take for harmless.

use serde_json::{Value, json};

use crate::harness::*;

fn with_later_leaves() -> LaterRegistry {
    let mut later = LaterRegistry::new();
    later.log(json!({ "kind": "policy", "revision": 1 }));
    later.publish("1.0.0", &[]);
    later.log(json!({ "kind": "deprecate", "name": "pdf", "reason": "Old" }));
    later
}

#[test]
fn an_unknown_capability_is_a_gain_and_goes_into_the_lockfile() {
    let mut later = with_later_leaves();
    let user = later.reader("");
    let from = |later: &LaterRegistry, line: &str| {
        user.write("later.bundle", later.bundle());
        user.run(&format!("{line} --from-bundle later.bundle"))
    };
    from(&later, "install pdf").exits(0);
    later.publish("1.1.0", &["camera:front"]);
    from(&later, "update --yes").exits(5).says("+ camera  front");
    from(&later, "update --approve pdf@1.1.0").exits(0);
    assert_eq!(user.read_json("skills.lock")["skills"]["pdf"]["grant"]["capabilities"], json!(["camera:front"]));
    later.publish("1.2.0", &["camera:front"]);
    from(&later, "update").exits(0);
}

#[test]
fn mirrors_keep_unknown_leaves_and_give_them_only_to_readers_that_ask() {
    let mut later = with_later_leaves();
    let first = later.mirror(None, &["--offline"]);
    later.send_to(&first);
    let second = later.mirror(None, &["--mirror-via", &first.url]);
    second.catch_up(&first);
    let kinds = |query: &str| -> Vec<Value> {
        let kind = |entry: &Value| {
            serde_json::from_str::<Value>(entry["leaf"].as_str().unwrap_or("{}")).unwrap()["kind"].take()
        };
        second.get(&format!("/v1/log/leaves{query}")).as_array().unwrap().iter().map(kind).collect()
    };
    assert_eq!(kinds("?laterKinds=true"), ["policy", "release", "deprecate"]);
    assert_eq!(kinds(""), [Value::Null, json!("release"), Value::Null]);

    let user = later.reader(&format!("--mirror {}", second.url));
    user.ok("install pdf");
    assert_eq!(user.ok("log verify --json").json()["readable"], 3);
    later.revoke("1.0.0");
    later.send_to(&first);
    second.catch_up(&first);
    user.run("audit").exits(4).says("pdf 1.0.0 is revoked");
}

#[test]
fn a_malformed_leaf_of_a_known_kind_is_not_taken_for_an_unknown_one() {
    let mut later = with_later_leaves();
    later.log(json!({ "kind": "yank", "name": "pdf" }));
    let user = later.reader("");
    user.write("later.bundle", later.bundle());
    user.refuses("install pdf --from-bundle later.bundle").says("can't read");
}

#[test]
fn a_lockfile_keeps_the_fields_and_kinds_that_it_came_with() {
    let server = Server::start();
    let user = server.admin();
    user.publish("pdf", "1.0.0", "");
    user.publish("notes", "1.0.0", "");
    user.ok("install pdf");
    user.edit_json("skills.lock", |lock| {
        lock["follows"] = json!(["starter"]);
        let entry = &mut lock["skills"]["pdf"];
        entry["pinnedBy"] = json!(["office"]);
        entry["grant"]["folders"] = json!({ "read": ["docs"] });
        entry["grant"]["permissions"]["devices"] = json!(["usb"]);
        entry["grant"]["capabilities"] = json!(["camera:front"]);
    });
    let mut expected = user.read_json("skills.lock");
    user.edit_json("skills.lock", |lock| {
        lock["skills"]["pdf"]["grant"]["observed"] = json!([{ "kind": "microphone", "value": "any" }])
    });
    user.ok("install --locked");
    user.ok("install notes");
    user.ok("remove notes");
    expected["skills"]["pdf"]["grant"]["capabilities"] = json!(["camera:front", "microphone:any"]);
    assert_eq!(user.read_json("skills.lock"), expected);
    assert_eq!(user.read("skills.lock").matches("\"version\": 1,").count(), 1);
}

#[test]
fn a_scope_that_is_unknown_here_is_shown() {
    let server = Server::start();
    let later = Liar::start(&server, |exchange| {
        if exchange.path.ends_with("/whoami") {
            let mut reply: Value = serde_json::from_slice(&exchange.body).unwrap();
            (reply["scopes"], reply["laterScopes"]) = (json!(["read", "fleet"]), json!(["assign"]));
            exchange.body = reply.to_string().into();
        }
    });
    let user = User::new();
    user.ok(&format!("login {} --token {ADMIN_TOKEN}", later.url));
    user.ok("whoami").says("scopes: read, fleet, assign");
    assert_eq!(user.ok("whoami --json").json()["laterScopes"], json!(["fleet", "assign"]));
}
