//! Authors' own signatures, and publishing from CI.

use base64::prelude::Engine;
use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn the_lockfile_pins_a_signer_and_a_changed_or_missing_one_needs_approval() {
    let server = Server::start();
    let (author, user) = (server.admin(), server.reader());
    author.publish("pdf", "1.0.0", "");
    user.ok("install pdf");
    author.run("publish src/pdf --sign").exits(1).says("registry key generate");
    let key = author.ok("key generate").stdout.trim().to_owned();
    author.run("key generate").exits(1).says("exists already");
    author.run("publish src/pdf --sign").exits(1).says("without your signature");

    author.write("src/pdf/SKILL.md", "---\nname: pdf\ndescription: It has no version.\n---\nText.\n");
    author.ok("publish src/pdf --sign").says("pdf@1.0.1 published, signed by its author");
    author.ok("publish src/pdf --sign").says("pdf@1.0.1 unchanged");
    user.ok("update");
    assert_eq!(user.read_json("skills.lock")["skills"]["pdf"]["signer"], key);
    user.ok("info pdf").says(&key);

    author.publish("pdf", "2.0.0", "");
    user.run("update --yes").exits(5).says(&format!("none (was {key})"));
    user.ok("diff pdf 1.0.1 2.0.0").says(&format!("none (was {key})"));
    let other = author.ok("key generate --key-file other.pem").stdout.trim().to_owned();
    author.ok("publish src/pdf --version 3.0.0 --sign --key-file other.pem");
    user.run("update --yes").exits(5).says(&format!("{other} (was {key})"));

    user.write("skills.config.json5", format!("{{ skills: {{ policy: {{ authorKeys: ['{key}'] }} }} }}"));
    user.refuses("update --approve pdf@3.0.0").says("which is not listed");
    user.write("skills.config.json5", "");
    user.ok("update --approve pdf@3.0.0");

    let signed = &server.get("/v1/skills/pdf/3.0.0")["attribution"]["author"];
    let query = [
        ("name", "pdf"),
        ("version", "4.0.0"),
        ("authorKey", &other),
        ("authorSignature", signed["signature"].as_str().unwrap()),
    ];
    let request = server.request(reqwest::Method::POST, "/v1/skills").query(&query).bearer_auth(ADMIN_TOKEN);
    let reply = request.body(zip_of(&[("SKILL.md", &author.read("src/pdf/SKILL.md"))])).send().unwrap();
    assert!(reply.text().unwrap().contains("signature is not for pdf@4.0.0"));
}

#[test]
#[ignore = "needs `openssl`, to sign a provider's tokens"]
fn only_the_workflow_that_an_owner_chose_publishes_and_the_release_records_it() {
    let provider = Provider::start();
    let server = Server::start_with(&["--ci-issuer", &provider.url]);
    let (owner, job) = (server.user("owner", "member"), server.reader());
    owner.publish("pdf", "1.0.0", "");
    owner.publish("notes", "1.0.0", "");
    owner.run("publisher add pdf --repository acme/skills --workflow release.yml").exits(1).says("--ci-issuer");
    let add = format!("publisher add pdf --issuer {} --audience skills --json", provider.url);
    let id =
        owner.ok(&format!("{add} --repository acme/skills --workflow release.yml --ref refs/tags/v*")).json()["id"]
            .clone();
    owner.ok(&format!("{add} --repository acme/tools/pdf --workflow .gitlab-ci.yml"));

    let github = json!({
        "repository": "acme/skills", "repository_id": "7", "sha": "c0ffee", "run_id": "12",
        "workflow_ref": "acme/skills/.github/workflows/release.yml@refs/tags/v2",
    });
    provider.keys.write("token", provider.token("real.pem", &[&github]));
    job.draft("pdf", "2.0.0", "");
    job.run("publish src/pdf --ci").exits(1).says("id-token: write");
    let actions = [
        ("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/job?api-version=2.0", provider.url)),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "x".into()),
    ];
    Run::from(job.command("publish src/pdf --ci --audience skills").envs(actions).output().unwrap()).exits(0);
    job.ok("install pdf");
    let payload = job.read_json("skills/pdf/.clawhub/origin.json")["release"]["payload"].clone();
    let statement: Value =
        serde_json::from_slice(&base64::prelude::BASE64_STANDARD.decode(payload.as_str().unwrap()).unwrap()).unwrap();
    let recorded = json!({
        "issuer": provider.url, "repository": "acme/skills", "workflow": ".github/workflows/release.yml",
        "gitRef": "refs/tags/v2", "commit": "c0ffee", "run": "12",
    });
    assert_eq!(statement["predicate"]["attribution"]["provenance"], recorded);

    let publish = |name: &str, token: String| {
        job.draft(name, "3.0.0", "");
        Run::from(job.command(&format!("publish src/{name} --ci")).env("REGISTRY_ID_TOKEN", token).output().unwrap())
    };
    for change in [
        json!({ "iss": format!("{}/other", provider.url) }),
        json!({ "aud": "another service" }),
        json!({ "repository": "other/skills", "workflow_ref": "other/skills/.github/workflows/release.yml@refs/tags/v2" }),
        json!({ "repository_id": "8" }),
        json!({ "workflow_ref": "acme/skills/.github/workflows/test.yml@refs/tags/v2" }),
        json!({ "workflow_ref": "acme/skills/.github/workflows/release.yml@refs/heads/main" }),
    ] {
        publish("pdf", provider.token("real.pem", &[&github, &change])).exits(1).says("doesn't trust");
    }
    publish("notes", provider.token("real.pem", &[&github])).exits(1).says("doesn't trust");
    publish("pdf", provider.token("other.pem", &[&github])).exits(1).says("not valid");
    publish("pdf", provider.token("real.pem", &[&github, &json!({ "exp": 1_700_000_600 })])).exits(1).says("not valid");
    let gitlab = json!({ "project_path": "acme/tools/pdf", "ci_config_ref_uri": "git.example.com/acme/tools/pdf//.gitlab-ci.yml@refs/heads/main" });
    publish("pdf", provider.token("real.pem", &[&gitlab])).exits(0);

    let login = json!({ "name": "pdf", "idToken": provider.token("real.pem", &[&github]) });
    let traded: Value =
        server.request(reqwest::Method::POST, "/v1/login/ci").json(&login).send().unwrap().json().unwrap();
    let holder = server.signed_in(traded["token"].as_str().unwrap());
    holder.draft("notes", "3.0.0", "");
    for (line, cause) in [
        ("publish src/notes", "not for `notes`"),
        ("token create more", "limited to some skills"),
        ("publisher list pdf", "limited to some skills"),
        ("revoke pdf@1.0.0 --reason Mischief", "with a token for all their skills"),
    ] {
        holder.run(line).exits(1).says(cause);
    }
    owner.ok(&format!("publisher remove pdf {}", id.as_str().unwrap()));
    holder.run("whoami").exits(1).says("unknown, revoked or expired");
}

