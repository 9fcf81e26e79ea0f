//! Curated sets of skills.

use crate::harness::*;

#[test]
fn a_collection_installs_each_member_in_its_range_through_the_gate() {
    let server = Server::start();
    let (curator, user) = (server.user("curator", "member"), server.reader());
    for (name, version, fields) in
        [("notes", "1.0.0", ""), ("notes", "2.0.0", ""), ("fetch", "1.0.0", "allowed-tools: WebFetch")]
    {
        curator.publish(name, version, fields);
    }
    curator.ok("collection create research-assistant --description Reading");
    curator.ok("collection add research-assistant notes@^1 fetch").says("^1");
    curator.run("collection add research-assistant notes@^3").exits(1).says("no published version");
    curator.run("collection create research-assistant").exits(1).says("already");
    assert_eq!(user.names("collection list"), ["research-assistant"]);

    user.run("install --collection research-assistant").exits(5).says("WebFetch");
    user.ok("install --collection research-assistant --yes");
    let lock = &user.read_json("skills.lock")["skills"];
    assert_eq!(
        [&lock["notes"]["range"], &lock["notes"]["version"], &lock["fetch"]["range"]],
        ["^1", "1.0.0", "latest"]
    );

    curator.publish("fetch", "1.1.0", "allowed-tools: WebFetch Bash");
    user.run("install --collection research-assistant --yes").exits(5).says("Bash");
    curator.ok("collection remove research-assistant fetch");
    user.ok("install --collection research-assistant");
    curator.ok("collection delete research-assistant");
    user.run("install --collection research-assistant").exits(1).says("no collection");
}

#[test]
fn a_hidden_member_is_not_named_and_stops_the_install() {
    let server = Server::start();
    let (curator, user) = (server.user("curator", "member"), server.reader());
    curator.publish("notes", "1.0.0", "");
    curator.publish("payroll", "1.0.0", "");
    curator.ok("collection create set");
    curator.ok("collection add set notes payroll");
    curator.ok("owner private payroll");
    let shown = user.ok("collection show set --json").stdout;
    assert!(shown.contains("notes") && !shown.contains("payroll"), "{shown}");
    let page = Session::none(&server).page("/collections/set");
    assert!(page.contains("/skills/notes") && !page.contains("payroll"), "{page}");
    user.run("install --collection set").exits(1).says("may not read");
    assert_eq!(curator.names("install --collection set"), ["notes", "payroll"]);

    assert_eq!(user.names("collection list"), ["set"]);
    curator.ok("collection edit set --private");
    assert!(user.names("collection list").is_empty());
}

#[test]
fn a_collection_is_curated_on_the_web() {
    let server = Server::start();
    server.admin().publish("notes", "1.0.0", "");
    let session = Session::of(&server, "admin");
    session
        .post("/collections", &[("name", "set"), ("description", "<b>Ours</b>"), ("owner", ""), ("private", "false")]);
    session.post("/collections/set", &[("action", "add"), ("skill", "notes"), ("range", "")]);
    let page = session.page("/collections/set");
    assert!(page.contains("latest, now 1.0.0") && page.contains("Ours") && !page.contains("<b>Ours"));
    session.post("/collections/set", &[("action", "remove"), ("skill", "notes")]);
    assert!(session.page("/collections/set").contains("no skills yet"));
}
