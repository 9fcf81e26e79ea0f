//! Bundles, and the offline mirrors that take them.

use serde_json::Value;

use crate::harness::*;

/// An origin, and an offline mirror with an operator who works in the same folder as the exporter.
struct Transfer {
    origin: Server,
    author: User,
    mirror: Server,
    operator: User,
}

impl Transfer {
    fn new() -> Self {
        let origin = Server::start();
        let author = origin.admin();
        for (name, version) in [("pdf", "1.0.0"), ("pdf", "1.1.0"), ("csv", "1.0.0")] {
            author.publish(name, version, "");
        }
        let mirror = origin.mirror(&["--offline"]);
        Self { operator: mirror.admin(), origin, author, mirror }
    }

    /// Exports, and gives the file's path.
    #[track_caller]
    fn export(&self, file: &str, choice: &str) -> String {
        self.author.ok(&format!("mirror export {file} {choice}")).says("Wrote");
        self.author.path(file).display().to_string()
    }

    fn import(&self, path: &str) -> Run {
        self.operator.run(&format!("mirror import {path}"))
    }

    fn status(&self) -> Value {
        self.mirror.get("/v1/mirror/status")
    }

    fn user(&self) -> User {
        self.origin.reader_via(&self.mirror.url)
    }

    #[track_caller]
    fn assert_empty(&self) {
        assert!(self.status()["size"] == 0 && self.operator.names("search").is_empty());
        assert!(snapshot(&self.mirror.data().join("archives/sha256")).is_empty());
    }
}

