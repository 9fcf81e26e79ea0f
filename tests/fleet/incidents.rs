//! From a revocation to the last machine's confirmation.

use std::time::{Duration, Instant};

use super::*;

#[test]
fn every_running_machine_confirms_within_a_minute_and_a_stopped_one_stays_listed() {
    let receiver = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook", receiver.server_addr());
    let (sender, messages) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut request in receiver.incoming_requests() {
            let message: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
            _ = request.respond(tiny_http::Response::empty(204));
            if message["type"] == "incident.cleared" {
                _ = sender.send(message);
            }
        }
    });
    let (server, admin) =
        fleet_with(&["--webhook-url", &url, "--webhook-secret", "a key of at least twenty-four bytes"]);
    admin.publish("csv", "1.1.0", "category: data");
    let users = ["first", "second", "third", "stopped"].map(|name| machine(&server, name));
    users[0].ok("grant csv --secret CSV_KEY=api.example.com");
    users[0].ok("sync");
    let mut services =
        Vec::from_iter(users.iter().map(|user| Running(user.command("sync --watch --quiet").spawn().unwrap())));
    eventually(|| (machines(&admin, "--skill csv@1.1.0").len() == 4).then_some(()));
    services.pop();

    admin.ok("revoke csv@1.1.0 --reason Harmful --dry-run").says("on 4 machines of 4 users").says("fall back to 1.0.0");
    admin.ok("revoke csv@1.1.0 --reason Harmful --yes");
    let deadline = Instant::now() + Duration::from_secs(60);
    while labels(&admin, "--revoked") != ["stopped"] {
        assert!(Instant::now() < deadline, "{:?}", labels(&admin, "--revoked"));
        std::thread::sleep(Duration::from_millis(250));
    }
    assert_eq!(has(&users[1], "csv").unwrap(), "1.0.0");
    admin.ok("fleet incident csv@1.1.0").says("Still exposed: 1").says("Rotate CSV_KEY, on 1 machine");
    eventually(|| metrics(&server).contains("fleet_exposed_machines 1").then_some(()));
    shows(
        &Session::of(&server, "admin").page("/fleet/incidents/csv/1.1.0"),
        &["Harmful", "gone after", "CSV_KEY", "<svg"],
    );
    assert!(messages.try_recv().is_err(), "one machine still has it");

    users[3].ok("sync");
    let message = messages.recv_timeout(Duration::from_secs(60)).unwrap();
    assert_eq!((&message["data"]["name"], &message["data"]["confirmed"]), (&json!("csv"), &json!(4)));
    let evidence: registry_protocol::api::Evidence =
        serde_json::from_value(admin.ok("fleet incident csv@1.1.0 --json").json()).unwrap();
    assert_eq!(
        (evidence.incident.exposed, evidence.incident.timeline.last().unwrap().1, evidence.revocation.len()),
        (0, 0, 1)
    );
    registry_protocol::LogState::default().advance(&server.key.parse().unwrap(), &evidence.log, false).unwrap();
}

#[test]
fn a_hand_copy_counts_and_a_deleted_record_is_no_confirmation() {
    let (server, admin) = fleet_with(&[]);
    admin.publish("pdf", "1.0.0", "");
    let user = machine(&server, "dev");
    user.write("../.claude/skills/renamed/SKILL.md", admin.read("src/pdf/SKILL.md"));
    user.write("../.claude/skills/again/SKILL.md", admin.read("src/pdf/SKILL.md"));
    user.ok("grant ../.claude/skills/renamed --secret-plain PDF_KEY");
    user.ok("sync");
    let unmanaged = admin.ok("fleet skills --unmanaged --json").json();
    assert_eq!((&unmanaged[0]["machines"], &unmanaged[0]["release"]), (&json!(1), &json!("pdf@1.0.0")));
    assert_eq!(labels(&admin, "--skill pdf@1.0.0"), ["dev"]);
    admin.ok("revoke pdf@1.0.0 --reason Harmful --yes");
    admin.ok("fleet incident pdf@1.0.0").says("Rotate PDF_KEY");
    let [exposed] = &machines(&admin, "--revoked")[..] else { panic!() };
    user.ok(&format!("fleet forget {}", exposed["machine"].as_str().unwrap()));
    admin.ok("fleet incident pdf@1.0.0").says("Forgotten before they confirmed: 1");
    admin.run("fleet incident notes@1.0.0").exits(1).says("is not revoked");
}

#[test]
fn a_dry_run_says_what_would_change_on_which_machines_and_that_is_what_happens() {
    let (server, admin) = fleet_with(&[]);
    admin.write("src/tool/run.sh", "echo hello\n");
    admin.publish("tool", "1.0.0", "");
    for line in ["collection create more", "collection add more tool", "team create acme"] {
        admin.ok(line);
    }
    let (inside, outside) = (machine(&server, "inside"), machine(&server, "outside"));
    admin.ok("team add acme inside");
    admin.ok("assign more --to team:acme --dry-run").says("install tool@1.0.0 on 1 machine (inside: inside)");
    admin.ok("unassign base --to everyone --dry-run").says("remove csv@1.0.0 on 2 machines");
    admin.ok("assign more --to team:acme");
    inside.run("sync").exits(5);
    admin.write("trial.json5", "{ skills: { policy: { deny: ['finding:helper-script'] } } }");
    admin.ok("policy set trial.json5 --dry-run").says("refuse tool@1.0.0 on 1 machine");
    inside.ok("approve --yes");
    outside.plant("../.claude/skills/stray", "");
    outside.ok("sync");

    let rules = "deny: ['finding:helper-script'], unmanaged: 'block'";
    admin.write("trial.json5", format!("{{ skills: {{ policy: {{ {rules} }} }} }}"));
    let trial = admin.ok("policy set trial.json5 --dry-run");
    trial
        .says("take out tool@1.0.0 on 1 machine (inside: inside)")
        .says("refuse stray on 1 machine (outside: outside)");
    serve_policy(&admin, rules);
    inside.run("sync").says("Took out");
    admin.ok("assign more --to everyone --dry-run").says("refuse tool@1.0.0 on 1 machine (outside: outside)");
    admin.write("trial.json5", "{}");
    admin.ok("policy set trial.json5 --dry-run").says("put back tool@1.0.0 on 1 machine");
}

#[test]
fn a_project_that_has_gone_confirms_nothing_until_it_is_found_or_given_up() {
    let (server, admin) = fleet_with(&[]);
    admin.publish("pdf", "1.0.0", "");
    let user = machine(&server, "dev");
    for project in ["moved", "deleted"] {
        user.write(&format!("../{project}/.git/HEAD"), "");
        user.run_in(&format!("../{project}"), "install pdf").exits(0);
    }
    user.ok("sync");
    std::fs::rename(user.path("../moved"), user.path("../elsewhere")).unwrap();
    std::fs::rename(user.path("../deleted"), user.path("../trash")).unwrap();
    admin.ok("revoke pdf@1.0.0 --reason Harmful --yes");
    user.ok("sync").says("moved had `pdf`, which is revoked");
    let found = user.run_in("../elsewhere", "sync").says("Took out").says("deleted had `pdf`");
    assert!(!found.stderr.contains("moved had"), "{}", found.stderr);
    assert_eq!(labels(&admin, "--revoked"), ["dev"]);
    user.ok("sync --forget-lost");
    assert!(labels(&admin, "--revoked").is_empty());
}
