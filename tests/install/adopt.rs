//! Taking over what other clients installed.

use serde_json::json;

use crate::harness::*;

fn leave_copy(user: &User, author: &User, folder: &str, name: &str, version: &str) {
    user.write(&format!("{folder}/{name}/SKILL.md"), author.read(&format!("src/{name}/SKILL.md")));
    user.write(&format!("{folder}/{name}/_meta.json"), "{}");
    let origin = json!({ "version": 1, "registry": "https://hub.example", "slug": name, "installedVersion": version, "installedAt": 1 });
    user.write(&format!("{folder}/{name}/.clawhub/origin.json"), origin.to_string());
}

#[test]
fn a_copy_is_adopted_as_the_release_that_has_its_files_through_the_gate() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("notes", "1.0.0", "allowed-tools: Read");
    leave_copy(&user, &author, "skills/@somebody", "notes", "7.0.0");
    author.publish("notes", "1.1.0", "allowed-tools: Read Bash");
    user.ok("list").says("registry adopt notes");

    user.run("adopt").exits(5).says("Read");
    assert!(user.path("skills/@somebody/notes/_meta.json").exists());
    user.ok("adopt --yes").says("Adopted notes 1.0.0");
    user.ok("verify");
    user.run("update --yes").exits(5).says("Bash");
    user.ok("adopt").says("No other client");

    author.publish("pinned", "1.0.0", "");
    leave_copy(&user, &author, "skills", "pinned", "1.0.0");
    user.write(".clawhub/lock.json", json!({ "version": 1, "skills": { "pinned": { "pinned": true } } }).to_string());
    user.ok("adopt");
    assert_eq!(user.read_json("skills.lock")["skills"]["pinned"]["range"], "1.0.0");
}

#[test]
fn an_edited_or_revoked_copy_is_left_as_it_is() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    for name in ["edited", "revoked"] {
        author.publish(name, "1.0.0", "");
        leave_copy(&user, &author, "skills", name, "1.0.0");
    }
    user.write("skills/edited/mine.md", "My work.");
    author.ok("revoke revoked@1.0.0 --reason Harmful --yes");
    let before = snapshot(&user.path(""));
    user.run("adopt edited").exits(6).says("mine.md was added");
    user.run("adopt revoked").exits(4).says("Harmful");
    user.run("install edited").exits(6).says("registry adopt edited");
    user.run("adopt other").exits(1).says("--dir");
    assert!(snapshot(&user.path("")) == before);
}
