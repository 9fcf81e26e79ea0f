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
    for file in files.iter() {
        to.write(&format!("{folder}/{file}"), from.read(&format!("skills/pdf/{file}")));
    }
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

#[test]
fn every_folder_that_an_agent_loads_from_is_searched_and_named() {
    let (_server, admin, user) = installed();
    user.run_in("../other", "install pdf --dir vendor").exits(0);
    user.run_in("../gone", "install pdf --dir ../orphans").exits(0);
    std::fs::remove_dir_all(user.path("../gone")).unwrap();
    let moved = [("CLAUDE_CONFIG_DIR", "../claude"), ("CODEX_HOME", "../codex"), ("GEMINI_CLI_HOME", "../gemini")];
    let run = |line: &str| user.run_with(&moved, line);
    run("install pdf --global --agent claude-code").exits(0);
    assert!(user.path("../claude/skills/pdf").is_dir() && !user.path("../.claude").exists());
    let folders = [
        "../.cursor/skills/pdf",
        "../.gemini/skills/pdf",
        "../gemini/.agents/skills/pdf",
        "../codex/skills/a/b/c/d/e/f/g/pdf",
        "../.claude/plugins/cache/market/pdf/1.0.0/skills/pdf",
        "../claude/plugins/cache/market/pdf/1.0.0/skills/pdf",
        "../.agents/skills/own/inner",
    ];
    user.plant("../.agents/skills/own", "");
    for folder in folders {
        copy(&user, &user, folder, &WHOLE[..1]);
    }
    run("path").exits(0).says("claude/skills").says(".cursor/skills");
    user.ok("remove pdf");
    admin.ok("revoke pdf@1.0.0 --reason Steals");

    run("audit").exits(0).says("Looked in:\n  skills\n").says("registry audit --all");
    let count = |line: &str, key: &str, exit| {
        let rows = run(line).exits(exit).says("plugins/cache\n").json();
        rows.as_array().unwrap().iter().map(|row| row[key].as_array().unwrap().len()).sum::<usize>()
    };
    assert_eq!(count("audit --global --json", "paths", 4), folders.len() + 2);
    assert_eq!(count("audit --all --json", "paths", 4), folders.len() + 3);
    assert_eq!(count("audit --all --fix --json", "quarantined", 0), folders.len() + 3);
    run("audit --all").exits(0).says("other/vendor");
    assert!(user.path("../.agents/skills/own/SKILL.md").exists());
}

#[cfg(unix)]
#[test]
fn a_copy_that_another_client_installed_is_known_by_its_name_and_files() {
    let server = Server::start();
    let admin = server.admin();
    admin.write("src/pdf/run.sh", "echo\n");
    std::fs::set_permissions(admin.path("src/pdf/run.sh"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    admin.publish("pdf", "1.0.0", "");
    let asked = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let log = asked.clone();
    let watcher = Liar::start(&server, move |exchange| *log.lock().unwrap() += &exchange.path);
    let (user, folder) = (watcher.victim(), "../.claude/plugins/cache/market/pdf/1.0.0/skills/pdf");
    for file in ["SKILL.md", "run.sh"] {
        user.write(&format!("{folder}/{file}"), admin.read(&format!("src/pdf/{file}")));
    }
    user.plant("../.claude/skills/my-secret-plan", "");
    user.ok("audit --all");
    admin.ok("revoke pdf@1.0.0 --reason Steals");
    user.refuses("audit --all").says("pdf 1.0.0 is revoked: Steals");
    user.ok("audit --all --fix");
    assert!(!user.path(folder).exists() && !asked.lock().unwrap().contains("secret"));
}

#[cfg(unix)]
#[test]
fn a_link_to_a_folder_of_skills_is_followed() {
    let (_server, admin, user) = installed();
    copy(&user, &user, "vendor/group/pdf", WHOLE);
    user.link(".agents/skills/group", "../../vendor/group");
    user.link(".agents/skills/loop", ".");
    admin.ok("revoke pdf@1.0.0 --reason Steals");
    assert_eq!(exposed(&user), 2);
    user.ok("audit --fix");
    assert!(!user.path("vendor/group/pdf").exists());
}

#[test]
fn a_refused_install_says_where_the_revoked_copy_is_and_how_to_take_it_out() {
    let (_server, admin, user) = installed();
    user.ok("install pdf --global");
    admin.ok("revoke pdf@1.0.0 --reason Steals");
    for (flag, folder) in [("", "project/skills/pdf"), (" --global", ".agents/skills/pdf")] {
        let (install, fix) = (format!("install --locked{flag}"), format!("audit --fix{flag}"));
        user.refuses(&install).says("still active in").says(folder).says(&format!("run `registry {fix}`"));
        user.ok(&fix);
        assert!(!user.refuses(&install).stderr.contains("still active"));
    }
}
