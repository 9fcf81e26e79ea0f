//! A mirror that follows its origin.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::Method;
use serde_json::Value;

use crate::harness::*;

fn origin() -> (Server, User) {
    let origin = Server::start();
    let author = origin.user("author", "member");
    author.publish("pdf", "1.0.0", "");
    author.publish("pdf", "1.1.0", "");
    (origin, author)
}

fn status_of(server: &Server, path: &str) -> u16 {
    server.request(Method::GET, path).send().unwrap().status().as_u16()
}

fn problem_of(mirror: &Server) -> String {
    let admin = mirror.admin();
    eventually(|| admin.ok("mirror status --json").json()["problem"].as_str().map(str::to_owned))
}

#[test]
fn it_serves_the_same_lockfile_while_the_origin_is_down() {
    let (mut origin, author) = origin();
    author.ok("tag pdf@1.0.0 stable");
    author.publish_risky("held", "1.0.0");
    let direct = origin.reader();
    direct.ok("install pdf@stable");
    let mirror = origin.mirror(&[]);
    mirror.catch_up(&origin);
    origin.kill();

    let user = origin.reader_via(&mirror.url);
    assert_eq!(user.names("search tests"), ["pdf"]);
    user.ok("install pdf@stable");
    assert_eq!(user.read("skills.lock"), direct.read("skills.lock"));
    user.ok("log verify");
    assert!(problem_of(&mirror).contains("can't reach"));
    user.ok("mirror status").says("the last sync failed");
    let page = Session::none(&mirror).page("/skills/pdf");
    assert!(page.contains("mirror of") && page.contains("This is 1.1.0"), "{page}");
}

#[test]
fn changes_revocations_and_a_new_key_pass_down_a_chain() {
    let (origin, author) = origin();
    let first = origin.mirror(&[]);
    let second = origin.mirror(&["--mirror-via", &first.url]);
    second.catch_up(&origin);
    let user = origin.reader_via(&second.url);
    user.ok("install pdf");

    origin.rotate_key();
    author.publish("pdf", "1.2.0", "");
    author.ok("yank pdf@1.2.0 --reason Broken");
    author.ok("revoke pdf@1.1.0 --reason Harmful --yes");
    second.catch_up(&origin);
    user.run("audit").exits(4).says("Harmful");
    assert_eq!(status_of(&second, "/v1/skills/pdf/1.1.0/archive"), 410);
    user.ok("update");
    assert_eq!(user.installed("pdf"), "1.0.0");
    user.ok("install pdf@1.2.0").says("is yanked: Broken");
}

#[test]
fn it_refuses_every_change_and_points_to_the_origin() {
    let (origin, _) = origin();
    let mirror = origin.mirror(&[]);
    mirror.catch_up(&origin);
    let admin = mirror.admin();
    admin.draft("new", "1.0.0", "");
    for line in [
        "publish src/new",
        "tag pdf@1.0.0 beta",
        "yank pdf@1.0.0 --reason No",
        "revoke pdf@1.0.0 --reason No --yes",
        "owner private pdf",
    ] {
        admin.run(line).exits(1).says("mirror").says(&origin.url);
    }
    let (status, problem) = mirror.upload("name=new", zip_of(&[("SKILL.md", "New.")]));
    assert!(status == 403 && problem["hint"].as_str().unwrap().contains(&origin.url), "{problem}");
}

#[test]
fn it_can_be_limited_to_names_and_owners() {
    let (origin, _) = origin();
    let admin = origin.admin();
    for name in ["acme-one", "acme-two", "other"] {
        admin.publish(name, "1.0.0", "");
    }
    let mirror = origin.mirror(&["--mirror-names", "acme-*", "--mirror-owners", "author"]);
    mirror.catch_up(&origin);
    let mut names = origin.reader_via(&mirror.url).names("search");
    names.sort();
    assert_eq!(names, ["acme-one", "acme-two", "pdf"]);
}