#[test]
#[ignore = "needs `openssl`, to sign a provider's tokens"]
fn a_job_that_a_stranger_can_start_a_replayed_token_and_another_environment_are_refused() {
    let provider = Provider::start();
    let below_a_path = format!("{}/gitlab", provider.url);
    let server = Server::start_with(&["--ci-issuer", &provider.url, "--ci-issuer", &below_a_path]);
    let owner = server.user("owner", "member");
    let add = |name: &str, flags: &str| {
        owner.publish(name, "1.0.0", "");
        owner.ok(&format!("publisher add {name} --audience skills --repository acme/skills {flags}"))
    };
    let github = format!("--issuer {} --workflow release.yml", provider.url);
    add("plain", &github);
    add("chained", &format!("{github} --allow-event workflow_run")).says("workflow_run");
    add("guarded", &format!("{github} --environment release")).says("release");
    add("hosted", &format!("--issuer {below_a_path} --workflow .gitlab-ci.yml"));

    let job = json!({ "repository": "acme/skills", "workflow_ref": "acme/skills/.github/workflows/release.yml@refs/heads/main" });
    let gitlab = |uri| json!({ "iss": below_a_path, "workflow_ref": null, "ci_config_ref_uri": format!("{uri}//.gitlab-ci.yml@refs/heads/main") });
    for (name, claims, refusal) in [
        ("plain", json!({ "event_name": "pull_request_target" }), "a stranger's pull request"),
        ("plain", json!({ "event_name": "workflow_run" }), "--allow-event workflow_run"),
        ("chained", json!({ "event_name": "workflow_run" }), ""),
        ("chained", json!({ "event_name": "pull_request_target" }), "a stranger's pull request"),
        ("plain", json!({ "event_name": "push", "jti": "1" }), ""),
        ("plain", json!({ "event_name": "push", "jti": "1" }), "has been used"),
        ("chained", json!({ "event_name": "push", "jti": "1" }), ""),
        ("guarded", json!({}), "environment `release`"),
        ("guarded", json!({ "environment": "staging" }), "environment `release`"),
        ("guarded", json!({ "environment": "release" }), ""),
        ("hosted", gitlab("example.com/gitlab/acme/skills"), ""),
        ("hosted", gitlab("example.com/gitlab/other/acme/skills"), "names no workflow"),
    ] {
        let login = json!({ "name": name, "idToken": provider.token("real.pem", &[&job, &claims]) });
        let reply = server.request(reqwest::Method::POST, "/v1/login/ci").json(&login).send().unwrap();
        let (status, text) = (reply.status(), reply.text().unwrap());
        assert!(status.is_success() == refusal.is_empty() && text.contains(refusal), "{name} {claims}: {text}");
    }
}
