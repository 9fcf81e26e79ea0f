//! Logs, metrics, TLS, webhooks, and the API against its own document.

use std::fs::File;
use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::Value;

use crate::harness::*;

#[test]
fn json_logs_have_request_ids_and_no_secrets_and_metrics_no_names() {
    let (mut server, user) = (Server::unstarted(&Stores::default()), User::new());
    let mut command = server.command();
    command.stderr(File::create(user.path("log")).unwrap());
    let replica = Replica::start(command, &["--log-format", "json", "--log-requests"]);
    (server.url, server.key) = (replica.url.clone(), replica.key.clone());
    server.admin().publish("confidential", "1.0.0", "");
    let invitation = server.invitation("admin");
    let id = Session::none(&server).get(&invitation).headers()["x-request-id"].to_str().unwrap().to_owned();
    let failed = Session::none(&server).post("/login", &[("name", "admin"), ("password", PASSWORD)]);

    let log = user.read("log");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["request_id"] == id.as_str()).unwrap();
    assert_eq!(
        (&line["route"], &line["status"], &line["address"]),
        (&"/invitation/{secret}".into(), &200.into(), &"127.0.0.1".into())
    );
    let warning = lines.iter().find(|line| line["level"] == "WARN").unwrap();
    assert_eq!(warning["span"]["request_id"], failed.headers()["x-request-id"].to_str().unwrap());
    assert!([ADMIN_TOKEN, PASSWORD, "skr_"].iter().all(|secret| !log.contains(secret)));

    let metrics = server.request(Method::GET, "/metrics").send().unwrap().text().unwrap();
    for line in
        [r#"registry_requests_total{route="/v1/skills",method="POST",status="201"} 1"#, "registry_log_size 1", "# EOF"]
    {
        assert!(metrics.lines().any(|known| known == line), "{line} is not in {metrics}");
    }
    assert!(!metrics.contains("confidential"));
}

#[test]
fn webhooks_are_signed_and_outlast_a_failing_receiver_and_a_crash() {
    const KEY: &str = "a key of at least twenty-four bytes";
    let receiver = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let (url, secret) =
        (format!("http://{}/hook", receiver.server_addr()), format!("whsec_{}", BASE64_STANDARD.encode(KEY)));
    let ((sender, arrived), flags) = (mpsc::channel(), ["--webhook-url", &url, "--webhook-secret", &secret]);
    std::thread::spawn(move || {
        let mut tried = Vec::new();
        for mut request in receiver.incoming_requests() {
            let header =
                |name| request.headers().iter().find(|header| header.field.equiv(name)).unwrap().value.to_string();
            let [id, time, signature] = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(header);
            let body = std::io::read_to_string(request.as_reader()).unwrap_or_default();
            let mac = Hmac::<sha2::Sha256>::new_from_slice(KEY.as_bytes())
                .unwrap()
                .chain_update(format!("{id}.{time}.{body}"));
            let is_signed = signature == format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()));
            // Each message fails the first time.
            let is_taken = tried.contains(&id);
            _ = (tried.push(id), request.respond(tiny_http::Response::empty(if is_taken { 204 } else { 500 })));
            if is_taken {
                _ = sender.send((is_signed, body));
            }
        }
    });
    let mut server = Server::start_with(&flags);
    let admin = server.admin();
    admin.publish_risky("notes", "1.0.0");
    admin.ok("review approve notes@1.0.0 --reason Fine");
    admin.ok("revoke notes@1.0.0 --reason Harmful --yes");
    admin.run("publish src/notes --version 2.0.0").exits(1).says("was revoked as notes@1.0.0");
    server.restart(&flags);

    let mut kinds = std::collections::BTreeSet::new();
    while kinds.len() < 3 {
        let (is_signed, body) = arrived.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
        let message: Value = serde_json::from_str(&body).unwrap();
        assert!(is_signed && message["data"]["name"] == "notes" && message["data"]["version"] == "1.0.0");
        kinds.insert(message["type"].as_str().unwrap().to_owned());
    }
    assert_eq!(Vec::from_iter(kinds), ["version.held", "version.published", "version.revoked"]);
    eventually(|| {
        server
            .request(Method::GET, "/metrics")
            .send()
            .unwrap()
            .text()
            .unwrap()
            .contains("webhooks_pending 0")
            .then_some(())
    });
    server.operate(&format!("--listen 127.0.0.1:0 --webhook-url {url}")).exits(1).says("need a secret");
}

#[test]
#[ignore = "needs openssl"]
fn it_serves_https_with_a_given_certificate() {
    let (server, user) = (Server::unstarted(&Stores::default()), User::new());
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=tests \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    Run::from(user.program("openssl").args(request.split(' ')).output().unwrap()).exits(0);
    let [cert, key] = ["cert.pem", "key.pem"].map(|file| user.path(file).display().to_string());
    server.operate(&format!("--listen 127.0.0.1:0 --tls-cert {cert} --tls-key {cert}")).exits(1).says("can't use");
    let replica = Replica::start(server.command(), &["--tls-cert", &cert, "--tls-key", &key]);
    let login = format!("login {} --token {ADMIN_TOKEN} --key {}", replica.url, replica.key);
    user.run(&login).exits(1).says("--ca-file");
    user.ok(&format!("{login} --ca-file cert.pem")).says("https://");
    user.publish("notes", "1.0.0", "");
    user.ok("install notes");
}

#[test]
#[ignore = "needs schemathesis, PostgreSQL and MinIO"]
fn schemathesis_finds_no_server_error_and_no_reply_that_breaks_the_schema() {
    let services = Services::start();
    let mut server = Server::unstarted(&services.stores(1));
    server.restart(&["--no-rate-limit"]);
    let admin = server.admin();
    admin.publish("notes", "1.0.0", "allowed-tools: Read");
    admin.publish_risky("notes", "2.0.0");
    for line in ["collection create notes", "collection add notes notes", "team create acme", "user add member"] {
        admin.ok(line);
    }
    // It can make no bundle to import; `bundles` has those cases.
    // Random names find nothing, so one run is given those that exist.
    let real = r#"parameters = { "path.name" = "notes", "path.skill" = "notes", "path.version" = "1.0.0", "path.team" = "acme", "path.handle" = "member" }"#;
    // It revokes any token that it hears of, its own too, so that comes last.
    let others = "--exclude-path-regex /v1/mirror/import|/v1/tokens/";
    let first = format!("{others} --phases coverage,fuzzing");
    for (settings, choice) in
        [(real, first.as_str()), ("", &format!("{others} --phases fuzzing")), ("", "--include-path-regex /v1/tokens")]
    {
        admin.ok("whoami");
        admin.write("schemathesis.toml", settings);
        let mut fuzzer = admin.program("python3");
        fuzzer.args([
            "-m",
            "schemathesis.cli",
            "run",
            &format!("{}/openapi.json", server.url),
            "--no-color",
            "--seed",
            "1",
        ]);
        fuzzer.args([
            "--checks",
            "not_a_server_error,response_schema_conformance,content_type_conformance,status_code_conformance",
        ]);
        fuzzer.args(["--max-examples", "15", "--suppress-health-check", "all"]).args(choice.split(' '));
        let run =
            Run::from(fuzzer.args(["--header", &format!("Authorization: Bearer {ADMIN_TOKEN}")]).output().unwrap())
                .exits(0);
        assert!(!run.stdout.contains("Unresolvable"), "{}", run.stdout);
        println!("{}", run.stdout.lines().rfind(|line| line.contains(" generated")).unwrap());
    }
    server.operate("check").exits(0);
}
