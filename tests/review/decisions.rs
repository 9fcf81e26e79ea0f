//! The review queue, from a hold to a decision.

use serde_json::json;

use crate::harness::*;

fn reasons(reviewer: &User, line: &str) -> Vec<String> {
    let items = reviewer.ok(&format!("review list {line} --json")).json();
    let text = |value: &serde_json::Value| value.to_string().replace(['"', '[', ']'], "");
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| format!("{}@{} {}", text(&item["name"]), text(&item["version"]), text(&item["reasons"])))
        .collect()
}

#[test]
fn the_queue_has_what_is_held_or_new_worst_first() {
    let server = Server::start();
    let (author, reviewer) = (server.user("author", "member"), server.user("reviewer", "reviewer"));
    author.publish("quiet", "1.0.0", "allowed-tools: Read");
    author.publish("quiet", "1.0.1", "allowed-tools: Read");
    author.publish("quiet", "1.1.0", "allowed-tools: Read Bash");
    author.write("src/tidy/run.sh", "");
    author.publish("tidy", "1.0.0", "");
    author.publish_risky("setup", "1.0.0").says("held for review").says("because of: untrusted-download");
    let held = "setup@1.0.0 untrusted-download,anonymous-host,download-and-run";
    assert_eq!(reasons(&reviewer, ""), [held, "quiet@1.1.0 new tool", "tidy@1.0.0 helper-script"]);
    assert_eq!(reviewer.names("review list --severity high"), ["setup"]);
    assert_eq!(reviewer.names("review list helper --state published"), ["tidy"]);
    assert!(reviewer.names("review list %").is_empty());

    // Until somebody has seen 1.1.0, what it gained is still new in the next one.
    author.publish("quiet", "1.1.1", "allowed-tools: Read Bash");
    reviewer.ok("review show quiet@1.1.1").says("New since 1.0.1:\n  + tool  Bash\n");
    reviewer.ok("review ack quiet@1.1.0 quiet@1.1.1 tidy@1.0.0 --reason Expected");
    author.ok("info tidy").says("reviewer: Expected");
    author.publish("quiet", "1.1.2", "allowed-tools: Read Bash");
    author.publish("tidy", "1.0.1", "");
    assert_eq!(reviewer.names("review list"), ["setup"]);
}

#[test]
fn a_rejection_reaches_its_author_who_can_ask_again() {
    let server = Server::start();
    let (author, reviewer, user) =
        (server.user("author", "member"), server.user("reviewer", "reviewer"), server.reader());
    author.publish_risky("setup", "1.0.0");
    reviewer.run("review ack setup@1.0.0 --reason Fine").exits(1).says("approve or reject it");
    reviewer.ok("review reject setup@1.0.0 --reason Unknown-address");
    author.ok("info setup").says("rejected, reviewer: Unknown-address");
    author.run("publish src/setup").exits(1).says("Unknown-address");
    author.run("publish src/setup --version 2").exits(1).says("Unknown-address");
    assert!(Session::of(&server, "author").page("/skills/setup").contains("Unknown-address"));

    author.ok("review appeal setup@1.0.0 --reason It-is-our-own");
    reviewer.ok("review show setup@1.0.0").says("It-is-our-own");
    reviewer.ok("review approve setup@1.0.0 --reason Confirmed");
    user.run("install setup").exits(5).says("untrusted-download (high)");
    user.ok("install setup --yes");
    assert!(
        Session::none(&server).page("/skills/setup").contains("Confirmed"),
        "the reason is signed into the release"
    );
}

