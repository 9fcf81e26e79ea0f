//! Every route, for every role.

use std::collections::BTreeSet;

use reqwest::blocking::multipart::{Form, Part};
use reqwest::blocking::{RequestBuilder, Response};

use crate::harness::*;

struct Row {
    expected: Vec<&'static str>,
    method: &'static str,
    path: &'static str,
    body: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    include_str!("../cases/routes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        Row { expected: words[..5].to_vec(), method: words[5], path: words[6], body: words.get(7).unwrap_or(&"") }
    })
}

fn outcome(reply: &Response) -> String {
    let is_sign_in = reply.headers().get("location").is_some_and(|location| location.as_bytes().starts_with(b"/login"));
    if is_sign_in { "in".to_owned() } else { reply.status().as_str().to_owned() }
}

fn with_body(request: RequestBuilder, row: &Row, body: String, csrf: &str) -> RequestBuilder {
    let zip = zip_of(&[("SKILL.md", "Uploaded.")]);
    match (row.path.starts_with("/v1") || row.path.starts_with("/api"), row.body) {
        (true, "ZIP") => request.body(zip),
        (true, _) => request.header("content-type", "application/json").body(body),
        (false, "ZIP") => request.multipart(
            Form::new().text("csrf", csrf.to_owned()).text("name", "secret").part("archive", Part::bytes(zip)),
        ),
        (false, _) => request.body(format!("{body}&csrf={csrf}")),
    }
}

#[test]
fn every_route_has_a_row() {
    let listing = Run::from(server_command().arg("routes").output().unwrap()).exits(0).stdout;
    let routes: Vec<_> = listing.lines().map(|line| line.split_once(' ').unwrap()).collect();
    assert!(routes.contains(&("GET", "/healthz")), "{listing}");
    let fits = |pattern: &str, path: &str| {
        let (pattern, path): (Vec<_>, Vec<_>) =
            (pattern.split('/').collect(), path.split('?').next().unwrap().split('/').collect());
        pattern.len() == path.len()
            && pattern.iter().zip(&path).all(|(part, given)| part == given || part.starts_with('{'))
    };
    // The first route that fits is the one that the server takes.
    let covered: BTreeSet<_> = rows()
        .map(|row| (row.method, routes.iter().find(|(_, pattern)| fits(pattern, row.path)).expect(row.path).1))
        .collect();
    assert_eq!(covered, routes.into_iter().collect());
}

#[test]
fn every_role_gets_what_its_row_says() {
    let server = Server::start_with(&["--fleet"]);
    let users = [("member", "member"), ("owner", "member"), ("reviewer", "reviewer")];
    let tokens: Vec<_> =
        users.iter().map(|(name, role)| server.add_user(name, role)).chain([ADMIN_TOKEN.to_owned()]).collect();
    let (admin, owner) = (server.admin(), server.signed_in(&tokens[1]));
    for line in ["team create acme", "team add acme owner --owner", "team reserve acme acme"] {
        admin.ok(line);
    }
    owner.publish("open", "1.0.0", "");
    owner.publish_risky("open", "2.0.0");
    owner.publish_risky("fresh", "1.0.0");
    owner.write("src/flagged/run.sh", "");
    for name in ["secret", "flagged"] {
        owner.publish(name, "1.0.0", "category: confidential");
        owner.ok(&format!("owner private {name}"));
    }
    for name in ["open", "fresh", "secret", "flagged"] {
        owner.ok(&format!("owner transfer {name} acme"));
    }
    let finding =
        admin.ok("review show fresh@1.0.0 --json").json()["newFindings"][0]["fingerprint"].as_str().unwrap().to_owned();
    let token = owner.ok("token create spare --json").json()["id"].as_str().unwrap().to_owned();
    let fill = |text: &str| text.replace("FINDING", &finding).replace("TOKEN", &token);

    let mut senders = vec![(None, Session::none(&server))];
    senders.extend(
        ["member", "owner", "reviewer", "admin"]
            .iter()
            .zip(&tokens)
            .map(|(name, token)| (Some(token), Session::of(&server, name))),
    );
    let (mut wrong, mut is_still_held) = (Vec::new(), true);
    for row in rows() {
        is_still_held &= row.body != "verdict=approve&reason=Yes";
        for (index, (token, session)) in senders.iter().enumerate() {
            let request = token
                .iter()
                .fold(session.request(row.method.parse().unwrap(), &fill(row.path)), RequestBuilder::bearer_auth);
            let reply =
                if row.method == "GET" { request } else { with_body(request, &row, fill(row.body), &session.csrf) }
                    .send()
                    .unwrap();
            let (outcome, is_success) = (outcome(&reply), reply.status().is_success());
            let text = reply.text().unwrap();
            let tells = |hidden: &str| text.contains(hidden) && !row.path.contains("openapi");
            let leaks = ["confidential", "/fresh", "\"fresh\"", "/flagged", "\"flagged\""].into_iter().any(tells)
                || (is_still_held && tells("2.0.0"));
            if outcome != row.expected[index] || (index < 2 && is_success && leaks) {
                wrong.push(format!("{} {} gave sender {index} {outcome}: {text:.200}", row.method, row.path));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn requiring_sign_in_closes_everything_but_the_ways_in() {
    let server = Server::start_with(&["--require-sign-in"]);
    server.admin().publish("open", "1.0.0", "");
    let ways_in = [
        "/healthz",
        "/readyz",
        "/openapi.json",
        "/docs",
        "/assets",
        "/v1/registry",
        "/v1/login",
        "/v1/log/head",
        "/login",
        "/.well-known/clawhub.json",
        "/api/cli/device/code",
        "/invitation",
        "/start/",
    ];
    for row in rows().filter(|row| !ways_in.iter().any(|start| row.path.starts_with(start))) {
        let fill = |text: &str| text.replace("FINDING", &"0".repeat(64));
        let request = with_body(server.request(row.method.parse().unwrap(), &fill(row.path)), &row, fill(row.body), "");
        let outcome = outcome(&request.send().unwrap());
        assert!(["401", "in"].contains(&outcome.as_str()), "{} {} gave {outcome}", row.method, row.path);
    }
    server.admin().ok("install open");
    let download = Session::of(&server, "admin").get("/skills/open/1.0.0/archive");
    assert_eq!(download.status(), 200);
    assert_eq!(download.headers()["cache-control"], "no-store");
}

#[test]
fn a_token_for_some_names_cannot_hide_a_skill_by_publishing() {
    let server = Server::start();
    let author = server.user("author", "member");
    author.publish("pdf", "1.0.0", "");
    let job = server.signed_in(author.ok("token create job --scope publish --name pdf --name new").stdout.trim());
    for (version, flags) in [("1.0.0", ""), ("1.1.0", ""), ("1.1.0", "--dry-run")] {
        job.draft("pdf", version, "");
        job.run(&format!("publish src/pdf --private {flags}")).exits(1).says("limited to some skills");
    }
    assert_eq!(server.get("/v1/skills/pdf")["version"], "1.0.0");

    // It takes nothing from anybody to start private, or to stay so.
    job.draft("new", "1.0.0", "");
    job.ok("publish src/new --private");
    author.ok("owner private pdf");
    job.ok("publish src/pdf --private");
}
