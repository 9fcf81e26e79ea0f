//! What each release stored, which every later one must open. Add a folder for a release, and never change one.

use std::path::Path;

use crate::harness::*;

fn copy(from: &Path, to: &Path) {
    for (path, bytes) in snapshot(from).into_iter().filter(|(path, _)| from.join(path).is_file()) {
        std::fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
        std::fs::write(to.join(path), bytes).unwrap();
    }
}

#[test]
fn the_data_lockfile_record_backup_and_bundle_of_every_release_still_open() {
    let releases: Vec<_> =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap().flatten().collect();
    assert!(releases.iter().any(|entry| entry.path().is_dir()));
    for release in releases.iter().map(|entry| entry.path()).filter(|path| path.is_dir()) {
        let (mut server, mut restored) =
            (Server::unstarted(&Stores::default()), Server::unstarted(&Stores::from_env()));
        copy(&release.join("data"), server.data());
        restored.operate(&format!("restore {}", release.join("registry.backup").display())).exits(0);
        for server in [&mut server, &mut restored] {
            server.restart(&[]);
            server.operate("check").exits(0).says("4 versions");
            let user = User::new();
            copy(&release.join("project"), &user.path(""));
            copy(&release.join("state"), &user.path("../state"));
            assert_eq!(user.names("verify"), ["notes"]);
            user.ok(&format!("install --locked --from-bundle {}", release.join("skills.bundle").display()));

            user.ok(&format!("trust add {} --key {}", server.url, server.key));
            user.ok(&format!("update --yes --registry {}", server.url)).says("1.0.0 -> 1.1.0");
            server.reader().run("install withdrawn").exits(4).says("is revoked: Harmful");
            server.reader().ok("install --collection starter --yes");
            server.admin().ok("review approve waiting@1.0.0 --reason Fine");
        }
    }
}

#[test]
fn the_assignments_policy_and_grants_of_release_0_2_0_still_open() {
    let release = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/0.2.0"));
    let (mut server, mut restored) = (Server::unstarted(&Stores::default()), Server::unstarted(&Stores::from_env()));
    copy(&release.join("data"), server.data());
    restored.operate(&format!("restore {}", release.join("registry.backup").display())).exits(0);
    for server in [&mut server, &mut restored] {
        // Its machine is not looked for, since a server forgets one that has been away for long.
        server.restart(&["--fleet"]);
        let admin = server.admin();
        admin.ok("assignments").says("starter");
        shows(&Session::of(server, "admin").page("/assignments"), &["unmanaged"]);
        admin.ok("fleet list");
        admin.ok("campaign bans").says("banned.example.net");
        admin.ok("info waiting").says("Not kept up.");
    }

    let user = User::new();
    copy(&release.join("machine/project"), &user.path(""));
    copy(&release.join("machine/state"), &user.path("../state"));
    user.ok("install --locked --offline");
    user.ok("permissions notes").says("notes.example.com");
    user.ok("follow starter --stop");
}
