//! The log, its keys, and servers that lie about them.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::harness::*;

type Lie = Box<dyn Fn(&mut Value) + Send>;

/// Somebody who installed `pdf` 1.0.0 through a server that was honest until it was given a lie.
struct Scene {
    server: Server,
    author: User,
    user: User,
    lie: Arc<Mutex<Lie>>,
    liar: Liar,
}

impl Scene {
    fn new() -> Self {
        let server = Server::start();
        let author = server.admin();
        author.publish("pdf", "1.0.0", "");
        let lie = Arc::new(Mutex::new(Box::new(|_: &mut Value| {}) as Lie));
        let shared = lie.clone();
        let liar = Liar::start(&server, move |exchange| exchange.edit_resolved(|reply| shared.lock().unwrap()(reply)));
        let user = liar.victim();
        user.ok("install pdf");
        Self { server, author, user, lie, liar }
    }

    fn lie(&self, lie: impl Fn(&mut Value) + Send + 'static) {
        *self.lie.lock().unwrap() = Box::new(lie);
    }

    fn answer(&self, reply: Value) {
        self.lie(move |real| *real = reply.clone());
    }

    /// The command exits 4, and not even the known head changes.
    #[track_caller]
    fn refuses_log(&self, cause: &str) {
        let known = snapshot(&self.user.path("../state/logs"));
        assert!(!known.is_empty());
        for line in ["update", "install", "install pdf@* --yes", "audit"] {
            self.user.refuses(line).says(cause);
        }
        assert!(snapshot(&self.user.path("../state/logs")) == known);
    }
}

#[test]
fn a_forked_log_is_refused() {
    let scene = Scene::new();
    let fork = scene.server.impostor();
    for version in ["2.0.0", "3.0.0"] {
        fork.admin().publish("pdf", version, "");
        scene.answer(fork.resolve("pdf", "latest", 1));
        scene.refuses_log("forked");
    }
}

#[test]
fn a_log_that_goes_back_is_refused_until_trust_is_reset_and_revocations_outlast_that() {
    let scene = Scene::new();
    let before = scene.server.resolve("pdf", "latest", 0);
    scene.author.ok("revoke pdf@1.0.0 --reason Malware");
    scene.user.run("audit").exits(4).says("is revoked: Malware");
    scene.answer(before);
    scene.user.refuses("install pdf@* --yes").says("gone back, from 2 entries to 1").says("trust reset");
    scene.user.ok(&format!("trust reset {} --key {}", scene.liar.url, scene.server.key));
    scene.user.refuses("install pdf@* --yes").says("is revoked");
}

#[test]
fn a_signed_release_that_is_missing_from_the_log_is_refused() {
    let scene = Scene::new();
    let secret = scene.server.impostor();
    secret.admin().publish("pdf", "2.0.0", "");
    let unlogged = secret.resolve("pdf", "latest", 0)["results"][0].clone();
    let lies: [fn(&mut Value, &Value); 3] = [
        |result, unlogged| *result = unlogged.clone(),
        |result, unlogged| result["release"] = unlogged["release"].clone(),
        |result, _| result["inclusion"] = Value::Null,
    ];
    for lie in lies {
        let unlogged = unlogged.clone();
        scene.lie(move |reply| lie(&mut reply["results"][0], &unlogged));
        scene.user.refuses("update").says("not in the registry's log");
    }
    scene.lie(|reply| reply["log"] = Value::Null);
    scene.refuses_log("no valid signature");
}

#[test]
fn an_old_revocation_list_under_a_new_checkpoint_is_refused() {
    let scene = Scene::new();
    scene.author.ok("revoke pdf@1.0.0 --reason Malware");
    for old in [Value::from(""), Value::Null] {
        scene.lie(move |reply| {
            (reply["log"]["revocations"], reply["results"][0]["state"]) = (old.clone(), "published".into())
        });
        scene.refuses_log("revocation list");
    }
    scene.lie(|reply| reply["results"][0]["state"] = "published".into());
    scene.user.refuses("install").says("is revoked");
}

#[test]
fn an_older_version_offered_as_an_update_is_refused() {
    let scene = Scene::new();
    scene.author.publish("pdf", "2.0.0", "");
    scene.user.ok("update");
    let older = scene.server.resolve("pdf", "1.0.0", 0)["results"][0].clone();
    scene.lie(move |reply| reply["results"][0] = older.clone());
    for line in ["update", "install pdf --yes"] {
        scene.user.refuses(line).says("leaves out 2.0.0");
    }

    // A server that admits to the newer version is believed that a tag moved, but nothing goes back for it.
    scene.lie(|_| {});
    scene.author.ok("tag pdf@1.0.0 latest");
    scene.user.ok("update");
    assert_eq!(scene.user.installed("pdf"), "2.0.0");
}

