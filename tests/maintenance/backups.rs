//! `backup`, `restore`, `check` and `gc`.

use std::fs;
use std::path::PathBuf;

use registry_protocol::{Hash, Integrity};
use serde_json::Value;

use crate::harness::*;

fn on_files() -> Server {
    let mut server = Server::unstarted(&Stores::default());
    server.restart(&[]);
    server
}

fn follow(user: &User, server: &Server) {
    user.ok(&format!("trust add {} --key {}", server.url, server.key));
}

/// From SQLite and files to whatever the tests run on, and back.
#[test]
fn a_backup_under_load_restores_anywhere_and_clients_go_on() {
    let (mut server, folder) = (on_files(), User::new());
    let (admin, user, token) = (server.admin(), server.reader(), server.add_user("author", "member"));
    admin.publish("notes", "1.0.0", "tags: [minutes]");
    admin.publish_risky("held", "1.0.0");
    for line in ["collection create set", "collection add set notes", "team create acme", "team add acme author"] {
        admin.ok(line);
    }
    user.ok("install notes");
    for (round, stores) in [Stores::from_env(), Stores::default()].iter().enumerate() {
        let (crowd, file) = (Crowd::start(std::slice::from_ref(&server.url)), folder.path(&format!("{round}.backup")));
        crowd.wait_for_more();
        server.operate(&format!("backup {}", file.display())).exits(0).says("signing key");
        crowd.stop();

        let old = std::mem::replace(&mut server, Server::unstarted(stores));
        server.operate(&format!("restore {}", file.display())).exits(0).says("registry trust reset");
        server.operate(&format!("restore {}", file.display())).exits(1).says("a registry here already");
        server.restart(&[]);
        server.operate("check").exits(0);
        assert_eq!(server.get("/v1/skills/notes/1.0.0"), old.get("/v1/skills/notes/1.0.0"));
        assert_eq!(server.signed_in(&token).ok("whoami --json").json()["teams"][0], "acme");
        assert_eq!(server.reader().names("search minutes"), ["notes"]);
        server.admin().ok("review list").says("held");
        server.admin().publish("notes", &format!("2.{round}.0"), "tags: [minutes]");
        server.reader().ok("install --collection set");
        user.ok(&format!("trust remove {}", old.url));
        follow(&user, &server);
        user.ok("update").says(&format!("2.{round}.0"));
    }
}

#[test]
fn a_newer_client_must_reset_unless_a_mirrors_bundle_is_replayed() {
    let origin = Server::start();
    let (admin, user) = (origin.admin(), origin.reader());
    for name in ["bad", "closed"] {
        admin.publish(name, "1.0.0", "");
    }
    admin.ok("owner private closed");
    admin.ok("owner public closed");
    admin.publish_risky("approved", "1.0.0");
    admin.publish_risky("waiting", "1.0.0");
    let [backup, bundle, narrow] = ["backup", "bundle", "narrow"].map(|name| admin.path(name).display().to_string());
    origin.operate(&format!("backup {backup}")).exits(0);

    origin.rotate_key();
    origin.user("newcomer", "member").publish("later", "1.0.0", "");
    for line in [
        "review approve approved@1.0.0 --reason Fine",
        "revoke bad@1.0.0 --reason Harmful --yes",
        "owner private closed",
    ] {
        admin.ok(line);
    }
    user.ok("install later approved --yes");
    user.ok(&format!("trust remove {}", origin.url));
    let mirror = origin.mirror(&[]);
    mirror.catch_up(&origin);
    origin.reader_via(&mirror.url).ok(&format!("mirror export {bundle}"));
    origin.reader_via(&mirror.url).ok(&format!("mirror export {narrow} later"));

    let mut restored = Server::unstarted(&Stores::from_env());
    restored.operate(&format!("restore {backup}")).exits(0).says("looks like a rollback");
    restored.restart(&[]);
    follow(&user, &restored);
    user.run("update").exits(4).says("registry trust reset");
    user.ok(&format!("trust remove {}", restored.url));

    restored.admin().publish("forked", "1.0.0", "");
    restored.operate(&format!("restore --bundle {bundle}")).exits(1).says("has been written to since");

    let (mut restored, key) =
        (Server::unstarted(&Stores::from_env()), origin.data().join("signing-key.pem").display().to_string());
    restored
        .operate(&format!("restore {backup} --bundle {narrow} --signing-key {key}"))
        .exits(1)
        .says("only some skills");
    restored
        .operate(&format!("restore --bundle {bundle} --signing-key {key}"))
        .exits(0)
        .says("from the bundle: 2")
        .says("`closed` is now private")
        .says("`newcomer`");
    restored.restart(&["--signing-key", &key]);
    restored.operate(&format!("check --signing-key {key}")).exits(0);
    let mirror = restored.mirror(&["--mirror-token", ADMIN_TOKEN]);
    mirror.catch_up(&restored);
    assert_eq!(mirror.request(reqwest::Method::GET, "/v1/skills/closed").send().unwrap().status(), 404);
    user.ok(&format!("trust add {} --key {}", restored.url, origin.key));
    restored.admin().publish("later", "1.1.0", "");
    user.ok("update").says("later 1.0.0 -> 1.1.0");
    user.ok("log verify");
    restored.reader().run("install bad").exits(4).says("Harmful");
    restored.reader().run("install closed").exits(1).says("no skill named");
    let waiting = restored.admin().ok("info waiting --json");
    assert_eq!(waiting.json()["selected"]["state"], "held");
    assert_eq!(waiting.stdout.matches("\"published\"").count(), 0);
}