fn listed(user: &User, path: &str) -> Vec<String> {
    let summary = user.ok(&format!("mirror verify {path} --json")).json();
    let line = |one: &Value| ["name", "version", "state"].map(|field| one[field].as_str().unwrap()).join(" ");
    summary["releases"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn an_export_holds_what_was_chosen() {
    let transfer = Transfer::new();
    let (author, checker) = (&transfer.author, transfer.origin.reader());
    author.ok("install pdf@1.0.0");
    let since = author.ok("mirror export all --json").json()["size"].clone();
    author.publish("csv", "2.0.0", "");
    author.publish_risky("held", "1.0.0");
    let holds = |choice: &str| listed(&checker, &transfer.export("out", choice));

    assert_eq!(holds("").len(), 4);
    assert_eq!(holds("pdf"), ["pdf 1.0.0 published", "pdf 1.1.0 published"]);
    assert_eq!(holds(&format!("--since {since}")), ["csv 2.0.0 published"]);
    assert_eq!(holds(&format!("--locked csv@1.0.0 --since {since}")), ["csv 1.0.0 published", "pdf 1.0.0 published"]);
    author.run("mirror export out missing").exits(1).says("no released skill is named `missing`");
    author.run("mirror export out --since 99").exits(1).says("fewer than 99");
    author.run("mirror export skills.lock").exits(1).says("is not a bundle");
}

#[test]
fn importing_twice_is_harmless_and_an_older_bundle_undoes_no_revocation() {
    let transfer = Transfer::new();
    let old = transfer.export("old", "");
    transfer.import(&old).exits(0).says("Imported 3 new releases");
    let status = transfer.status();
    transfer.import(&old).exits(0).says("Imported 0 new releases");
    assert_eq!(transfer.status(), status);

    transfer.author.ok("revoke pdf@1.1.0 --reason Harmful --yes");
    // The bundle has nothing of `pdf`, but for the revocation.
    transfer.import(&transfer.export("narrow", "csv")).exits(0).says("revoked 1 version");
    transfer.import(&old).exits(0).says("has seen a longer log");
    let user = transfer.user();
    user.refuses("install pdf@1.1.0").says("revoked");
    user.ok("install pdf");
    assert_eq!(user.installed("pdf"), "1.0.0");
    user.refuses(&format!("install pdf@1.1.0 --from-bundle {old}")).says("revoked");
}

#[test]
fn a_gap_names_the_export_that_fills_it() {
    let transfer = Transfer::new();
    transfer.import(&transfer.export("first", "")).exits(0);
    let since = transfer.status()["since"].as_u64().unwrap();
    transfer.author.publish("csv", "2.0.0", "");
    transfer.author.publish("csv", "3.0.0", "");
    let late = transfer.export("late", &format!("--since {}", since + 1));
    transfer.import(&late).exits(1).says("there is a gap").says(&format!("export FILE --since {since}`"));
    transfer.import(&transfer.export("filler", &format!("--since {since}"))).exits(0).says("Imported 2 new");
    transfer.user().ok("install csv@2.0.0");
}

#[test]
fn a_bundle_installs_with_no_server_and_follows_a_new_key() {
    let mut transfer = Transfer::new();
    let user = transfer.origin.reader();
    transfer.origin.rotate_key();
    transfer.author.publish("pdf", "1.2.0", "allowed-tools: Bash");
    transfer.author.ok("install pdf@1.1.0 csv");
    let (locked, all) = (transfer.export("locked", "--locked"), transfer.export("all", ""));
    transfer.author.ok("revoke csv@1.0.0 --reason Harmful --yes");
    let later = transfer.export("later", "pdf");
    transfer.origin.kill();

    User::new().refuses(&format!("install pdf --from-bundle {all}")).says("a registry that you don't trust");
    user.write("skills.lock", transfer.author.read("skills.lock"));
    user.ok(&format!("install --locked --from-bundle {locked}"));
    assert_eq!(user.read("skills.lock"), transfer.author.read("skills.lock"));
    user.run(&format!("install pdf@1.2.0 --from-bundle {all}")).exits(5).says("Bash");
    user.run(&format!("audit --from-bundle {later}")).exits(4).says("csv");
}

/// Where each part's header, content and padding lie in a tar file.
fn offsets_in_every_part(tar: &[u8]) -> Vec<usize> {
    let (mut offsets, mut at) = (Vec::new(), 0);
    while tar.get(at).is_some_and(|byte| *byte != 0) {
        let size = usize::from_str_radix(std::str::from_utf8(&tar[at + 124..at + 135]).unwrap(), 8).unwrap();
        let end = at + 512 + size.next_multiple_of(512);
        offsets.extend([at + 1, at + 140, at + 512 + size / 2, end - 1]);
        at = end;
    }
    offsets.push(tar.len() - 1);
    offsets
}

#[test]
fn a_damaged_bundle_is_refused_and_changes_nothing() {
    let transfer = Transfer::new();
    transfer.origin.rotate_key();
    transfer.author.ok("revoke pdf@1.0.0 --reason Harmful --yes");
    let good = std::fs::read(transfer.export("good", "")).unwrap();
    let (user, bad) = (transfer.origin.reader(), transfer.author.path("bad").display().to_string());
    let offsets = offsets_in_every_part(&good);
    assert!(offsets.len() > 40);
    let flipped = offsets.iter().map(|offset| {
        let mut bytes = good.clone();
        bytes[*offset] ^= 1;
        (bytes, "bundle")
    });
    let cut =
        [600, good.len() / 2, good.len() - 1024, good.len() - 1].map(|length| (good[..length].to_vec(), "cut short"));
    for (bytes, message) in
        flipped.chain(cut).chain([([&good[..], b"more"].concat(), "damaged"), (Vec::new(), "bundle")])
    {
        transfer.author.write("bad", bytes);
        user.refuses(&format!("mirror verify {bad}")).says(message);
        user.refuses(&format!("install csv --from-bundle {bad}")).says(message);
        transfer.import(&bad).exits(4).says(message);
    }
    transfer.assert_empty();
}

#[test]
fn trust_never_comes_from_the_bundle() {
    let transfer = Transfer::new();
    let log_name = transfer.origin.key.split('+').next().unwrap();
    let others = [(Server::start(), "registry"), (Server::start_with(&["--log-name", log_name]), "not to be trusted")];
    for (other, message) in others {
        let forger = other.admin();
        forger.publish("pdf", "9.0.0", "");
        forger.ok("mirror export forged");
        let path = forger.path("forged").display().to_string();
        transfer.import(&path).exits(4).says(message);
        transfer.user().refuses(&format!("mirror verify {path}")).says(message);
        transfer.user().refuses(&format!("install pdf --from-bundle {path}")).says(message);
    }
    transfer.assert_empty();
}

#[test]
fn private_skills_travel_only_with_their_readers_and_stay_private() {
    let transfer = Transfer::new();
    transfer.author.ok("owner private csv");
    let stranger = transfer.origin.reader();
    stranger.ok("mirror export public");
    let public = String::from_utf8_lossy(&std::fs::read(stranger.path("public")).unwrap()).into_owned();
    assert!(public.contains("skills/pdf/") && !public.contains("csv"));

    transfer.author.ok("mirror export all").says("1 private release");
    transfer.import(&transfer.export("all", "")).exits(0);
    assert_eq!((transfer.user().names("search"), transfer.operator.names("search").len()), (vec!["pdf".to_owned()], 2));
}

#[test]
fn no_order_of_bundles_shows_a_skill_that_has_turned_private() {
    let origin = Server::start();
    let (admin, courier) = (origin.admin(), origin.reader());
    admin.publish("leak", "1.0.0", "");
    courier.ok("mirror export old");
    admin.ok("owner private leak");
    courier.ok("mirror export weekly");
    admin.publish("later", "1.0.0", "");
    courier.ok("mirror export narrow later");
    for order in [["weekly", "old", "narrow"], ["old", "narrow", "weekly"]] {
        let mirror = origin.mirror(&["--offline"]);
        let operator = User::new();
        operator.ok(&format!("login {} --token {ADMIN_TOKEN}", mirror.url));
        for file in &order {
            operator.ok(&format!("mirror import {}", courier.path(file).display()));
        }
        let status =
            |name: &str| mirror.request(reqwest::Method::GET, &format!("/v1/skills/{name}")).send().unwrap().status();
        assert_eq!([status("leak"), status("later")], [404, 200], "{order:?}");
    }
}
