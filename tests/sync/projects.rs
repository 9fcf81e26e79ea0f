//! What a sync does in projects, and the collections that they follow.

use super::*;

#[test]
fn a_project_gets_its_lockfiles_version_of_what_was_approved_there_and_nothing_new() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    let (teammate, user) = (server.reader(), server.reader());
    for one in [&teammate, &user] {
        one.ok("install notes");
    }
    admin.publish("notes", "1.1.0", "");
    user.run_in("../elsewhere", "sync").exits(0);
    assert_eq!(user.installed("notes"), "1.0.0");

    teammate.ok("install notes csv");
    user.write("skills.lock", teammate.read("skills.lock"));
    user.run_in("../elsewhere", "sync").exits(5).says("Updated notes").says("csv@1.0.0 in ");
    assert!(!user.path("skills/csv").exists() && user.read("skills.lock") == teammate.read("skills.lock"));
    user.run("approve").exits(5).says("asks for nothing");
    user.ok("approve csv@1.0.0").says("Installed csv");

    // Nor may a branch put an approved skill in another folder.
    user.edit_json("skills.lock", |lock| lock["skills"]["csv"]["targets"] = json!([".claude/skills", "skills"]));
    user.run("sync").exits(5);
    assert!(!user.path(".claude").exists());
}

#[test]
fn a_revoked_skill_leaves_every_project_even_one_that_was_only_opened_or_is_broken() {
    let (server, admin) = assigning(&[("notes", "")]);
    let user = server.reader();
    for folder in ["../one", "../two"] {
        user.run_in(folder, "install notes --agent claude-code").exits(0);
    }
    user.write("../cloned/.agents/skills/notes/SKILL.md", admin.read("src/notes/SKILL.md"));
    user.run_in("../cloned", "sync").exits(0);
    user.write("../two/skills.lock", "<<<<<<< ours");
    user.write("../two/skills.config.json5", "{ skills: { policy: { registries: [] } } }");
    admin.ok("revoke notes@1.0.0 --reason Harmful --yes");
    user.run("sync").exits(1).says("notes@1.0.0 is revoked: Harmful").says("merge conflict");
    assert!(!snapshot(&user.path("..")).keys().any(|path| path.ends_with("SKILL.md")));
}

#[test]
fn a_followed_collection_updates_and_removes_but_a_new_member_waits() {
    let (server, admin) = assigning(&[("notes", ""), ("csv", "")]);
    admin.ok("unassign base --to everyone");
    let user = server.reader();
    user.write(".gitignore", "target\r\n");
    user.run("init --preset other").exits(1).says("no signed collection named `other`");
    user.ok("init --preset base --agent claude-code");
    assert_eq!(
        user.read(".gitignore"),
        "target\r\n/.claude/skills/\r\n.registry-backups*/\r\n.registry-staging-*/\r\n"
    );
    assert_eq!(user.read_json("agent.config.json"), json!({ "skills": ["csv", "notes"] }));
    let before = snapshot(&user.path(""));
    user.ok("init --preset base");
    user.ok("sync");
    assert!(snapshot(&user.path("")) == before);

    admin.publish("notes", "1.1.0", "");
    admin.publish("pdf", "1.0.0", "");
    admin.ok("collection add base pdf");
    admin.ok("collection remove base csv");
    user.run("sync").exits(5).says("Updated notes").says("Removed csv").says("pdf in ");
    user.ok("approve pdf@1.0.0").says(".claude/skills/pdf");
    assert_eq!(user.read_json("skills.follow.json")["collections"]["base"]["skills"], json!(["notes", "pdf"]));

    let clone = server.reader();
    for file in ["skills.lock", "skills.follow.json"] {
        clone.write(file, user.read(file));
    }
    admin.ok("collection remove base pdf");
    let before = snapshot(&clone.path(""));
    clone.run("sync").exits(5);
    assert!(snapshot(&clone.path("")) == before, "opening a repository changes nothing in it");
    user.ok("follow base --stop");
    user.ok("sync");
    assert!(user.path(".claude/skills/pdf").exists() && !user.path("skills.follow.json").exists());
}

#[test]
fn a_first_install_says_when_no_agent_will_see_it_and_later_ones_go_where_the_project_keeps_skills() {
    let (server, _) = assigning(&[("notes", ""), ("csv", "")]);
    let user = server.reader();
    user.write(".claude/settings.json", "{}");
    user.ok("install notes").says("none will see this").says("registry install --agent claude-code");
    user.ok("install --agent claude-code");
    user.ok("install csv").says(".claude/skills/csv");
}

#[test]
fn a_prefix_goes_into_the_name_that_agents_see() {
    let (server, admin) = assigning(&[("notes", "")]);
    admin.ok("publish src/notes --prefix acme");
    admin.ok("publish src/notes --prefix acme").says("unchanged");
    admin.ok("publish src/notes --name old-notes");
    admin.ok("publish src/notes --prefix old").says("unchanged");
    let user = server.reader();
    assert!(!user.ok("install notes acme-notes").stderr.contains("both have"));
    assert_eq!(
        user.read("skills/acme-notes/SKILL.md"),
        admin.read("src/notes/SKILL.md").replace("name: notes", "name: acme-notes")
    );
    user.ok("install old-notes --yes").says("`notes` and `old-notes` both have `name: notes`");
}
