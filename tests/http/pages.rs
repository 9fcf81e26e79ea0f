//! What the pages send, checked without a browser.

use reqwest::Method;

use crate::harness::*;

#[test]
fn an_empty_registry_says_how_to_publish_and_a_full_one_counts_downloads() {
    let server = Server::start();
    let visitor = Session::none(&server);
    assert!(visitor.page("/").contains(&format!("registry login {} --key {}", server.url, server.key)));
    server.admin().publish("pdf", "1.0.0", "tags: [office]");
    server.reader().ok("install pdf");
    assert!(visitor.page("/?tag=office&q=test").contains("/skills/pdf"));
    assert!(visitor.page("/?q=nothing").contains("No skill matches"));
    eventually(|| visitor.page("/skills/pdf").contains("1 in the last 30 days").then_some(()));
}

#[test]
fn a_form_needs_its_sessions_token_and_its_own_site() {
    let server = Server::start();
    let (session, fields) = (Session::of(&server, "admin"), [("action", "create"), ("team", "acme")]);
    let send = |csrf: &str, header: (&str, &str)| {
        let request = session.request(Method::POST, "/people/teams").header(header.0, header.1);
        request.form(&[&fields[..], &[("csrf", csrf)]].concat()).send().unwrap().status()
    };
    assert_eq!(send("", ("sec-fetch-site", "same-origin")), 403);
    assert_eq!(send(&session.csrf, ("sec-fetch-site", "same-site")), 403);
    assert_eq!(send(&session.csrf, ("origin", "https://example.com")), 403);
    assert_eq!(send(&session.csrf, ("origin", &server.url)), 303);
    let sign_in_from = |origin: &str| {
        let request = server.request(Method::POST, "/login").header("origin", origin);
        let reply = request.form(&[("name", "admin"), ("password", PASSWORD)]).send().unwrap();
        (reply.status().as_u16(), reply.headers().contains_key("set-cookie"))
    };
    assert_eq!(sign_in_from("https://example.com"), (403, false));
    assert_eq!(sign_in_from(&server.url), (303, true));
}

#[test]
fn cookies_are_locked_down_and_raw_files_are_never_active() {
    let server = Server::start_with(&["--public-url", "https://skills.example.com"]);
    let link = Run::from(server.command().arg("admin-link").output().unwrap()).exits(0).stdout;
    let reply = Session::none(&server).post(&link.trim()[link.find("/login").unwrap()..], &[]);
    let cookies: Vec<_> = reply.headers().get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap()).collect();
    assert!(cookies.iter().any(|cookie| cookie.starts_with("__Host-registry-session=skr_")), "{cookies:?}");
    for cookie in cookies {
        assert!(["__Host-", "HttpOnly", "SameSite=Lax", "Secure"].iter().all(|part| cookie.contains(part)), "{cookie}");
    }
    server.upload_ok(
        "name=art",
        zip_of(&[("SKILL.md", ""), ("a.svg", "<svg/>"), ("a.html", "<p>"), ("a b;é.png", "\0")]),
    );
    for (file, kind) in [
        ("a.svg", "text/plain; charset=utf-8"),
        ("a.html", "text/plain; charset=utf-8"),
        ("a%20b%3B%C3%A9.png", "application/octet-stream"),
    ] {
        let reply = Session::none(&server).get(&format!("/skills/art/1.0.0/raw/{file}"));
        assert_eq!(reply.status(), 200, "{file}");
        let header = |name: &str| reply.headers().get(name).map_or("", |value| value.to_str().unwrap());
        assert_eq!([header("content-type"), header("x-content-type-options")], [kind, "nosniff"]);
        assert!(header("content-security-policy").contains("sandbox"));
        assert_eq!(header("content-disposition").starts_with("attachment"), file.ends_with("png"));
    }
}

