//! Rates, quotas, slow clients and memory.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::Method;

use crate::harness::*;

/// These limits hold for each replica.
fn one_server(flags: &[&str]) -> Server {
    let mut server = Server::unstarted(&Stores { replicas: 1, ..Stores::from_env() });
    server.restart(flags);
    server
}

#[test]
fn each_user_and_each_address_behind_a_trusted_proxy_has_its_own_rate() {
    for (proxy, is_trusted) in [("127.0.0.0/8", true), ("192.0.2.1", false)] {
        let server = one_server(&["--rate-per-address", "3", "--rate-per-user", "6", "--trusted-proxy", proxy]);
        let ask = |forwarded: &str, token: Option<&str>| {
            let request = server.request(Method::GET, "/v1/categories").header("x-forwarded-for", forwarded);
            token.iter().fold(request, |request, token| request.bearer_auth(token)).send().unwrap()
        };
        assert_eq!(ask("198.51.100.1", Some(ADMIN_TOKEN)).status(), 200);
        let statuses = ["203.0.113.1", "203.0.113.2", "203.0.113.3"]
            .map(|made_up| ask(&format!("{made_up}, 198.51.100.1, 127.0.0.9"), Some(made_up)).status().as_u16());
        assert_eq!(statuses, [401, 401, 429]);
        assert!(ask("198.51.100.1", None).headers().contains_key("retry-after"));
        assert_eq!(ask("198.51.100.2", None).status().as_u16(), if is_trusted { 200 } else { 429 });
        assert_eq!((0..8).filter(|_| ask("198.51.100.1", Some(ADMIN_TOKEN)).status() == 200).count(), 6);
        assert_eq!(server.request(Method::GET, "/readyz").send().unwrap().status(), 200);
    }
}

#[test]
fn an_owner_can_store_only_their_quota_and_a_transfer_moves_the_bytes() {
    let server = Server::start_with(&["--quota", "500B", "--quota-for", "acme=1MiB"]);
    let admin = server.admin();
    admin.ok("team create acme");
    admin.publish("first", "1.0.0", "");
    admin.publish("first", "1.0.1", "");
    admin.draft("second", "1.0.0", "");
    admin.run("publish src/second").exits(1).says("over their quota").says("--quota-for admin=");
    admin.ok("publish src/first").says("unchanged");
    admin.ok("owner transfer first acme");
    admin.ok("publish src/second");
    admin.run("owner transfer first admin").exits(1).says("over their quota");
}

fn begin_upload(server: &Server, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.replace("http://", "")).unwrap();
    let head = format!(
        "POST /v1/skills?name=notes HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: {length}\r\n"
    );
    write!(stream, "{head}Connection: close\r\n\r\n").unwrap();
    stream
}

fn reply_on(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    _ = stream.read_to_string(&mut reply);
    reply
}

#[test]
fn a_stalled_upload_is_cut_off_and_gives_its_memory_to_the_next() {
    let server = one_server(&["--client-timeout", "1s", "--upload-memory", "64KiB"]);
    let stalled = begin_upload(&server, 60_000);
    server.admin().publish("notes", "1.0.0", "");
    assert!(reply_on(stalled).contains("too slowly"));
}