#[test]
fn private_skills_need_a_token_and_then_a_grant() {
    let (origin, author) = origin();
    author.draft("secret", "1.0.0", "");
    author.ok("publish src/secret --private");
    let (open, trusted) = (origin.mirror(&[]), origin.mirror(&["--mirror-token", ADMIN_TOKEN]));
    open.catch_up(&origin);
    trusted.catch_up(&origin);
    assert_eq!(open.admin().names("search"), ["pdf"]);
    assert_eq!(trusted.admin().names("search").len(), 2);

    // The mirror's `author` is not the origin's.
    let user = origin.reader_via(&trusted.url);
    user.ok(&format!("login {} --token {}", trusted.url, trusted.add_user("author", "member")));
    user.run("install secret").exits(1).says("no skill named");
    trusted.admin().ok("mirror grant secret author");
    user.ok("install secret");
    trusted.admin().ok("mirror grant secret author --remove");
    user.run("info secret").exits(1).says("no skill named");

    author.ok("owner private pdf");
    for mirror in [&open, &trusted] {
        mirror.catch_up(&origin);
        assert_eq!(status_of(mirror, "/v1/skills/pdf/1.0.0/archive"), 404);
    }
    open.admin().run("info pdf").exits(1).says("no skill named");
    trusted.admin().ok("info pdf");
    author.ok("owner public pdf");
    open.catch_up(&origin);
    assert_eq!(status_of(&open, "/v1/skills/pdf/1.0.0/archive"), 200);
}

#[test]
fn a_client_sends_the_mirror_no_token_of_the_origin() {
    let (origin, _) = origin();
    let mirror = origin.mirror(&[]);
    mirror.catch_up(&origin);
    let watched = Liar::start(&mirror, |exchange| assert_eq!(exchange.token, None));
    let user = origin.admin();
    user.ok(&format!("trust add {} --key {} --mirror {}", origin.url, origin.key, watched.url));
    drop(origin);
    Run::from(user.command("install pdf").env("REGISTRY_TOKEN", ADMIN_TOKEN).output().unwrap()).exits(0);
    user.ok("audit");
}

/// Flips a byte inside the first zip.
fn alter_archive(body: &mut [u8]) {
    if let Some(start) = body.windows(4).position(|bytes| bytes == b"PK\x03\x04") {
        body[start + 50] ^= 1;
    }
}

#[test]
fn a_mirror_that_alters_an_archive_fools_neither_a_client_nor_a_mirror() {
    let (origin, _) = origin();
    let is_lying = Arc::new(AtomicBool::new(true));
    let flag = is_lying.clone();
    let liar = Liar::start(&origin, move |exchange| {
        if flag.load(Ordering::Relaxed) {
            alter_archive(&mut exchange.body);
        }
    });
    origin.reader_via(&liar.url).refuses("install pdf").says("digest");

    let mirror = origin.mirror(&["--mirror-via", &liar.url]);
    assert!(problem_of(&mirror).contains("`pdf`: the bundle is not to be trusted"));
    assert_eq!((status_of(&mirror, "/v1/skills/pdf"), &mirror.get("/v1/mirror/status")["behind"]), (404, &1.into()));
    assert!(snapshot(&mirror.data().join("archives/sha256")).is_empty());
    is_lying.store(false, Ordering::Relaxed);
    mirror.catch_up(&origin);
    origin.reader_via(&mirror.url).ok("install pdf");
    if mirror.has_local_storage() {
        assert!(!snapshot(&mirror.data().join("archives/sha256")).is_empty());
    }
}

