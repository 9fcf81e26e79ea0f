//! Replicas, outages and full disks.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use crate::harness::*;

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn with_the_database_or_storage_stopped_or_frozen_it_answers_503_and_then_recovers() {
    let mut services = Services::start();
    let mut server = Server::unstarted(&services.stores(1));
    server.restart(&[]);
    let mut takes = 0..;
    let mut assert_outage = |part: &str| {
        let zip = zip_of(&[("SKILL.md", &format!("Take {}.", takes.next().unwrap()))]);
        let publish = server.request(Method::POST, "/v1/skills?name=notes").bearer_auth(ADMIN_TOKEN).body(zip);
        for request in [publish, server.request(Method::GET, "/readyz")] {
            let reply = request.send().unwrap();
            assert_eq!((reply.status().as_u16(), reply.headers().contains_key("retry-after")), (503, true));
            assert!(reply.text().unwrap().contains(part));
        }
        assert_eq!(server.request(Method::GET, "/healthz").send().unwrap().status(), 200);
        let metrics = server.request(Method::GET, "/metrics").send().unwrap().text().unwrap();
        assert_eq!(metrics.contains("registry_database_up 0"), part == "database");
        assert_eq!(metrics.contains("registry_database_up 1"), part != "database");
    };
    let assert_recovery = |number: u32| {
        eventually(|| server.request(Method::GET, "/readyz").send().unwrap().error_for_status().ok());
        server.admin().publish("notes", &format!("{number}.0.0"), "");
    };
    services.stop_postgres();
    assert_outage("database");
    services.start_postgres();
    assert_recovery(1);
    services.stop_s3();
    assert_outage("storage");
    services.start_s3();
    assert_recovery(2);
    for (number, part, processes) in
        [(3, "database", services.postgres_processes()), (4, "storage", vec![services.s3_process()])]
    {
        signal("STOP", processes.clone());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| assert_outage(part)));
        signal("CONT", processes);
        outcome.unwrap();
        assert_recovery(number);
    }
    server.operate("check").exits(0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn two_seconds_after_a_change_no_replica_serves_what_was_before_it() {
    let services = Services::start();
    let mut server = Server::unstarted(&services.stores(2));
    server.restart(&["--no-rate-limit"]);
    assert_eq!(server.running.len(), 2);
    let admin = server.admin();
    for name in ["revoked", "closed", "secret"] {
        admin.publish(name, "1.0.0", "");
    }
    admin.ok("owner private secret");
    let token = admin.ok("token create reader --json").json();
    let client = http();
    let statuses = |replica: &Replica| {
        [("revoked", None), ("closed", None), ("secret", token["secret"].as_str())].map(|(name, token)| {
            let request = client.get(format!("{}/v1/skills/{name}/1.0.0/archive", replica.url));
            token.iter().fold(request, |request, token| request.bearer_auth(token)).send().unwrap().status().as_u16()
        })
    };
    for replica in &server.running {
        assert_eq!(statuses(replica), [200; 3]);
    }

    // Behind both servers' backs, so that only the lifetime of a cached reply can be what ends it.
    let change = format!(
        "UPDATE versions SET state = 'revoked' WHERE skill = 'revoked'; UPDATE skills SET private = true WHERE name = 'closed';
         UPDATE tokens SET kind = 'revoked' WHERE id = '{}'",
        token["id"].as_str().unwrap()
    );
    assert!(
        Command::new("psql")
            .args([server.store("REGISTRY_DATABASE_URL").unwrap(), "-qc", &change])
            .status()
            .unwrap()
            .success()
    );
    sleep(Duration::from_secs(2));
    for replica in &server.running {
        assert_eq!(statuses(replica), [410, 404, 401]);
    }

    let (crowd, mut seen) = (Crowd::start(std::slice::from_ref(&server.url)), 0);
    crowd.wait_for_more();
    for _ in 0..100 {
        let size = server.get("/v1/log/head")["checkpoint"].as_str().unwrap().lines().nth(1).unwrap().parse().unwrap();
        assert!(size >= std::mem::replace(&mut seen, size));
    }
    server.assert_keeps(&crowd.stop());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn downloads_go_to_storage_only_for_a_client_that_was_told_of_it() {
    let services = Services::start();
    let mut server = Server::unstarted(&services.stores(1));
    server.restart(&["--redirect-downloads"]);
    server.admin().publish("notes", "1.0.0", "");
    let reply = server.request(Method::GET, "/v1/skills/notes/1.0.0/archive").send().unwrap();
    let link = reply.headers()["location"].to_str().unwrap();
    assert!(reply.status() == 307 && link.starts_with(&services.s3_url()) && link.contains("X-Amz-Expires=60&"));
    assert_eq!(http().get(link).send().unwrap().status(), 200);

    let served = || {
        server
            .request(Method::GET, "/metrics")
            .send()
            .unwrap()
            .text()
            .unwrap()
            .contains(r#"archive",method="GET",status="200""#)
    };
    server.reader().run_with(&[("REGISTRY_DOWNLOADS_FROM", &services.s3_url())], "install notes").exits(0);
    assert!(!served());
    server.reader().ok("install notes");
    assert!(served());
}

#[test]
#[ignore = "needs unshare and nsenter, and the right to make a namespace"]
fn a_full_disk_is_named_on_both_sides_and_nothing_is_lost() {
    let user = User::new();
    let disk = user.path("disk").display().to_string();
    let mount = format!("mkdir {disk} && mount -t tmpfs -o size=16m tmpfs {disk} && echo && exec sleep 600");
    let mut holder =
        Running(user.program("unshare").args(["-rm", "sh", "-c", &mount]).stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(holder.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let inside = |program: &str| {
        let mut command = user.program("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--target", &holder.0.id().to_string()]);
        command.args(["env", "-C", &disk, program]);
        command
    };
    let run = |program: &str, line: &str| Run::from(inside(program).args(line.split(' ')).output().unwrap());
    let (client, server) = (env!("CARGO_BIN_EXE_registry"), env!("CARGO_BIN_EXE_registry-server"));
    let replica = Replica::start(inside(server), &[]);
    user.ok(&format!("login {} --token {ADMIN_TOKEN} --key {}", replica.url, replica.key));
    user.publish("notes", "1.0.0", "");
    run(client, "install notes").exits(0);
    user.publish("notes", "1.1.0", "");

    let (first_url, unused) = (replica.url.clone(), registry_protocol::Hash::of("unused"));
    let unused = format!("registry-data/archives/sha256/{unused:.2}/{unused}.zip");
    run("install", &format!("-D /dev/null {unused}")).exits(0);
    run("dd", "if=/dev/zero of=filler bs=4k").exits(1);
    user.draft("notes", "1.2.0", "");
    user.run("publish src/notes").exits(1).says("the registry's disk is full");
    user.run("team create acme").exits(1).says("the registry's disk is full");
    run(client, "update").exits(1).says("No space left on device").says("free some space");
    assert_eq!(run(client, "list --json").json()[0]["installed"], Value::from("1.0.0"));

    drop(replica);
    let refill = || run("dd", "if=/dev/zero of=filler bs=4k oflag=append conv=notrunc").exits(1);
    for line in ["key", "check", &format!("backup {}", user.path("backup").display())] {
        refill();
        run(server, line).exits(0);
    }
    refill();
    let replica = Replica::start(inside(server), &[]);
    user.ok(&format!("login {} --token {ADMIN_TOKEN} --key {}", replica.url, replica.key));
    run(server, "gc --min-age 0s").exits(0).says("Deleted 1 ");

    run("rm", "filler").exits(0);
    user.ok(&format!("trust remove {first_url}"));
    user.ok("publish src/notes");
    run(client, "update").exits(0).says("1.0.0 -> 1.2.0");
    run(server, "check").exits(0);
}