#[test]
fn reviewers_acting_at_once_give_one_decision() {
    let server = Server::start();
    let admin = server.admin();
    admin.publish_risky("setup", "1.0.0");
    let start = std::sync::Barrier::new(8);
    let decide = |verdict: &str| {
        let request = server.request(reqwest::Method::POST, "/v1/review/setup/1.0.0").bearer_auth(ADMIN_TOKEN);
        start.wait();
        request.json(&json!({"verdict": verdict, "reason": verdict})).send().unwrap().status().as_u16()
    };
    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let reviewers = ["approve", "reject"]
            .repeat(4)
            .into_iter()
            .map(|verdict| scope.spawn(move || decide(verdict)))
            .collect::<Vec<_>>();
        reviewers.into_iter().map(|reviewer| reviewer.join().unwrap()).collect()
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [204, 409, 409, 409, 409, 409, 409, 409]);
    let version = admin.ok("info setup --json").json()["selected"].take();
    let is_approved = version["review"]["reason"] == "approve";
    assert_eq!((version["state"] == "published", version["release"].is_object()), (is_approved, is_approved));
}

#[test]
fn a_setting_forbids_accepting_your_own_upload() {
    let server = Server::start_with(&["--no-self-review"]);
    let admin = server.admin();
    admin.publish_risky("setup", "1.0.0");
    let finding = admin.ok("review show setup@1.0.0 --json").json()["newFindings"][0]["fingerprint"].take();
    admin.run("review approve setup@1.0.0 --reason Mine").exits(1).says("your own upload");
    admin
        .run(&format!("review waive setup@1.0.0 {} --reason Mine", finding.as_str().unwrap()))
        .exits(1)
        .says("your own upload");
    server.user("reviewer", "reviewer").ok("review approve setup@1.0.0 --reason Checked");
}

#[test]
fn a_waiver_carries_over_while_its_content_is_unchanged() {
    let server = Server::start();
    let (admin, user) = (server.admin(), server.reader());
    admin.write("src/setup/run.sh", "echo one");
    admin.publish_risky("setup", "1.0.0");
    let findings = admin.ok("review show setup@1.0.0 --json").json()["newFindings"].take();
    let ids: Vec<_> =
        findings.as_array().unwrap().iter().map(|finding| &finding["fingerprint"].as_str().unwrap()[..8]).collect();
    admin.run(&format!("review waive setup@1.0.0 {} --reason Ours --days 0", ids[0])).exits(1).says("1 to 366");
    for id in &ids {
        admin.ok(&format!("review waive setup@1.0.0 {id} --reason Ours --days 30"));
    }
    admin.ok("review approve setup@1.0.0 --reason Ours");
    let installed = user.ok("install setup --yes").says("+ host");
    assert!(!installed.stdout.contains("finding"), "the client honours signed waivers");

    admin.publish("setup", "1.0.1", "").says("1.0.1 published");
    admin.publish_risky("other", "1.0.0").says("held for review");
    admin.write("src/setup/run.sh", "echo two");
    admin.publish("setup", "1.0.2", "").says("1.0.2 published").says("helper-script");
    assert_eq!(reasons(&admin, "setup"), ["setup@1.0.2 helper-script"]);
    admin.write("src/setup/setup.md", RISKY.replace("setup", "other"));
    admin.publish("setup", "1.0.3", "").says("held for review");
    admin.ok(&format!("review unwaive setup@1.0.0 {}", ids[0]));
    admin.publish_risky("setup", "1.0.4").says("held for review");
}

#[test]
fn a_name_like_another_owners_is_held_until_it_is_approved() {
    let server = Server::start();
    let (admin, other) = (server.admin(), server.user("other", "member"));
    admin.publish("clawhub", "1.0.0", "");
    admin.publish("clawhub-2", "1.0.0", "").says("1.0.0 published");
    admin.draft("project-heron", "1.0.0", "");
    admin.ok("publish src/project-heron --private");
    other.publish("project-herron", "1.0.0", "").says("1.0.0 published");
    for (name, version) in [("cllawhub", "1.0.0"), ("cllawhub", "1.0.1"), ("clawhub-x7k2", "1.0.0")] {
        other.publish(name, version, "").says("held for review").says("name is like clawhub");
    }
    admin.ok("review approve cllawhub@1.0.1 --reason Known");
    other.publish("cllawhub", "1.0.2", "").says("1.0.2 published");
}