#[test]
fn the_review_page_shows_what_is_hidden_and_says_what_it_cuts() {
    let server = Server::start();
    let long = format!("{}{}", "line\n".repeat(4000), RISKY);
    server.upload_ok("name=sly", zip_of(&[("SKILL.md", "a\u{202e}b"), ("long.md", &long), ("z.md", "The last file.")]));
    let session = Session::of(&server, "admin");
    let page = session.page("/review/sly/1.0.0");
    for part in [
        r#"a<span class="unseen">U+202E</span>b"#,
        "More changes are not shown",
        "The last file.",
        "long.md?from=3996#L4001",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains('\u{202e}'));
    assert!(session.page("/skills/sly/1.0.0/files/long.md?from=3996").contains(r#"id="L4001" class="flagged high""#));
}

#[test]
fn a_skills_page_reads_every_way_to_state_a_need_and_claims_no_absence() {
    let server = Server::start();
    let (author, visitor) = (server.admin(), Session::none(&server));
    author.publish("plain", "1.0.0", "compatibility: Needs git and jq");
    shows(&visitor.page("/skills/plain"), &["Its author says: Needs git and jq", "may still ask for some"]);
    for (name, fields) in [
        ("configured", "metadata:\n  clawdbot:\n    config:\n      requiredEnv: [MAIL_KEY]"),
        ("dotted", "metadata.openclaw:\n  requires:\n    env: [MAIL_KEY]"),
    ] {
        author.publish(name, "1.0.0", "");
        let user = server.reader();
        user.ok(&format!("install {name}"));
        author.publish(name, "1.0.1", fields);
        shows(&visitor.page(&format!("/skills/{name}")), &["Read secrets", "MAIL_KEY"]);
        user.run("update").exits(5).says("MAIL_KEY");
    }
}

#[test]
fn a_comparison_tells_of_a_new_owner_as_the_gate_does() {
    let server = Server::start();
    let admin = server.admin();
    admin.publish("notes", "1.0.0", "");
    admin.ok("team create acme");
    admin.ok("owner transfer notes acme");
    admin.publish("notes", "1.0.1", "");
    let page = Session::none(&server).page("/skills/notes/diff?from=1.0.0&to=1.0.1");
    assert!(page.contains("New owner") && !page.contains("without asking"), "{page}");
}

#[test]
fn facets_count_what_the_search_finds_and_an_upload_keeps_the_category() {
    let server = Server::start();
    server.upload_ok("name=pdf&category=office", zip_of(&[("SKILL.md", "Reads papers.")]));
    server.upload_ok("name=pdf", zip_of(&[("SKILL.md", "Reads more papers.")]));
    server.upload_ok("name=sheets&category=office", zip_of(&[("SKILL.md", "---\ntags: [sums]\n---\nAdds.")]));
    let visitor = Session::none(&server);
    shows(&visitor.page("/"), &["office <small>2</small>", "tag=sums"]);
    let found = visitor.page("/?q=papers+papers");
    assert!(found.contains("office <small>1</small>") && !found.contains("tag=sums"), "{found}");
}

#[test]
fn a_curator_is_told_which_members_others_cannot_install() {
    let server = Server::start();
    let (curator, author) = (server.user("curator", "member"), server.user("author", "member"));
    curator.ok("collection create kit");
    for name in ["hidden", "pulled", "sound"] {
        author.publish(name, "1.0.0", "");
        curator.ok(&format!("collection add kit {name}"));
    }
    author.ok("owner private hidden");
    author.ok("yank pulled@1.0.0 --reason Oops");
    let session = Session::of(&server, "curator");
    for path in ["/account", "/collections/kit"] {
        let page = session.page(path);
        shows(&page, &["<b>hidden</b> is now private", "<b>pulled</b> has no version left"]);
        assert!(!page.contains("<b>sound</b>"));
    }
    assert!(!Session::none(&server).page("/collections/kit").contains("/hidden"));
}

#[test]
fn below_a_path_every_link_redirect_and_cookie_stays_there() {
    // The registry has pages that start with /skills itself.
    let server = Server::start_with(&["--public-url", "https://example.com/skills"]);
    let admin = User::new();
    admin.ok(&format!("login {}/skills --token {ADMIN_TOKEN} --key {}", server.url, server.key));
    admin.publish("notes", "1.0.0", "tags: [office]\ncategory: work");
    admin.publish_risky("notes", "2.0.0");
    for line in ["install notes", "collection create kit", "collection add kit notes", "team create acme"] {
        admin.ok(line);
    }
    let link = admin.ok("user invite admin").stdout.trim().replace("https://example.com", "");
    let reply = Session::none(&server).post(&link, &[("password", PASSWORD)]);
    assert_eq!(reply.headers()["location"], "/skills/account");
    for cookie in reply.headers().get_all("set-cookie") {
        shows(cookie.to_str().unwrap(), &["__Secure-", "Path=/skills"]);
    }
    let session = Session::from_reply(&server, &reply);
    let (mut waiting, mut seen) = (vec!["/skills".to_owned()], std::collections::BTreeSet::new());
    while let Some(path) = waiting.pop() {
        let page = session.page(&path);
        for attribute in ["href", "src", "action"] {
            for rest in page.split(&format!("{attribute}=\"/")).skip(1) {
                let link = format!("/{}", rest.split(['"', '#']).next().unwrap().replace("&#38;", "&"));
                assert!(link.starts_with("/skills/"), "{link} on {path}");
                if attribute != "action" && seen.insert(link.clone()) {
                    waiting.push(link);
                }
            }
        }
    }
    assert!(seen.contains("/skills/review/notes/2.0.0") && seen.contains("/skills/skills/notes/1.0.0/raw/SKILL.md"));
    assert_eq!(
        server.get("/skills/.well-known/agent-skills/index.json")["skills"][0]["url"],
        "/skills/v1/skills/notes/1.0.0/archive"
    );
    assert_eq!(session.get("/healthz").status(), 200);
}

#[test]
fn a_large_resolve_is_served_beside_slow_readers_unless_it_only_repeats_itself() {
    let server = Server::start();
    let hosts = String::from_iter((0..300).map(|number| format!("curl https://host-{number}.example.org/\n")));
    server.upload_ok("name=wide", zip_of(&[("SKILL.md", "Text."), ("run.sh", &hosts)]));
    server.upload_ok("name=rows", zip_of(&[("SKILL.md", "Text."), ("a.csv", &"1234567\n".repeat(1 << 20))]));
    let _stalled = [(); 8].map(|()| Session::none(&server).get("/skills/rows/1.0.0/raw/a.csv"));
    let resolve = |times| {
        let body =
            serde_json::json!({ "wanted": vec![serde_json::json!({"name": "wide", "selector": "1.0.0"}); times] });
        server.request(Method::POST, "/v1/resolve").json(&body).send().unwrap()
    };
    assert!(resolve(15).error_for_status().unwrap().bytes().unwrap().len() > 256 << 10);
    assert_eq!(resolve(500).status(), 400);
}

#[test]
fn a_page_of_long_lines_stays_small_and_leads_to_the_rest() {
    let server = Server::start();
    let long = format!("{}\n", "\"".repeat(1999)).repeat(1000);
    server.upload_ok("name=wide", zip_of(&[("SKILL.md", "Text."), ("a.txt", &long), ("z.txt", "The last file.")]));
    let session = Session::of(&server, "admin");
    for (path, rest) in [("/skills/wide/1.0.0/files/a.txt", "?from=151"), ("/review/wide/1.0.0", "The last file.")] {
        let page = session.page(path);
        assert!(page.len() < 2_000_000 && page.contains(rest), "{path}: {}", page.len());
    }
    assert!(!session.page("/skills/wide/1.0.0/files/a.txt?from=851").contains("Go on from"));
}