#[test]
fn nothing_new_is_taken_from_a_retired_key() {
    let scene = Scene::new();
    let thief = scene.server.impostor();
    scene.server.rotate_key();
    scene.user.ok("update");
    for version in ["1.0.1", "1.0.2", "2.0.0"] {
        thief.admin().publish("pdf", version, "");
    }
    let forged = thief.resolve("pdf", "latest", 2);
    scene.answer(forged.clone());
    scene.refuses_log("retired key");
    scene.lie(move |reply| reply["results"] = forged["results"].clone());
    scene.user.refuses("update").says("not in the registry's log");

    // Nor can the thief sign another key in, or plant a skill in a repository.
    let accomplice = thief.reader();
    accomplice.ok("install pdf");
    for file in ["skills.lock", "skills/pdf/SKILL.md", "skills/pdf/.clawhub/origin.json"] {
        scene.user.write(file, accomplice.read(file));
    }
    scene.user.refuses("verify").says("retired key");
    let stolen = scene.server.data().join("stolen.pem");
    Run::from(thief.command().arg("rotate-key").arg("--signing-key").arg(stolen).output().unwrap()).exits(0);
    scene.answer(thief.resolve("pdf", "latest", 2));
    scene.refuses_log("forked");
}

#[test]
fn clients_follow_several_rotations_by_themselves_and_old_releases_still_verify() {
    let mut server = Server::start();
    let (author, user, first_key) = (server.admin(), server.reader(), server.key.clone());
    author.publish("old", "1.0.0", "");
    user.ok("install old");
    let mut newest = String::new();
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        newest = server.rotate_key();
        author.publish("new", version, "");
    }
    for line in ["install new@2.0.0", "verify", "remove old", "install old --offline", "install new", "verify"] {
        user.ok(line);
    }
    assert_eq!(user.ok("log verify --json").json()["keys"].as_array().unwrap().len(), 4);
    assert!(Session::none(&server).page("/skills/old").contains("entry 0 of the log"));

    for key in [&first_key, &newest] {
        let newcomer = User::new();
        newcomer.ok(&format!("login {} --token {ADMIN_TOKEN} --key {key}", server.url));
        newcomer.ok("install old new");
    }
    author.ok(&format!("login {} --token {ADMIN_TOKEN} --key {newest}", server.url));
    server.restart(&[]);
    assert_eq!(server.key, newest);
}

#[test]
fn a_key_that_the_operator_brings_signs_once_it_is_in_place_and_an_old_one_never_again() {
    let server = Server::start();
    let (author, key_file) = (server.admin(), server.data().join("signing-key.pem"));
    let rotate = |file: &str| {
        Run::from(server.command().args(["rotate-key", "--new-key"]).arg(author.path(file)).output().unwrap())
    };
    std::fs::copy(&key_file, author.path("old.pem")).unwrap();
    author.ok("key generate --key-file new.pem");
    rotate("new.pem").exits(0).says("put the new key");
    assert_eq!(server.upload("name=pdf", zip_of(&[("SKILL.md", "Text.")])).0, 503);
    let readiness = || server.request(reqwest::Method::GET, "/readyz").send().unwrap().status();
    assert_eq!(readiness(), 503);
    std::fs::copy(author.path("new.pem"), &key_file).unwrap();
    assert_eq!(readiness(), 200);
    author.publish("pdf", "1.0.0", "");
    author.ok("install pdf");
    rotate("old.pem").exits(1).says("had that key already");
}

#[test]
fn concurrent_publishers_leave_a_gapless_log_of_every_kind_of_leaf() {
    let server = Server::start();
    std::thread::scope(|scope| {
        for publisher in 0..6 {
            let server = &server;
            scope.spawn(move || {
                for number in 0..6 {
                    let archive = zip_of(&[("SKILL.md", &format!("{publisher} {number}"))]);
                    assert_eq!(server.upload(&format!("name=skill-{publisher}"), archive).0, 201);
                }
            });
        }
    });
    let admin = server.admin();
    for line in [
        "team create acme",
        "tag skill-0@1.0.0 stable",
        "owner transfer skill-0 acme",
        "yank skill-0@1.0.1 --reason Old",
        "revoke skill-0@1.0.2 --reason Bad --ban --yes",
        "owner private skill-5",
    ] {
        admin.ok(line);
    }
    server.rotate_key();

    let (all, public) = (admin.ok("log verify --json").json(), server.reader().ok("log verify --json").json());
    assert_eq!((&all["size"], &all["readable"], &public["readable"]), (&43.into(), &43.into(), &36.into()));
    assert_eq!(all["root"], public["root"]);
    let leaves = server.get("/v1/log/leaves").to_string();
    for kind in ["release", "tag", "owner", "yank", "revoke", "ban", "rotate"] {
        assert!(leaves.contains(&format!(r#"\"kind\":\"{kind}\""#)), "{kind}");
    }
    assert!(leaves.contains("skill-4") && !leaves.contains("skill-5"));
    assert!(admin.ok("log verify").stdout.starts_with(&format!("{}\n43\n", server.key.split('+').next().unwrap())));

    let lies: [fn(&mut Vec<Value>); 3] =
        [|leaves| leaves.swap(1, 2), |leaves| leaves.clear(), |leaves| leaves[0]["leaf"] = leaves[36]["leaf"].clone()];
    for lie in lies {
        let liar = Liar::start(&server, move |exchange| {
            if exchange.path.contains("/leaves") {
                let mut leaves = serde_json::from_slice(&exchange.body).unwrap();
                lie(&mut leaves);
                exchange.body = Value::from(leaves).to_string().into();
            }
        });
        liar.victim().refuses("log verify").says("entries are not the ones");
    }
}
