//! Signing in, roles, tokens and teams.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use reqwest::Method;
use serde_json::json;

use crate::harness::*;

#[test]
fn a_token_does_only_what_it_was_made_for() {
    let server = Server::start();
    let author = server.user("author", "member");
    for name in ["acme-a", "other"] {
        author.draft(name, "1.0.0", "");
        author.ok(&format!("publish src/{name} --private"));
    }
    let made = author.ok("token create ci --scope publish --name acme-* --days 366 --json").json();
    assert_eq!(
        made["expiresAt"],
        author.ok("token list --json").json()[1]["expiresAt"],
        "it can't outlive the token that made it"
    );
    let job = server.signed_in(made["secret"].as_str().unwrap());
    job.publish("acme-b", "1.0.0", "");
    job.draft("acmeb", "1.0.0", "");
    job.run("publish src/acmeb").exits(1).says("not for `acmeb`");
    assert_eq!(job.names("search"), ["acme-a", "acme-b"]);
    for line in ["token create wider --scope publish", "owner public acme-a", "token list"] {
        job.run(line).exits(1).says("limited to some skills");
    }
    author.ok(&format!("token revoke {}", made["id"].as_str().unwrap()));
    job.run("search").exits(1).says("revoked");

    let reader = server.signed_in(author.ok("token create reading").stdout.trim());
    reader.ok("install other");
    reader.draft("other", "1.0.1", "");
    reader.run("publish src/other").exits(1).says("`publish` scope");
    author.run("token create more --scope review").exits(1).says("reviewer role");
}

#[test]
fn disabling_a_user_ends_their_access_at_once_and_for_good() {
    let server = Server::start();
    let (admin, reviewer) = (server.admin(), server.user("reviewer", "reviewer"));
    let session = Session::of(&server, "reviewer");
    admin.ok("user role reviewer member");
    reviewer.run("review list").exits(1).says("reviewer role");
    admin.ok("user disable reviewer");
    let sign_in = || Session::none(&server).post("/login", &[("name", "reviewer"), ("password", PASSWORD)]).status();
    assert_eq!((session.get("/account").status().as_u16(), sign_in().as_u16()), (303, 403));
    admin.ok("user enable reviewer");
    reviewer.run("whoami").exits(1).says("unknown, revoked or expired");
    assert_eq!((session.get("/account").status().as_u16(), sign_in().as_u16()), (303, 303));
    admin.run("user disable admin").exits(1).says("last administrator");
}

#[test]
fn a_team_keeps_its_prefix_and_its_private_skills() {
    let server = Server::start();
    let admin = server.admin();
    let [lead, publisher, outsider] = ["lead", "publisher", "outsider"].map(|name| server.user(name, "member"));
    admin.ok("team create acme");
    admin.ok("team add acme lead --owner");
    lead.ok("team add acme publisher");
    lead.ok("team reserve acme acme-*");
    outsider.draft("acme-pdf", "1.0.0", "");
    outsider.run("publish src/acme-pdf").exits(1).says("reserved for acme");

    publisher.draft("acme-pdf", "1.0.0", "");
    publisher.ok("publish src/acme-pdf --private");
    lead.ok("install @acme/acme-pdf");
    outsider.run("install acme-pdf").exits(1).says("no skill named");
    publisher.run("owner public acme-pdf").exits(1).says("only the owner");
    publisher.run("team add acme outsider").exits(1).says("only an owner of acme");
    lead.ok("team remove acme publisher");
    publisher.run("info acme-pdf").exits(1).says("no skill named");
}

#[test]
fn a_new_owner_needs_the_users_approval() {
    let server = Server::start();
    let (first, second, user) = (server.user("first", "member"), server.user("second", "member"), server.reader());
    first.publish("pdf", "1.0.0", "");
    user.ok("install pdf");
    first.run("owner transfer pdf second").exits(1).says("an administrator can");
    server.admin().ok("owner transfer pdf second").says("belongs to second");
    first.run("publish src/pdf --version 3").exits(1).says("another owner");
    second.publish("pdf", "1.0.1", "");
    user.run("update --yes").exits(5).says("second (was first)");
}

#[test]
fn links_work_once_and_no_secret_works_in_anothers_place() {
    let server = Server::start();
    let (nobody, invitation) = (Session::none(&server), server.invitation("admin"));
    let as_token =
        |secret: &str| server.request(Method::GET, "/v1/whoami").bearer_auth(secret).send().unwrap().status();
    assert_eq!(as_token(invitation.rsplit('/').next().unwrap()), 401);
    nobody.page(&invitation);
    assert_eq!(nobody.post(&invitation, &[("password", "short")]).status(), 400);
    let session = Session::from_reply(&server, &nobody.post(&invitation, &[("password", PASSWORD)]));
    assert_eq!(nobody.post(&invitation, &[("password", PASSWORD)]).status(), 404);
    assert_eq!(as_token(session.cookie.split('=').nth(1).unwrap()), 401);
    assert_eq!(session.get("/v1/whoami").status(), 401);

    let link =
        Run::from(server.command().args(["admin-link", "--public-url", &server.url]).output().unwrap()).exits(0).stdout;
    let link = link.trim().replace(&server.url, "");
    let other = Session::from_reply(&server, &nobody.post(&link, &[]));
    assert_eq!(nobody.get(&link).status(), 404);
    assert_eq!(session.get("/account").status(), 200);
    let changed = other.post("/account/password", &[("current", PASSWORD), ("password", "a different long one")]);
    assert_eq!(changed.status(), 303);
    assert_eq!(session.get("/account").status(), 303, "a new password ends other sessions");
}

