//! Installing, updating and removing skills from a registry.

use std::fs;

use registry_protocol::{Hash, Integrity};
use reqwest::Method;
use serde_json::json;

use crate::harness::*;

#[test]
fn a_skill_arrives_byte_for_byte_with_its_origin() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.write("src/pdf/SKILL.md", "\u{feff}---\r\nname: pdf\r\nallowed-tools: Read\r\n---\r\nText.");
    author.write("src/pdf/资料/é.dat", [0, 255, 13, 10]);
    author.write("src/pdf/run.sh", "#!/bin/sh\n");
    #[cfg(unix)]
    fs::set_permissions(author.path("src/pdf/run.sh"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    author.ok("publish src/pdf");

    user.run("install pdf").exits(5).says("+ tool     Read").says("helper-script").says("--yes");
    assert!(snapshot(&user.path("")).is_empty());
    user.ok("add pdf --yes");
    let mut files = snapshot(&user.path("skills/pdf"));
    files.retain(|path, _| !path.starts_with(".clawhub"));
    assert_eq!(files, snapshot(&author.path("src/pdf")));
    #[cfg(unix)]
    assert!(std::process::Command::new(user.path("skills/pdf/run.sh")).status().unwrap().success());

    let archive = server.request(Method::GET, "/v1/skills/pdf/1.0.0/archive").send().unwrap().bytes().unwrap();
    let origin = user.read_json("skills/pdf/.clawhub/origin.json");
    let expected = json!({
        "version": 1, "registry": server.url, "slug": "pdf", "installedVersion": "1.0.0", "archiveIntegrityVerified": true,
        "archiveSha256": Hash::of(&archive), "integrity": Integrity::of(&archive),
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&origin[key], value, "{key}");
    }
    assert_eq!(origin["permissions"]["toolAccess"], json!(["Read"]));
    assert!(origin["installedAt"].as_u64().unwrap() > 1_700_000_000_000);
    assert_eq!(fs::read_dir(user.path("")).unwrap().count(), 2, "only skills and skills.lock");
}

#[test]
fn ranges_and_tags_choose_versions_and_updates_stay_in_range() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    for version in ["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc.1"] {
        author.publish("pdf", version, "");
    }
    author.ok("tag pdf@3.0.0-rc.1 next");
    for (spec, version) in
        [("pdf", "2.0.0"), ("pdf@next", "3.0.0-rc.1"), ("@admin/pdf@1.2.0", "1.2.0"), ("pdf@^1", "1.10.0")]
    {
        user.ok(&format!("install {spec}"));
        assert_eq!(user.installed("pdf"), version);
    }
    user.run("install pdf@^9").exits(1).says("it has 3.0.0-rc.1, 2.0.0");
    user.run("install nothing").exits(1).says("no skill named");

    author.publish("pdf", "1.11.0", "");
    assert_eq!(
        user.ok("outdated --json").json(),
        json!([{"name": "pdf", "current": "1.10.0", "wanted": "1.11.0", "revoked": false, "latest": "2.0.0"}])
    );
    user.ok("update").says("1.10.0 -> 1.11.0").says("2.0.0 is outside its range");

    user.ok("install pdf");
    author.ok("tag pdf@1.2.0 latest");
    user.ok("update").says("pdf 2.0.0 is up to date");
    assert_eq!(server.get("/v1/skills/pdf")["version"], "1.2.0");
    author.publish("pdf", "2.0.1", "");
    author.ok("tag pdf next --remove");
    assert_eq!(author.ok("tag pdf --json").json(), json!({"latest": "2.0.1"}));
}

#[test]
fn local_edits_are_kept_until_told_otherwise_and_then_backed_up() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("pdf", "1.0.0", "");
    user.ok("install pdf");
    user.write("skills/pdf/__pycache__/a.pyc", "");
    user.ok("verify").says("__pycache__ was generated");
    user.write("skills/pdf/SKILL.md", user.read("skills/pdf/SKILL.md").replace('\n', "\r\n"));
    user.run("verify").exits(6).says("only in line endings");
    user.write("skills/pdf/SKILL.md", "my edit");
    user.write("skills/pdf/notes.md", "my notes");
    user.ok("update");

    author.publish("pdf", "1.0.1", "");
    let before = snapshot(&user.path(""));
    for line in ["verify", "update --yes", "install pdf --approve pdf@1.0.1", "remove pdf"] {
        user.run(line).exits(6).says("SKILL.md was edited, notes.md was added");
    }
    assert!(snapshot(&user.path("")) == before);

    let backup = user.ok("update --overwrite --json").json()[0]["backups"][0].as_str().unwrap().to_owned();
    assert_eq!(
        [user.read(&format!("{backup}/SKILL.md")), user.read(&format!("{backup}/notes.md"))],
        ["my edit", "my notes"]
    );
    user.ok("verify");
    user.ok("remove pdf");
    assert!(!user.path("skills/pdf").exists() && user.names("list").is_empty());
}

#[test]
fn a_folder_that_is_not_ours_is_left_alone() {
    let server = Server::start();
    server.admin().publish("pdf", "1.0.0", "");
    let user = server.reader();
    user.write("skills/pdf/SKILL.md", "mine");
    user.run("install pdf --yes").exits(6).says("was not installed by");
    user.run("remove pdf").exits(1).says("`pdf` is not in");
    assert_eq!(user.read("skills/pdf/SKILL.md"), "mine");
    user.ok("install pdf --overwrite").says(".registry-backups");
}

