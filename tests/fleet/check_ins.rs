//! What is sent, to whom, and for how long it is kept.

use super::*;

#[test]
fn a_report_has_each_skills_state_and_nothing_of_the_users_own() {
    let (server, admin) = fleet_with(&[]);
    admin.publish("pdf", "1.0.0", "");
    let user = machine(&server, "dev");
    user.ok("install pdf");
    user.plant(".claude/skills/stray", "");
    user.plant("../.claude/skills/diary", "");
    user.ok("own ../.claude/skills/diary --yes");
    user.ok(&format!("grant pdf --secret PDF_KEY=api.example.com --read {}", user.path("skills").display()));
    user.write("../.claude/skills/csv/SKILL.md", "Edited");
    admin.publish("notes", "1.1.0", "allowed-tools: Bash");
    user.run("sync").says("csv has changed on disk");

    let [seen] = &machines(&admin, "")[..] else { panic!() };
    assert_eq!(states(seen), ["csv modified", "notes active", "notes pending", "pdf active", "stray unmanaged"]);
    assert_eq!((&seen["user"], &seen["hooks"]), (&json!("dev"), &json!(["claude-code"])));
    assert_eq!(seen["skills"][3]["granted"], json!(["host:api.example.com", "read", "secret:PDF_KEY"]));
    let shown = user.ok("sync --show-report");
    assert_eq!((states(&shown.json()["report"]), &shown.json()["machine"]), (states(seen), &seen["machine"]));
    assert!(!shown.stdout.contains('/') && !shown.stdout.contains("diary"), "{}", shown.stdout);

    // Another registry hears only of its own skills, under another id.
    let other = Server::start_with(&["--fleet"]);
    other.admin().publish("chart", "1.0.0", "");
    user.ok(&format!("login {} --token {} --key {}", other.url, other.add_user("dev", "member"), other.key));
    user.ok(&format!("install chart --registry {}", other.url));
    user.run("sync");
    let [there] = &machines(&other.admin(), "")[..] else { panic!() };
    assert_eq!((states(there), &there["skills"][0]["projects"]), (vec!["chart active".to_owned()], &Value::Null));
    assert_ne!(there["machine"], seen["machine"]);
    assert_eq!(states(&machines(&admin, "")[0]), states(seen));
}