#[test]
fn sign_in_is_throttled_and_never_redirects_elsewhere() {
    let server = Server::start();
    Session::of(&server, "admin");
    let attempt = |password, next| {
        Session::none(&server).post("/login", &[("name", " Admin"), ("password", password), ("next", next)])
    };
    for (next, location) in
        [("/review?q=a", "/review?q=a"), ("//example.com", "/"), ("/\\example.com", "/"), ("https://example.com", "/")]
    {
        assert_eq!(attempt(PASSWORD, next).headers()["location"], location);
    }
    assert!((0..20).any(|_| attempt("guess", "").status() == 429));
    assert_eq!(attempt(PASSWORD, "").status(), 429);
}

#[test]
fn the_command_line_signs_in_through_a_browser() {
    let (server, user) = (Server::start(), User::new());
    server.add_user("author", "member");
    user.run(&format!("login {}", server.url)).exits(1).says("--browser");
    let mut command = user.command(&format!("login {} --key {} --browser", server.url, server.key));
    let mut login = Running(command.stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
    let line = BufReader::new(login.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let (session, code) = (Session::of(&server, "author"), line.rsplit(' ').next().unwrap().to_lowercase());
    assert_eq!([(); 2].map(|()| session.post("/login/device", &[("code", &code)]).status()), [303, 400]);
    assert!(login.0.wait().unwrap().success());
    assert_eq!(
        user.ok("whoami --json").json(),
        json!({"handle": "author", "role": "member", "teams": [], "scopes": ["read", "publish"]})
    );

    eventually(|| session.page("/account").contains("last used").then_some(()));
    let job = server.signed_in(user.ok("token create job --scope publish").stdout.trim());
    let labels = || job.ok("token list").stdout;
    assert!(labels().contains("registry login on "));
    user.ok("logout");
    assert!(!labels().contains("registry login"));
    // A token that was pasted in may be in use elsewhere.
    server.admin().ok("logout");
    server.admin().ok("whoami");
}

#[test]
fn a_team_keeps_its_last_owner() {
    let server = Server::start();
    let (admin, owner) = (server.admin(), server.user("owner", "member"));
    for line in [
        "team create acme",
        "team add acme owner --owner",
        "user add gone",
        "team add acme gone --owner",
        "user disable gone",
    ] {
        admin.ok(line);
    }
    for line in ["team remove acme owner", "team add acme owner"] {
        owner.run(line).exits(1).says("last owner of acme");
    }
    owner.ok("team add acme admin --owner");
    owner.ok("team remove acme owner");
}

#[test]
fn the_audit_trail_is_filtered_by_a_prefix_a_verb_and_a_member() {
    let server = Server::start();
    let admin = server.admin();
    for line in ["team create acme", "user add author", "team add acme author"] {
        admin.ok(line);
    }
    let session = Session::of(&server, "admin");
    for query in ["target=author", "target=ac*", "action=join", "actor=adm*"] {
        let rows = session.page(&format!("/audit.csv?{query}"));
        assert!(rows.contains("team.join") && !rows.contains("token.create"), "{query}: {rows}");
    }
    shows(&session.page("/audit"), &[r#"<button formaction="/audit.csv">"#]);
}

#[test]
fn the_audit_trail_has_every_change_and_exports_as_inert_csv() {
    let server = Server::start();
    let admin = server.admin();
    admin.publish_risky("setup", "1.0.0");
    for line in [
        "review approve setup@1.0.0 --reason =1+1",
        "tag setup@1.0.0 stable",
        "team create acme",
        "owner transfer setup acme",
        "owner private setup",
    ] {
        admin.ok(line);
    }
    let get = |path: &str| server.request(Method::GET, path).bearer_auth(ADMIN_TOKEN).send().unwrap().text().unwrap();
    let actions = |query: &str| {
        let csv = get(&format!("/v1/audit.csv?{query}"));
        assert!(csv.lines().next().unwrap().ends_with("id,time,actor,action,target,detail"), "{csv}");
        csv.lines().skip(1).map(|row| row.split(',').nth(3).unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        actions("target=setup&actor=admin&from=2020-01-01"),
        ["skill.visibility", "skill.transfer", "tag.move", "version.approve", "version.hold"]
    );
    assert!(actions("to=2020-01-01").is_empty());
    assert!(get("/v1/audit.csv?action=version.approve").ends_with(",'=1+1\n"));
    assert!(get("/v1/audit?from=yesterday").contains("is not a day"));

    for n in 0..110 {
        server
            .request(Method::POST, "/v1/teams")
            .bearer_auth(ADMIN_TOKEN)
            .json(&json!({"handle": format!("team-{n}")}))
            .send()
            .unwrap();
    }
    assert_eq!(actions("action=team").len(), 111);
}

#[test]
fn a_revoked_token_stays_revoked_with_all_that_it_made() {
    let mut server = Server::start();
    let admin = server.admin();
    let job = server.signed_in(admin.ok("token create job --scope publish").stdout.trim());
    job.run("token revoke first").exits(1).says("lacks");
    let grandchild = job.ok("token create kept").stdout;
    for token in [ADMIN_TOKEN, grandchild.trim()] {
        assert_eq!(server.request(Method::GET, "/v1/whoami").bearer_auth(token).send().unwrap().status(), 200);
    }
    admin.ok("token revoke first");
    server.restart(&[]);
    for token in [ADMIN_TOKEN, grandchild.trim()] {
        assert_eq!(server.request(Method::GET, "/v1/whoami").bearer_auth(token).send().unwrap().status(), 401);
    }
}
