//! Deprecating and renaming.

use crate::harness::*;

#[test]
fn a_deprecation_shows_wherever_the_skill_does_also_at_a_mirror_until_it_is_undone() {
    let server = Server::start();
    let (author, user) = (server.user("author", "member"), server.reader());
    for name in ["notes", "minutes", "hush"] {
        author.publish(name, "1.0.0", "");
    }
    author.ok("owner private hush");
    author.run("deprecate notes --reason Old --use hush").exits(1).says("is private");
    server.user("other", "member").run("deprecate notes --reason Old").exits(1).says("only the owner");
    author.ok("deprecate notes --reason Unkept --use minutes");
    for line in ["install notes", "outdated", "search notes", "info notes", "update"] {
        user.ok(line).says("`notes` is deprecated in favour of `minutes`: Unkept");
    }
    shows(&Session::none(&server).page("/skills/notes"), &["Deprecated", "Unkept", "/skills/minutes"]);
    shows(&Session::none(&server).page("/?q=notes"), &["deprecated"]);
    let mirror = server.mirror(&[]);
    mirror.catch_up(&server);
    server.reader_via(&mirror.url).ok("install notes").says("in favour of `minutes`");

    author.ok("owner private minutes");
    assert!(!user.ok("outdated").says("is deprecated: Unkept").stdout.contains("minutes"));
    author.ok("deprecate notes --undo");
    user.ok("outdated").says("up to date");
}

#[test]
fn after_a_rename_old_lockfiles_work_and_the_old_name_never_leads_elsewhere() {
    let server = Server::start();
    let (author, user, admin) = (server.user("author", "member"), server.reader(), server.admin());
    author.publish("notes", "1.0.0", "");
    author.publish("notes", "1.1.0", "allowed-tools: Read");
    author.publish("taken", "1.0.0", "");
    user.ok("install notes --yes --agent claude-code");
    author.run("rename notes taken").exits(1).says("is taken");
    author.ok("rename notes minutes").says("minutes@1.1.0 is published");
    for publisher in [&author, &admin] {
        publisher.draft("notes", "2.0.0", "");
        publisher.run("publish src/notes").exits(1).says("renamed to `minutes`");
    }
    author.run("deprecate notes --undo").exits(1);
    author.run("rename minutes notes").exits(1);
    let clone = server.reader();
    clone.write("skills.lock", user.read("skills.lock"));
    clone.ok("install --locked").says("renamed to `minutes`");

    author.ok("rename minutes records");
    user.ok("update --yes").says("registry update notes --move");
    user.run("update --move").exits(5);
    assert!(user.path(".claude/skills/notes").exists());
    user.ok("update --move --yes").says("Installed records 1.1.0 in .claude/skills/records").says("Removed notes");
    assert!(user.read(".claude/skills/records/SKILL.md").contains("name: records"));

    admin.ok("team create acme");
    admin.ok("owner transfer records acme");
    admin.ok("owner show notes").says("acme");
    admin.ok("revoke records@1.1.0 --reason Harmful --yes");
    clone.run("audit").exits(4).says("Harmful");
    clone.ok("install notes@1.0.0 --yes");
}
