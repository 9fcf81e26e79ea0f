//! Skills that need skills.

use serde_json::json;

use crate::harness::*;

fn needing(skills: &str) -> String {
    format!("metadata: {{registry: {{requires: {{skills: [{skills}]}}}}}}")
}

/// `app` needs `notes`, which needs `base`, which asks for a tool.
fn chain() -> (Server, User, User) {
    let server = Server::start();
    let (admin, user) = (server.admin(), server.reader());
    admin.publish("base", "1.0.0", "allowed-tools: Bash");
    admin.publish("notes", "1.0.0", &needing("base"));
    admin.publish("notes", "2.0.0", "");
    admin.publish("app", "1.0.0", &needing("'notes@^1'"));
    (server, admin, user)
}

#[test]
fn the_whole_set_is_shown_installed_explained_and_removed_together() {
    let (server, _, user) = chain();
    user.run("install app").exits(5).says("notes@^1").says("Bash").says("in base@1.0.0");
    assert!(snapshot(&user.path("")).is_empty());
    user.ok("install app --yes").says("Installed notes 1.0.0 in skills/notes, for app");
    let lock = user.read_json("skills.lock");
    assert_eq!(
        ["app", "notes", "base"].map(|name| lock["skills"][name]["requiredBy"].clone()),
        [json!(null), json!(["app"]), json!(["notes"])]
    );
    let clone = server.reader();
    clone.write("skills.lock", user.read("skills.lock"));
    clone.ok("install --locked");
    clone.ok("install --agent codex");
    clone.ok("remove app --agent codex").says("Removed base");
    assert!(clone.path("skills/base").exists() && !clone.path(".agents/skills/base").exists());

    user.ok("update").says("notes 1.0.0 is up to date");
    user.run("remove notes").exits(1).says("`app` needs `notes`");
    user.ok("install base");
    user.ok("remove app").says("Removed notes 1.0.0 in skills/notes, as nothing there needs it now");
    assert_eq!(user.names("list"), ["base"]);
    shows(
        &Session::none(&server).page("/skills/notes/1.0.0"),
        &["It is installed with", "/skills/base", "Needed by", "/skills/app"],
    );
}

#[test]
fn there_is_one_version_of_each_and_a_conflict_or_a_circle_changes_nothing() {
    let (_server, admin, user) = chain();
    admin.publish("modern", "1.0.0", &needing("'notes@^2'"));
    admin.publish("hen", "1.0.0", &needing("egg")).says("it needs egg@*, and no such version is published");
    user.run("install hen --yes").exits(1).says("`hen` needs egg@*").says("no skill named `egg`");
    admin.publish("egg", "1.0.0", &needing("hen"));
    user.run("install hen --yes").exits(1).says("in a circle: hen -> egg -> hen");
    assert!(snapshot(&user.path("")).is_empty());

    user.ok("install app --yes");
    let before = snapshot(&user.path(""));
    user.run("install modern --yes").exits(1).says("app@1.0.0 needs ^1, and modern@1.0.0 needs ^2");
    user.run("install notes@2.0.0 --yes").exits(1).says("no one version of `notes` will do");
    assert!(snapshot(&user.path("")) == before);
    user.ok("install notes").says("notes@2.0.0 is not taken");
    user.ok("update").says("notes 1.0.0 is up to date");
}

#[test]
fn a_new_dependency_is_an_escalation_and_another_range_is_not() {
    let (_server, admin, user) = chain();
    user.ok("install app --yes");
    admin.publish("app", "1.1.0", &needing("'notes@^2'"));
    user.ok("update").says("Updated notes 1.0.0 -> 2.0.0").says("Removed base");
    admin.publish("app", "1.2.0", &needing("'notes@^2', base"));
    user.run("update --yes").exits(5).says("base@*").says("in base@1.0.0");
    assert!(!user.path("skills/base").exists());
    user.ok("update --approve app@1.2.0").says("Installed base");
}

#[test]
fn a_bundle_carries_the_closure_and_a_revoked_or_missing_dependency_makes_its_dependants_ineligible() {
    let (_server, admin, user) = chain();
    admin.ok("mirror export app.bundle app");
    user.ok(&format!("install app --yes --from-bundle {}", admin.path("app.bundle").display()));
    let eligible = || {
        Vec::from_iter(
            user.ok("discover --json").json().as_array().unwrap().iter().map(|skill| skill["eligible"] == true),
        )
    };
    assert_eq!(eligible(), [true; 3]);
    admin.ok("revoke base@1.0.0 --reason Harmful --yes");
    user.run("audit").exits(4);
    assert_eq!(eligible(), [false; 3]);
    user.run("audit --fix");
    assert_eq!(eligible(), [false; 2]);
    user.run("update app").exits(4).says("`app` needs base@*").says("is revoked");
    admin.publish("base", "1.0.1", "");
    user.ok("update app").says("base 1.0.1");
    assert_eq!(eligible(), [true; 3]);
}

#[test]
fn a_range_goes_with_its_dependant_and_a_dependencys_escalation_shows_all_that_it_brings() {
    let (_server, admin, user) = chain();
    admin.publish("any", "1.0.0", &needing("notes"));
    user.ok("install app any --yes");
    user.ok("remove app");
    user.ok("update").says("Updated notes 1.0.0 -> 2.0.0");

    admin.publish("notes", "2.1.0", &needing("base"));
    admin.publish("modern", "1.0.0", &needing("'notes@^2.1'"));
    user.run("install modern --yes").exits(5).says("--approve notes@2.1.0").says("in base@1.0.0");
    user.ok("install modern --yes --approve notes@2.1.0").says("Installed base");
}
