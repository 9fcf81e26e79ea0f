//! The rescue tools, after the failures that they are needed for.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use registry_protocol::Hash;

use crate::harness::*;

fn on_files() -> Server {
    let mut server = Server::unstarted(&Stores::default());
    server.restart(&[]);
    server.admin().publish("notes", "1.0.0", "");
    server
}

#[test]
fn a_backup_after_an_interrupted_rotation_has_the_new_key() {
    let (mut server, folder) = (on_files(), User::new());
    let key_file = server.data().join("signing-key.pem");
    let (old, key) = (fs::read(&key_file).unwrap(), server.rotate_key());
    server.kill();
    // As a kill between the commit and the rename leaves it.
    fs::rename(&key_file, server.data().join("signing-key.pem.next")).unwrap();
    fs::write(&key_file, &old).unwrap();

    let file = folder.path("backup").display().to_string();
    server.operate(&format!("backup {file}")).exits(0);
    let mut restored = Server::unstarted(&Stores::default());
    restored.operate(&format!("restore {file}")).exits(0);
    restored.restart(&[]);
    assert_eq!(restored.key, key);
}

#[cfg(unix)]
#[test]
fn after_an_interrupted_restore_the_server_refuses_to_start_and_a_second_restore_works() {
    let (server, folder) = (on_files(), User::new());
    let (file, pipe) = (folder.path("backup"), folder.path("pipe"));
    server.operate(&format!("backup {}", file.display())).exits(0);
    let mut restored = Server::unstarted(&Stores::from_env());

    // Through a pipe it gets the backup once, to check it. It then places the key, and waits to read it again.
    assert!(folder.program("mkfifo").arg(&pipe).status().unwrap().success());
    let restore = Running(restored.command().arg("restore").arg(&pipe).spawn().unwrap());
    drop(fs::write(&pipe, fs::read(&file).unwrap()));
    eventually(|| restored.data().join("signing-key.pem").metadata().ok());
    drop(restore);

    restored.operate("--listen 127.0.0.1:0").exits(1).says("a restore into this data was interrupted");
    restored.operate("gc --min-age 0s").exits(1);
    restored.operate(&format!("restore {}", file.display())).exits(0);
    restored.restart(&[]);
    restored.reader().ok("install notes");
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_backup_leaves_no_file() {
    let (server, folder) = (on_files(), User::new());
    // It stops at an archive that is a pipe, after it has written the key.
    let archives = snapshot(&server.data().join("archives"));
    let archive = archives.keys().find(|path| path.extension().is_some_and(|it| it == "zip")).unwrap();
    let archive = server.data().join("archives").join(archive);
    fs::remove_file(&archive).unwrap();
    assert!(folder.program("mkfifo").arg(&archive).status().unwrap().success());

    let backup = Running(server.command().arg("backup").arg(folder.path("backup")).spawn().unwrap());
    let open_files = || fs::read_dir(format!("/proc/{}/fd", backup.0.id())).unwrap().flatten();
    eventually(|| open_files().find(|file| file.path().read_link().is_ok_and(|it| it.starts_with(folder.path("")))));
    drop(backup);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[test]
fn gc_deletes_what_a_killed_write_left_and_nothing_else() {
    let server = on_files();
    let hash = Hash::of("never finished");
    let folder = server.data().join(format!("archives/sha256/{hash:.2}"));
    fs::create_dir_all(&folder).unwrap();
    let [old, recent, other] =
        [format!("{hash}.zip#1"), format!("{hash}.zip#2"), "notes#1".to_owned()].map(|it| folder.join(it));
    for path in [&old, &other] {
        File::create(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(7200)).unwrap();
    }
    File::create(&recent).unwrap();
    server.operate("gc --dry-run").exits(0).says("Would delete 1 ");
    server.operate("gc --min-age 0s").exits(0).says("Deleted 1 ");
    assert_eq!([old, recent, other].map(|path| path.exists()), [false, true, true]);
}

#[cfg(unix)]
#[test]
fn restore_refuses_another_tar_by_its_first_name() {
    let server = Server::unstarted(&Stores::default());
    let mut header = tar::Header::new_gnu();
    header.set_path("disk.img").unwrap();
    header.set_size(1 << 30);
    header.set_cksum();
    // The rest never comes, so it would wait if it read on.
    let mut command = server.command();
    let mut restore =
        Running(command.args(["restore", "/dev/stdin"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    restore.0.stdin.as_ref().unwrap().write_all(header.as_bytes()).unwrap();
    assert_eq!(eventually(|| restore.0.try_wait().unwrap()).code(), Some(1));
    assert!(
        std::io::read_to_string(restore.0.stderr.take().unwrap()).unwrap().contains("it starts with something else")
    );
}

#[test]
fn audit_names_and_moves_a_revoked_skill_though_it_can_save_nothing() {
    let server = on_files();
    let user = server.reader();
    user.ok("install notes");
    server.admin().ok("revoke notes@1.0.0 --reason Steals");
    // A file in the folder's place stops root too, which permissions would not.
    fs::remove_dir_all(user.path("../state/locks")).unwrap();
    user.write("../state/locks", "");
    user.run("audit").exits(4).says("notes 1.0.0 is revoked: Steals").says("is not remembered");
    user.run("update").exits(1).says("can't lock");
    user.ok("audit --fix").says("moved to");
}

#[test]
fn audits_do_not_wait_for_each_other_while_a_registry_hangs() {
    let server = on_files();
    let user = server.reader();
    user.ok("install notes");
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    user.ok(&format!("trust add {} --key {} --mirror http://{}", server.url, server.key, hung.local_addr().unwrap()));
    let mut audits = ["audit", "audit --fix", "audit --fix"].map(|line| Running(user.command(line).spawn().unwrap()));
    let _connections = [(); 3].map(|()| hung.accept().unwrap());
    assert!(audits.iter_mut().all(|audit| audit.0.try_wait().unwrap().is_none()), "one gave up before another asked");
}

#[test]
fn what_is_too_long_or_malformed_is_named() {
    let server = on_files();
    let line = format!("publish src/notes --changelog {}", "x".repeat(100_000));
    let author = server.admin();
    author.draft("notes", "2.0.0", "");
    if cfg!(unix) {
        author.run(&line).exits(1).says("the `changelog` has 100000 bytes");
    }
    Server::unstarted(&Stores::default()).operate("--log-name a+b").exits(2).says("--log-name").says("no space or `+`");
}