#[test]
fn skills_go_where_each_agent_looks() {
    let server = Server::start();
    server.admin().publish("pdf", "1.0.0", "");
    let user = server.reader();
    user.ok("install pdf --agent claude-code,codex --dir vendor/skills");
    user.ok("install pdf --global");
    for folder in [".claude/skills", ".agents/skills", "vendor/skills", "../.agents/skills"] {
        assert!(user.path(folder).join("pdf/SKILL.md").is_file(), "{folder}");
    }
    user.ok("remove pdf --agent codex");
    assert_eq!(user.read_json("skills.lock")["skills"]["pdf"]["targets"], json!([".claude/skills", "vendor/skills"]));
    assert_eq!(user.names("list --global"), ["pdf"]);

    let from =
        |folder: &str, line: &str| Run::from(user.command(line).current_dir(user.path(folder)).output().unwrap());
    from("vendor", "verify").exits(0).says("pdf 1.0.0 matches");
    from("..", "verify --dir project/vendor/skills").exits(0).says("pdf 1.0.0 matches");
}

#[test]
fn the_cache_serves_offline_installs() {
    let mut server = Server::start();
    server.admin().publish("pdf", "1.0.0", "");
    let user = server.reader();
    user.ok("install pdf");
    server.kill();
    fs::remove_dir_all(user.path("skills")).unwrap();
    user.run("install").exits(1).says("can't reach").says("--offline");
    user.ok("install --offline");
    user.ok("verify");
    user.ok("remove pdf");
    user.ok("install pdf --offline");
    user.run("install pdf@2 --offline").exits(1).says("not in the cache");
}

#[test]
fn installs_at_the_same_time_all_take_effect() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    let names = ["a", "b", "c", "d"];
    for name in &names {
        author.publish(name, "1.0.0", "");
    }
    std::thread::scope(|scope| {
        for name in names.iter().chain(&names) {
            scope.spawn(|| user.ok(&["install", name].join(" ")));
        }
    });
    assert_eq!(user.names("verify"), names);
}

#[test]
fn signed_overrides_are_honoured_unless_the_user_is_stricter() {
    let author = User::new();
    author.write("policy.toml", "[severity]\npackage-dependencies = \"warn\"\n");
    let server = Server::start_with(&["--policy", author.path("policy.toml").to_str().unwrap()]);
    let (author, user) = (server.admin(), server.reader());
    author.write("src/web/package.json", r#"{"dependencies": {"left": "1"}}"#);
    author.publish("web", "1.0.0", "");
    user.write("../state/policy.toml", "[severity]\npackage-dependencies = \"block\"\n");
    user.run("install web --yes").exits(3).says("package-dependencies");
    fs::remove_file(user.path("../state/policy.toml")).unwrap();
    user.ok("install web --yes").says("package-dependencies (warn)");
}

#[test]
fn an_update_with_nothing_new_makes_two_requests_however_many_skills_there_are() {
    let mut server = Server::unstarted(&Stores { replicas: 1, ..Stores::from_env() });
    server.restart(&[]);
    let (author, user, names) = (server.admin(), server.reader(), Vec::from_iter(('a'..='l').map(String::from)));
    for name in &names {
        author.draft(name, "1.0.0", "");
    }
    author.ok("publish src");
    assert_eq!(user.names(&format!("install {}", names.join(" "))), names);
    let requests = || -> u32 {
        let metrics = server.request(reqwest::Method::GET, "/metrics").send().unwrap().text().unwrap();
        let counts =
            metrics.lines().filter(|line| line.starts_with("registry_requests_total") && !line.contains("/metrics"));
        counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
    };
    let before = requests();
    user.ok("update");
    assert_eq!(requests() - before, 2);
}

#[test]
fn one_failure_among_many_skills_stops_no_other_and_a_name_may_come_twice() {
    let server = Server::start();
    let (user, names): (_, Vec<_>) = (server.reader(), ('a'..='k').map(|letter| format!("skill-{letter}")).collect());
    for name in &names {
        server.upload_ok(&format!("name={name}"), zip_of(&[("SKILL.md", name)]));
    }
    server.upload_ok("name=skill-a&version=2.0.0", zip_of(&[("SKILL.md", "Newer.")]));
    user.write("skills/skill-c/SKILL.md", "Mine.");
    let line = format!("install skill-a@1 missing {} --dir skills --dir other --json", names.join(" "));
    let results = user.run(&line).exits(6).json();
    let said = |row: &serde_json::Value| row["action"].as_str().or(row["error"]["kind"].as_str()).unwrap().to_owned();
    let said: Vec<_> = results.as_array().unwrap().iter().map(said).collect();
    assert_eq!(said[..5], ["installed", "not-found", "updated", "installed", "modified"]);
    assert_eq!(said[5..], ["installed"; 8]);
    for name in &names[3..] {
        assert_eq!(["skills", "other"].map(|top| user.read(&format!("{top}/{name}/SKILL.md"))), [name.as_str(); 2]);
    }
    assert_eq!([user.read("skills/skill-a/SKILL.md"), user.read("skills/skill-c/SKILL.md")], ["Newer.", "Mine."]);
    assert_eq!(user.names("verify").len(), 10);
}

#[test]
fn a_file_from_a_later_release_is_named_as_one() {
    let server = Server::start();
    let user = server.reader();
    server.admin().publish("pdf", "1.0.0", "");
    user.ok("install pdf");
    user.edit_json("skills/pdf/.clawhub/origin.json", |origin| origin["version"] = json!(2));
    user.run("verify").exits(6).says("origin.json has format version 2").says("upgrade");
    user.write("policy.toml", "version = 2\nnew-key = true");
    user.run("scan skills/pdf --policy policy.toml").exits(1).says("format version 2");
    for file in ["skills.config.json5", "../state/config.json5"] {
        user.write(file, "{ version: 2, other: true }");
        user.run("list").exits(1).says(&format!("{} has format version 2", file.trim_start_matches("../state/")));
    }
}
