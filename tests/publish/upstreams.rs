//! Following outside sources.

use serde_json::{Value, json};

use crate::harness::*;

fn put(user: &User, folder: &str, fields: &str) {
    let name = folder.rsplit('/').next().unwrap();
    user.write(
        &format!("repo/{folder}/SKILL.md"),
        format!("---\nname: {name}\ndescription: For tests.\n{fields}\n---\nText.\n"),
    );
}

fn last_run(admin: &User) -> Value {
    admin.ok("upstream list --json").json()[0]["lastRun"].clone()
}

/// Commits, and gives each change in the batch that the server then makes, as `NAME CHANGE`.
fn follow(admin: &User, batch: u64) -> Vec<String> {
    let commit = admin.commit("repo");
    eventually(|| (last_run(admin)["commit"] == commit).then_some(()));
    let run = admin.ok(&format!("review batch {batch} --json")).json()["run"].clone();
    let line = |skill: &Value| format!("{} {}", skill["name"].as_str().unwrap(), skill["change"].as_str().unwrap());
    run["skills"].as_array().unwrap().iter().map(line).collect()
}

fn scheduled() -> (Server, User, User) {
    let owner = User::new();
    let folder = owner.path("").display().to_string();
    let server = Server::start_with(&["--upstream-folder", &folder, "--upstream-interval", "200ms"]);
    owner.ok(&format!("login {} --token {ADMIN_TOKEN} --key {}", server.url, server.key));
    let reader = server.reader();
    (server, owner, reader)
}

#[test]
#[ignore = "needs git"]
fn the_server_follows_a_repository_through_an_added_a_changed_a_moved_and_a_deleted_skill() {
    let (server, admin, reader) = scheduled();
    put(&admin, "skills/notes", "");
    admin.commit("repo");
    admin.ok("upstream add repo").says("the server syncs it").says("1 added");
    admin.ok("review approve --batch 1 --reason Read").says("notes@1.0.0 is signed");

    put(&admin, "skills/csv", "");
    assert_eq!(follow(&admin, 2), ["csv added"]);
    put(&admin, "skills/notes", "allowed-tools: Bash");
    assert_eq!(follow(&admin, 3), ["notes changed"]);
    admin.ok("review batch 3").says("from upstream-sync").says("~ SKILL.md").says("Bash");
    let session = Session::of(&server, "admin");
    shows(&session.page("/upstreams"), &["Batch 2: 1 waiting", "Batch 3: 1 waiting"]);
    let form = session.open_form("/batches/3", "/batches/3");
    shows(&session.follow(&form.send(&[("reason", "Read"), ("version", "notes@1.0.1")])), &["Approved 1"]);

    admin.git("repo", "mv skills/notes notes");
    assert_eq!(follow(&admin, 4), ["notes moved"]);
    admin.git("repo", "rm -r notes");
    assert_eq!(follow(&admin, 5), ["notes deleted"]);
    shows(&session.page("/upstreams"), &["deleted", "Its versions stay here"]);
    reader.ok("install notes --yes").says("1.0.1");

    admin.git("repo", "commit --amend -qm Other");
    eventually(|| admin.run("review batch 6").stdout.contains("history was rewritten").then_some(()));
    std::fs::rename(admin.path("repo"), admin.path("elsewhere")).unwrap();
    admin.run("upstream sync").exits(1).says("can't get");
    assert_eq!(last_run(&admin)["skills"].as_array().unwrap().len(), 2, "what was known stays");
    admin.ok("upstream remove 1");
    assert_eq!(admin.ok("upstream list --json").json(), json!([]));
}

#[test]
#[ignore = "needs git"]
fn only_a_change_that_gains_nothing_over_an_approved_version_is_released_after_its_wait() {
    let (_server, admin, reader) = scheduled();
    for name in ["quiet", "gaining", "unapproved"] {
        put(&admin, name, "");
    }
    admin.commit("repo");
    admin.ok("upstream add repo --release-after 1s");
    admin.ok("review approve quiet@1.0.0 gaining@1.0.0 --reason Read");
    for (name, fields) in
        [("gaining", "allowed-tools: Bash"), ("quiet", "license: MIT"), ("unapproved", "license: MIT")]
    {
        put(&admin, name, fields);
    }
    follow(&admin, 2);
    eventually(|| (reader.run("install quiet@1.0.1").code == 0).then_some(()));
    assert_eq!(admin.names("review list"), ["gaining", "unapproved", "unapproved"]);

    // Nor is a later change to a history that was rewritten, until a person has approved one.
    admin.git("repo", "commit --amend -qm Other");
    eventually(|| (admin.run("review batch 3").code == 0).then_some(()));
    put(&admin, "quiet", "license: ISC");
    put(&admin, "gaining", "allowed-tools: Bash\nlicense: ISC");
    follow(&admin, 4);
    admin.ok("review approve gaining@1.0.2 --reason Read");
    put(&admin, "gaining", "allowed-tools: Bash\nlicense: MIT");
    follow(&admin, 5);
    eventually(|| (reader.run("install gaining@1.0.3 --yes").code == 0).then_some(()));
    reader.run("install quiet@1.0.2").exits(1);
}

#[test]
#[ignore = "needs git"]
fn a_source_that_is_not_listed_is_synced_by_hand_and_one_bad_skill_stops_no_other() {
    let server = Server::start_with(&["--upstream-interval", "100ms"]);
    let admin = server.admin();
    admin.publish("ext-own", "1.0.0", "");
    for folder in ["good", "own", "a/twin", "leaky", "risky"] {
        put(&admin, folder, "");
    }
    put(&admin, "b/twin", "license: MIT");
    admin.write("repo/leaky/.env", "A=1");
    admin.write("repo/.clawhubignore", "private.md\n");
    admin.write("repo/good/private.md", "Salaries.");
    admin.write("repo/risky/setup.md", RISKY);
    admin.commit("repo");
    admin.run("upstream add nowhere").exits(1);
    server.user("member", "member").run("upstream list").exits(1).says("reviewer");
    let run = admin.run("upstream add repo --prefix ext").exits(1).says("2 added, 4 failed");
    run.says("env-file at .env")
        .says("an import never replaces it")
        .says("b/twin has other files")
        .says("left out private.md");
    admin
        .ok("review approve --batch 1 --reason Read")
        .says("ext-good@1.0.0 is signed")
        .says("ext-risky@1.0.0 is left waiting");

    put(&admin, "good", "license: MIT");
    let commit = admin.commit("repo");
    admin.run("upstream sync --dry-run").says("1 changed");
    assert_ne!(last_run(&admin)["commit"], commit);
    admin.run("upstream sync 1").says("changed  ext-good@1.0.1");
    admin.run("user add upstream-sync").exits(1);
    admin.run("rename ext-good better").exits(1).says("comes from an upstream");

    admin.write("repo/good/SKILL.md", "---\nname: good++\n---\nAnother.\n");
    admin.commit("repo");
    admin.run("upstream sync").says("`good++` would get the name `good`").says("deleted  ext-good");
    admin.git("repo", "rm -r good own a b leaky risky");
    admin.commit("repo");
    admin.ok("upstream sync").says("repo: 2 deleted");
}