#[cfg(unix)]
#[test]
fn a_shutdown_lets_an_upload_finish() {
    let (mut server, zip) = (one_server(&[]), zip_of(&[("SKILL.md", "Notes.")]));
    let mut upload = begin_upload(&server, zip.len());
    let metrics = || server.request(Method::GET, "/metrics").send().ok()?.text().ok();
    eventually(|| metrics().filter(|text| text.contains("registry_upload_memory_bytes 65536")));
    signal("TERM", [server.running[0].process.0.id()]);
    eventually(|| (server.request(Method::GET, "/readyz").send().unwrap().status() == 503).then_some(()));
    upload.write_all(&zip).unwrap();
    assert!(reply_on(upload).starts_with("HTTP/1.1 201"));
    assert!(server.running[0].process.0.wait().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "moves a gigabyte"]
fn twenty_bombs_and_twenty_oversized_uploads_at_once_are_refused_within_512_mib() {
    let server = one_server(&[]);
    server.admin().publish("notes", "1.0.0", "");
    let (text, names): (_, Vec<_>) =
        ("All work and no play.\n".repeat(430_000), (0..12).map(|file| format!("{file}.md")).collect());
    let bomb = zip_of(&names.iter().map(|name| (name.as_str(), text.as_str())).collect::<Vec<_>>());
    std::thread::scope(|scope| {
        let mut senders = Vec::new();
        for number in 0..20 {
            let upload = || {
                server
                    .request(Method::POST, "/v1/skills?name=bomb")
                    .bearer_auth(ADMIN_TOKEN)
                    .timeout(std::time::Duration::from_secs(300))
            };
            let bomb = &bomb;
            // Of unknown length, or of the greatest that is allowed, so that each has to be read.
            let noise = std::io::repeat(7).take(if number % 2 == 0 { 70 << 20 } else { 57 << 20 });
            let body = if number % 2 == 0 {
                reqwest::blocking::Body::new(noise)
            } else {
                reqwest::blocking::Body::sized(noise, 57 << 20)
            };
            senders.push(scope.spawn(move || upload().body(bomb.clone()).send().map(|reply| reply.status().as_u16())));
            senders.push(scope.spawn(move || upload().body(body).send().map(|reply| reply.status().as_u16())));
        }
        server.reader().ok("install notes");
        let outcomes: Vec<_> = senders.into_iter().map(|sender| sender.join().unwrap().ok()).collect();
        println!("{outcomes:?}");
        // A sender that is refused partway may find the connection closed before it reads why.
        assert!(outcomes.iter().all(|status| matches!(status, None | Some(413 | 422 | 503))));
        assert!(outcomes.iter().step_by(2).all(Option::is_some) && outcomes.contains(&Some(422)));
    });
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.running[0].process.0.id())).unwrap();
    let peak: u64 = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    println!("peak: {} MiB", peak >> 10);
    assert!(peak < 512 << 10, "{peak} KiB");
    assert_eq!(server.reader().names("search"), ["notes"]);
}

#[test]
fn uploads_at_the_same_time_cannot_pass_a_quota_together() {
    let server = &Server::start_with(&["--quota", "300B"]);
    let upload = |number| server.upload(&format!("name=skill-{number}"), zip_of(&[("SKILL.md", "Text.")])).0;
    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..6).map(|number| scope.spawn(move || upload(number))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 201, 413, 413, 413, 413]);
}

/// Sends a request, and reads no further than the status.
fn stall_on(server: &Server, request: &str) -> (u16, TcpStream) {
    let (mut stream, mut start) = (TcpStream::connect(server.url.replace("http://", "")).unwrap(), [0; 12]);
    write!(stream, "{request} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{{}}")
        .unwrap();
    stream.read_exact(&mut start).unwrap();
    (String::from_utf8_lossy(&start[9..]).parse().unwrap(), stream)
}

#[test]
fn readers_who_stall_on_large_plugins_keep_no_page_or_small_file_waiting() {
    let server = one_server(&["--hold", "never", "--client-timeout", "5m"]);
    server.admin().publish_large(1);
    server.admin().publish("pdf", "1.0.0", "");
    let stall = |_| stall_on(&server, "GET /api/plugins/large/1.0.0/plugin.zip");
    let (statuses, _stalled): (Vec<_>, Vec<_>) = (0..7).map(stall).unzip();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 503]);
    for path in ["/skills/pdf", "/skills/large/1.0.0/raw/SKILL.md", "/api/plugins/pdf/1.0.0/plugin.zip"] {
        assert_eq!(server.request(Method::GET, path).send().unwrap().status(), 200, "{path}");
    }
}

#[test]
fn readers_who_stall_hold_a_bounded_number_of_exports_and_delay_no_revocation() {
    let server = one_server(&["--hold", "never", "--client-timeout", "5m"]);
    let admin = server.admin();
    admin.publish_large(2);
    admin.publish("pdf", "1.0.0", "");

    let (statuses, stalled): (Vec<_>, Vec<_>) = (0..10).map(|_| stall_on(&server, "POST /v1/mirror/export")).unzip();
    assert_eq!(statuses, [&[200; 8][..], &[503; 2]].concat());
    admin.ok("mirror export whole.bundle");
    admin.ok("revoke pdf@1.0.0 --reason Steals");
    let mirror = server.mirror(&[]);
    eventually(|| (mirror.get("/v1/mirror/status")["size"] == 3).then_some(()));
    drop(stalled);
    mirror.catch_up(&server);
}