#[test]
fn new_rules_are_applied_to_stored_versions_and_the_work_survives_a_kill() {
    let mut server = Server::start();
    for n in 0..30 {
        server.upload_ok(
            &format!("name=skill-{n}"),
            zip_of(&[("SKILL.md", if n % 3 == 0 { "Call the old API." } else { "Plain." })]),
        );
    }
    let operator = User::new();
    operator.write(
        "policy.toml",
        "[[rule]]\nid = 'legacy'\npattern = 'old api'\nseverity = 'high'\nmessage = 'Uses the old API'",
    );
    let policy = operator.path("policy.toml");
    let flags = ["--policy", policy.to_str().unwrap()];
    server.restart(&flags);
    server.restart(&flags);
    let admin = server.admin();
    let queue = eventually(|| Some(reasons(&admin, "")).filter(|queue| queue.len() >= 10));
    assert_eq!(queue, (0..30).step_by(3).map(|n| format!("skill-{n}@1.0.0 rescan: policy/legacy")).collect::<Vec<_>>());
    admin.ok("review show skill-3@1.0.0").says("high  policy/legacy  SKILL.md:1");
    server.reader().ok("install skill-3");
}

#[test]
fn what_holds_a_version_is_shown_and_a_rejection_ends_its_waivers() {
    let server = Server::start();
    let admin = server.admin();
    let publish = |version, payload| {
        admin.write("src/sly/a.py", format!("payload = '{payload}'\nexec(base64.b64decode(payload))"));
        admin.publish("sly", version, "")
    };
    let waive = |version: &str| {
        let findings = admin.ok(&format!("review show sly@{version} --json")).json();
        admin.ok(&format!(
            "review waive sly@{version} {} --reason Inert",
            findings["newFindings"][0]["fingerprint"].as_str().unwrap()
        ));
    };
    publish("1.0.0", "one");
    admin.ok("review approve sly@1.0.0 --reason Inert");
    publish("1.0.1", "one").says("held for review");
    admin.ok("review show sly@1.0.1").says("decode-and-run  a.py:2  (not new)");
    waive("1.0.1");
    admin.ok("review approve sly@1.0.1 --reason Inert");

    publish("1.0.2", "two").says("held for review");
    waive("1.0.2");
    admin.ok("review reject sly@1.0.2 --reason Harmful");
    publish("1.0.3", "two").says("held for review").says("follows the rejected 1.0.2");
    admin.draft("sly", "1.0.2", "");
    admin.run("publish src/sly --version 5").exits(1).says("Harmful");
}

#[test]
fn an_upload_from_before_a_transfer_is_signed_only_once_the_new_owner_asks_for_it() {
    let server = Server::start();
    let (admin, seller, buyer) = (server.admin(), server.user("seller", "member"), server.user("buyer", "member"));
    seller.publish("pdf", "1.0.0", "");
    seller.publish_risky("pdf", "1.1.0");
    admin.ok("owner transfer pdf buyer");
    admin.run("review approve pdf@1.1.0 --reason Fine").exits(1).says("before `pdf` was transferred to buyer");
    admin.ok("review appeal pdf@1.1.0 --reason Please");
    admin.run("review approve pdf@1.1.0 --reason Fine").exits(1).says("before `pdf` was transferred to buyer");
    seller.run("review appeal pdf@1.1.0 --reason Please").exits(1).says("has no version 1.1.0");
    assert_eq!(server.get("/v1/skills/pdf")["version"], "1.0.0");

    buyer.ok("review appeal pdf@1.1.0 --reason Ours");
    admin.ok("review approve pdf@1.1.0 --reason Fine");
    server.reader().ok("install @buyer/pdf@1.1.0 --yes");
}
