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
    let reply = Session::none(&server).get(&link.trim()[link.find("/login").unwrap()..]);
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
