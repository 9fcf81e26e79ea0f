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
