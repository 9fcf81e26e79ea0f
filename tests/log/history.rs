//! Mirrors and bundles that show less of the log than the registry does.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_mirror_that_leaves_rotations_out_locks_nobody_out_of_the_registry() {
    for left_out in [2, 1] {
        let mut server = Server::start();
        server.admin().publish("old", "1.0.0", "");
        server.rotate_key();
        server.key = server.rotate_key();
        server.admin().publish("pdf", "1.0.0", "");
        let mirror = Liar::start(&server, move |exchange| {
            exchange.edit_resolved(|reply| drop(reply["log"]["rotations"].as_array_mut().unwrap().drain(..left_out)))
        });
        let user = server.reader();
        user.run_with(&[("REGISTRY_MIRROR", &mirror.url)], "install pdf").exits(0);

        server.admin().ok("revoke pdf@1.0.0 --reason Steals");
        user.ok("audit --fix").says("is revoked: Steals");
        user.ok("install old");
        // Once the whole chain is known, less of it is refused, and changes nothing.
        user.run_with(&[("REGISTRY_MIRROR", &mirror.url)], "install old").exits(4).says("forked");
        user.ok("log verify");
    }
}

/// A registry with three releases, a bundle from when it had two, and a shorter one from a thief of its key.
fn with_a_fork() -> (Server, Server, [String; 2], [User; 2]) {
    let server = Server::start();
    let fork = server.impostor();
    let (author, thief) = (server.admin(), fork.admin());
    author.publish("notes", "1.0.0", "");
    author.publish("pdf", "1.0.0", "");
    thief.publish("pdf", "9.0.0", "");
    let bundles = [&author, &thief].map(|exporter| {
        exporter.ok("mirror export skills.bundle");
        exporter.path("skills.bundle").display().to_string()
    });
    author.publish("notes", "1.1.0", "");
    (server, fork, bundles, [author, thief])
}

#[test]
fn a_shorter_bundle_counts_only_if_it_is_the_start_of_the_known_log() {
    let (mut server, _fork, [honest, forged], _exporters) = with_a_fork();
    let user = server.reader();
    user.ok("install notes");
    server.kill();
    user.refuses(&format!("install pdf --from-bundle {forged}")).says("forked");
    user.refuses(&format!("mirror verify {forged}")).says("forked");
    user.ok(&format!("install pdf --from-bundle {honest}")).says("is behind");
}

#[test]
fn a_newer_bundle_leaves_what_is_needed_to_check_an_older_one() {
    let (server, _fork, [honest, forged], [author, _thief]) = with_a_fork();
    author.ok("mirror export newer.bundle");
    let user = server.reader();
    user.ok(&format!("install notes --from-bundle {}", author.path("newer.bundle").display()));
    user.refuses(&format!("install pdf --from-bundle {forged}")).says("forked");
    user.ok(&format!("install pdf --from-bundle {honest}"));
}

#[test]
fn a_shorter_log_on_a_mirror_is_held_to_the_same() {
    let (server, fork, _, _exporters) = with_a_fork();
    let user = server.reader();
    user.ok("install notes");
    user.run_with(&[("REGISTRY_MIRROR", &fork.url)], "install pdf").exits(4).says("forked");
    assert!(!user.path("skills/pdf").exists());
}

#[test]
fn with_no_right_hashes_a_shorter_log_is_refused_until_they_are_fetched() {
    let (server, _fork, [honest, _], _exporters) = with_a_fork();
    let mirror = Liar::start(&server, |exchange| {
        exchange.edit_resolved(|reply| reply["log"]["hashes"] = Value::from_iter(vec![json!("00".repeat(32)); 3]))
    });
    let (user, install) = (server.reader(), format!("install pdf --from-bundle {honest}"));
    user.run_with(&[("REGISTRY_MIRROR", &mirror.url)], "install notes").exits(0);
    user.refuses(&install).says("nothing here can prove").says("registry log verify");
    user.ok("log verify");
    user.ok(&install);
}
