//! Skills from git and from folders.

use crate::harness::*;

fn version(user: &User, name: &str) -> String {
    user.read_json("skills.lock")["skills"][name]["version"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs git"]
fn a_git_skill_is_locked_by_commit_gated_and_allowlisted() {
    let (author, user, teammate) = (User::new(), User::new(), User::new());
    author.draft("notes", "1.0.0", "allowed-tools: Read");
    author.draft("other", "1.0.0", "");
    let (commit, url) = (author.commit("src"), format!("file://{}", author.path("src").display()));
    user.run(&format!("install {url} --skill notes")).exits(5).says("Read");
    user.ok(&format!("install {url} --skill notes --yes")).says("(unsigned)");
    assert_eq!(user.names("list"), ["notes"]);
    assert_eq!(user.read_json("skills.lock")["skills"]["notes"]["source"]["commit"], commit);
    user.ok("verify").says("unsigned");

    author.draft("notes", "1.0.0", "allowed-tools: Read Bash");
    author.commit("src");
    teammate.write("skills.lock", user.read("skills.lock"));
    teammate.refuses("install --locked").says(&format!("registry trust git {url}"));
    teammate.ok(&format!("trust git {url}"));
    teammate.ok("install --locked");
    assert_eq!(teammate.read("skills/notes/SKILL.md"), user.read("skills/notes/SKILL.md"));

    let blocked = user.run("update --yes").exits(5).says("Bash").stderr;
    let label = blocked.split("--approve ").nth(1).unwrap().split('`').next().unwrap();
    user.run("update --approve notes@1.0.0").exits(5);
    user.ok(&format!("update --approve {label}"));
    assert_eq!(format!("notes@{}", version(&user, "notes")), label);

    teammate.edit_json("skills.lock", |lock| lock["skills"]["notes"]["source"]["path"] = "../..".into());
    teammate.run("install").exits(1).says("has no folder");
    user.ok("remove notes");
    assert!(!user.path("skills/notes").exists() && author.path("src/notes/SKILL.md").exists());
}

#[test]
fn a_folder_passes_the_scan_and_is_held_to_its_locked_content() {
    let user = User::new();
    user.draft("notes", "1.0.0", "");
    user.draft("hooked", "1.0.0", "");
    user.write("src/hooked/package.json", r#"{"scripts": {"postinstall": "node setup.js"}}"#);
    user.run("install ./src").exits(3).says("Installed notes");
    assert_eq!(user.names("list"), ["notes"]);
    user.ok("install --locked").says("up to date");
    user.ok("audit");

    let first = version(&user, "notes");
    user.write("src/notes/more.md", "More.");
    user.run("install").exits(4).says("registry update notes");
    user.ok("update");
    assert_ne!(version(&user, "notes"), first);
    user.write("skills/notes/more.md", "Edited.");
    user.run("verify").exits(6).says("more.md was edited");
    user.run("remove notes").exits(6).says("more.md was edited");
    user.run("install ./src/notes --dir src --overwrite").exits(1).says("its own source");
}

#[test]
fn a_lockfile_cannot_read_a_folder_outside_the_project_and_policy_can_forbid_them_all() {
    let (user, teammate) = (User::new(), User::new());
    user.plant("../private/notes", "");
    user.ok("install ../private");
    teammate.write("skills.lock", user.read("skills.lock"));
    teammate.refuses("install --locked").says("outside the project");
    for policy in ["allowUnsigned: false", "requireAuthorSignature: true", "registries: []"] {
        user.configure(&format!("{{ skills: {{ policy: {{ {policy} }} }} }}"));
        user.refuses("install ../private").says("unsigned");
        user.refuses("update").says("unsigned");
    }
}

#[test]
fn moving_from_a_registry_to_a_folder_needs_approval_and_a_ban_reaches_there() {
    let server = Server::start();
    let admin = server.admin();
    admin.publish("notes", "1.0.0", "");
    admin.ok("install notes");
    admin.run("install ./src --yes").exits(5).says("folder src/notes");
    let digest = server.get("/v1/skills/notes/1.0.0")["contentDigest"].as_str().unwrap().to_owned();
    admin.ok(&format!("revoke --content {digest} --reason Harmful --yes"));
    admin.ok("audit --fix");
    admin.run("install ./src --dir other").exits(4).says("banned");
}
