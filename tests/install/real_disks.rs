//! Projects as links, monorepos and containers leave them.
#![cfg(unix)]

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::harness::*;

fn with_notes() -> (Server, User, User) {
    let server = Server::start();
    let (admin, user) = (server.admin(), server.reader());
    admin.write("src/notes/references/guide.md", "A guide.");
    admin.publish("notes", "1.0.0", "");
    (server, admin, user)
}

#[test]
fn a_lockfile_that_is_a_link_within_the_project_is_written_through() {
    let (_server, _, user) = with_notes();
    user.write("config/skills.lock", r#"{ "version": 1, "skills": {} }"#);
    user.link("skills.lock", "config/skills.lock");
    user.ok("install notes");
    assert!(user.path("skills.lock").is_symlink() && user.read("config/skills.lock").contains("notes"));

    user.ok("remove notes");
    std::fs::remove_file(user.path("skills.lock")).unwrap();
    user.link("skills.lock", "Makefile");
    user.ok("install notes").says("it is a file now");
    assert!(!user.path("Makefile").exists());
}

#[test]
#[ignore = "needs `setpriv`, to take away root's right to ignore permissions"]
fn read_only_folders_in_the_old_version_stop_nothing() {
    let (_server, admin, user) = with_notes();
    let ordinary = |line: &str| {
        let mut command = user.program("setpriv");
        if user.path("").metadata().unwrap().uid() == 0 {
            command.args(["--bounding-set=-all", "--inh-caps=-all"]);
        }
        Run::from(command.arg(env!("CARGO_BIN_EXE_registry")).args(line.split(' ')).output().unwrap()).exits(0)
    };
    let lock_up = || {
        for folder in ["skills/notes/references", "skills/notes"] {
            std::fs::set_permissions(user.path(folder), PermissionsExt::from_mode(0o555)).unwrap();
        }
    };
    user.ok("install notes");
    admin.publish("notes", "1.1.0", "");
    lock_up();
    ordinary("update").says("1.0.0 -> 1.1.0");
    ordinary("verify");
    lock_up();
    ordinary("remove notes");
    assert!(snapshot(&user.path("")).keys().all(|path| path.ends_with("skills.lock") || path.ends_with("skills")));
}

#[test]
fn one_release_for_two_agents_is_one_skill() {
    let (_server, _, user) = with_notes();
    user.ok("install notes --agent claude-code,codex");
    assert_eq!(user.names("discover"), ["notes"]);
    for name in ["notes", ".claude/skills/notes", ".agents/skills/notes"] {
        user.ok(&format!("view {name}")).says("This is 1.0.0");
    }
}

#[test]
fn a_package_is_told_which_lockfile_it_uses_and_can_have_its_own() {
    let (_server, _, user) = with_notes();
    user.ok("install notes");
    user.write("packages/web/package.json", "{}");
    user.run_in("packages/web", "update").exits(0).says("project/skills.lock; --here gives");
    user.run_in("packages/web", "install notes --here").exits(0);
    assert!(user.path("packages/web/skills/notes").exists());
    assert!(!user.run_in("packages/web", "update").exits(0).stderr.contains("--here"));
}

#[test]
fn the_search_for_a_lockfile_stops_at_the_repositorys_root() {
    let (_server, _, user) = with_notes();
    user.write("../skills.lock", r#"{ "version": 1, "skills": {} }"#);
    user.write(".git/HEAD", "");
    user.ok("install notes");
    assert!(user.path("skills/notes").exists() && !user.path("../skills").exists());
}

#[test]
fn removing_from_a_folder_that_agents_share_says_who_shares_it() {
    let (_server, _, user) = with_notes();
    user.write(".agents/skills/.keep", "");
    user.link(".claude/skills", "../.agents/skills");
    user.ok("install notes --agent claude-code,codex");
    let run = user
        .ok("remove notes --agent claude-code")
        .says("stays, since .claude/skills and .agents/skills are one folder");
    assert!(!run.stdout.contains("Removed"));
    user.ok("remove notes");
    assert!(!user.path(".agents/skills/notes").exists());
}

#[test]
fn a_failure_at_a_mirror_names_the_mirror() {
    let (origin, ..) = with_notes();
    let mut mirror = origin.mirror(&[]);
    mirror.catch_up(&origin);
    let (user, url) = (origin.reader_via(&mirror.url), mirror.url.clone());
    let names_it = |line: &str| {
        let run = user.run(line).says(&url);
        assert!(run.code != 0 && !run.stderr.contains(&origin.url), "{}", run.stderr);
    };
    names_it("install absent");
    mirror.restart(&origin.mirror_flags(&["--require-sign-in"]));
    names_it("install notes");
    mirror.kill();
    for line in ["install notes", "search notes", "sync"] {
        names_it(line);
    }
}
