//! Other clients' protocols, on the wire.

use std::io::{Cursor, Read};

use registry_protocol::{Hash, Integrity};
use reqwest::Method;
use reqwest::blocking::Response;
use serde_json::{Value, json};

use crate::harness::*;

const MANIFEST: &str = "---\nname: notes\ndescription: Takes notes.\n---\n";

/// `secret`, `held` and `revoked`, each at 1.0.0.
pub(super) fn publish_hidden(author: &User) {
    author.draft("secret", "1.0.0", "");
    author.ok("publish src/secret --private");
    author.publish_risky("held", "1.0.0");
    author.publish("revoked", "1.0.0", "");
    author.ok("revoke revoked@1.0.0 --reason Harmful --yes");
}

fn bytes(server: &Server, url: &Value) -> Vec<u8> {
    let path = url.as_str().unwrap().replace(&server.url, "");
    server.request(Method::GET, &path).send().unwrap().error_for_status().unwrap().bytes().unwrap().into()
}

fn post(server: &Server, token: &str, path: &str, body: &Value) -> Response {
    server.request(Method::POST, &format!("/api/v1/skills{path}")).bearer_auth(token).json(body).send().unwrap()
}

fn ticket(server: &Server, token: &str, size: usize) -> Response {
    post(server, token, "/-/upload-url", &json!({ "path": "SKILL.md", "size": size, "sha256": Hash::of(MANIFEST) }))
}

fn upload(token: &str, ticket: &Value, text: &'static str) -> u16 {
    http().post(ticket["uploadUrl"].as_str().unwrap()).bearer_auth(token).body(text).send().unwrap().status().as_u16()
}

fn submit(server: &Server, token: &str, ticket: &Value) -> Response {
    let file =
        json!({ "path": "SKILL.md", "size": 1, "sha256": Hash::of(MANIFEST), "uploadTicket": ticket["uploadTicket"] });
    post(server, token, "", &json!({ "slug": "notes", "version": "1.0.0", "files": [file] }))
}

#[test]
fn a_ticket_is_for_one_user_and_one_file_and_a_lost_reply_can_be_asked_for_again() {
    let server = Server::start();
    let (author, other) = (server.add_user("author", "member"), server.add_user("other", "member"));
    let ticket: Value = ticket(&server, &author, MANIFEST.len()).json().unwrap();
    assert_eq!(upload(&other, &ticket, MANIFEST), 404);
    assert_eq!(upload(&author, &ticket, "Other bytes"), 400);
    assert_eq!(upload(&author, &ticket, MANIFEST), 200);
    if server.has_local_storage() {
        assert!(!snapshot(&server.data().join("archives/uploads")).is_empty());
    }
    assert_eq!(submit(&server, &other, &ticket).status(), 404);
    for _ in 0..2 {
        assert_eq!(submit(&server, &author, &ticket).json::<Value>().unwrap()["publicationStatus"], "published");
    }
    assert_eq!(upload(&author, &ticket, MANIFEST), 404);
    assert!(snapshot(&server.data().join("archives/uploads")).is_empty());
}

#[test]
fn tickets_count_toward_limits_until_they_expire() {
    let mut server = Server::start();
    assert_eq!(ticket(&server, ADMIN_TOKEN, (10 << 20) + 1).status(), 413);
    let statuses: Vec<_> = (0..11).map(|_| ticket(&server, ADMIN_TOKEN, 10 << 20).status().as_u16()).collect();
    assert_eq!(statuses, [[200; 10].as_slice(), &[413]].concat());

    server.restart(&["--ticket-lifetime", "2s"]);
    let author = server.add_user("author", "member");
    let ticket: Value = ticket(&server, &author, MANIFEST.len()).json().unwrap();
    eventually(|| (upload(&author, &ticket, MANIFEST) == 404).then_some(()));
    assert!(submit(&server, &author, &ticket).text().unwrap().starts_with("an upload ticket has expired"));
    eventually(|| snapshot(&server.data().join("archives/uploads")).is_empty().then_some(()));
}

