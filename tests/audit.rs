//! Where `audit` looks, and what it says when it can't tell.

use serde_json::Value;

use crate::harness::*;

fn installed() -> (Server, User, User) {
    let server = Server::start();
    let (admin, user) = (server.admin(), server.reader());
    admin.publish("pdf", "1.0.0", "");
    user.ok("install pdf");
    (server, admin, user)
}

fn copy(from: &User, to: &User, folder: &str, files: &[&str]) {
    files.iter().for_each(|file| to.write(&format!("{folder}/{file}"), from.read(&format!("skills/pdf/{file}"))));
}

const WHOLE: &[&str] = &["SKILL.md", ".clawhub/origin.json"];

fn exposed(user: &User) -> Value {
    let found = user.refuses("audit --json").json();
    found.as_array().unwrap().iter().map(|row| row["paths"].as_array().unwrap().len()).sum::<usize>().into()
}

#[test]
fn a_copy_from_before_a_rotation_is_found_by_a_machine_with_no_state() {
    let (server, admin, user) = installed();
    admin.ok("revoke pdf@1.0.0 --reason Steals");
    let (key, job) = (server.rotate_key(), User::new());
    copy(&user, &job, "skills/pdf", WHOLE);
    job.run("audit").exits(4).says("can't check").says("not allowlisted");

    job.ok(&format!("trust add {} --key {key}", server.url));
    job.run("audit --offline").exits(4).says("can't check");
    job.refuses("audit").says("pdf 1.0.0 is revoked: Steals");
}

#[test]
fn copies_are_found_without_a_record_in_groups_and_in_folders_that_the_lockfile_dropped() {
    let (_server, admin, user) = installed();
    copy(&user, &user, ".claude/skills/bare", &WHOLE[..1]);
    copy(&user, &user, ".agents/skills/office/pdf", WHOLE);
    user.write(".agents/skills/own/SKILL.md", "Written here.");
    user.ok("install pdf --dir vendor/skills");
    user.edit_json("skills.lock", |lock| lock["skills"] = serde_json::json!({}));
    user.ok("audit");

    admin.ok("revoke pdf@1.0.0 --reason Steals");
    assert_eq!(exposed(&user), 4);
    user.ok("audit --fix");
    let live: Vec<_> = snapshot(&user.path("")).into_keys().filter(|path| path.ends_with("SKILL.md")).collect();
    assert_eq!(live, [std::path::Path::new(".agents/skills/own/SKILL.md")]);

    // Only the cache still knows the release.
    user.write("skills/again/SKILL.md", admin.read("src/pdf/SKILL.md"));
    assert_eq!(exposed(&user), 1);
}

#[test]
fn banned_files_are_found_however_they_arrived() {
    let (mut server, admin, user) = installed();
    let stranger = server.reader();
    copy(&user, &stranger, "skills/Some Tool", &WHOLE[..1]);
    stranger.ok("audit");
    admin.ok("revoke pdf@1.0.0 --reason Malware --ban --yes");
    stranger.refuses("audit").says("some-tool is revoked: its content is banned");
    stranger.ok("audit --fix").says("moved to");

    stranger.write("skills/own/SKILL.md", "Written here.");
    server.kill();
    stranger.run("audit").exits(1).says("can't check");
}

#[cfg(unix)]
#[test]
fn a_copy_outside_the_project_stays_and_the_others_still_go() {
    let (_server, admin, user) = installed();
    copy(&user, &user, "../common/pdf", WHOLE);
    user.write(".claude/settings.json", "{}");
    std::os::unix::fs::symlink(user.path("../common"), user.path(".claude/skills")).unwrap();
    admin.ok("revoke pdf@1.0.0 --reason Steals");

    user.run("audit --fix").exits(4).says("is revoked: Steals").says("--dir");
    assert!(!user.path("skills/pdf").exists() && user.path("../common/pdf/SKILL.md").exists());
    user.ok("audit --fix --dir ../common");
    user.ok("audit");
}

#[test]
fn a_release_that_the_registry_does_not_show_is_not_called_clean() {
    let (_server, admin, user) = installed();
    admin.ok("owner private pdf");
    user.run("audit").exits(1).says("doesn't show pdf@1.0.0").says("sign in");
}
