//! A server's first start, and later ones.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::*;

#[test]
fn the_first_start_prints_a_line_that_signs_in_and_keeps_no_token() {
    let user = User::new();
    let mut command = server_command();
    let mut server =
        command.args(["--listen", "127.0.0.1:0"]).current_dir(user.path("")).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find_map(|line| Some(line.trim().strip_prefix("registry ")?.to_owned())).unwrap();
    let login = user.run(&line);
    server.kill().unwrap();
    server.wait().unwrap();
    login.exits(0).says("as admin");

    let key =
        Run::from(server_command().arg("key").arg("--data-dir").arg(user.path("registry-data")).output().unwrap());
    assert!(line.ends_with(&format!("--key {}", key.exits(0).stdout.trim_end())));
    let token = line.split(' ').nth(3).unwrap();
    assert!(token.starts_with("skr_"), "{line}");
    let stored = snapshot(&user.path("registry-data"));
    assert!(stored.contains_key(std::path::Path::new("registry.db")));
    assert!(stored.values().all(|bytes| !String::from_utf8_lossy(bytes).contains(token)));
    #[cfg(unix)]
    for secret in ["registry-data/signing-key.pem", "../state/tokens.json"] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&user.path(secret).metadata().unwrap()) & 0o777, 0o600);
    }
}

#[test]
fn an_acknowledged_publish_survives_a_kill() {
    let mut server = Server::start();
    let key = server.key.clone();
    server.admin().publish("pdf", "1.0.0", "");
    server.restart(&[]);
    assert_eq!(server.key, key);
    server.reader().ok("install pdf");
}

#[test]
fn a_start_that_cannot_work_names_the_cause() {
    let (server, other) = (Server::start(), Server::start());
    let refused = |flags: &[&str]| Run::from(server.command().args(flags).output().unwrap()).exits(1);
    refused(&["--listen", server.url.trim_start_matches("http://")]).says("can't listen");
    refused(&["key", "--signing-key", other.data().join("signing-key.pem").to_str().unwrap()])
        .says("belongs to the key");
    refused(&["key", "--storage-url", "ftp://files.example.com"]).says("s3://BUCKET");
    refused(&["--listen", "127.0.0.1:0", "--admin-token", "hunter2"]).says("fewer than 16 characters");
    Run::from(server.command().args(["key", "--public-url", "https://example.com/skills?x"]).output().unwrap())
        .exits(2)
        .says("no query");
    let mut plain = server.command();
    plain.env("AWS_ENDPOINT", &other.url).env_remove("AWS_ALLOW_HTTP").env_remove("AWS_ENDPOINT_URL");
    Run::from(plain.args(["key", "--storage-url", "s3://skills"]).output().unwrap()).exits(1).says("AWS_ALLOW_HTTP");
    let bad_url = refused(&["key", "--database-url", "postgres://user:hunter2@[bad"]).says("can't open the database");
    assert!(!bad_url.stderr.contains("hunter2"));
    let typo = server.data().join("typo");
    Run::from(server_command().args(["key", "--data-dir"]).arg(&typo).output().unwrap())
        .exits(1)
        .says("no registry here");
    assert!(!typo.exists());
    std::fs::remove_file(server.data().join("signing-key.pem")).unwrap();
    refused(&["key"]).says("newest key");
}