#[test]
fn every_adapter_gives_the_digest_of_the_bytes_that_it_serves() {
    let server = Server::start();
    let author = server.admin();
    author.write("src/notes/hooks/hooks.json", "{}");
    author.publish("notes", "1.2.0", "");

    let (latest, zip) = (
        &server.get("/api/v1/skills/notes")["latestVersion"],
        bytes(&server, &json!("/api/v1/download?slug=notes&tag=latest")),
    );
    assert_eq!([&latest["sha256"], &latest["integrity"]], [&json!(Hash::of(&zip)), &json!(Integrity::of(&zip))]);
    assert_eq!(server.get("/api/v1/search?q=*")["results"][0]["slug"], "notes");

    let entry = &server.get("/.well-known/agent-skills/index.json")["skills"][0];
    assert_eq!(entry["digest"], format!("sha256:{}", Hash::of(bytes(&server, &entry["url"]))));

    let market = server.get("/marketplace.json");
    let (plugin, source) = (&market["plugins"][0], &market["plugins"][0]["source"]);
    assert_eq!(
        [&market["name"], &plugin["name"], &plugin["version"], &source["source"]],
        ["registry-127-0-0-1", "notes", "1.2.0", "archive"]
    );
    assert!(market["owner"]["name"].is_string());
    let zip = bytes(&server, &source["url"]);
    assert_eq!(source["sha256"], json!(Hash::of(&zip)));
    let mut zip = zip::ZipArchive::new(Cursor::new(zip)).unwrap();
    let mut read = |path: &str| {
        let mut text = String::new();
        zip.by_name(path).unwrap().read_to_string(&mut text).unwrap();
        text
    };
    assert_eq!(serde_json::from_str::<Value>(&read(".claude-plugin/plugin.json")).unwrap(), json!({ "name": "notes" }));
    assert_eq!(read("skills/notes/SKILL.md"), author.read("src/notes/SKILL.md"));
    assert_eq!((read("skills/notes/hooks/hooks.json").as_str(), zip.len()), ("{}", 3));

    let mirror = server.mirror(&[]);
    mirror.catch_up(&server);
    assert_eq!(mirror.get("/marketplace.json")["plugins"][0]["source"]["sha256"], source["sha256"]);
    let page = Session::none(&server).page("/skills/notes");
    for command in [
        "npx clawhub install notes",
        &format!("npx skills add {}/skills/notes", server.url),
        "It takes plugins only over HTTPS",
    ] {
        assert!(page.contains(command), "{command}");
    }
}

#[test]
fn no_adapter_reaches_a_private_held_or_revoked_version() {
    let server = Server::start();
    let author = server.admin();
    publish_hidden(&author);
    author.publish("mixed", "0.1.0", "");
    author.publish("mixed", "1.0.0", "");
    author.ok("collection create set");
    author.ok("collection add set mixed@1.0.0 secret");
    author.ok("revoke mixed@1.0.0 --reason Harmful --yes");
    author.publish_risky("mixed", "2.0.0");

    let ask = |path: &str, token: Option<&str>| {
        token
            .iter()
            .fold(server.request(Method::GET, path), |request, token| request.bearer_auth(token))
            .send()
            .unwrap()
    };
    for (name, number) in
        [("secret", "1.0.0"), ("held", "1.0.0"), ("revoked", "1.0.0"), ("mixed", "1.0.0"), ("mixed", "2.0.0")]
    {
        for path in [
            format!("/api/v1/download?slug={name}&version={number}"),
            format!("/api/v1/skills/{name}/versions/{number}"),
            format!("/api/v1/skills/{name}/file?path=SKILL.md&version={number}"),
            format!("/api/plugins/{name}/{number}/plugin.zip"),
            format!("/skills/{name}/{number}/.well-known/agent-skills/index.json"),
        ] {
            let reply = ask(&path, None);
            assert!([404, 410].contains(&reply.status().as_u16()), "{path}");
            assert_eq!(reply.headers()["content-type"], "text/plain; charset=utf-8");
            assert_eq!(ask(&path, Some(ADMIN_TOKEN)).status().is_success(), name == "secret", "{path}");
        }
    }
    for path in [
        "/api/v1/search?q=skill",
        "/api/v1/skills",
        "/api/v1/skills/mixed",
        "/api/v1/skills/mixed/versions",
        "/marketplace.json",
        "/.well-known/agent-skills/index.json",
        "/skills/mixed/.well-known/agent-skills/index.json",
    ] {
        let text = ask(path, None).text().unwrap();
        assert!(
            text.contains("0.1.0")
                && !["secret", "held", "revoked", "1.0.0", "2.0.0"].iter().any(|word| text.contains(word)),
            "{text}"
        );
    }
    assert_eq!(server.get("/collections/set/.well-known/agent-skills/index.json")["skills"], json!([]));
}