#[test]
fn an_unchanged_machine_sends_no_report_and_nothing_is_sent_unasked() {
    let (server, admin) = fleet_with(&[]);
    let reports = |server: &Server| -> u64 {
        let of = |replica: &Replica| http().get(format!("{}/metrics", replica.url)).send().unwrap().text().unwrap();
        let text = String::from_iter(server.running.iter().map(of));
        let counted = text.lines().filter(|line| line.contains("requests_total") && line.contains("check-ins"));
        counted.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    let (user, head) = (machine(&server, "dev"), server.get("/v1/log/head")["checkpoint"].to_string());
    let first = machines(&admin, "")[0]["lastSeen"].as_i64();
    user.ok("sync");
    eventually(|| (machines(&admin, "")[0]["lastSeen"].as_i64() > first).then_some(()));
    assert_eq!(reports(&server), 1);
    assert_eq!(server.get("/v1/log/head")["checkpoint"].to_string().split("\\n").nth(1), head.split("\\n").nth(1));

    set_up(server.reader());
    let job = || server.signed_in(ADMIN_TOKEN);
    job().run_with(&[("CI", "true")], "sync").exits(0);
    assert_eq!(labels(&admin, ""), ["dev"]);
    for _ in 0..2 {
        job().run_with(&[("CI", "true")], "sync --report nightly").exits(0);
    }
    assert_eq!(labels(&admin, ""), ["nightly", "dev"]);

    let (off, its_admin) = crate::sync::assigning(&[("notes", "")]);
    machine(&off, "dev");
    assert_eq!(reports(&off), 0);
    its_admin.run("fleet list").exits(1).says("--fleet");
}

#[test]
fn a_report_is_its_senders_own_and_is_bounded() {
    let (server, admin) = fleet_with(&[]);
    let (user, other) = (machine(&server, "dev"), server.user("other", "member"));
    user.ok("sync --show-report report.json");
    let report = user.read_json("report.json");
    let upload = |edit: &dyn Fn(&mut Value)| {
        let mut report = report.clone();
        edit(&mut report);
        other.write("report.json", format!("\u{feff}{report:#}").replace('\n', "\r\n"));
        other.run("fleet upload report.json")
    };
    upload(&|report| report["report"]["skills"] = json!([])).exits(0);
    assert_eq!(machines(&admin, "--skill notes@1.0.0").len(), 1, "the same id is another machine for another user");
    upload(&|report| report["madeAt"] = json!(report["madeAt"].as_i64().unwrap() - 1000)).exits(1).says("seen since");
    upload(&|report| report["version"] = 2.into()).exits(1).says("format version 2");
    upload(&|report| report["report"]["label"] = "x".repeat(201).into()).exits(1).says("longer than 200");
    upload(&|report| report["report"]["skills"] = vec![json!({ "name": "a", "state": "b" }); 2001].into())
        .exits(1)
        .says("at most 2000");
    other.write("report.json", "{");
    other.run("fleet upload report.json").exits(1).says("--show-report");

    let id = report["machine"].as_str().unwrap();
    other.run(&format!("fleet forget {id} --user dev")).exits(1).says("only its user");
    user.ok(&format!("fleet forget {id}"));
    assert_eq!((machines(&user, "").len(), machines(&admin, "").len()), (0, 1));
}

#[test]
fn a_machine_that_is_not_seen_goes_stale_and_then_expires() {
    let (server, admin) = fleet_with(&["--fleet-retention", "8s", "--fleet-stale-after", "1s"]);
    machine(&server, "dev");
    eventually(|| {
        (labels(&admin, "--stale 1s") == ["dev"] && metrics(&server).contains("fleet_stale_machines 1")).then_some(())
    });
    assert!(labels(&admin, "--stale 1h").is_empty());
    admin.run("fleet list --stale soon").exits(1).says("not a duration");
    eventually(|| machines(&admin, "").is_empty().then_some(()));
}

#[test]
fn an_offline_mirror_takes_check_ins_and_a_report_can_be_carried_out() {
    let (origin, admin) = fleet_with(&[]);
    let mirror = origin.mirror(&["--offline", "--fleet"]);
    let (operator, user) = (User::new(), origin.reader_via(&mirror.url));
    operator.ok(&format!("login {} --token {ADMIN_TOKEN}", mirror.url));
    let carry_in = |file: &str| {
        admin.ok(&format!("mirror export {file}"));
        operator.ok(&format!("mirror import {}", admin.path(file).display()));
    };
    carry_in("first.bundle");
    operator.ok("user add dev");
    user.ok(&format!(
        "login {} --token {}",
        mirror.url,
        operator.ok("token create tests --user dev --scope read").stdout
    ));
    let user = set_up(user);
    let carry_out = || {
        user.ok("sync --show-report report.json");
        admin.ok(&format!("fleet upload {}", user.path("report.json").display()));
    };
    carry_out();
    admin.ok("revoke csv@1.0.0 --reason Harmful --yes");
    carry_in("second.bundle");
    assert_eq!([&operator, &admin].map(|viewer| machines(viewer, "--revoked").len()), [1, 1]);
    user.ok("sync");
    carry_out();
    assert_eq!([&operator, &admin].map(|viewer| machines(viewer, "--revoked").len()), [0, 0]);
    shows(&Session::of(&mirror, "admin").page("/fleet/incidents/csv/1.0.0"), &["gone after"]);
}

#[test]
fn a_backup_carries_the_reports() {
    let (server, admin) = fleet_with(&[]);
    let user = machine(&server, "dev");
    admin.ok("revoke csv@1.0.0 --reason Harmful --yes");
    user.ok("sync");
    let file = admin.path("all.backup");
    server.operate(&format!("backup {}", file.display())).exits(0);
    let mut restored = Server::unstarted(&Stores::default());
    restored.operate(&format!("restore {}", file.display())).exits(0);
    restored.restart(&["--fleet"]);
    let summary = |admin: &User| {
        let incident = admin.ok("fleet incident csv@1.0.0 --json").json()["incident"].clone();
        (machines(admin, "")[0]["skills"].clone(), incident["timeline"].clone())
    };
    assert_eq!(summary(&restored.admin()), summary(&admin));
}