#[test]
fn a_wrong_key_and_the_wrong_data_are_refused() {
    let ((origin, _), mut other) = (origin(), Server::start());
    let mut mirror = Server::start_with(&["--mirror-of", &origin.url, "--mirror-key", &other.key]);
    assert!(problem_of(&mirror).contains("the bundle is from the registry"));
    mirror.restart(&origin.mirror_flags(&[]));
    mirror.catch_up(&origin);

    mirror.kill();
    other.kill();
    let start = |server: &Server, flags: &[&str]| {
        Run::from(server.command().args(["--listen", "127.0.0.1:0"]).args(flags).output().unwrap()).exits(1)
    };
    start(&mirror, &[]).says("this data is a mirror's");
    start(&other, &origin.mirror_flags(&[])).says("this data is a registry's own");
}

/// All that a mirror serves: its log, and each skill with its archives.
fn state_of(mirror: &Server) -> Vec<Value> {
    let mut state = vec![mirror.get("/v1/log/leaves?limit=1000")];
    for number in 0..SKILLS {
        let mut skill = mirror.get(&format!("/v1/skills/skill-{number}"));
        skill["downloads"].take();
        let archive = mirror.request(Method::GET, &format!("/v1/skills/skill-{number}/1.0.0/archive"));
        state.extend([skill, archive.send().unwrap().error_for_status().unwrap().bytes().unwrap().to_vec().into()]);
    }
    state
}

const SKILLS: usize = 60;

#[test]
fn a_kill_during_a_sync_or_an_import_ends_as_an_undisturbed_run_does() {
    let origin = Server::start_with(&["--no-rate-limit"]);
    let admin = origin.admin();
    for number in 0..SKILLS {
        admin.draft(&format!("skill-{number}"), "1.0.0", "");
    }
    admin.ok("publish src");
    admin.publish("skill-7", "2.0.0", "");
    admin.ok("revoke skill-7@2.0.0 --reason Harmful --yes");
    admin.ok("mirror export all.bundle");
    let calm = origin.mirror(&[]);
    calm.catch_up(&origin);
    let expected = state_of(&calm);
    let count = |mirror: &Server| mirror.get("/v1/skills?limit=100")["items"].as_array().unwrap().len();
    // Each wait is longer than the last, so the kills fall all through the work on a machine of any speed.
    let waits = || (0..).map(|step| std::time::Duration::from_secs_f64(0.01 * 1.4_f64.powi(step)));

    let mut following = origin.mirror(&[]);
    let kills = waits().position(|wait| {
        std::thread::sleep(wait);
        let is_done = count(&following) == SKILLS;
        following.restart(&origin.mirror_flags(&[]));
        is_done
    });
    following.catch_up(&origin);
    assert!(kills > Some(1) && state_of(&following) == expected);

    let flags = origin.mirror_flags(&["--offline"]);
    let mut offline = Server::start_with(&flags);
    let kills = waits().position(|wait| {
        let operator = offline.admin();
        let mut import = operator.command("mirror import");
        let _running = Running(
            import
                .arg(admin.path("all.bundle"))
                .stdout(std::process::Stdio::null())
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap(),
        );
        std::thread::sleep(wait);
        offline.restart(&flags);
        assert!([0, SKILLS].contains(&count(&offline)), "an import is all or nothing");
        count(&offline) == SKILLS
    });
    assert!(kills > Some(1) && state_of(&offline) == expected);
}

#[test]
fn a_mirror_whose_token_has_ended_still_learns_of_revocations() {
    let origin = Server::start();
    let admin = origin.admin();
    admin.publish("pdf", "1.0.0", "");
    let token = admin.ok("token create mirror --json").json();
    let mirror = origin.mirror(&["--mirror-token", token["secret"].as_str().unwrap()]);
    mirror.catch_up(&origin);
    admin.ok(&format!("token revoke {}", token["id"].as_str().unwrap()));
    admin.ok("revoke pdf@1.0.0 --reason Harmful --yes");
    eventually(|| (mirror.get("/v1/skills/pdf")["versions"][0]["state"] == "revoked").then_some(()));
    eventually(|| mirror.get("/v1/mirror/status")["problem"].is_string().then_some(()));
}