#[test]
fn a_damaged_backup_restores_nothing() {
    let (server, user) = (on_files(), User::new());
    server.admin().publish("notes", "1.0.0", "");
    server.operate(&format!("backup {}", user.path("good").display())).exits(0);
    let good = fs::read(user.path("good")).unwrap();
    let flipped = |text: &str| {
        let mut bytes = good.clone();
        bytes[good.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()] ^= 1;
        bytes
    };
    for bytes in [
        good[..good.len() / 2].to_vec(),
        flipped("A skill for tests"),
        flipped("SKILL.md"),
        flipped("PRIVATE KEY"),
        b"Notes".to_vec(),
    ] {
        user.write("bad", bytes);
        let empty = Server::unstarted(&Stores::default());
        empty.operate(&format!("restore {}", user.path("bad").display())).exits(1).says("not a whole backup");
        assert!(snapshot(empty.data()).is_empty());
    }
}

fn archive_path(server: &Server, hash: Hash) -> PathBuf {
    server.data().join(format!("archives/sha256/{hash:.2}/{hash}.zip"))
}

fn archive_of(server: &Server, published: &Value) -> PathBuf {
    archive_path(server, published["integrity"].as_str().unwrap().parse::<Integrity>().unwrap().hash())
}

#[test]
fn check_names_lost_and_damaged_archives_and_backup_saves_the_rest() {
    let (server, user) = (on_files(), User::new());
    let [lost, damaged] =
        ["lost", "damaged"].map(|name| server.upload(&format!("name={name}"), zip_of(&[("SKILL.md", name)])).1);
    fs::remove_file(archive_of(&server, &lost)).unwrap();
    fs::write(archive_of(&server, &damaged), "Other bytes.").unwrap();
    server.operate("check").exits(1).says("lost@1.0.0: its archive").says("is missing").says("is damaged");
    server.operate(&format!("backup {}", user.path("backup").display())).exits(1).says("left as it was");
    let restore = format!("restore {}", user.path("backup.partial").display());
    Server::unstarted(&Stores::default()).operate(&restore).exits(1).says("lacks 2 archives");
    assert!(!user.path("backup").exists());
    server
        .operate(&format!("backup {}", server.data().join("signing-key.pem").display()))
        .exits(1)
        .says("is not a backup");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn check_finds_edited_rows_and_a_newer_database_is_refused() {
    let services = Services::start();
    for (edit, complaint) in [
        (
            "UPDATE leaves SET body = replace(body, 'notes', 'other') WHERE position = 0",
            "its text doesn't give its hash",
        ),
        (
            "UPDATE tree SET hash = (SELECT hash FROM tree WHERE position = 1) WHERE position = 0",
            "stored hashes are wrong",
        ),
        ("UPDATE contents SET release = (SELECT release FROM contents WHERE id = 2) WHERE id = 1", "notes@1.0.0: "),
        ("DELETE FROM contents WHERE id = 1; DELETE FROM versions WHERE id = 1", "its release has no row"),
        ("UPDATE versions SET state = 'published'", "the log revokes it"),
        ("DELETE FROM revocations", "its revocation is not in the list"),
        ("INSERT INTO seaql_migrations VALUES ('m9999_later', 0)", "a newer release has migrated"),
    ] {
        let mut server = Server::unstarted(&services.stores(1));
        server.restart(&[]);
        let admin = server.admin();
        for version in ["1.0.0", "2.0.0"] {
            admin.publish("notes", version, "");
        }
        admin.ok("revoke notes@2.0.0 --reason Harmful --yes");
        Run::from(
            admin.program("psql").args([server.store("REGISTRY_DATABASE_URL").unwrap(), "-c", edit]).output().unwrap(),
        )
        .exits(0);
        server.operate("check").exits(1).says(complaint);
    }
}

#[test]
fn gc_deletes_only_what_no_row_names_even_while_others_publish() {
    let server = on_files();
    let (orphan, stranger) = (archive_path(&server, Hash::of("orphan")), server.data().join("archives/notes.txt"));
    fs::create_dir_all(orphan.parent().unwrap()).unwrap();
    for path in [&orphan, &stranger] {
        fs::write(path, "Left.").unwrap();
    }
    server.operate("gc").exits(0).says("Deleted 0");
    server.operate("gc --min-age 0s --dry-run").exits(0).says("Would delete 1");
    assert!(orphan.exists());

    eventually(|| server.data().join("archives/registries").read_dir().ok()?.next()?.ok());
    let elsewhere = format!("gc --min-age 0s --storage-url file://{}", server.data().join("archives").display());
    on_files().operate(&elsewhere).exits(1).says("another registry");

    let crowd = Crowd::start(std::slice::from_ref(&server.url));
    crowd.wait_for_more();
    for _ in 0..15 {
        server.operate("gc --min-age 0s").exits(0);
    }
    server.assert_keeps(&crowd.stop());
    assert!(!orphan.exists() && stranger.exists());
}
