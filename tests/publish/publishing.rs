//! `registry publish`, and the numbers that versions get.

use serde_json::json;

use crate::harness::*;

#[test]
fn versions_are_numbered_and_never_change() {
    let server = Server::start();
    let author = server.admin();
    let publish = |text: &str, flags: &str| {
        author.write("notes/SKILL.md", text);
        author.run(&format!("publish notes {flags}"))
    };
    publish("One.", "--dry-run").exits(0).says("notes@1.0.0 would be published");
    assert_eq!(server.get("/v1/skills")["items"], json!([]));
    publish("One.", "").exits(0).says("notes@1.0.0 published");
    publish("One.", "").exits(0).says("notes@1.0.0 unchanged");
    publish("Two.", "").exits(0).says("notes@1.0.1 published");
    publish("Three.", "--version 1.0.1").exits(1).says("a version never changes").says("--version 1.0.2");
    publish("---\nversion: 1.10\n---\n", "").exits(0).says("notes@1.10.0 published");
    publish("---\nversion: soon\n---\n", "").exits(1).says("`soon` is not a valid version");
    publish("---\nversion: soon\n---\n", "--version v2-rc.1 --tag next").exits(0).says("notes@2.0.0-rc.1");
    assert_eq!(server.get("/v1/skills/notes")["distTags"], json!({"latest": "1.10.0", "next": "2.0.0-rc.1"}));
    publish("---\nversion: soon\n---\n", "--version 2").exits(0).says("notes@2.0.0 published");
}

#[test]
fn twenty_racing_publishes_of_one_version_have_one_winner() {
    let server = Server::start();
    let start = std::sync::Barrier::new(20);
    let race = |n: usize| {
        let archive = zip_of(&[("SKILL.md", &format!("Entry {n}."))]);
        start.wait();
        server.upload("name=race&version=1.0.0", archive).0
    };
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..20).map(|n| scope.spawn(move || race(n))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    assert_eq!(statuses.iter().filter(|status| **status == 409).count(), 19, "{statuses:?}");
    let winner = statuses.iter().position(|status| *status == 201).unwrap();
    let user = server.reader();
    user.ok("install race");
    assert_eq!(user.read("skills/race/SKILL.md"), format!("Entry {winner}."));
}

#[test]
fn a_tree_goes_on_past_a_failure_and_skips_what_is_not_its_own() {
    let server = Server::start();
    let author = server.admin();
    for path in ["tree/office/a", "tree/office/bad", "tree/c", "tree/vendored"] {
        author.write(&format!("{path}/SKILL.md"), path);
    }
    author.write("tree/office/bad/.env", "A=1");
    author.write("tree/vendored/.clawhub/origin.json", "{}");
    author
        .run("publish tree --prefix acme")
        .exits(3)
        .says("env-file")
        .says("3 skills: 1 failed, 2 published")
        .says("skipped");
    assert_eq!(author.names("search --category office"), ["acme-a"]);

    let again = author.run("publish tree --prefix acme- --json").exits(3).json();
    assert_eq!(
        [&again[0]["unchanged"], &again[1]["unchanged"], &again[2]["error"]["kind"]],
        [&json!(true), &json!(true), &json!("rejected")]
    );

    author.write("tree/other/c/SKILL.md", "");
    author.run("publish tree").exits(3).says("both named `c`");
    author.run("publish tree --name one").exits(2).says("--name is for one skill");
    assert_eq!(author.names("search"), ["a", "acme-a", "acme-c"]);
}

#[test]
fn the_server_scans_for_itself_and_stores_nothing_that_it_rejects() {
    let server = Server::start();
    let (status, problem) =
        server.upload("name=bad", zip_of(&[("SKILL.md", ""), ("../up", ""), ("a/.git/config", "")]));
    assert_eq!((status, problem["type"].as_str()), (422, Some("urn:skill-registry:problem:rejected")));
    assert_eq!([&problem["findings"][0]["rule"], &problem["findings"][1]["rule"]], ["unsafe-path", "vcs-folder"]);
    assert_eq!(server.upload("name=bad", b"not an archive".into()).1["findings"][0]["rule"], "archive-corrupt");
    assert_eq!(server.upload("", zip_of(&[("SKILL.md", "")])).1["detail"], "the skill has no name");
    assert!(snapshot(&server.data().join("archives/sha256")).is_empty());
    // What it accepts does go there, so the check above can fail.
    server.upload_ok("name=good", zip_of(&[("SKILL.md", "")]));
    if server.has_local_storage() {
        assert!(!snapshot(&server.data().join("archives/sha256")).is_empty());
    }
}

#[test]
fn a_held_version_is_unsigned_and_seen_only_by_its_owner() {
    let server = Server::start_with(&["--hold", "warn"]);
    let (author, user) = (server.admin(), server.reader());
    author.write("src/tidy/run.sh", "");
    author.publish("tidy", "1.0.0", "").says("tidy@1.0.0 held for review");
    let selected = author.ok("info tidy --json").json()["selected"].take();
    assert_eq!([&selected["state"], &selected["release"]], [&json!("held"), &json!(null)]);
    author.run("install tidy --yes").exits(1).says("is held");
    user.run("info tidy").exits(1).says("no skill named");
    assert!(user.names("search").is_empty());
}

#[test]
fn a_private_skill_is_absent_for_others() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.draft("plans", "1.0.0", "category: secret");
    author.ok("publish src/plans --private");
    author.publish("plans", "1.0.1", "category: secret");
    author.ok("install plans");
    user.run("install plans").exits(1).says("no skill named");
    for line in ["search", "search plans", "search --categories"] {
        assert_eq!((user.names(line).len(), author.names(line).len()), (0, 1), "{line}");
    }
    user.run("publish .").exits(1).says("needs a token");
}

#[test]
fn a_first_version_is_listed_as_a_later_one_would_be() {
    let server = Server::start();
    for (name, query, latest) in
        [("plain", "", None), ("next", "&tag=next", None), ("moved", "&tag=latest", Some("1.0.0-rc.1"))]
    {
        let manifest = "---\ndescription: Counts.\ntags: [Sums]\n---\nText.";
        server.upload_ok(&format!("name={name}&version=1.0.0-rc.1{query}"), zip_of(&[("SKILL.md", manifest)]));
        let first = server.get(&format!("/v1/skills/{name}"));
        assert_eq!(first["version"].as_str(), latest, "{first}");
        server.admin().ok(&format!("yank {name}@1.0.0-rc.1 --reason Checking"));
        server.admin().ok(&format!("unyank {name}@1.0.0-rc.1"));
        assert_eq!(server.get(&format!("/v1/skills/{name}")), first);
    }
    assert_eq!(server.reader().names("search counts --tag sums"), ["moved", "next", "plain"]);
}

#[test]
fn publishing_loses_no_download_that_is_counted_meanwhile() {
    let server = Server::start_with(&["--no-rate-limit"]);
    let upload = |text: &str| server.upload_ok("name=pdf", zip_of(&[("SKILL.md", text)]));
    upload("First.");
    let (end, mut downloads) = (std::time::Instant::now() + std::time::Duration::from_secs(5), 0);
    while std::time::Instant::now() < end {
        server
            .request(reqwest::Method::GET, "/v1/skills/pdf/1.0.0/archive")
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
        downloads += 1;
        upload(&format!("Change {downloads}."));
    }
    eventually(|| (server.get("/v1/skills/pdf")["downloads"] == downloads).then_some(()));
}
