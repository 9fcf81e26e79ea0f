//! `kill -9`, of the server and of the client, at seeded moments.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::harness::*;

const KILLS: usize = 50;

/// `between` is called after each kill, with its number.
fn kill_under_load(mut server: Server, replicas: usize, mut between: impl FnMut(usize)) {
    let addresses: Vec<_> = (0..replicas).map(|_| format!("127.0.0.1:{}", quiet_port())).collect();
    let start = |which: usize| Some(Replica::start(server.command(), &["--listen", &addresses[which]]));
    let mut running: Vec<_> = (0..replicas).map(start).collect();
    let crowd = Crowd::start(&addresses.iter().map(|address| format!("http://{address}")).collect::<Vec<_>>());
    for (kill, delay) in seeded("server", 150_000).take(KILLS).enumerate() {
        crowd.wait_for_more();
        sleep(Duration::from_micros(delay));
        running[kill % replicas] = None;
        between(kill);
        running[kill % replicas] = start(kill % replicas);
    }
    let acknowledged = crowd.stop();
    drop(running);
    server.restart(&[]);
    server.assert_keeps(&acknowledged);
    server.reader().ok("log verify");
    println!(
        "{} versions were acknowledged; {}",
        acknowledged.len(),
        server.operate("gc --min-age 0s").exits(0).stdout
    );
    server.operate("check").exits(0);
}

#[test]
#[ignore = "takes a minute"]
fn killing_the_server_on_sqlite_loses_nothing() {
    kill_under_load(Server::unstarted(&Stores::default()), 1, |_| {});
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn killing_replicas_their_database_and_their_storage_loses_nothing() {
    let mut services = Services::start();
    kill_under_load(Server::unstarted(&services.stores(1)), 2, |kill| match kill % 15 {
        4 => {
            services.stop_postgres();
            services.start_postgres();
        }
        11 => {
            services.stop_s3();
            services.start_s3();
        }
        _ => {}
    });
}

fn files(user: &User, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    snapshot(&user.path(folder)).into_iter().filter(|(path, _)| !path.starts_with(".clawhub")).collect()
}

#[test]
#[ignore = "takes a minute"]
fn killing_the_client_leaves_the_old_version_or_the_new_and_the_next_run_recovers() {
    let server = Server::start();
    let (author, mut versions) = (server.admin(), vec![BTreeMap::new()]);
    for version in ["1.0.0", "1.1.0"] {
        for file in 0..150 {
            author.write(&format!("src/notes/parts/{file}.md"), format!("Part {file} of {version}."));
        }
        author.publish("notes", version, "");
        versions.push(files(&author, "src/notes"));
    }
    assert!(versions[1].len() > 150 && versions[1] != versions[2]);
    let prepare = |is_update: bool| {
        let user = server.reader();
        if is_update {
            user.ok("install notes@1.0.0");
            user.edit_json("skills.lock", |lock| lock["skills"]["notes"]["range"] = "^1".into());
        }
        (user, if is_update { "update" } else { "install notes" })
    };
    let durations = [false, true].map(prepare).map(|(user, line)| (Instant::now(), user.ok(line)).0.elapsed());
    let mut outcomes = BTreeMap::<_, usize>::new();
    for (kill, share) in seeded("client", 1000).take(100 * KILLS).enumerate() {
        let ((user, line), is_update) = (prepare(kill % 2 == 1), kill % 2);
        let mut client = Running(user.command(line).stdout(Stdio::null()).spawn().unwrap());
        // The later part of a run is where it writes.
        sleep(durations[is_update].mul_f64(0.4 + share as f64 / 1500.0) / (1 + kill as u32 / 100));
        if let Some(status) = client.0.try_wait().unwrap() {
            assert!(status.success(), "`{line}` failed before it could be killed");
            continue;
        }
        drop(client);
        let left = files(&user, "skills/notes");
        assert!(left == versions[is_update] || left == versions[2], "kill {kill} left a mixture");
        let was_writing =
            snapshot(&user.path("")).keys().any(|path| path.to_string_lossy().starts_with(".registry-staging"));
        *outcomes
            .entry((
                line,
                if was_writing {
                    "while writing"
                } else if left == versions[2] {
                    "after"
                } else {
                    "before"
                },
            ))
            .or_default() += 1;

        user.ok(line);
        user.ok("verify");
        assert!(files(&user, "skills/notes") == versions[2]);
        assert!(!snapshot(&user.path("")).keys().any(|path| path.to_string_lossy().starts_with(".registry-staging")));
        if outcomes.values().sum::<usize>() == KILLS {
            break;
        }
    }
    println!("{outcomes:?}");
    assert_eq!(outcomes.values().sum::<usize>(), KILLS, "too few runs lasted until their kill");
}
