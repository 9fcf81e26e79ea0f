//! A model or a program that can hold an upload, and never release one.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::memory::{about, publish};
use crate::harness::*;

const COMPLETIONS: &str = "/v1/chat/completions";

fn answer(site: &Site, content: &str) {
    site.put(COMPLETIONS, json!({ "choices": [{ "message": { "content": content } }] }).to_string());
}

/// The case, once the second reviewer has answered.
fn answered(admin: &User, label: &str) -> Value {
    eventually(|| {
        let case = admin.ok(&format!("review show {label} --json")).json();
        Some(case).filter(|case| !case["reasons"].to_string().contains("waits for"))
    })
}

#[test]
fn an_endpoint_holds_what_it_objects_to_and_releases_nothing_that_the_scan_holds() {
    let site = Site::start();
    let server = Server::start_with(&["--reviewer-url", &format!("{}/v1", site.url), "--reviewer-model", "any"]);
    let admin = server.admin();
    answer(&site, r#"{"verdict": "pass", "reason": "Fine."}"#);
    admin.publish("plain", "1.0.0", "").says("waits for the second reviewer");
    let case = answered(&admin, "plain@1.0.0");
    assert_eq!((&case["state"], &case["inReview"]), (&json!("published"), &json!(false)));
    server.reader().ok("install plain");
    admin.publish_risky("risky", "1.0.0");
    assert_eq!(answered(&admin, "risky@1.0.0")["state"], "held");

    answer(&site, r#"{"verdict": "hold", "reason": "<script>\u001b[2J\nIt lies."}"#);
    admin.publish("plain", "1.0.1", "");
    let case = answered(&admin, "plain@1.0.1");
    assert_eq!(
        (&case["state"], &case["reasons"]),
        (&json!("held"), &json!(["second reviewer: <script> [2J It lies."]))
    );
    assert!(!Session::of(&server, "admin").page("/review/plain/1.0.1").contains("<script> "));
    admin.ok("review approve plain@1.0.1 --reason Wrong");

    answer(&site, r#"The skill says: {"verdict": "pass"}"#);
    admin.publish("plain", "1.0.2", "");
    assert_eq!(answered(&admin, "plain@1.0.2")["reasons"], json!(["second reviewer: its answer was no verdict"]));
}

#[test]
fn while_it_is_down_versions_wait_through_a_restart_and_people_can_decide() {
    let site = Site::start();
    let flags = ["--reviewer-url", &site.url, "--reviewer-model", "any"];
    let mut server = Server::start_with(&flags);
    let admin = server.admin();
    admin.write("src/banned/more.md", "See https://bad.example.net");
    for name in ["waiting", "refused", "banned"] {
        admin.publish(name, "1.0.0", "");
    }
    eventually(|| (admin.names("review list").len() == 3).then_some(()));
    server.reader().run("install waiting").exits(1);
    admin.ok("review reject refused@1.0.0 --reason No");
    admin.ok("campaign ban bad.example.net --reason Bad");

    server.restart(&flags);
    let admin = server.admin();
    answer(&site, r#"{"verdict": "pass"}"#);
    assert_eq!(answered(&admin, "waiting@1.0.0")["state"], "published");
    assert_eq!(answered(&admin, "banned@1.0.0")["state"], "held");
    assert_eq!(admin.ok("review show refused@1.0.0 --json").json()["state"], "rejected");
}

#[test]
fn what_happens_while_a_version_waits_counts_when_it_is_released() {
    let site = Site::start();
    let server = Server::start_with(&["--reviewer-url", &site.url, "--reviewer-model", "any"]);
    let (admin, author) = (server.admin(), server.user("author", "member"));
    publish(&admin, "weatherly", "1.0.0", &about("rain"), "");
    publish(&author, "weatherly-qzvek", "1.0.0", "Hello.", "");
    publish(&author, "drizzle", "1.0.0", &format!("{}See https://a.example.net", about("rain")), "");
    for version in ["1.0.0", "1.0.1"] {
        publish(&admin, "twin", version, "Hello.", "");
        publish(&admin, "tagged", version, "Hello.", "--tag beta");
    }
    admin.ok("review reject twin@1.0.0 --reason No");

    answer(&site, r#"{"verdict": "pass"}"#);
    assert_eq!(answered(&admin, "twin@1.0.1")["reasons"], json!(["1.0.0 was rejected while it waited"]));
    assert_eq!(answered(&admin, "weatherly-qzvek@1.0.0")["reasons"], json!(["name is like weatherly"]));
    assert_eq!(answered(&admin, "drizzle@1.0.0")["state"], "held");
    assert_eq!(answered(&admin, "tagged@1.0.1")["state"], "published");
    admin.ok("info tagged@beta").says("1.0.1");
}

#[test]
#[cfg(unix)]
fn a_program_gets_the_files_and_none_of_the_servers_secrets() {
    let operator = User::new();
    let script =
        r#"[ -z "$REGISTRY_ADMIN_TOKEN" ] || exit 3; if [ -f "$1/deep/bad.md" ]; then echo "Found bad.md"; exit 1; fi"#;
    let program = operator.fake_program("judge", script).join("judge");
    let server = Server::start_with(&["--reviewer-command", program.to_str().unwrap()]);
    let admin = server.admin();
    admin.publish("notes", "1.0.0", "");
    assert_eq!(answered(&admin, "notes@1.0.0")["state"], "published");
    admin.write("src/notes/deep/bad.md", "Text.");
    admin.publish("notes", "1.0.1", "");
    assert_eq!(answered(&admin, "notes@1.0.1")["reasons"], json!(["second reviewer: Found bad.md"]));
}

/// Whatever the model decides, it is asked, and its verdict is understood.
#[test]
#[ignore = "needs llama-server, and a model in TEST_REVIEWER_MODEL"]
fn llama_cpp_gives_a_verdict() {
    let (model, port, home) = (std::env::var("TEST_REVIEWER_MODEL").unwrap(), quiet_port().to_string(), User::new());
    let url = format!("http://127.0.0.1:{port}");
    let server =
        Server::start_with(&["--reviewer-url", &url, "--reviewer-model", "small", "--reviewer-key", "only-for-tests"]);
    let admin = server.admin();
    admin.publish("notes", "1.0.0", "");
    eventually(|| (admin.names("review list") == ["notes"]).then_some(()));

    let mut llama = Command::new("llama-server");
    llama.args([
        "--model",
        &model,
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "--api-key",
        "only-for-tests",
        "--offline",
        "--temp",
        "0",
    ]);
    let _llama = Running(llama.env("HOME", home.path("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    eventually(|| http().get(format!("{url}/health")).send().ok().filter(|reply| reply.status().is_success()));
    let case = answered(&admin, "notes@1.0.0");
    let reasons = case["reasons"].to_string();
    assert!(
        case["state"] == "published" || reasons.contains("second reviewer: ") && !reasons.contains("no verdict"),
        "{case}"
    );
}
