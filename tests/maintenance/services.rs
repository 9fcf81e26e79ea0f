//! PostgreSQL, PgBouncer and S3, set up as they really are in production.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use reqwest::Method;

use crate::harness::*;

fn psql(url: &str, statement: &str) {
    Run::from(Command::new("psql").args([url, "-qc", statement]).output().unwrap()).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn connections_that_have_turned_read_only_are_replaced() {
    let services = Services::start();
    let (stores, mut server) = (services.stores(1), Server::unstarted(&services.stores(1)));
    server.restart(&[]);
    let (admin, cluster) = (server.admin(), stores.database.unwrap());
    let name = server.store("REGISTRY_DATABASE_URL").unwrap().rsplit('/').next().unwrap();
    // The pool connects to what is now a standby. Later connections reach a primary again, and those stay as they are.
    psql(&cluster, &format!("ALTER DATABASE {name} SET default_transaction_read_only = on"));
    psql(&cluster, &format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"));
    eventually(|| server.request(Method::GET, "/v1/skills").send().unwrap().error_for_status().ok());
    psql(&cluster, &format!("ALTER DATABASE {name} RESET default_transaction_read_only"));
    admin.publish("notes", "1.0.0", "");
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and PgBouncer"]
fn pgbouncer_works_in_session_mode_and_is_refused_in_transaction_mode() {
    let (services, folder) = (Services::start(), User::new());
    let cluster = services.stores(1).database.unwrap();
    let (behind, port) = (cluster.rsplit(':').next().unwrap(), quiet_port());
    let target = format!("host=127.0.0.1 port={behind} user=postgres dbname=postgres");
    let settings = format!(
        "[databases]\nwhole = {target} pool_mode=session\nshared = {target} pool_mode=transaction\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nauth_type = any\nunix_socket_dir =\n"
    );
    folder.write("pgbouncer.ini", settings);
    // It refuses to run as root.
    let script = r#"PATH=$PATH:/usr/sbin; [ "$(id -u)" != 0 ] || set -- -u nobody; exec pgbouncer "$@" pgbouncer.ini"#;
    let _pooler = Running(folder.program("sh").args(["-c", script]).stderr(Stdio::null()).spawn().unwrap());
    eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).ok());

    let url = |database| format!("postgres://postgres@127.0.0.1:{port}/{database}?sslpassword=never-logged");
    let mut server = Server::unstarted(&Stores::default());
    let refused = server.operate(&format!("--listen 127.0.0.1:0 --database-url {}", url("shared")));
    let refused = refused.exits(1).says("pool_mode to session").says("`sslpassword` is ignored");
    assert!(!refused.stderr.contains("never-logged"), "{}", refused.stderr);
    server.restart(&["--database-url", &url("whole")]);
    server.admin().publish("notes", "1.0.0", "");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn a_server_with_no_bucket_is_not_ready() {
    let services = Services::start();
    let mut server = Server::unstarted(&Stores { storage: Some("s3://missing".to_owned()), ..services.stores(1) });
    server.restart(&[]);
    let reply = server.request(Method::GET, "/readyz").send().unwrap();
    assert_eq!(reply.status(), 503);
    assert!(reply.text().unwrap().contains("storage"));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO, and takes 40 seconds"]
fn a_slow_download_from_s3_is_not_cut() {
    let services = Services::start();
    let mut server = Server::unstarted(&services.stores(1));
    server.restart(&["--hold", "never"]);
    server.admin().publish_large(4);
    let mut reply = server.request(Method::GET, "/v1/skills/large/1.0.0/archive").send().unwrap();
    let (size, mut read) = (reply.content_length().unwrap(), 0);
    for _ in 0..35 {
        read += std::io::copy(&mut reply.by_ref().take(300_000), &mut std::io::sink()).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    assert_eq!(read + std::io::copy(&mut reply, &mut std::io::sink()).unwrap(), size);
}

/// An address that leads to `endpoint`, but closes a connection that asks for a bulk delete.
fn without_bulk_delete(endpoint: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut storage = TcpStream::connect(endpoint.replace("http://", "")).unwrap();
            let (mut replies, mut back) = (storage.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut replies, &mut back));
            std::thread::spawn(move || {
                let mut piece = [0; 8192];
                while let Ok(length @ 1..) = client.read(&mut piece)
                    && !piece.starts_with(b"POST ")
                    && storage.write_all(&piece[..length]).is_ok()
                {}
                client.shutdown(std::net::Shutdown::Both)
            });
        }
    });
    url
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn gc_works_on_storage_that_has_no_bulk_delete() {
    let services = Services::start();
    let mut server = Server::unstarted(&services.stores(1));
    server.restart(&[]);
    server.admin().publish("notes", "1.0.0", "");
    let (prefix, hash) = (server.store("REGISTRY_STORAGE_URL").unwrap(), registry_protocol::Hash::of("unused"));
    let object = format!("{}/{}/sha256/{hash:.2}/{hash}.zip", services.s3_url(), prefix.replace("s3://", ""));
    let user = format!("tests:{}", server.store("AWS_SECRET_ACCESS_KEY").unwrap());
    let mut put = Command::new("curl");
    put.args([
        "-fsS",
        "--noproxy",
        "*",
        "-X",
        "PUT",
        "-d",
        "unused",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "-u",
        &user,
    ]);
    Run::from(put.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", &object]).output().unwrap()).exits(0);

    let (mut gc, endpoint) = (server.command(), without_bulk_delete(services.s3_url()));
    gc.args(["gc", "--min-age", "0s"]).envs(["AWS_ENDPOINT", "AWS_ENDPOINT_URL"].map(|name| (name, &endpoint)));
    Run::from(gc.output().unwrap()).exits(0).says("Deleted 1 ");
}
