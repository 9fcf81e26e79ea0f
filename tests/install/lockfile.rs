//! `skills.lock`, shared within a team.

use serde_json::{Value, json};

use crate::harness::*;

/// A lockfile for `pdf` 1.0.0, which asks for `Read`, and a teammate who has just cloned it.
fn cloned(server: &Server) -> (User, User) {
    let (author, teammate) = (server.admin(), server.reader());
    author.publish("pdf", "1.0.0", "allowed-tools: Read");
    author.ok("install pdf --yes");
    teammate.write("skills.lock", author.read("skills.lock"));
    (author, teammate)
}

fn edit_entry(user: &User, edit: impl FnOnce(&mut Value)) {
    user.edit_json("skills.lock", |lock| edit(&mut lock["skills"]["pdf"]));
}

#[test]
fn a_lockfile_restores_its_versions_through_the_gate() {
    let server = Server::start();
    let (author, teammate) = cloned(&server);
    author.publish("pdf", "1.1.0", "allowed-tools: Read Bash");
    teammate.run("install").exits(5).says("+ tool  Read");
    teammate.run("update --yes").exits(5).says("+ tool  Bash");
    teammate.ok("install --locked").says("+ tool  Read");
    assert_eq!((teammate.installed("pdf"), teammate.read("skills.lock")), (json!("1.0.0"), author.read("skills.lock")));
    teammate.run("install pdf@1.1.0 --locked").exits(1).says("would change skills.lock");

    author.ok("update --approve pdf@1.1.0");
    teammate.write("skills.lock", format!("\u{feff}{}", author.read("skills.lock").replace('\n', "\r\n")));
    assert!(teammate.read("skills.lock").contains("\"Bash\""), "a pull request shows the escalation");
    teammate.run("verify").exits(6).says("skills.lock has 1.1.0");
    teammate.run("install --yes").exits(5).says("+ tool  Bash");
    teammate.ok("install --locked");
    teammate.ok("verify");
}

#[test]
fn files_that_exceed_their_entry_need_approval() {
    let server = Server::start();
    let (_, teammate) = cloned(&server);
    edit_entry(&teammate, |entry| {
        (entry["grant"]["permissions"]["toolAccess"], entry["rulesVersion"]) = (json!([]), json!(0))
    });
    teammate.run("install --locked").exits(5).says("+ tool  Read");
    teammate.run("install --yes").exits(5).says("+ tool  Read");
    teammate.ok("install --approve pdf@1.0.0");
    assert!(teammate.read("skills.lock").contains("\"Read\""));
}

#[test]
fn a_lockfile_cannot_add_trust_change_a_digest_or_leave_the_project() {
    let server = Server::start();
    let (author, teammate) = cloned(&server);
    let stranger = User::new();
    stranger.write("skills.lock", author.read("skills.lock"));
    stranger.run("install --locked --yes").exits(4).says(&format!("registry trust add {}", server.url));

    for (key, value, cause) in [
        ("integrity", json!(registry_protocol::Integrity::of(b"")), "digests differ"),
        ("targets", json!(["../.claude/skills"]), "outside the project"),
        ("targets", json!([teammate.path("../elsewhere")]), "outside the project"),
        ("targets", json!([".git/hooks"]), "outside the project"),
    ] {
        teammate.write("skills.lock", author.read("skills.lock"));
        edit_entry(&teammate, |entry| entry[key] = value);
        teammate.refuses("install --locked --yes").says(cause);
    }
    #[cfg(unix)]
    {
        teammate.write("skills.lock", author.read("skills.lock"));
        std::os::unix::fs::symlink(teammate.path("../state"), teammate.path("skills")).unwrap();
        teammate.run("install --locked").exits(4).says("outside the project");
    }
}

#[test]
fn a_registry_that_moves_breaks_no_lockfile() {
    let mut server = Server::start();
    let (author, _) = cloned(&server);
    server.restart(&[]);
    let teammate = server.reader();
    teammate.write("skills.lock", author.read("skills.lock"));
    teammate.ok("install --locked");
    assert_eq!(teammate.read("skills.lock"), author.read("skills.lock"));
}

#[test]
fn a_lockfile_that_cannot_be_read_is_named_and_left_as_it_is() {
    let user = User::new();
    user.run("install").exits(1).says("no skills.lock");
    for (text, cause) in [(r#"{"version": 2}"#, "upgrade"), ("{\n<<<<<<< ours\n", "merge conflict")] {
        user.write("skills.lock", text);
        user.run("install pdf").exits(1).says(cause);
        assert_eq!(user.read("skills.lock"), text);
    }
}

#[test]
fn what_is_on_disk_is_reported_when_the_lockfile_has_moved_on() {
    let server = Server::start();
    let (author, teammate) = cloned(&server);
    teammate.ok("install --locked");
    author.publish("pdf", "1.1.0", "");
    author.ok("update --approve other@1.0.0").says("matched nothing");
    teammate.write("skills.lock", author.read("skills.lock"));
    teammate.ok("list").says("holds 1.0.0");
    assert_eq!(teammate.ok("outdated --json").json()[0]["current"], "1.0.0");

    author.ok("remove pdf");
    teammate.write("skills.lock", author.read("skills.lock"));
    teammate.ok("install --locked").says("`registry remove pdf`");
    teammate.ok("list").says("not in skills.lock");
    teammate.ok("remove pdf");
    assert!(!teammate.path("skills/pdf").exists());
}

#[cfg(unix)]
#[test]
fn adding_and_dropping_a_linked_folder_keeps_the_pin_and_the_files() {
    let server = Server::start();
    let (author, _) = cloned(&server);
    author.ok("install pdf@1.0.0");
    author.publish("pdf", "2.0.0", "");
    author.write(".claude/settings.json", "{}");
    std::os::unix::fs::symlink("../skills", author.path(".claude/skills")).unwrap();
    let lock = author.read("skills.lock");
    author.ok("install pdf --agent claude-code");
    author.ok("remove pdf --agent claude-code");
    author.ok("verify");
    assert_eq!(author.read("skills.lock"), lock);
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_nowhere_yet_is_judged_by_where_it_will_lead() {
    let server = Server::start();
    let (_, user) = cloned(&server);
    std::fs::create_dir(user.path("../victim")).unwrap();
    for (link, target) in [("way-out", "skills/../../victim"), ("loop", "loop"), ("alias", "skills")] {
        std::os::unix::fs::symlink(target, user.path(link)).unwrap();
    }
    let install_to = |link: &str| {
        edit_entry(&user, |entry| entry["targets"] = json!(["skills", link]));
        user.run("install --yes")
    };
    install_to("way-out").exits(4).says("outside the project");
    install_to("loop").exits(1).says("form a loop");
    assert!(snapshot(&user.path("../victim")).is_empty());
    install_to("alias").exits(0);
    assert!(user.path("alias/pdf/SKILL.md").is_file());
}
